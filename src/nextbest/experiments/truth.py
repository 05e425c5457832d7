"""Each arm's true distribution, as a simulation or a lower bound is given it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.experiments.limits import ARMS, LARGEST
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.settings import Settings

_SEQUENCES = (list, tuple, np.ndarray)
_GROUPS = 100  # Many different outcomes are merged to twice this, so that draws stay quick.


class Truth(NamedTuple):
    """On the rules' scale."""

    arms: tuple[Name, ...]
    means: Floats
    sd: float
    levels: Floats
    """with `chances`, each arm's bounded outcomes, likeliest first, padded with impossible ones"""
    chances: Floats


def by_arm(given: Any) -> Mapping[Any, Any]:
    """A mapping as it is, or a list with its arms named 0, 1, and so on."""
    if not isinstance(given, (Mapping, *_SEQUENCES)):
        raise InputError(f"truth must give each arm's mean, not {show(given)}")
    return given if isinstance(given, Mapping) else dict(enumerate(given))


def truth_of(given: Any, settings: Settings, noise: float | None) -> Truth:
    """From each arm's mean or, for bounded outcomes, a list of them or a mapping to weights."""
    given, scale = by_arm(given), settings.scale()
    arms = values.names("arms", given, least=2)
    ARMS.check(len(arms))
    sd = (
        (settings.sd or 1.0)
        if noise is None
        else values.number("noise", noise, 1 / LARGEST, LARGEST)
    )
    if scale.kind not in ("bounded", "revenue"):
        means = [
            scale.inward(values.number(f"the mean of arm {show(arm)}", mean, scale.low, scale.high))
            for arm, mean in given.items()
        ]
        return Truth(arms, np.array(means), sd, np.zeros((0, 0)), np.zeros((0, 0)))
    tables = [_table(arm, outcomes, scale) for arm, outcomes in given.items()]
    levels, chances = np.zeros((2, len(tables), max(map(len, tables))))
    for arm, table in enumerate(tables):
        levels[arm, : len(table)], chances[arm, : len(table)] = zip(*table, strict=True)
    chances /= chances.sum(axis=1, keepdims=True)
    return Truth(arms, (levels * chances).sum(axis=1), sd, levels, chances)


def _table(arm: object, outcomes: Any, scale: Scale) -> list[tuple[float, float]]:
    if not isinstance(outcomes, (Mapping, *_SEQUENCES)):
        raise InputError(f"arm {show(arm)} needs its {scale.kind} outcomes, not only their mean")
    weights: dict[float, float] = {}
    pairs = outcomes.items() if isinstance(outcomes, Mapping) else ((x, 1) for x in outcomes)
    for value, weight in pairs:
        level = scale.inward(scale.check(value))
        weights[level] = weights.get(level, 0.0) + values.number("a weight", weight, 0, LARGEST)
    if not any(weights.values()):
        raise InputError(f"arm {show(arm)} has no outcomes")
    levels, masses = np.array(sorted(pair for pair in weights.items() if pair[1])).T
    if len(levels) > 2 * _GROUPS:  # Merge neighbours in both rank and value, keeping the mean.
        groups = np.arange(len(levels)) * _GROUPS // len(levels) + (levels * _GROUPS).astype(int)
        starts = np.unique(groups, return_index=True)[1]
        sums, masses = np.add.reduceat(levels * masses, starts), np.add.reduceat(masses, starts)
        levels = sums / masses
    return sorted(zip(levels, masses, strict=True), key=lambda pair: -pair[1])
