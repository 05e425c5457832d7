"""Slow work, done in other processes. On a thread it would hold the interpreter's lock."""

import asyncio
import gc
import multiprocessing
import os
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from nextbest.core.concurrency import fork_exact_copy
from nextbest.core.saving import Saveable

T = TypeVar("T")

_WORKERS = 4
_IDLE_SECONDS = 120  # After which the workers end, and their memory is free again.
_SAVING_SECONDS = 900


async def saved(engine: Saveable, folder: Path) -> IO[bytes]:
    """A nameless file in `folder`, with the engine as it is before anything else can run.

    A fork writes it. Of all ways to copy an engine, only that takes no time for each open ask.
    """
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (the caller closes it)
    try:
        if not hasattr(os, "fork"):
            file.write(engine.to_bytes())
        elif status := await _wait(fork_exact_copy() or _save(engine, file)):
            file.seek(0)
            cause = file.read(10_000).decode(errors="replace") if status == 1 else ""
            raise RuntimeError(f"the process that saves ended with status {status}\n{cause}")
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file


def _save(engine: Saveable, file: IO[bytes]) -> NoReturn:
    """The fork's whole life. It has only this thread, and must leave the server's things alone."""
    try:
        gc.disable()
        for number in (signal.SIGINT, signal.SIGTERM):  # The server ends it, or waits for it.
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(_SAVING_SECONDS)
        # The port and the database's connections must close when the server dies.
        os.closerange(0, file.fileno())
        os.closerange(file.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        file.write(engine.to_bytes())
        file.flush()
        os._exit(0)
    except BaseException:
        os.ftruncate(file.fileno(), 0)
        os.pwrite(file.fileno(), traceback.format_exc().encode(), 0)
    finally:
        os._exit(1)


async def _wait(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode((await asyncio.to_thread(os.waitpid, child, 0))[1])
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
        raise


class _Worker(SpawnProcess):
    """Told by its class from any other child of the server's process."""


class _Spawning(SpawnContext):
    Process = _Worker


class Workers:
    """Processes for work that needs nothing in the server's memory. They start when wanted."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._busy, self._used_at = 0, 0.0

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result are pickled."""
        pool = self._pool = self._pool or ProcessPoolExecutor(
            _WORKERS, _Spawning(), _serve_the_server
        )
        self._busy += 1
        try:
            return await asyncio.wrap_future(pool.submit(function, *arguments))
        except BrokenExecutor:  # One was killed, perhaps for its memory. The next call starts anew.
            self._pool = None if pool is self._pool else self._pool
            raise
        finally:
            self._busy, self._used_at = self._busy - 1, time.monotonic()

    def rest(self) -> None:
        """End the workers if they have long had nothing to do."""
        if self._pool and not self._busy and time.monotonic() - self._used_at > _IDLE_SECONDS:
            self._pool.shutdown(wait=False)
            self._pool = None

    def close(self) -> None:
        """End the workers now."""
        for child in multiprocessing.active_children():
            if isinstance(child, _Worker):
                child.kill()
        if self._pool:
            self._pool.shutdown()


def _serve_the_server() -> None:
    """A worker ends with the server, however that ends, and not at a signal meant for it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
