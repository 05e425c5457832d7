"""Kernels for EXP4 over every map from user clusters to items.

A user belongs softly to the clusters, and an expert advises each cluster's item in proportion. The
experts' weights then factor over clusters, so one log weight for each cluster and item stands for
them all. The clusters come from online k-means on the scaled contexts.
"""

import math
from typing import NamedTuple

import numpy as np

from nextbest.bandits.hashing import Bags, new_bags, read_context, read_menu, widest
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.methods.advised import rates
from nextbest.bandits.scaling import COLUMNS, observe_context, scale_bag, spread_out
from nextbest.bandits.store import FIRST, USED, claim, find, has_room
from nextbest.core.kernels import Floats, Ints, kernel

ROUNDS, COLUMNS_USED, SPREAD = range(3)


class Clusters(NamedTuple):
    """The state and settings. Column 0 of `centres` counts the cluster's users."""

    numbers: Floats
    centres: Floats
    scales: Floats
    logs: Floats
    horizon: float
    risk: float


@inner_kernel
def _belong(state: Clusters, point: Floats, shares: Floats) -> tuple[int, float]:
    """Write the memberships. Returns the nearest cluster and its squared distance."""
    centres, nearest, total = state.centres, 0, 0.0
    for cluster in range(len(centres)):
        distance = 0.0
        for column in range(1, int(state.numbers[COLUMNS_USED])):
            distance += (point[column] - centres[cluster, column]) ** 2
        shares[cluster] = distance
        nearest = cluster if distance < shares[nearest] else nearest
    least, sharpness = shares[nearest], 4.0 / (state.numbers[SPREAD] + 1e-9)
    for cluster in range(len(centres)):
        shares[cluster] = math.exp((least - shares[cluster]) * sharpness)
        total += shares[cluster]
    for cluster in range(len(centres)):
        shares[cluster] /= total
    return nearest, least


@inner_kernel
def _move_centres(state: Clusters, point: Floats, nearest: int, distance: float) -> None:
    """Move the nearest centre. One that has fallen far behind restarts at an outlying user."""
    centres, numbers, smallest = state.centres, state.numbers, 0
    numbers[SPREAD] += (distance - numbers[SPREAD]) / min(numbers[ROUNDS], 256.0)
    for cluster in range(len(centres)):
        smallest = cluster if centres[cluster, 0] < centres[smallest, 0] else smallest
    starved = centres[smallest, 0] * 20 * len(centres) < min(numbers[ROUNDS], 2_000.0)
    if starved and distance > 1.5 * numbers[SPREAD]:
        nearest, pull = smallest, 1.0
        centres[nearest, 0] = min(numbers[ROUNDS], 2_000.0) / (10 * len(centres))
    else:
        centres[nearest, 0] += 1.0
        pull = 1.0 / centres[nearest, 0]
    for column in range(1, int(numbers[COLUMNS_USED])):
        centres[nearest, column] += pull * (point[column] - centres[nearest, column])


@inner_kernel
def _advise(state: Clusters, bags: Bags, size: int, advice: Floats) -> None:
    """Write each cluster's shares of the candidates, and last the largest share of each."""
    count = len(state.centres)
    for item in range(size):
        row, advice[count, item] = find(state.logs, bags.keys[bags.starts[item]]), 0.0
        for cluster in range(count):
            advice[cluster, item] = state.logs[row, FIRST + cluster]
    for cluster in range(count):
        top, total = -np.inf, 0.0
        for item in range(size):
            top = max(top, advice[cluster, item])
        for item in range(size):
            gap = advice[cluster, item] - top
            advice[cluster, item] = math.exp(gap) if gap > -40.0 else 0.0
            total += advice[cluster, item]
        for item in range(size):
            advice[cluster, item] /= total
            advice[count, item] = max(advice[count, item], advice[cluster, item])


@inner_kernel
def _rates(state: Clusters, size: int) -> tuple[float, float, float]:
    rounds = state.horizon or state.numbers[ROUNDS] + 1.0
    return rates(len(state.centres) * math.log(max(size, 2)), size, rounds, state.risk)


@inner_kernel
def _mixed(shares: Floats, advice: Floats, item: int) -> float:
    total = 0.0
    for cluster in range(len(shares)):
        total += shares[cluster] * advice[cluster, item]
    return total


@inner_kernel
def _place(state: Clusters, bags: Bags, size: int, columns: Ints, point: Floats) -> None:
    start, end = bags.starts[size], bags.starts[size + 1]
    scale_bag(state.scales, bags, start, end, columns)
    spread_out(bags, start, end, columns, point, int(state.numbers[COLUMNS_USED]))


@inner_kernel
def _reward(
    state: Clusters, bags: Bags, size: int, shares: Floats, advice: Floats, pick: int, gain: float
) -> None:
    """Add to the log weights, measured from the leader so that a new item starts as one."""
    least, rate, bonus = _rates(state, size)
    count = len(shares)
    for item in range(size):
        chance = (1.0 - size * least) * _mixed(shares, advice, item) + least
        step = rate * (bonus / chance + (gain if item == pick else 0.0))
        row = claim(state.logs, bags.keys[bags.starts[item]])
        state.logs[row, USED], advice[count, item] = state.numbers[ROUNDS], row
        for cluster in range(count):
            state.logs[row, FIRST + cluster] += step * shares[cluster]
    for cluster in range(FIRST, FIRST + count):
        top = -np.inf
        for item in range(size):
            top = max(top, state.logs[np.uint64(advice[count, item]), cluster])
        for item in range(size):
            state.logs[np.uint64(advice[count, item]), cluster] -= top


@kernel
def describe(
    state: Clusters, data: bytes, spans: Ints, width: int, greedy: bool
) -> tuple[Floats, Floats]:
    """Each row's probabilities or, if `greedy`, mixed advice, padded with NaN; and memberships."""
    room, count = widest(spans), len(state.centres)
    bags, columns, point = new_bags(room), np.empty(room, np.int64), np.empty(COLUMNS)
    advice, shares = np.empty((count + 1, width)), np.empty((len(spans), count))
    table, menu, size = np.full((len(spans), width), np.nan), -1, 0
    for row in range(len(spans)):
        if spans[row, 2] != menu:
            menu, size = spans[row, 2], read_menu(data, spans[row, 2], bags)
            _advise(state, bags, size, advice)
        bags.starts[size + 1] = read_context(data, spans[row, 0], bags, bags.starts[size])
        _place(state, bags, size, columns, point)
        _belong(state, point, shares[row])
        least = 0.0 if greedy else _rates(state, size)[0]
        for item in range(size):
            table[row, item] = (
                max(1.0 - size * least, 0.0) * _mixed(shares[row], advice, item) + least
            )
    return table, shares


@kernel
def play(
    state: Clusters,
    data: bytes,
    spans: Ints,
    picks: Ints,
    rewards: Floats,
    levels: Floats,
    floor: float,
    first: int,
    kept: Ints,
) -> tuple[int, int]:
    """Learn rows from `first` while there is room. Returns where it stopped and how many it kept.

    With a `floor` of -1, `levels` are the logged probabilities and every row is learned. Otherwise
    they are gates, and a row is learned if the probability of its pick is above its gate.
    """
    room, count, numbers = widest(spans), len(state.centres), state.numbers
    bags, columns, point = new_bags(room), np.empty(room, np.int64), np.empty(COLUMNS)
    advice, shares = np.empty((count + 1, room)), np.empty(count)
    menu, size, done, stale, base, slope = -1, 0, 0, True, 0.0, 0.0
    for row in range(first, len(spans)):
        if spans[row, 2] != menu:
            menu, size, stale = spans[row, 2], read_menu(data, spans[row, 2], bags), True
        if stale:
            _advise(state, bags, size, advice)
            least, stale = _rates(state, size)[0], False
            base, slope = (1 - floor) * least + floor / size, (1 - floor) * (1 - size * least)
        pick, chance = picks[row], levels[row]
        if floor >= 0.0 and chance >= base + slope * advice[count, pick]:
            continue  # No user could pass this gate.
        start = bags.starts[size]
        bags.starts[size + 1] = end = read_context(data, spans[row, 0], bags, start)
        _place(state, bags, size, columns, point)
        nearest, distance = _belong(state, point, shares)
        if floor >= 0.0:
            chance = base + slope * _mixed(shares, advice, pick)
            if levels[row] >= chance:
                continue
        if not (has_room(state.scales, end - start) and has_room(state.logs, size)):
            return row, done
        _reward(state, bags, size, shares, advice, pick, rewards[row] / chance)
        numbers[ROUNDS] += 1.0
        _move_centres(state, point, nearest, distance)
        read_context(data, spans[row, 0], bags, start)
        used = int(numbers[COLUMNS_USED])
        numbers[COLUMNS_USED] = observe_context(
            state.scales, bags, start, end, numbers[ROUNDS], used
        )
        kept[done], done, stale = row, done + 1, True
    return len(spans), done
