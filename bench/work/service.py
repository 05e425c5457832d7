"""`nextbest serve` on SQLite, with its defaults."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing

import psutil

import nextbest as nb
from bench.work import bandits_traffic as traffic
from bench.work import service_load as load


def start(folder: str, port: int) -> subprocess.Popen:
    command = [sys.executable, "-m", "nextbest", "serve", "--data", folder, "--port", str(port)]
    environment = os.environ | {"NEXTBEST_ADMIN_KEY": load.KEY}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)


def create(port: int, **settings: float) -> None:
    with nb.Client(f"http://127.0.0.1:{port}", load.KEY) as client:
        client.create("bench", "bandit", actions=traffic.requests(21, "numeric")[0][1], **settings)


def decisions(features: bool, told: float, batch: int = 1) -> dict:
    with load.serving(start) as (port, _):
        create(port)
        return load.measure(port, features, told, batch)


def after(events: int) -> dict:
    """The server's memory after this many events, and the time to be back after a SIGKILL."""
    with tempfile.TemporaryDirectory() as folder:
        with load.serving(start, folder) as (port, process):
            create(port)
            visitors = [load.visitor(load.bodies(False), 1.0, 100) for _ in range(4)]
            load.drive(port, visitors, requests=events // 100)
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
        return {"memory": megabytes, "restart": min(_restart(folder) for _ in range(5))}


def longest_wait(open_asks: int) -> float:
    """The slowest reply in ms, while batches of 100 fill a project and it writes snapshots.

    A second connection asks another project. The load goes on until a snapshot of the full one is
    stored.
    """
    with tempfile.TemporaryDirectory() as folder, load.serving(start, folder) as (port, _):
        with nb.Client(f"http://127.0.0.1:{port}", load.KEY) as client:
            create(port, max_open=open_asks, window=86_400)
            client.create("other", "bandit", actions=["x", "y"])
        worst, covered = 0.0, "SELECT seq FROM snapshots WHERE project = 1"
        with closing(sqlite3.connect(f"{folder}/nextbest.db")) as database:
            while database.execute(covered).fetchall()[0][0] < open_asks:
                visitors = [load.visitor(load.bodies(False), 0.0, 100), _asking_another()]
                worst = max(worst, load.drive(port, visitors, seconds=5)["worst"])
        return worst


def _asking_another() -> load.Visitor:
    while True:
        yield "/v1/projects/other/ask", b"{}"


def _restart(folder: str) -> float:
    began = time.perf_counter()
    with load.serving(start, folder) as (port, _):
        load.drive(port, [load.visitor(load.bodies(False), 0.0)], requests=1)
        return time.perf_counter() - began
