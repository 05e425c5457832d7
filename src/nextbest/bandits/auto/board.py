"""The sparse model's weights for the present candidates, copied into rows.

Candidates change far less often than contexts. So each of their different features gets a column,
and each context feature, when first met, a row with its weights for every column. A request then
adds up a few rows instead of looking up every pair. A row is only ever a copy of the table.
"""

from typing import NamedTuple

import numpy as np

from nextbest.bandits.auto import sparse
from nextbest.bandits.hashing import Bags, pair_key
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.scaling import CENTRE, INVERSE, scaled
from nextbest.bandits.store import FIRST, KEY, USED, clear, find, places_for
from nextbest.core.kernels import Floats, Ints, kernel

# The cells of `Board.state`. A board with no columns has yet to be laid out.
COLUMNS, _JOINT, _PLACES, _LONGEST, _PAIRED, _ROWS, _LANE, _SHAKEN = range(8)
_MOST_ROWS, _COPIES = 340, 2**17
_NUMBER = 1  # The cell of an index's row that holds the number of the column or row.
_MEAN, _KNOWN, _WHEN = range(3)  # The parts of a row.
_EFFECT, _DOUBT, _OWN_EFFECT, _OWN_DOUBT, _CENTRE, _INVERSE = range(6)


class Board(NamedTuple):
    """Column 0 stands for every candidate, and columns that are paired with contexts come first."""

    state: Ints
    columns: Ints
    """the column of each feature in the bags"""
    keys: Ints
    kinds: Ints
    column_index: Floats
    row_index: Floats
    copies: Floats
    effects: Floats


@kernel
def new_board(features: int) -> Board:
    """Room for candidates with this many names and features in all."""
    room = features + 1
    return Board(
        np.zeros(8, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty((places_for(room) + 1, 2)),
        np.empty((places_for(_MOST_ROWS) + 1, 2)),
        np.empty(max(min(_COPIES, 3 * _MOST_ROWS * room), 3 * room)),
        np.empty((6, room)),
    )


@inner_kernel
def _column(board: Board, index: Floats, key: int, tag: int, kind: int) -> int:
    place = find(index, tag)
    if index[place, KEY] == 0.0:
        column = board.state[COLUMNS]
        index[place, KEY], index[place, _NUMBER] = tag, column
        board.keys[column], board.kinds[column], board.state[COLUMNS] = key, kind, column + 1
    return int(index[place, _NUMBER])


@inner_kernel
def _try_layout(board: Board, bags: Bags, size: int, paired: int) -> bool:
    """Give each feature a column. Returns whether the index had room."""
    state, starts = board.state, bags.starts
    index, most = board.column_index[: state[_PLACES] + 1], state[_PLACES] // 2
    clear(index)
    state[COLUMNS] = 0
    _column(board, index, sparse.BASE, sparse.BASE, sparse.EVERYONE)
    for sign in range(1, -2 if state[_LONGEST] > paired else 0, -2):
        for item in range(size):
            first, last = starts[item], starts[item + 1]
            cut = min(last, first + 1 + paired)
            for at in range(first if sign > 0 else cut, cut if sign > 0 else last):
                if state[COLUMNS] > most:
                    return False
                key = bags.keys[np.uint64(at)]
                kind = sparse.kind_of(key, at - first)
                board.columns[np.uint64(at)] = _column(board, index, key, sign * key, kind)
        if sign > 0:
            state[_JOINT] = state[COLUMNS]
    return True


@inner_kernel
def _lay_out(board: Board, bags: Bags, size: int, paired: int) -> None:
    state, longest = board.state, 0
    for item in range(size):
        longest = max(longest, bags.starts[item + 1] - bags.starts[item] - 1)
    state[_LONGEST], state[_PAIRED], state[_LANE] = longest, min(paired, longest), -1
    most = places_for(bags.starts[size] + 1)
    state[_PLACES] = min(places_for(2 * size + longest), most)
    while not _try_layout(board, bags, size, paired):
        state[_PLACES] = min(4 * state[_PLACES], most)


@inner_kernel
def _copy(board: Board, weights: Floats, place: np.uint64, row: int, column: int) -> None:
    width, cell = board.state[COLUMNS], np.uint64(FIRST + 2 * board.state[_LANE])
    used, at = weights[place, USED], 3 * row * width + column
    known = weights[place, cell + np.uint64(1)] if used > board.state[_SHAKEN] else 0.0
    board.copies[np.uint64(at + _MEAN * width)] = weights[place, cell]
    board.copies[np.uint64(at + _KNOWN * width)] = known
    board.copies[np.uint64(at + _WHEN * width)] = used


@inner_kernel
def _row(board: Board, weights: Floats, key: int, count: int) -> int:
    """A context feature's row, whose first `count` columns are copied if it is new."""
    state, index = board.state, board.row_index
    place = find(index, key)
    if index[place, KEY] == 0.0:
        if state[_ROWS] == min(_MOST_ROWS, len(board.copies) // (3 * state[COLUMNS])):
            clear(index)
            state[_ROWS], place = 0, find(index, key)
        index[place, KEY], index[place, _NUMBER] = key, state[_ROWS]
        for column in range(count):
            source = find(weights, pair_key(key, board.keys[column]))
            _copy(board, weights, source, state[_ROWS], column)
        state[_ROWS] += 1
    return int(index[place, _NUMBER])


@inner_kernel
def refresh(board: Board, weights: Floats, bags: Bags, places: Ints, columns: Ints) -> None:
    """Copy again the weights at the `places` that `sparse.learn` changed. `columns` is scratch."""
    state, start, size = board.state, bags.starts[1], bags.starts[2] - bags.starts[1]
    if not state[COLUMNS] or state[_JOINT] < state[COLUMNS] or start - 1 > sparse.paired(size):
        state[COLUMNS] = 0
        return
    index = board.column_index[: state[_PLACES] + 1]
    for part in range(start + 1):
        found = find(index, sparse.part_of(bags, start - 1 - part, 0)[0])
        columns[part] = index[found, _NUMBER] if index[found, KEY] else -1
    for other in range(size + 1):
        found = find(board.row_index, bags.keys[start + other - 1] if other else sparse.ONE)
        if board.row_index[found, KEY]:
            row = int(board.row_index[found, _NUMBER])
            for part in range(start + 1):
                if columns[part] >= 0:
                    place = np.uint64(places[np.uint64(part * (size + 1) + other)])
                    _copy(board, weights, place, row, columns[part])


@inner_kernel
def _add_rows(board: Board, weights: Floats, bags: Bags, size: int, now: float) -> None:
    """Sum each column's weights with the context, and apart from that, on its own."""
    state, effects, start = board.state, board.effects, bags.starts[size]
    width, drift = state[COLUMNS], sparse.DRIFTS[state[_LANE]]
    for part in range(_CENTRE):
        for column in range(width):
            effects[part, column] = 0.0
    for at in range(start - 1, bags.starts[size + 1]):
        key, value, part, count = sparse.ONE, 1.0, _OWN_EFFECT, width
        if at >= start:
            key, value, part, count = bags.keys[at], bags.values[at], _EFFECT, state[_JOINT]
        row = board.copies[3 * width * _row(board, weights, key, count) :]
        known, when = row[_KNOWN * width :], row[_WHEN * width :]
        means, doubts = effects[part], effects[part + 1]
        for column in range(count):
            means[column] += value * row[column]
            doubts[column] += value**2 * sparse.doubt(known[column], now - when[column], drift)


@inner_kernel
def predict(
    board: Board,
    weights: Floats,
    scales: Floats,
    spreads: Floats,
    bags: Bags,
    size: int,
    lane: int,
    now: float,
    shaken: float,
    logits: Floats,
    variances: Floats,
    shared: Floats,
) -> None:
    """For each candidate: its logit, the variance that is its own, and the logit from features.

    The context must be scaled to length about 1.
    """
    state, effects, starts = board.state, board.effects, bags.starts
    paired = sparse.paired(starts[size + 1] - starts[size])
    if not state[COLUMNS] or min(paired, state[_LONGEST]) != state[_PAIRED]:
        _lay_out(board, bags, size, paired)
    if state[_LANE] != lane or state[_SHAKEN] != shaken:
        clear(board.row_index)
        state[_ROWS], state[_LANE], state[_SHAKEN] = 0, lane, shaken
    _add_rows(board, weights, bags, size, now)
    base = spreads[lane, sparse.EVERYONE, 0] * effects[_OWN_EFFECT, 0]
    for at in range(state[COLUMNS]):
        kind = np.uint64(board.kinds[at])
        alone, joint = spreads[lane, kind, 0], spreads[lane, kind, 1]
        effects[_EFFECT, at] = joint * effects[_EFFECT, at] + alone * effects[_OWN_EFFECT, at]
        effects[_DOUBT, at] = joint**2 * effects[_DOUBT, at] + alone**2 * effects[_OWN_DOUBT, at]
        effects[_CENTRE, at], effects[_INVERSE, at] = 0.0, 1.0
        if kind == sparse.NUMBER:
            place = find(scales, board.keys[at])
            effects[_CENTRE, at], effects[_INVERSE, at] = (
                scales[place, CENTRE],
                scales[place, INVERSE],
            )
    for item in range(size):
        first, last = np.uint64(starts[item]), np.uint64(starts[item + 1])
        mean = variance = 0.0
        for cell in range(first + np.uint64(1), last):
            column = np.uint64(board.columns[cell])
            value = scaled(bags.values[cell], effects[_CENTRE, column], effects[_INVERSE, column])
            mean += value * effects[_EFFECT, column]
            variance += value**2 * effects[_DOUBT, column]
        share, own = 1.0 / max(last - first - 1.0, 1.0), np.uint64(board.columns[first])
        mean *= share**0.5
        logits[item] = effects[_EFFECT, 0] + mean + effects[_EFFECT, own]
        variances[item], shared[item] = share * variance + effects[_DOUBT, own], base + mean
