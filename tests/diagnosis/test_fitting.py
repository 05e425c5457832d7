"""Models from case tables, and their evaluation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.datasets import make_classification

import nextbest as nb
from nextbest.diagnosis.answers import Test
from nextbest.diagnosis.fitting.replay import answers_of
from nextbest.simulation.diagnosis import evaluate

Model = nb.DiagnosisModel


@pytest.fixture(scope="module")
def model(tickets):
    return Model.fit(tickets)


def told(model, test, value):
    case = nb.Diagnosis(model)
    case.volunteer({test: value})
    return case.answers[test], case.probabilities()


@pytest.mark.parametrize(
    ("test", "values"),
    [
        ("noisy", [True, "true", "TRUE", "yes", 1, np.True_]),
        ("code", [1, "1", 1.0, "1.0", np.int8(1), True]),
        ("light", ["Red", " red ", np.str_("RED")]),
        ("heat", [99, 99.5, "99.5", "99,5", np.float32(1e6)]),
        ("heat", [None, np.nan, pd.NA, "", "?", "n/a"]),
    ],
)
def test_an_answer_may_be_of_any_type_or_letter_case(model, test, values):
    first, *others = (told(model, test, value) for value in values)
    assert all(other == first for other in others)
    assert (first[1] == nb.Diagnosis(model).probabilities()) == (values[0] is None)


@pytest.mark.parametrize(
    ("test", "value"), [("light", "blue"), ("code", 2), ("heat", "hot"), ("heat", np.inf)]
)
def test_an_unknown_answer_is_refused(model, test, value):
    with pytest.raises(nb.InputError, match=test):
        told(model, test, value)


def test_a_file_and_both_kinds_of_frame_give_one_model(tickets, model, tmp_path):
    pl.DataFrame(tickets).write_csv(tmp_path / "t.csv")
    for source in pd.DataFrame(tickets), pl.DataFrame(tickets), tmp_path / "t.csv":
        assert told(Model.fit(source, "Class"), "noisy", True)[1] == told(model, "noisy", True)[1]
    assert told(Model.from_bytes(model.to_bytes()), "heat", 50) == told(model, "heat", 50)
    with pytest.raises(nb.InputError, match=r"unknown column.*'cause'"):
        Model.fit(tickets, "cause")


def test_ids_free_text_and_leaks_are_named_and_left_out(tickets):
    random = np.random.default_rng(0)
    extra = {
        "ticket": list(range(5000, 5400)),
        "customer": [f"c{n}" for n in random.integers(10**6, size=400)],
        "notes": [f"the caller said it broke {n} days ago" for n in range(400)],
        "repair": [f"fixed the {cause}" for cause in tickets["class"]],
        "shop": ["main"] * 400,
        "price": random.integers(10**6, size=400).tolist(),
    }
    assert Model.fit(tickets | extra).left_out == {
        "ticket": "it looks like an id",
        "customer": "it looks like an id",
        "notes": "it looks like free text",
        "repair": "it gives the answer away",
        "shop": "it never varies",
    }
    assert nb.Diagnosis(Model.fit(tickets | extra, keep="repair")).ask().action == "repair"


def test_a_blank_is_no_evidence_unless_asked_to_be(tickets):
    skipped = [
        None if cause == "fan" else "yes" if at % 2 else "no"
        for at, cause in enumerate(tickets["class"])
    ]
    cases = {"skipped": skipped, "code": tickets["code"], "class": tickets["class"]}
    plain, recoded = Model.fit(cases), Model.fit(cases, blanks="answer", keep=["skipped"])
    assert told(plain, "skipped", "yes")[1]["fan"] == pytest.approx(1 / 3, abs=0.1)
    assert told(recoded, "skipped", "not recorded")[1]["fan"] > 0.9


def test_a_multiple_choice_column(tickets):
    seen = [
        f"{light}; noise" if noisy else light
        for light, noisy in zip(tickets["light"], tickets["noisy"], strict=True)
    ]
    model = Model.fit(
        {"seen": seen, "class": tickets["class"]}, questions={"seen": {"multiple": True}}
    )
    assert set(nb.Diagnosis(model).ask().options) == {"Green", "Red", "Off", "noise"}
    assert told(model, "seen", ["noise", "red"])[1]["fan"] > 0.9


def test_a_fitted_model_learns_from_solved_cases(tickets):
    model = Model.fit(tickets)
    assert told(model, "light", "Off")[1]["cable"] < 0.1
    for _ in range(150):
        case = nb.Diagnosis(model)
        case.volunteer({"light": "Off"})
        case.resolve("Cable")
    assert told(model, "light", "Off")[1]["cable"] > 0.4


@pytest.mark.parametrize("rows", [4, 12, 60])
def test_a_table_of_noise_is_never_sure(rows, play):
    for seed in range(8):
        random = np.random.default_rng(seed)
        cases = {f"q{at}": random.integers(2, size=rows) for at in range(12)}
        model = Model.fit(cases | {"class": np.arange(rows) % 2})
        for answers in random.integers(2, size=(10, 12)):
            case = nb.Diagnosis(model)
            play(case, lambda test, answers=answers: answers[int(test[1:])])
            assert case.result().status == "unsure"


def test_small_tables_do_not_overclaim(play):
    right = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        p_yes, cause = random.beta(0.3, 0.3, (3, 10)), random.integers(3, size=160)
        answers = random.random((160, 10)) < p_yes[cause]
        model = Model.fit({str(at): answers[:60, at] for at in range(10)} | {"class": cause[:60]})
        for row, truth in zip(answers[60:], cause[60:], strict=True):
            case = nb.Diagnosis(model)
            play(case, lambda test, row=row: row[int(test)])
            right += [case.result().best == truth] * (case.result().status == "sure")
    assert len(right) > 600
    assert np.mean(right) >= 0.95


def test_evaluation_holds_out_everything_that_is_learned():
    random = np.random.default_rng(0)
    noise = {f"x{at}": random.normal(size=200) for at in range(30)}
    found = evaluate(noise | {"class": random.integers(2, size=200)})
    assert found.accuracy < 0.62  # 3.3 standard errors above a coin
    assert (found.sure_share, found.cases) == (0, 200)


def test_evaluation_by_time_judges_only_the_newest_cases(tickets):
    swapped = {"cable": "fan", "fan": "power", "power": "cable"}
    days = np.random.default_rng(0).permutation(400)
    causes = [
        swapped[c] if day >= 320 else c for c, day in zip(tickets["class"], days, strict=True)
    ]
    opened = [str(np.datetime64("2026-01-01") + day) for day in days]
    found = evaluate(tickets | {"class": causes, "opened": opened}, time="opened")
    assert (found.cases, found.accuracy < 0.1) == (80, True)


@pytest.mark.parametrize("name", ["soybean", "audiology", "zoo"])
def test_real_tables_match_a_forest_and_do_not_overclaim(data, name):
    target = "type" if name == "zoo" else "class"
    found = evaluate(data(f"diagnosis/{name}.arff"), target, blanks="answer", repeats=2)
    ours, _, forest = found.methods
    assert ours.accuracy > forest.accuracy - 0.03
    assert ("animal" in found.left_out) == (name == "zoo")
    if sure := round(ours.sure_share * found.cases / 2):
        assert binom.cdf(round(ours.sure_accuracy * sure), sure, ours.sure_confidence) > 0.01


def test_columns_that_settle_the_cause_are_kept_if_there_are_no_others(play):
    flu, allergy = {"fever": "yes", "rash": "no"}, {"fever": "no", "rash": "yes"}
    rows = [flu | {"class": "flu"}, allergy | {"class": "allergy"}] * 20
    case = nb.Diagnosis(nb.DiagnosisModel.fit([row | {"id": at} for at, row in enumerate(rows)]))
    play(case, allergy.get)
    assert (case.result().best, list(case.model.left_out)) == ("allergy", ["id"])


def test_a_table_whose_answers_help_only_together_is_asked_on():
    """Each of 21 votes tells about 0.016 nats of the majority, which is below the usual bar."""
    votes = np.random.default_rng(0).random((1000, 21)) < 0.5
    table = {f"v{at}": vote for at, vote in enumerate(votes.T)} | {"class": votes.sum(1) > 10}
    assert nb.DiagnosisModel.fit(table).problem.min_gain < 0.02
    assert nb.DiagnosisModel.fit(table | {"class": votes[::-1, 0]}).problem.min_gain == 0.04


@pytest.mark.parametrize(
    ("form", "reason"),
    [("2027-01-{:02}", "dates"), ("{}/1/2027", "dates"), ("{} kg", "unit"), ("${}.50", "unit")],
)
def test_dates_and_numbers_with_units_are_not_taken_for_words(tickets, form, reason):
    column = [form.format(1 + at % 28) for at in range(400)]
    codes = [f"E{at % 28}" for at in range(400)]
    left_out = nb.DiagnosisModel.fit(tickets | {"extra": column, "error": codes}).left_out
    assert (list(left_out), reason in left_out["extra"]) == (["extra"], True)


def test_leaves_lean_on_their_class_only_where_its_answers_are_independent():
    random = np.random.default_rng(0)
    sick, noise = random.random(300) < 0.5, random.random((8, 300))
    weak = noise < np.where(sick, 0.65, 0.35)
    tied = (noise < 0.1) ^ (random.random(300) < 0.5)

    def least_strength(answers):
        table = {f"x{at}": column for at, column in enumerate(answers)} | {"class": sick}
        return nb.DiagnosisModel.fit(table).problem.source.strength.min()

    assert least_strength(tied) == 1 + 1.5 < least_strength(weak)


def test_a_cause_for_nearly_every_case_raises_no_warning(recwarn):
    cases = {"class": [at // 3 * 2 + at % 3 // 2 for at in range(60)], "q": list("abcd") * 15}
    assert evaluate(cases, folds=2).cases == 60
    assert not recwarn.list


@pytest.mark.parametrize("recode", [False, True])
def test_a_column_of_numbers_is_read_as_each_would_be_told(recode):
    test = Test("x", ("low", "middle", "high", "not recorded"), edges=(1.0, 2.5))
    numbers = [2.5, None, -3, 1, 0.99, 7, 2.49, None]
    places, answers = answers_of(nb.read_table({"x": numbers}), test, recode)
    told = ["not recorded" if recode and each is None else each for each in numbers]
    assert [answers[at] for at in places] == list(map(test.read, told))


def test_a_volunteered_row_of_noisy_columns_is_not_overstated():
    """Over these 3,000 cases and their three fits, chance moves the gap by about a point."""
    gaps = []
    for seed in range(3):
        rows, causes = make_classification(
            2_000, 30, n_informative=8, n_redundant=15, n_classes=4, flip_y=0.05, random_state=seed
        )
        table = pl.DataFrame(rows).with_columns(cause=causes)
        model = Model.fit(table[:1_000], "cause")
        for row in table[1_000:].iter_rows(named=True):
            case = nb.Diagnosis(model)
            case.volunteer({test.name: row[test.name] for test in model.tests})
            result = case.result()
            gaps.append(result.confidence - (result.best == row["cause"]))
    assert -0.06 < np.mean(gaps) < 0.03
