"""The map itself: what is already done, and where the rest should run."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from typing import Any

from nextbest.core import values
from nextbest.core.errors import InputError
from nextbest.core.files import PathLike, as_path
from nextbest.core.limits import Limit
from nextbest.runner import pieces, places
from nextbest.runner.places import Finished, Function

Progress = Callable[[int, int], None]

WORKERS = Limit(1_024, "worker processes")
WORTH_STARTING = 6.0  # Seconds of work. Starting processes and loading kernels takes about two.
_SPANS = 256


def spans(count: int, start: int = 0) -> list[tuple[int, int]]:
    """`count` numbered runs as (first, last + 1), in few enough tasks to cost little to send."""
    size, end = -(-count // _SPANS), start + count
    return [(first, min(first + size, end)) for first in range(start, end, size)]


class Runner:
    """Runs independent tasks. Where they run never changes their results.

    Args:
        cluster: The address of a Dask scheduler.
        workers: How many local processes to use. By default, work that is done within seconds
            stays in this process, and longer work takes all cores.
        resume: A folder in which to keep finished tasks, so that they need not run again.
    """

    def __init__(
        self,
        cluster: str | None = None,
        *,
        workers: int | None = None,
        resume: PathLike | None = None,
    ) -> None:
        if cluster is not None and workers is not None:
            raise InputError("workers is for this machine's cores: leave it out with a cluster")
        self.cluster = None if cluster is None else places.checked_address(cluster)
        self.workers = None if workers is None else values.whole("workers", workers, 1)
        self.resume = None if resume is None else as_path(resume)
        WORKERS.check(self.workers or 0)

    def map(
        self,
        function: Function,
        tasks: Iterable[Any],
        *,
        seconds: float = 0.0,
        cores: int = WORKERS.most,
        progress: Progress | None = None,
    ) -> list[Any]:
        """`function(task)` for each task, in order.

        Args:
            function: It must take any randomness from a seed in the task, and return plain values
                and arrays. Tuples come back as lists.
            seconds: A rough guess at one task's time, if it is long.
            cores: The most that it takes unasked, where each process needs much memory.
            progress: Called with (done, total).
        """
        tasks = list(tasks)
        kept = self.resume and pieces.Pieces(self.resume, function, tasks)
        found = {at: data for at in range(len(tasks)) if kept and (data := kept.read(at))}
        left = {at: task for at, task in enumerate(tasks) if at not in found}
        report = progress or (lambda done, total: None)
        report(len(found), len(tasks))
        with closing(self._finished(function, left, seconds, cores)) as finished:
            for at, data in finished:
                found[at] = data
                if kept:
                    kept.write(at, data)
                report(len(found), len(tasks))
        return [pieces.decode(found.pop(at)) for at in range(len(tasks))]

    def discard(self) -> None:
        """Delete the finished tasks that were kept."""
        if self.resume:
            pieces.discard(self.resume)

    def _finished(
        self, function: Function, left: dict[int, Any], seconds: float, cores: int
    ) -> Finished:
        if self.cluster and left:
            yield from places.on_cluster(function, left, self.cluster)
            return
        nested, spent = places.inside_task.get(), 0.0
        with nullcontext() if nested else places.one_thread():
            for done, at in enumerate(list(left)):
                if not nested and (workers := self._processes(len(left), seconds, cores)) > 1:
                    yield from places.on_cores(function, left, workers)
                    return
                start = time.perf_counter()
                data = places.work(function, left.pop(at))
                if done:  # The first task also loads or compiles kernels.
                    spent += time.perf_counter() - start
                    seconds = spent / done
                yield at, data

    def _processes(self, tasks: int, seconds: float, cores: int) -> int:
        if self.workers is None and tasks * seconds >= WORTH_STARTING:
            from joblib import cpu_count

            return min(tasks, cores, int(cpu_count()))
        return min(tasks, self.workers or 1)
