"""Exponential weights over a list of experts, and the rates of EXP4 and EXP4.P."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.custom import as_shares
from nextbest.bandits.method import Method
from nextbest.bandits.methods.weighted import softmax
from nextbest.bandits.packing import Request
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, bare_kernel

Expert = Callable[[Any, dict[Any, Any]], Any]


@bare_kernel
def rates(log_experts: float, size: int, rounds: float, risk: float) -> tuple[float, float, float]:
    """The least probability, the learning rate, and the bonus, which a `risk` of 0 leaves out."""
    least = math.sqrt(log_experts / (size * rounds))
    if risk == 0.0:
        least = min(least / math.sqrt(math.e - 1), 1 / size)
        return least, least, 0.0
    least = min(least, 1 / size)
    return least, least / 2, math.sqrt((log_experts - math.log(risk)) / (size * rounds))


def checked_experts(experts: Any) -> tuple[Expert, ...] | None:
    """A caller's list of functions of (context, actions)."""
    if experts is None:
        return None
    if not isinstance(experts, Sequence) or not experts or not all(map(callable, experts)):
        raise InputError(f"experts must be a list of functions, not {show(experts)}")
    return tuple(experts)


class Advised(Method):
    """Keeps a log weight for each of a list of experts."""

    def __init__(self, experts: Sequence[Expert], horizon: int | None, risk: float) -> None:
        self.experts, self.horizon, self.risk = experts, horizon, risk
        self.start()

    def start(self) -> None:
        self.logs, self._rounds = np.zeros(len(self.experts)), np.zeros(1)

    @property
    def rounds(self) -> float:
        """The T of the formulas."""
        return float(self.horizon or self._rounds[0] + 1)

    def credit(self, gains: Floats) -> None:
        """End a round by adding to each expert's log weight."""
        self.logs = self.logs + gains - (self.logs + gains).max()
        self._rounds += 1

    def _advice(self, request: Request) -> Floats:
        context, actions = request.context, request.actions
        names = list(actions)
        return np.array(
            [
                as_shares(f"expert {at}", expert(context, actions), names)
                for at, expert in enumerate(self.experts)
            ]
        )

    def _play(self, advice: Floats) -> tuple[Floats, float, float]:
        size = advice.shape[1]
        least, rate, bonus = rates(math.log(max(len(advice), 2)), size, self.rounds, self.risk)
        return max(1 - size * least, 0.0) * (softmax(self.logs) @ advice) + least, rate, bonus

    def weights(self, request: Request) -> Floats:
        return self._play(self._advice(request))[0]

    def scores(self, request: Request) -> Floats:
        return softmax(self.logs) @ self._advice(request)

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        advice = self._advice(request)
        chances, rate, bonus = self._play(advice)
        self.credit(
            rate * (advice[:, pick] * reward / probability + bonus * advice @ (1 / chances))
        )

    def state(self) -> Arrays:
        return {"logs": self.logs.copy(), "rounds": self._rounds.copy()}

    def restore(self, arrays: Arrays) -> None:
        self.logs = loaded(arrays, "logs", len(self.experts))
        self._rounds = loaded(arrays, "rounds", 1, low=0)
