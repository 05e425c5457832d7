"""Full-width letters are plain ones, but stored names that differ only so stay apart."""

from contextlib import contextmanager

import numpy as np
import pytest

import nextbest as nb
from nextbest.core import values
from nextbest.coverage.labelling.sheets import _contents


def wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


RED = wide("red")


@pytest.fixture
def apart(monkeypatch):
    """Within it, widths differ, as they did when version 1 of the saved files was made."""

    @contextmanager
    def within():
        with monkeypatch.context() as patch:
            patch.setattr(values, "_NARROW", {})
            yield

    return within


def reopened(engine):
    copy = type(engine).from_bytes(engine.to_bytes())
    assert copy.to_bytes() == engine.to_bytes()
    return copy


def test_only_width_is_folded():
    assert values.fold(wide("Red") + "\u3000" + wide("2!")) == "red 2!"
    assert values.fold("x\u00b2") != values.fold("x2")
    codes, labels = nb.read_table({"a": ["red", RED, "blue"]}).categories("a")
    assert (codes.tolist(), labels) == ([0, 0, 1], ["red", "blue"])


def test_a_model_keeps_its_causes_and_answers(apart):
    said = ["yes", wide("yes"), "no"]
    cases = {"class": ["red", RED, "blue"] * 20, "lit": said * 20}
    with apart():
        model = nb.DiagnosisModel.fit(cases)
    model = reopened(model)
    for answer, cause in zip([*said, True], ["red", RED, "blue", "red"], strict=True):
        case = nb.Diagnosis(model)
        case.volunteer({"lit": answer})
        assert reopened(case).result().best == cause
        case.resolve(cause)
    assert nb.DiagnosisModel.fit(cases).causes == ("red", "blue")


def test_an_experiment_keeps_its_arms():
    test = reopened(nb.Experiment(["red", RED], control=RED))
    test.tell_period(1, {"red": 900, RED: 900}, {"red": 90, RED: 450})
    assert (test.status, reopened(test).result().best) == ("sure", RED)


@pytest.mark.parametrize("classes", [None, ["red", RED, "blue"]])
def test_labelling_keeps_its_classes(apart, classes):
    with apart():
        job = nb.Labelling(np.arange(20.0).reshape(10, 2), classes=classes, seed=0)
        for row, label in enumerate(["red", RED, "blue"]):
            job.observe(row, label)
    job = reopened(job)
    for row, label in ((3, "red"), (4, RED), (5, wide("Blue"))):
        job.observe(row, label)
    assert dict(job.result().counts) == {"red": 2, RED: 2, "blue": 2}


def test_the_keys_in_label_sheets_stay_as_they_are():
    pool = nb.read_table({wide("B"): [wide("X")], "c": ["y"]})
    assert _contents(pool, pool.columns) == [b"\0y\0" + wide("x").encode()]


@pytest.mark.parametrize("sections", [None, ["red", RED, "blue"]])
def test_a_front_page_keeps_its_sections(apart, sections):
    def articles(*names):
        return [{"title": f"on {name}", "section": name} for name in names]

    with apart():
        front = nb.FrontPage(sections=sections, seed=0)
        front.add(articles("red", RED, "blue"))
    front = reopened(front)
    front.add(articles("RED", RED.upper(), wide("blue")))
    counts = {each.name: each.labelled for each in front.result().sections}
    assert counts == {"red": 2, RED: 2, "blue": 2}
