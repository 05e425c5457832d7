"""Checks of past decisions against later data, and the restart that follows a contradiction."""

import math

import numpy as np

from nextbest.core.kernels import Flags, Floats, helper_kernel, kernel
from nextbest.experiments.betting.bets import COUNT, FULL_GRID, GROWTH, SCORE, STAKE, reaches
from nextbest.experiments.betting.book import WINNER, Book, Terms, portion
from nextbest.experiments.betting.pieces import bet_on_pair
from nextbest.experiments.betting.wealth import allowance, elect, judge
from nextbest.experiments.rule import CONTENDING, RULED_OUT


@helper_kernel
def _count_contenders(book: Book) -> int:
    count = 0
    for arm in range(len(book.standing)):
        count += book.standing[arm] == CONTENDING
    return count


@helper_kernel
def _get_allowed_lead(book: Book, terms: Terms, rival: int, contender_count: int) -> float:
    """Return the largest lead of `rival` over the winner that agrees with the verdict."""
    if contender_count == 1 or rival == terms.control:
        return 0.0
    return allowance(book, terms, rival)


@kernel
def bet_against_winner(
    book: Book, terms: Terms, weights: Floats, totals: Floats, piece_count: int | None
) -> None:
    """Bet that each rival leads the winner by more than the verdict allows."""
    winner, out = book.marks[WINNER], np.empty((3, FULL_GRID))
    contender_count = _count_contenders(book)
    for arm in range(len(weights)):
        is_rival = arm != winner and book.standing[arm] <= RULED_OUT
        if is_rival and weights[arm] > 0.0 and weights[winner] > 0.0:
            bet_on_pair(book.tally, weights, totals, piece_count, arm, winner, 0.0, out)
            lead = _get_allowed_lead(book, terms, arm, contender_count)
            for step in range(FULL_GRID):
                book.review_wealth[arm, step] += out[GROWTH, step] - lead * out[STAKE, step]


@kernel
def bet_against_clearance(
    book: Book, terms: Terms, weights: Floats, totals: Floats, piece_count: int | None
) -> None:
    """Bet that the winner fails the guardrail. The wealth is the winner's own row."""
    winner, control, out = book.marks[WINNER], terms.control, np.empty((3, FULL_GRID))
    if winner != control and weights[winner] > 0.0 and weights[control] > 0.0:
        bet_on_pair(book.guard_tally, weights, totals, piece_count, control, winner, 0.0, out)
        for step in range(FULL_GRID):
            growth = out[GROWTH, step] - terms.tolerance * out[STAKE, step]
            book.review_wealth[winner, step] += growth


@kernel
def find_refutations(book: Book, terms: Terms) -> Flags:
    """Return whether the bet in each arm's row has won, on the data since the verdict."""
    bar = terms.interval_bar + math.log(len(book.standing))
    has_won = np.zeros(len(book.standing), np.bool_)
    for arm in range(len(has_won)):
        has_won[arm] = reaches(book.review_wealth[arm], book.review_wealth[arm], 0.0, bar)
    return has_won


@helper_kernel
def is_contradicted(book: Book, terms: Terms) -> bool:
    """Return whether the estimates from all data contradict the verdict or an elimination."""
    winner, scores = book.marks[WINNER], book.tally[:, SCORE]
    contender_count, top_score = _count_contenders(book), -math.inf
    for arm in range(len(scores)):
        if book.standing[arm] == CONTENDING:
            top_score = max(top_score, scores[arm] if book.tally[arm, COUNT] > 0.0 else math.inf)
    for arm in range(len(scores)):
        if winner < 0:
            if book.standing[arm] == RULED_OUT and scores[arm] > top_score:
                return True
        elif arm != winner and book.standing[arm] <= RULED_OUT:
            lead = _get_allowed_lead(book, terms, arm, contender_count)
            if scores[arm] > scores[winner] + lead:
                return True
    return False


@helper_kernel
def restart_bets(book: Book, terms: Terms, restart_number: int) -> None:
    """Undo the verdict and every elimination, and start each wealth from a new risk portion."""
    for arm in range(len(book.standing)):
        if book.standing[arm] == RULED_OUT:
            book.standing[arm] = CONTENDING
    book.wealth.fill(math.log(portion(restart_number)))
    book.opponents.fill(-1)
    book.stakes.fill(0.0)
    book.marks[WINNER] = -1
    elect(book, terms)


@kernel
def judge_or_restart(book: Book, terms: Terms, restart_count: int) -> int:
    """Apply the stopping rule, but restart if the estimates contradict its decisions.

    Returns the new number of additions and restarts.
    """
    judge(book, terms)
    if not is_contradicted(book, terms):
        return restart_count
    restart_bets(book, terms, restart_count + 1)
    return restart_count + 1
