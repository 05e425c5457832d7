"""The transportation cost: the evidence that one arm is at most a margin behind another.

It is the least weighted divergence over the means u and u + margin at which that would just fail.
"""

import math

from nextbest.core.kernels import Floats, kernel
from nextbest.experiments.iid.families import kl, variance_curve
from nextbest.experiments.iid.kinf import kinf
from nextbest.experiments.iid.layout import (
    BOUNDED,
    COUNT,
    FAMILY,
    GAUSSIAN,
    HIGH,
    LOW,
    MEAN,
    STUDENT,
    lean_kernel,
)

Cubic = tuple[float, float, float, float]


@lean_kernel
def _value(cubic: Cubic, at: float) -> float:
    return cubic[0] + at * (cubic[1] + at * (cubic[2] + at * cubic[3]))


@lean_kernel
def _root(cubic: Cubic, low: float, high: float) -> float:
    """Where a cubic that rises from `low` to `high` is 0, or the nearer end if it never is."""
    below, above = _value(cubic, low), _value(cubic, high)
    if below >= 0.0 or above <= 0.0:
        return low if below >= 0.0 else high
    at, close = low + (high - low) * below / (below - above), 1e-7 * (high - low)
    for _ in range(60):
        value = _value(cubic, at)
        low, high = (at, high) if value < 0.0 else (low, at)
        step = value / (cubic[1] + at * (2.0 * cubic[2] + 3.0 * at * cubic[3]))
        at = at - step if low <= at - step <= high else 0.5 * (low + high)
        if abs(step) <= close:
            break
    return at


@lean_kernel
def _turns(cubic: Cubic, low: float, high: float) -> tuple[float, float]:
    """Two points that cut the interval into pieces on which the cubic is monotone."""
    square = cubic[2] * cubic[2] - 3.0 * cubic[1] * cubic[3]
    if square <= 0.0:
        return high, high
    scaled = -(cubic[2] + math.copysign(math.sqrt(square), cubic[2]))
    one, other = scaled / (3.0 * cubic[3]), cubic[1] / scaled
    return max(min(one, other, high), low), min(max(one, other, low), high)


@kernel
def _bounded_meeting(
    arms: Floats, one: int, other: int, ratio: float, margin: float, low: float, high: float
) -> float:
    """The cost is convex, so find where its slope is 0, by secants kept within a bracket."""
    at = min(
        max((arms[one, MEAN] + ratio * (arms[other, MEAN] - margin)) / (1.0 + ratio), low), high
    )
    close, before, earlier = 1e-7 * (high - low) ** 2 * min(ratio, 1.0), 0.0, 0.0
    for turn in range(100):
        slope = kinf(arms, one, at)[1] + ratio * kinf(arms, other, at + margin)[1]
        low, high = (at, high) if slope < 0.0 else (low, at)
        if abs(slope) * (high - low) <= close:  # By convexity, the least cost is this near.
            break
        step = slope * (at - before) / (slope - earlier) if turn else math.inf
        before, earlier = at, slope
        at = at - step if low < at - step < high else 0.5 * (low + high)
    return float(at)


@lean_kernel
def meeting(
    arms: Floats, state: Floats, one: int, other: int, ratio: float, margin: float
) -> tuple[float, float, float]:
    """The best u and the two arms' divergences there, where `other` weighs `ratio` times `one`."""
    family, mean, rival = state[FAMILY], arms[one, MEAN], arms[other, MEAN]
    lead = mean + margin - rival
    if lead <= 0.0:
        return mean, 0.0, 0.0
    low = max(rival - margin, state[LOW], state[LOW] - margin)
    high = min(mean, state[HIGH], state[HIGH] - margin)
    if family == BOUNDED:
        at = _bounded_meeting(arms, one, other, ratio, margin, low, high)
        return at, kinf(arms, one, at)[0], kinf(arms, other, at + margin)[0]
    a, b, c = variance_curve(arms, state, one)
    d, e, f = variance_curve(arms, state, other)
    if family == GAUSSIAN or (margin == 0.0 and family != STUDENT):
        at = mean - lead * ratio / (1.0 + ratio)
        return at, kl(family, mean, at, a), kl(family, rival, at + margin, d)
    # With t = u - mean, the slope has the sign of a cubic. The cost can have two local minima.
    cubic = (
        ratio * lead * a,
        d + lead * (e + lead * f) + ratio * (a + lead * b),
        e + 2.0 * lead * f + ratio * (b + lead * c),
        f + ratio * c,
    )
    start, end = low - mean, high - mean
    first, second = _turns(cubic, start, end)
    found, least = (high, 0.0, 0.0), math.inf
    for stop in (first, second, end):
        if stop > start or (stop == end and least == math.inf):
            at = min(max(mean + _root(cubic, start, stop), low), high)
            mine, theirs = kl(family, mean, at, a), kl(family, rival, at + margin, d)
            if mine + ratio * theirs < least:
                found, least = (at, mine, theirs), mine + ratio * theirs
        start = stop
    return found


@lean_kernel
def cost(arms: Floats, state: Floats, one: int, other: int, margin: float) -> float:
    """The cost at the arms' own counts: the generalised likelihood ratio statistic."""
    mine, theirs = float(arms[one, COUNT]), float(arms[other, COUNT])
    _, up, down = meeting(arms, state, one, other, theirs / mine, margin)
    return mine * up + theirs * down
