"""Bayesian logistic regression with full covariance, for each of the busiest items.

It untangles correlated features, which independent weights cannot. An item's seat is a matrix: its
weights, the sum of its rewarded contexts, and then the part of the prior covariance that data have
removed. So a seat of zeros has learned nothing.
"""

import math

import numpy as np

from nextbest.bandits.inner import inner_kernel
from nextbest.core.kernels import Floats, Ints

SEATS = 256
WEIGHTS, REWARDED, REMOVED = range(3)
PRIOR = 50.0
INTERCEPT = 0.2


@inner_kernel
def nonzero(point: Floats, size: int, active: Ints) -> int:
    """List the columns in which a point is not 0."""
    count = 0
    for column in range(size):
        active[count] = column
        count += point[column] != 0.0
    return count


@inner_kernel
def predict(
    seats: Floats, seat: int, point: Floats, size: int, active: Ints, count: int
) -> tuple[float, float]:
    """The mean and variance of an item's logit."""
    mean = variance = 0.0
    for at in range(count):
        column, removed = np.uint64(active[at]), 0.0
        row = np.uint64(REMOVED) + column
        if 4 * count > size:
            for other in range(size):
                removed += seats[seat, row, other] * point[other]
        else:
            for place in range(count):
                other = np.uint64(active[place])  # type: ignore[assignment]
                removed += seats[seat, row, other] * point[other]
        mean += seats[seat, WEIGHTS, column] * point[column]
        variance += point[column] * (PRIOR * point[column] - removed)
    return mean, max(variance, 0.0)


@inner_kernel
def project(
    seats: Floats, seat: int, point: Floats, size: int, active: Ints, count: int, pull: Floats
) -> tuple[float, float]:
    """Like `predict`, and write the covariance times the point to `pull`."""
    for column in range(size):
        pull[column] = PRIOR * point[column]
    for at in range(count):
        row, value = np.uint64(REMOVED + active[at]), point[active[at]]
        for column in range(size):
            pull[column] -= seats[seat, row, column] * value
    mean = variance = 0.0
    for column in range(size):
        mean += seats[seat, WEIGHTS, column] * point[column]
        variance += pull[column] * point[column]
    return mean, max(variance, 0.0)


@inner_kernel
def matched(chance: float, variance: float, click: float) -> tuple[float, float]:
    """The step and gain that match the posterior's moments, which a wide prior needs."""
    slope = 1.0 / math.sqrt(1.0 + 0.39 * variance)
    return slope * (click - chance), slope * slope * chance * (1.0 - chance)


@inner_kernel
def update(seats: Floats, seat: int, pull: Floats, size: int, step: float, gain: float) -> None:
    """Move the weights along `pull`, and remove that direction's share of the covariance."""
    for row in range(size):
        seats[seat, WEIGHTS, row] += step * pull[row]
        factor = gain * pull[row]
        for column in range(size):
            seats[seat, REMOVED + row, column] += factor * pull[column]


@inner_kernel
def clear(seats: Floats, seat: int) -> None:
    """Forget what a seat has learned."""
    for row in range(seats.shape[1]):
        for column in range(seats.shape[2]):
            seats[seat, row, column] = 0.0
