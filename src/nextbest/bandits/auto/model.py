"""The default learner's state, and the scratch space that its kernels share."""

from typing import NamedTuple

import numpy as np

from nextbest.bandits.auto import sparse
from nextbest.bandits.auto.neighbours import BLOCK, MEMORY
from nextbest.bandits.scaling import COLUMNS
from nextbest.core.kernels import Floats, Ints, Singles, kernel

# The cells of `Model.numbers`.
NOW, TOTAL, SQUARES, COLUMNS_USED, SEATS_TAKEN, REMEMBERED, SHAKEN, EXPECTED, RECEIVED = range(9)
DENSE_FIT, NEAR_FIT = 9, 12  # Each is the three sums of a regression through the origin.
LOSSES = 15
RELEVANCE = LOSSES + sparse.LANES
OWNERS = RELEVANCE + COLUMNS  # The key of each seat's item.
# The cells of a row of `Model.seating`: the seat plus 1, and a count of rewards.
SEAT, SHOWN = 2, 3
# The cells of `Scratch.receipt`, which starts with each lane's prediction. It records how a reward
# was learned, so that it can be revised. A model that did not learn it has NOT_LEARNED.
(
    LEARNED_REWARD,
    LEARNED_STEP,
    SPARSE_PREDICTION,
    BLENDED_PREDICTION,
    DENSE_CORRECTION,
    NEAR_CORRECTION,
    NEIGHBOUR_NUMBER,
    RECEIPT_SIZE,
) = range(sparse.LANES, sparse.LANES + 8)
NOT_LEARNED = -2.0


class Model(NamedTuple):
    """Everything that the default learner has learned from requests with features."""

    numbers: Floats
    scales: Floats
    weights: Floats
    seating: Floats
    seats: Floats
    points: Singles
    outcomes: Floats
    spreads: Floats
    """the priors under which `weights` were learned"""
    scatter: Floats
    """for each column, that of rewarded contexts about their item's mean"""
    bends: Floats
    """for each column, the one that holds its distance from the centre, or 0"""


class Scratch(NamedTuple):
    """Working space, which holds nothing between calls."""

    columns: Ints
    active: Ints
    rows: Ints
    point: Floats
    pull: Floats
    scores: Floats
    widths: Floats
    shared: Floats
    near: Floats
    receipt: Floats
    pulls: Floats
    distances: Singles


@kernel
def new_scratch(features: int, candidates: int, weights: int) -> Scratch:
    """Room for a context of `features`, to score `candidates` or update `weights`."""
    return Scratch(
        np.empty(features, np.int64),
        np.empty(COLUMNS + 1, np.int64),
        np.empty(weights, np.int64),
        np.empty(COLUMNS),
        np.empty(COLUMNS),
        np.empty(candidates),
        np.empty(candidates),
        np.empty(candidates),
        np.empty((256, 3)),
        np.empty(RECEIPT_SIZE),
        np.empty((weights, sparse.LANES)),
        np.empty(MEMORY + BLOCK, np.float32),
    )
