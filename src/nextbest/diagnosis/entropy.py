"""Entropies of many tests at once, in single precision.

These kernels read *compact* rows. A row holds, for one cause, the chance of every outcome but each
part's first, followed by each part's entropy. One weighted sum of rows then gives all that
information gain needs, from as little memory as the table itself.
"""

from typing import Any

import numpy as np

from nextbest.core.kernels import Floats, Ints, Singles, vector_kernel

NOISE = 3e-6  # Information below this many nats is rounding error.

_ONE, _TINY = np.float32(1), np.float32(1e-30)
_LN2 = np.float32(np.log(2))
_SERIES = tuple(np.float32(2 / odd) for odd in (1, 3, 5, 7, 9))
_ROOT_HALF = 0x3F3504F3  # The bits of the square root of 1/2.


@vector_kernel
def add_surprise(chances: Singles, mass: float, total: Singles) -> None:
    """Add -c log(c / mass) for each c. The library's logarithm would not compile to SIMD."""
    scale = np.float32(1.0 / mass)
    for at in range(len(chances)):
        bits = np.float32(max(chances[at] * scale, _TINY)).view(np.int32)
        power = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
        rest = np.int32(bits - (power << 23)).view(np.float32)
        s = (rest - _ONE) / (rest + _ONE)
        z = s * s
        a, b, c, d, e = _SERIES
        log = np.float32(power) * _LN2 + s * (a + z * (b + z * (c + z * (d + z * e))))
        total[at] -= chances[at] * log


@vector_kernel
def _add_entropies(row: Singles, mass: float, offsets: Ints, total: Singles) -> None:
    """Add the surprise of every outcome of a sum of rows, whose entropies are overwritten."""
    parts = len(offsets) - 1
    free = len(row) - parts
    firsts = row[free:]
    odd = 0
    for part in range(parts):
        odd += offsets[part + 1] - offsets[part] != 2
    if not odd:
        for part in range(parts):
            firsts[part] = max(np.float32(mass) - row[part], np.float32(0))
    else:
        for part in range(parts):
            left = mass
            for at in range(offsets[part] - part, offsets[part + 1] - part - 1):
                left -= row[at]
            firsts[part] = max(left, 0.0)
    add_surprise(row, mass, total)


@vector_kernel
def _part_total(surprise: Singles, offsets: Ints, part: int) -> float:
    total = float(surprise[len(surprise) - len(offsets) + 1 + part])
    for at in range(offsets[part] - part, offsets[part + 1] - part - 1):
        total += surprise[at]
    return total


@vector_kernel
def fill_entropies(rows: Singles, offsets: Ints, surprise: Singles) -> None:
    """Complete compact rows whose chances are in place. `surprise` is a row of scratch space."""
    parts = len(offsets) - 1
    for cause in range(len(rows)):
        for at in range(len(surprise)):
            surprise[at] = 0.0
        _add_entropies(rows[cause], 1.0, offsets, surprise)
        for part in range(parts):
            rows[cause, len(surprise) - parts + part] = _part_total(surprise, offsets, part)


@vector_kernel
def _add_rows(table: Any, unit: float, rows: Ints, weights: Floats, total: Singles) -> None:
    fours = len(rows) - len(rows) % 4
    for at in range(0, fours, 4):  # Four at a time, to touch the total less often.
        a, b, c, d = table[rows[at]], table[rows[at + 1]], table[rows[at + 2]], table[rows[at + 3]]
        u, v = np.float32(unit * weights[at]), np.float32(unit * weights[at + 1])
        w, x = np.float32(unit * weights[at + 2]), np.float32(unit * weights[at + 3])
        for column in range(len(total)):
            pair = u * np.float32(a[column]) + v * np.float32(b[column])
            total[column] += pair + w * np.float32(c[column]) + x * np.float32(d[column])
    for at in range(fours, len(rows)):
        a, u = table[rows[at]], np.float32(unit * weights[at])
        for column in range(len(total)):
            total[column] += u * np.float32(a[column])


@vector_kernel
def fill_information(
    table: Any,
    unit: float,
    offsets: Ints,
    rows: Ints,
    weights: Floats,
    groups: Ints,
    scratch: Singles,
    gains: Floats,
) -> None:
    """Each part's information about the group, in gains[0], and about the cause, in gains[1].

    The table's entries are multiples of `unit`. `scratch` is five rows of zeros.
    The rows of a group are side by side.
    """
    alone, shared, group, within, overall = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    start = pending = 0
    while start < len(rows):
        stop, mass = start + 1, weights[start]
        while stop < len(rows) and groups[stop] == groups[start]:
            mass += weights[stop]
            stop += 1
        if stop > start + 1:
            _add_rows(table, unit, rows[pending:start], weights[pending:start], alone)
            _add_rows(table, unit, rows[start:stop], weights[start:stop], group)
            for at in range(len(group)):
                shared[at] += group[at]
            _add_entropies(group, mass, offsets, within)
            for at in range(len(group)):
                group[at] = 0.0
            pending = stop
        start = stop
    _add_rows(table, unit, rows[pending:], weights[pending:], alone)
    for at in range(len(group)):
        group[at] = alone[at] + shared[at]
    _add_entropies(group, 1.0, offsets, overall)
    free = len(group) - len(offsets) + 1
    for part in range(len(offsets) - 1):
        left = _part_total(overall, offsets, part) - alone[free + part]
        about_cause = about_group = left - shared[free + part]
        if pending:
            about_group = left - _part_total(within, offsets, part)
        gains[0, part] = about_group if about_group > NOISE else 0.0
        gains[1, part] = about_cause if about_cause > NOISE else 0.0
