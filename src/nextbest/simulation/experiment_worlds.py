"""Simulated visitors for an experiment: each arm's true distribution of outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextbest.core import values
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.core.streams import binomial, exponential, normal, poisson, uniform
from nextbest.experiments.iid.layout import lean_kernel
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.truth import Truth

BINARY, TABLE, GAUSSIAN, POISSON, EXPONENTIAL = range(5)
_KINDS = {"binary": BINARY, "gaussian": GAUSSIAN, "poisson": POISSON, "exponential": EXPONENTIAL}


class World(NamedTuple):
    """A `Truth` in the form that kernels take."""

    kind: int
    means: Floats
    sd: float
    levels: Floats
    chances: Floats
    drift: Floats
    """what is added to every rate in each period, repeating"""


def make_world(truth: Truth, scale: Scale, drift: Sequence[float]) -> World:
    shifts = np.array([values.number("drift", each, -1, 1) / scale.unit for each in drift] or [0.0])
    if shifts.any() and scale.kind != "binary":
        raise InputError("drift can be simulated for binary outcomes only")
    return World(_KINDS.get(scale.kind, TABLE), *truth[1:], shifts)


@lean_kernel
def draw(world: World, arm: int, stream: Stream) -> float:
    """One visitor's outcome."""
    mean = float(world.means[arm])
    if world.kind == BINARY:
        return 1.0 if uniform(stream) < mean else 0.0
    if world.kind == GAUSSIAN:
        return mean + world.sd * normal(stream)
    if world.kind == POISSON:
        return poisson(stream, abs(mean)) * (1.0 if mean > 0.0 else -1.0)
    if world.kind == EXPONENTIAL:
        return mean * exponential(stream)
    left, at = uniform(stream) - world.chances[arm, 0], 0
    while left >= 0.0 and at + 1 < world.chances.shape[1] and world.chances[arm, at + 1] > 0.0:
        at += 1
        left -= world.chances[arm, at]
    return float(world.levels[arm, at])


@kernel
def _deal(count: int, chances: Floats, stream: Stream) -> Floats:
    """A multinomial draw."""
    dealt, left, last = np.zeros(len(chances)), 1.0, len(chances) - 1
    while chances[last] <= 0.0:
        last -= 1
    for at in range(last + 1):
        if count > 0 and chances[at] > 0.0:
            taken = count if at == last else binomial(stream, count, min(chances[at] / left, 1.0))
            dealt[at], count, left = taken, count - taken, max(left - chances[at], 1e-300)
    return dealt


@kernel
def draw_period(world: World, period: int, count: int, shares: Floats, stream: Stream) -> Floats:
    """The (count, sum, sum of squares) of each arm, for bounded outcomes."""
    totals, counts = np.zeros((len(shares), 3)), _deal(count, shares, stream)
    for arm in range(len(shares)):
        totals[arm, 0] = counts[arm]
        if world.kind == BINARY:
            rate = min(max(world.means[arm] + world.drift[period % len(world.drift)], 0.0), 1.0)
            totals[arm, 1] = totals[arm, 2] = binomial(stream, int(counts[arm]), rate)
        elif counts[arm] > 0.0:
            dealt = _deal(int(counts[arm]), world.chances[arm], stream)
            for at in range(len(dealt)):
                totals[arm, 1] += dealt[at] * world.levels[arm, at]
                totals[arm, 2] += dealt[at] * world.levels[arm, at] ** 2
    return totals
