"""The betting rule, fed by visitors or by whole periods."""

import math
from bisect import bisect
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream
from nextbest.core.saving import stored
from nextbest.core.streams import uniform
from nextbest.experiments.betting import bounds, guardrail, review, wealth
from nextbest.experiments.betting.allocation import allocate, forecast
from nextbest.experiments.betting.bets import COUNT, GROWTH, TOTAL, absorb
from nextbest.experiments.betting.book import (
    LEADER,
    WINNER,
    Book,
    get_initial_lift_wealth,
    new_book,
    terms_of,
)
from nextbest.experiments.betting.history import History
from nextbest.experiments.betting.own import Allocation, ask_own
from nextbest.experiments.betting.pieces import count_pieces
from nextbest.experiments.limits import PERIOD_CELLS, PERIODS
from nextbest.experiments.rule import (
    BLOCKED,
    CONTENDING,
    RETIRED,
    Arrays,
    Findings,
    Rule,
    Verdict,
    fill,
)
from nextbest.experiments.settings import Settings


class _Period(msgspec.Struct):
    """A period that has begun and is not yet counted."""

    shares: Floats
    """all 0 for a period that was told whole"""
    totals: Floats
    awaited: int = 0
    ripe: bool = False
    void: bool = False
    """nothing is bet on it, as it began before a restart or its shares are in doubt"""
    is_discarded: bool = False
    """it is left out of the estimates too, as it began before the evidence was discarded"""


def _widened(array: Floats, axis: int) -> Floats:
    return np.insert(array, array.shape[axis], 0.0, axis)


class BettingRule(Rule):
    """Periods are counted whole and in order, so an outcome's delay cannot bias a bet."""

    assumes = "the same arm is the best throughout, though all may drift"
    can_restart = True

    def __init__(
        self, arms: Sequence[Name], settings: Settings, stream: Stream, own: Allocation | None
    ) -> None:
        if not settings.scale().bounded:
            raise InputError(
                f"the drift-safe methods need bounded outcomes, not {settings.outcome_type} ones: "
                "use outcome_type 'bounded' with a range, or 'revenue' with a cap"
            )
        if settings.stopping == "heuristic":
            raise InputError("the heuristic threshold is only for the methods from papers")
        self._settings, self._stream, self._own = settings, stream, own
        self.terms = terms_of(settings, arms)
        self.book = new_book(range(len(arms)), self.terms, len(arms))
        self._binary = [settings.outcome_type == "binary"]  # An entry for each metric.
        if settings.guardrail:
            self._binary.append(settings.guardrail.outcome_range is None)
        self._first = len(arms)
        self._later = 0  # Additions and restarts so far.
        self._assigned = 0
        self._room = 0  # Visitors that the newest period can still take.
        self._frozen = 0  # Visitors for whom the shares stay as they are.
        self._periods: deque[_Period] = deque()
        self._history = History()
        self._discarded_count = 0
        self._found: Findings | None = None
        self._freeze(np.full(len(arms), 1 / len(arms)))
        self._start_sums()

    def assign(self) -> tuple[int, float]:
        if not self._room:
            self._begin()
        self._room -= 1
        self._assigned += 1
        self._periods[-1].awaited += 1
        arm = bisect(self._edges, uniform(self._stream))
        return arm, self._shares[arm]

    def observe(self, arm: int, outcome: float, guard: float, ripe: bool) -> None:
        sums = self._sums[arm]
        sums[0] += 1.0
        if outcome:
            sums[1] += outcome
            sums[2] += outcome * outcome
        if guard:
            sums[4] += guard
            sums[5] += guard * guard
        period = self._periods[0]
        period.awaited -= 1
        period.ripe = ripe
        if not (period.awaited or (self._room and len(self._periods) == 1)):
            self._drain()

    def withdraw(self, place: int, arm: int) -> None:
        self._period_at(place).awaited -= 1
        self._drain()

    def overrule(self, place: int, old: int, new: int, probability: float) -> None:
        period = self._period_at(place)
        period.void |= not math.isclose(period.shares[new], probability, rel_tol=1e-6)

    def remaining(self) -> float:
        return forecast(self.book, self.terms)

    def close_period(self) -> None:
        self._room = self._frozen = 0
        self._drain()

    def shares(self) -> Floats:
        return np.array(self._shares) if self._frozen or self._room else self._allocate()

    def enter(self, totals: Floats, ripe: bool) -> None:
        self._check_room()
        self._periods.append(_Period(np.zeros(len(self._shares)), totals, ripe=ripe))
        self.close_period()

    def add_arm(self) -> None:
        self.close_period()
        self._later += 1
        *old, marks = self.book
        arm = len(self._shares)
        new = new_book(range(arm, arm + 1), self.terms, self._first, self._later)
        self.book = Book._make([*map(np.concatenate, zip(old, new, strict=False)), marks])
        for period in self._periods:
            period.shares, period.totals = _widened(period.shares, 0), _widened(period.totals, 1)
        self._sums.append([0.0] * 6)
        self._shares.append(0.0)
        self.book.marks[WINNER] = -1
        wealth.elect(self.book, self.terms)
        self._reopen()

    def retire_arm(self, arm: int) -> None:
        standing = self.book.standing
        if arm == self.terms.control:
            raise InputError("the control cannot be retired")
        if standing[arm] != RETIRED and (standing != RETIRED).sum() == 1:
            raise InputError("the last arm cannot be retired")
        self.close_period()
        contending, standing[arm] = standing[arm] == CONTENDING, RETIRED
        self._found = None
        if contending:  # It may have been the best, and the evidence was about the best.
            self._restart()
            self._resume()

    def discard_evidence(self) -> None:
        for period in self._periods:
            period.is_discarded = True
        self.close_period()
        self._discarded_count += int(self.book.tally[:, COUNT].sum())
        is_retired = self.book.standing == RETIRED
        self.book = new_book(range(len(is_retired)), self.terms, self._first, self._later + 1)
        self.book.standing[is_retired] = RETIRED
        self._history = History()
        self._restart()
        self._resume()

    def count_discarded(self) -> int:
        return self._discarded_count + int(
            np.array(self._sums)[:, 0].sum() - self._get_open_sums()[:, 0].sum()
        )

    def suspend(self) -> None:
        super().suspend()
        self._restart()

    def favourite(self) -> int:
        return bounds.best_guess(self.book, self.terms, self.status == "unsure")

    def findings(self) -> Findings:
        if self._found is None:
            periods = self._history.stack_periods(len(self._shares))
            risk = 1 - self._settings.target_confidence
            best = self.favourite()
            self._found = bounds.find(self.book, self.terms, periods, best, self._first, risk)
        # Outcomes of the period in progress are shown, though no bet has used them yet.
        counts, totals = (self.book.tally[:, [COUNT, TOTAL]] + self._get_open_sums()[:, :2]).T
        means = np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)
        return self._found._replace(visitors=counts, means=means)

    def _get_open_sums(self) -> Floats:
        """Return the sums of the oldest open period that will be counted.

        The users of a retired arm are served another one while they wait, so they are left out.
        """
        sums = np.array(self._sums)
        sums[self.book.standing == RETIRED] = 0.0
        if self._periods and self._periods[0].is_discarded:
            sums[:] = 0.0
        return sums

    def _allocate(self) -> Floats:
        return (
            allocate(self.book, self.terms) if self._own is None else ask_own(self._own, self.book)
        )

    def _period_at(self, place: int) -> _Period:
        ends = list(accumulate(period.awaited for period in self._periods))
        return self._periods[bisect(ends, place)]

    def _freeze(self, shares: Floats) -> None:
        self._shares: list[float] = shares.tolist()
        self._edges: list[float] = shares.cumsum()[: np.flatnonzero(shares)[-1]].tolist()

    def _begin(self) -> None:
        self._check_room()
        size = wealth.period_size(self._assigned, len(self._shares))
        if not self._frozen:
            self._freeze(self._allocate())
            self._frozen = self._settings.period_size or size
        self._room = min(size, self._frozen)
        self._frozen -= self._room
        self._periods.append(_Period(np.array(self._shares), self._blank()))

    def _check_room(self) -> None:
        periods = len(self._history) + len(self._periods)
        PERIODS.check(periods)
        PERIOD_CELLS.check(periods * len(self._shares))

    def _blank(self) -> Floats:
        return np.zeros((len(self._binary), len(self.book.tally), 3))

    def _start_sums(self) -> None:
        """The oldest period's totals so far, for both metrics, as lists for speed."""
        self._sums: list[list[float]] = [[0.0] * 6 for _ in self._shares]

    def _drain(self) -> None:
        periods = self._periods
        while periods and not (periods[0].awaited or (self._room and len(periods) == 1)):
            period = periods[0]
            drawn = bool(period.shares.any())
            if drawn:
                visitors = sum(row[0] for row in self._sums)
                weights = period.shares * visitors * (self.book.standing != RETIRED)
                sums = self._get_open_sums()
                sums[:, 3] = sums[:, 0]
                period.totals[:] = (sums[:, :3], sums[:, 3:])[: len(self._binary)]
                self._discarded_count += int(visitors - sums[:, 0].sum())
                self._start_sums()
            else:
                weights = period.totals[0, :, 0].copy()
                self._discarded_count += int(weights.sum()) * period.is_discarded
            periods.popleft()
            self._found = None
            if not period.is_discarded:
                self._count(weights * (not period.void), period.totals, drawn or period.void)
                if period.ripe or self.status == "sure":
                    self._judge()

    def _count(self, weights: Floats, totals: Floats, is_one_piece: bool) -> None:
        """Bet on a period and learn from it. `totals` has an entry for each metric."""
        book, terms = self.book, self.terms
        count = None if is_one_piece else count_pieces(totals[0], book.tally[:, COUNT].sum())
        piece_counts = [count if is_binary else None for is_binary in self._binary]
        if self.verdict:
            absorb(book.review_tally, totals[0])
        if self.status == "sure":
            review.bet_against_winner(book, terms, weights, totals[0], piece_counts[0])
        wealth.wager(book, terms, weights, totals[0], piece_counts[0])
        self._history.append(weights, totals[0], piece_counts[0] or 1)
        if self._settings.guardrail:
            if self.status == "sure":
                review.bet_against_clearance(book, terms, weights, totals[1], piece_counts[1])
            guardrail.wager(book, terms, weights, totals[1], piece_counts[1])

    def _judge(self) -> None:
        book, terms = self.book, self.terms
        if self.status == "sure":
            self._review_verdict()
        elif self.status == "running" and not self.is_suspended:
            if self._settings.guardrail:
                guardrail.judge(book, terms)
            self._later = review.judge_or_restart(book, terms, self._later)
            self._record_verdict()

    def _record_verdict(self) -> None:
        """Become sure if the book has a winner. The bets against it start from here."""
        book = self.book
        if book.marks[WINNER] >= 0:
            self.status = "sure"
            self.verdict = Verdict(int(book.marks[WINNER]), int(book.tally[:, COUNT].sum()))
            book.review_wealth[:] = book.review_tally[:] = 0.0

    def _review_verdict(self) -> None:
        """Withdraw the verdict if the data since it, or the estimates from all data, refute it."""
        book, terms = self.book, self.terms
        winner, is_refuting = book.marks[WINNER], review.find_refutations(book, terms)
        if is_refuting.any() or review.is_contradicted(book, terms):
            if is_refuting[winner]:
                book.standing[winner] = BLOCKED
            self._later += 1
            review.restart_bets(book, terms, self._later)
            self.refute_verdict()

    def _restart(self) -> None:
        """Undo every decision about the best arm. Estimates, intervals and the guardrail stand."""
        for period in self._periods:
            period.void = True
        self.close_period()
        self._later += 1
        review.restart_bets(self.book, self.terms, self._later)
        self._reopen()

    def _resume(self) -> None:
        if (self.book.standing == CONTENDING).sum() == 1:
            self._judge()

    def _reopen(self) -> None:
        self.status, self.verdict, self._found = "running", None, None

    def arrays(self) -> Arrays:
        periods, shape = self._periods, self._blank().shape
        counters = [self._first, self._later, self._assigned, self._room, self._frozen]
        flags = [(each.awaited, each.ripe, each.void) for each in periods]
        return (
            self.book._asdict()
            | self._history.get_arrays(shape[1])
            | {
                "counters": np.array(counters),
                "shares": np.array(self._shares),
                "sums": np.array(self._sums),
                "discarded_count": np.array([self._discarded_count]),
                "open_discarded": np.array([each.is_discarded for each in periods], np.bool_),
                "open_shares": np.reshape([each.shares for each in periods], (-1, shape[1])),
                "open_totals": np.reshape([each.totals for each in periods], (-1, *shape)),
                "open_flags": np.array(flags, np.int64).reshape(-1, 3),
            }
        )

    def restore(self, saved: Mapping[str, Any], waiting: int) -> None:
        count, book = len(self._shares), self.book
        arm = (-1, count - 1)
        has_lifts = "lift_wealth" in saved
        if not has_lifts:  # Formats 1 and 2 have none of these arrays.
            saved = {
                "lift_wealth": book.lift_wealth,
                "review_wealth": book.review_wealth,
                "review_tally": book.review_tally,
                "discarded_count": np.zeros(1, np.int64),
                "open_discarded": np.zeros(len(saved["open_flags"]), np.bool_),
                **saved,
            }
        fill(book._asdict(), saved, opponents=arm, marks=arm, standing=(0, RETIRED))

        def read(name: str, *shape: int | None, kind: Any = np.float64) -> Any:
            return stored(name, saved[name], kind, shape, 0, 2**62)

        counters = read("counters", 5, kind=np.int64).tolist()
        self._first, self._later, self._assigned, self._room, self._frozen = counters
        self._freeze(read("shares", count))
        self._sums = read("sums", count, 6).tolist()
        self._history.restore(saved, count)
        self._discarded_count = int(read("discarded_count", 1, kind=np.int64)[0])
        flags = read("open_flags", None, 3, kind=np.int64)
        shares = read("open_shares", len(flags), count)
        totals = read("open_totals", len(flags), *self._blank().shape)
        discarded = read("open_discarded", len(flags), kind=np.bool_).tolist()
        for at, (awaited, ripe, void) in enumerate(flags.tolist()):
            period = _Period(shares[at], totals[at], awaited, bool(ripe), bool(void), discarded[at])
            self._periods.append(period)
        broken = book.marks[LEADER] < 0 or not 2 <= self._first <= count
        if broken or flags[:, 0].sum() != waiting or (self._room and not self._periods):
            raise InputError("its periods are damaged")
        if not has_lifts:
            self._rebuild_review()
        elif self.verdict:
            if (book.marks[WINNER] < 0) != self.verdict.is_refuted:
                raise InputError("its verdict is damaged")
            self.status = "unsure" if self.verdict.is_refuted else "sure"

    def _rebuild_review(self) -> None:
        """Compute the lift wealths of format 1 or 2 from its history, and review its verdict."""
        book, terms, count = self.book, self.terms, len(self._shares)
        book.lift_wealth[:] = get_initial_lift_wealth(range(count), terms, self._first)
        if terms.control >= 0:
            sums = bounds.sum_pair_bets(*self._history.stack_periods(count), terms.control)
            book.lift_wealth[:] += sums[:, bounds.AHEAD, GROWTH]
        self._record_verdict()
        if self.verdict:
            self._review_verdict()
