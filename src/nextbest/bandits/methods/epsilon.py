"""Explore at random, or take the best mean (Sutton and Barto, "Reinforcement Learning")."""

import numpy as np

from nextbest.bandits.drawing import leaders
from nextbest.bandits.methods.counted import Counted, means
from nextbest.core import values
from nextbest.core.kernels import Floats


class EpsilonFirst(Counted):
    """Uniform until `rounds` rewards have come, and greedy from then on."""

    name = "epsilon-first"

    def __init__(self, rounds: int = 1_000) -> None:
        self.rounds = values.whole("rounds", rounds)

    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        if self.tally.count < self.rounds:
            return np.ones(len(shown))
        return leaders(means(shown, earned, np.inf))


class EpsilonGreedy(Counted):
    """Uniform with probability `epsilon`, and otherwise greedy, with untried items first."""

    name = "epsilon-greedy"

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = values.number("epsilon", epsilon, 0, 1)

    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        greedy = leaders(means(shown, earned, np.inf))
        return (1 - self.epsilon) * greedy + self.epsilon / len(shown)
