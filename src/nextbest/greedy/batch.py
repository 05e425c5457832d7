"""Filling one batch greedily (Chen, "Near-optimal Adaptive Information Acquisition", chapter 6)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nextbest.core.kernels import Flags, Floats
from nextbest.greedy.lazy import GONE, new_queue, rescore, stale, take, top


class Pick(NamedTuple):
    """An item's position, its expected gain, and the chance with which it was drawn."""

    item: int
    gain: float = 0.0
    probability: float = 1.0


class Batch:
    """What a picker sees. The engine adds each pick before it asks the picker for the next."""

    def __init__(
        self, size: int, pending: list[int], free: Flags, costs: Floats, room: float
    ) -> None:
        self.size = int(max(1, min(size, len(costs), room / costs.min())))
        """the most picks that will be taken"""
        self.pending = pending
        """items that were chosen and whose outcomes are not known yet"""
        self.free = free & (costs <= room)
        """items that may still be chosen"""
        self.prices = costs
        """what gains are divided by"""
        self.priced_out = False
        """whether a pick has used up the room for a dearer item"""
        self._costs, self._room, self._dearest = costs, room, costs.max()

    def add(self, item: int) -> None:
        """Reserve an item, and rule out those that the budget no longer covers."""
        self.pending.append(item)
        self.free[item] = False
        self._room -= self._costs[item]
        if self._room < self._dearest:
            dropped = self.free & (self._costs > self._room)
            self.priced_out |= bool((self._costs[dropped] > self._costs[item]).any())
            self.free &= ~dropped


def lazy_picks(batch: Batch, gain: Callable[[int], float], bounds: Floats) -> Iterator[Pick]:
    """Items by falling gain per price, while any gains. `bounds` must be at least the gains."""
    ratios = np.where(batch.free, bounds / batch.prices, GONE)
    queue, gains = new_queue(ratios), {}
    while True:
        while stale(queue, ratios):
            item = top(queue, ratios)
            gains[item] = gain(item) if batch.free[item] else GONE
            rescore(queue, ratios, item, gains[item] / batch.prices[item])
        item = take(queue, ratios)
        if item < 0 or gains[item] <= 0:
            return
        yield Pick(item, gains[item])
