"""Lazy evaluation (Minoux, 1978: the accelerated greedy algorithm).

Under diminishing returns an item's last score bounds its present one, so only the item on top needs
scoring again. The caller owns `bounds` (infinity where never scored, `GONE` where out of the
running) and drives the loop, from Python or from inside a kernel:

    queue = new_queue(bounds)
    while stale(queue, bounds):
        item = top(queue, bounds)
        rescore(queue, bounds, item, gain(item) / costs[item])
    best = take(queue, bounds)  # -1 if none is left; the queue is ready for the next round

Ties go to the lowest index, as with `argmax`. `bounds` is the whole state: a queue can be built
from it afresh at any time, and must be after `bounds` is changed by hand.

A queue for n items is a tournament tree in one array. Slot 0 is the round, slots 1 to n - 1 hold
the winner of their two children, and leaf n + i holds the round in which item i was last scored.
"""

import numpy as np

from nextbest.core.kernels import Floats, Ints, kernel

GONE = -np.inf


@kernel
def _play(queue: Ints, bounds: Floats, slot: int) -> None:
    count, left, right = len(bounds), 2 * slot, 2 * slot + 1
    a = left - count if left >= count else queue[left]
    b = right - count if right >= count else queue[right]
    queue[slot] = a if bounds[a] > bounds[b] or (bounds[a] == bounds[b] and a < b) else b


@kernel
def new_queue(bounds: Floats) -> Ints:
    """A queue in which every bound is stale."""
    queue = np.zeros(2 * len(bounds) + 1, np.int64)
    queue[0] = 1
    for slot in range(len(bounds) - 1, 0, -1):
        _play(queue, bounds, slot)
    return queue


@kernel
def top(queue: Ints, bounds: Floats) -> int:
    """The item with the highest bound, or -1 if all are gone."""
    item = queue[1] if len(bounds) > 1 else 0
    return item if len(bounds) > 0 and bounds[item] > GONE else -1


@kernel
def stale(queue: Ints, bounds: Floats) -> bool:
    """Whether there is a top item that was not yet scored in this round."""
    item = top(queue, bounds)
    return item >= 0 and queue[len(bounds) + item] != queue[0]


@kernel
def rescore(queue: Ints, bounds: Floats, item: int, score: float) -> None:
    """Record an item's present score, which must not be NaN."""
    bounds[item] = score
    slot = len(bounds) + item
    queue[slot] = queue[0]
    while slot > 1:
        slot //= 2
        _play(queue, bounds, slot)


@kernel
def take(queue: Ints, bounds: Floats) -> int:
    """Remove the top item and start a new round. Returns it, or -1 if all are gone."""
    item = top(queue, bounds)
    if item >= 0:
        rescore(queue, bounds, item, GONE)
    queue[0] += 1
    return item
