"""Measuring inside a worker. Only the standard library is used, so that peers can import it."""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

DATA = Path(os.environ.get("NEXTBEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def seconds_each(work: Callable[[], int], least: float = 1.0) -> float:
    """CPU seconds for one unit of work, after a warm-up call. `work` returns the units it did."""
    work()
    units, start = 0, time.process_time()
    while (spent := time.process_time() - start) < least:
        units += work()
    return spent / units


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    import resource

    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux that figure starts at the parent's.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    function, arguments, reply = sys.argv[1:]
    module, _, name = function.rpartition(".")
    value = getattr(import_module(f"bench.work.{module}"), name)(**json.loads(arguments))
    Path(reply).write_text(json.dumps(value, default=float))
