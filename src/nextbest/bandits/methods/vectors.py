"""Requests as dense vectors of scaled features, for linear models and supervised oracles."""

import math

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.hashing import new_bags, pair_key, read_request
from nextbest.bandits.packing import Request
from nextbest.bandits.scaling import (
    COLUMNS,
    Scales,
    observe_context,
    observe_item,
    scale_bag,
    spread_out,
)
from nextbest.bandits.store import has_room
from nextbest.core import values
from nextbest.core.kernels import Floats, kernel

SHARED = 256  # The length of a vector of hashed item features and pairs.
_OBSERVED = 4_096  # The most item features of one request that teach the scales.


@kernel
def _observe(scales: Floats, numbers: Floats, context: bytes, menu: bytes) -> bool:
    bags = new_bags(len(context) + len(menu))
    size = read_request(context, menu, bags)
    start, end = bags.starts[size], bags.starts[size + 1]
    if not has_room(scales, end - start + min(start - size, _OBSERVED)):
        return False
    numbers[0] += 1.0
    observe_item(scales, bags, 0, min(start, _OBSERVED), numbers[0])
    numbers[1] = observe_context(scales, bags, start, end, numbers[0], int(numbers[1]))
    return True


@kernel
def _vectors(scales: Floats, context: bytes, menu: bytes, shared: bool) -> Floats:
    bags = new_bags(len(context) + len(menu))
    size, columns = read_request(context, menu, bags), np.empty(len(bags.keys), np.int64)
    start, end, keys, amounts = bags.starts[size], bags.starts[size + 1], bags.keys, bags.values
    scale_bag(scales, bags, start, end, columns)
    rows = np.zeros((size, SHARED) if shared else (1, COLUMNS))
    if not shared:
        count = spread_out(bags, start, end, columns, rows[0], COLUMNS)
        for column in range(COLUMNS):
            rows[0, column] /= math.sqrt(max(count, 1))
    else:
        scale_bag(scales, bags, 0, start, columns)
        for item in range(size):
            first, last = bags.starts[item], bags.starts[item + 1]
            # An item with features is paired with the context through them, not through its name.
            for at in range(first, last):
                amount = amounts[at] / math.sqrt(last - first)
                for other in range(start - 1, end if at > first or last == first + 1 else start):
                    key = pair_key(keys[other] if other >= start else 0, keys[at])
                    part = amounts[other] / math.sqrt(end - start) if other >= start else 1.0
                    rows[item, 1 + (key >> 24) % (SHARED - 1)] += (
                        amount * part * (1 - (key >> 2 & 2))
                    )
    for row in range(len(rows)):
        rows[row, 0] = 1.0
    return rows


class Vectors:
    """One row for the context or, if `shared`, a row for each candidate. Each starts with a 1."""

    def __init__(self, shared: bool) -> None:
        self._shared, self._scales, self._numbers = shared, Scales(), np.array([0.0, 1.0])

    @property
    def size(self) -> int:
        """How many columns are in use."""
        return SHARED if self._shared else int(self._numbers[1])

    def observe(self, request: Request) -> None:
        """Learn the scales."""
        packed = request.packed_context, request.packed_menu
        while not _observe(self._scales.table, self._numbers, *packed):
            self._scales.make_room()

    def of(self, request: Request) -> Floats:
        """The rows of a request."""
        packed = request.packed_context, request.packed_menu
        return _vectors(self._scales.table, *packed, self._shared)[:, : self.size]

    def state(self) -> Arrays:
        """The arrays to save."""
        return {"scales": self._scales.rows(), "columns": self._numbers.copy()}

    def restore(self, arrays: Arrays) -> None:
        """Resume from `state`."""
        self._numbers = loaded(arrays, "columns", 2, low=0)
        self._scales.resume(arrays, values.whole("columns", self._numbers[1], 1, COLUMNS))
