"""ILOVETOCONBANDITS (Agarwal et al., "Taming the Monster: A Fast and Simple Algorithm for
Contextual Bandits"), the practical successor of RandomizedUCB (Dudik et al., "Efficient Optimal
Learning for Contextual Bandits")."""

import math
from typing import Any

import numpy as np

from nextbest.bandits.methods.oracle import Cells, Fitted, Oracle
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints


class ILoveToConBandits(Oracle):
    """Finds, by coordinate descent, a mixture of policies with low estimated regret under which
    every good policy can be estimated well.

    `caution` is the paper's psi, where it is 100. A fit adds at most `steps` policies.
    """

    name = "ilovetoconbandits"

    def __init__(
        self,
        estimator: Any = None,
        shared: bool = False,
        memory: int = 20_000,
        caution: float = 1.0,
        steps: int = 8,
    ) -> None:
        super().__init__(estimator, shared, memory)
        self.caution = values.number("caution", caution, 1e-6, 1e6)
        self.steps = values.whole("steps", steps, 1, 1_000)

    def _smoothed(self, mixture: Floats, sizes: Ints) -> Floats:
        return (1 - self._uniform) * mixture + self._uniform / sizes

    def solve(self, cells: Cells, shown: Ints, probabilities: Floats, rewards: Floats) -> None:
        count, sizes = len(rewards), cells.sizes
        size = len(sizes) / count
        self._uniform = min(0.5, math.sqrt(size / self.rounds))
        self._greedy = self.regress(cells, shown, rewards)
        estimates = self.doubly_robust(self._greedy, cells, shown, probabilities, rewards)
        gains = estimates / (self.caution * self._uniform / size)
        best = cells.best(self._greedy(cells)) @ gains / count
        self.mixture: list[Fitted] = []
        self.masses, costs, mixed = np.zeros(0), np.zeros(0), np.zeros(len(sizes))
        for _ in range(self.steps):
            inverse = 1 / self._smoothed(mixed, sizes)
            policy = self.fit(cells, inverse + gains)
            chosen = cells.best(policy(cells)) / count
            variance, cost = chosen @ inverse, 2 * size + max(float(best - chosen @ gains), 0.0)
            if variance <= cost:
                break
            mass = (2 * variance - cost) / (2 * (1 - self._uniform) * (chosen @ inverse**2))
            self.mixture.append(policy)
            self.masses, costs = np.append(self.masses, mass), np.append(costs, cost)
            shrink = min(1.0, 2 * size / float(self.masses @ costs))
            self.masses, mixed = shrink * self.masses, shrink * (mixed + mass * count * chosen)

    def decide(self, cells: Cells, greedy: bool) -> Floats:
        scores = self._greedy(cells)
        if greedy:
            return scores
        mixed = max(1 - self.masses.sum(), 0.0) * cells.best(scores)
        for mass, policy in zip(self.masses, self.mixture, strict=True):
            mixed += mass * cells.best(policy(cells))
        return self._smoothed(mixed, cells.sizes)
