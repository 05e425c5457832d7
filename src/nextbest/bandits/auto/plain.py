"""The default's choice for a request without features, from each item's recent counts."""

import math

import numpy as np

from nextbest.bandits.drawing import draw, soften
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.store import find
from nextbest.bandits.tally import COUNT, FRESH_EARNED, FRESH_SHOWN, SQUARES, TOTAL, dispersion
from nextbest.core.kernels import Floats, Ints, Stream, bare_kernel, kernel

_OPTIMISM, _SOFTNESS = 1.3, 0.3


@inner_kernel
def _rate(
    tally: Floats, keys: Ints, size: int, explore: bool, scores: Floats, widths: Floats
) -> None:
    """Mean rewards, raised if `explore`, and their widths. An item starts at the mean of all.

    The width of an item grows as its count falls below the candidates' mean count. With a constant
    confidence level, a best item whose first rewards were all 0 was shown only through the floor.
    """
    count, total = tally[-1, COUNT], tally[-1, TOTAL]
    noise = dispersion(count, total, tally[-1, SQUARES])
    pooled = (total + 0.5 * noise) / (count + noise)
    prior = noise * 0.5 / min(pooled, 1.0 - pooled)  # As many rewards as hold half an event.
    mean_count = 0.0
    for at in range(size):
        row = find(tally, keys[at])
        scores[at], widths[at] = tally[row, FRESH_EARNED], tally[row, FRESH_SHOWN]
        mean_count += widths[at]
    mean_count /= size
    for at in range(size):
        inverse = 1.0 / (widths[at] + prior)
        mean = (scores[at] + prior * pooled) * inverse
        variance = 0.5 * (mean * (1.0 - mean) + pooled * (1.0 - pooled))
        variance *= math.sqrt(math.sqrt(max(mean_count * inverse, 1.0)))
        widths[at] = _OPTIMISM * math.sqrt(noise * variance * inverse)
        scores[at] = mean + widths[at] * explore


@kernel
def score(tally: Floats, keys: Ints, explore: bool, softened: bool) -> tuple[Floats, Floats]:
    """Mean rewards, or upper bounds, or weights to draw by, and their widths."""
    scores, widths = np.empty(len(keys)), np.empty(len(keys))
    _rate(tally, keys, len(keys), explore, scores, widths)
    if softened:
        soften(scores, widths, len(keys), _SOFTNESS)
    return scores, widths


@bare_kernel
def choose(
    tally: Floats, counted: tuple[Ints, Floats, Floats], stream: Stream, floor: float
) -> tuple[int, float, int]:
    """(pick, probability, -1), given the candidates' keys and room for two numbers each."""
    keys, scores, widths = counted
    size = len(keys)
    _rate(tally, keys, size, True, scores, widths)
    soften(scores, widths, size, _SOFTNESS)
    pick, probability = draw(stream, scores, size, floor)
    return pick, probability, -1
