"""Estimates that take too long for a status: a bandit's lift, and an experiment's time left."""

from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from operator import itemgetter

import msgspec
import numpy as np

from nextbest.offline import Estimator
from nextbest.service.export import Scope, settled
from nextbest.service.jobs import BanditJob, ExperimentJob
from nextbest.service.project import Turn
from nextbest.store import Database

_CONFIDENCE = 0.95
_EVENTS = 20_000  # How far back the lift looks, before the asks that may still be open.
_LEAST_SECONDS = 60  # Of traffic, before its rate is worth quoting.


class Lift(msgspec.Struct):
    """Mean reward less that of uniform play, estimated from recent settled decisions."""

    estimate: float | None
    """null while too few decisions bear on it"""
    low: float
    high: float
    decisions: int
    confidence: float


class Outlook(msgspec.Struct):
    """Null is "no estimate yet". The time assumes that gaps and traffic stay as they are."""

    lift: Lift | None = None
    visitors_left: int | None = None
    seconds_left: float | None = None


def prepare(turn: Turn) -> Outlook | Callable[[Database], Outlook]:
    """The outlook or, where that is slow, what gives it in a worker."""
    turn.tick()
    if isinstance(turn.job, BanditJob):
        scope = Scope.of(turn)
        return partial(_lift, scope=scope, reward_range=turn.job.engine.reward_range)
    return _remaining(turn) if isinstance(turn.job, ExperimentJob) else Outlook()


def _remaining(turn: Turn) -> Outlook:
    visitors, spans = turn.job.engine.remaining(), [s for s in turn.figures.spans if s.seq]
    if visitors is None or not spans or spans[-1].at - spans[0].at < _LEAST_SECONDS:
        return Outlook(visitors_left=visitors)
    # A period is told at its end, so the first span only marks the start.
    rate = sum(span.asks for span in spans[1:]) / (turn.now - spans[0].at)
    return Outlook(visitors_left=visitors, seconds_left=visitors / rate if rate > 0 else None)


def _lift(database: Database, scope: Scope, reward_range: tuple[float, float]) -> Outlook:
    with database.open() as log:
        start = max(log.last_before(scope.project, scope.closed_before) - _EVENTS, 0)
        asks = groupby(islice(settled(log, scope, start), _EVENTS), itemgetter("id"))
        # The items of a slate are not independent, so each slate gives one, by turns.
        slates = (list(items) for _, items in asks)
        rows = [
            (row["reward"], row["probability"], row["least_probability"], 1 / len(row["actions"]))
            for row in (items[at % len(items)] for at, items in enumerate(slates))
        ]
    if not rows:
        return Outlook()
    rewards, chances, least, uniform = np.array(rows).T
    served, random = Estimator(reward_range), Estimator(reward_range)
    served.add(rewards, chances, chances, largest_weight=1)
    most = float((uniform / least).max()) if least.all() else None
    random.add(rewards, chances, uniform, largest_weight=most)
    ours, theirs = (each.estimate((1 + _CONFIDENCE) / 2) for each in (served, random))
    difference = None if ours.value is None or theirs.value is None else ours.value - theirs.value
    ends = ours.low - theirs.high, ours.high - theirs.low
    return Outlook(Lift(difference, *ends, len(rows), _CONFIDENCE))
