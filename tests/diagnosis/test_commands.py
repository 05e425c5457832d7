"""`nextbest diagnosis`."""

import io
import json
import math

import polars as pl
import pytest

import nextbest as nb
from nextbest.cli.diagnosis import demo
from nextbest.diagnosis import policy_tree


@pytest.fixture
def table(tickets, tmp_path):
    pl.DataFrame(tickets).write_csv(tmp_path / "tickets.csv")
    return tmp_path / "tickets.csv"


def test_the_demo_finds_the_vpn(capsys):
    assert (demo(quiet=True)["best"], capsys.readouterr().out) == ("VPN hides the printer", "")


def test_a_person_can_answer_ask_why_undo_and_volunteer(cli, monkeypatch):
    typed = ["why", "rubbish", "1", "undo", "2", "evidence", "scraps = YES", "", "quit"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))
    code, out, prompts = cli(
        "diagnosis", "run", "--answer", "recent=none", "--confidence", 0.999, "--json"
    )
    result = json.loads(out)
    assert (code, result["status"], result["best"]) == (0, "running", "Paper jam")
    assert [each["answer"] for each in result["answers"]] == [[], "paper trouble", True, None]
    assert all(text in prompts for text in ("bits expected", "unknown answer", "for ("))


def test_fit_then_run(cli, table, tmp_path):
    out = tmp_path / "m.nextbest"
    assert cli("diagnosis", "fit", table, "--target", "class", "--out", out)[0] == 0
    known = ("--answer", "light=red", "--answer", "noisy=yes", "--answer", "heat=48")
    code, text, _ = cli("diagnosis", "run", out, *known)
    assert (code, "Sure after 0 questions: fan" in text) == (0, True)


def test_evaluate_compares_and_draws(cli, table, tmp_path):
    costs, chart, reliability = (tmp_path / name for name in ("costs.csv", "a.svg", "b.svg"))
    costs.write_text("Test,Cost\nLight,10\n")
    options = ("--costs", costs, "--chart", chart, "--reliability-chart", reliability, "--json")
    code, out, _ = cli(
        "diagnosis", "evaluate", table, "--method", "auto", "--method", "eced", *options
    )
    found = json.loads(out)
    assert (code, found["accuracy"] > 0.9) == (0, True)
    assert [each["name"] for each in found["methods"]][1:] == [
        "eced",
        "decision tree",
        "random forest",
    ]
    assert found["mean_cost"] < found["worst_cost"] <= found["methods"][-1]["mean_cost"] == 13
    assert "decision tree" in chart.read_text()
    assert "stated confidence" in reliability.read_text()


def test_soybean_is_diagnosed_at_93_percent(cli, data):
    _, out, _ = cli(
        "diagnosis", "evaluate", data("diagnosis/soybean.arff"), "--target", "class", "--json"
    )
    assert json.loads(out)["accuracy"] >= 0.93


def test_the_exported_tree_is_what_a_case_asks(cli, table):
    nodes = json.loads(cli("diagnosis", "tree", table, "--target", "class", "--json")[1])["nodes"]
    model = nb.DiagnosisModel.fit(table)
    for leaf in nodes:
        path, case = [leaf], nb.Diagnosis(model)
        while path[0]["parent"] is not None:
            path.insert(0, nodes[path[0]["parent"]])
        for node in path[1:]:
            assert case.ask().action == nodes[node["parent"]]["test"]
            case.tell(case.ask(), node["answer"])
        assert (case.result().status, case.result().best) == (leaf["status"], leaf["best"])
    assert cli("diagnosis", "tree")[1].startswith('flowchart TD\n  n0["What goes wrong')


def test_text_stays_text_in_a_flowchart():
    model = nb.DiagnosisModel.from_arrays(
        [[1], [0]], causes=['<b>"x"]', "%%{y}`"], tests=["a\nb|#"]
    )
    assert policy_tree(model).to_mermaid().splitlines()[1:] == [
        '  n0["a#10;b#124;#35;"]',
        '  n0 -->|"no"| n1(["#37;#37;#123;y#125;#96; (100#37;)"])',
        '  n0 -->|"yes"| n2(["#60;b#62;#34;x#34;#93; (100#37;)"])',
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("evaluate", "--target", "cause"), "unknown column"),
        (("evaluate", "--method", "ecde"), "unknown method"),
        (("evaluate", "--chart", "a.gif"), "chart format"),
        (("run",), "give --target"),
        (("fit", "--target", "class", "--out", "tickets.csv"), ".nextbest"),
    ],
)
def test_bad_input_exits_with_2(cli, table, arguments, cause):
    code, _, errors = cli("diagnosis", arguments[0], table, *arguments[1:])
    assert (code, cause in errors) == (2, True)


def test_a_batch_is_listed_and_then_asked_in_full(cli, table, monkeypatch):
    model = nb.DiagnosisModel.fit(table)
    chosen = [question.action for question in nb.Diagnosis(model).ask_many(4)]
    said = {"light": "red", "noisy": "yes", "code": "1", "heat": "48"}
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(said[test] for test in chosen)))
    _, out, prompts = cli("diagnosis", "run", table, "--target", "class", "--batch", 4, "--json")
    assert [each["test"] for each in json.loads(out)["answers"]] == chosen
    assert (len(chosen), prompts.count("To answer together")) == (4, 1)


def test_resolve_teaches_a_saved_model_unless_the_input_is_bad(cli, small, tmp_path):
    small.save(path := tmp_path / "m.nextbest")
    assert cli("diagnosis", "resolve", path, "7", "--answer", "0=yes")[0] == 2
    assert cli("diagnosis", "resolve", path, "1", "--answer", "0=yes")[0] == 0
    taught = nb.load(path)
    assert taught.solved == 1
    assert taught.problem.source.likelihood[1, 1] == pytest.approx((20 * 0.1 + 1) / 21)


def test_bounds_and_the_optimal_tree(cli, tmp_path):
    p_yes = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    nb.DiagnosisModel.from_arrays(p_yes, [4, 3, 2, 1]).save(path := tmp_path / "m.nextbest")
    best = json.loads(cli("diagnosis", "tree", path, "--optimal", "--json")[1])
    assert best["mean_cost"] == pytest.approx(0.4 + 2 * 0.3 + 3 * 0.3)
    found = json.loads(cli("diagnosis", "bounds", path, "--json")[1])
    assert found["cost_factors"]["ec2"] == pytest.approx(2 * math.log(10) + 1)
    assert "noisy" in cli("diagnosis", "bounds")[1]
    assert cli("diagnosis", "tree", path, "--optimal", "--budget", 1)[0] == 2


def test_a_test_or_an_answer_may_hold_an_equals_sign(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    (path := tmp_path / "m.yaml").write_text(
        "questions: {age>=50: , heat: {answers: ['<=5', '>5']}}\ncauses: {a: , b: }"
    )
    given = ("--answer", "age>=50=yes", "--answer", "heat=<=5")
    answers = json.loads(cli("diagnosis", "run", path, *given, "--json")[1])["answers"]
    assert answers == [{"test": "age>=50", "answer": True}, {"test": "heat", "answer": "<=5"}]


def test_two_spellings_in_a_written_model_mean_one_thing(tmp_path):
    (path := tmp_path / "m.yaml").write_text(
        "questions: {q: }\ncauses: {a: {fix: Reboot}, b: {fix: [reboot, Wait]}, c: {fix: }}"
    )
    assert nb.DiagnosisModel.from_yaml(path).decisions == ("Reboot", "Wait", "c")
    path.write_text("questions: {q: }\ncauses: {a: {answers: {q: {yes: 0.9, true: 0.2}}}, b: }")
    with pytest.raises(nb.InputError, match="'true' is given twice"):
        nb.DiagnosisModel.from_yaml(path)
