"""EXP3 and EXP3.P (Auer, Cesa-Bianchi, Freund and Schapire, "The Nonstochastic Multiarmed Bandit
Problem")."""

import math

from nextbest.bandits.methods.weighted import Weighted, checked_horizon, softmax
from nextbest.bandits.packing import Request
from nextbest.core import values
from nextbest.core.kernels import Floats


class EXP3(Weighted):
    """Exponential weights on importance-weighted rewards."""

    name = "exp3"

    def __init__(self, horizon: int | None = None) -> None:
        self.horizon = checked_horizon(horizon)

    def _exploration(self, size: int) -> float:
        return min(1.0, math.sqrt(size * math.log(size) / ((math.e - 1) * self.rounds)))

    def weights(self, request: Request) -> Floats:
        shares = softmax(self.scores(request))
        exploration = self._exploration(len(shares))
        return (1 - exploration) * shares + exploration / len(shares)

    def scores(self, request: Request) -> Floats:
        return self.logs(request.keys).ravel()

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        logs = self.logs(keys := request.keys)
        logs[pick] += self._exploration(len(keys)) / len(keys) * reward / probability
        self.keep(keys, logs)


class EXP3P(EXP3):
    """EXP3 on upper confidence bounds, so that its regret bound fails with chance `risk`."""

    name = "exp3p"

    def __init__(self, horizon: int | None = None, risk: float = 0.05) -> None:
        super().__init__(horizon)
        self.risk = values.number("risk", risk, 0, 1, open=True)

    def _exploration(self, size: int) -> float:
        return min(0.6, 2 * math.sqrt(0.6 * size * math.log(size) / self.rounds))

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        keys, chances = request.keys, self.weights(request)
        cells = len(keys) * self.rounds
        gains = 2 * math.sqrt(math.log(cells / self.risk) / cells) / chances
        gains[pick] += reward / probability
        self.keep(
            keys, self.logs(keys) + self._exploration(len(keys)) / (3 * len(keys)) * gains[:, None]
        )
