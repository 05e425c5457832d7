"""Adaptive greedy (Golovin and Krause), BatchGreedy and non-adaptive greedy (Chen, chapter 6).

They are one rule, used with batches of one, of several and of everything.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Choice, Name, Result
from nextbest.core.errors import InputError, listing, show
from nextbest.core.kernels import Floats
from nextbest.core.saving import stored
from nextbest.greedy.batch import Batch, Pick, lazy_picks
from nextbest.greedy.items import Items
from nextbest.greedy.objective import Objective, plain_outcome
from nextbest.greedy.selector import Costs, Progress, Selector


class LazySelector(Selector):
    """A selector for gains that never grow, which carries their bounds from batch to batch."""

    def _clear(self) -> None:
        super()._clear()
        self._bounds = np.full(len(self._items), np.inf)
        self._scored: dict[int, float] = {}  # Gains with nothing pending, since the last outcome.

    @abstractmethod
    def _gain(self, item: int, pending: list[int]) -> float:
        """The expected gain of an item on top of those that are pending."""

    def _picks(self, batch: Batch) -> Iterator[Pick]:
        # A gain on top of pending items averages over their outcomes. The real outcomes may leave
        # more to gain than that, so only gains with nothing pending are kept as bounds.
        def gain(item: int) -> float:
            if batch.pending:
                return self._gain(item, batch.pending)
            if item not in self._scored:
                self._scored[item] = self._gain(item, [])
            return self._scored[item]

        return lazy_picks(batch, gain, self._bounds)

    def _useful(self, batch: Batch) -> bool:
        return next(self._picks(batch), None) is not None

    def _open(self, id: str, pick: Pick) -> Choice:
        if not self._asked:  # Kept on asking, not on scoring: reading the status changes nothing.
            self._bounds[list(self._scored)] = list(self._scored.values())
        return super()._open(id, pick)

    def _record(self, item: int, outcome: Any) -> None:
        self._scored = {}
        super()._record(item, outcome)

    def _resume_bounds(self, bounds: Floats) -> None:
        self._bounds = stored("bounds", bounds, np.float64, (len(self._items),))


class GreedyResult(Result, frozen=True, kw_only=True):
    """`best` lists the items observed, in order. The status is "sure" once the quota is reached."""

    value: float
    cost: float

    def __str__(self) -> str:
        picked = listing(self.best) or "nothing"
        return f"{self.status}: value {self.value:.6g} at cost {self.cost:.6g} from {picked}"


class _State(msgspec.Struct):
    items: list[Name]
    lazy: bool
    bounds: Floats
    progress: Progress


class Greedy(LazySelector):
    """Picks the items of your own objective by expected gain per cost.

    Args:
        objective: See `Objective`. Pass it again on loading: `load(path, objective=mine)`.
        costs: A mapping from item to cost, or a list. The default is 1 each.
        budget: The most to spend.
        quota: The value at which to stop.
        lazy: False scores every item at every step, for an objective whose gains can grow.
    """

    _kind = "greedy"
    _state_type = _State

    def __init__(
        self,
        objective: Objective,
        *,
        costs: Costs = None,
        budget: float | None = None,
        quota: float | None = None,
        lazy: bool = True,
    ) -> None:
        if not all(hasattr(objective, each) for each in ("items", "value", "gain")):
            raise InputError(f"an objective needs items, value and gain, unlike {show(objective)}")
        self._objective, self._lazy = objective, values.flag("lazy", lazy)
        self._known: dict[Name, Any] = {}
        super().__init__(
            Items("item", values.names("items", objective.items)), costs, budget, quota, 0
        )

    def result(self) -> GreedyResult:
        """What was picked, and what it is worth."""
        picked, value = list(self._known), self._value()
        return GreedyResult(status=self._status(), best=picked, value=value, cost=self._spent)

    def _outcome(self, outcome: Any) -> Any:
        return plain_outcome(outcome)

    def _learn(self, item: int, outcome: Any) -> None:
        self._known[self._items.names[item]] = outcome

    def _value(self) -> float:
        return values.number("the value", self._objective.value(MappingProxyType(self._known)))

    def _gain(self, item: int, pending: list[int]) -> float:
        names = self._items.names
        waiting = [names[each] for each in pending]
        gain = self._objective.gain(names[item], MappingProxyType(self._known), waiting)
        return values.number(f"the gain of {names[item]!r}", gain)

    def _picks(self, batch: Batch) -> Iterator[Pick]:
        if self._lazy:
            yield from super()._picks(batch)
            return
        unknown = np.full(len(self._items), np.inf)
        while pick := next(
            lazy_picks(batch, lambda at: self._gain(at, batch.pending), unknown), None
        ):
            yield pick

    def _state(self) -> _State:
        return _State(list(self._items.names), self._lazy, self._bounds, self._progress())

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        if "objective" not in parts:
            raise InputError("it needs your objective again: load(path, objective=...)")
        greedy = cls(parts["objective"], lazy=state.lazy)
        if list(greedy._items.names) != state.items:
            raise InputError("the objective does not have the items that were saved")
        greedy._resume(state.progress)
        greedy._resume_bounds(state.bounds)
        return greedy
