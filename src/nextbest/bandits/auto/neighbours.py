"""What each item earned in the recent contexts most like this one.

Contexts lie in blocks, a column at a time, so that distances are taken a block at once.
"""

import numpy as np

from nextbest.bandits.auto.dense import REWARDED
from nextbest.bandits.inner import inner_kernel
from nextbest.core.kernels import Floats, Singles

BLOCK = 64
MEMORY = 128 * BLOCK
PRIOR_WEIGHT = 0.04  # How many neighbours the regressions' prediction counts for.
_RANK = 42  # Among the nearest of each place in a block: about the 70th nearest of all.


@inner_kernel
def remember(
    points: Singles, outcomes: Floats, count: int, point: Floats, size: int, key: int, reward: float
) -> None:
    """Keep an event in place of the oldest."""
    at = count % MEMORY
    for column in range(1, size):
        points[at // BLOCK, column, at % BLOCK] = point[column]
    outcomes[at, 0], outcomes[at, 1] = key, reward


@inner_kernel
def credit(
    seats: Floats, seat: int, point: Floats, size: int, reward: float, scatter: Floats
) -> None:
    """Add a rewarded context to its item's sum, and to the scatter about the items' means."""
    earned = seats[seat, REWARDED, 0]
    weight, inverse = reward * earned / (earned + reward), 1.0 / max(earned, 1e-100)
    for column in range(1, size):
        scatter[column] += weight * (point[column] - seats[seat, REWARDED, column] * inverse) ** 2
        seats[seat, REWARDED, column] += reward * point[column]
    seats[seat, REWARDED, 0] += reward
    scatter[0] += weight


@inner_kernel
def weigh_columns(seats: Floats, taken: int, size: int, scatter: Floats, relevance: Floats) -> None:
    """Weigh each column by how much rewarded contexts differ between items, against within one."""
    rewards = 1e-9
    for seat in range(taken):
        rewards += seats[seat, REWARDED, 0]
    for column in range(1, size):
        if not relevance[column]:  # A bend, which says nothing new about distance.
            continue
        mean = between = 0.0
        for seat in range(taken):
            mean += seats[seat, REWARDED, column] / rewards
        for seat in range(taken):
            earned = seats[seat, REWARDED, 0]
            between += (seats[seat, REWARDED, column] - mean * earned) ** 2 / (earned + 1.0)
        within = (scatter[column] + 3.0) / (scatter[0] + 3.0)
        relevance[column] = (between + 2.0) / (rewards + 10.0) / within


@inner_kernel
def measure(
    points: Singles, count: int, point: Floats, size: int, relevance: Floats, distances: Singles
) -> float:
    """Write the squared distance to each kept context. Returns the edge of the neighbourhood."""
    for at in range(BLOCK):
        distances[MEMORY + at] = np.inf
    for block in range((count + BLOCK - 1) // BLOCK):
        sums = distances[block * BLOCK : (block + 1) * BLOCK]
        for at in range(BLOCK):
            sums[at] = 0.0
        for column in range(1, size):
            value, weight = np.float32(point[column]), np.float32(relevance[column])
            cells = points[block, column]
            for at in range(len(cells) if weight else 0):
                gap = cells[at] - value
                sums[at] += weight * gap * gap
        for at in range(min(BLOCK, count - block * BLOCK)):
            distances[MEMORY + at] = min(distances[MEMORY + at], sums[at])
    rank, edge = min(_RANK, count // 2), np.float32(0.0)
    for at in range(BLOCK):
        nearer, distance = 0, distances[MEMORY + at]
        for other in range(BLOCK):
            nearer += distances[MEMORY + other] < distance
        if nearer <= rank and count:
            edge = max(edge, distance)
    return edge + 1e-9  # type: ignore[return-value]


@inner_kernel
def gather(outcomes: Floats, count: int, distances: Singles, edge: float, near: Floats) -> None:
    """Sum the neighbours' weights and weighted rewards by item, in a small hash table."""
    for row in range(len(near)):
        near[row, 0] = near[row, 1] = near[row, 2] = 0.0
    items = 0
    for at in range(count):
        if distances[at] < edge:
            row, weight = place(near, outcomes[at, 0]), (1.0 - distances[at] / edge) ** 6
            if near[row, 0] == 0.0:
                if 2 * items >= len(near):
                    continue
                near[row, 0], items = outcomes[at, 0], items + 1
            near[row, 1] += weight
            near[row, 2] += weight * outcomes[at, 1]


@inner_kernel
def place(near: Floats, key: float) -> int:
    """An item's row of `near`, or an empty one."""
    row = int(key) >> 24 & len(near) - 1
    while near[row, 0] != key and near[row, 0] != 0.0:
        row = row + 1 & len(near) - 1
    return row
