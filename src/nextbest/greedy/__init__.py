"""Greedy selection for objectives with diminishing returns."""

from nextbest.greedy.adaptive import Greedy, GreedyResult
from nextbest.greedy.batch import Batch, Pick
from nextbest.greedy.objective import Objective, Scenarios, SpotCheck, spot_check

__all__ = [
    "Batch",
    "Greedy",
    "GreedyResult",
    "Objective",
    "Pick",
    "Scenarios",
    "SpotCheck",
    "spot_check",
]
