"""One wealth for each arm: it grows while that arm trails its opponent, and settles the verdict."""

import math

import numpy as np

from nextbest.core.kernels import Floats, helper_kernel, kernel
from nextbest.experiments.betting.bets import (
    BONUS,
    COUNT,
    FULL_GRID,
    GROWTH,
    SCORE,
    STAKE,
    absorb,
    centre,
    reaches,
)
from nextbest.experiments.betting.book import LEADER, OPPONENTS, WINNER, Book, Terms
from nextbest.experiments.betting.pieces import bet_on_first_piece, bet_on_pair, sum_later_pieces
from nextbest.experiments.rule import CONTENDING, RULED_OUT

# Within a large period, arms choose opponents in groups, so that the work is linear in the arms.
_MAX_GROUP_SIZE, _MIN_GROUP_SIZE, _MAX_PAIR_COUNT = 256, 8, 2**17


@helper_kernel
def eligible(book: Book, arm: int) -> bool:
    """Whether an arm may lead, be an opponent or win."""
    return bool(book.standing[arm] == CONTENDING and book.cleared[arm])


@helper_kernel
def allowance(book: Book, terms: Terms, arm: int) -> float:
    """The margin in absolute terms, at an arm's recent mean."""
    return terms.margin + terms.give[0] + terms.give[1] * centre(book.tally, arm, arm)[0]


@helper_kernel
def has_beaten(book: Book, one: int, other: int) -> bool:
    for slot in range(OPPONENTS):
        if book.opponents[other, slot] == one:
            return bool(book.beaten[other, slot])
    return False


@helper_kernel
def _top(book: Book, weights: Floats, but: int) -> int:
    """The eligible arm with the best score among those with a weight and a past, or -1."""
    top, most = -1, -math.inf
    for arm in range(len(weights)):
        known = weights[arm] > 0.0 and book.tally[arm, COUNT] > 0.0
        if known and arm != but and eligible(book, arm) and book.tally[arm, SCORE] > most:
            top, most = arm, book.tally[arm, SCORE]
    return top


@helper_kernel
def _slot(book: Book, arm: int, opponent: int, priority: float) -> int:
    """Where an arm keeps an opponent. A new one replaces the least backed.

    Returns -1 if that opponent's stake is at least `priority`.
    """
    least = 0
    for slot in range(OPPONENTS):
        if book.opponents[arm, slot] == opponent:
            return slot
        if book.stakes[arm, slot, 0] < book.stakes[arm, least, 0]:
            least = slot
    if priority <= book.stakes[arm, least, 0]:
        return -1
    book.opponents[arm, least], book.beaten[arm, least] = opponent, False
    for step in range(book.wealth.shape[1]):
        book.stakes[arm, least, step] = book.bonuses[arm, least, step] = 0.0
    return least


@helper_kernel
def elect(book: Book, terms: Terms) -> None:
    """Choose the leader. The control, then the sitting leader, keeps the lead in a near tie."""
    counts = book.tally[:, COUNT]
    top = _top(book, counts, len(book.standing))
    if top < 0:
        for arm in range(len(counts)):
            if not eligible(book, book.marks[LEADER]):
                book.marks[LEADER] = arm
        return
    score, margin = book.tally[top, SCORE], allowance(book, terms, top)
    for arm, slack in ((book.marks[LEADER], 0.25 * margin), (terms.control, 0.5 * margin)):
        known = arm >= 0 and eligible(book, arm) and book.tally[arm, COUNT] > 0.0
        if known and book.tally[arm, SCORE] + slack >= score:
            top = arm
    book.marks[LEADER] = top


@helper_kernel
def _record_bet(
    book: Book, terms: Terms, arm: int, opponent: int, out: Floats, priority: float
) -> None:
    """Add a bet to the arm's wealth, and keep its stakes if `priority` earns a slot."""
    slot = _slot(book, arm, opponent, priority)
    for step in range(out.shape[1]):
        book.wealth[arm, step] += out[GROWTH, step]
        if slot >= 0:
            book.stakes[arm, slot, step] += out[STAKE, step]
            book.bonuses[arm, slot, step] += out[BONUS, step] + terms.margin * out[STAKE, step]


@kernel
def _wager_on_later_pieces(
    book: Book, terms: Terms, totals: Floats, piece_count: int, gap: float
) -> None:
    """Bet on every piece but the first. An arm's stakes are spread over its likely opponents."""
    served, served_count = np.zeros(len(totals), np.int64), 0
    for arm in range(len(totals)):
        if book.standing[arm] == CONTENDING and totals[arm, 0] > 0.0:
            served[served_count] = arm
            served_count += 1
    max_group_size = min(max(_MAX_PAIR_COUNT // len(totals), _MIN_GROUP_SIZE), _MAX_GROUP_SIZE)
    group_count = (served_count + max_group_size - 1) // max_group_size
    grid_size = book.wealth.shape[1]
    for group in range(group_count):
        arms = served[group:served_count:group_count]
        group_totals, is_opponent = np.zeros((len(arms), 3)), np.zeros(len(arms), np.bool_)
        for index in range(len(arms)):
            is_opponent[index] = book.cleared[arms[index]]
            for column in range(3):
                group_totals[index, column] = totals[arms[index], column]
        sums = sum_later_pieces(group_totals, is_opponent, piece_count, gap, terms.give, grid_size)
        for index in range(len(arms)):
            for opponent in range(len(arms)):
                out = sums[index, opponent]
                _record_bet(book, terms, arms[index], arms[opponent], out, out[STAKE, 0])


@kernel
def _wager_on_lifts(
    book: Book, control: int, weights: Floats, totals: Floats, piece_count: int | None
) -> None:
    out = np.empty((3, FULL_GRID))
    for arm in range(len(weights)):
        if arm != control and weights[arm] > 0.0 and weights[control] > 0.0:
            bet_on_pair(book.tally, weights, totals, piece_count, arm, control, 0.0, out)
            for step in range(FULL_GRID):
                book.lift_wealth[arm, step] += out[GROWTH, step]


@kernel
def wager(
    book: Book, terms: Terms, weights: Floats, totals: Floats, piece_count: int | None
) -> None:
    """Bet on a period, using only the earlier ones to choose the bets, and then learn from it."""
    leader = book.marks[LEADER]
    if weights[leader] <= 0.0 or book.tally[leader, COUNT] == 0.0:
        leader = _top(book, weights, len(book.standing))
    runner_up = _top(book, weights, leader)
    # A control that is half the margin behind takes the longest to settle.
    gap = terms.margin
    if terms.control >= 0 and book.standing[terms.control] == CONTENDING:
        gap -= 0.5 * (allowance(book, terms, leader) if leader >= 0 else terms.margin)
    out = np.empty((3, book.wealth.shape[1]))
    for arm in range(len(weights)):
        opponent = runner_up if arm == leader else leader
        if opponent >= 0 and weights[arm] > 0.0 and book.standing[arm] == CONTENDING:
            bet_on_first_piece(
                book.tally, weights, totals, piece_count, opponent, arm, gap, terms.give, out
            )
            _record_bet(book, terms, arm, opponent, out, math.inf)
    if piece_count is not None and piece_count > 1:
        _wager_on_later_pieces(book, terms, totals, piece_count, gap)
    if terms.control >= 0:
        _wager_on_lifts(book, terms.control, weights, totals, piece_count)
    absorb(book.tally, totals)
    elect(book, terms)


@helper_kernel
def _has_positive_lift(book: Book, terms: Terms) -> bool:
    """Return whether the interval of the control's best eligible rival lies above 0."""
    rival = _top(book, book.tally[:, COUNT], terms.control)
    wealth = book.lift_wealth[rival]
    return rival >= 0 and reaches(wealth, wealth, 0.0, terms.interval_bar)


@kernel
def judge(book: Book, terms: Terms) -> None:
    """Rule out arms, note who has beaten whom, and name the winner if there is one."""
    if book.marks[WINNER] >= 0:
        return
    count, left = len(book.standing), 0
    for arm in range(count):
        left += eligible(book, arm)
    wins, contenders = np.zeros(count), 0
    for arm in range(count):
        if book.standing[arm] != CONTENDING:
            continue
        wealth = book.wealth[arm]
        may_rule_out = left > book.cleared[arm]
        if arm == terms.control:  # Its defeat is reported as a lift, whose interval must agree.
            may_rule_out = may_rule_out and _has_positive_lift(book, terms)
        if may_rule_out and reaches(wealth, wealth, 0.0, terms.bar):
            book.standing[arm] = RULED_OUT
            left -= book.cleared[arm]
            continue
        contenders += 1
        for slot in range(OPPONENTS):
            opponent = book.opponents[arm, slot]
            if opponent >= 0 and eligible(book, opponent):
                book.beaten[arm, slot] |= reaches(wealth, book.bonuses[arm, slot], 1.0, terms.bar)
                wins[opponent] += book.beaten[arm, slot]
    elect(book, terms)
    tied = terms.control >= 0 and book.standing[terms.control] == CONTENDING
    for arm in range(count):
        allowed = eligible(book, arm) and (arm == terms.control or not tied)
        first = book.marks[WINNER] < 0 or arm == book.marks[LEADER]
        if allowed and first and wins[arm] == contenders - 1:
            book.marks[WINNER] = arm


@kernel
def period_size(assigned: int, arms: int) -> int:
    """How many visitors share one set of bets. It grows, so that periods are few."""
    return max(50, 2 * arms, assigned // 32)
