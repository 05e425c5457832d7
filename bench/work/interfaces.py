"""What a user waits for: starting, and reading a file."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.measure import seconds_each


def cpu_seconds(arguments: list[str], **variables: str) -> float:
    """What a Python command line costs, with any processes that it starts."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | variables,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return spent() - before


def start(arguments: list[str]) -> float:
    """Milliseconds for a Python command line, with its bytecode compiled."""
    cpu_seconds(["-m", "compileall", "-q", str(Path(__file__).parents[2] / "src")])
    return 1e3 * min(cpu_seconds(arguments) for _ in range(5))


def _read(reader: str, cells: np.ndarray, method: str, **options: str) -> float:
    import pandas as pd
    import polars as pl

    import nextbest as nb

    def ours() -> int:
        table = nb.read_table(path)
        return bool([getattr(table, method)(title) for title in table.columns])

    def theirs() -> int:
        return bool(len(pd.read_csv(path, **options)))

    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(cells).write_csv(path := Path(folder) / "a.csv")
        return seconds_each(ours if reader == "nextbest" else theirs)


def read_numbers(reader: str, shape: list[int]) -> float:
    """Seconds to get every column of a simulated CSV file as numbers."""
    return _read(reader, np.random.default_rng(0).normal(size=shape).round(5), "numbers")


def read_words(reader: str, shape: list[int]) -> float:
    """Seconds to get every column of a simulated case table as codes and labels."""
    words = np.random.default_rng(0).choice(["yes", "no", "now and then", "never"], shape)
    return _read(reader, words, "categories", dtype="category")
