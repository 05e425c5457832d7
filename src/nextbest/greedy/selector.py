"""The ask and tell loop of every job that picks items from a fixed set, alone or in batches."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice, takewhile
from typing import Any

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Choice, Name, Status
from nextbest.core.decision_tracker import DecisionTracker, given_id, new_id
from nextbest.core.engine import Engine
from nextbest.core.errors import ConflictError, InputError, show
from nextbest.core.kernels import Floats, Stream
from nextbest.core.saving import stored
from nextbest.core.streams import new_stream
from nextbest.greedy.batch import Batch, Pick
from nextbest.greedy.items import Items

Costs = Mapping[Any, float] | Sequence[float] | Floats | None

_ROUNDING = 1e-9  # Three costs of 0.1 fit a budget of 0.3.


class Progress(msgspec.Struct):
    """The part of a saved state that all selectors share."""

    costs: Floats
    budget: float | None
    quota: float | None
    stream: Stream
    sampling: Stream
    observed: list[tuple[Name, Any]]
    open: list[Choice]
    told: list[Choice]


class Selector(Engine):
    """Picks items until a budget is spent, a quota is reached or nothing more can be gained."""

    def __init__(
        self,
        items: Items,
        costs: Costs,
        budget: float | None,
        quota: float | None,
        seed: int | None,
    ) -> None:
        self._items, self._costs = items, items.costs(costs)
        self._budget = None if budget is None else values.number("budget", budget, 0)
        self._quota = None if quota is None else values.number("quota", quota, 0, open=True)
        self._initialize_rng(seed)
        self._sampling = new_stream(seed, 1)
        self._clear()

    def _clear(self) -> None:
        self._tracker: DecisionTracker[Choice, int] = DecisionTracker()
        self._asked: dict[int, str] = {}  # item -> the id of its open ask
        self._observed: dict[int, Any] = {}
        self._free = np.ones(len(self._items), np.bool_)
        self._spent = 0.0

    @abstractmethod
    def _outcome(self, outcome: Any) -> Any:
        """A checked outcome, in the one form that is compared and saved. Changes nothing."""

    @abstractmethod
    def _learn(self, item: int, outcome: Any) -> None:
        """Take in a checked outcome. Must not fail."""

    @abstractmethod
    def _picks(self, batch: Batch) -> Iterator[Pick]:
        """The items to add to a batch, best first."""

    def _value(self) -> float:
        """What the quota is compared with."""
        return 0.0

    def _useful(self, batch: Batch) -> bool:
        """Whether another item is worth asking about."""
        return bool(batch.free.any())

    def ask(self, *, id: str | int | None = None) -> Choice:
        """The next item. Without an `id`, an unanswered choice comes again before any new one."""
        if id is None and self._tracker.pending:
            return msgspec.structs.replace(
                next(iter(self._tracker.pending.values()))[0], probability=1.0
            )
        id = new_id() if id is None else given_id(id)
        if earlier := self._tracker.recall(id):
            return earlier
        for pick in self._fill(self._batch()):
            return self._open(id, pick)
        raise InputError("there is nothing left to ask: see result()")

    def ask_batch(
        self, size: int | None = None, *, budget: float | None = None, id: str | int | None = None
    ) -> list[Choice]:
        """Up to `size` new items that do not repeat each other or the unanswered ones.

        With no size this is the non-adaptive plan: all that the budget or the quota calls for.
        `budget` is the most that this one batch may cost.
        """
        size = len(self._items) if size is None else values.whole("size", size, 1)
        most = math.inf if budget is None else values.number("budget", budget, 0)
        id = new_id() if id is None else given_id(id)
        if earlier := list(takewhile(bool, (self._tracker.recall(f"{id}/{at}") for at in count()))):
            return earlier  # type: ignore[return-value]
        picks = self._plan(size, most)
        return [self._open(f"{id}/{at}", pick) for at, pick in enumerate(picks)]

    def tell(self, choice: Choice | str | int, outcome: Any, /) -> None:
        """What came of a choice. An identical repeat does nothing; a different one is an error."""
        outcome = self._outcome(outcome)
        if entry := self._tracker.find(choice, outcome):
            self._record(entry[1], outcome)

    def observe(self, item: Name, outcome: Any, /) -> None:
        """An outcome for an item by name, asked for or not. Its cost counts against the budget."""
        at, outcome = self._items.find(item), self._outcome(outcome)
        if at not in self._observed:
            self._record(at, outcome)
        elif self._observed[at] != outcome:
            raise ConflictError(
                f"{self._items.what} {show(item)} was already told {show(self._observed[at])}, "
                f"so it cannot be {show(outcome)}"
            )

    def reserve(self, item: Name, /) -> Choice:
        """Put an item of your own choosing among the unanswered ones, if it is not there yet."""
        at = self._items.find(item)
        if at in self._observed:
            raise ConflictError(f"{self._items.what} {show(item)} already has an outcome")
        if at in self._asked:
            return self._tracker.pending[self._asked[at]][0]
        return self._open(new_id(), Pick(at))

    @property
    def unanswered(self) -> list[Choice]:
        """The choices that wait for a `tell`, oldest first."""
        return [choice for choice, _ in self._tracker.pending.values()]

    @property
    def done(self) -> bool:
        """Whether the status is no longer "running"."""
        return self._status() != "running"

    def _status(self) -> Status:
        if self._shortfall() <= 0:
            return "sure"
        return "running" if self._asked or self._useful(self._batch()) else "unsure"

    def _shortfall(self) -> float:
        return math.inf if self._quota is None else self._quota * (1 - _ROUNDING) - self._value()

    def _batch(self, size: int = 1, most: float = math.inf) -> Batch:
        pending = list(self._asked)
        room = math.inf if self._budget is None else self._budget * (1 + _ROUNDING)
        room = min(room - self._spent - self._costs[pending].sum(), most * (1 + _ROUNDING))
        return Batch(size, pending, self._free, self._costs, room)

    def _fill(self, batch: Batch) -> Iterator[Pick]:
        """Picks until they are expected to reach the quota."""
        shortfall, picks = self._shortfall(), islice(self._picks(batch), batch.size)
        while shortfall > 0 and batch.free.any() and (pick := next(picks, None)):
            yield pick
            batch.add(pick.item)
            shortfall -= pick.gain

    def _plan(self, size: int, most: float) -> list[Pick]:
        batch, other = self._batch(size, most), self._batch(1, most)
        plan = list(self._fill(batch))
        if not batch.priced_out:
            return plan
        # A cheap item can use up the room for a dear one that is worth more than the whole plan.
        other.prices = np.ones_like(self._costs)
        plans = plan, list(self._fill(other))
        return max(plans, key=lambda picks: min(sum(p.gain for p in picks), self._shortfall()))

    def _open(self, id: str, pick: Pick) -> Choice:
        choice = Choice(id, self._items.names[pick.item], pick.probability)
        self._tracker.pending[id] = (choice, pick.item)
        self._asked[pick.item], self._free[pick.item] = id, False
        return choice

    def _record(self, item: int, outcome: Any) -> None:
        self._observed[item], self._free[item] = outcome, False
        self._spent += float(self._costs[item])
        if item in self._asked:
            self._tracker.complete(self._asked.pop(item), outcome)
        self._learn(item, outcome)

    def _seed(self, *key: int) -> list[int]:
        """A seed for Monte Carlo that depends on `key` alone, so that its draws need no saving."""
        return [*self._sampling.tolist(), *key]

    def _progress(self) -> Progress:
        return Progress(
            self._costs,
            self._budget,
            self._quota,
            self._stream,
            self._sampling,
            [(self._items.names[item], outcome) for item, outcome in self._observed.items()],
            self.unanswered,
            [choice for choice, _ in self._tracker.completed.values()],
        )

    def _resume(self, saved: Progress) -> None:
        """Replay saved progress, with every check that a caller's values would get."""
        costs = stored("costs", saved.costs, np.float64, (len(self._items),))
        Selector.__init__(self, self._items, costs, saved.budget, saved.quota, None)
        self._stream = stored("stream", saved.stream, np.uint64, (4,))
        self._sampling = stored("sampling", saved.sampling, np.uint64, (4,))
        for name, outcome in saved.observed:
            self.observe(name, outcome)
        for choice in saved.told:
            self._tracker.completed[choice.id] = (
                choice,
                self._observed[self._items.find(choice.action)],
            )
        for choice in saved.open:
            item = self._items.find(choice.action)
            if item in self._observed or item in self._asked:
                raise InputError(f"it asks about {show(choice.action)} twice")
            self._open(choice.id, Pick(item, probability=choice.probability))
