"""The mutable state of a `Client`. Threads share it, and each process has its own."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx

MAX_PENDING_WITHDRAWALS = 100_000


class ConnectionPool:
    """Keep-alive connections, each lent to one thread at a time.

    An `httpx.Client` is never shared between threads, because its pool can close a connection
    that it has just assigned to another thread.
    """

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = options | {"verify": httpx.create_ssl_context()}
        self._lock = threading.Lock()
        self._idle = [httpx.Client(**self._options)]
        self._is_closed = False

    @contextmanager
    def acquire(self) -> Iterator[httpx.Client]:
        """Lend the most recently used connection, or a new one if all are in use."""
        with self._lock:
            connection = self._idle.pop() if self._idle else None
        connection = connection or httpx.Client(**self._options)
        try:
            yield connection
        finally:
            with self._lock:
                self._idle.append(connection)
            if self._is_closed:
                self.close()

    def close(self) -> None:
        """Close the idle connections now, and each of the others when its request ends."""
        with self._lock:
            self._is_closed = True
            connections, self._idle = self._idle, []
        for connection in connections:
            connection.close()


class AskKey(NamedTuple):
    """Identifies an ask among those of all projects."""

    project_path: str
    id: str


class WithdrawalQueue:
    """Asks that the service may have logged although their action was never shown.

    An ask is `in` the queue until its withdrawal is confirmed, so that no thread tells it while
    the withdrawal is in flight. `inherited` asks are also `in` it, but the parent sends those.
    """

    def __init__(self, inherited: Iterable[AskKey] = ()) -> None:
        self._lock = threading.Lock()
        self._unconfirmed = set(inherited)
        self._unsent: OrderedDict[AskKey, None] = OrderedDict()

    def __contains__(self, ask: AskKey) -> bool:
        return ask in self._unconfirmed

    def create_child_queue(self) -> "WithdrawalQueue":
        """Return the queue for a forked process. The lock, which may be held, is not taken."""
        return WithdrawalQueue(self._unconfirmed.copy())

    def add(self, asks: Iterable[AskKey]) -> None:
        """Schedule withdrawals."""
        with self._lock:
            for ask in asks:
                if len(self._unsent) < MAX_PENDING_WITHDRAWALS:
                    self._unconfirmed.add(ask)
                    self._unsent[ask] = None

    def remove(self, asks: Iterable[AskKey]) -> set[AskKey]:
        """Cancel the withdrawals of `asks`, and return those that had one."""
        with self._lock:
            removed = self._unconfirmed.intersection(asks)
            self._unconfirmed -= removed
            for ask in removed:
                self._unsent.pop(ask, None)
        return removed

    def flush(self, send: Callable[[AskKey], None], max_count: int) -> None:
        """Send up to `max_count` withdrawals, oldest first. If `send` raises, its ask is kept."""
        for _ in range(max_count):
            with self._lock:
                if not self._unsent:
                    return
                ask, _ = self._unsent.popitem(last=False)
            try:
                send(ask)
            except BaseException:
                with self._lock:
                    if ask in self._unconfirmed:
                        self._unsent[ask] = None
                raise
            self.remove([ask])


class ProcessState(NamedTuple):
    """What a forked process must not share with its parent."""

    connections: ConnectionPool
    withdrawals: WithdrawalQueue
    case_lock: "threading.Lock"
