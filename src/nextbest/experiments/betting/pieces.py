"""Bets on a large period of 0s and 1s, whose later visitors are bet on using its earlier ones.

Each arm's visitors are put in random order and cut into pieces of doubling size. A piece is bet on
using the opponent's success rate in the pieces before it, its prefix. No order is drawn: log growth
and stakes are averaged exactly over all orders, which by Jensen's inequality is still a valid bet.
The result is a deterministic, smooth function of the period's totals.

A `piece_count` of None means one piece. Numba then leaves out the code for pieces, so that an
experiment that only asks and tells does not wait for it to compile.
"""

import hashlib
import math

import numpy as np

from nextbest.core.kernels import Flags, Floats, helper_kernel, kernel
from nextbest.experiments.betting.bets import add_bet, bet, centre

_MIN_FIRST_PIECE = 25.0  # Visitors for each arm.
_MAX_PREFIX_SIZE = 2.0**30  # Bounds the length of the hypergeometric sums.
_NEGLIGIBLE_PROBABILITY = 1e-14

# A prefix's success rate is rounded to bins that are half a standard error wide.
_BIN_COUNT = 48
# The rows of a prefix table, with a column for each bin.
RATE, PROBABILITY, REMAINING_RATE = range(3)


@kernel
def count_pieces(totals: Floats, earlier_visitors: float) -> int:
    """Return the number of pieces. The first is no smaller than `earlier_visitors`."""
    visitors = 0.0
    for arm in range(len(totals)):
        visitors += totals[arm, 0]
    first_size = max(earlier_visitors, _MIN_FIRST_PIECE * len(totals))
    return 1 + int(math.log2(max(visitors / first_size, 1.0)))


@helper_kernel
def get_prefix_size(visitors: float, piece: int, piece_count: int) -> float:
    """Return how many of an arm's visitors come before the piece with this index (from 1)."""
    if piece == piece_count:
        return visitors
    return min(float(math.floor(visitors / 2.0 ** (piece_count - piece))), _MAX_PREFIX_SIZE)


@helper_kernel
def get_piece_size(visitors: float, piece: int, piece_count: int) -> float:
    """Return how many of an arm's visitors are in the piece with this index (from 1)."""
    end = get_prefix_size(visitors, piece + 1, piece_count)
    return end - get_prefix_size(visitors, piece, piece_count)


@helper_kernel
def get_first_piece(
    weights: Floats, totals: Floats, arm: int, piece_count: int
) -> tuple[float, float, float, float]:
    """Return an arm's expected weight, count, sum and sum of squares in the first piece."""
    count, total, squares = totals[arm, 0], totals[arm, 1], totals[arm, 2]
    if piece_count == 1 or count == 0.0:
        return weights[arm], count, total, squares
    size = get_prefix_size(count, 1, piece_count)
    return size, size, size * total / count, size * total / count


@kernel
def tabulate_prefix(visitors: float, successes: float, size: float, table: Floats) -> None:
    """Fill `table` (3, bins) with the distribution of the rate in a random prefix of `size`.

    The number of successes in the prefix is hypergeometric. RATE is a bin's centre, and
    REMAINING_RATE the expected success rate after the prefix, given that bin.
    """
    scale = 4.0 * math.sqrt(size)
    failures = visitors - successes
    lowest, highest = max(size - failures, 0.0), min(size, successes)
    mode = float(math.floor((size + 1.0) * (successes + 1.0) / (visitors + 2.0)))
    mode = min(max(mode, lowest), highest)
    first_bin = max(int(scale * math.asin(math.sqrt(mode / size))) - _BIN_COUNT // 2, 0)
    table.fill(0.0)
    total = 0.0
    for direction in (1.0, -1.0):
        count, term = mode, 1.0
        while term > _NEGLIGIBLE_PROBABILITY:
            if direction > 0.0 or count < mode:
                index = int(scale * math.asin(math.sqrt(count / size))) - first_bin
                index = min(max(index, 0), _BIN_COUNT - 1)
                total += term
                table[PROBABILITY, index] += term
                table[REMAINING_RATE, index] += term * (successes - count) / (visitors - size)
            if count == (highest if direction > 0.0 else lowest):
                break
            lower = min(count, count + direction)
            ratio = (successes - lower) / (lower + 1.0)
            ratio *= (size - lower) / (failures - size + lower + 1.0)
            term = term * ratio if direction > 0.0 else term / ratio
            count += direction
    for index in range(_BIN_COUNT):
        angle = min((first_bin + index + 0.5) / scale, 0.5 * math.pi)
        table[RATE, index] = math.sin(angle) ** 2
        if table[PROBABILITY, index] > 0.0:
            table[REMAINING_RATE, index] /= table[PROBABILITY, index]
            table[PROBABILITY, index] /= total


@helper_kernel
def _get_probability_below(table: Floats, rate: float) -> float:
    """Return the probability that a prefix's rate is below `rate`. A tie counts half."""
    probability = 0.0
    for index in range(_BIN_COUNT):
        if table[RATE, index] <= rate:
            probability += table[PROBABILITY, index] * (1.0 if table[RATE, index] < rate else 0.5)
    return probability


@kernel
def sum_later_pieces(
    totals: Floats,
    is_opponent: Flags,
    piece_count: int,
    gap: float,
    give: tuple[float, float],
    grid_size: int,
) -> Floats:
    """Return the expected bets on every piece but the first, as (arm, opponent, 3, grid size).

    On each piece, an arm's opponent is whichever other arm with `is_opponent` has the highest rate
    in the prefix, and that rate sets the stakes.
    """
    count = len(totals)
    sums, tables = np.zeros((count, count, 3, grid_size)), np.zeros((count, 3, _BIN_COUNT))
    sizes, prefix_sizes, below = np.zeros(count), np.zeros(count), np.zeros(count)
    for piece in range(1, piece_count):
        for arm in range(count):
            sizes[arm] = get_piece_size(totals[arm, 0], piece, piece_count)
            prefix_sizes[arm] = 0.0
            if is_opponent[arm] and sizes[arm] > 0.0:
                prefix_sizes[arm] = get_prefix_size(totals[arm, 0], piece, piece_count)
            if prefix_sizes[arm] > 0.0:
                tabulate_prefix(totals[arm, 0], totals[arm, 1], prefix_sizes[arm], tables[arm])
        for opponent in range(count):
            prefix_size, size = prefix_sizes[opponent], sizes[opponent]
            for column in range(_BIN_COUNT if prefix_size > 0.0 else 0):
                rate = tables[opponent, RATE, column]
                probability = tables[opponent, PROBABILITY, column]
                if probability < _NEGLIGIBLE_PROBABILITY:
                    continue
                for arm in range(count):
                    below[arm] = 1.0
                    if arm != opponent and prefix_sizes[arm] > 0.0:
                        below[arm] = max(_get_probability_below(tables[arm], rate), 1e-99)
                        probability *= below[arm]
                mean = (rate * prefix_size + 0.5) / (prefix_size + 1.0)
                successes = size * tables[opponent, REMAINING_RATE, column]
                for arm in range(count):
                    # An arm does not compete to be its own opponent, so its factor is divided out.
                    weight = probability / below[arm]
                    if arm != opponent and sizes[arm] > 0.0 and weight >= _NEGLIGIBLE_PROBABILITY:
                        arm_successes = sizes[arm] * totals[arm, 1] / totals[arm, 0]
                        add_bet(
                            (mean, mean * (1.0 - mean)),
                            (size, size, successes, successes),
                            (sizes[arm], sizes[arm], arm_successes, arm_successes),
                            gap,
                            give,
                            weight,
                            sums[arm, opponent],
                        )
    return sums


@helper_kernel
def bet_on_first_piece(
    tally: Floats,
    weights: Floats,
    totals: Floats,
    piece_count: int | None,
    backed: int,
    against: int,
    gap: float,
    give: tuple[float, float],
    out: Floats,
) -> None:
    """Fill `out` as `bet` does, for the first piece. Its stakes come from earlier periods."""
    if piece_count is None:
        bet(tally, weights, totals, backed, against, gap, give, out)
    else:
        out.fill(0.0)
        backed_piece = get_first_piece(weights, totals, backed, piece_count)
        against_piece = get_first_piece(weights, totals, against, piece_count)
        if backed_piece[0] > 0.0 and against_piece[0] > 0.0:
            moments = centre(tally, backed, against)
            add_bet(moments, backed_piece, against_piece, gap, give, 1.0, out)


@kernel
def bet_on_pair(
    tally: Floats,
    weights: Floats,
    totals: Floats,
    piece_count: int | None,
    backed: int,
    against: int,
    gap: float,
    out: Floats,
) -> None:
    """Fill `out` as `bet` does, for two fixed arms and every piece of a period."""
    bet_on_first_piece(tally, weights, totals, piece_count, backed, against, gap, (0.0, 0.0), out)
    if piece_count is not None and piece_count > 1:
        pair, is_opponent = np.zeros((2, 3)), np.zeros(2, np.bool_)
        for column in range(3):
            pair[0, column], pair[1, column] = totals[backed, column], totals[against, column]
        is_opponent[0] = True
        sums = sum_later_pieces(pair, is_opponent, piece_count, gap, (0.0, 0.0), out.shape[1])
        for row in range(3):
            for step in range(out.shape[1]):
                out[row, step] += sums[1, 0, row, step]


def seed_from(numbers: Floats) -> int:
    """A seed that depends on the data alone, so that no one can try seeds for a better verdict."""
    return int.from_bytes(hashlib.sha256((numbers + 0.0).astype("<f8").tobytes()).digest()[:16])
