"""Bayesian logistic regression with a weight for each item feature and each pair of features.

Weights are independent Gaussians, updated as in Graepel et al., "Web-Scale Bayesian Click-Through
Rate Prediction". Three lanes learn side by side under different priors, and the one that has lately
predicted best is played. Every stored weight has a standard normal prior, and the lane scales it.
"""

import math

import numpy as np

from nextbest.bandits.hashing import Bags, pair_key
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.store import FIRST, USED, claim
from nextbest.core.kernels import Floats, Ints

LANES = 3
WIDTH = 2 * LANES  # A mean, and the share of the prior variance that data have removed.
EVERYONE, NAME, CATEGORY, NUMBER = range(4)  # What a weight is about, besides the context.
ONE, BASE, _POSITION = 6, 10, 14  # Keys of features that no request holds.
PAIRS = 16_384  # An item's later features are not paired with a context past this many pairs.
_PLACED = 0.7  # The value of the feature for a position in a slate.
_FOREVER = 1e100
Sums = tuple[float, float]

# The prior spread in logits, by lane and kind: (alone, with the whole context).
SPREADS = np.array(
    [
        [[3.0, 0.06], [0.32, 0.12], [0.17, 0.6], [0.17, 0.25]],  # small effects, through features
        [[3.0, 0.5], [1.2, 3.0], [2.0, 5.0], [2.0, 3.0]],  # strong effects
        [[3.0, 0.1], [0.5, 0.8], [0.3, 0.7], [0.3, 0.9]],  # items with audiences, which drift
    ]
)
DRIFTS = np.array([1e-7, 1e-7, 3e-6])  # The share of the prior variance that a reward brings back.


@inner_kernel
def logistic(logit: float, variance: float) -> float:
    """The mean of the logistic function under a Gaussian."""
    return 1.0 / (1.0 + math.exp(-logit / math.sqrt(1.0 + 0.39 * variance)))


@inner_kernel
def _compute_curvature(prediction: float, reward: float) -> float:
    return max(prediction * (1.0 - prediction), 0.1 * abs(reward - prediction))


@inner_kernel
def laplace(chance: float, variance: float, reward: float, noise: float) -> tuple[float, float]:
    """How far one reward moves a logit's mean, and how much of its variance it removes."""
    curve = _compute_curvature(chance, reward)
    step = 1.0 / (noise + curve * variance)
    return (reward - chance) * step, curve * step


@inner_kernel
def compute_revision_step(
    prediction: float, variance: float, reward: float, change: float, noise: float
) -> float:
    """Return the step for a learned reward that moves by `change`, to `reward`.

    A logistic likelihood's curvature does not depend on the label, so only the mean moves.
    """
    return change / (noise + _compute_curvature(prediction, reward) * variance)


@inner_kernel
def doubt(known: float, idle: float, drift: float) -> float:
    """The variance of a weight that was last used `idle` rewards ago."""
    kept = 1.0 - idle * drift
    return 1.0 - known * (kept if kept > 0.0 else 0.0)


@inner_kernel
def kind_of(key: int, place: int) -> int:
    """The kind of the feature at this place in an item's bag."""
    return CATEGORY + (key & 1) if place else NAME


@inner_kernel
def paired(context_size: int) -> int:
    """How many of an item's features are paired with a context."""
    return PAIRS // max(context_size, 1)


@inner_kernel
def most_weights(context_size: int, features: int) -> int:
    """How many weights one reward can touch."""
    return (2 + min(features, paired(context_size))) * context_size + features + 3


@inner_kernel
def _weigh(
    sums: Sums,
    weights: Floats,
    row: np.uint64,
    lane: int,
    amount: float,
    idle: float,
    pulls: Floats,
) -> Sums:
    """Add one weight to a lane's logit and variance, and note its pull for the update."""
    mean = FIRST + 2 * lane
    left = doubt(weights[row, mean + 1], idle, DRIFTS[lane])
    pulls[lane], weights[row, mean + 1] = amount * left, 1.0 - left
    return sums[0] + amount * weights[row, mean], sums[1] + amount * amount * left


@inner_kernel
def part_of(bags: Bags, at: int, position: int) -> tuple[int, float, int]:
    """The key, value and kind of an item's feature, or from 0 down its base, name and place."""
    if at > 0:
        share = 1.0 / math.sqrt(bags.starts[1] - 1)
        return bags.keys[at], bags.values[at] * share, kind_of(bags.keys[at], at)
    if at == 0:
        return BASE, 1.0, EVERYONE
    return (bags.keys[0], 1.0, NAME) if at == -1 else (_POSITION + 4 * position, _PLACED, EVERYONE)


@inner_kernel
def _settle(
    sums: Sums, reward: float, change: float, noise: float, chances: Floats, lane: int
) -> Sums:
    chances[lane] = chance = logistic(sums[0], sums[1])
    if change:
        return compute_revision_step(chance, sums[1], reward, change, noise), 0.0
    return laplace(chance, sums[1], reward, noise)


@inner_kernel
def learn(
    weights: Floats,
    spreads: Floats,
    bags: Bags,
    position: int,
    reward: float,
    change: float,
    noise: float,
    best: int,
    now: float,
    shaken: float,
    rows: Ints,
    pulls: Floats,
    chances: Floats,
) -> float:
    """Learn from bag 0, a scaled item, and bag 1, a scaled context.

    A `change` other than 0 revises a learned reward, which `reward` exceeds by that amount.

    Returns the `best` lane's logit from features and position, and leaves each lane's earlier
    prediction in `chances`. `rows` gets the weights' places: for each feature from the last, then
    the base, then the name, its own weight and then those with the context.
    """
    start, end = bags.starts[1], bags.starts[2]
    most, count, shared = paired(end - start), 0, 0.0
    first = second = third = (0.0, 0.0)  # The lanes are spelt out, to stay in registers.
    for at in range(start - 1, -3 if position > 0 else -2, -1):
        key, value, kind = part_of(bags, at, position)
        for other in range(start - 1, end if -2 < at <= most else start):
            joint, cell = int(other >= start), np.uint64(other)
            row = claim(weights, pair_key(bags.keys[cell] if joint else ONE, key))
            amount, pull = value * bags.values[cell] if joint else value, pulls[np.uint64(count)]
            idle = now - weights[row, USED] if weights[row, USED] > shaken else _FOREVER
            weights[row, USED], rows[np.uint64(count)] = now, row
            first = _weigh(first, weights, row, 0, amount * spreads[0, kind, joint], idle, pull)
            second = _weigh(second, weights, row, 1, amount * spreads[1, kind, joint], idle, pull)
            third = _weigh(third, weights, row, 2, amount * spreads[2, kind, joint], idle, pull)
            if at == 0 and not joint:
                shared = (first[0], second[0], third[0])[best]
            count += 1
    if position > 0:
        last = np.uint64(rows[count - 1])
        shared += _PLACED * spreads[best, EVERYONE, 0] * weights[last, FIRST + 2 * best]
    moves = (
        _settle(first, reward, change, noise, chances, 0),
        _settle(second, reward, change, noise, chances, 1),
        _settle(third, reward, change, noise, chances, 2),
    )
    for at in range(count):
        row = np.uint64(rows[at])
        for lane in range(LANES):
            mean, pull, (step, gain) = FIRST + 2 * lane, pulls[at, lane], moves[lane]
            known = weights[row, mean + 1] + pull * pull * gain
            weights[row, mean] += pull * step
            weights[row, mean + 1] = known if known < 1.0 else 1.0
    return shared
