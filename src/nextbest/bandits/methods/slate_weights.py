"""Multiplicative weights for slates (Kale, Reyzin and Schapire, "Non-Stochastic Bandit Slate
Problems"), with or without experts. A reward r counts as the loss -r."""

import math
from collections.abc import Sequence

import numpy as np

from nextbest.bandits.arrays import Arrays
from nextbest.bandits.methods.advised import Advised, Expert, checked_experts
from nextbest.bandits.methods.weighted import Weighted, checked_horizon, softmax
from nextbest.bandits.packing import Request
from nextbest.bandits.slates import fill_positions, in_turn
from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints

_MIN_GAIN = -0.9  # A reward revised downwards is a negative gain, and a weight must stay positive.


def project(weights: Floats) -> Floats:
    """The nearest matrix in relative entropy whose rows sum to 1 and columns to at most 1."""
    columns = np.ones(weights.shape[1])
    for _ in range(500):
        rows = 1 / (weights @ columns)
        sums = rows @ weights
        if (sums * columns).max() < 1 + 1e-9:
            break
        columns = np.minimum(1.0, 1 / sums)
    return in_turn(rows[:, None] * weights * columns)  # The scaling only converges: this is exact.


class SlateWeights(Weighted):
    """Competes with the best fixed slate of up to `positions` items, or with the best of `experts`.

    An expert is a function of (context, actions) that gives a list of names, the best first.
    """

    name = "slate-weights"
    code = ("experts",)

    def __init__(
        self,
        experts: Sequence[Expert] | None = None,
        positions: int = 10,
        horizon: int | None = None,
    ) -> None:
        self.experts, self.horizon = checked_experts(experts), checked_horizon(horizon)
        self.positions = self.width = values.whole("positions", positions, 1, 100)

    def start(self) -> None:
        super().start()
        self._advised = self.experts and Advised(self.experts, self.horizon, 0.0)

    def _rates(self, count: int, size: int, ordered: bool) -> tuple[float, float]:
        """The share of uniform play, and the learning rate."""
        spread = count if ordered else count / size
        options = max(len(self.experts), 2) if self.experts else max(spread, 1.1)
        rounds = (self._advised or self).rounds
        uniform = min(0.5, math.sqrt(spread * math.log(options) / rounds))
        return uniform, math.sqrt((1 - uniform) * math.log(options) / (spread * rounds))

    def _proposals(self, request: Request, size: int, ordered: bool) -> Floats:
        context, actions, experts = request.context, request.actions, self.experts or ()
        place = {name: at for at, name in enumerate(actions)}
        proposals = np.zeros((len(experts), size if ordered else 1, len(place)))
        for at, expert in enumerate(experts):
            slate = values.names(f"what expert {at} returns", expert(context, actions), size)[:size]
            if not place.keys() >= set(slate):
                raise InputError(f"expert {at} gave {show(slate)}, which are not all candidates")
            proposals[at, np.arange(size) * ordered, [place[name] for name in slate]] = 1
        return proposals

    def _point(self, request: Request, size: int, ordered: bool) -> Floats:
        if self._advised:
            return np.tensordot(
                softmax(self._advised.logs), self._proposals(request, size, ordered), 1
            )
        if ordered and size > self.positions:
            raise InputError(f"size is {size}, but the method has positions={self.positions}")
        weights = (
            np.array(
                [
                    softmax(logs)
                    for logs in self.logs(request.keys).T[: size if ordered else 1].copy()
                ]
            )
            + 1e-100
        )
        return project(weights) if ordered else fill_positions(weights[0], weights[0], size, False)

    def slate(self, request: Request, size: int, ordered: bool) -> Floats:
        point = self._point(request, size, ordered)
        uniform = self._rates(point.shape[1], size, ordered)[0]
        even: float = (1 if ordered else size) / point.shape[1]
        return (1 - uniform) * point + uniform * even

    def learn_slate(
        self, request: Request, picks: Ints, chances: Floats, rewards: Floats, ordered: bool
    ) -> None:
        keys, size = request.keys, len(picks)
        gains = np.zeros((size if ordered else 1, len(keys)))
        gains[np.arange(size) * ordered, picks] = rewards / chances
        gains *= self._rates(len(keys), size, ordered)[1]
        gains = gains.clip(_MIN_GAIN)
        if self._advised:
            shares = (self._proposals(request, size, ordered) * gains).sum(axis=(1, 2)) / size
            self._advised.credit(np.log1p(shares))
        else:
            logs = self.logs(keys)
            logs.T[: len(gains)] = np.log(self._point(request, size, ordered) + 1e-100) + np.log1p(
                gains
            )
            self.keep(keys, logs)

    def weights(self, request: Request) -> Floats:
        return self.slate(request, 1, False).ravel()

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        self.learn_slate(
            request, np.array([pick]), np.array([probability]), np.array([reward]), False
        )

    def state(self) -> Arrays:
        return self._advised.state() if self._advised else super().state()

    def restore(self, arrays: Arrays) -> None:
        if self._advised:
            self._advised.restore(arrays)
        else:
            super().restore(arrays)
