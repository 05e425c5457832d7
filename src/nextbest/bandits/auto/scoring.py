"""Score candidates by blending the three models, each as far as it has earned."""

import math

from nextbest.bandits.auto import board as boards
from nextbest.bandits.auto import dense, neighbours, sparse
from nextbest.bandits.auto.board import Board
from nextbest.bandits.auto.model import (
    COLUMNS_USED,
    DENSE_FIT,
    LOSSES,
    NEAR_FIT,
    NOW,
    OWNERS,
    RELEVANCE,
    REMEMBERED,
    SEAT,
    SHAKEN,
    SHOWN,
    SQUARES,
    TOTAL,
    Model,
    Scratch,
)
from nextbest.bandits.auto.neighbours import MEMORY, PRIOR_WEIGHT
from nextbest.bandits.auto.sparse import logistic
from nextbest.bandits.drawing import draw, soften
from nextbest.bandits.hashing import (
    BAD,
    Bags,
    read_context,
)
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.scaling import scale_bag, spread_out
from nextbest.bandits.store import find
from nextbest.bandits.tally import dispersion
from nextbest.core.kernels import Floats, Stream, bare_kernel

# What to work out: the order, rewards, upper bounds, weights to draw by, or upper bounds for an
# ordered slate. The last leave out the neighbours, which see only the first position: they would
# rate an item by its few rewards there for ever, whatever it earned further down.
RANKS, MEANS, BOUNDS, WEIGHTS, SLATE_BOUNDS = range(5)
FEATURELESS = -2
Space = tuple[Bags, Board, Scratch]
_OPTIMISM = 1.5
_DENSE_OPTIMISM = 0.18
_CURIOSITY = 0.9  # An item that failed at first may suit a few contexts, so some doubt is kept,
_CROWD = 32  # and more of it among more candidates, up to this many.
_SOFTNESS = 0.1
_BEND, _USUAL_DISTANCE = 0.5, 0.8
_TRUST = 0.4  # The made-up evidence with which a model starts at a full share.
_BOLDNESS = 1.6
_LEAST_SHARE, _LEAST_GAIN = 0.2, 0.006  # A model that would add less than this is not run.


@inner_kernel
def best_lane(numbers: Floats) -> int:
    """The sparse model's lane that has lately predicted best."""
    best = 0
    for lane in range(1, sparse.LANES):
        if numbers[LOSSES + lane] < numbers[LOSSES + best]:
            best = lane
    return best


@inner_kernel
def share(numbers: Floats, fit: int) -> float:
    """How much of a model's correction has proved right. It starts at all of it."""
    slope = (numbers[fit] + _TRUST) / (numbers[fit + 1] + _TRUST)
    helps = slope * (numbers[fit] + _TRUST) > _LEAST_GAIN * numbers[fit + 2]
    return min(_BOLDNESS * slope, 1.0) if helps and slope > _LEAST_SHARE else 0.0


@inner_kernel
def seat_of(model: Model, key: int) -> int:
    """An item's seat in the dense model, or -1."""
    seat = int(model.seating[find(model.seating, key), SEAT]) - 1
    return seat if seat >= 0 and model.numbers[OWNERS + seat] == key else -1


@inner_kernel
def prepare(model: Model, bags: Bags, bag: int, scratch: Scratch, spread: bool) -> float:
    """Scale the context in a bag to length about 1, after spreading it over `scratch.point`.

    Returns the factor that does the same for the point.
    """
    start, end, count = bags.starts[bag], bags.starts[bag + 1], 0
    scale_bag(model.scales, bags, start, end, scratch.columns)
    if spread:
        size = int(model.numbers[COLUMNS_USED])
        count = spread_out(bags, start, end, scratch.columns, scratch.point, size)
        for column in range(1, size):
            if model.bends[column] and scratch.point[column]:
                bend = _BEND * (abs(scratch.point[column]) - _USUAL_DISTANCE)
                scratch.point[int(model.bends[column])] = bend
    factor = 1.0 / math.sqrt(max(end - start, 1))
    for at in range(start, end):
        bags.values[at] *= factor
    return 1.0 / math.sqrt(max(count, 1))


@inner_kernel
def search(model: Model, scratch: Scratch) -> None:
    """Fill `scratch.near` for the context in `scratch.point`."""
    numbers, distances = model.numbers, scratch.distances
    count, size = int(min(numbers[REMEMBERED], MEMORY)), int(numbers[COLUMNS_USED])
    relevance = numbers[RELEVANCE:OWNERS]
    edge = neighbours.measure(model.points, count, scratch.point, size, relevance, distances)
    neighbours.gather(model.outcomes, count, distances, edge, scratch.near)


@inner_kernel
def correction(near: Floats, key: int, chance: float) -> tuple[float, float]:
    """How far an item's neighbours would move a prediction, and the share of doubt they leave."""
    row = neighbours.place(near, float(key))
    weight = PRIOR_WEIGHT + near[row, 1]
    return (near[row, 2] - near[row, 1] * chance) / weight, PRIOR_WEIGHT / weight


@inner_kernel
def shorten(scratch: Scratch, size: int, factor: float) -> int:
    """Turn `scratch.point` into the dense model's input. Returns how many columns are active."""
    for column in range(size):
        scratch.point[column] *= factor
    scratch.point[0] = dense.INTERCEPT
    return dense.nonzero(scratch.point, size, scratch.active)


@inner_kernel
def predict_sparse(model: Model, bags: Bags, board: Board, scratch: Scratch, size: int) -> None:
    """Fill `scratch` with the sparse model's logits and variances."""
    lane, now, shaken = best_lane(model.numbers), model.numbers[NOW], model.numbers[SHAKEN]
    tables = model.weights, model.scales, model.spreads
    outputs = scratch.scores, scratch.widths, scratch.shared
    boards.predict(board, *tables, bags, size, lane, now, shaken, *outputs)


@inner_kernel
def score(model: Model, bags: Bags, board: Board, scratch: Scratch, size: int, mode: int) -> None:
    """Fill `scratch.scores` for a request that has been read."""
    numbers, scores, widths, shared = model.numbers, scratch.scores, scratch.widths, scratch.shared
    columns = int(numbers[COLUMNS_USED])
    dense_share = share(numbers, DENSE_FIT)
    near_share = 0.0 if mode == SLATE_BOUNDS else share(numbers, NEAR_FIT)
    blended = columns > 1 and dense_share + near_share > 0.0
    factor = prepare(model, bags, size, scratch, blended)
    predict_sparse(model, bags, board, scratch, size)
    count, curiosity = 0, 0.0
    if blended:
        now, total = numbers[NOW] + 1.0, numbers[TOTAL]
        curiosity = _CURIOSITY * total / now * dispersion(now, total, numbers[SQUARES])
        curiosity *= math.sqrt(min(size, _CROWD))
        if near_share:
            search(model, scratch)
        count = shorten(scratch, columns, factor)
    for item in range(size if blended or mode != RANKS else 0):
        logit, variance, key = scores[item], widths[item], bags.keys[bags.starts[item]]
        width = _OPTIMISM * math.sqrt(variance)
        if blended or mode == MEANS:
            chance = logistic(logit, variance)
            width = logistic(logit + width, variance) - chance
            if blended and dense_share:
                seat = seat_of(model, key)
                logit, variance = 0.0, dense.PRIOR
                if seat >= 0:
                    logit, variance = dense.predict(
                        model.seats, seat, scratch.point, columns, scratch.active, count
                    )
                if seat >= 0 or mode >= BOUNDS:
                    logit += shared[item]
                    other = logistic(logit, variance)
                    reach = (
                        logistic(logit + _DENSE_OPTIMISM * math.sqrt(variance), variance) - other
                    )
                    chance += dense_share * (other - chance)
                    width += dense_share * (reach - width)
            if blended and near_share:
                change, doubt = correction(scratch.near, key, chance)
                chance += near_share * change
                width *= 1.0 - near_share * (1.0 - doubt)
            if blended and mode >= BOUNDS:
                shown = model.seating[find(model.seating, key), SHOWN]
                width = max(width, curiosity / math.sqrt(1.0 + shown))
            logit = chance
        scores[item], widths[item] = logit + width if mode >= BOUNDS else logit, width
    if mode == WEIGHTS:
        soften(scores, widths, size, _SOFTNESS)


@bare_kernel
def rate(model: Model, space: Space, size: int, context: bytes, mode: int) -> None:
    """`score`, for a checked context and the menu in `space`, with features or not."""
    bags, board, scratch = space
    bags.starts[size + 1] = read_context(context, 0, bags, bags.starts[size])
    score(model, bags, board, scratch, size, mode)


@bare_kernel
def choose(
    model: Model, space: Space, size: int, context: bytes, stream: Stream, floor: float
) -> tuple[int, float, int]:
    """(pick, probability, where the pick stands in the menu), or BAD or FEATURELESS first."""
    bags, board, scratch = space
    bags.starts[size + 1] = end = read_context(context, 0, bags, bags.starts[size])
    if end <= size:
        return BAD if end == BAD else FEATURELESS, 0.0, 0
    score(model, bags, board, scratch, size, WEIGHTS)
    pick, probability = draw(stream, scratch.scores, size, floor)
    return pick, probability, bags.marks[pick]
