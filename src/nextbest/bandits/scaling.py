"""Put raw numbers on a common scale, and give common context features a column each.

A number's centre and spread come from its first few different values with the extremes pulled in,
so an outlier cannot poison them. They then stay fixed, which keeps learned weights meaningful,
until most values stop fitting.
"""

import numpy as np

from nextbest.bandits.arrays import Arrays
from nextbest.bandits.hashing import Bags
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.limits import KEPT_FEATURES
from nextbest.bandits.store import FIRST, USED, Store, claim, find
from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored

COLUMNS = 128  # Column 0 is the intercept.
CLIP = 3.5
_SAMPLE = 32
CENTRE, INVERSE, _COLUMN, _SEEN, _LAST, _MISFIT, _HELD, _VALUES = range(FIRST, FIRST + 8)
_RARE = 200  # A feature earns a column once it has been in one context of this many.


class Scales(Store):
    """A row for each feature."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(_VALUES - FIRST + _SAMPLE, KEPT_FEATURES)

    def resume(self, arrays: Arrays, columns: int) -> None:
        """Resume from saved rows that use this many columns."""
        self.restore("scales", arrays["scales"])
        for field, most in ((_COLUMN, columns - 1), (_HELD, _SAMPLE)):
            stored("scales", self.table[:-1, field].copy(), np.float64, (None,), 0, most)


@inner_kernel
def _estimate(scales: Floats, place: np.uint64, held: int) -> None:
    """Set the centre and spread from the sorted sample. A value that is often 0 keeps 0 there."""
    low, high = scales[place, _VALUES + held // 6], scales[place, _VALUES + held - 1 - held // 6]
    total = size = zeros = spread = 0.0
    for at in range(_VALUES, _VALUES + held):
        value = min(max(scales[place, at], low), high)
        total, size, zeros = total + value, size + abs(value), zeros + (value == 0.0)
    centre = total / held
    for at in range(_VALUES, _VALUES + held):
        spread += 1.4 * abs(min(max(scales[place, at], low), high) - centre) / held
    if low == high or zeros > 0.3 * held:
        centre, spread = 0.0, size / max(held - zeros, 1.0)
    scales[place, CENTRE], scales[place, INVERSE] = centre, 1.0 / max(spread, 1e-150)


@inner_kernel
def _observe_number(scales: Floats, place: np.uint64, value: float) -> None:
    held, change = int(scales[place, _HELD]), abs(value - scales[place, _LAST])
    if change == 0.0 and scales[place, INVERSE] != 0.0:
        return
    scales[place, _LAST] = value
    if held == _SAMPLE:
        inverse = scales[place, INVERSE]
        misfit = (abs(value - scales[place, CENTRE]) * inverse > CLIP) | (change * inverse < 0.003)
        scales[place, _MISFIT] += (misfit - scales[place, _MISFIT]) / 64
        if scales[place, _MISFIT] > 0.8:
            scales[place, _HELD] = scales[place, _MISFIT] = 0.0
        return
    at = _VALUES + held
    while at > _VALUES and scales[place, at - 1] > value:
        scales[place, at] = scales[place, at - 1]
        at -= 1
    scales[place, at], scales[place, _HELD] = value, held + 1
    _estimate(scales, place, held + 1)


@inner_kernel
def is_graded(scales: Floats, key: int) -> bool:
    """Whether a feature is a number that has had more than three different values."""
    place, steps = find(scales, key), 0
    for at in range(_VALUES + 1, _VALUES + int(scales[place, _HELD])):
        steps += scales[place, at] > scales[place, at - 1]
    return steps > 2


@inner_kernel
def scaled(value: float, centre: float, inverse: float) -> float:
    """A number on the common scale. One never seen before is 0."""
    return min(max((value - centre) * inverse, -CLIP), CLIP)


@inner_kernel
def observe_item(scales: Floats, bags: Bags, start: int, end: int, now: float) -> None:
    """Learn the scales of a candidate's numbers."""
    for at in range(start, end):
        if bags.keys[at] & 1:
            place = claim(scales, bags.keys[at])
            scales[place, USED] = now
            _observe_number(scales, place, bags.values[at])


@inner_kernel
def observe_context(
    scales: Floats, bags: Bags, start: int, end: int, now: float, columns: int
) -> int:
    """Learn a context's scales and hand out columns. Returns how many are now in use."""
    for at in range(start, end):
        place, number = claim(scales, bags.keys[at]), bags.keys[at] & 1
        scales[place, USED] = now
        if number:
            _observe_number(scales, place, bags.values[at])
        if scales[place, _COLUMN] == 0.0:
            scales[place, _SEEN] += 1.0
            if scales[place, _SEEN] >= max(1.0 if number else 3.0, now / _RARE):
                if columns < COLUMNS:
                    scales[place, _COLUMN] = columns
                    columns += 1
                elif number:  # A long vector is folded into the columns that there are.
                    scales[place, _COLUMN] = 1 + (bags.keys[at] >> 8) % (COLUMNS - 1)
    return columns


@inner_kernel
def scale_bag(scales: Floats, bags: Bags, start: int, end: int, columns: Ints) -> None:
    """Scale a bag's values in place, and write each feature's column, or 0, to `columns`."""
    for at in range(start, end):
        place = find(scales, bags.keys[at])
        columns[at - start] = scales[place, _COLUMN]
        if bags.keys[at] & 1:
            bags.values[at] = scaled(bags.values[at], scales[place, CENTRE], scales[place, INVERSE])


@inner_kernel
def spread_out(bags: Bags, start: int, end: int, columns: Ints, point: Floats, size: int) -> int:
    """Write a scaled bag to the first `size` cells of `point`. Returns how many had a column."""
    for column in range(size):
        point[column] = 0.0
    count = 0
    for at in range(start, end):
        if columns[at - start]:
            # The sign keeps features that share a column from always adding up.
            point[columns[at - start]] += bags.values[at] * (1 - (bags.keys[at] >> 2 & 2))
            count += 1
    return count
