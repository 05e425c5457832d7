"""EXP4 (Auer et al., "The Nonstochastic Multiarmed Bandit Problem") and EXP4.P (Beygelzimer,
Langford, Li, Reyzin and Schapire, "Contextual Bandit Algorithms with Supervised Learning
Guarantees"), over a list of experts or over every map from user clusters to items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.limits import KEPT_ITEMS
from nextbest.bandits.method import Method
from nextbest.bandits.methods.advised import Advised, Expert, checked_experts
from nextbest.bandits.methods.clusters import COLUMNS_USED, Clusters, describe, play
from nextbest.bandits.methods.weighted import checked_horizon
from nextbest.bandits.packing import Request, pack
from nextbest.bandits.scaling import COLUMNS, Scales
from nextbest.bandits.store import Store
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints


class EXP4(Method):
    """Competes with the best of `experts`, or else with the best map from clusters to items.

    An expert is a function of (context, actions) that gives a name, or weights for the candidates.
    """

    name = "exp4"
    code = ("experts",)
    risk = 0.0

    def __init__(
        self, experts: Sequence[Expert] | None = None, clusters: int = 5, horizon: int | None = None
    ) -> None:
        self.experts = checked_experts(experts)
        self.clusters = values.whole("clusters", clusters, 1, 256)
        self.horizon = checked_horizon(horizon)

    def start(self) -> None:
        self._advised = self.experts and Advised(self.experts, self.horizon, self.risk)
        self._numbers, self._centres = np.array([0.0, 1.0, 0.0]), np.zeros((self.clusters, COLUMNS))
        self._scales, self._logs = Scales(), Store(self.clusters, KEPT_ITEMS)

    def _clusters(self) -> Clusters:
        arrays = self._numbers, self._centres, self._scales.table, self._logs.table
        return Clusters(*arrays, float(self.horizon or 0), self.risk)

    def memberships(self, context: Any) -> Floats:
        """How much a context belongs to each cluster."""
        batch = Batch.alone(pack(context, [0]))
        return describe(self._clusters(), batch.data, batch.spans, 1, True)[1].ravel()

    def tables(self, batch: Batch, width: int, scores: bool) -> Floats:
        if self._advised:
            return self._advised.tables(batch, width, scores)
        return describe(self._clusters(), batch.data, batch.spans, width, scores)[0]

    def weights(self, request: Request) -> Floats:
        return self.tables(Batch.alone(request), len(request.keys), False).ravel()

    def scores(self, request: Request) -> Floats:
        return self.tables(Batch.alone(request), len(request.keys), True).ravel()

    def _play(
        self, batch: Batch, picks: Ints, rewards: Floats, levels: Floats, floor: float
    ) -> Ints:
        row, count, kept = 0, 0, np.empty(len(batch), np.int64)
        while row < len(batch):
            row, more = play(
                self._clusters(),
                batch.data,
                batch.spans,
                picks,
                rewards,
                levels,
                floor,
                row,
                kept[count:],
            )
            count += more
            self._scales.make_room()
            self._logs.make_room()
        return kept[:count]

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        if self._advised:
            self._advised.learn(request, pick, probability, reward)
        else:
            outcome = np.array([pick]), np.array([reward]), np.array([probability])
            self._play(Batch.alone(request), *outcome, -1.0)

    def learn_many(self, logged: Logged) -> None:
        if self._advised:
            super().learn_many(logged)
        else:
            self._play(logged.batch, logged.picks, logged.rewards, logged.probabilities, -1.0)

    def replay(self, logged: Logged, gates: Floats, floor: float) -> Ints:
        if self._advised:
            return super().replay(logged, gates, floor)
        kept = self._play(logged.batch, logged.picks, logged.rewards, gates, floor)
        self.tally.add_many(logged.take(kept))
        return kept

    def state(self) -> Arrays:
        if self._advised:
            return self._advised.state()
        return {
            "numbers": self._numbers.copy(),
            "centres": self._centres.copy(),
            "scales": self._scales.rows(),
            "logs": self._logs.rows(),
        }

    def restore(self, arrays: Arrays) -> None:
        if self._advised:
            self._advised.restore(arrays)
            return
        self._numbers = loaded(arrays, "numbers", 3, low=0)
        self._centres = loaded(arrays, "centres", self.clusters, COLUMNS)
        self._scales.resume(
            arrays, values.whole("columns", self._numbers[COLUMNS_USED], 1, COLUMNS)
        )
        self._logs.restore("logs", arrays["logs"])


class EXP4P(EXP4):
    """EXP4 on upper confidence bounds, so that its regret bound fails with chance `risk`."""

    name = "exp4p"

    def __init__(
        self,
        experts: Sequence[Expert] | None = None,
        clusters: int = 5,
        horizon: int | None = None,
        risk: float = 0.05,
    ) -> None:
        super().__init__(experts, clusters, horizon)
        self.risk = values.number("risk", risk, 0, 1, open=True)
