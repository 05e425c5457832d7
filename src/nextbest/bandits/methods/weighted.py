"""What the exponential-weight methods have in common. Weights are kept as logarithms."""

import math

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.limits import KEPT_ITEMS
from nextbest.bandits.method import Method
from nextbest.bandits.store import Store, gather
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints, kernel


@kernel
def softmax(logs: Floats) -> Floats:
    """Shares in proportion to exp(logs), which cannot overflow."""
    shares, top, total = np.empty(len(logs)), logs.max(), 0.0
    for at in range(len(logs)):
        shares[at] = math.exp(logs[at] - top)
        total += shares[at]
    for at in range(len(logs)):
        shares[at] /= total
    return shares


def checked_horizon(horizon: int | None) -> int | None:
    """The number of rounds that the rates are set for. With None they follow the rounds so far."""
    return None if horizon is None else values.whole("horizon", horizon, 1)


class Weighted(Method):
    """Keeps `width` log weights for each item, at most 0, so that a new item starts as a leader."""

    horizon: int | None
    width = 1

    def start(self) -> None:
        self._logs, self._rounds = Store(self.width, KEPT_ITEMS), np.zeros(1)

    @property
    def rounds(self) -> float:
        """The T of the formulas."""
        return float(self.horizon or self._rounds[0] + 1)

    def logs(self, keys: Ints) -> Floats:
        """A row of log weights for each item."""
        return gather(self._logs.table, keys)

    def keep(self, keys: Ints, logs: Floats) -> None:
        """End a round with these log weights."""
        self._rounds += 1
        self._logs.put(keys, logs - logs.max(axis=0), self._rounds[0])

    def state(self) -> Arrays:
        return {"logs": self._logs.rows(), "rounds": self._rounds.copy()}

    def restore(self, arrays: Arrays) -> None:
        self._logs.restore("logs", arrays["logs"])
        self._rounds = loaded(arrays, "rounds", 1, low=0)
