"""Score a batch of requests."""

import numpy as np

from nextbest.bandits.auto.board import COLUMNS, new_board
from nextbest.bandits.auto.model import DENSE_FIT, NEAR_FIT, Model, new_scratch
from nextbest.bandits.auto.scoring import RANKS, Space, predict_sparse, prepare, score, share
from nextbest.bandits.hashing import new_bags, pair_key, read_context, read_menu, widest
from nextbest.bandits.inner import inner_kernel
from nextbest.core.kernels import Flags, Floats, Ints, vector_kernel

_RUN = 256  # Rows enough to repay working out the sparse model's matrix.
_SLOPES = 2**20  # The most cells in that matrix.


@inner_kernel
def _find_slopes(model: Model, space: Space, size: int, slopes: Floats) -> None:
    """The sparse model is linear in the context: its slope for each feature, and last its base."""
    bags, board, scratch = space
    start, end = bags.starts[size], bags.starts[size + 1]
    for feature in range(end - start, -1, -1):
        for at in range(start, end):
            bags.values[at] = at - start == feature
        predict_sparse(model, bags, board, scratch, size)
        for item in range(size):
            base = slopes[end - start, item] if feature < end - start else 0.0
            slopes[feature, item] = scratch.scores[item] - base


@inner_kernel
def _score_menu(
    model: Model,
    space: Space,
    size: int,
    data: bytes,
    spans: Ints,
    mode: int,
    slopes: Floats,
    table: Floats,
    featureless: Flags,
) -> int:
    """Score the first rows, which have the menu in `space`. Returns how many."""
    bags, board, scratch = space
    start, numbers, layout, run = bags.starts[size], model.numbers, 0, 0
    linear = mode == RANKS and share(numbers, DENSE_FIT) + share(numbers, NEAR_FIT) == 0.0
    for row in range(len(spans)):
        if spans[row, 2] != spans[0, 2]:
            return row
        bags.starts[size + 1] = end = read_context(data, spans[row, 0], bags, start)
        featureless[row], features = end == size, 0
        for at in range(start, end):
            features = pair_key(features, bags.keys[at])
        fits = linear and end - start < len(slopes)
        layout, run = features, run + 1 if fits and features == layout else 0
        if run > _RUN + end - start:
            prepare(model, bags, size, scratch, False)
            for item in range(size):
                table[row, item] = slopes[end - start, item]
            for at in range(end - start):
                value = bags.values[start + at]
                for item in range(size):
                    table[row, item] += value * slopes[at, item]
        else:
            score(model, bags, board, scratch, size, mode)
            for item in range(size):
                table[row, item] = scratch.scores[item]
            if run == _RUN + end - start:
                _find_slopes(model, space, size, slopes)
        for item in range(size, table.shape[1]):
            table[row, item] = np.nan
    return len(spans)


@vector_kernel
def score_many(model: Model, data: bytes, spans: Ints, mode: int, table: Floats) -> Flags:
    """Fill a row of `table` for each request. Returns whether each has no features."""
    room, width, done = widest(spans), table.shape[1], 0
    bags, board, scratch = new_bags(room), new_board(width), new_scratch(room, width, 0)
    slopes = np.empty((min(room, _SLOPES // max(width, 1)), width))
    featureless = np.empty(len(spans), np.bool_)
    while done < len(spans):
        size, board.state[COLUMNS] = read_menu(data, spans[done, 2], bags), 0
        if bags.starts[size] >= len(board.keys):
            board = new_board(2 * bags.starts[size])
        outputs = slopes, table[done:], featureless[done:]
        done += _score_menu(model, (bags, board, scratch), size, data, spans[done:], mode, *outputs)
    return featureless
