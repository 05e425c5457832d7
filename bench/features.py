"""Each feature through the command line, the library and HTTP, at a usual size and ten times it.

All input is simulated. Words select rows, and "compile" times a first call with no kernels on disk.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import polars as pl

import nextbest as nb
from bench.measure import digits, seconds_each
from bench.work import service, service_load
from bench.work.calls import CALLS
from bench.work.interfaces import cpu_seconds
from bench.work.samples import RANDOM, articles, boxes, cases, edges, log, pool, visitors

COMMANDS: dict[str, tuple[Callable[[int], pl.DataFrame], int, str]] = {
    "diagnosis fit": (cases, 2_000, "--target y --out m.nextbest"),
    "diagnosis evaluate": (cases, 2_000, "--target y"),
    "diagnosis tree": (cases, 2_000, "--target y"),
    "experiment status": (visitors, 100_000, "--margin 0.0025"),
    "experiment plan": (visitors, 100_000, "--margin 0.005 --workers 1"),
    "bandit simulate": (cases, 10_000, "--target y"),
    "bandit train": (log, 100_000, "--out m.nextbest"),
    "bandit evaluate": (log, 100_000, "--workers 1"),
    "label": (pool, 10_000, ""),
    "influence": (edges, 100_000, "--probability 0.03 --seeds 20"),
    "detect --boxes": (boxes, 2_000, "--budget 0"),
    "news add": (articles, 2_000, ""),
}


def command(name: str, scale: int, **variables: str) -> float:
    make, size, options = COMMANDS[name]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make(scale * size).write_csv("input.csv")
        words = ["-m", "nextbest", *name.split(), "input.csv", *options.split()]
        try:
            return cpu_seconds(words, **variables)
        finally:
            os.chdir(Path(__file__).parents[1])


def _loop(outcome: Callable[[dict], object], asked: dict) -> service_load.Visitor:
    while True:
        shown = json.loads((yield "ask", json.dumps(asked).encode()))
        yield "tell", json.dumps({"id": shown["id"], "outcome": outcome(shown)}).encode()


def _case() -> service_load.Visitor:
    while True:
        state = json.loads((yield "cases", b"{}"))
        while not state["done"]:
            question = json.loads((yield f"cases/{state['case']}/ask", b"{}"))
            answer = {"id": question["id"], "outcome": bool(RANDOM.random() < 0.3)}
            state = json.loads((yield f"cases/{state['case']}/tell", json.dumps(answer).encode()))


def served(kind: str, size: int) -> float:
    """Asks a second, each with its tell, over 64 connections."""
    names, ticks = [f"item {at}" for at in range(size)], count()
    reader = {"context": {"age": 31, "city": "city 7"}}
    settings, visitor = {
        "bandit": ({"actions": names}, lambda: _loop(lambda _: next(ticks) % 20 == 0, reader)),
        "slate": ({"actions": names}, lambda: _loop(lambda _: [0, 1, 0], reader | {"size": 3})),
        "experiment": ({"arms": names}, lambda: _loop(lambda _: next(ticks) % 20 == 0, {})),
        "auction": ({"bids": dict.fromkeys(names, 1)}, lambda: _loop(lambda _: 0, {})),
        "front-page": ({}, lambda: _loop(lambda page: page["action"][:1], reader)),
        "diagnosis": ({"cases": cases(size).to_dicts(), "target": "y"}, _case),
    }[kind]
    with service_load.serving(service.start) as (port, _):
        with nb.Client(f"http://127.0.0.1:{port}", service_load.KEY) as client:
            project = client.create("bench", kind.replace("slate", "bandit"), **settings)
            for part in articles(size).iter_slices(1_000) if kind == "front-page" else ():
                project.add(part.to_dicts())
        for seconds in (1, 4):
            found = service_load.drive(port, [visitor() for _ in range(64)], seconds)
    return found["rate"]


SERVED = {
    "bandit": 20,
    "slate": 20,
    "experiment": 5,
    "auction": 20,
    "front-page": 1_000,
    "diagnosis": 500,
}


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return all(word in name for word in words if word != "compile")

    print("| command | rows | seconds | at 10x | first call |\n|---|--:|--:|--:|--:|")
    for name in filter(lambda name: wanted(f"command {name}"), COMMANDS):
        with tempfile.TemporaryDirectory() as cache:
            first = f"{command(name, 1, NUMBA_CACHE_DIR=cache):.0f}" if "compile" in words else ""
        _, usual, large = (command(name, scale) for scale in (1, 1, 10))  # The first may compile.
        print(
            f"| `{name}` | {COMMANDS[name][1]:,} | {usual:.1f} | {large:.1f} | {first} |",
            flush=True,
        )
    print("\n| from Python | size | ms | at 10x |\n|---|--:|--:|--:|")
    for name in filter(lambda name: wanted(f"library {name}"), CALLS):
        prepare, size = CALLS[name]
        usual, large = (1e3 * seconds_each(prepare(scale * size)) for scale in (1, 10))
        print(f"| {name} | {size:,} | {digits(usual)} | {digits(large)} |", flush=True)
    print("\n| over HTTP | size | asks and tells a second | at 10x |\n|---|--:|--:|--:|")
    for kind in filter(lambda kind: wanted(f"http {kind}"), SERVED):
        usual, large = (served(kind, scale * SERVED[kind]) for scale in (1, 10))
        print(f"| {kind} | {SERVED[kind]:,} | {usual:,.0f} | {large:,.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
