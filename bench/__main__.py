"""Run the rows whose names hold every given word, and print a Markdown table of ratios."""

import math
import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules
from statistics import median
from typing import Any

from bench import rows
from bench.environments import measure
from bench.measure import DATA, digits
from bench.model import Row

_taken: dict[tuple[str, int], Any] = {}  # Rows that share a side share its measurements.


def figures(row: Row) -> list[float]:
    """The median figure of nextbest and of each peer, measured in turns."""
    sides = (row.ours, *row.peers)
    values: list[list[float]] = [[] for _ in sides]
    for turn in range(row.repeats):
        for side, found in zip(sides, values, strict=True):
            key = (repr(side), turn)
            if key not in _taken:
                _taken[key] = measure(side)
            found.append(_taken[key] if row.key is None else _taken[key][row.key])
    return [median(found) for found in values]


def line(row: Row, ours: float, *peers: float) -> str:
    """One line of the table, against the best peer."""
    best = max(peers) if row.better == "higher" else min(peers)
    over, under = (ours, best) if row.better == "higher" else (best, ours)
    ratio = over / under if under else math.inf if over else 1.0
    verdict = ""
    if row.target is not None:
        verdict = f"{digits(row.target)}x {'met' if ratio >= row.target else 'MISSED'}"
    peer = row.peers[peers.index(best)].label
    cells = (row.name, row.unit, digits(ours), peer, digits(best), f"{digits(ratio)}x", verdict)
    return f"| {' | '.join(cells)} |"


def main(words: list[str]) -> int:
    modules = [import_module(f"bench.rows.{each.name}") for each in iter_modules(rows.__path__)]
    every = [row for module in modules for row in module.ROWS]
    chosen = [row for row in every if all(word.lower() in row.name.lower() for word in words)]
    if not chosen:
        print("no such row; the rows are:", *(row.name for row in every), sep="\n", file=sys.stderr)
        return 2
    print("| work | unit | nextbest | best peer | its figure | ratio | target |")
    print("|---|---|--:|---|--:|--:|---|")
    failures = 0
    for row in chosen:
        if absent := [name for name in row.data if not (DATA / name).exists()]:
            print(f"skipped {row.name}: NEXTBEST_DATA has no {absent[0]}", file=sys.stderr)
            continue
        try:
            print(line(row, *figures(row)), flush=True)
        except subprocess.CalledProcessError as error:
            print(f"failed {row.name}: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
