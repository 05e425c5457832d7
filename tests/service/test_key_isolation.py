"""What a client key cannot reach: another opener's case, a bid, or a private outcome."""

import json
import lzma
import sqlite3
from contextlib import closing

import pytest

import nextbest as nb
from nextbest import examples
from nextbest.experiments import PrivateTopTwo
from tests.freeze import FOLDER
from tests.service.running import Project, Server

CASES = [
    {"fever": fever, "rash": rash, "class": cause}
    for fever, rash, cause in [("yes", "no", "flu"), ("no", "yes", "allergy")] * 20
]
TOKEN = "0123456789abcdef" * 2


def create_diagnosis(server):
    return server.create("diagnosis", yaml=examples.path("printer").read_text())


def answer_question(post, case_id):
    question = post(f"cases/{case_id}/ask", id="q")
    return post(f"cases/{case_id}/tell", id="q", outcome=question["options"][0])


def assert_unreachable(post, case_id):
    post(f"cases/{case_id}/ask", 404)
    post(f"cases/{case_id}/tell", 404, id="q", outcome=None)
    post(f"cases/{case_id}/undo", 404)
    post("cases", 409, id=case_id)


@pytest.mark.parametrize("chosen_id", [None, "ticket-1", f"ticket-1~{TOKEN}"])
def test_only_the_opener_and_the_admin_reach_a_case(server, chosen_id):
    project = create_diagnosis(server)
    shared_key, other_key = project.create_key_holder(), project.create_key_holder()
    case_id = shared_key("cases", id=chosen_id)["case"]
    state = answer_question(shared_key, case_id)
    name, token = case_id.split("~")
    for guess in (name, f"{name}~{'f' * 32}"):
        assert_unreachable(shared_key, guess)
    for known_id in (name, case_id):
        assert_unreachable(other_key, known_id)
    assert project.get(f"cases/{case_id}") == shared_key("cases", id=case_id) == state
    assert project.get(f"cases/{name}") == state | {"case": name}
    assert len(state["answers"]) == 1
    assert shared_key(f"cases/{case_id}/undo")["answers"] == []
    assert token not in str(project.export().rows())


def test_a_token_opens_no_other_case_and_no_case_of_the_admin(plain):
    project = create_diagnosis(plain)
    post = project.create_key_holder()
    post("cases", id=f"mine~{TOKEN}")
    answer_question(post, post("cases", id="theirs")["case"])
    assert project.post("cases", id=f"admin~{TOKEN}")["case"] == "admin"
    for case_id in (f"theirs~{TOKEN}", f"admin~{TOKEN}", "admin"):
        assert_unreachable(post, case_id)


@pytest.mark.parametrize("first_to_step", [0, 1])
def test_a_retried_empty_case_belongs_to_the_first_token_that_takes_a_step(server, first_to_step):
    project = create_diagnosis(server)
    post = project.create_key_holder()
    case_ids = [post("cases", id="c")["case"] for _ in range(2)]
    project.create_key_holder()("cases", 409, id="c")
    assert len(answer_question(post, case_ids[first_to_step])["answers"]) == 1
    assert_unreachable(post, case_ids[1 - first_to_step])
    assert project.get()["result"]["cases"] == 1


def test_volunteered_answers_are_retried_with_a_token_and_cannot_be_guessed(plain):
    post = plain.create("diagnosis", cases=CASES).create_key_holder()
    request = {"id": f"c~{TOKEN}", "answers": {"fever": "yes"}}
    assert post("cases", **request) == post("cases", **request)
    post("cases", id="d", answers={"fever": "yes"})
    post("cases", id=f"empty~{TOKEN}")
    for name in ("c", "d"):
        right, wrong = (post("cases", 409, id=name, answers={"fever": x}) for x in ("yes", "no"))
        assert right == wrong
    post("cases", 409, id="empty")


def test_the_longest_case_name_works_and_a_bad_one_opens_nothing(plain):
    project = create_diagnosis(plain)
    post = project.create_key_holder()
    for bad_id in ("n" * 257, f"n~{TOKEN}~{TOKEN}"):
        post("cases", 400, id=bad_id)
    answer_question(post, post("cases", id="n" * 256)["case"])
    assert project.get()["result"]["cases"] == 1


def test_the_python_client_retries_and_hands_over_a_case(plain):
    project = plain.create("diagnosis", cases=CASES)
    key, request = project.post("keys", 201)["key"], {"answers": {"fever": "yes"}}
    with nb.Client(plain.url, key, timeout=60) as first, nb.Client(plain.url, key) as second:
        case = first.project(project.name).open_case(id="c", **request)
        assert first.project(project.name).open_case(id="c", **request).id == case.id
        with pytest.raises(nb.ConflictError, match="in use"):
            second.project(project.name).open_case(id="c", **request)
        continued = second.project(project.name).open_case(id=case.id, **request)
        assert continued.result() == case.result()


def test_a_case_from_an_older_database_opens_for_the_admin_only(tmp_path):
    frozen, database_path = FOLDER / "database-2.xz", tmp_path / "data/nextbest.db"
    database_path.parent.mkdir()
    database_path.write_bytes(lzma.decompress(frozen.read_bytes()))
    with closing(sqlite3.connect(database_path)) as database, database:
        database.execute("UPDATE events SET at = strftime('%s', 'now')")  # Inside the window.
    statuses = json.loads(frozen.with_suffix(".json").read_text())["statuses"]
    with Server(tmp_path / "data") as server:
        project = Project(server, next(s["name"] for s in statuses if s["kind"] == "diagnosis"))
        state = project.get("cases/late")
        assert (len(state["answers"]), state["resolved"]) == (1, "Paper jam")
        assert_unreachable(project.create_key_holder(), "late")


def collect_client_replies(project, outcome):
    """Return every reply to a fixed script of requests, some of which probe for bids."""
    project.post("ask", id="by admin")
    post = project.create_key_holder()
    replies = [post("ask", 409, id="by admin")]
    for index, bids in enumerate([{}, {"a": 0.01}, {"a": 1.5}, {"a": 99}, {"unknown": 1}]):
        replies += [post("ask", 403, bids=bids), post("ask", 403, id="by admin", bids=bids)]
        replies += [post("ask", id=index), post("ask", id=index)]
        replies.append(post("ask-batch", requests=[{"id": f"b{index}"}, {"bids": bids}]))
        replies.append(post("tell", id=index, outcome=outcome))
    return replies


@pytest.mark.parametrize("method", ["second-price", "resampling"])
def test_auction_replies_to_a_client_key_do_not_depend_on_the_bids(plain, method):
    """Scaling the bids keeps every winner, which is all that a client key is meant to see."""
    replies, revenues = [], []
    for bids in ({"a": 1.0, "b": 0.5}, {"a": 7.0, "b": 3.5}):
        project = plain.create("auction", bids=bids, method=method, exploration=2, seed=0)
        replies.append(collect_client_replies(project, True))
        revenues.append(project.get()["result"]["revenue"])
        assert project.post("ask", id=4)["price"] > 0
    assert replies[0] == replies[1]
    assert revenues[0] != revenues[1]


def test_front_page_replies_to_a_client_key_do_not_depend_on_the_bids(plain):
    replies = []
    for bids in ({"a": 1.0, "b": 0.5}, {"a": 7.0, "b": 3.5}):
        project = plain.create("front-page", ads=bids, auction={"exploration": 0}, seed=0)
        project.post("articles", articles=[{"id": "cup", "title": "Cup final"}])
        replies.append(collect_client_replies(project, {"ad": True}))
        assert project.post("ask", id=4)["ad"]["price"] == bids["b"]
    assert replies[0] == replies[1]
    assert replies[0][3]["ad"] == {"name": "a", "probability": 1}


def test_a_private_experiment_reveals_no_outcome_to_the_holder_of_an_id(plain):
    experiment = nb.Experiment(["a", "b"], method=PrivateTopTwo(1.0), window=600)
    project = plain.upload(experiment.to_bytes(), format="nextbest")
    post = project.create_key_holder()
    for probe in ("tell", "withdraw"):
        replies = []
        for outcome in (None, 0, 1):
            post("ask", id=(id := f"{probe} {outcome}"))
            if outcome is not None:
                post("tell", id=id, outcome=outcome)
            first = post("tell", id=id, outcome=1) if probe == "tell" else post("withdraw", id=id)
            replies.append((first["status"], post("tell", id=id, outcome=0)["status"]))
        assert len(set(replies)) == 1
