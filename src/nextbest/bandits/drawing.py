"""From scores and weights to probabilities, and from those to a draw."""

import numpy as np

from nextbest.bandits.inner import inner_kernel
from nextbest.core.kernels import Floats, Stream, bare_kernel, kernel
from nextbest.core.streams import uniform


@bare_kernel
def mix(weights: Floats, size: int, floor: float) -> None:
    """Turn weights into probabilities in place, with a share `floor` spread evenly."""
    total = 0.0
    for at in range(size):
        total += weights[at]
    if not 0.0 < total < np.inf:  # Only a damaged model gives such weights.
        for at in range(size):
            weights[at] = 1.0
        total = size
    factor, least = (1.0 - floor) / total, floor / size
    for at in range(size):
        weights[at] = min(weights[at] * factor + least, 1.0)


@bare_kernel
def draw(stream: Stream, weights: Floats, size: int, floor: float) -> tuple[int, float]:
    """An index and the chance it had. `weights` become the probabilities."""
    mix(weights, size, floor)
    left, drawn = uniform(stream), 0
    for at in range(size):
        if weights[at] > 0.0:
            drawn = at
            left -= weights[at]
            if left < 0.0:
                break
    return drawn, weights[drawn]


@kernel
def leaders(scores: Floats) -> Floats:
    """Equal shares for the highest scores."""
    shares, top, count = np.zeros(len(scores)), -np.inf, 0
    for score in scores:
        if score >= top:
            top, count = score, count + 1 if score == top else 1
    for at in range(len(scores)):
        if scores[at] == top:
            shares[at] = 1.0 / count
    return shares


@inner_kernel
def soften(scores: Floats, widths: Floats, size: int, softness: float) -> None:
    """Turn scores into weights in place: the further behind in widths, the less, but never 0."""
    best = 0
    for at in range(size):
        if scores[at] > scores[best]:
            best = at
    top, width = scores[best], widths[best] + 1e-12
    for at in range(size):
        reach = softness * (widths[at] + width)
        weight = reach / (reach + top - scores[at])
        weight *= weight
        weight *= weight
        scores[at] = weight * weight


@kernel
def soften_places(scores: Floats, widths: Floats, places: int, softness: float) -> Floats:
    """A row of weights for each place in a slate: `soften`, against the item that is due there."""
    size, order = len(scores), np.argsort(-scores, kind="mergesort")
    weights, reaches = np.empty((places, size)), widths.copy()
    for place in range(places):
        due = order[place]
        for at in range(size):
            weights[place, at] = min(scores[at], scores[due])
        for ahead in order[:place]:
            reaches[ahead] = widths[due]
        soften(weights[place], reaches, size, softness)
    return weights
