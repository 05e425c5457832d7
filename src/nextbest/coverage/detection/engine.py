"""Active detection as ask and tell (Chen, chapter 5)."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name, Result
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.coverage.detection.actdet import Cover
from nextbest.coverage.detection.boxes import Box
from nextbest.coverage.detection.graph import GraphState, VoteGraph
from nextbest.greedy.adaptive import LazySelector
from nextbest.greedy.batch import Batch, Pick
from nextbest.greedy.selector import Costs, Progress

_COPY = 0.24  # With less than this share of its votes left, a candidate repeats answered ones.


def _support(cover: Cover, candidate: int, prior: float) -> float:
    left, whole = cover.support(candidate)
    return left if left >= _COPY * whole else 0.0


def _actdet(cover: Cover, candidate: int, prior: float) -> float:
    confirmed, rejected = cover.gains(candidate)
    return prior * confirmed + (1 - prior) * rejected


METHODS = {"auto": _support, "actdet": _actdet}

_WORLDS = 8  # Guesses at the answers to unanswered candidates.
_KIND_PRIOR = 2  # Confirmations, and as many rejections, that every kind starts with.


class DetectionResult(Result, frozen=True, kw_only=True):
    """`best` lists the confirmed candidates. The status is "sure" at the quota.

    No status means that every object was found: the detector may have missed some.
    """

    rejected: int
    covered: float
    """the share of all vote weight that the answers have explained or discounted"""

    def __str__(self) -> str:
        return (
            f"{len(self.best):,} confirmed and {self.rejected:,} rejected, which covers "
            f"{self.covered:.0%} of the votes."
        )


class _State(msgspec.Struct):
    graph: GraphState
    method: str
    discount: float
    floor: float
    bounds: Floats
    progress: Progress


class Detection(LazySelector):
    """Picks the candidate to show next. Tell True if it is a new object, False, or None to skip.

    Args:
        graph: The candidates and their votes.
        method: "auto" asks about the candidate with the most support left, which finds objects
            soonest. "actdet" asks about the one expected to cover the most votes.
        discount: What a rejection multiplies similar votes by.
        floor: Stop when no candidate gains this share of the best gain at the start. The default
            is 0.1, or 0.01 for "actdet".
        quota: Stop when this share of the votes is covered.
    """

    _kind = "detection"
    _state_type = _State

    def __init__(
        self,
        graph: VoteGraph,
        *,
        method: str = "auto",
        discount: float = 0.5,
        floor: float | None = None,
        costs: Costs = None,
        budget: float | None = None,
        quota: float | None = None,
        seed: int | None = 0,
    ) -> None:
        if not isinstance(graph, VoteGraph):
            raise InputError(f"expected a VoteGraph, not {show(graph)}")
        self.graph, self._method = graph, values.pick("method", method, METHODS)
        self._discount = values.number("discount", discount, 0, 1)
        if floor is None:  # ActDet's gains span a wider range.
            floor = 0.01 if self._method is _actdet else 0.1
        self._floor = values.number("floor", floor, 0, 1)
        if quota is not None:
            values.number("quota", quota, 0, 1)
        super().__init__(graph.candidates, costs, budget, quota, seed)
        self._cover = Cover(graph.votes, self._discount)
        self._total = self._cover.totals()[1] or 1.0
        self._answers = np.full((2, graph.kinds.max() + 1), float(_KIND_PRIOR))  # no, yes
        self._guessed: tuple[list[int], list[Cover]] = [], []
        self._least = 0.0
        self._bounds = np.array([self._gain(at, []) for at in range(len(graph.candidates))])
        self._least = self._floor * self._bounds.max()

    def result(self) -> DetectionResult:
        """The confirmed candidates, in the order of their answers."""
        return DetectionResult(
            status=self._status(),
            best=self._confirmed(),
            rejected=sum(real is False for real in self._observed.values()),
            covered=self._value(),
        )

    def boxes(self) -> list[Box]:
        """The confirmed boxes, if the graph was made from boxes."""
        return [self.graph.boxes[name] for name in self._confirmed() if name in self.graph.boxes]

    def _confirmed(self) -> list[Name]:
        return [self._items.names[at] for at, real in self._observed.items() if real]

    def _outcome(self, outcome: Any) -> bool | None:
        return None if outcome is None else values.flag("an answer", outcome)

    def _learn(self, item: int, outcome: bool | None) -> None:
        if outcome is not None:
            self._cover.tell(item, outcome)
            self._answers[int(outcome), self.graph.kinds[item]] += 1
            self._guessed = [], []

    def _value(self) -> float:
        return max(0.0, 1 - self._cover.totals()[1] / self._total)

    def _picks(self, batch: Batch) -> Iterator[Pick]:
        # A kind's record can rise as well as fall, so it goes in the price and not in the bounds.
        batch.prices = (
            batch.prices * (self._answers.sum(axis=0) / self._answers[1])[self.graph.kinds]
        )
        return super()._picks(batch)

    def _gain(self, item: int, pending: list[int]) -> float:
        covers = self._worlds(pending) if pending else [self._cover]
        gain = sum(self._method(each, item, self.graph.priors[item]) for each in covers)
        share = float(gain) / len(covers) / self._total
        return share if share >= self._least else 0.0

    def _worlds(self, pending: list[int]) -> list[Cover]:
        """Covers in which the pending candidates are real about as often as their priors say."""
        guessed, covers = self._guessed
        if not covers or guessed != pending[: len(guessed)]:
            guessed, covers = [], [self._cover.copy() for _ in range(_WORLDS)]
        for item in pending[len(guessed) :]:
            draws = (np.random.default_rng(self._seed(item)).permutation(_WORLDS) + 0.5) / _WORLDS
            for cover, draw in zip(covers, draws, strict=True):
                cover.tell(item, draw < self.graph.priors[item])
        self._guessed = list(pending), covers
        return covers

    def _state(self) -> _State:
        method = next(name for name, each in METHODS.items() if each is self._method)
        return _State(
            self.graph._state, method, self._discount, self._floor, self._bounds, self._progress()
        )

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        graph = VoteGraph._restore(state.graph)
        job = cls(graph, method=state.method, discount=state.discount, floor=state.floor)
        job._resume(state.progress)
        job._resume_bounds(state.bounds)
        return job
