"""UCB1 (Auer, Cesa-Bianchi and Fischer, "Finite-time Analysis of the Multiarmed Bandit Problem")
and KL-UCB (Garivier and Cappé, "The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond").
"""

import math

import numpy as np

from nextbest.bandits.drawing import leaders
from nextbest.bandits.methods.counted import Counted
from nextbest.bandits.tally import divergence
from nextbest.core.kernels import Floats, kernel


@kernel
def hoeffding_bounds(shown: Floats, earned: Floats, rounds: float) -> Floats:
    """mean + sqrt(2 ln t / n)"""
    bounds, level = np.full(len(shown), np.inf), 2 * math.log(max(rounds, 1.0))
    for at in range(len(shown)):
        if shown[at]:
            bounds[at] = earned[at] / shown[at] + math.sqrt(level / shown[at])
    return bounds


@kernel
def divergence_bounds(shown: Floats, earned: Floats, rounds: float) -> Floats:
    """The largest q with n KL(mean, q) <= ln t, by bisection."""
    bounds, level = np.full(len(shown), np.inf), math.log(max(rounds, 1.0))
    for at in range(len(shown)):
        if shown[at]:
            mean, reach = earned[at] / shown[at], level / shown[at]
            low, high = mean, min(1.0, mean + math.sqrt(reach / 2))
            for _ in range(16):
                middle = (low + high) / 2
                low, high = (middle, high) if divergence(mean, middle) <= reach else (low, middle)
            bounds[at] = low
    return bounds


class UCB1(Counted):
    """The highest Hoeffding bound."""

    name = "ucb1"

    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        return leaders(hoeffding_bounds(shown, earned, self.tally.count))


class KLUCB(Counted):
    """The highest relative-entropy bound, which is far tighter at low click rates."""

    name = "kl-ucb"

    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        return leaders(divergence_bounds(shown, earned, self.tally.count))
