"""What each family of outcomes contributes: a divergence, confidence bounds and a posterior."""

import math

from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.core.streams import beta, gamma, normal
from nextbest.experiments.iid.kinf import kinf
from nextbest.experiments.iid.layout import (
    BERNOULLI,
    BOUNDED,
    COUNT,
    EXPONENTIAL,
    FAMILY,
    GAUSSIAN,
    HIGH,
    HISTOGRAM,
    LEVELS,
    LOW,
    MEAN,
    POISSON,
    SD,
    SIGN,
    STUDENT,
    VARIANCE,
    lean_kernel,
)

_TINY = 1e-100


@lean_kernel
def variance_curve(arms: Floats, state: Floats, arm: int) -> tuple[float, float, float]:
    """(a, b, c) such that the divergence at mean + t has the slope t / (a + b t + c t^2)."""
    family, mean = state[FAMILY], arms[arm, MEAN]
    if family == BERNOULLI:
        return mean * (1.0 - mean), 1.0 - 2.0 * mean, -1.0
    if family == GAUSSIAN:
        return state[SD] * state[SD], 0.0, 0.0
    if family == POISSON:
        return abs(mean), state[SIGN], 0.0
    if family == EXPONENTIAL:
        return mean * mean, 2.0 * mean, 1.0
    return max(arms[arm, VARIANCE], _TINY), 0.0, 1.0  # For bounded outcomes, a first guess.


@lean_kernel
def kl(family: float, one: float, other: float, variance: float) -> float:
    """The divergence between two means of a parametric family."""
    if family == BERNOULLI:
        up = one * math.log(one / max(other, _TINY)) if one > 0.0 else 0.0
        down = (1.0 - one) * math.log((1.0 - one) / max(1.0 - other, _TINY)) if one < 1.0 else 0.0
        return max(up + down, 0.0)
    if family == GAUSSIAN:
        return 0.5 * (one - other) ** 2 / variance
    if family == STUDENT:
        return 0.5 * math.log1p((one - other) ** 2 / variance)
    one, other = max(abs(one), _TINY), max(abs(other), _TINY)
    if family == POISSON:
        return max(other - one + one * math.log(one / other), 0.0)
    return max(one / other - 1.0 - math.log(one / other), 0.0)


@lean_kernel
def divergence(arms: Floats, state: Floats, arm: int, mean: float) -> tuple[float, float]:
    """The evidence in one outcome against an arm having this mean, and its slope in the mean."""
    if state[FAMILY] == BOUNDED:
        return kinf(arms, arm, mean)
    a, b, c = variance_curve(arms, state, arm)
    gap = mean - arms[arm, MEAN]
    return kl(state[FAMILY], arms[arm, MEAN], mean, a), gap / max(a + gap * (b + gap * c), _TINY)


@lean_kernel
def standard_error(arms: Floats, state: Floats, arm: int) -> float:
    """Of an arm's mean. It is never 0, even while all outcomes are alike."""
    count, variance = arms[arm, COUNT], variance_curve(arms, state, arm)[0]
    return math.sqrt((variance if variance > _TINY else 1.0 / count) / count)


@kernel
def bound(arms: Floats, state: Floats, arm: int, level: float, side: float) -> float:
    """The furthest mean, above (side 1) or below (-1), against which the evidence is `level`."""
    mean, wanted = float(arms[arm, MEAN]), level / arms[arm, COUNT]
    near, far = 0.0, state[HIGH] - mean if side > 0.0 else mean - state[LOW]
    step = min(standard_error(arms, state, arm) * math.sqrt(2.0 * level), 0.9 * far)
    if level == math.inf or far <= 0.0:
        return mean + side * float(far)
    for _ in range(100):
        value, slope = divergence(arms, state, arm, mean + side * step)
        near, far = (step, far) if value < wanted else (near, step)
        if abs(value - wanted) <= 1e-9 * wanted or far - near <= 1e-12 * far:
            break
        step += (wanted - value) / abs(slope)
        if not near < step < far:
            step = 0.5 * (near + far)
    return mean + side * step


@kernel
def posterior(arms: Floats, state: Floats, arm: int, stream: Stream) -> float:
    """One draw of an arm's mean, under a flat prior or, if bounded, Dirichlet weights."""
    family, count, mean = state[FAMILY], float(arms[arm, COUNT]), float(arms[arm, MEAN])
    if family == GAUSSIAN:
        return mean + float(state[SD]) * normal(stream) / math.sqrt(count)
    if family == BERNOULLI:
        return beta(stream, 1.0 + count * mean, 1.0 + count * (1.0 - mean))
    if family == STUDENT:
        chi_square = 2.0 * gamma(stream, 0.5 * max(count - 1.0, 1.0))
        return mean + normal(stream) * math.sqrt(arms[arm, VARIANCE] / chi_square)
    if family == POISSON:
        return float(state[SIGN]) * gamma(stream, 1.0 + count * abs(mean)) / count
    if family == EXPONENTIAL:
        return count * mean / gamma(stream, count)
    total = weighted = 0.0
    for level in range(LEVELS):
        shape = arms[arm, HISTOGRAM + level] + (level == 0 or level == LEVELS - 1)
        if shape > 0.0:
            weight = gamma(stream, shape)
            total, weighted = total + weight, weighted + weight * level
    return weighted / (total * (LEVELS - 1))
