"""Models whose probabilities the caller states in Python: as arrays, a function or distances."""

from typing import Any

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats
from nextbest.core.values import names, number
from nextbest.diagnosis.answers import Label, Names, Test
from nextbest.diagnosis.arrays import numbers, outcome_chances, shares
from nextbest.diagnosis.details import described, read_details
from nextbest.diagnosis.limits import FUNCTION_TESTS, ITEMS, OPTIONS, TABLE_CELLS
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import distances, read_regions
from nextbest.diagnosis.sources.computed import Computed, Designs, Likelihood
from nextbest.diagnosis.sources.pairs import Comparisons, Pairs, read_pair
from nextbest.diagnosis.sources.tabulated import STRENGTH, Tabulated

_SHARPNESS = 8.0  # The default log-odds for a difference of one mean distance between items.


def _named(field: str, given: Any, count: int) -> tuple[Label, ...]:
    labels = tuple(range(count)) if given is None else names(field, given)
    if len(labels) != count:
        raise InputError(f"{field} must have {count:,} names, not {len(labels):,}")
    return labels


def _counts(prior: Any, causes: int) -> Floats:
    return shares("prior", prior, causes) * STRENGTH * causes


def from_arrays(
    p_yes: Any,
    prior: Any,
    decisions: Any,
    costs: Any,
    causes: Any,
    tests: Any,
    questions: Any,
    strength: float,
) -> Problem:
    """See `DiagnosisModel.from_arrays`."""
    TABLE_CELLS.check(getattr(p_yes, "size", 0), "p_yes")
    chances = outcome_chances("p_yes", p_yes)
    count, width, size = chances.shape
    labels, titles = _named("causes", causes, count), _named("tests", tests, width)
    options = (False, True) if np.ndim(p_yes) == 2 else tuple(range(size))
    details = read_details(questions, costs, titles)
    listed = Questionnaire(described([Test(title, options) for title in titles], details))
    weights, worth = shares("prior", prior, count), number("strength", strength, 1e-6, 1e12)
    source = Tabulated.stated(weights, chances.reshape(count, -1).T, listed.offsets, worth)
    return Problem(listed, source, read_regions(decisions, labels), labels)


def from_function(
    likelihood: Likelihood,
    parameters: Any,
    tests: Any,
    prior: Any,
    decisions: Any,
    costs: Any,
    answers: Any,
) -> Problem:
    """See `DiagnosisModel.from_function`."""
    grid, designs = numbers("parameters", parameters, (1, 2)), numbers("tests", tests, (1, 2))
    FUNCTION_TESTS.check(len(designs))
    options = (False, True) if answers is None else names("answers", answers, 2)
    OPTIONS.check(len(options))
    prices = None if costs is None else numbers("costs", costs, (1,), 0, 1e15, len(designs))
    source = Computed(_counts(prior, len(grid)), grid, designs, options, prices).using(likelihood)
    labels = tuple(range(len(grid)))
    return Problem(Designs(source), source, read_regions(decisions, labels), labels)


def from_comparisons(
    points: Any, items: Any, sharpness: float | None, prior: Any, decisions: Any, pairs: Any
) -> Problem:
    """See `DiagnosisModel.from_comparisons`."""
    places = numbers("points", points, (1, 2), -1e100, 1e100)
    places = places.reshape(len(places), -1)
    ITEMS.check(len(places))
    if (places == places[0]).all():
        raise InputError("points must hold two or more different items")
    if sharpness is None:
        sharpness = _SHARPNESS / distances(places, places).mean()
    labels, chosen = _named("items", items, len(places)), None
    if pairs is not None:
        lookup = Names("item", labels)
        listed = [read_pair(pair, lookup) for pair in pairs] if hasattr(pairs, "__iter__") else []
        if not listed:
            raise InputError("pairs must list at least one pair of items")
        chosen = np.array(list(dict.fromkeys(listed)), np.int64)
    sharpness = number("sharpness", sharpness, 0, 1e100, open=True)
    source = Pairs(_counts(prior, len(places)), labels, places, sharpness, chosen)
    return Problem(Comparisons(source), source, read_regions(decisions, labels), labels)
