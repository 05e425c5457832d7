"""Play an experiment many times against a known truth, to see what it costs and how it errs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name, Report, Status
from nextbest.core.display import aligned
from nextbest.core.errors import InputError
from nextbest.core.streams import bits, new_stream
from nextbest.experiments import Experiment
from nextbest.experiments.betting.rule import BettingRule
from nextbest.experiments.iid.fixed import Oracle
from nextbest.experiments.iid.weights import optimum
from nextbest.experiments.limits import LARGEST, RUNS
from nextbest.experiments.results import figure
from nextbest.experiments.rule import Method
from nextbest.experiments.truth import Truth, by_arm, truth_of
from nextbest.runner import Progress, Runner, spans
from nextbest.simulation.experiment_runs import Run, play
from nextbest.simulation.experiment_worlds import World, make_world

# Where a run stops if no budget is given. Most methods cost time for each visitor; bets do not.
BUDGET, BETTING_BUDGET = 10**7, 10**9
_PERIODS = 100_000
_LISTED = 12


class SimulatedArm(Report, frozen=True, kw_only=True):
    arm: Name
    truth: float
    traffic: float
    """its share of all visitors"""
    chosen: float
    """the share of runs that ended on it"""


class Simulation(Report, frozen=True, kw_only=True):
    """How the runs went. `status`, `best` and `visitors` are those of the first."""

    status: Status
    best: Name | None
    visitors: int
    runs: int
    budget: int
    sure: float
    """the share of runs that reached a verdict"""
    wrong: float
    """the share of runs that were sure of an arm beyond the margin"""
    mean_visitors: float
    median_visitors: float
    high_visitors: float
    """what nine runs in ten stayed within"""
    mean_loss: float
    """how far the chosen arm was behind the best, sure or not"""
    outcome_type: str
    drift_safe: bool
    arms: list[SimulatedArm]

    def __str__(self) -> str:
        rate = self.outcome_type == "binary"
        rows = [("arm", "truth", "traffic", "chosen")] + [
            (str(arm.arm), figure(arm.truth, rate), f"{arm.traffic:.0%}", f"{arm.chosen:.0%}")
            for arm in self.arms[:_LISTED]
        ]
        more = [f"  and {len(self.arms) - _LISTED:,} more"] if len(self.arms) > _LISTED else []
        ending = "sure of" if self.status == "sure" else "unsure, with a best guess of"
        answer = "no arm" if self.best is None else f"arm {self.best!r}"
        lines = [f"Simulated: {ending} {answer} after {self.visitors:,} visitors."]
        if self.runs > 1:
            lines += [
                f"Of {self.runs:,} such runs, {self.sure:.1%} reached a verdict within "
                f"{self.budget:,} visitors, and {self.wrong:.1%} named a wrong winner.",
                f"They took {self.mean_visitors:,.0f} visitors on average; nine in ten took at "
                f"most {self.high_visitors:,.0f}.",
            ]
        return "\n".join([*lines, *aligned(rows), *more])


def simulate(
    truth: Mapping[Any, Any] | Sequence[float],
    *,
    runs: int = 100,
    period: int | None = None,
    drift: Sequence[float] = (),
    noise: float | None = None,
    seed: int | None = 0,
    first_run: int = 0,
    runner: Runner | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Simulation:
    """Run an `Experiment` with these `settings` against simulated visitors.

    Args:
        truth: Each arm's mean. For "bounded" and "revenue", each arm's outcomes, as a list of
            values to draw from or as a mapping from value to weight.
        period: Visitors in each period, to simulate `tell_period` in place of `tell`.
        drift: What is added to every rate in each period, repeating.
        noise: The true standard deviation of Gaussian outcomes, if it is not `sd` or 1.
        method: As for `Experiment`, or "oracle" for the optimal weights of the truth.
        first_run: The number of the first run. Each number has a random stream of its own.
        runner: Where the runs are played. By default, long work takes all cores.
    """
    for field in ("guardrail", "window", "min_duration", "burn_in", "split", "period_size"):
        if settings.get(field) is not None:
            raise InputError(f"{field} cannot be simulated")
    runs, first_run = values.whole("runs", runs, 1), values.whole("first_run", first_run)
    RUNS.check(runs)
    size = 0 if period is None else values.whole("period", period, 1, LARGEST)
    if len(drift) and not size:
        raise InputError("drift needs a period, since it moves from one to the next")
    if oracle := settings.get("method") == "oracle":
        settings["method"] = "uniform"
    sample = Experiment(by_arm(truth), **settings)
    known = truth_of(truth, sample.settings, noise)
    if oracle:
        settings["method"] = Oracle(list(optimum(known, sample.settings).weights.values()))
    most = BETTING_BUDGET if isinstance(sample.rule, BettingRule) else BUDGET
    budget = sample.settings.budget or (min(most, size * _PERIODS) if size else most)
    world = make_world(known, sample.settings.scale(), drift)
    new_stream(seed)  # Refuses a bad seed here, and not in a worker.
    task = partial(_play_span, sample.arms, settings | {"budget": budget}, world, size, seed)
    played = (runner or Runner()).map(task, spans(runs, first_run), progress=progress)
    return _summary(sample, known, [Run(*run) for span in played for run in span], budget)


def _play_span(
    arms: Sequence[Name],
    settings: Mapping[str, Any],
    world: World,
    period: int,
    seed: int | None,
    span: tuple[int, int],
) -> list[Run]:
    played = []
    for run in range(*span):
        stream = new_stream(seed, run)
        test = Experiment(arms, **settings, seed=int(bits(stream)))
        played.append(play(test, world, period, settings["budget"], stream))
    return played


def _summary(test: Experiment, truth: Truth, played: Sequence[Run], budget: int) -> Simulation:
    settings, scale = test.settings, test.settings.scale()
    means = truth.means * scale.unit + scale.origin
    margin = settings.margin + settings.relative_margin * abs(means[truth.means.argmax()])
    short = (test.method if isinstance(test.method, Method) else Method()).losses(truth, settings)
    losses = np.array([short[run.best] for run in played]) * abs(scale.unit)
    sure = np.array([run.status == "sure" for run in played])
    visitors = np.array([run.visitors.sum() for run in played])
    traffic = sum(run.visitors for run in played) / visitors.sum()
    chosen = Counter(run.best for run in played)
    arms = [
        SimulatedArm(
            arm=test.arms[at],
            truth=float(means[at]),
            traffic=float(traffic[at]),
            chosen=chosen[test.arms[at]] / len(played),
        )
        for at in (-truth.means).argsort(kind="stable")
    ]
    return Simulation(
        status=played[0].status,
        best=played[0].best,
        visitors=int(visitors[0]),
        runs=len(played),
        budget=budget,
        sure=float(sure.mean()),
        wrong=float((sure & (losses > margin + 1e-12 * abs(means).max())).mean()),
        mean_visitors=float(visitors.mean()),
        median_visitors=float(np.median(visitors)),
        high_visitors=float(np.quantile(visitors, 0.9)),
        mean_loss=float(losses.mean()),
        outcome_type=settings.outcome_type,
        drift_safe=isinstance(test.rule, BettingRule),
        arms=arms,
    )
