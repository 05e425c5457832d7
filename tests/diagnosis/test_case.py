"""The ask and tell loop."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest.diagnosis import METHODS, check

Model = nb.DiagnosisModel


class Evenest:
    def gains(self, view):
        return [min(view.weights @ view.likelihoods(test)) for test in view.tests]


@pytest.mark.parametrize("method", [*METHODS, Evenest()])
def test_every_method_passes_the_battery(method):
    check(method)


def test_a_method_with_bad_gains_is_named(small):
    class Broken:
        def gains(self, view):
            return [np.nan] * len(view.tests)

    with pytest.raises(nb.InputError, match="gains"):
        nb.Diagnosis(small, Broken()).ask()


@given(st.integers(0, 10**6), st.sampled_from(list(METHODS)), st.sampled_from([None, 0, 2.5]))
def test_any_answers_give_bayes_rule_and_done_agrees_with_ask(seed, method, budget):
    random = np.random.default_rng(seed)
    p_yes = random.choice([0, 0.1, 0.5, 0.8, 1], (5, 6))
    prior, costs = random.dirichlet(np.ones(5)), random.choice([0, 1, 2], 6)
    case = nb.Diagnosis(Model.from_arrays(p_yes, prior, costs=costs), method, budget=budget)
    while not case.done:
        question, answer = case.ask(), [True, False, None][random.integers(3)]
        assert question.action not in case.answers
        case.tell(question, answer)
        if answer is not None:
            prior = prior * np.where(answer, p_yes, 1 - p_yes)[:, question.action]
    result = case.result()
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.cost <= (np.inf if budget is None else budget)
    assert (result.status == "sure") == (result.confidence >= 0.95)
    if result.reason != "no cause fits":
        assert result.confidence == pytest.approx(prior.max() / prior.sum())
    with pytest.raises(nb.InputError, match="over"):
        case.ask()


def test_sure_cases_are_right_as_often_as_stated(play):
    random = np.random.default_rng(1)
    p_yes = random.beta(0.6, 0.6, (40, 60))
    model, right, stated = Model.from_arrays(p_yes), [], []
    for cause in random.integers(40, size=2000):
        case = nb.Diagnosis(model, target_confidence=0.9)
        play(case, (random.random(60) < p_yes[cause]).__getitem__)
        if (result := case.result()).status == "sure":
            right.append(result.best == cause)
            stated.append(result.confidence)
    assert len(right) > 1970  # At most 1 in 200 may be taken for a stranger.
    assert np.mean(right) == pytest.approx(np.mean(stated), abs=0.016)  # 3.3 standard errors


def test_many_weak_tests_add_up(play):
    p_yes = np.array([[0.55] * 400, [0.45] * 400])
    case = nb.Diagnosis(Model.from_arrays(p_yes))
    assert len(play(case, lambda test: True)) == 15  # (11 / 9) ** 15 > 19
    assert case.result().status == "sure"


def test_a_very_rare_cause_is_still_ruled_out(play):
    case = nb.Diagnosis(Model.from_arrays([[0, 0], [0, 1]], [1, 1e-10]), target_confidence=1)
    assert play(case, lambda test: False) == [1]


def test_causes_that_no_test_separates_end_unsure_with_a_shortlist(play):
    case = nb.Diagnosis(Model.from_arrays([[1, 0.3], [1, 0.3], [0, 0.3]]))
    assert play(case, lambda test: True) == [0]
    result = case.result()
    assert (result.status, result.reason, result.shortlist) == ("unsure", "no useful test", (0, 1))
    assert "would not help" in str(result)


@pytest.mark.parametrize("noise", [0, 0.005])
def test_contradictory_answers_fit_no_cause_until_undone(noise):
    case = nb.Diagnosis(Model.from_arrays(np.where(np.eye(4), 1 - noise, noise), [90, 1, 1, 1]))
    case.volunteer({0: True, 1: True, 2: True})
    result = case.result()
    assert (result.status, result.reason) == ("unsure", "no cause fits")
    assert 0 <= result.confidence < 0.5
    assert 0 in result.shortlist
    case.undo(1)
    case.undo()
    assert (case.result().status, case.result().best) == ("sure", 0)


def test_bad_input_changes_nothing(small):
    case = nb.Diagnosis(small)
    first = case.ask()
    case.tell(first, True)
    before = case.to_bytes(), small.to_bytes()
    for kind, match, act in [
        (nb.ConflictError, "undo", lambda: case.tell(first, False)),
        (nb.InputError, "'maybe'", lambda: case.volunteer({2: True, 3: "maybe"})),
        (nb.InputError, "unknown test", lambda: case.volunteer({2: True, 9: True})),
        (nb.InputError, "unknown cause", lambda: case.resolve("gremlins")),
        (nb.InputError, "undo", lambda: case.undo(3)),
        (nb.LimitError, "at once", lambda: case.ask_many(10**6)),
    ]:
        with pytest.raises(kind, match=match):
            act()
        assert (case.to_bytes(), small.to_bytes()) == before


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        ({"p_yes": [[0.5, np.nan], [0.5, 0.5]]}, r"p_yes\[0, 1\]"),
        ({"p_yes": [[0.5, 1.5], [0.5, 0.5]]}, "from 0 to 1"),
        ({"p_yes": [[0.5], [0.5, 0.5]]}, "array of numbers"),
        ({"p_yes": [[[0.5, 0.5]], [[0.5, 0.3]]]}, r"p_yes\[1, 0\] sums to 0.8"),
        ({"prior": [0, 0]}, "prior"),
        ({"prior": [1, 1, 1]}, "length 2"),
        ({"costs": [1, -1]}, r"costs\[1\]"),
        ({"decisions": ["a"]}, "cover 1"),
        ({"questions": {0: {"requires": {1: True}}, 1: {"requires": {0: True}}}}, "cycle"),
        ({"questions": {0: {"txet": "?"}}}, "did you mean 'text'"),
    ],
)
def test_bad_arrays_are_named(arguments, match):
    with pytest.raises(nb.InputError, match=match):
        Model.from_arrays(**{"p_yes": [[0.9, 0.2], [0.1, 0.3]], **arguments})


def test_undo_lets_a_question_be_answered_again(small):
    case, fresh = nb.Diagnosis(small), nb.Diagnosis(small)
    question = case.ask()
    case.tell(question, True)
    case.undo()
    assert (case.ask(), case.result()) == (question, fresh.result())
    case.tell(question, False)
    assert case.answers == {question.action: False}


def test_a_chosen_test_is_asked_at_its_price():
    case = nb.Diagnosis(
        Model.from_arrays([[0.9, 0.6, 0.6], [0.1, 0.4, 0.4]], costs=[1, 2, 2]), budget=3
    )
    case.tell(case.ask(test=1, id="mine"), True)
    assert (case.result().cost, case.ask(test=1, id="mine").action) == (2, 1)
    for test, match in (1, "already answered"), (2, "budget"):
        with pytest.raises(nb.InputError, match=match):
            case.ask(test=test)


def test_a_copy_learns_apart(small):
    frozen = small.copy()
    nb.Diagnosis(small).resolve(0)
    assert (frozen.solved, small.solved) == (0, 1)


def test_a_large_table_scores_as_the_plain_formula():
    p_yes = np.random.default_rng(0).random((400, 300))
    p_yes[:, 7] = 0.123456

    def entropy(p):
        return -p * np.log(p) - (1 - p) * np.log(1 - p)

    model = Model.from_arrays(p_yes)
    gains = nb.Diagnosis(model).gains()
    assert gains == pytest.approx(entropy(p_yes.mean(0)) - entropy(p_yes).mean(0), abs=5e-5)
    assert gains[7] == 0
    taught = nb.Diagnosis(model)
    taught.volunteer({3: True})
    taught.resolve(5)
    reloaded = Model.from_bytes(model.to_bytes())
    assert np.array_equal(nb.Diagnosis(model).gains(), nb.Diagnosis(reloaded).gains())


def test_cost_steers_the_choice_and_a_free_test_comes_first():
    p_yes = [[0.95, 0.8, 0.55, 0.5], [0.05, 0.2, 0.45, 0.5]]
    for costs, first in ([1, 1, 1, 0], 0), ([10, 1, 1, 0], 1), ([1, 1, 0, 0], 2), ([0] * 4, 0):
        assert nb.Diagnosis(Model.from_arrays(p_yes, costs=costs)).ask().action == first


def test_a_set_up_is_paid_once_and_the_budget_holds(play):
    blood = {"cost": 10, "group": "blood", "shared_cost": 1}
    model = Model.from_arrays(
        [[0.8] * 3, [0.2] * 3], questions={0: blood, 1: blood, 2: {"cost": 11}}
    )
    case = nb.Diagnosis(model, budget=11)
    assert play(case, lambda test: True) == [0, 1]
    assert (case.result().cost, case.result().reason) == (11, "budget")


def test_a_question_is_asked_for_the_sake_of_one_it_unlocks(play):
    model = Model.from_arrays([[0.5, 1], [0.5, 0]], questions={1: {"requires": {0: True}}})
    assert nb.Diagnosis(model).why().unlocks == (1,)
    for answer, asked in (True, [0, 1]), (False, [0]), (None, [0]):
        assert play(nb.Diagnosis(model), lambda test, answer=answer: answer) == asked


def test_a_batch_avoids_duplicates_and_keeps_to_the_budget():
    bits = (np.arange(8)[:, None] >> [0, 0, 0, 1, 1, 2]) & 1
    model = Model.from_arrays(bits)
    case = nb.Diagnosis(model)
    form = case.ask_many(5, id="form")
    assert [question.action for question in form] == [0, 3, 5]
    for question in reversed(form):
        case.tell(question, bits[6, question.action])
    assert (case.result().best, case.result().cost) == (6, 3)
    assert nb.Diagnosis.from_bytes(case.to_bytes()).ask_many(5, id="form") == form
    assert len(nb.Diagnosis(model, budget=2).ask_many(5)) == 2


def test_why_and_evidence_give_the_true_figures(small):
    case = nb.Diagnosis(small)
    why = case.why(0)
    assert why.bits == pytest.approx(1 + 0.9 * np.log2(0.9) + 0.1 * np.log2(0.1), abs=1e-5)
    yes = next(each for each in why.prospects if each.answer is True)
    assert (yes.chance, yes.leader, yes.confidence) == pytest.approx((0.5, 0, 0.9))
    case.volunteer({0: True, 1: True, 3: True})
    first = case.evidence()[0]
    assert [(clue.test, clue.factor) for clue in first.supporting] == [(0, pytest.approx(9))]
    assert [(clue.test, clue.factor) for clue in first.against] == [(1, pytest.approx(0.1 / 0.58))]


def test_an_open_case_keeps_its_version_of_the_model(small):
    waiting = nb.Diagnosis(small)
    waiting.tell(waiting.ask(), False)
    before = waiting.to_bytes(), waiting.gains().tolist()
    for _ in range(30):
        solved = nb.Diagnosis(small)
        solved.volunteer({3: True})
        solved.resolve(2)
        solved.resolve("2")
    assert (waiting.to_bytes(), waiting.gains().tolist()) == before
    assert small.solved == 30
    later = nb.Diagnosis(small)
    assert later.probabilities()[2] == pytest.approx((12 + 30) / 90)
    assert later.why(3).prospects[0].chance == pytest.approx((42 * 0.8 + 48 * 0.5) / 90)
    assert later.gains() == pytest.approx(nb.Diagnosis.from_bytes(later.to_bytes()).gains())
    with pytest.raises(nb.ConflictError):
        solved.resolve(1)
    nb.Diagnosis.from_bytes(waiting.to_bytes(), model=small).resolve(0)
    assert small.solved == 31


def test_online_voi_learns_a_model_from_nothing(play):
    random = np.random.default_rng(0)
    truth, prior = random.choice([0.05, 0.95], (6, 14)), np.array([8, 4, 2, 2, 2, 2]) / 20
    model, right, asked = Model.from_arrays(np.full((6, 14), 0.5), strength=1), [], []
    for cause in random.choice(6, 400, p=prior):
        case = nb.Diagnosis(model, "online-voi")
        asked.append(len(play(case, (random.random(14) < truth[cause]).__getitem__)))
        right.append(case.result().best == cause)
        case.resolve(cause)
    assert np.mean(right[:10]) < 0.8
    assert np.mean(right[200:]) > 0.93
    assert np.mean(asked[200:]) < 6
    assert nb.Diagnosis(model).probabilities()[0] == pytest.approx(0.4, abs=0.08)


def test_saved_files_resume_and_damaged_ones_are_refused(small, tmp_path):
    case, path = nb.Diagnosis(small, Evenest(), budget=3), tmp_path / "case.nextbest"
    case.tell(case.ask(), None)
    case.save(path)
    assert nb.load(path, method=Evenest()).result() == case.result()
    with pytest.raises(nb.InputError, match="method="):
        nb.load(path)
    path.write_bytes(small.to_bytes()[:-40])
    with pytest.raises(nb.InputError, match="cut off"):
        nb.load(path)
    small.problem.regions.group_of[0] = 99
    with pytest.raises(nb.InputError, match="damaged"):
        Model.from_bytes(small.to_bytes())
