"""A project's counts and its history in outline, which follow from its events alone."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

_MOST_SPANS = 120
_SHARES_KEPT = 50  # Arms, in one span.


class Span(msgspec.Struct, array_like=True):
    """A run of asks, from the event `seq` on. An outcome goes to the span of its ask."""

    seq: int
    at: float
    asks: int = 0
    told: int = 0
    reward: float = 0.0
    actions: dict[str, int] = {}

    def joined(self, later: "Span") -> "Span":
        actions = dict((Counter(self.actions) + Counter(later.actions)).most_common(_SHARES_KEPT))
        sums = self.asks + later.asks, self.told + later.told, self.reward + later.reward
        return Span(self.seq, self.at, *sums, actions)


class Figures(msgspec.Struct):
    """Spans are joined in pairs as they pile up, so the size is bounded."""

    counts: dict[str, int] = {}
    version: int = 1
    learned: bool = False
    """whether the engine has changed since `version` was stored"""
    last_at: float = 0.0
    last_ask_at: float = 0.0
    span_size: int = 10
    spans: list[Span] = []

    def count(self, seq: int, kind: str, at: float, body: Any, by_action: bool) -> None:
        """Take in one event."""
        self.counts[kind] = self.counts.get(kind, 0) + 1
        self.last_at = at
        if kind == "ask":
            self.learned, self.last_ask_at = True, at
            self._add(seq, at, body.decision.action if by_action else None, 1)
        elif kind == "tell":
            self.learned, span = True, self._span_of(body.ask)
            span.told += 1
            span.reward += body.outcome if type(body.outcome) is float else _mean(body.outcome)
        elif kind == "withdraw" and body.ask is not None:
            self._span_of(body.ask).asks -= 1
        elif kind == "period":
            self.add_period(seq, at, body.visitors.items())
        elif kind == "resolve":
            self.learned = True
        elif kind in ("version", "deploy"):
            self.version, self.learned = body, False

    def add_period(self, seq: int, at: float, visitors: Iterable[tuple[Any, float]]) -> None:
        """Take in each arm's visitors. A period from before the project began has `seq` 0."""
        for place, (arm, count) in enumerate(visitors):
            self._add(seq, at, arm, int(count), may_split=not place)

    def _add(self, seq: int, at: float, action: Any, asks: int, may_split: bool = True) -> None:
        if not self.spans or (may_split and self.spans[-1].asks >= self.span_size):
            if len(self.spans) == _MOST_SPANS:
                self.spans = list(map(Span.joined, self.spans[::2], self.spans[1::2]))
                self.span_size *= 2
            self.spans.append(Span(seq, at))
        span = self.spans[-1]
        span.asks += asks
        if action is not None:
            span.actions[str(action)] = span.actions.get(str(action), 0) + asks

    def _span_of(self, seq: int) -> Span:
        spans = self.spans
        return spans[-1 if seq >= spans[-1].seq else bisect(spans, seq, key=lambda s: s.seq) - 1]


def _mean(outcome: Any) -> float:
    """A slate's mean reward. A front page keeps its own count of clicks."""
    return sum(outcome) / len(outcome) if isinstance(outcome, list) else 0.0
