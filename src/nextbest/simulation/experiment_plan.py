"""How many visitors and days an experiment will take, beside an even split."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.display import aligned
from nextbest.core.errors import InputError
from nextbest.experiments import GoodArm, LinearTopTwo
from nextbest.runner import Progress
from nextbest.simulation.experiment import Simulation, simulate


class Need(Report, frozen=True, kw_only=True):
    """What simulated runs took. A run without a verdict counts as its whole budget."""

    visitors: int
    """on average"""
    high_visitors: int
    """what nine runs in ten stayed within"""
    days: int | None
    high_days: int | None
    sure: float
    """the share of runs that reached a verdict"""


class Plan(Report, frozen=True, kw_only=True):
    """The even split stops as the default does, or by the likelihood ratio for a paper's method."""

    adaptive: Need
    even_split: Need
    saving: float
    """how many times more visitors the even split takes"""
    runs: int
    budget: int

    def __str__(self) -> str:
        def cell(visitors: int, days: int | None) -> str:
            return f"{visitors:,}" + (f" ({days:,} day{'s' * (days > 1)})" if days else "")

        rows = [("visitors", "on average", "9 runs in 10", "reach a verdict")]
        for name, need in (("nextbest", self.adaptive), ("even split", self.even_split)):
            figures = (cell(need.visitors, need.days), cell(need.high_visitors, need.high_days))
            rows.append((name, *figures, f"{need.sure:.0%}"))
        lines = [f"From {self.runs:,} simulated runs of each:", *aligned(rows)]
        if min(self.adaptive.sure, self.even_split.sure) < 1:
            lines.append(f"Some runs were cut off at {self.budget:,}: a wider margin ends sooner.")
        else:
            lines.append(f"An even split takes {self.saving:.2g} times the visitors.")
        return "\n".join(lines)


def plan(
    truth: Mapping[Any, Any] | Sequence[float],
    *,
    daily_visitors: int | None = None,
    runs: int = 200,
    progress: Progress | None = None,
    **settings: Any,
) -> Plan:
    """Simulate an experiment on guessed means. `settings` are those of `simulate`."""
    daily = None if daily_visitors is None else values.whole("daily_visitors", daily_visitors, 1)

    if isinstance(settings.get("method"), (GoodArm, LinearTopTwo)):
        raise InputError("this method has no even split to compare with: use simulate")

    def run(half: int, **changes: Any) -> Simulation:
        def report(done: int, total: int) -> None:
            if progress:
                progress(half * total + done, 2 * total)

        return simulate(truth, runs=runs, progress=report, **settings | changes)

    def need(runs: Simulation) -> Need:
        mean, high = math.ceil(runs.mean_visitors), math.ceil(runs.high_visitors)
        days, high_days = (-(-each // daily) if daily else None for each in (mean, high))
        return Need(
            visitors=mean, high_visitors=high, days=days, high_days=high_days, sure=runs.sure
        )

    adaptive = run(0)
    even = run(1, method="even-split" if adaptive.drift_safe else "uniform")
    return Plan(
        adaptive=need(adaptive),
        even_split=need(even),
        saving=even.mean_visitors / adaptive.mean_visitors,
        runs=adaptive.runs,
        budget=adaptive.budget,
    )
