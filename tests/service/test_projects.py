"""Creating projects, their models, retention and deletion."""

import json
import signal
import time

import pytest

import nextbest as nb
from nextbest import examples
from nextbest.experiments import PrivateTopTwo
from tests.service.running import Project, Server


def test_creating_again_is_safe_unless_the_settings_differ(server):
    project = server.create(actions=["x", "y"])
    project.post("ask")
    assert project.call("PUT", "", {"kind": "bandit", "actions": ["x", "y"]})["asked"] == 1
    project.call("PUT", "", {"kind": "bandit", "actions": ["x"]}, 409)
    assert {"name": project.name, "kind": "bandit"} in server.http.get("/v1/projects").json()


def test_deleting_takes_the_events_and_keys(server):
    project = server.create(actions=["x"])
    key = project.key()
    project.post("ask", id="a")
    project.call("DELETE", "", None, 204)
    project.get(status=404)
    assert project.call("PUT", "", {"kind": "bandit", "actions": ["y"]}, 201)["asked"] == 0
    project.post("tell", 404, id="a", outcome=1)
    project.call("POST", "/ask", {}, 401, headers=key)


def test_a_model_is_deployed_and_rolled_back(server):
    project = server.create(actions=["x", "y"], floor=0.01)
    project.post("tell", id=project.post("ask")["id"], outcome=1)
    waiting = project.post("ask")
    trained = nb.Bandit(["x", "y"]).fit([[1.0]] * 200, ["x", "y"] * 100, [0, 1] * 100)
    assert project.call("PUT", "/model", trained.to_bytes())["version"] == 3
    served = project.post("ask", context=[1.0])
    assert served["probability"] == trained.probabilities([1.0])[served["action"]]
    for each in (waiting, served):
        assert project.post("tell", id=each["id"], outcome=1)["status"] == "recorded"
    project.call("PUT", "/model", b"", params={"version": 2})
    assert project.post("ask")["action"] in "xy"
    origins = [each["origin"] for each in project.get("model/versions")]
    assert origins == ["created", "learned", "deployed", "learned", "version 2"]
    assert [list(json.loads(each)) for each in project.export()["actions"]] == [["x", "y"]] * 3


@pytest.mark.parametrize(
    "data",
    [
        b"not a model",
        nb.Bandit(["x"]).to_bytes()[:-40],
        nb.Bandit(["x"], reward_range=(0, 5)).to_bytes(),
        nb.Experiment(["a", "b"]).to_bytes(),
    ],
    ids=["text", "cut off", "other rewards", "other kind"],
)
def test_a_model_that_does_not_fit_is_refused(plain, data):
    project = plain.create(actions=["x"])
    project.call("PUT", "/model", data, 400)
    assert project.get()["model"] == 1


def test_projects_start_from_files(plain):
    periods = examples.path("signup-simulated").read_bytes()
    test = plain.upload(periods, format="csv", kind="experiment", margin=0.0025)
    assert test.get()["result"]["visitors"] == 14_930
    assert b"shorter form" in test.get("chart")
    items = plain.upload(b"name;price\nhat;3,5\ncap;\n", format="csv", kind="bandit")
    assert nb.Bandit.from_bytes(items.get("model")).actions == {"hat": {"price": 3.5}, "cap": {}}
    saved = nb.DiagnosisModel.from_yaml(examples.path("printer")).to_bytes()
    assert "Paper jam" in plain.upload(saved, format="nextbest").get()["result"]["causes"]
    query = {"format": "csv", "kind": "diagnosis"}
    refusal = Project(plain, "bad").call("PUT", "/upload", b"a,b\n1,2\n", 400, params=query)
    assert "class" in refusal["error"]["message"]
    assert "upload.csv" not in refusal["error"]["message"]


def test_a_private_experiment_gives_no_raw_totals(plain):
    private = nb.Experiment(["a", "b"], method=PrivateTopTwo(1.0), window=60)
    project = plain.upload(private.to_bytes(), format="nextbest")
    project.post("tell", id=project.post("ask")["id"], outcome=1)
    assert project.get()["told"] is None
    project.get("export", 403), project.get("model", 403)
    assert project.name not in plain.http.get("/metrics").text


def test_retention_deletes_old_events_and_keeps_what_was_learned(tmp_path):
    with Server(tmp_path / "data") as server:
        project = server.create(actions=["x"], window=1, retention_days=1.5 / 86_400)
        kept = server.create(actions=["x"])
        for each in (project, kept):
            each.post("tell", id=each.post("ask", id="old")["id"], outcome=1)
        server.kill()
        time.sleep(1.5)
        server.start()
        deadline = time.monotonic() + 60
        while project.export(what="events")["kind"].to_list() != ["tick"]:
            assert time.monotonic() < deadline
        assert kept.export(what="events")["kind"].to_list() == ["ask", "tell"]
        assert project.get()["told"] == project.get()["result"]["told"] == 1
        project.post("ask", 409, id="old")
        settings = {"kind": "bandit", "retention_days": 0.001}
        assert "window" in project.call("PUT", "", settings, 400)["error"]["message"]


def test_a_first_start_makes_a_key_loads_the_examples_and_stops_cleanly(tmp_path, cli):
    with Server(tmp_path / "data", None, "--examples", "--access-log", key="") as server:
        file = server.folder / "admin-key"
        assert file.stat().st_mode & 0o777 == 0o600
        assert server.http.get("/v1/projects").status_code == 401
        server.http.headers["authorization"] = f"Bearer {(key := file.read_text().strip())}"
        kinds = {each["kind"] for each in server.http.get("/v1/projects").json()}
        assert kinds == {"diagnosis", "experiment", "bandit"}
        code, _, errors = cli("serve", "--data", tmp_path / "other", "--port", server.port)
        assert (code, "cannot listen" in errors) == (2, True)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
        lines = [json.loads(line) for line in server.log.read_text().splitlines()]
        assert [line["message"] for line in lines] == ["started", "request", "request", "stopped"]
        assert key.encode() not in (server.folder / "nextbest.db").read_bytes()


def test_metrics_count_requests_and_events(plain):
    project = plain.create(actions=["x"])
    project.post("ask")
    text = plain.http.get("/metrics").text
    assert f'nextbest_events_total{{kind="ask",project="{project.name}"}} 1.0' in text
    assert 'nextbest_request_seconds_count{route="ask",status="200"}' in text


def test_an_upload_has_a_window_and_takes_a_retention(plain):
    saved = nb.Bandit(["x"], window=7_200, default_reward=0.5).to_bytes()
    bandit = plain.upload(saved, format="nextbest")
    served = nb.Bandit.from_bytes(bandit.get("model"))
    assert (served.window, served.default_reward) == (7_200, 0.5)
    test = plain.upload(b"arm,visitors,sums\na,9,1\nb,9,2\n", format="csv", kind="experiment")
    assert nb.Experiment.from_bytes(test.get("model")).settings.window == 86_400
    test.call("PUT", "/retention", {"days": 0.5}, 400)
    test.call("PUT", "/retention", {"days": 2}, 204)
    endless = nb.Bandit(["x"], window=1e12).to_bytes()
    Project(plain, "endless").call("PUT", "/upload", endless, 400, params={"format": "nextbest"})
