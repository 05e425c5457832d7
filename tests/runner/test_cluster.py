"""Each test talks only to a cluster or a socket that it made itself, on loopback."""

import os
import signal
import socket
import time

import numpy as np
import pytest

from nextbest import InputError, examples, offline
from nextbest.runner import Runner, places
from tests.offline.test_partitions import simulated, write_folder
from tests.runner.cluster import LOOPBACK, local_cluster


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        listening = [cluster.scheduler.http_server.address, cluster.scheduler.ip]
        assert listening == [LOOPBACK] * 2
        yield cluster.scheduler_address


def test_a_worker_killed_mid_run_changes_nothing(address):
    def task(seed):
        time.sleep(0.05)
        matrix = np.random.default_rng(seed).random((200, 200))
        return (matrix @ matrix).sum(axis=0)

    def kill_one(done, total):
        if done == 4:
            os.kill(victim, signal.SIGKILL)

    runner = Runner(address)
    workers = set(runner.map(lambda _: time.sleep(0.1) or os.getpid(), range(16)))
    assert len(workers - {os.getpid()}) == 2
    victim = min(workers)
    found = runner.map(task, range(24), progress=kill_one)
    np.testing.assert_equal(found, Runner(workers=1).map(task, range(24)))
    assert victim not in runner.map(lambda _: os.getpid(), range(8))


def test_errors_and_other_releases_are_reported(address, monkeypatch):
    def refuse(task):
        raise InputError("row 3 is bad")

    with pytest.raises(InputError, match="row 3 is bad"):
        Runner(address).map(refuse, range(2))
    monkeypatch.setattr(places, "_release", lambda: "0.0.0")
    with pytest.raises(InputError, match=r"this machine has 0\.0\.0"):
        Runner(address).map(abs, [1])


def test_no_scheduler_or_no_worker_is_reported(tmp_path, monkeypatch):
    with local_cluster(tmp_path, workers=0) as cluster, socket.socket() as closed:
        monkeypatch.setattr(places, "PATIENCE", 1.0)
        closed.bind((LOOPBACK, 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            Runner(f"{LOOPBACK}:{closed.getsockname()[1]}").map(abs, [1])
        with pytest.raises(InputError, match="has no workers"):
            Runner(cluster.scheduler_address).map(abs, [1])


def test_commands_give_the_same_everywhere(address, cli, tmp_path):
    log, model = write_folder(tmp_path / "log", simulated(), 500), tmp_path / "model.nb"
    offline.train(simulated(500), seed=0).save(model)
    for command in (
        ("experiment", "simulate", 0.3, 0.4, "--runs", 20),
        ("bandit", "simulate", examples.path("shop-offers"), "--target=offer_taken", "--runs", 3),
        ("bandit", "evaluate", log, "--model", model),
        ("study", "run", "linear-top-two", "--quick", "--out", tmp_path),
    ):
        here = cli(*command, "--json", "--workers", 1)
        assert here[0] == 0
        assert cli(*command, "--json", "--workers", 2) == here
        assert cli(*command, "--json", "--cluster", address) == here
