"""A retry returns the logged decision, and any other request with its id is a conflict."""

import pytest

import nextbest as nb
from tests.service.running import KEY
from tests.service.test_key_isolation import CASES

BANDIT = {"kind": "bandit", "actions": ["x", "y", "z"]}
SLATE = {
    "context": {"user": {"age": 31, "new": True}, "tags": ["a", "b"]},
    "actions": {"x": {"topic": "sport", "length": 2}, "y": {}, "z": {}},
    "size": 2,
}
RANK = {
    "eventId": "e",
    "contextFeatures": [{"user": {"age": 31, "country": "se"}}],
    "actions": [{"id": name, "features": [{"taste": name}]} for name in ("tea", "soup", "pie")],
    "excludedActions": ["pie"],
}


def reverse_keys(value):
    if isinstance(value, dict):
        return {key: reverse_keys(value[key]) for key in reversed(value)}
    return list(map(reverse_keys, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("settings", "request_body", "changes"),
    [
        (
            BANDIT,
            SLATE,
            [
                {"context": None},
                {"context": {"user": {"age": 32, "new": True}, "tags": ["a", "b"]}},
                {"context": {"user": {"age": 31, "new": 1}, "tags": ["a", "b"]}},
                {"actions": None},
                {"actions": {"x": {"topic": "tech", "length": 2}, "y": {}, "z": {}}},
                {"size": 3},
                {"ordered": False},
            ],
        ),
        (BANDIT, {"actions": ["x", "y"]}, [{"actions": ["z"]}, {"size": 1}]),
        ({"kind": "experiment", "arms": ["a", "b"]}, {"user": "u"}, [{"user": "v"}]),
        (
            {"kind": "auction", "bids": {"a": 1, "b": 2}},
            {"bids": {"a": 1, "b": 2}},
            [{"bids": {"a": 1}}, {"bids": {"a": 1, "b": 3}}],
        ),
        ({"kind": "front-page"}, {}, [{"section": "Sport"}, {"context": {"age": 31}}]),
    ],
    ids=["slate", "candidates", "user", "bids", "section"],
)
def test_an_ask_id_with_another_request_is_a_conflict(server, settings, request_body, changes):
    project = server.create(**settings)
    if settings["kind"] == "front-page":
        project.post("articles", articles=[{"title": "Cup final"}])
    request_body = request_body | {"id": "7"}
    decision = project.post("ask", **request_body)
    for change in changes:
        error = project.post("ask", 409, **request_body | change)["error"]
        assert f"another value of {next(iter(change))}" in error["message"]
        batch = [request_body | change, reverse_keys(request_body)]
        assert project.post("ask-batch", requests=batch)["results"] == [{"error": error}, decision]
    assert project.post("ask", **reverse_keys(request_body | {"id": 7})) == decision
    assert project.get()["asked"] == 1


def test_a_retry_may_reorder_candidates_and_respell_numbers_even_within_a_batch(plain):
    first = {"id": "a", "context": [1, 2.5], "actions": ["x", "y", 3]}
    batch = [first, first | {"context": [1.0, 2.5], "actions": [3, "y", "x"]}]
    batch.append(first | {"context": [2.5, 1]})
    decision, retried, changed = plain.create().post("ask-batch", requests=batch)["results"]
    assert (retried, changed["error"]["code"]) == (decision, "conflict")


def test_another_key_gets_no_decision_and_cannot_test_a_guess_of_the_request(plain):
    project = plain.create(**BANDIT)
    owner, other = project.create_key_holder(), project.create_key_holder()
    decision = owner("ask", id="a", context={"age": 31})
    right, wrong = (other("ask", 409, id="a", context={"age": age}) for age in (31, 32))
    assert right == wrong
    assert project.post("ask", id="a", context={"age": 31}) == decision
    assert other("tell", id="a", outcome=1)["status"] == "recorded"


@pytest.mark.parametrize("is_deferred", [False, True])
def test_a_personalizer_event_id_with_another_request_is_a_conflict(plain, is_deferred):
    project, body = plain.create(), RANK | {"deferActivation": is_deferred}
    key = project.key()

    def rank(json, headers=key):
        return plain.http.post("/personalizer/v1.0/rank", json=json, headers=headers)

    ranking = rank(body).json()
    for change in (
        {"contextFeatures": [{"user": {"age": 32, "country": "se"}}]},
        {"actions": RANK["actions"][1:]},
        {"actions": RANK["actions"][:2]},
        {"excludedActions": []},
        {"deferActivation": not is_deferred},
    ):
        assert rank(body | change).status_code == 409, change
    assert rank(body, project.key()).status_code == 409
    plain.http.post("/personalizer/v1.0/events/e/activate", headers=key)
    assert rank(reverse_keys(body)).json() == ranking
    assert project.get()["asked"] == 1


def test_a_case_id_with_other_answers_or_settings_is_a_conflict(server):
    project = server.create("diagnosis", cases=CASES)
    body = {"id": "c", "answers": {"fever": "yes", "rash": "no"}, "budget": 3}
    state = project.post("cases", **body)
    for change in (
        {"answers": {"fever": "no", "rash": "no"}},
        {"answers": None},
        {"budget": None},
        {"target_confidence": 0.5},
    ):
        error = project.post("cases", 409, **body | change)["error"]
        assert f"another value of {next(iter(change))}" in error["message"]
    assert project.post("cases", **reverse_keys(body)) == state


def test_a_client_with_a_fallback_reports_a_reused_id_and_keeps_the_first_ask(plain):
    name = plain.create(**BANDIT).name
    with nb.Client(plain.url, KEY, timeout=60) as client:
        project = client.project(name, fallback="x")
        project.ask({"age": 31}, id="a")
        with pytest.raises(nb.ConflictError, match="context"):
            project.ask({"age": 32}, id="a")
        project.ask()
        assert project.tell("a", 1) == "recorded"
