"""A deploy changes what a bandit project has learned, and neither its items nor its settings."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import nextbest as nb
from nextbest import offline
from tests.service.running import KEY

SETTINGS = {"floor": 0.3, "deployment": 0.5, "default_reward": 0.25, "window": 90}


def download_model(project):
    return nb.Bandit.from_bytes(project.get("model"))


def train_on(actions, **options):
    rows = [
        {"context": {"step": step}, "actions": actions, "action": name, "reward": step % 2}
        for step in range(10)
        for name in actions
    ]
    return offline.train(rows, **options)


def test_a_deploy_keeps_the_items_and_settings(plain):
    project = plain.create(actions=[1, 2, 3], **SETTINGS)
    trained = train_on(["1", "2", "extra"])
    for body, query in ((trained.to_bytes(), {}), (b"", {"version": 2})):
        project.call("PUT", "/model", body, params=query)
        served = download_model(project)
        assert (list(served.actions), served.floor) == ([1, 2, 3], 0.3 * 0.5)
        assert (served.default_reward, served.window) == (0.25, 90)
        assert served.result().items == trained.result().items


def test_items_without_features_get_those_of_the_model(plain):
    project = plain.create(actions={"a": {"price": 5}, "b": None, "c": None})
    project.call("PUT", "/model", train_on({"a": {"price": 1}, "b": {"price": 2}}).to_bytes())
    assert download_model(project).actions == {"a": {"price": 5}, "b": {"price": 2}, "c": None}


def test_an_uploaded_model_sets_the_settings_that_a_deploy_keeps(plain):
    project = plain.upload(nb.Bandit(["a", "b"], **SETTINGS).to_bytes(), format="nextbest")
    project.call("PUT", "/model", train_on(["a"]).to_bytes())
    assert download_model(project).floor == 0.3 * 0.5


@pytest.mark.parametrize(
    ("actions", "method", "message"),
    [(["p", "q"], "ucb1", "none of the project's"), (["a"], "auto", "--method ucb1")],
)
def test_an_unrelated_model_is_rejected(plain, actions, method, message):
    project = plain.create(actions=["a", "b"], method="ucb1")
    reply = project.call("PUT", "/model", train_on(actions, method=method).to_bytes(), 400)
    assert message in reply["error"]["message"]
    assert project.get()["model"] == 1


def test_a_model_from_csv_reads_text_and_numbers_alike_over_http(plain, tmp_path):
    rng = np.random.default_rng(0)
    codes, actions = rng.choice(["01067", "10115"], 200), rng.choice(["a", "b"], 200)
    rewards = (codes == "01067") == (actions == "a")
    frame = pl.DataFrame({"zip": codes, "action": actions, "reward": rewards})
    frame.write_csv(tmp_path / "log.csv")
    trained = offline.train(tmp_path / "log.csv")
    project = plain.create(actions=["a", "b"])
    project.call("PUT", "/model", trained.to_bytes())
    expected = trained.probabilities({"zip": "01067"})
    assert expected["a"] > 0.9
    for value in ("01067", 1067):
        decision = project.post("ask", context={"zip": value})
        assert decision["probability"] == pytest.approx(expected[decision["action"]])


def test_the_client_sends_decimals_and_dates_as_the_library_reads_them(plain):
    project = plain.create(actions=["a"])
    with nb.Client(plain.url, KEY) as client:
        remote = client.project(project.name)
        remote.tell(remote.ask({"price": Decimal("9.5"), "day": date(2027, 1, 4)}), 1)
    assert json.loads(project.export()["context"][0]) == {"price": 9.5, "day": "2027-01-04"}


def test_the_export_is_in_ask_order_and_a_few_asks_give_no_point_estimate(plain):
    project = plain.create(actions=["a", "b"])
    ids = [project.post("ask")["id"] for _ in range(6)]
    for index in (5, 2, 0, 1, 4):
        project.post("tell", id=ids[index], outcome=index % 2)
    assert project.export()["id"].to_list() == ids[:3]
    assert project.get("outlook")["lift"]["estimate"] is None
