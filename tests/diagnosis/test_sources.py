"""Models from files, functions and networks."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import entropy

import nextbest as nb
from nextbest import examples
from nextbest.diagnosis import policy_tree

Model = nb.DiagnosisModel
YAML = """
questions:
  light: {answers: [on, off, blinking], usually: {on: 0.8, off: 10%}}
  noise: {usually: 0.1, cost: 2}
  where: {answers: [head, arm, leg], multiple: yes, requires: {noise: yes}}
causes:
  dead: {prior: 3, fix: [replace, repair], answers: {light: off}}
  loose: {fix: repair, answers: {light: {blinking: 0.55}, noise: yes, where: [arm]}}
  fine:
"""


def write(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_yaml_means_what_it_says(tmp_path):
    model = Model.from_yaml(write(tmp_path, "m.yaml", YAML))
    assert (model.tests[0].options, model.decisions) == (
        ("on", "off", "blinking"),
        ("replace", "repair", "fine"),
    )
    assert model.problem.source.likelihood[:5, 1] == pytest.approx([0.4, 0.05, 0.55, 0.02, 0.98])
    case = nb.Diagnosis(model)
    case.volunteer({"LIGHT": "On", "where": "arm; head"})
    dead, loose, fine = 3 * 0.02 * 0.8 / 0.9 * 0.02, 0.4 * 0.98, 0.8 * 0.02
    assert case.probabilities()["fine"] == pytest.approx(fine / (dead + loose + fine))
    assert case.answers == {"light": "on", "where": ("head", "arm")}
    assert nb.Diagnosis.from_bytes(case.to_bytes()).result() == case.result()


@pytest.mark.parametrize(
    ("old", "new", "match"),
    [
        ("{blinking: 0.55}", "{blinking: 0.55, on: 0.7}", "'loose', question 'light'.*sum to 1.25"),
        ("{blinking: 0.55}", "{blinking: 0.1, on: 0.1, off: 0.1}", "sum to 0.3"),
        ("light: off}", "lihgt: off}", "did you mean 'light'"),
        ("light: off}", "light: dim}", "'dim'"),
        ("  fine:", "  dead:", "line 9: 'dead' is given twice"),
        ("cost: 2", "requires: {where: arm}", "cycle"),
        ("cost: 2", "cost: -2", "cost"),
        ("prior: 3", "prior: many", "prior"),
        ("causes:", "causes: [", "not valid YAML"),
        ("cost: 2", "cost: " + "[" * 3000, "not valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_in_yaml_are_named(tmp_path, old, new, match):
    with pytest.raises(nb.InputError, match=match):
        Model.from_yaml(write(tmp_path, "m.yaml", YAML.replace(old, new)))


def test_the_printer_example_can_find_each_of_its_causes():
    model = Model.from_yaml(examples.path("printer"))
    tree = policy_tree(model, least_chance=0.002, depth=15)
    assert {node.best for node in tree.nodes if node.status == "sure"} == set(model.causes)


def test_a_symptom_list_with_or_without_probabilities(tmp_path):
    text = "Disease;Count;Symptom;Percent\nflu;3;fever;90\n;;cough;50%\ncold;1;Cough;\n"
    model = Model.from_symptoms(write(tmp_path, "s.csv", text))
    assert model.problem.source.likelihood[1::2].tolist() == [[0.9, 0.005], [0.5, 0.6]]
    assert nb.Diagnosis(model).probabilities() == {"flu": 0.75, "cold": 0.25}
    for bad, match in [
        (text.replace("Percent", "Probability"), "line 2.*from 0 to 1"),
        (text + "flu;;fever;10\n", "another probability"),
        (text + "flu;4;rash;10\n", "line 2.*another value"),
        (text.replace("Percent", "Strength"), "'Strength' holds numbers"),
    ]:
        with pytest.raises(nb.InputError, match=match):
            Model.from_symptoms(write(tmp_path, "s.csv", bad))


@pytest.mark.parametrize(
    ("name", "size"), [("symcat.csv", (801, 376)), ("columbia-symptoms.xlsx", (134, 400))]
)
def test_real_symptom_lists_find_a_typical_case(data, play, name, size):
    model = Model.from_symptoms(data(f"diagnosis/{name}"))
    assert (len(model.causes), len(model.tests)) == pytest.approx(size, abs=8)
    chances = dict(
        zip((t.name for t in model.tests), model.problem.source.likelihood[1::2, 0], strict=True)
    )
    case = nb.Diagnosis(model)
    play(case, lambda test: chances[test] > 0.1)
    assert (case.result().status, case.result().best) == ("sure", model.causes[0])


def test_ddxplus_loads_with_its_dependent_and_multiple_choice_questions(data, play):
    from nextbest.diagnosis.formats.ddxplus import read_ddxplus

    evidences = data("diagnosis/ddxplus/release_evidences.json")
    patients = nb.read_table(data("diagnosis/ddxplus/test_patients_2611.csv.gz"))
    model = Model.from_ddxplus(evidences, patients.take(np.arange(600)))
    assert any(test.multiple and test.requires for test in model.tests)
    right = 0
    for row in read_ddxplus(evidences, patients.take(np.arange(2000, 2040)))[0].frame.to_dicts():
        case = nb.Diagnosis(model)
        while not case.done:
            question = case.ask()
            answer = row[question.action]
            assert answer is not None  # It would be, were a question asked out of turn.
            if question.multiple:
                answer = [each for each in answer if each in question.options]
            case.tell(question, answer)
        right += case.result().best == row["diagnosis"]
    assert right >= 32


@pytest.mark.parametrize(
    ("name", "target"), [("pathfinder", None), ("win95pts", None), ("alarm", "LVEDVOLUME")]
)
def test_networks_agree_with_pyagrum(data, tmp_path, name, target):
    gum = pytest.importorskip("pyagrum")
    path = data(f"diagnosis/{name}.bif.gz")
    network = gum.loadBN(str(write(tmp_path, "n.bif", nb.tables.read_text(path))))
    model = Model.from_bif(path, target)
    case = nb.Diagnosis(model, target_confidence=1)
    for _ in range(3):
        question = case.ask()
        case.tell(question, case.why().prospects[1].answer)
    engine = gum.LazyPropagation(network)
    engine.setEvidence(case.answers)
    for label, chance in case.probabilities().items():
        node, _, state = label.rpartition("=")
        node = node or target or "Fault"
        if label != "no fault":
            assert chance == pytest.approx(engine.posterior(node)[{node: state}], abs=1e-5)
    best, information = model.tests[int(case.gains().argmax())].name, 0
    for node in {label.rpartition("=")[0] or target or "Fault" for label in model.causes} - {
        "Fault" * (name == "win95pts")
    }:
        engine = gum.LazyPropagation(network)
        engine.setEvidence(case.answers)
        engine.addJointTarget({node, best})
        joint = engine.jointPosterior({node, best}).toarray()
        information += entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())
    assert case.gains().max() == pytest.approx(information, abs=1e-3)
    assert nb.Diagnosis.from_bytes(case.to_bytes()).result() == case.result()


def test_pathfinder_runs_a_case_and_learns_its_prior(data, play):
    model = Model.from_bif(data("diagnosis/pathfinder.bif.gz"))
    case = nb.Diagnosis(model, "eced")
    play(case, lambda test: case.why(test).prospects[0].answer)
    assert case.result().status == "sure"
    before = nb.Diagnosis(model).probabilities()["AILD"]
    case.resolve("AILD")
    assert nb.Diagnosis(model).probabilities()["AILD"] == pytest.approx((before * 1260 + 1) / 1261)


def test_two_faults_at_once_are_both_found(data, play):
    path, faults = (
        data("diagnosis/win95pts.bif.gz"),
        {"PrtOn": "Yes", "TnrSpply": "Adequate", "PrtPaper": "Has_Paper"},
    )
    tests = ["PrtIcon", "PrtStatOff", "PrtStatToner", "PrtStatPaper", *faults]
    model = Model.from_bif(path, faults=faults, tests=tests, costs=dict.fromkeys(faults, 5))
    world = {
        "PrtOn": "No",
        "TnrSpply": "Low",
        "PrtStatOff": "OFFLINE__OFF",
        "PrtStatToner": "Low__None",
    }
    case = nb.Diagnosis(model, target_confidence=0.999)
    play(case, lambda test: world.get(test) or case.why(test).prospects[0].answer)
    assert (case.result().status, set(case.result().shortlist)) == (
        "sure",
        {"PrtOn=No", "TnrSpply=Low"},
    )
    healthy = nb.Diagnosis(model)
    assert healthy.probabilities()["no fault"] == pytest.approx(0.9 * 0.995 * 0.98)


def test_a_broken_network_is_named(tmp_path):
    pytest.importorskip("pyagrum")
    text = (
        "network n {}\nvariable a { type discrete [2] {x, y}; }\n"
        "variable b { type discrete [2] {x, y}; }\nprobability (a) { table 0.5, 0.5; }\n"
        "probability (b | a) { (x) 0.9, 0.1; (y) 0.2, 0.8; }\n"
    )
    assert Model.from_bif(write(tmp_path, "n.bif", text)).causes == ("x", "y")
    placed = text.replace("{x, y}; }", '{x, y}; property position = "(1, 2)"; }')
    assert Model.from_bif(write(tmp_path, "n.bif", placed)).causes == ("x", "y")
    for bad, match in [
        (text.replace("0.8", "0.3"), "'b' does not sum"),
        (text.replace("0.8", "0.8, 0.1"), "Too many data"),
        (text.replace("0.2, 0.8", "1.0"), "Not enough data"),
        (text[:70], "not a valid"),
    ]:
        with pytest.raises(nb.InputError, match=match):
            Model.from_bif(write(tmp_path, "n.bif", bad))


@pytest.mark.parametrize("sharpness", [2, 400])
@pytest.mark.parametrize("method", ["information-gain", "cause-information-gain", "eced"])
@pytest.mark.parametrize("grouped", [False, True])
def test_comparisons_score_as_their_table_would(method, grouped, sharpness):
    points = np.random.default_rng(0).normal(size=(60, 3))
    decisions = np.arange(60) % 4 if grouped else None
    model = Model.from_comparisons(points, sharpness=sharpness, decisions=decisions)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    first, second = np.array([test.name for test in model.tests]).T
    table = Model.from_arrays(
        expit(sharpness * (apart[:, first] - apart[:, second])), None, decisions
    )
    ours, plain = nb.Diagnosis(model, method), nb.Diagnosis(table, method)
    ours.volunteer({(2, 1): 2})
    plain.volunteer({2: True})
    assert ours.gains() == pytest.approx(plain.gains(), abs=2e-5)
    assert nb.Diagnosis.from_bytes(ours.to_bytes()).ask().action == ours.ask().action


def test_comparisons_find_the_item_in_mind(play):
    points = dict(zip("abcdefgh", range(8), strict=True))
    pairs = [(a, b) for a in "abcdefgh" for b in "abcdefgh" if a < b and b != "e"]
    case = nb.Diagnosis(Model.from_comparisons(list(points.values()), list(points), pairs=pairs))
    asked = play(case, lambda pair: min(pair, key=lambda item: abs(points[item] - 5.1)))
    assert (case.result().best, set(asked) <= set(pairs)) == ("f", True)


def test_a_function_scores_as_its_table_would_and_is_passed_again_on_load(play):
    def heard(thresholds, volumes):
        return expit(3 * (volumes - thresholds[:, None]))

    grid, volumes = np.linspace(0, 10, 300), np.linspace(0, 10, 2000)
    model = Model.from_function(heard, grid, volumes, decisions=(grid // 2.6).astype(int))
    table = Model.from_arrays(heard(grid, volumes), decisions=(grid // 2.6).astype(int))
    case = nb.Diagnosis(model)
    assert case.gains() == pytest.approx(nb.Diagnosis(table).gains(), abs=1e-5)
    play(case, lambda test: volumes[test] > 6.5)
    assert (case.result().status, case.result().best) == ("sure", 2)
    case.resolve(195)
    assert nb.Diagnosis.from_bytes(case.to_bytes(), likelihood=heard).result() == case.result()
    with pytest.raises(nb.InputError, match="likelihood="):
        Model.from_bytes(model.to_bytes())
    with pytest.raises(nb.InputError, match="shape"):
        Model.from_function(lambda a, b: heard(a, b).T, grid, volumes)


@pytest.mark.parametrize("kind", ["yaml", "fitted", "symptoms", "network"])
def test_answers_survive_json(kind, tickets, data):
    model = {
        "yaml": lambda: Model.from_yaml(examples.path("printer")),
        "fitted": lambda: Model.fit(tickets),
        "symptoms": lambda: Model.from_symptoms({"cause": list("abcd"), "symptom": list("wxyz")}),
        "network": lambda: Model.from_bif(data("diagnosis/alarm.bif.gz"), "INTUBATION"),
    }[kind]()
    case, copy = nb.Diagnosis(model), nb.Diagnosis(model)
    case.volunteer({model.tests[0].name: None})
    for test in list(model.tests)[1:]:
        case.volunteer({test.name: test.options[:2] if test.multiple else test.options[1]})
    copy.volunteer(json.loads(json.dumps(case.answers)))
    assert (copy.answers, copy.result()) == (case.answers, case.result())
    copy.resolve(json.loads(json.dumps(model.causes[0])))
    assert model.solved == 1
