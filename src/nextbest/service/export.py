"""The log as Parquet. It is read a page at a time, on a thread, while the project goes on."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, Self

from nextbest.bandits import Bandit
from nextbest.bandits.packing import find_features
from nextbest.core.errors import InputError
from nextbest.offline import log_rows
from nextbest.offline.writing import write_table
from nextbest.service import events
from nextbest.service.events import Asked
from nextbest.service.jobs import BanditJob, choice_of
from nextbest.service.project import Turn
from nextbest.store import Database, Event, Log
from nextbest.tables import write_parquet

_PAGE = 2_000
_EVENT_TYPES = {"seq": int, "kind": str, "id": str, "at": float, "body": str}


class Scope(NamedTuple):
    """A project at one moment. Only a bandit has a `silence`, which is its default reward."""

    project: int
    seq: int
    closed_before: float
    silence: float | None

    @classmethod
    def of(cls, turn: Turn) -> Self:
        job = turn.job
        silence = job.engine.default_reward if isinstance(job, BanditJob) else None
        return cls(turn.project.id, turn.project.seq, turn.now - (job.window or 0), silence)


def write(database: Database, scope: Scope, what: str | None, file: BinaryIO) -> None:
    """Write a bandit's decisions, or any project's events."""
    if what == "decisions" and scope.silence is None:
        raise InputError("only a bandit has decisions to export: ask for its events")
    with database.open() as log:
        if what == "events" or scope.silence is None:
            rows = (
                dict(zip(_EVENT_TYPES, (*event[1:5], event.body.decode()), strict=True))
                for event in log.after(scope.project, 0)
            )
            write_parquet(file, _EVENT_TYPES, rows)
        else:
            write_table(file, settled(log, scope))


def settled(log: Log, scope: Scope, after: int = 0) -> Iterator[dict[str, Any]]:
    """Rows of an offline log, in the order of their asks, up to the first that awaits its reward.

    Going on past it would count the rewards that came early, and not the silences.
    """

    @lru_cache(16)
    def served(version: int) -> tuple[Any, float] | None:
        bandit = (data := log.model(scope.project, version)) and Bandit.from_bytes(data)
        return (bandit.actions, bandit.floor) if bandit else None

    for event, sequel in _asks(log, scope, after):
        if "withdraw" in sequel:
            continue
        if "tell" not in sequel and event.at >= scope.closed_before:
            return
        asked: Asked = events.decode("ask", event.body)
        if (model := served(asked.decision.model)) is None:  # Retention is part-way through.
            continue
        choice, request = choice_of(asked), asked.request
        slate = asked.decision.probabilities
        silence = [scope.silence] * len(slate) if slate else scope.silence
        reward = sequel["tell"].outcome if "tell" in sequel else silence
        actions = request.actions or model[0]
        if isinstance(actions, list):  # A name brings its usual features.
            actions = {name: find_features(model[0], name) for name in actions}
        yield from log_rows(choice, request.context, actions, reward, at=event.at, floor=model[1])


def _asks(log: Log, scope: Scope, after: int) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Each ask, with the body of its tell or withdrawal by kind."""
    asks = (event for event in log.after(scope.project, after) if event.kind == "ask")
    while page := list(islice(asks, _PAGE)):
        history = log.about(scope.project, {event.key or "" for event in page})
        for event in page:
            later = (each for each in history[event.key or ""] if each.seq > event.seq)
            bodies = {
                each.kind: events.decode(each.kind, each.body)
                for each in later
                if each.kind in ("tell", "withdraw")
            }
            yield event, {kind: body for kind, body in bodies.items() if body.ask == event.seq}
