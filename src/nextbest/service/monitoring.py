"""Prometheus metrics, and logs as lines of JSON. Neither holds keys, contexts or outcomes."""

import json
import logging
from collections import Counter as Tally
from collections.abc import Sequence
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from nextbest.store import Event

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_USUAL = set(vars(logging.makeLogRecord({}))) | {"message"}


class Metrics:
    """What this one server has done since it started."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "nextbest_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.commits = Histogram(
            "nextbest_commit_seconds", "Time for one group.", buckets=_SECONDS, registry=registry
        )
        self._events = Counter(
            "nextbest_events", "Committed events.", ["project", "kind"], registry=registry
        )

    def count(self, project: str, committed: Sequence[Event]) -> None:
        """Count events by kind."""
        for kind, count in Tally(event.kind for event in committed).items():
            self._events.labels(project, kind).inc(count)


class JsonLines(logging.Formatter):
    """A record as one line, with whatever was passed as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        line |= {key: value for key, value in vars(record).items() if key not in _USUAL}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
