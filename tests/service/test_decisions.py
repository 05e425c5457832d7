"""Asking and telling over HTTP, on both back ends."""

import json
import time

import numpy as np
import pytest

import nextbest as nb

ITEMS = ["x", "y", "z"]


def counts(project, *fields):
    status = project.get()
    return [status[field] for field in fields]


def test_the_service_decides_as_the_library_does(server):
    project, bandit = server.create(actions=ITEMS, seed=3), nb.Bandit(ITEMS, seed=3)
    for step in range(40):
        context = {"age": 20 + step, "country": "se"}
        served, choice = project.post("ask", context=context), bandit.ask(context)
        assert (served["action"], served["probability"]) == (choice.action, choice.probability)
        project.post("tell", id=served["id"], outcome=int(choice.action == "y"))
        bandit.tell(choice, choice.action == "y")
    assert counts(project, "asked", "told") == [40, 40]
    assert project.get()["result"] == json.loads(json.dumps(bandit.result().to_dict()))


def test_retries_are_safe_and_oddities_are_counted(server):
    project = server.create(actions=ITEMS)
    assert project.post("ask", id="a") == project.post("ask", id="a")
    assert project.post("tell", id="a", outcome=1)["status"] == "recorded"
    assert project.post("tell", id="a", outcome=True)["status"] == "duplicate"
    assert project.post("tell", 409, id="a", outcome=0)["error"]["code"] == "conflict"
    project.post("tell", 404, id="never asked", outcome=0)
    assert counts(project, "asked", "told", "duplicate", "conflict", "unknown") == [1] * 5
    assert project.get()["result"]["mean_reward"] == 1


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("tell", {"id": "a", "outcome": 2}, "at most 1"),
        ("tell", {"id": "a", "outcome": [1]}, "must be a number"),
        ("tell", {"id": "a", "outcome": "1"}, "outcome"),
        ("tell", {"id": "a", "reward": 1}, "reward"),
        ("tell", {"id": "a", "outcome": 1, "guardrail": 1}, "guardrail"),
        ("ask", {"actions": []}, "actions"),
        ("ask", {"actions": [1.5]}, "actions"),
        ("ask", {"user": "u"}, "user"),
        ("ask", {"size": 9}, "size"),
        ("cases", {}, "only a diagnosis"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(plain, route, body, words):
    project = plain.create(actions=ITEMS)
    project.post("ask", id="a")
    before = project.get("model"), project.get()
    assert words in project.post(route, 400, **body)["error"]["message"]
    assert (project.get("model"), project.get()) == before


def test_silence_becomes_the_default_and_a_late_reward_is_not_learned(server):
    project = server.create(actions=ITEMS, window=0.2, default_reward=0.25)
    project.post("ask", id="a")
    time.sleep(0.25)
    assert project.post("tell", id="a", outcome=1)["status"] == "late"
    result = project.get()["result"]
    assert (result["expired"], result["mean_reward"]) == (1, 0.25)
    assert counts(project, "told", "late") == [0, 1]
    assert project.export()["reward"].to_list() == [0.25]


def test_a_batch_refuses_only_its_bad_requests(server):
    project = server.create(actions=ITEMS)
    asks = [{"id": 1}, {"id": 2, "actions": []}, {"id": 1}, {"id": 3}]
    first, bad, again, _ = project.post("ask-batch", requests=asks)["results"]
    assert (first, bad["error"]["code"]) == (again, "bad_input")
    tells = [{"id": id, "outcome": 1} for id in (1, 2, 1, 3)]
    receipts = project.post("tell-batch", requests=tells)["results"]
    assert [each.get("status") for each in receipts] == ["recorded", None, "duplicate", "recorded"]
    assert counts(project, "asked", "told") == [2, 2]


def test_a_withdrawn_ask_is_left_out_even_if_it_has_yet_to_arrive(server):
    project = server.create(actions=ITEMS)
    project.post("ask", id="shown"), project.post("ask", id="not shown")
    project.post("withdraw", id="not shown"), project.post("withdraw", id="on its way")
    project.post("ask", 409, id="on its way")
    assert project.post("tell", id="not shown", outcome=1)["status"] == "withdrawn"
    project.post("tell", id="shown", outcome=0)
    project.post("withdraw", 409, id="shown")
    assert project.export()["id"].to_list() == ["shown"]
    assert project.get()["result"]["asked"] == 1


def test_a_slate_takes_rewards_in_order_or_by_name(server):
    project = server.create(actions=ITEMS)
    slate = project.post("ask", size=2)
    project.post("tell", 400, id=slate["id"], outcome=1)
    project.post("tell", id=slate["id"], outcome={slate["action"][1]: 1})
    assert project.post("tell", id=slate["id"], outcome=[0, 1])["status"] == "duplicate"
    rows = project.export().select("action", "probability", "reward").rows()
    assert rows == list(zip(slate["action"], slate["probabilities"], [0, 1], strict=True))


def test_an_auction_charges_what_the_library_does(server):
    settings = {"bids": {"a": 1.0, "b": 2.0}, "exploration": 10, "seed": 0}
    project, auction = server.create("auction", **settings), nb.Auction(**settings)
    for _ in range(20):
        served, slot = project.post("ask"), auction.ask()
        assert (served["action"], served["price"]) == (slot.action, slot.price)
        project.post("tell", id=served["id"], outcome=True), auction.tell(slot, True)
    assert project.get()["result"]["revenue"] == auction.result().revenue > 0


def test_an_experiment_keeps_a_users_arm_and_reaches_a_verdict(server):
    project = server.create("experiment", arms=["a", "b"], control="a", seed=0)
    kept = [project.post("ask", user="u") for _ in range(8)]
    assert len({each["action"] for each in kept}) == 1
    project.post("tell", id=kept[0]["id"], outcome=0)
    random = np.random.default_rng(0)
    while project.get()["result"]["status"] == "running":
        served = project.post("ask-batch", requests=[{}] * 100)["results"]
        rates = [{"a": 0.1, "b": 0.5}[each["action"]] for each in served]
        told = zip(served, (random.random(100) < rates).tolist(), strict=True)
        project.post("tell-batch", requests=[{"id": s["id"], "outcome": o} for s, o in told])
    assert project.get()["verdict"].endswith("b is the best.")
    assert project.post("ask")["action"] == "b"


def test_an_experiment_by_periods(server):
    project = server.create("experiment", arms=[1, 2], margin=0.001)
    assert project.post("shares") == {"1": 0.5, "2": 0.5}
    period = {"period": "day 1", "visitors": {"1": 900, "2": 900}, "sums": {"1": 40, "2": 52}}
    assert project.post("periods", **period)["result"]["visitors"] == 1800
    assert project.post("periods", **period)["duplicate"] == 1
    project.post("periods", 409, **period | {"sums": {"1": 0, "2": 0}})
    assert project.get("outlook")["visitors_left"] > 1800
    assert list(project.post("arms", add="c")["shares"]) == ["1", "2", "c"]
    assert project.get("chart").startswith(b"<svg")


def test_the_export_is_a_log_that_evaluate_reads(server, cli, tmp_path):
    project, random = server.create(actions=ITEMS, floor=0.3, seed=0), np.random.default_rng(0)
    for _ in range(10):
        ages = random.integers(18, 70, 200).tolist()
        served = project.post("ask-batch", requests=[{"context": {"age": a}} for a in ages])
        tells = [
            {"id": each["id"], "outcome": each["action"] == "xy"[age > 40]}
            for each, age in zip(served["results"], ages, strict=True)
        ]
        project.post("tell-batch", requests=tells)
    project.post("ask", id="open"), project.post("ask", id="behind it")
    project.post("tell", id="behind it", outcome=1)
    (tmp_path / "log.parquet").write_bytes(project.get("export"))
    code, text, _ = cli("bandit", "evaluate", tmp_path / "log.parquet", "--json")
    assert (code, len(project.export())) == (0, 2_000), text
    lift, mean = project.get("outlook")["lift"], project.export()["reward"].mean()
    assert 0 < lift["low"] < mean - 1 / 3 < lift["high"]  # Uniform play earns a third.


def test_a_user_outlasts_the_withdrawal_of_their_first_ask(plain):
    project = plain.create("experiment", arms=["a", "b"])
    arm = project.post("ask", id=1, user="u")["action"]
    project.post("ask", id=2, user="u"), project.post("withdraw", id=1)
    project.post("tell", id=2, outcome=1)
    assert [each["arm"] for each in project.get()["result"]["arms"] if each["visitors"]] == [arm]
    for id in (3, 4):
        project.post("ask", id=id, user="never shown")
    for id in (3, 4):
        project.post("withdraw", id=id)
    assert project.get()["result"]["waiting"] == 0


def test_an_empty_period_is_logged(plain):
    project, none = plain.create("experiment", arms=["a", "b"]), {"a": 0, "b": 0}
    project.post("periods", period="day 1", visitors=none, sums=none)
    assert project.export()["kind"].to_list() == ["period"]


def test_candidates_by_name_are_exported_with_their_features(plain):
    items = {name: {"topic": name} for name in ITEMS}
    project = plain.create(actions=items)
    project.post("tell", id=project.post("ask", actions=["y"])["id"], outcome=1)
    assert json.loads(project.export()["actions"][0]) == {"y": items["y"]}


def test_a_slate_counts_once_towards_the_lift(plain):
    project = plain.create(actions=ITEMS)
    project.post("tell", id=project.post("ask", size=3)["id"], outcome=[1, 0, 1])
    assert project.get("outlook")["lift"]["decisions"] == 1
