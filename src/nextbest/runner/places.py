"""The three places where tasks run. Each yields (position, encoded result) as tasks finish."""

import re
import sys
from collections.abc import Callable, Generator, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from nextbest.core.errors import InputError, require, show
from nextbest.runner.pieces import encode

Function = Callable[[Any], Any]
Finished = Generator[tuple[int, bytes], None, None]

PATIENCE = 20.0  # Seconds to wait for a scheduler, and then for its first worker.
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})")

inside_task = ContextVar("inside_task", default=False)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Finding them takes milliseconds, so it is repeated only after more imports."""
    return import_module("threadpoolctl").ThreadpoolController()


def one_thread() -> Any:
    """Sums in BLAS depend on the number of threads, so every task gets the same number."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def work(function: Function, task: Any) -> bytes:
    """Run one task."""
    token = inside_task.set(True)
    try:
        return encode(function(task))
    finally:
        inside_task.reset(token)


def _work_elsewhere(function: Function, at: int, task: Any) -> tuple[int, bytes]:
    with one_thread():
        return at, work(function, task)


def on_cores(function: Function, tasks: Mapping[int, Any], workers: int) -> Finished:
    """In worker processes, which joblib keeps for the next call."""
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        yield from pool(delayed(_work_elsewhere)(function, *each) for each in tasks.items())
    except TerminatedWorkerError as error:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory: try fewer workers"
        ) from error


def checked_address(address: object) -> str:
    """A scheduler's address. Given none, Dask would start a cluster of its own."""
    match = _ADDRESS.fullmatch(address.strip()) if isinstance(address, str) else None
    if not match or not 0 < int(match["port"]) < 2**16:
        raise InputError(
            f"cluster must be a scheduler's address such as tcp://HOST:8786, not {show(address)}"
        )
    return match[0]


@cache
def _release() -> str:
    return str(import_module("importlib.metadata").version("nextbest"))


def _work_on_cluster(function: bytes, task: bytes, release: str) -> tuple[int, bytes]:
    """Each task unpacks a function of its own, since a worker's threads would share one."""
    if release != _release():
        raise InputError(f"a worker has nextbest {_release()}, and this machine has {release}")
    loads = require("cloudpickle", "cluster").loads
    return _work_elsewhere(loads(function), *loads(task))


def on_cluster(function: Function, tasks: Mapping[int, Any], address: str) -> Finished:
    """On a Dask cluster, whose scheduler gives a lost worker's tasks to the others."""
    distributed, dumps = require("distributed", "cluster"), require("cloudpickle", "cluster").dumps
    try:
        client = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address} ({error})") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise InputError(f"the Dask scheduler at {address} has no workers") from error
        # A task, unlike scattered data, is made again when the worker that holds it is lost.
        shared = client.submit(bytes, dumps(function), pure=False)
        futures = distributed.as_completed(
            [
                client.submit(_work_on_cluster, shared, dumps(each), _release(), pure=False)
                for each in tasks.items()
            ],
            loop=client.loop,
        )
        try:
            for future in futures:
                yield future.result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise InputError(f"the cluster at {address} failed: {error}") from error
