"""SquareCB (Foster and Rakhlin, "Beyond UCB: Optimal and Efficient Contextual Bandits with
Regression Oracles")."""

import math
from typing import Any

from nextbest.bandits.methods.oracle import Cells, Oracle
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints


def inverse_gaps(scores: Floats, greed: float) -> Floats:
    """1 / (K + greed * gap) for all but the best, which takes the rest."""
    best = scores.argmax()
    chances = 1 / (len(scores) + greed * (scores[best] - scores))
    chances[best] += 1 - chances.sum()
    return chances  # type: ignore[no-any-return]


class SquareCB(Oracle):
    """Explores in inverse proportion to predicted gaps, which count `greed` * sqrt(K t) times
    over, in units of the rewards' standard deviation."""

    name = "squarecb"

    def __init__(
        self, estimator: Any = None, shared: bool = False, memory: int = 20_000, greed: float = 2.0
    ) -> None:
        super().__init__(estimator, shared, memory)
        self.greed = values.number("greed", greed, 0, 1e9)

    def solve(self, cells: Cells, shown: Ints, probabilities: Floats, rewards: Floats) -> None:
        self._model, self._unit = self.regress(cells, shown, rewards), rewards.std() + 1e-9

    def decide(self, cells: Cells, greedy: bool) -> Floats:
        scores = self._model(cells)
        greed = self.greed * math.sqrt(len(scores) * self.rounds) / self._unit
        return scores if greedy else inverse_gaps(scores, greed)
