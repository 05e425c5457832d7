"""A list of causes and their symptoms, one pair to a row, with or without probabilities."""

from typing import Any

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.core.values import number
from nextbest.diagnosis.answers import Test
from nextbest.diagnosis.arrays import shares
from nextbest.diagnosis.details import Details, described
from nextbest.diagnosis.limits import TABLE_CELLS
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import read_regions
from nextbest.diagnosis.sources.tabulated import STRENGTH, Tabulated
from nextbest.tables import Table, read_table

_CAUSE = ("cause", "condition", "disease", "diagnosis", "fault", "problem")
_SYMPTOM = ("symptom", "finding", "test", "question")
_CHANCE = ("probability", "chance", "likelihood", "p")
_PERCENT = ("percent", "percentage", "%")
_PRIOR = ("prior", "prevalence", "count", "cases", "count of disease occurrence")


def _refuse(table: Table, rows: Any, title: str, cause: str) -> None:
    if rows.any():
        raise InputError(f"{table.where(int(rows.argmax()), title)}: {cause}")


def _chances(table: Table, title: str) -> Floats:
    chances = table.numbers(title, blanks=True)
    if title == table.find(*_PERCENT):  # A cell that has its own sign is a fraction already.
        chances /= [1 if text and text.endswith("%") else 100 for text in table.texts(title)]
    wrong = (chances < 0) | (chances > 1)
    _refuse(table, wrong, title, "must be from 0 to 1, or to 100 in a column named 'percent'")
    return chances


def read_symptoms(
    source: Any, listed: float, unlisted: float, decisions: Any, details: Details
) -> Problem:
    """A blank cause is the one above it."""
    listed, unlisted = number("listed", listed, 0, 1), number("unlisted", unlisted, 0, 1)
    table = read_table(source, expect=[*_CAUSE, *_SYMPTOM])
    cause_title, symptom_title = table.column(*_CAUSE), table.column(*_SYMPTOM)
    chance_title, prior_title = table.find(*_CHANCE, *_PERCENT), table.find(*_PRIOR)
    known = {cause_title, symptom_title, chance_title, prior_title}
    for title in table.columns:
        if title not in known and not chance_title and table.is_numeric(title):
            raise InputError(
                f"{table.source}: column {show(title)} holds numbers: name it 'probability', "
                "'percent' or 'prior', or remove it"
            )
    codes, causes = table.categories(cause_title)
    _refuse(table, codes[:1] < 0, cause_title, "the first row must name a cause")
    cause = codes[np.maximum.accumulate(np.where(codes >= 0, np.arange(len(table)), 0))]
    symptom, symptoms = table.categories(symptom_title)
    if len(causes) < 2 or not symptoms:
        raise InputError(f"{table.source} must list two or more causes, and a symptom")
    TABLE_CELLS.check(2 * len(causes) * len(symptoms), table.source)

    given = _chances(table, chance_title) if chance_title else np.full(len(table), np.nan)
    given, filled = np.where(np.isnan(given), listed, given), symptom >= 0
    p_yes = np.full((len(symptoms), len(causes)), unlisted)
    p_yes[symptom[filled], cause[filled]] = given[filled]
    clash = filled & (p_yes[symptom, cause] != given)
    _refuse(table, clash, symptom_title, "this pair is listed again with another probability")

    weights = np.ones(len(causes))
    if prior_title:
        stated = table.numbers(prior_title, blanks=True)
        _refuse(table, stated < 0, prior_title, "must not be negative")
        weights[:] = np.nan
        np.fmax.at(weights, cause, stated)
        _refuse(table, np.isnan(weights)[cause], prior_title, "this cause has no value")
        _refuse(table, stated < weights[cause], prior_title, "this cause also has another value")
    tests = Questionnaire(described([Test(each) for each in symptoms], details))
    likelihood = np.stack([1 - p_yes, p_yes], axis=1).reshape(-1, len(causes))
    prior = shares("prior", weights, len(causes))
    tabulated = Tabulated.stated(prior, likelihood, tests.offsets, STRENGTH)
    return Problem(tests, tabulated, read_regions(decisions, causes), tuple(causes))
