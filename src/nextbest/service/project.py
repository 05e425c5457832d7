"""A project in memory: its snapshot plus the later events."""

import time
from collections.abc import Collection
from typing import Any, Self, TypeVar

import msgspec

from nextbest.core.errors import InputError
from nextbest.service import events
from nextbest.service.figures import Figures
from nextbest.service.jobs import JOBS, Job
from nextbest.service.specs import Spec
from nextbest.store import Event, Head, Log

J = TypeVar("J", bound=Job)

# A snapshot is begun after this many events, or more for a state so large that writing it this
# often would outweigh the events themselves.
SNAPSHOT_EVENTS = 50_000
_BYTES_FOR_AN_EVENT = 400
_LULL_SECONDS = 0.2
_FEW_ASKS = 5_000  # So few expire at once in no time.


def read_spec(log: Log, project: int) -> Spec:
    """A project's settings."""
    spec: Spec = msgspec.json.decode(log.spec(project), type=Spec)
    return spec


class Project:
    """The state after the event `seq`."""

    def __init__(self, id: int, job: Job, figures: Figures, seq: int, size: int) -> None:
        self.id, self.job, self.figures, self.seq = id, job, figures, seq
        self.covered, self.size = seq, size
        self.wanted = 0
        """an event that this server is to cover with a snapshot"""
        self.asked_here = False
        self._time, self._advanced_at = 0.0, 0.0

    @classmethod
    def load(cls, log: Log, head: Head) -> Self:
        """Rebuild from the database."""
        spec, (seq, figures, engine) = read_spec(log, head.id), log.snapshot(head.id)
        kind = JOBS[type(spec)]
        job = kind(spec, kind.saved.from_bytes(engine))
        project = cls(head.id, job, msgspec.json.decode(figures, type=Figures), seq, len(engine))
        if not project.follow(log, head):
            raise RuntimeError(f"the log of project {head.name!r} has a gap after {project.seq}")
        if project.seq - seq >= project.interval:
            project.wanted = project.seq
        return project

    @property
    def interval(self) -> int:
        """The events between snapshots."""
        return max(SNAPSHOT_EVENTS, self.size // _BYTES_FOR_AN_EVENT)

    @property
    def wants_snapshot(self) -> bool:
        """Whether this server is to write one."""
        return self.wanted > self.covered

    def is_behind(self) -> bool:
        """Whether many windows may have closed since time last passed."""
        figures, window = self.figures, self.job.window
        if not window or figures.counts.get("ask", 0) <= _FEW_ASKS:
            return False
        lull = time.monotonic() - self._advanced_at
        closing = figures.spans[0].at - lull < self._time - window <= figures.last_ask_at
        return closing and lull > _LULL_SECONDS

    def follow(self, log: Log, head: Head) -> bool:
        """Apply what other servers have logged. If that cannot be done, `load` it again."""
        if head.id != self.id:
            return False
        if head.seq > self.seq:
            self.covered = log.covered(self.id)
            if self.covered - self.seq > self.interval:
                return False
            for _, seq, kind, key, at, data in log.after(self.id, self.seq):
                if seq != self.seq + 1 or kind in events.RELOADS:
                    return False
                body = events.decode(kind, data)
                self.advance(at)
                self.job.replay(kind, key, at, body)
                self.figures.count(seq, kind, at, body, self.job.by_action)
                self.seq = seq
        return head.seq == self.seq

    def advance(self, at: float) -> None:
        """Let time pass. An engine's own time starts with its first visitor."""
        self._time, self._advanced_at = at, time.monotonic()
        if self.figures.spans:
            self.job.advance(at)

    def save(self, log: Log) -> None:
        """Replace the snapshot with the present state, at once."""
        engine = self.job.engine.to_bytes()
        log.save_snapshot(self.id, self.seq, events.encode(self.figures), engine)
        self.covered, self.size = self.seq, len(engine)


class Turn:
    """A locked project within one transaction, and the events that it gains there."""

    def __init__(self, log: Log, head: Head, project: Project, keys: Collection[str]) -> None:
        self.log, self.name, self.project = log, head.name, project
        self.figures, self.new = project.figures, list[Event]()
        self.now = max(head.now, self.figures.last_at)
        self.history = log.about(project.id, keys)
        """the events of each id that this transaction's requests name"""
        self._noise, self._reloads = self.job.noise(), False
        project.advance(self.now)

    @property
    def job(self) -> Job:
        return self.project.job

    def job_as(self, kind: type[J]) -> J:
        """The job, for a request that only one kind of project takes."""
        if not isinstance(self.job, kind):
            raise InputError(f"only {kind.title} takes this request")
        return self.job

    def record(self, kind: str, key: str | None = None, body: Any = None) -> None:
        """Log what has just been done to the engine."""
        project = self.project
        project.seq += 1
        event = Event(project.id, project.seq, kind, key, self.now, events.encode(body))
        self.new.append(event)
        if key in self.history:
            self.history[key].append(event)
        self.figures.count(project.seq, kind, self.now, body, project.job.by_action)
        self._reloads = self._reloads or kind in events.RELOADS

    def tick(self) -> None:
        """Log the time, if any ask may have expired since the last event."""
        figures, window = self.figures, self.job.window
        if window and figures.spans:
            first, last = figures.spans[0].at + window, figures.last_ask_at + window
            if figures.last_at <= last and self.now > max(first, figures.last_at):
                self.record("tick")

    def finish(self) -> None:
        """Write the events, and a snapshot if they cannot be replayed. The caller commits."""
        project = self.project
        if self.job.noise() != self._noise:
            self.record("noise")
        if self.new:
            self.log.append(self.new)
            project.asked_here = project.asked_here or any(e.kind == "ask" for e in self.new)
            if self._reloads:
                project.save(self.log)
            # Of several servers, the one that ends an interval writes, and any if it has failed to.
            lag = project.seq - project.covered
            if lag - len(self.new) < project.interval <= lag or lag >= 2 * project.interval:
                project.wanted = project.wanted if project.wants_snapshot else project.seq
