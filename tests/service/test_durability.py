"""Nothing acknowledged is lost, and nothing is counted twice."""

import json
import random
import resource
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count

import httpx
import pytest

import nextbest as nb
from tests.postgres import Postgres
from tests.service.running import Project, Server


class Load:
    """Visitors who retry with the same id until they get an answer, at any of the servers."""

    def __init__(self, servers, name, **asked):
        self._servers, self._path, self._asked = servers, f"/v1/projects/{name}", asked
        self.decisions, self.rewards, self.failures = {}, {}, 0
        self._ids, self._stopping = count(), threading.Event()

    def _post(self, dice, route, body):
        while not self._stopping.is_set():
            with suppress(httpx.TransportError):
                reply = dice.choice(self._servers).http.post(f"{self._path}/{route}", json=body)
                if reply.status_code != 503:
                    return reply.raise_for_status().json()
            self.failures += 1
            time.sleep(0.05)
        return None

    def _visit(self, seed):
        dice = random.Random(seed)
        while True:
            id, reward = f"v{next(self._ids)}", float(dice.random() < 0.3)
            asked = {field: make(dice) for field, make in self._asked.items()}
            if not (decision := self._post(dice, "ask", {"id": id, **asked})):
                return
            self.decisions[id] = decision
            if self._post(dice, "tell", {"id": id, "outcome": reward}):
                self.rewards[id] = reward

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(8) as pool:
            self._visitors = [pool.submit(self._visit, seed) for seed in range(8)]
            try:
                yield self
            finally:
                self._stopping.set()
        for visitor in self._visitors:
            visitor.result()

    def wait_for(self, more):
        goal, deadline = len(self.rewards) + more, time.monotonic() + 120
        while len(self.rewards) < goal:
            assert time.monotonic() < deadline
            assert not any(visitor.done() and visitor.exception() for visitor in self._visitors)
            time.sleep(0.002)

    def check(self, project, engine_type=nb.Bandit):
        """Every acknowledgement is in the log once, and the library alone rebuilds the model."""
        events = project.export(what="events").to_dicts()
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert max(Counter((e["kind"], e["id"]) for e in events if e["id"]).values()) == 1
        engine, decisions, rewards = engine_type.from_bytes(project.get("model", version=1)), {}, {}
        for event in events:
            id, body = event["id"], json.loads(event["body"])
            engine.advance(event["at"])
            if event["kind"] == "ask":
                decisions[id] = body["decision"]
                assert (
                    engine.ask(**body["request"], at=event["at"]).action == decisions[id]["action"]
                )
            elif event["kind"] == "tell":
                engine.tell(id, rewards.setdefault(id, body["outcome"]))
        assert {id: decisions.get(id) for id in self.decisions} == self.decisions
        assert {id: rewards.get(id) for id in self.rewards} == self.rewards
        served = engine_type.from_bytes(project.get("model"))
        for each in (engine, served):
            each.advance(events[-1]["at"] + 10**6)
        assert served.to_bytes() == engine.to_bytes()


def context(dice):
    return {"age": dice.randrange(18, 70), "country": dice.choice(["se", "de"])}


def test_fifty_kills_under_load_lose_nothing(tmp_path):
    with Server(tmp_path / "data") as server:
        project, dice = server.create(actions=list("abcde"), window=3_600), random.Random(0)
        with Load([server], project.name, context=context).running() as load:
            for _ in range(50):
                load.wait_for(dice.randrange(1, 40))
                server.kill()
                server.start()
            load.wait_for(10)
        assert load.failures >= 50
        load.check(project)


def test_a_restart_takes_up_the_snapshot_that_was_written_under_load(tmp_path):
    with Server(tmp_path / "data") as server:
        project, deadline = server.create(actions=["x", "y"]), time.monotonic() + 120
        with closing(sqlite3.connect(server.folder / "nextbest.db")) as database:
            while database.execute("SELECT seq FROM snapshots").fetchall() == [(0,)]:
                assert time.monotonic() < deadline
                shown = project.post("ask-batch", requests=[{"context": {"a": 1}}] * 1_000)
                project.post("tell", id=shown["results"][0]["id"], outcome=1)
        served = project.get("model")
        server.kill()
        server.start()
        assert project.get("model") == served


@pytest.mark.parametrize("kind", ["bandit", "experiment"])
def test_two_servers_share_a_project_while_one_is_killed(tmp_path, postgres, kind):
    database = postgres.new_database()
    with Server(tmp_path / "a", database) as one, Server(tmp_path / "b", database) as other:
        project = one.create(kind, actions=list("abc"))
        asked = {"context": context} if kind == "bandit" else {"user": lambda d: d.randrange(300)}
        with Load([one, other], project.name, **asked).running() as load:
            for victim in (one, other):
                load.wait_for(100)
                victim.kill()
                load.wait_for(20)
                victim.start()
            load.wait_for(100)
        for server in (one, other):
            load.check(Project(server, project.name), getattr(nb, kind.title()))


def refuses_then_recovers(server, outage):
    project = server.create(actions=["x", "y"])
    with Load([server], project.name, context=context).running() as load:
        load.wait_for(20)
        with outage():
            refusal = project.post("ask", 503, id="refused")
            assert refusal["error"]["code"] == "unavailable"
        load.wait_for(20)
    assert server.http.get("/health").status_code == 200
    project.post("tell", 404, id="refused", outcome=1)
    load.check(project)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it limits another process")
def test_a_full_disk_gives_503_until_there_is_room(tmp_path):
    @contextmanager
    def full():
        """The system refuses every write to a file, as it does when the disk is full."""
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, -1))
        yield
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)

    with Server(tmp_path / "data") as server:
        refuses_then_recovers(server, full)


def test_a_lost_database_gives_503_until_it_is_back(tmp_path):
    @contextmanager
    def lost():
        postgres.crash()
        assert server.http.get("/health").status_code == 503
        yield
        postgres.start()

    with Postgres.running() as postgres, Server(tmp_path / "d", postgres.new_database()) as server:
        refuses_then_recovers(server, lost)
