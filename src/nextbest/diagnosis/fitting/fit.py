"""The whole way from a case table to a calibrated model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextbest.core.errors import InputError, listing, show
from nextbest.core.streams import new_stream
from nextbest.core.values import pick
from nextbest.diagnosis.answers import Test
from nextbest.diagnosis.details import Details, described, read_details
from nextbest.diagnosis.fitting.columns import LEAK, read_column
from nextbest.diagnosis.fitting.rehearsal import rehearsed
from nextbest.diagnosis.fitting.replay import answers_of
from nextbest.diagnosis.limits import CLASSES
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.tables import Table, read_table

BLANKS = {"unknown": False, "answer": True}


def read_cases(cases: Any, target: str, questions: Any, costs: Any) -> tuple[Table, str, Details]:
    """The rows whose target is filled in, the target's title, and the details by column."""
    table = read_table(cases, expect=[target])
    title = table.column(target)
    codes, labels = table.categories(title)
    CLASSES.check(len(labels), f"{table.source}, column {show(title)}")
    details: Details = {}
    order = [each for each in table.columns if each != title]
    for name, fields in read_details(questions, costs, order).items():
        details.setdefault(table.column(name), {}).update(fields)
    return table.take(codes >= 0), title, details


def titles(table: Table, field: str, given: Any) -> list[str]:
    """The titles for one column name or several."""
    if isinstance(given, (str, int)):
        return [table.column(given)]
    if not hasattr(given, "__iter__"):
        raise InputError(f"{field} must be a list of columns, not {show(given)}")
    return [table.column(each) for each in given]


def fit(
    table: Table,
    target: str,
    details: Details,
    seed: int | None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    blanks: str = "unknown",
) -> Problem:
    """Everything that is learned is learned here, from these rows alone."""
    random, recode = np.random.default_rng(new_stream(seed)), pick("blanks", blanks, BLANKS)
    classes, labels = table.categories(target)
    if len(labels) < 2:
        raise InputError(f"{table.source}: column {show(target)} needs two or more values")
    skipped, kept = {target, *titles(table, "ignore", ignore)}, titles(table, "keep", keep)

    def read(title: str, trusted: Collection[str]) -> Test | str:
        multiple = details.get(title, {}).get("multiple", False)
        return read_column(table, title, classes, multiple, trusted, recode)

    found = {title: read(title, kept) for title in table.columns if title not in skipped}
    if all(isinstance(each, str) for each in found.values()):
        # With nothing else to ask, columns that settle the cause are its symptoms.
        found |= {title: read(title, [title]) for title, why in found.items() if why == LEAK}
    left_out = {title: why for title, why in found.items() if isinstance(why, str)}
    usable = [test for test in found.values() if not isinstance(test, str)]
    if not usable:
        why = listing(f"{title}: {why}" for title, why in left_out.items())
        raise InputError(f"{table.source} has no column to ask about ({why}); see the option keep")
    tests = Questionnaire(described(usable, details, absent={*skipped, *left_out}))
    columns = [answers_of(table, test, recode) for test in tests.tests]
    return replace(rehearsed(tests, columns, classes, labels, random), left_out=left_out)
