"""Diagnosis over HTTP."""

import json

import nextbest as nb
from nextbest import examples

PRINTER = examples.path("printer")
CASES = [
    {"fever": fever, "rash": rash, "class": cause}
    for fever, rash, cause in [("yes", "no", "flu"), ("no", "yes", "allergy")] * 20
    + [("yes", "yes", "flu"), ("yes", "yes", "allergy")] * 5
]


def test_a_case_goes_as_in_the_library(server):
    project = server.create("diagnosis", yaml=PRINTER.read_text())
    case, state = nb.Diagnosis(nb.DiagnosisModel.from_yaml(PRINTER)), project.post("cases")
    at = f"cases/{state['case']}"
    while not state["done"]:
        posed, question = project.post(f"{at}/ask"), case.ask()
        assert posed == project.post(f"{at}/ask")
        assert (posed["action"], posed["why"]["bits"]) == (question.action, case.why().bits)
        answer = None if len(state["answers"]) == 1 else posed["options"][-1]
        state = project.post(f"{at}/tell", id=posed["id"], outcome=answer)
        case.tell(question, answer)
    assert state["result"] == json.loads(json.dumps(case.result().to_dict()))
    assert project.get(at) == state
    project.post(f"{at}/ask", 400)


def test_answers_can_be_retried_and_undone(server):
    project = server.create("diagnosis", yaml=PRINTER.read_text())
    assert project.post("cases", id="c") == project.post("cases", id="c")
    first, second = project.post("cases/c/ask", id="q")["options"][:2]
    project.post("cases/c/tell", 400, id="q", outcome="no such answer")
    state = project.post("cases/c/tell", id="q", outcome=first)
    assert project.post("cases/c/tell", id="q", outcome=first) == state
    project.post("cases/c/tell", 409, id="q", outcome=second)
    assert project.post("cases/c/undo", id="u")["answers"] == []
    project.post("cases/c/tell", id="q", outcome=second)
    assert project.post("cases/c/undo", id="u")["answers"][0]["answer"] == second
    project.post("cases/other/ask", 404)


def test_a_resolved_case_teaches_later_cases_and_not_open_ones(server):
    project = server.create("diagnosis", cases=CASES)
    before = project.post("cases", id="open")
    project.post("cases", id="c", answers={"fever": "yes"})
    project.post("cases/c/resolve", 400, cause="no such cause")
    for _ in range(2):
        assert project.post("cases/c/resolve", cause="flu")["resolved"] == "flu"
    project.post("cases/c/resolve", 409, cause="allergy")
    after = project.post("cases")
    assert (after["model"], after["result"]["best"]) == (2, "flu")
    assert after["result"]["alternatives"] != before["result"]["alternatives"]
    assert project.get("cases/open") == before
    assert nb.DiagnosisModel.from_bytes(project.get("model")).solved == 1
