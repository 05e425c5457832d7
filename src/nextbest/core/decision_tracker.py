"""The lifecycle of a decision: pending, then completed by an outcome or by expiry."""

import os
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable
from datetime import timedelta
from itertools import count
from typing import Any, Generic, Protocol, TypeVar

from nextbest.core.choice import Choice
from nextbest.core.errors import ConflictError, InputError, UnknownIdError, show
from nextbest.core.limits import REMEMBERED_TELLS
from nextbest.core.values import duration, name


class Timestamped(Protocol):
    """A payload with the start of its window, which is None until a timestamp is received."""

    timestamp: float | None


C = TypeVar("C", bound=Choice)
P = TypeVar("P")
T = TypeVar("T", bound=Timestamped)

_serial = count()
_prefix = ""


def _new_prefix() -> None:
    global _prefix
    _prefix = os.urandom(10).hex() + "-"


_new_prefix()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_prefix)


def new_id() -> str:
    """An id that no other call returns, whatever the seed or process. It is not a secret."""
    return f"{_prefix}{next(_serial)}"


def given_id(id: object) -> str:
    """A caller's own id as text, so that 7 and "7" are one id."""
    text = str(name("id", id))
    if not text:
        raise InputError("id must not be empty")
    return text


def get_decision_id(choice: Choice | str | int) -> str:
    """Return the id of a choice, or a caller's id as text."""
    return choice.id if isinstance(choice, Choice) else given_id(choice)


def make_reused_id_error(id: str, parameter: str) -> ConflictError:
    """Return the error for an ask that repeats `id` with another value of `parameter`."""
    return ConflictError(
        f"ask {show(id)} was already made with another value of {parameter}: a retry must repeat "
        "the request, and a new ask needs a new id"
    )


class DecisionTracker(Generic[C, P]):
    """Pending asks, each with the payload its `tell` will need, and the latest outcomes.

    Both mappings run from oldest to newest. An id that has left `completed` is unknown, so it is
    never counted twice.
    """

    __slots__ = ("completed", "pending")

    def __init__(self) -> None:
        self.pending: OrderedDict[str, tuple[C, P]] = OrderedDict()
        self.completed: OrderedDict[str, tuple[C, Any]] = OrderedDict()

    def recall(self, id: str) -> C | None:
        """Return the choice already made under this id, if any."""
        entry = self.pending.get(id) or self.completed.get(id)
        return entry[0] if entry else None

    def get_pending(self, choice: Choice | str | int) -> tuple[C, P]:
        """Return a pending ask and its payload, or raise `UnknownIdError`."""
        entry = self.pending.get(id := get_decision_id(choice))
        if entry is None:
            raise UnknownIdError(f"no open ask has the id {show(id)}")
        return entry

    def find(self, choice: Choice | str | int, outcome: object) -> tuple[C, P] | None:
        """Return the pending ask that `outcome` answers, or None for an identical repeat."""
        id = choice.id if isinstance(choice, Choice) else given_id(choice)
        entry = self.pending.get(id)
        if entry is not None:
            return entry
        if id not in self.completed:
            raise UnknownIdError(f"no ask has the id {show(id)}: it was never made, or is too old")
        earlier = self.completed[id][1]
        if earlier != outcome:
            raise ConflictError(
                f"ask {show(id)} was already told {show(earlier)}, so it cannot be {show(outcome)}"
            )
        return None

    def complete(self, id: str, outcome: object) -> None:
        """Record the outcome of a pending ask."""
        completed = self.completed
        completed[id] = (self.pending.pop(id)[0], outcome)
        if len(completed) > REMEMBERED_TELLS:
            completed.popitem(False)

    def restore_entries(
        self, pending: Iterable[tuple[C, P]], completed: Iterable[tuple[C, Any]]
    ) -> None:
        """Add saved entries, each from oldest to newest."""
        self.pending.update((entry[0].id, entry) for entry in pending)
        self.completed.update((entry[0].id, entry) for entry in completed)


class TimedDecisionTracker(DecisionTracker[C, T], ABC):
    """A tracker whose asks expire, oldest first, after `window` seconds or beyond `capacity`."""

    __slots__ = ("capacity", "expired_count", "window")

    def __init__(self, window: float | timedelta | None, capacity: int) -> None:
        super().__init__()
        self.window = None if window is None else duration("window", window)
        self.capacity = capacity
        self.expired_count = 0

    @abstractmethod
    def complete_unanswered(self, choice: C, payload: T) -> None:
        """Complete an expired ask with the engine's default outcome."""

    def add(self, choice: C, payload: T) -> None:
        """Track a new ask, after advancing the time to its timestamp."""
        if payload.timestamp is not None:
            self.advance(payload.timestamp)
        self.pending[choice.id] = (choice, payload)
        if len(self.pending) > self.capacity:
            self.expire_oldest()

    def advance(self, timestamp: float) -> None:
        """Start the windows of asks without a timestamp, and expire the asks that timed out."""
        pending, window = self.pending, self.window
        if window is None or not pending:
            return
        for id in reversed(pending):
            if (payload := pending[id][1]).timestamp is not None:
                break
            payload.timestamp = timestamp
        while pending:
            choice, payload = pending[next(iter(pending))]
            if payload.timestamp is not None and timestamp - payload.timestamp <= window:
                break
            self.complete_unanswered(choice, payload)
            self.expired_count += 1

    def expire_oldest(self) -> None:
        """Expire the oldest pending ask."""
        self.complete_unanswered(*next(iter(self.pending.values())))
        self.expired_count += 1
