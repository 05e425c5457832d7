"""Intervals for differences, and the most that choosing now could lose. Both hold at all times."""

import math

import numpy as np

from nextbest.core.kernels import Floats, Ints, kernel
from nextbest.experiments.betting.bets import (
    COUNT,
    FULL_GRID,
    GROWTH,
    SCORE,
    STAKE,
    TALLY_COLUMNS,
    TOTAL,
    absorb,
    least_gap,
)
from nextbest.experiments.betting.book import (
    LEADER,
    SPARE,
    WINNER,
    Book,
    Terms,
    get_interval_portion,
)
from nextbest.experiments.betting.history import PeriodArrays
from nextbest.experiments.betting.pieces import bet_on_pair
from nextbest.experiments.binomial import bound_mean
from nextbest.experiments.rule import BEATEN, CONTENDING, Findings

AHEAD, BEHIND = range(2)


@kernel
def sum_pair_bets(
    weights: Floats, totals: Floats, piece_counts: Ints | None, reference: int
) -> Floats:
    """For each arm, the summed bets that it is ahead of the reference, and that it is behind."""
    count = weights.shape[1]
    tally, out = np.zeros((count, TALLY_COLUMNS)), np.empty((3, FULL_GRID))
    sums = np.zeros((count, 2, 2, FULL_GRID))
    for period in range(len(weights)):
        served, period_totals = weights[period], totals[period]
        for arm in range(count):
            if arm != reference and served[arm] > 0.0 and served[reference] > 0.0:
                for side in range(2):
                    backed, against = (reference, arm) if side == BEHIND else (arm, reference)
                    if piece_counts is None:
                        bet_on_pair(tally, served, period_totals, None, backed, against, 0.0, out)
                    else:
                        pieces = piece_counts[period]
                        bet_on_pair(tally, served, period_totals, pieces, backed, against, 0.0, out)
                    for step in range(FULL_GRID):
                        sums[arm, side, GROWTH, step] += out[GROWTH, step]
                        sums[arm, side, STAKE, step] += out[STAKE, step]
        absorb(tally, totals[period])
    return sums


class Pairs:
    """The bets between one arm and each other, over every period that served both."""

    def __init__(self, periods: PeriodArrays, reference: int, first: int) -> None:
        self._sums = sum_pair_bets(*periods, reference)
        self._reference, self._first = reference, first

    def interval(self, arm: int, risk: float, fixed: bool = False) -> tuple[float, float]:
        """The ends for an arm's mean less the reference's.

        `risk` is shared among all pairs, or among the reference's if it was `fixed` in advance.
        """
        if arm == self._reference:
            return 0.0, 0.0
        risk *= get_interval_portion(arm, self._reference, self._first, fixed)
        ahead, behind = (
            least_gap(side[GROWTH], side[STAKE], -math.log(risk)) for side in self._sums[arm]
        )
        return -ahead, behind


def _loss(book: Book, terms: Terms, best: int, pairs: Pairs, risk: float) -> float:
    """The largest lead that any contender may have over `best`."""
    worst = 0.0
    for arm in np.flatnonzero(book.standing == CONTENDING).tolist():
        lead = pairs.interval(arm, SPARE * risk)[1]  # It serves where `best` has seldom led.
        for slot in np.flatnonzero(book.opponents[arm] == best):
            lead = min(lead, least_gap(book.wealth[arm], book.stakes[arm, slot], terms.bar))
            if book.beaten[arm, slot] and not terms.give[1]:
                lead = min(lead, terms.margin)
        worst = max(worst, lead)
    return worst


def best_guess(book: Book, terms: Terms, is_refuted: bool) -> int:
    """The winner; or the control, while it leads; or the eligible arm with the best score.

    After a refuted verdict, only the scores since that verdict are used.
    """
    leader, winner = book.marks[[LEADER, WINNER]].tolist()
    tally = book.review_tally if is_refuted and book.review_tally[:, COUNT].any() else book.tally
    known = (book.standing == CONTENDING) & book.cleared & (tally[:, COUNT] > 0)
    if winner >= 0 or (leader == terms.control and not is_refuted) or not known.any():
        return int(leader if winner < 0 else winner)
    return int(np.where(known, tally[:, SCORE], -np.inf).argmax())


def find(
    book: Book, terms: Terms, periods: PeriodArrays, best: int, first: int, risk: float
) -> Findings:
    """The findings from the counted periods. The `first` arms were there from the start."""
    control, counts = terms.control, book.tally[:, COUNT]
    reference, contending = best if control < 0 else control, book.standing == CONTENDING
    around_best = Pairs(periods, best, first)
    pairs = around_best if reference == best else Pairs(periods, reference, first)
    ends = np.array([pairs.interval(arm, risk, control >= 0) for arm in range(len(counts))])
    scores = np.where(counts > 0, book.tally[:, SCORE], np.nan)
    beaten = (book.beaten & (book.opponents == best)).any(axis=1)
    beaten &= np.arange(len(counts)) != control  # It wins ties, so it contends until ruled out.
    ahead = best != control and bool(contending.sum() == 1 or ends[best, 0] > 0)
    baseline, (count, total) = None, book.tally[reference, [COUNT, TOTAL]].tolist()
    if count:
        baseline_risk = SPARE * risk / (len(counts) if control < 0 else 1)
        baseline = (total / count, *bound_mean(total, count, baseline_risk))
    return Findings(
        best=best,
        visitors=counts,
        means=scores,
        standing=np.where(beaten & contending, BEATEN, book.standing),
        reference=reference,
        differences=np.column_stack([scores - scores[reference], ends]),
        loss=_loss(book, terms, best, around_best, risk / 2 if terms.tolerance else risk),
        beats_control=None if control < 0 else ahead,
        baseline=baseline,
    )
