"""Thompson sampling ("On the Likelihood that One Unknown Probability Exceeds Another").

Sampling from the posteriors would leave the probability of the choice unknown. So each item's
chance of being best is integrated on a grid, and the choice is drawn from those chances.
"""

import math

import numpy as np

from nextbest.bandits.methods.counted import Counted
from nextbest.core.kernels import Floats, kernel

_CELLS = 64
_REACH = 5.0  # standard deviations


@kernel
def chances_of_best(centres: Floats, spreads: Floats, wins: Floats, losses: Floats) -> Floats:
    """For Gaussians or, given wins and losses, for Betas with these moments of their logit.

    Cells are narrow near the leader and widen away from it, so one grid fits every posterior.
    """
    size, leader = len(centres), np.argmax(centres - _REACH * spreads)
    centre, unit = centres[leader], 2.0 * spreads[leader]
    low = math.asinh(((centres - _REACH * spreads).min() - centre) / unit)
    high = math.asinh(((centres + _REACH * spreads).max() - centre) / unit)
    step, masses = (high - low) / _CELLS, np.empty((size, _CELLS))
    for cell in range(_CELLS):
        place = low + (cell + 0.5) * step
        value, width = centre + unit * math.sinh(place), math.log(math.cosh(place))
        softplus = max(value, 0.0) + math.log1p(math.exp(-abs(value)))
        for at in range(size):
            if len(wins):
                masses[at, cell] = width + wins[at] * value - (wins[at] + losses[at]) * softplus
            else:
                masses[at, cell] = width - 0.5 * ((value - centres[at]) / spreads[at]) ** 2
    below, everyone = np.empty((size, _CELLS)), np.ones(_CELLS)
    for at in range(size):
        top, total, passed = masses[at].max(), 0.0, 0.0
        for cell in range(_CELLS):
            masses[at, cell] = (
                math.exp(masses[at, cell] - top) if masses[at, cell] > top - 30 else 0
            )
            total += masses[at, cell]
        for cell in range(_CELLS):
            masses[at, cell] /= total
            below[at, cell] = passed + 0.5 * masses[at, cell] + 1e-300
            passed += masses[at, cell]
            everyone[cell] *= below[at, cell]
    chances = np.zeros(size)
    for at in range(size):
        for cell in range(_CELLS):
            chances[at] += masses[at, cell] * everyone[cell] / below[at, cell]
    return chances / chances.sum()  # type: ignore[no-any-return]


class Thompson(Counted):
    """Each item as often as it is likely to be best, under uniform Beta priors."""

    name = "thompson"

    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        wins, losses = earned + 1, shown - earned + 1
        return chances_of_best(np.log(wins / losses), np.sqrt(1 / wins + 1 / losses), wins, losses)
