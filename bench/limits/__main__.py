"""Run the trials whose names hold any given word, each in a process with capped time and memory."""

import multiprocessing
import sys
import tempfile

import psutil

from bench.limits import declared
from bench.limits.trials import SEARCHES, attempt

SECONDS, MEGABYTES = 120, 8_000


def capped(name: str, size: int, limit: int) -> str:
    """How a trial ended, with its CPU time and peak memory, those of making the input included."""
    context = multiprocessing.get_context("spawn")
    replies = context.SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=attempt, args=(name, size, limit, folder, replies))
        child.start()
        watched = psutil.Process(child.pid)
        while child.is_alive():
            spent, held = sum(watched.cpu_times()[:2]), watched.memory_info().rss / 1e6
            if spent > SECONDS or held > MEGABYTES:
                child.kill()
                child.join()
                return f"OVER at {spent:.0f} s, {held:,.0f} MB"
            child.join(0.1)
    return "CRASHED" if replies.empty() else replies.get()


def main(words: list[str]) -> int:
    print("| limit | most | at it | past it |\n|---|--:|---|---|")
    failures = 0
    for name, limit in declared().items():
        if any(word in name for word in words or [""]):
            at = "" if name in SEARCHES else capped(name, limit.most, limit.most)
            fine = not at or at.startswith("ran")
            past = capped(name, limit.most + 1, limit.most) if fine else ""
            failures += not past.startswith("refused")
            print(f"| {name} | {limit.most:,} | {at} | {past} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
