"""`nextbest bandit`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from nextbest.cli.output import PERCENT, WRITTEN, Json, progress, say, say_json, say_table
from nextbest.cli.runner_options import LOCAL, Sharing

app = App(name="bandit", help_format="markdown", help="Learn what to show to whom.")


@app.command
def simulate(
    table: str,
    *,
    target: str,
    method: str = "auto",
    ignore: tuple[str, ...] = (),
    rounds: int | None = None,
    runs: int = 1,
    delay: float = 0,
    successes_only: bool = False,
    save: Annotated[Path | None, WRITTEN] = None,
    chart: Annotated[Path | None, WRITTEN] = None,
    seed: int = 0,
    sharing: Sharing = LOCAL,
    json: Json = False,
) -> None:
    """Play a labelled table as a bandit: a row is a visitor, and only its label pays.

    Args:
        table: CSV, TSV, Excel, Parquet or ARFF.
        target: The column of labels.
        method: The method's name.
        ignore: A column to leave out. May be repeated.
        rounds: Play at most this many rows.
        runs: Play this many times, each with the next seed, and report the means.
        delay: Tell each reward this many asks late, on average.
        successes_only: Never tell a reward of 0.
        save: Save the first run's bandit here.
        chart: Draw the reward over time, as .html, .svg or .png.
        seed: Fixes the order of the rows and the draws.
    """
    from nextbest import charts
    from nextbest.simulation.bandit import play_table

    if chart:
        charts.check_path(chart)
    with progress("Playing") as show:
        report, bandit = play_table(
            table,
            target,
            method=method,
            ignore=ignore,
            rounds=rounds,
            runs=runs,
            delay=delay,
            successes_only=successes_only,
            seed=seed,
            runner=sharing.runner(),
            progress=show,
        )
    if save:
        bandit.save(save)
    if chart:
        charts.save(report.chart(), chart)
    (say_json if json else say)(report)


@Parameter(name="*")
@dataclass
class Reading:
    """How to read the log."""

    format: str | None = None
    """table, jsonl, dsjson, cb or cb-adf, if the file's name and first lines do not show it."""
    items: Path | None = None
    """A table of the candidates and their features."""
    action: str | None = None
    """The column of actions, if it has an unusual name."""
    reward: str | None = None
    """The column of rewards."""
    probability: str | None = None
    """The column of probabilities."""
    timestamp: str | None = None
    """The column with the time of each ask."""
    ignore: tuple[str, ...] = ()
    """A column that is no feature. May be repeated."""


@app.command
def train(
    log: str,
    *,
    out: Annotated[Path, WRITTEN],
    model: Path | None = None,
    method: str | None = None,
    reward_range: tuple[float, float] | None = None,
    reading: Reading | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Warm-start a bandit from a log.

    Args:
        log: A table, JSON Lines, a folder of files, or Vowpal Wabbit's cb, cb_adf or JSON.
        out: Save the bandit here.
        model: Go on from this saved bandit.
        method: The method of a new bandit.
        reward_range: The lowest and highest reward of a new bandit.
        seed: Fixes a new bandit's draws.
    """
    from nextbest import offline
    from nextbest.bandits import Bandit

    source = offline.Log(log, **asdict(reading or Reading()))
    given = {"method": method, "reward_range": reward_range, "seed": None if model else seed}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    bandit = Bandit.load(model) if model else None
    before = bandit.learner.tally.count if bandit else 0
    bandit = offline.train(source, bandit, **options)
    bandit.save(out)
    result, rows = bandit.result(), int(bandit.learner.tally.count - before)
    if json:
        say_json(
            {"rows": rows, "method": result.method, "best": result.best, "items": result.items}
        )
    else:
        say(f"Learned {rows:,} events. The bandit knows {len(result.items):,} items. Saved {out}.")


@app.command
def evaluate(
    log: str,
    *,
    model: tuple[Path, ...] = (),
    greedy: bool = False,
    confidence: Annotated[float, PERCENT] = 0.95,
    reward_range: tuple[float, float] | None = None,
    least_probability: Annotated[float | None, PERCENT] = None,
    out: Annotated[Path | None, WRITTEN] = None,
    reading: Reading | None = None,
    sharing: Sharing = LOCAL,
    json: Json = False,
) -> None:
    """Estimate from a log what other policies would have earned.

    Args:
        log: A table, JSON Lines, a folder of files, or Vowpal Wabbit's cb, cb_adf or JSON.
        model: A saved bandit that was not trained on this log. May be repeated. Without one, a
            policy learns from the first half of the log and is judged on the second.
        greedy: Judge the models without their exploration.
        confidence: The chance that all the intervals hold together.
        reward_range: The lowest and highest possible reward.
        least_probability: The least chance that the logger gave any candidate, if known.
        out: Draw the comparison, as .html, .svg or .png.
    """
    from nextbest import charts, offline
    from nextbest.bandits import Bandit

    if out:
        charts.check_path(out)
    with progress("Evaluating") as show:
        report = offline.evaluate(
            offline.Log(log, **asdict(reading or Reading())),
            {str(path): Bandit.load(path) for path in model},
            greedy=greedy,
            confidence=confidence,
            reward_range=reward_range,
            least_probability=least_probability,
            runner=sharing.runner(),
            progress=show,
        )
    if out:
        charts.save(report.chart(), out)
    (say_json if json else say)(report)


def demo(quiet: bool) -> dict[str, Any]:
    """Learn which offer to show to each of the simulated shop visitors."""
    from nextbest import examples
    from nextbest.simulation.bandit import play_table

    report, bandit = play_table(examples.path("shop-offers"), "offer_taken")
    if not quiet:
        say("Which of six offers should each shop visitor see? The visitors are simulated.")
        say(report)
        visitors = {
            "new, from social media": {"source": "social", "past_orders": 0, "basket_value": 65},
            "new, with a full basket": {"source": "direct", "past_orders": 0, "basket_value": 150},
            "a regular": {"past_orders": 7, "days_since_order": 9, "basket_value": 70},
            "away for months": {"past_orders": 2, "days_since_order": 220, "basket_value": 0},
        }
        offers = bandit.predict(visitors.values())
        say_table(("visitor", "offer it now shows"), zip(visitors, offers, strict=True), left=2)
    return report.to_dict()
