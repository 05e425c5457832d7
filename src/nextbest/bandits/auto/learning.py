"""Teach the three models a reward, and keep account of how well each foresaw it."""

from nextbest.bandits.auto import dense, neighbours, sparse
from nextbest.bandits.auto.board import refresh
from nextbest.bandits.auto.model import (
    BLENDED_PREDICTION,
    COLUMNS_USED,
    DENSE_CORRECTION,
    DENSE_FIT,
    EXPECTED,
    LEARNED_REWARD,
    LEARNED_STEP,
    LOSSES,
    NEAR_CORRECTION,
    NEAR_FIT,
    NEIGHBOUR_NUMBER,
    NOT_LEARNED,
    NOW,
    OWNERS,
    RECEIVED,
    RELEVANCE,
    REMEMBERED,
    SEAT,
    SEATS_TAKEN,
    SHAKEN,
    SHOWN,
    SPARSE_PREDICTION,
    SQUARES,
    TOTAL,
    Model,
    Scratch,
    new_scratch,
)
from nextbest.bandits.auto.scoring import (
    Space,
    best_lane,
    correction,
    prepare,
    search,
    seat_of,
    share,
    shorten,
)
from nextbest.bandits.hashing import (
    Bags,
    is_described,
    new_bags,
    read_context,
    read_item,
    read_menu,
    widest,
)
from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.scaling import COLUMNS, is_graded, observe_context, observe_item, scale_bag
from nextbest.bandits.store import USED, claim, find, has_room
from nextbest.bandits.tally import dispersion
from nextbest.core.kernels import Floats, Ints, bare_kernel, kernel

FINAL, PROVISIONAL, REVISION = range(3)  # How `learn_one` takes a reward.
_LOSS_DECAY, _FIT_DECAY = 0.99995, 0.9995
_TRIAL = 4_096
_NARROW = 32  # Wider contexts get no bends.
_IDLE = 8_192  # An item gives up its seat after this many rewards for others.
_SURVEYED = 8_192  # The most features that a survey reads.


@inner_kernel
def _fit(numbers: Floats, fit: int, change: float, error: float) -> None:
    numbers[fit] = _FIT_DECAY * numbers[fit] + change * error
    numbers[fit + 1] = _FIT_DECAY * numbers[fit + 1] + change * change
    numbers[fit + 2] = _FIT_DECAY * numbers[fit + 2] + error * error


@inner_kernel
def _take_seat(model: Model, key: int) -> int:
    """The item's seat, or a free one, or -1."""
    numbers, seating = model.numbers, model.seating
    seat, row = seat_of(model, key), claim(seating, key)
    seating[row, USED] = numbers[NOW]
    seating[row, SHOWN] += 1.0
    if seat >= 0:
        return seat
    if numbers[SEATS_TAKEN] < dense.SEATS:
        seat = int(numbers[SEATS_TAKEN])
        numbers[SEATS_TAKEN] += 1.0
    else:
        seat = int(numbers[NOW]) % dense.SEATS
        if numbers[NOW] - seating[find(seating, int(numbers[OWNERS + seat])), USED] < _IDLE:
            return -1
        dense.clear(model.seats, seat)
    numbers[OWNERS + seat], seating[row, SEAT] = key, seat + 1
    return seat


@inner_kernel
def _detect_drift(
    numbers: Floats, seats: Floats, prediction: float, reward: float, noise: float
) -> None:
    """If recent rewards are significantly below predictions, reset the weights' variances and
    clear the dense and neighbour models. Rewards must come in ask order."""
    numbers[EXPECTED] += prediction - numbers[EXPECTED] / 64
    numbers[RECEIVED] += reward - numbers[RECEIVED] / 64
    # Hopeful predictions are no sign of change, so rewards must also be below their own average.
    usual = min(numbers[EXPECTED], 64 * numbers[TOTAL] / numbers[NOW])
    shortfall = usual - numbers[RECEIVED]
    variance = noise * (0.5 * usual * (1.0 - usual / 80) + 0.5)
    settled = numbers[NOW] - numbers[SHAKEN] > 256
    if settled and shortfall > 0.3 * usual and shortfall**2 > 30.0 * variance:
        numbers[SHAKEN] = numbers[NOW]
        numbers[REMEMBERED] = 0.0
        for cell in range(DENSE_FIT, RELEVANCE):
            numbers[cell] = 0.0
        for seat in range(int(numbers[SEATS_TAKEN])):
            dense.clear(seats, seat)


@bare_kernel
def confirm_one(numbers: Floats, seats: Floats, prediction: float, reward: float) -> None:
    """Pass a provisional reward, and the prediction that preceded it, to drift detection."""
    noise = dispersion(numbers[NOW], numbers[TOTAL], numbers[SQUARES])
    _detect_drift(numbers, seats, prediction, reward, noise)


@inner_kernel
def _add_bend(model: Model, bags: Bags, columns: Ints) -> None:
    """Give one more number a second column, so that its middle may differ from both its ends."""
    start, end, size = bags.starts[1], bags.starts[2], int(model.numbers[COLUMNS_USED])
    for at in range(start, end if end - start <= _NARROW and size < 2 * _NARROW else start):
        column = columns[at - start]
        if column and not model.bends[column] and is_graded(model.scales, bags.keys[at]):
            model.bends[column], model.numbers[RELEVANCE + size] = size, 0.0
            model.numbers[COLUMNS_USED] += 1.0
            return


@inner_kernel
def _has_room(model: Model, bags: Bags) -> bool:
    start, end, numbers, seats = bags.starts[1], bags.starts[2], model.numbers, model.seats
    return (
        has_room(model.scales, end)
        and has_room(model.weights, sparse.most_weights(end - start, start - 1))
        and has_room(model.seating, 1)
        and len(seats) >= min(numbers[SEATS_TAKEN] + 1, dense.SEATS)
        and seats.shape[2] >= min(numbers[COLUMNS_USED] + 1 + end - start, COLUMNS)
    )


@inner_kernel
def _compute_loss_weight(numbers: Floats) -> float:
    """Errors count against the rewards' variance, lest the first few outweigh many rare clicks."""
    rate = (numbers[TOTAL] + 1.0) / (numbers[NOW] + 2.0)
    return 0.25 / (rate * (1.0 - rate))  # type: ignore[no-any-return]


@inner_kernel
def _learn(
    model: Model, bags: Bags, scratch: Scratch, position: int, reward: float, is_final: bool
) -> None:
    """Learn from bag 0, the item, and bag 1, the context, and fill `scratch.receipt`."""
    numbers, seats, point, receipt = model.numbers, model.seats, scratch.point, scratch.receipt
    start, end, key = bags.starts[1], bags.starts[2], bags.keys[0]
    numbers[NOW] += 1.0
    numbers[TOTAL] += reward
    numbers[SQUARES] += reward * reward
    now, lane = numbers[NOW], best_lane(numbers)
    noise = dispersion(now, numbers[TOTAL], numbers[SQUARES])
    observe_item(model.scales, bags, 1, start, now)
    size = observe_context(model.scales, bags, start, end, now, int(numbers[COLUMNS_USED]))
    numbers[COLUMNS_USED] = size
    scale_bag(model.scales, bags, 1, start, scratch.columns)
    factor = prepare(model, bags, 1, scratch, True)

    shared = sparse.learn(
        model.weights,
        model.spreads,
        bags,
        position,
        reward,
        0.0,
        noise,
        lane,
        now,
        numbers[SHAKEN],
        scratch.rows,
        scratch.pulls,
        receipt,
    )
    weight = _compute_loss_weight(numbers)
    for each in range(sparse.LANES):
        error = reward - receipt[each]
        numbers[LOSSES + each] = _LOSS_DECAY * numbers[LOSSES + each] + weight * error * error
    chance, seat = receipt[lane], _take_seat(model, key)
    receipt[LEARNED_REWARD] = reward
    receipt[LEARNED_STEP] = now
    receipt[SPARSE_PREDICTION] = chance
    receipt[DENSE_CORRECTION] = receipt[NEAR_CORRECTION] = receipt[NEIGHBOUR_NUMBER] = NOT_LEARNED
    if size > 1:
        # A search costs more than an ask, so the neighbours are tested ever more rarely, and
        # the more so where they are not helping and contexts are wide.
        age = int(now - numbers[SHAKEN])
        gap = age // 512 if share(numbers, NEAR_FIT) else age * (size + 16) // 8_192
        tested = position <= 0 and int(now) % min(1 + gap, 1_024) == 0
        if tested:
            if int(now) % 4 == 0 or now > 512:
                taken = int(numbers[SEATS_TAKEN])
                relevance = numbers[RELEVANCE:OWNERS]
                neighbours.weigh_columns(seats, taken, size, model.scatter, relevance)
            search(model, scratch)
        if position <= 0:
            count = int(numbers[REMEMBERED])
            neighbours.remember(model.points, model.outcomes, count, point, size, key, reward)
            numbers[REMEMBERED] += 1.0
            receipt[NEIGHBOUR_NUMBER] = count
        if seat >= 0 and reward:
            neighbours.credit(seats, seat, point, size, reward, model.scatter)
        # A dense model that is not helping learns only from a sample, until it does.
        dense_share = share(numbers, DENSE_FIT)
        if seat >= 0 and (dense_share or age < _TRIAL or int(now) % (7 + size // 8 * 2) == 0):
            count, pull = shorten(scratch, size, factor), scratch.pull
            logit, variance = dense.project(seats, seat, point, size, scratch.active, count, pull)
            other = sparse.logistic(shared + logit, variance)
            step, gain = sparse.laplace(other, variance, reward, noise)
            if noise == 1.0:  # Every reward has been 0 or 1. Alone, either rule learns less.
                matched = dense.matched(other, variance, reward)
                step, gain = (step + matched[0]) / 2, (gain + matched[1]) / 2
            dense.update(seats, seat, pull, size, step, gain)
            receipt[DENSE_CORRECTION] = other - chance
            _fit(numbers, DENSE_FIT, other - chance, reward - chance)
            chance += dense_share * (other - chance)
        if tested:
            _add_bend(model, bags, scratch.columns)
            receipt[NEAR_CORRECTION] = correction(scratch.near, key, chance)[0]
            _fit(numbers, NEAR_FIT, receipt[NEAR_CORRECTION], reward - chance)
    receipt[BLENDED_PREDICTION] = chance
    if is_final:
        _detect_drift(numbers, seats, chance, reward, noise)


@inner_kernel
def _revise_fit(
    numbers: Floats, fit: int, receipt: Floats, cell: int, prediction: float, reward: float
) -> None:
    """Replace the reward in the decayed term that `_fit` added for the correction in `cell`."""
    previous = receipt[LEARNED_REWARD]
    change = (reward - previous) * _FIT_DECAY ** (numbers[NOW] - receipt[LEARNED_STEP])
    numbers[fit] += change * receipt[cell]
    numbers[fit + 2] += change * (reward + previous - 2.0 * prediction)


@inner_kernel
def _revise(model: Model, bags: Bags, scratch: Scratch, position: int, reward: float) -> None:
    """Replace by `reward` the reward whose learning `scratch.receipt` records."""
    numbers, seats, point, receipt = model.numbers, model.seats, scratch.point, scratch.receipt
    previous, key, now = receipt[LEARNED_REWARD], bags.keys[0], numbers[NOW]
    change = reward - previous
    numbers[TOTAL] += change
    numbers[SQUARES] += reward * reward - previous * previous
    noise, lane = dispersion(now, numbers[TOTAL], numbers[SQUARES]), best_lane(numbers)
    weight = _compute_loss_weight(numbers) * _LOSS_DECAY ** (now - receipt[LEARNED_STEP])
    for each in range(sparse.LANES):
        numbers[LOSSES + each] += weight * change * (reward + previous - 2.0 * receipt[each])
    scale_bag(model.scales, bags, 1, bags.starts[1], scratch.columns)
    factor = prepare(model, bags, 1, scratch, True)
    shared = sparse.learn(
        model.weights,
        model.spreads,
        bags,
        position,
        reward,
        change,
        noise,
        lane,
        now,
        numbers[SHAKEN],
        scratch.rows,
        scratch.pulls,
        receipt,
    )
    if receipt[LEARNED_STEP] <= numbers[SHAKEN]:  # Drift detection has cleared the other models.
        return
    size, seat = int(numbers[COLUMNS_USED]), seat_of(model, key)
    number = receipt[NEIGHBOUR_NUMBER]
    if max(numbers[REMEMBERED] - neighbours.MEMORY, 0.0) <= number < numbers[REMEMBERED]:
        model.outcomes[int(number) % neighbours.MEMORY, 1] = reward
    if receipt[NEAR_CORRECTION] != NOT_LEARNED:
        _revise_fit(
            numbers, NEAR_FIT, receipt, NEAR_CORRECTION, receipt[BLENDED_PREDICTION], reward
        )
    if seat >= 0 and change > 0.0:
        neighbours.credit(seats, seat, point, size, change, model.scatter)
    if seat >= 0 and receipt[DENSE_CORRECTION] != NOT_LEARNED:
        count, pull = shorten(scratch, size, factor), scratch.pull
        logit, variance = dense.project(seats, seat, point, size, scratch.active, count, pull)
        prediction = sparse.logistic(shared + logit, variance)
        step = sparse.compute_revision_step(prediction, variance, reward, change, noise)
        if noise == 1.0:
            step = (step + dense.matched(previous, variance, reward)[0]) / 2
        dense.update(seats, seat, pull, size, step, 0.0)
        _revise_fit(
            numbers, DENSE_FIT, receipt, DENSE_CORRECTION, receipt[SPARSE_PREDICTION], reward
        )


@kernel
def survey(scales: Floats, menu: bytes) -> bool:
    """Learn scales from every candidate, if there is room."""
    bags = new_bags(len(menu))
    end = min(bags.starts[read_menu(menu, 0, bags)], _SURVEYED)
    if not has_room(scales, end):
        return False
    observe_item(scales, bags, 0, end, 0.0)
    return True


@inner_kernel
def _read(context: bytes, at: int, data: bytes, menu: int, mark: int, bags: Bags) -> None:
    bags.starts[0] = 0
    bags.starts[1] = read_item(data, mark, is_described(data, menu), bags, 0)[1]
    bags.starts[2] = read_context(context, at, bags, bags.starts[1])


@bare_kernel
def learn_one(
    model: Model,
    space: Space,
    context: bytes,
    menu: bytes,
    mark: int,
    position: int,
    reward: float,
    mode: int,
) -> int:
    """Learn a reward. Returns 0, or a number of spare columns if the model must grow first."""
    bags, board, scratch = space
    _read(context, 0, menu, 0, mark, bags)
    if not _has_room(model, bags):
        return 1 + bags.starts[2] - bags.starts[1]  # type: ignore[no-any-return]
    if mode == REVISION:
        _revise(model, bags, scratch, position, reward)
    else:
        _learn(model, bags, scratch, position, reward, mode == FINAL)
    refresh(board, model.weights, bags, scratch.rows, scratch.columns)
    return 0


@kernel
def learn_many(
    model: Model, data: bytes, spans: Ints, found: Ints, rewards: Floats, first: int, last: int
) -> tuple[int, int]:
    """Learn the rows with features. Returns where it stopped, and what `learn_one` would."""
    room = widest(spans[first:last])
    bags, scratch = new_bags(room), new_scratch(room, 0, sparse.PAIRS + 3 * room)
    for row in range(first, last):
        _read(data, spans[row, 0], data, spans[row, 2], found[row, 1], bags)
        if not _has_room(model, bags):
            return row, 1 + bags.starts[2] - bags.starts[1]
        if bags.starts[2] > 1 or is_described(data, spans[row, 2]):
            _learn(model, bags, scratch, 0, rewards[row], True)
    return last, 0
