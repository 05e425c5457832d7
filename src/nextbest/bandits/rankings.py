"""Drawing a ranking in which each item stands in each position with a given chance."""

import numpy as np

from nextbest.bandits.slates import TINY
from nextbest.core.kernels import Floats, Ints, Stream, kernel
from nextbest.core.streams import categorical, uniform


@kernel
def _seat(left: Floats, held: Ints, holder: Ints, start: int) -> bool:
    """Find row `start` a column, moving others as needed. Rows past the last of `left` share it."""
    count = len(held)
    wanted_by, queue, queued = np.full(count, -1), np.full(count, start), 1
    for turn in range(count):
        if turn == queued:
            break
        row = queue[turn]
        for column in range(count):
            if wanted_by[column] >= 0 or left[min(row, len(left) - 1), column] <= TINY:
                continue
            wanted_by[column] = row
            if holder[column] < 0:
                free = column
                while free >= 0:
                    row = wanted_by[free]
                    holder[free] = row
                    held[row], free = free, held[row]
                return True
            queue[queued] = holder[column]
            queued += 1
    return False


@kernel
def ranking_at(chances: Floats, point: float) -> tuple[Ints, float]:
    """The ranking at a uniform `point` of a Birkhoff decomposition, and its chance.

    An extra row holds each item's chance of being left out. Each step matches rows to items and
    uses up an entry of that matching, so no ranking comes twice.
    """
    size, count = chances.shape
    left = np.ones((size + 1, count))
    for row in range(size):
        for column in range(count):
            left[row, column] = chances[row, column]
            left[size, column] -= chances[row, column]
    held, holder = np.full(count, -1), np.full(count, -1)
    ranking, share = np.arange(size), TINY
    while point >= 0.0:
        for row in range(count):
            if held[row] < 0 and not _seat(left, held, holder, row):
                return ranking, share  # Only rounding is left.
        ranking, share = held[:size].copy(), 1.0
        for row in range(count):
            share = min(share, left[min(row, size), held[row]])
        for row in range(count):
            left[min(row, size), held[row]] -= share
            if left[min(row, size), held[row]] <= TINY:
                holder[held[row]] = -1
                held[row] = -1
        point -= share
    return ranking, share


@kernel
def grouped(chances: Floats) -> tuple[Ints, Floats]:
    """Each item's group, and each group's chances. A group's add up to at most 1.

    Two neighbouring groups hold more than that, so there are at most two for each position.
    """
    size, count = chances.shape
    group_of, group, filled = np.empty(count, np.int64), 0, 0.0
    for item in range(count):
        shown = 0.0
        for position in range(size):
            shown += chances[position, item]
        if filled + shown > 1.0:
            group, filled = group + 1, 0.0
        group_of[item], filled = group, filled + shown
    by_group = np.zeros((size, group + 1))
    for position in range(size):
        for item in range(count):
            by_group[position, group_of[item]] += chances[position, item]
    return group_of, by_group


@kernel
def draw_members(
    chances: Floats, group_of: Ints, ranking: Ints, stream: Stream
) -> tuple[Ints, float]:
    """An item from each group of a ranking, and the chance of those items given the groups."""
    picks, chance, within = np.empty_like(ranking), 1.0, np.empty(len(group_of))
    for position, group in enumerate(ranking):
        for item in range(len(within)):
            within[item] = chances[position, item] if group_of[item] == group else 0.0
        picks[position] = categorical(stream, within)
        chance *= within[picks[position]] / within.sum()
    return picks, chance


@kernel
def draw_ranking(chances: Floats, stream: Stream) -> tuple[Ints, float]:
    """The items in order, and the chance of that very ranking.

    Groups are ranked, since a decomposition takes time quadratic in what it ranks.
    """
    group_of, by_group = grouped(chances)
    ranking, chance = ranking_at(by_group, uniform(stream))
    picks, within = draw_members(chances, group_of, ranking, stream)
    return picks, max(chance * within, 1e-300)
