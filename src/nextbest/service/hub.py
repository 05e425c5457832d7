"""Group commit: requests that arrive together share one transaction, and wait for its commit.

The work is done on the event loop itself. A thread would have to win back the interpreter's lock
after every row that it wrote, while the web server goes on reading requests either way.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from nextbest.core.errors import InputError, UnknownIdError, show
from nextbest.service.apart import Workers
from nextbest.service.monitoring import Metrics
from nextbest.service.project import Project, Turn
from nextbest.store import Database, Log, UnavailableError

T = TypeVar("T")

_QUIET_PASSES, _MOST_PASSES = 2, 24  # Passes of the event loop during which a group gathers.
_REST = 0.5  # Seconds for which a failed database is left alone.

logger = logging.getLogger("nextbest")


class _Call(NamedTuple):
    work: Callable[[Turn], Any]
    keys: Collection[str]
    reply: "asyncio.Future[Any]"


class Hub:
    """The projects that this server has in memory, and the one way to change them."""

    def __init__(self, database: Database, folder: Path) -> None:
        self.database, self.metrics, self.workers = database, Metrics(), Workers()
        self.folder = folder
        """for temporary files"""
        self.projects: dict[str, Project] = {}
        """these hold only what is committed"""
        self.saving = asyncio.Lock()
        """held by the one fork at a time, which may take as much memory as its project"""
        self._waiting: defaultdict[str, list[_Call]] = defaultdict(list)
        self._arrivals = 0
        self._resting_until = 0.0

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Log]:
        """A transaction, refused at once while the database is known to be failing."""
        if time.monotonic() < self._resting_until:
            raise UnavailableError("the database failed a moment ago")
        try:
            with self.database.open(write=write) as log:
                yield log
        except UnavailableError as error:
            self._resting_until = time.monotonic() + _REST
            logger.error("the database is unavailable", extra={"cause": str(error)})
            raise

    def run(
        self, name: str, work: Callable[[Turn], T], keys: Collection[str] = ()
    ) -> "asyncio.Future[T]":
        """Do `work` on a project. Its result, or its `InputError`, comes only after the commit.

        `keys` are the ids whose history the work reads.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, -1, 0, 0)
        reply: asyncio.Future[T] = loop.create_future()
        self._waiting[name].append(_Call(work, keys, reply))
        self._arrivals += 1
        return reply

    def _gather(self, arrivals: int, quiet: int, passes: int) -> None:
        quiet = quiet + 1 if arrivals == self._arrivals else 0
        if quiet < _QUIET_PASSES and passes < _MOST_PASSES:
            asyncio.get_running_loop().call_soon(self._gather, self._arrivals, quiet, passes + 1)
            return
        group, self._waiting = self._waiting, defaultdict(list)
        self._settle(group)

    def _settle(self, group: dict[str, list[_Call]]) -> None:
        replies: list[tuple[_Call, Any]]
        try:
            replies = self._commit(group)
        except Exception as error:
            calls = [(name, call) for name in group for call in group[name]]
            if len(calls) > 1 and not isinstance(error, UnavailableError):
                half = len(calls) // 2  # A fault must fail only the request that caused it.
                for part in (calls[:half], calls[half:]):
                    smaller = defaultdict(list)
                    for name, call in part:
                        smaller[name].append(call)
                    self._settle(smaller)
                return
            replies = [(call, error) for _, call in calls]
        for call, value in replies:
            if not call.reply.done():
                failed = isinstance(value, Exception)
                (call.reply.set_exception if failed else call.reply.set_result)(value)

    def _commit(self, group: dict[str, list[_Call]]) -> list[tuple[_Call, Any]]:
        replies: list[tuple[_Call, Any]] = []
        # A project is out of `projects` until the commit, so after a failure it is loaded anew.
        turns: list[Turn] = []
        with self.metrics.commits.time(), self.open(write=True) as log:
            for name in sorted(group):
                turn = self._turn(log, name, {key for call in group[name] for key in call.keys})
                for call in group[name]:
                    try:
                        if turn is None:
                            raise UnknownIdError(f"there is no project named {show(name)}")
                        replies.append((call, call.work(turn)))
                    except InputError as error:
                        replies.append((call, error))
                if turn is not None:
                    turn.finish()
                    turns.append(turn)
        for turn in turns:
            self.projects[turn.name] = turn.project
            if not turn.job.private:  # How many were told may be how many converted.
                self.metrics.count(turn.name, turn.new)
        return replies

    def _turn(self, log: Log, name: str, keys: Collection[str]) -> Turn | None:
        head, project = log.lock(name), self.projects.pop(name, None)
        if head is None:
            return None
        try:
            if project is None or not project.follow(log, head):
                project = Project.load(log, head)
        except InputError as error:  # No fault of the request that is waiting.
            raise RuntimeError(f"project {name!r} cannot be rebuilt: {error}") from error
        return Turn(log, head, project, keys)
