"""Snapshots and the other work between requests. Two hubs on one database are two servers."""

import asyncio
import multiprocessing
import os
import signal
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import psutil
import pytest

import nextbest as nb
from nextbest.service import apart, building, decisions, lifecycle, project, upkeep
from nextbest.service.events import Articles
from nextbest.service.hub import Hub
from nextbest.service.specs import AuctionSpec, BanditSpec, ExperimentSpec, FrontPageSpec
from nextbest.store import Database, schema
from nextbest.wire import Ask
from tests.service.running import Server

BANDIT = BanditSpec(actions=["x", "y"])


@pytest.fixture
def hubs(place, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "_PART_BYTES", 1_000)
    monkeypatch.setattr(upkeep, "_BEAT_SECONDS", 0.01)
    database = Database(place)
    yield lambda: Hub(database, tmp_path)
    database.close()


def create(hub, spec=BANDIT):
    with hub.open(write=True) as log:
        lifecycle.create(log, "p", building.from_spec(spec))
    return hub


def ask(hub, count=1):
    return hub.run("p", partial(decisions.each, step=decisions.ask, requests=[Ask()] * count))


def state(hub):
    return hub.run("p", lambda turn: turn.job.engine.to_bytes())


def stored(hub):
    """The event that the snapshot covers, its engine, and the drafts that have parts."""
    with hub.open() as log:
        seq, _, engine = log.snapshot(log.heads()[0].id)
        return seq, engine, {row.draft for row in log.connection.execute(schema.parts.select())}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0)


async def half_written(hub):
    drafts = stored(hub)[2]
    writing = asyncio.create_task(upkeep.snapshot(hub, "p"))
    await until(lambda: stored(hub)[2] - drafts)
    assert not writing.done()
    return writing


@asynccontextmanager
async def kept(hub):
    keeping = asyncio.create_task(upkeep.keep(hub))
    yield
    assert keeping.cancel()


@pytest.mark.parametrize(
    "spec", [BANDIT, ExperimentSpec(arms=["a", "b"]), AuctionSpec(bids={"a": 1}), FrontPageSpec()]
)
def test_a_snapshot_is_of_one_moment_while_requests_go_on(hubs, spec):
    def add(turn):
        body = Articles([{"title": "Cup final tonight"}, {"title": "Rates rise"}])
        turn.job.edit("articles", None, turn.now, body)
        turn.record("articles", None, body)

    async def scenario(hub):
        if isinstance(spec, FrontPageSpec):
            await hub.run("p", add)
        await ask(hub, 300)
        before, seq, answered = await state(hub), hub.projects["p"].seq, 0
        later = hub.projects["p"].figures.last_at + 100
        writing = await half_written(hub)
        while not writing.done():
            answered += len(await ask(hub))
        await writing
        assert answered > 1 and stored(hub)[:2] == (seq, before)
        rebuilt, served = [
            type(hub.projects["p"].job.engine).from_bytes(await state(each))
            for each in (hubs(), hub)
        ]
        for engine in (rebuilt, served):
            engine.advance(later)
        assert rebuilt.to_bytes() == served.to_bytes()

    asyncio.run(scenario(create(hubs(), spec)))


def test_a_snapshot_that_is_cut_off_leaves_the_old_one_and_is_swept(hubs):
    async def scenario(hub):
        await ask(hub, 100)
        await upkeep.snapshot(hub, "p")
        await ask(hub, 200)
        (await half_written(hub)).cancel()
        assert stored(hub)[0] == 100 and len(stored(hub)[2]) == 2
        restarted = hubs()
        assert await state(restarted) == await state(hub)
        await upkeep.snapshot(restarted, "p")
        assert stored(hub)[:2] == (300, await state(hub)) and len(stored(hub)[2]) == 1

    asyncio.run(scenario(create(hubs())))


def test_a_deploy_overtakes_a_snapshot(hubs):
    async def scenario(hub):
        await ask(hub, 300)
        writing, model = await half_written(hub), nb.Bandit(["z"]).to_bytes()
        await hubs().run("p", lambda turn: lifecycle.deploy(turn, model, "deployed"))
        await writing
        assert stored(hub) == (302, model, set())
        assert (await ask(hub))[0].action == "z"

    asyncio.run(scenario(create(hubs())))


def test_a_snapshot_never_reaches_a_new_project_of_the_same_name(hubs):
    async def scenario(hub):
        await ask(hub, 300)
        writing = await half_written(hub)
        with hub.open(write=True) as log:
            log.delete(log.lock("p").id)
        fresh = stored(create(hub))[:2]
        await writing
        assert stored(hub) == (*fresh, set())

    asyncio.run(scenario(create(hubs())))


def test_the_server_that_ends_an_interval_writes_and_another_if_it_does_not(hubs, monkeypatch):
    monkeypatch.setattr(project, "SNAPSHOT_EVENTS", 100)

    async def scenario(one, other):
        for hub, count in ((other, 90), (one, 20), (other, 80)):
            await ask(hub, count)
        assert [hub.projects["p"].wants_snapshot for hub in (one, other)] == [True, False]
        async with kept(other):
            await ask(other, 10)
            await until(lambda: stored(other)[0] == 200)

    asyncio.run(scenario(create(hubs()), hubs()))


def test_a_failed_snapshot_is_logged_and_tried_again(hubs, monkeypatch, caplog):
    monkeypatch.setattr(project, "SNAPSHOT_EVENTS", 100)
    monkeypatch.setattr(upkeep, "_RETRY_SECONDS", 0.01)

    async def scenario(hub):
        async with kept(hub):
            with monkeypatch.context() as patch:
                patch.setattr(nb.Bandit, "to_bytes", lambda _: 1 / 0)
                await ask(hub, 100)
                await until(lambda: "ZeroDivisionError" in caplog.text)
                assert stored(hub)[0] == 0
            await until(lambda: stored(hub)[0] == 100)

    asyncio.run(scenario(create(hubs())))


def test_windows_close_without_a_request_and_as_a_replay_closes_them(hubs, monkeypatch):
    monkeypatch.setattr(project, "_FEW_ASKS", 10)

    async def scenario(hub):
        async with kept(hub):
            await ask(hub, 50)
            await until(lambda: hub.projects["p"].job.engine.result().expired == 50)
        assert await state(hubs()) == await state(hub)

    asyncio.run(scenario(create(hubs(), BanditSpec(actions=["x", "y"], window=0.3))))


def test_chores_leave_a_project_to_the_servers_that_have_its_traffic(hubs, monkeypatch):
    monkeypatch.setattr(project, "_FEW_ASKS", 10)

    async def scenario(one, other, idle):
        await ask(one, 50)
        await upkeep.load(idle)
        await ask(other, 20)
        async with kept(idle), kept(one):
            await until(lambda: one.projects["p"].job.engine.result().expired == 70)
        assert idle.projects["p"].seq == 50

    spec = BanditSpec(actions=["x", "y"], window=2)
    asyncio.run(scenario(create(hubs(), spec), hubs(), hubs()))


def test_a_killed_worker_fails_one_call():
    async def scenario(workers):
        with pytest.raises(BrokenExecutor):
            await workers.run(signal.raise_signal, signal.SIGKILL)
        assert await workers.run(os.getppid) == os.getpid()
        workers.close()

    asyncio.run(scenario(apart.Workers()))


def test_closing_ends_a_busy_worker_and_no_other_child():
    async def scenario(workers):
        worker = await workers.run(os.getpid)
        busy = asyncio.create_task(workers.run(time.sleep, 600))
        await asyncio.sleep(0)
        workers.close()
        with pytest.raises(BrokenExecutor):
            await busy
        assert not psutil.pid_exists(worker)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as others:
        other = others.submit(os.getpid).result()
        asyncio.run(scenario(apart.Workers()))
        assert others.submit(os.getpid).result() == other


def test_a_killed_server_leaves_no_process_and_no_copy_of_the_log(tmp_path):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with Server(tmp_path / "data") as server:
        server.create(actions=["x"]).export()
        children = psutil.Process(server.process.pid).children()
        assert children
    asyncio.run(until(lambda: not any(map(alive, children))))
    assert all(file.name.startswith("nextbest.db") for file in server.folder.iterdir())


def test_with_postgresql_the_data_folder_is_not_needed(postgres, tmp_path):
    with Server(tmp_path / "data", postgres.new_database()) as server:
        server.folder.rmdir()
        project = server.create(actions=["x"])
        project.post("tell", id=project.post("ask")["id"], outcome=1)
        assert len(project.export()) == 1
        assert project.get("model")
