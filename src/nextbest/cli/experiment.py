"""`nextbest experiment`: plan a test, see where one stands, or simulate one."""

from typing import Annotated, Any

from cyclopts import App, Parameter

from nextbest.cli.experiment_options import EXAMPLE, Design, Layout, truth_and_settings
from nextbest.cli.output import PERCENT, Json, progress, say, say_json
from nextbest.cli.runner_options import LOCAL, Sharing

app = App(
    name="experiment", help_format="markdown", help="Find the best variant with few visitors."
)

Truth = Annotated[
    str,
    Parameter(
        help="Each arm's mean, as in 0.05 4% new=5.5%, or a table whose observed means are taken "
        "as true. By default, a simulated sign-up test."
    ),
]
_DESIGN, _LAYOUT = Design(), Layout()
_LISTED = 12


@app.command
def simulate(
    *truth: Truth,
    runs: int = 100,
    period: int | None = None,
    drift: Annotated[list[float] | None, PERCENT, Parameter(consume_multiple=True)] = None,
    design: Design = _DESIGN,
    layout: Layout = _LAYOUT,
    sharing: Sharing = LOCAL,
    json: Json = False,
) -> None:
    """Play an experiment to its verdict against simulated visitors.

    Args:
        runs: How many times to play it.
        period: Visitors between updates. By default, it is played visitor by visitor.
        drift: What is added to every rate in each period, repeating.
    """
    from nextbest.simulation import experiment

    means, settings = truth_and_settings(truth, design, layout)
    settings["runner"] = sharing.runner()
    with progress("Simulating") as report:
        played = experiment.simulate(
            means, runs=runs, period=period, drift=drift or (), progress=report, **settings
        )
    (say_json if json else say)(played)


@app.command
def plan(
    *truth: Truth,
    daily_visitors: int | None = None,
    runs: int = 200,
    period: int | None = None,
    design: Design = _DESIGN,
    layout: Layout = _LAYOUT,
    sharing: Sharing = LOCAL,
    json: Json = False,
) -> None:
    """The visitors and days that an experiment needs, beside an even split.

    Args:
        daily_visitors: New visitors a day.
        runs: How many runs to simulate.
        period: Visitors between updates, if you will not ask and tell for each.
    """
    from nextbest.simulation import experiment_plan

    means, settings = truth_and_settings(truth, design, layout)
    settings["runner"] = sharing.runner()
    with progress("Simulating") as report:
        needs = experiment_plan.plan(
            means,
            daily_visitors=daily_visitors,
            runs=runs,
            period=period,
            progress=report,
            **settings,
        )
    (say_json if json else say)(needs)


@app.command
def status(
    file: str,
    *,
    chart: str | None = None,
    split: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    burn_in_days: float | None = None,
    min_days: float | None = None,
    window_days: float | None = None,
    retired: list[str] | None = None,
    guardrail: Annotated[float | None, PERCENT] = None,
    guardrail_higher_is_better: bool = False,
    guardrail_range: tuple[float, float] | None = None,
    design: Design = _DESIGN,
    layout: Layout = _LAYOUT,
    json: Json = False,
) -> None:
    """The verdict so far and the next period's shares, from a table.

    Args:
        file: A table of period, arm, visitors and outcomes, or one with a row for each visitor.
        chart: Where to save a chart: .html, .svg or .png.
        split: How traffic was meant to be split: even, observed (accept the counts as they are),
            or ARM=SHARE for each arm. By default, an even split and the recommended shares pass.
        burn_in_days: Use no visitors of this many first days as evidence.
        min_days: Settle nothing until the first and last dates are this far apart.
        window_days: Leave out periods this close to the last date, as outcomes are still coming in.
        retired: An arm that was withdrawn for good after its last row. It may be repeated.
        guardrail: By how much the winner may be worse than the control on the guardrail column.
        guardrail_higher_is_better: The guardrail counts something good.
        guardrail_range: The lowest and highest guardrail value, if it is not 0 or 1.
    """
    from nextbest import charts
    from nextbest.core.errors import listing
    from nextbest.core.values import number
    from nextbest.experiments import Guardrail
    from nextbest.experiments.replay import replay
    from nextbest.experiments.table_input.options import parse_split
    from nextbest.experiments.table_input.timeline import DAY

    if chart is not None:
        charts.check_path(chart)
    settings = design.settings()
    settings["split"] = parse_split(split)
    for key, option, days in (
        ("burn_in", "--burn-in-days", burn_in_days),
        ("min_duration", "--min-days", min_days),
        ("window", "--window-days", window_days),
    ):
        settings[key] = None if days is None else DAY * number(option, days, 0)
    if guardrail is not None:
        settings["guardrail"] = Guardrail(
            guardrail, not guardrail_higher_is_better, guardrail_range
        )
    past = replay(file, retired=retired or (), **layout.arguments(), **settings)
    result, shares = past.experiment.result(), past.experiment.shares()
    remaining = past.experiment.remaining()
    absent = [] if past.experiment.done else past.absent()
    if chart is not None:
        from nextbest.experiments import chart as drawing

        charts.save(drawing.chart(past), chart)
    if json:
        periods = {
            "periods": len(past.periods),
            "periods_left_out": past.left_out,
            "absent": absent,
            "remaining": remaining,
            "notes": past.notes,
        }
        say_json(result.to_dict() | periods | {"shares": {str(k): v for k, v in shares.items()}})
        return
    say(result)
    for note in past.notes:
        say(note)
    if past.left_out:
        say(f"The last {past.left_out:,} periods are left out until their window has passed.")
    if result.mismatch:  # More traffic cannot repair it, so there is no next step to plan.
        return
    if remaining:
        more = -(-remaining * len(past.periods) // max(result.visitors, 1))
        duration = "1 more period" if more == 1 else f"{more:,} more periods"
        rough = f"{float(f'{remaining:.2g}'):,.0f} more visitors ({duration} like these)"
        say(f"If these estimates are right, it needs about {rough}.")
    if absent:
        say(f"A verdict needs visitors for {listing(absent)}, absent from the last period.")
        say("Serve each again, or name it with --retired.")
    served = sorted((each for each in shares.items() if each[1]), key=lambda each: -each[1])
    listed = ", ".join(f"{arm} {share:.1%}" for arm, share in served[:_LISTED])
    say(f"Next period's shares: {listed}{' (--json has the rest)' * (len(served) > _LISTED)}")


def demo(quiet: bool) -> dict[str, Any]:
    """Read the example's days so far, then go on with simulated visitors to a verdict."""
    import numpy as np

    from nextbest import examples
    from nextbest.experiments.replay import replay

    past = replay(examples.path(EXAMPLE), margin=0.0025, control="current page")
    test, random = past.experiment, np.random.default_rng(0)
    rates, daily = past.sums.sum(0) / past.visitors.sum(0), int(past.visitors.sum(1).mean())
    day, before = len(past.periods), test.result()
    while not test.done:
        day += 1
        visitors = random.multinomial(daily, list(test.shares().values()))
        told = (
            dict(zip(test.arms, each, strict=True))
            for each in (visitors, random.binomial(visitors, rates))
        )
        test.tell_period(f"day {day}", *told)
    if not quiet:
        say(f"{len(test.arms)} sign-up pages, with simulated visitors.")
        say(f"Day {len(past.periods)}. {before.verdict()}")
        say(f"Day {day}. {test.result()}")
    return test.result().to_dict() | {"days": day}
