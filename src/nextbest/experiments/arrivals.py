"""Visitors in the order of assignment, each waiting for one outcome.

A rule sees outcomes only in that order, so it cannot matter which kind is told sooner.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from itertools import chain

import msgspec

from nextbest.core.choice import Choice
from nextbest.core.decision_tracker import DecisionTracker
from nextbest.core.errors import InputError, UnknownIdError, show
from nextbest.core.limits import REMEMBERED_TELLS
from nextbest.experiments.rule import Rule
from nextbest.experiments.settings import Settings

# Without a stated window, silence is 0 once this many later asks are made...
PATIENCE = 100_000
# ...and this many times the longest delay that any outcome has had.
CAUTION = 10


class Visit(msgspec.Struct, array_like=True, gc=False):
    """One counted visitor. Outcomes are on the rules' scale."""

    id: str
    arm: int
    number: int
    at: float | None
    """the start of their window; None until the experiment receives a timestamp"""
    user: str | None
    outcome: float | None = None
    guard: float = 0.0
    silent: bool = False
    asks: int = 1
    """how many asks have shown them their arm, less those withdrawn"""
    is_burn_in: bool = False
    """assigned during `burn_in`, so neither queued nor counted"""


class Clock(msgspec.Struct, gc=False):
    """How far things have come, in asks and in the caller's time, and what went uncounted."""

    asks: int = 0
    enrolled: int = 0
    patience: int = PATIENCE
    start: float | None = None
    now: float = 0.0
    silent: int = 0
    late: int = 0
    repeats: int = 0
    presumed: bool = False
    """whether the evidence rests on silence that was timed by `patience`"""
    discard_count: int = 0
    """how often such a presumption proved wrong"""
    burn_in_visitors: int = 0


class SavedArrivals(msgspec.Struct):
    clock: Clock = msgspec.field(default_factory=Clock)
    queue: list[Visit] = []
    users: dict[str, int] = {}
    open: list[tuple[Choice, Visit | None]] = []
    spare: list[str] = []
    told: list[tuple[Choice, float | tuple[float, float]]] = []
    ask_users: dict[str, str | None] | None = None
    """the user of each remembered ask that had one; None where format 1 or 2 did not record it"""


class Arrivals:
    """The queue, each user's arm, and the tracker of asks."""

    def __init__(self, rule: Rule, settings: Settings, saved: SavedArrivals) -> None:
        self._rule, self._window, self._least = rule, settings.window, settings.min_duration
        self._burn_in = settings.burn_in or 0.0
        self._silence = settings.scale().inward(0.0)
        self._quiet_guard = settings.guardrail.scale().inward(0.0) if settings.guardrail else 0.0
        # Counting an outcome as soon as it is told would give away that it was told.
        self._early = not (rule.private and settings.window is not None)
        self._is_untimed = self._early and not self._least
        self.clock, self.users = saved.clock, saved.users
        self.queue, self._spare = deque(saved.queue), deque(saved.spare)
        self.waiting = {visit.user: visit for visit in self.queue if visit.user is not None}
        self.tracker: DecisionTracker[Choice, Visit | None] = DecisionTracker()
        queued = {visit.number: visit for visit in self.queue}
        self.tracker.restore_entries(
            ((choice, visit and queued.get(visit.number, visit)) for choice, visit in saved.open),
            saved.told,
        )
        ask_users = saved.ask_users
        self.ask_users = dict.fromkeys(self._iterate_ids()) if ask_users is None else ask_users
        self.max_ask_users = REMEMBERED_TELLS

    def saved(self) -> SavedArrivals:
        opened, told = list(self.tracker.pending.values()), list(self.tracker.completed.values())
        queue, spare = list(self.queue), list(self._spare)
        return SavedArrivals(
            self.clock, queue, self.users, opened, spare, told, self._get_ask_users()
        )

    def _iterate_ids(self) -> Iterator[str]:
        return chain(self.tracker.pending, self.tracker.completed)

    def _get_ask_users(self) -> dict[str, str | None]:
        """Return `ask_users` without the asks that the tracker has forgotten."""
        return {id: self.ask_users[id] for id in self._iterate_ids() if id in self.ask_users}

    def prune_ask_users(self) -> None:
        """Drop the users of forgotten asks, and set the size at which to do so again."""
        self.ask_users = self._get_ask_users()
        self.max_ask_users = 2 * len(self.ask_users) + REMEMBERED_TELLS

    def check(self, arms: int) -> None:
        """Refuse a loaded state that names an arm or a visitor that does not exist."""
        waiting = {id(visit) for visit in self.queue}
        for _, visit in self.tracker.pending.values():
            if (
                visit
                and visit.outcome is None
                and not visit.is_burn_in
                and id(visit) not in waiting
            ):
                raise InputError("its open asks are damaged")
        named = [*self.users.values(), *(visit.arm for visit in self.queue)]
        if named and not 0 <= min(named) <= max(named) < arms:
            raise InputError("its visitors are damaged")

    def set_aside(self, id: str) -> None:
        """Keep an open ask that nothing waits for, until newer ones push it out."""
        self._spare.append(id)
        if len(self._spare) > REMEMBERED_TELLS:
            oldest = self._spare.popleft()
            visit = self._enrolled(oldest)  # The id may have been used again since.
            if visit is None or visit.is_burn_in:
                self.tracker.pending.pop(oldest, None)

    def withdraw(self, id: str) -> None:
        """Forget an open ask, and its visitor if they had no other."""
        visit = self._open_visit(id)
        del self.tracker.pending[id]
        if visit is None or visit.outcome is not None:
            return
        visit.asks -= 1
        if visit.is_burn_in:  # A user keeps the arm, which a later ask may have shown.
            self.clock.burn_in_visitors -= 1
        elif not visit.asks:
            del self.queue[place := self._place(visit)]
            self.clock.enrolled -= 1
            if visit.user is not None:
                del self.users[visit.user], self.waiting[visit.user]
            self._rule.withdraw(place, visit.arm)
            self.release()

    def overrule(self, choice: Choice, arm: int) -> None:
        """Put a logged choice in the place of an open ask."""
        self.tracker.pending[choice.id] = (choice, self._open_visit(choice.id))
        if visit := self._enrolled(choice.id):
            if not visit.is_burn_in:
                self._rule.overrule(self._place(visit), visit.arm, arm, choice.probability)
            visit.arm = arm
            if visit.user is not None:
                self.users[visit.user] = arm

    def _open_visit(self, id: str) -> Visit | None:
        entry = self.tracker.pending.get(id)
        if entry is None or (entry[1] and entry[1].id == id and entry[1].outcome is not None):
            raise UnknownIdError(f"ask {show(id)} is not open: it was never made, or is counted")
        return entry[1]

    def _enrolled(self, id: str) -> Visit | None:
        """The visitor whom an open ask enrolled, if they still wait for an outcome."""
        visit = self.tracker.pending.get(id, (None, None))[1]
        return visit if visit and visit.id == id and visit.outcome is None else None

    def _place(self, visit: Visit) -> int:
        """Where a waiting visitor is in the queue. A long queue is slow to search."""
        return bisect_left(self.queue, visit.number, key=lambda each: each.number)

    def advance(self, now: float) -> None:
        """Move time on. It never moves back."""
        clock = self.clock
        if clock.start is None:
            clock.start = clock.now = now
        clock.now = max(clock.now, now)
        for visit in reversed(self.queue):
            if visit.at is not None:
                break
            visit.at = clock.now
        self.release()

    def is_in_burn_in(self, now: float) -> bool:
        """Return whether a visitor or a period at this time falls within `burn_in`."""
        start = now if self.clock.start is None else self.clock.start
        return max(now - start, 0.0) < self._burn_in

    def add_burn_in_visit(self, id: str, arm: int, user: str | None, now: float) -> Visit:
        """Return the visit of a new visitor who keeps their arm but is never counted."""
        self.advance(now)
        self.set_aside(id)
        self.clock.burn_in_visitors += 1
        if user is not None:
            self.users[user] = arm
        return Visit(id, arm, self.clock.asks, now, user, is_burn_in=True)

    def ripe(self, at: float | None) -> bool:
        """Whether the data from the end of `burn_in` up to this time spans `min_duration`."""
        start = self.clock.start
        if not self._least or start is None or at is None:
            return not self._least
        return at - start >= self._burn_in + self._least

    def record(self, visit: Visit, outcome: float, guard: float) -> None:
        """Give a visitor their outcome, unless they have one."""
        if visit.is_burn_in:
            return
        clock = self.clock
        timeout = CAUTION * (clock.asks - visit.number)
        if timeout > clock.patience and (self._window is None or visit.at is None):
            clock.patience = timeout
        if visit.outcome is None:
            visit.outcome, visit.guard = outcome, guard
            if self._is_untimed and len(self.queue) == 1 and visit.asks == 1:
                # The common case of `release`, in which no other visitor or ask is involved.
                if visit.user is not None:
                    del self.waiting[visit.user]
                self._rule.observe(self.queue.pop().arm, outcome, guard, True)
            else:
                self.release()
        elif not visit.silent:
            clock.repeats += 1
        elif (outcome, guard) != (visit.outcome, visit.guard):
            clock.late += 1
            # Without a window, the outcome was only presumed to be 0, and wrongly.
            if clock.presumed and (self._window is None or visit.at is None):
                clock.presumed = False
                clock.discard_count += 1
                self._rule.discard_evidence()
                if self._rule.can_restart:  # The silent visitors were discarded with the rest.
                    clock.silent = 0

    def release(self) -> None:
        """Pass on each outcome that no earlier visitor's is holding up."""
        queue, clock, window = self.queue, self.clock, self._window
        while queue:
            visit = queue[0]
            outcome = visit.outcome
            if outcome is None or not self._early:
                if window is None or visit.at is None:
                    if clock.asks - visit.number <= clock.patience:
                        return
                    clock.presumed = True
                elif clock.now - visit.at <= window:
                    return
                if outcome is None:
                    outcome = visit.outcome = self._silence
                    visit.guard, visit.silent = self._quiet_guard, True
                    clock.silent += 1
            queue.popleft()
            if visit.id in self.tracker.pending:
                self.set_aside(visit.id)
            if visit.user is not None:
                del self.waiting[visit.user]
            ripe = not self._least or self.ripe(visit.at)
            self._rule.observe(visit.arm, outcome, visit.guard, ripe)
