"""A bounded hash table of rows of numbers that kernels read and write.

A row starts with its key and the time of its last use. A missing key reads as a row of zeros.
The last row of the array is its header.
"""

import numpy as np

from nextbest.bandits.arrays import LARGEST
from nextbest.bandits.inner import inner_kernel
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints, kernel
from nextbest.core.saving import stored

KEY, USED, FIRST = range(3)
_COUNT, _ROOM, _WANTED = range(3)
_PLACES = 3  # For each row, so that most look-ups end at the first place they try.


@inner_kernel
def find(table: Floats, key: int) -> np.uint64:
    """The place of a key's row, or the empty place where it would go."""
    mask, wanted = np.uint64(len(table) - 2), float(key)
    place = np.uint64(key >> 24) & mask
    while table[place, KEY] != wanted and table[place, KEY] != 0.0:
        place = (place + np.uint64(1)) & mask
    return place


@inner_kernel
def claim(table: Floats, key: int) -> np.uint64:
    """The place of a key's row, which is added if new. Call `has_room` first."""
    place = find(table, key)
    if table[place, KEY] == 0.0:
        table[place, KEY] = key
        table[-1, _COUNT] += 1.0
    return place


@inner_kernel
def places_for(rows: int) -> int:
    """The places that a table needs for this many rows, besides its header."""
    size = 32
    while size <= _PLACES * rows:
        size *= 2
    return size


@inner_kernel
def clear(table: Floats) -> None:
    """Empty a table of keys, and leave the rest of its cells as they are."""
    for place in range(len(table)):
        table[place, KEY] = 0.0


@inner_kernel
def has_room(table: Floats, rows: int) -> bool:
    """Whether this many keys can be claimed. If not, `Store.make_room` makes it so."""
    if table[-1, _COUNT] + rows <= table[-1, _ROOM]:
        return True
    table[-1, _WANTED] = rows
    return False


@kernel
def _fill(table: Floats, rows: Floats) -> None:
    for row in range(len(rows)):
        place = claim(table, np.int64(rows[row, KEY]))  # type: ignore[arg-type]
        for column in range(rows.shape[1]):
            table[place, column] = rows[row, column]


@kernel
def gather(table: Floats, keys: Ints) -> Floats:
    """The values of these keys, a row for each."""
    rows = np.empty((len(keys), table.shape[1] - FIRST))
    for row in range(len(keys)):
        place = find(table, keys[row])
        for column in range(rows.shape[1]):
            rows[row, column] = table[place, FIRST + column]
    return rows


@kernel
def scatter(table: Floats, keys: Ints, rows: Floats, now: float) -> bool:
    """Write the values of these keys, if there is room."""
    if not has_room(table, len(keys)):
        return False
    for row in range(len(keys)):
        place = claim(table, keys[row])
        table[place, USED] = now
        for column in range(rows.shape[1]):
            table[place, FIRST + column] = rows[row, column]
    return True


class Store:
    """Grows to `most` rows of `width` values, and then drops those unused for longest."""

    __slots__ = ("_most", "table")

    def __init__(self, width: int, most: int) -> None:
        self._most = most
        self._build(np.zeros((0, FIRST + width)), 0)

    def _build(self, rows: Floats, spare: int) -> None:
        size = places_for(len(rows) + spare)
        cells = np.zeros((size + 1) * rows.shape[1] + 8)
        start = -cells.ctypes.data % 64 // 8  # Start on a cache line, which may then hold a row.
        self.table: Floats = cells[start : start - 8].reshape(size + 1, -1)
        self.table[-1, _ROOM] = min(size // _PLACES, self._most)
        if len(rows):
            _fill(self.table, rows)

    def rows(self) -> Floats:
        """Every row, in an order that does not depend on the table's size."""
        rows = self.table[:-1][self.table[:-1, KEY] != 0]
        return rows[np.argsort(rows[:, KEY])]  # type: ignore[no-any-return]

    def make_room(self) -> bool:
        """Meet the last request that `has_room` turned down. Returns whether rows were dropped."""
        wanted = int(self.table[-1, _WANTED])
        if not wanted:
            return False
        rows = self.rows()
        full = len(rows) + wanted > self._most
        if full:
            rows = rows[np.argsort(-rows[:, USED], kind="stable")[: (self._most - wanted) * 3 // 4]]
        self._build(rows, wanted)
        return full

    def put(self, keys: Ints, rows: Floats, now: float) -> None:
        """Write the values of these keys."""
        while not scatter(self.table, keys, rows, float(now)):
            self.make_room()

    def restore(self, field: str, rows: Floats) -> None:
        """Resume from `rows`."""
        stored(field, rows, np.float64, (None, self.table.shape[1]), -LARGEST, LARGEST)
        keys = stored(field, rows[:, KEY].copy(), np.float64, (None,), 1, 2**52)
        if len(rows) > self._most or (keys % 1).any():
            raise InputError(f"its {field} array is damaged")
        self._build(rows, 0)
