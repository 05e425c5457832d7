"""The Python client."""

import signal
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import nextbest as nb
from nextbest import examples
from nextbest.client import ServiceError
from tests.service.running import KEY, Server


@pytest.fixture
def client(plain):
    with nb.Client(plain.url, KEY, timeout=120) as connected:
        yield connected


@pytest.mark.parametrize(
    ("url", "key", "named"),
    [
        ("localhost:8000", "k", "url"),
        *(("http://127.0.0.1", key, "key") for key in (None, " ", "é")),
    ],
)
def test_a_bad_address_or_key_is_refused_and_not_taken_for_an_outage(url, key, named):
    with pytest.raises(nb.InputError, match=f"^{named} must"):
        nb.Client(url, key)


def test_it_takes_the_librarys_collections_and_durations(client):
    client.create("client-types", "bandit", actions=[0, 1], window=300)
    project = client.create("client-types", "bandit", actions=range(2), window=timedelta(minutes=5))
    assert project.ask(None, {"z": 1}.keys()).action == "z"
    with pytest.raises(nb.InputError, match="name is needed"):
        client.project("")


def test_it_has_the_librarys_loop_and_errors(client, tmp_path):
    project = client.create("client-loop", "bandit", actions=["x", "y"])
    choice = project.ask(np.array([0.5, 2.0]))
    assert isinstance(choice, nb.Choice)
    assert (project.tell(choice, np.True_), project.tell(choice.id, 1)) == ("recorded", "duplicate")
    for error, arguments in (
        (nb.ConflictError, (choice, 0)),
        (nb.UnknownIdError, ("other", 0)),
        (nb.InputError, (choice, float("nan"))),
    ):
        with pytest.raises(error):
            project.tell(*arguments)
    assert project.tell_many(project.ask_many([{"a": 1}, None]), [0, 1]) == ["recorded"] * 2
    frame = pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")})
    assert project.ask_many(frame, ids=range(3)) == project.ask_many(frame, ids=range(3))
    project.tell_many(range(3), [0, 0, 1])
    assert len(project.ask_slate(size=2).probabilities) == 2
    project.download(tmp_path / "model"), project.export(tmp_path / "log.parquet")
    assert nb.load(tmp_path / "model").result().told == len(nb.read_table(tmp_path / "log.parquet"))
    assert (project.deploy(tmp_path / "model"), project.roll_back(1)) == (3, 4)
    with pytest.raises(nb.InputError):
        client.project("client-loop/../client-loop").status()
    project.delete()


def test_it_runs_a_case(client, plain):
    project = client.create("client-case", "diagnosis", yaml=examples.path("printer").read_text())
    with nb.Client(plain.url, project.add_key(), timeout=120) as limited:
        case = limited.project("client-case").open_case()
        while not case.done:
            question = case.ask()
            case.tell(question, question.options[-1])
        asked = case.result()["questions"]
        case.undo()
        assert case.result()["questions"] == asked - 1 > 0
        with pytest.raises(nb.InputError, match="admin key"):
            case.resolve("Paper jam")


def test_a_fallback_is_served_in_time_and_left_out(tmp_path):
    with Server(tmp_path / "data") as server, nb.Client(server.url, KEY, timeout=3) as client:
        raw = server.create(actions=["x", "y"])
        project = client.project(raw.name, fallback="x")
        server.process.send_signal(signal.SIGSTOP)
        choice, _ = project.ask(), project.ask(id="retried")
        with pytest.raises(ServiceError):
            client.project("other").ask()
        server.process.send_signal(signal.SIGCONT)
        assert (choice.action, choice.fallback) == ("x", True)
        assert project.tell(choice, 1) == "withdrawn"
        assert project.tell_many([choice.id], [1]) == ["withdrawn"]
        assert project.tell(served := project.ask(id="retried"), 0) == "recorded"
        assert project.ask(id=choice.id).fallback
        client.close()
        assert raw.export()["id"].to_list() == [served.id]
        assert raw.get()["withdrawn"] == 1
