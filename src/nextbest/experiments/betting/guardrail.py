"""The guardrail: each arm is cleared or blocked by bets against the control on a second metric."""

import numpy as np

from nextbest.core.kernels import Floats, kernel
from nextbest.experiments.betting.bets import FULL_GRID, GROWTH, STAKE, absorb, reaches
from nextbest.experiments.betting.book import Book, Terms
from nextbest.experiments.betting.pieces import bet_on_pair
from nextbest.experiments.rule import BLOCKED, CONTENDING


@kernel
def wager(
    book: Book, terms: Terms, weights: Floats, totals: Floats, piece_count: int | None
) -> None:
    """Bet on each undecided arm both ways: that it is within the tolerance, and that it is not."""
    control, out = terms.control, np.empty((3, FULL_GRID))
    for arm in range(len(weights)):
        if not book.cleared[arm] and weights[arm] > 0.0 and weights[control] > 0.0:
            for side in range(2):
                backed, against = (control, arm) if side else (arm, control)
                gap = terms.tolerance / 8.0
                bet_on_pair(
                    book.guard_tally, weights, totals, piece_count, backed, against, gap, out
                )
                handicap = -terms.tolerance if side else terms.tolerance
                for step in range(FULL_GRID):
                    growth = out[GROWTH, step] + handicap * out[STAKE, step]
                    book.guard_wealth[arm, side, step] += growth
    absorb(book.guard_tally, totals)


@kernel
def judge(book: Book, terms: Terms) -> None:
    for arm in range(len(book.cleared)):
        if book.standing[arm] == CONTENDING and not book.cleared[arm]:
            passes, fails = book.guard_wealth[arm, 0], book.guard_wealth[arm, 1]
            if reaches(fails, fails, 0.0, terms.bar):
                book.standing[arm] = BLOCKED
            elif reaches(passes, passes, 0.0, terms.bar):
                book.cleared[arm] = True
