"""Online cover (Agarwal et al., "Taming the Monster: A Fast and Simple Algorithm for Contextual
Bandits")."""

from typing import Any

import numpy as np

from nextbest.bandits.methods.oracle import Cells, Oracle
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints


class OnlineCover(Oracle):
    """A vote of `policies`. The first is greedy, and each later one gets a bonus, weighed by
    `novelty`, for the actions that those before it neglect."""

    name = "online-cover"

    def __init__(
        self,
        estimator: Any = None,
        shared: bool = False,
        memory: int = 20_000,
        policies: int = 4,
        novelty: float = 0.1,
    ) -> None:
        super().__init__(estimator, shared, memory)
        self.policies = values.whole("policies", policies, 1, 64)
        self.novelty = values.number("novelty", novelty, 0, 1e6)

    def _least(self, sizes: Ints) -> Floats:
        return np.minimum(1 / sizes, 1 / np.sqrt(sizes * self.rounds)) / 4

    def solve(self, cells: Cells, shown: Ints, probabilities: Floats, rewards: Floats) -> None:
        self._voters = [self.regress(cells, shown, rewards)]
        estimates = self.doubly_robust(self._voters[0], cells, shown, probabilities, rewards)
        least, votes = self._least(cells.sizes), np.zeros(len(estimates))
        for count in range(1, self.policies):
            votes += cells.best(self._voters[-1](cells))
            bonus = self.novelty * least / np.maximum(votes / count, least)
            self._voters.append(self.fit(cells, estimates + bonus))

    def decide(self, cells: Cells, greedy: bool) -> Floats:
        if greedy:
            return self._voters[0](cells)
        votes = np.mean([cells.best(voter(cells)) for voter in self._voters], axis=0)
        return np.maximum(votes, self._least(cells.sizes))
