"""Random walks through the edges of a network, forwards and backwards.

A node's edges are `starts[node]` to `starts[node + 1]`. `marks` records the number of the last walk
that reached each node, so it never needs clearing.
"""

from typing import NamedTuple

import numpy as np

from nextbest.core.kernels import Codes, Flags, Floats, Ints, Stream, kernel
from nextbest.core.streams import exponential, uniform


class Links(NamedTuple):
    """Edges grouped by the node that a walk leaves."""

    starts: Ints
    ends: Codes
    chances: Floats
    """cascade: as a share of the node's largest; backward threshold: summed from the first edge"""
    gaps: Floats
    """cascade: the scale of the gaps between the edges that would pass at the largest chance"""


@kernel
def _cascade(
    stream: Stream, links: Links, stops: Flags, marks: Ints, walk: int, queue: Codes, size: int
) -> int:
    """Extend the queue along live edges. Returns its length, negated if it met one of `stops`."""
    starts, ends, chances, gaps = links
    head = 0
    while head < size:
        node = queue[head]
        head += 1
        edge, last = starts[node], starts[node + 1]
        while edge < last:
            skip = exponential(stream) * gaps[node]  # Geometric, once rounded down.
            if skip >= last - edge:
                break
            edge += int(skip)
            other = ends[edge]
            if marks[other] != walk and (chances[edge] == 1.0 or uniform(stream) < chances[edge]):
                if stops[other]:
                    return -size
                marks[other], queue[size] = walk, other
                size += 1
            edge += 1
    return size


@kernel
def _chain(stream: Stream, links: Links, stops: Flags, marks: Ints, walk: int, queue: Codes) -> int:
    """Backwards under linear threshold, where each node listens to at most one neighbour."""
    starts, ends, sums, _ = links
    size = 1
    while True:
        low, last = starts[queue[size - 1]], starts[queue[size - 1] + 1]
        high, draw = last, uniform(stream)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if draw < sums[middle] else (middle + 1, high)
        if low == last or marks[ends[low]] == walk:
            return size
        if stops[ends[low]]:
            return -size
        marks[ends[low]], queue[size] = walk, ends[low]
        size += 1


@kernel
def reverse_sets(
    stream: Stream,
    links: Links,
    threshold: bool,
    roots: Codes,
    stops: Flags,
    wanted: int,
    members: Codes,
    owners: Codes,
    most_work: int,
) -> tuple[int, int, int]:
    """Draw the sets of nodes that would reach each root in turn, and keep those free of `stops`.

    Returns the sets drawn, the sets kept and their total size.
    `members` and `owners`, the set that each entry is in, must have room for every node.
    """
    marks, queue = np.full(len(stops), -1), np.empty(len(stops), np.int32)
    drawn = kept = used = work = 0
    while drawn < wanted and work < most_work and used + len(stops) <= len(members):
        queue[0] = roots[drawn % len(roots)]
        marks[queue[0]] = drawn
        if threshold:
            size = _chain(stream, links, stops, marks, drawn, queue)
        else:
            size = _cascade(stream, links, stops, marks, drawn, queue, len(queue[:1]))
        drawn += 1
        work += abs(size)
        if size > 0:
            for at in range(size):
                members[used + at], owners[used + at] = queue[at], kept
            kept, used = kept + 1, used + size
    return drawn, kept, used


@kernel
def by_node(members: Codes, owners: Codes, starts: Ints) -> Codes:
    """The sets that hold each node, grouped by node."""
    sets, free = np.empty(len(members), np.int32), starts.copy()
    for at in range(len(members)):
        sets[free[members[at]]] = owners[at]
        free[members[at]] += 1
    return sets


@kernel
def _tipping(
    stream: Stream,
    links: Links,
    marks: Ints,
    walk: int,
    queue: Codes,
    size: int,
    met: Ints,
    left: Floats,
) -> int:
    """Forwards under linear threshold. A threshold is drawn when its node is first met."""
    starts, ends, weights, _ = links
    head = 0
    while head < size:
        for edge in range(starts[queue[head]], starts[queue[head] + 1]):
            other = ends[edge]
            if marks[other] != walk:
                if met[other] != walk:
                    met[other], left[other] = walk, uniform(stream)
                left[other] -= weights[edge]
                if left[other] < 0.0:
                    marks[other], queue[size] = walk, other
                    size += 1
        head += 1
    return size


@kernel
def forward_sizes(
    stream: Stream, links: Links, threshold: bool, seeds: Codes, queue: Codes, runs: int
) -> Ints:
    """How many nodes different `seeds` reach in each run. `queue` ends with the last run's."""
    count = len(queue)
    marks, met, left = np.full(count, -1), np.full(count, -1), np.zeros(count)
    sizes, stops = np.zeros(runs, np.int64), np.zeros(count, np.bool_)
    for run in range(runs):
        for at in range(len(seeds)):
            marks[seeds[at]], queue[at] = run, seeds[at]
        if threshold:
            sizes[run] = _tipping(stream, links, marks, run, queue, len(seeds), met, left)
        else:
            sizes[run] = _cascade(stream, links, stops, marks, run, queue, len(seeds))
    return sizes
