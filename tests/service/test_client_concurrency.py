"""The Python client under threads and after a fork."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

import nextbest as nb
from nextbest import examples
from nextbest.client import ServiceError
from tests.service.running import KEY

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def client(plain):
    with nb.Client(plain.url, KEY, timeout=60) as connected:
        yield connected


@contextmanager
def intercept_replies(callback):
    """Call `callback(path, response)` after the service has answered each request."""
    send = httpx.HTTPTransport.handle_request

    def handle_request(transport, request):
        response = send(transport, request)
        response.read()
        callback(request.url.path, response)
        return response

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpx.HTTPTransport, "handle_request", handle_request)
        yield


def lose_reply(path, response):
    raise httpx.ReadTimeout("simulated timeout")


def ask_with_own_candidates(project, worker, ask_count):
    """Return the generated ids, after checking that each ask received its own decision."""
    names = [f"{worker}-{index}" for index in range(ask_count)]
    choices = [project.ask(None, [name]) for name in names]
    assert [choice.action for choice in choices] == names
    return [choice.id for choice in choices]


@contextmanager
def run_in_children(function, child_count=1):
    children = [FORK.Process(target=function, args=[index]) for index in range(child_count)]
    for child in children:
        child.start()
    try:
        yield
    finally:
        for child in children:
            child.join(30)
            child.kill()
    assert [child.exitcode for child in children] == [0] * child_count


def test_threads_get_their_own_decisions(plain, client):
    project = client.project(plain.create().name)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(48) as pool:
            ids = list(pool.map(lambda n: ask_with_own_candidates(project, n, 15), range(48)))
    finally:
        sys.setswitchinterval(interval)
    assert len(set().union(*ids)) == project.status()["asked"] == 48 * 15


def test_forked_processes_get_their_own_decisions_and_leave_the_parent_connected(plain, client):
    project, addresses = client.project(plain.create().name), set()

    def record_address(path, response):
        addresses.add(response.extensions["network_stream"].get_extra_info("client_addr"))

    def run_child(index):
        ask_with_own_candidates(project, index, 50)
        assert len(addresses) == 2
        client.close()

    with intercept_replies(record_address):
        ask_with_own_candidates(project, "before", 1)
        with run_in_children(run_child, 4):
            ask_with_own_candidates(project, "parent", 50)
        assert project.status()["asked"] == 251  # A repeated id would not be counted.
    assert len(addresses) == 1


def test_a_child_inherits_no_held_lock(plain, client):
    project = client.create("forked-case", "diagnosis", yaml=examples.path("printer").read_text())
    case, bandit = project.open_case(), client.project(plain.create().name)

    def run_child(index):
        case.tell(case.ask(), None)
        ask_with_own_candidates(bandit, index, 1)
        client.close()

    state = client._get_state()
    with state.connections._lock, state.withdrawals._lock, state.case_lock:  # noqa: SIM117
        with run_in_children(run_child):
            pass


def test_only_the_parent_sends_its_pending_withdrawals(plain, client):
    raw = plain.create(actions=["x", "y"])
    project = client.project(raw.name, fallback="x")
    with intercept_replies(lose_reply):
        fallback = project.ask()

    def run_child(index):
        assert project.tell(fallback.id, 1) == "withdrawn"
        project.ask()
        client.close()

    with run_in_children(run_child):
        pass
    assert raw.get()["withdrawn"] == 0
    project.ask()
    assert (raw.get()["withdrawn"], raw.get()["told"]) == (1, 0)


def test_an_ask_is_not_told_while_another_thread_withdraws_it(plain, client, monkeypatch):
    raw = plain.create(actions=["x", "y"])
    project = client.project(raw.name, fallback="x")
    with intercept_replies(lose_reply):
        fallback = project.ask()
    send, receipts = client._send_withdrawal, []

    def tell_then_send(ask):
        with ThreadPoolExecutor(1) as pool:
            receipts.append(pool.submit(project.tell, fallback.id, 1).result())
        send(ask)

    monkeypatch.setattr(client, "_send_withdrawal", tell_then_send)
    project.ask()
    assert (receipts, raw.get()["told"], raw.get()["withdrawn"]) == (["withdrawn"], 0, 1)


def test_lost_asks_are_withdrawn_unless_the_caller_can_retry_them(plain, client):
    raw = plain.create(actions=["x", "y"])
    project = client.project(raw.name)
    with intercept_replies(lose_reply):
        for call in (project.ask, lambda: project.ask_many([None] * 2), lambda: project.ask(id=1)):
            with pytest.raises(ServiceError):
                call()
        for id in ("retried", "misused"):
            assert client.project(raw.name, fallback="x").ask(id=id).fallback
    retried, misused = project.ask_many([None, {"age": 31}], ids=["retried", "misused"])
    assert isinstance(misused, nb.ConflictError)
    assert project.tell_many([retried, project.ask(id=1)], [1, 1]) == ["recorded"] * 2
    assert raw.get()["withdrawn"] == 4


def test_a_case_keeps_the_latest_state_when_replies_arrive_out_of_order(client):
    project = client.create("shared-case", "diagnosis", yaml=examples.path("printer").read_text())
    case = project.open_case()

    def undo_before_the_reply(path, response):
        if path.endswith("/tell"):
            thread = threading.Thread(target=case.undo)
            thread.start()
            thread.join()

    with intercept_replies(undo_before_the_reply):
        case.tell(case.ask(), None)
    assert case.result()["questions"] == 0
