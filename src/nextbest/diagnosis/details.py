"""What users say about tests apart from probabilities: wording, costs and dependencies."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from msgspec.structs import replace

from nextbest.core.errors import InputError, show, unknown
from nextbest.core.values import name, number
from nextbest.diagnosis.answers import Names, Test, key, truth
from nextbest.diagnosis.arrays import numbers
from nextbest.diagnosis.formats.plain_yaml import read_yaml

Details = dict[Any, dict[str, Any]]

FIELDS = ("text", "cost", "group", "shared_cost", "requires", "multiple")
_TITLES = {
    "text": ("text", "wording"),
    "cost": ("cost", "full_cost", "price"),
    "group": ("group",),
    "shared_cost": ("shared_cost", "discount_cost"),
}
_NAME_TITLES = ("test", "question", "column", "symptom", "name")


def read_details(questions: Any, costs: Any, order: Sequence[Any] = ()) -> Details:
    """Both arguments as one mapping. A plain list of costs follows `order`."""
    if isinstance(costs, (list, tuple, np.ndarray, range)) and order:
        amounts = numbers("costs", costs, (1,), 0, 1e15, len(order)).tolist()
        costs = dict(zip(order, amounts, strict=True))
    details = _read("questions", questions, "text")
    for test, fields in _read("costs", costs, "cost").items():
        details[test] = details.get(test, {}) | fields
    return details


def _read(what: str, given: Any, plain: str) -> Details:
    if given is None:
        return {}
    if isinstance(given, (str, PathLike)) and str(given).lower().endswith((".yaml", ".yml")):
        given = read_yaml(given)
    if not isinstance(given, Mapping):
        return _from_table(given, plain)
    details = {}
    for test, fields in given.items():
        details[test] = dict(fields) if isinstance(fields, Mapping) else {plain: fields}
        for field in details[test].keys() - set(FIELDS):
            raise unknown(f"field of {show(test)} in {what}", field, FIELDS)
        if "multiple" in details[test]:
            details[test]["multiple"] = flag(f"multiple, of {show(test)}", fields["multiple"])
    return details


def amount(value: object) -> object:
    """The number that a text spells, or else the value as it is."""
    return key(value) if isinstance(value, str) else value


def flag(field: str, value: object) -> bool:
    """A yes or a no."""
    said = truth(value)
    if said is None:
        raise InputError(f"{field} must be yes or no, not {show(value)}")
    return said


def _from_table(source: Any, needed: str) -> Details:
    from nextbest.tables import read_table

    table = read_table(source, expect=[*_NAME_TITLES, *_TITLES[needed]])
    table.column(*_TITLES[needed])
    tests = table.texts(table.column(*_NAME_TITLES))
    details: Details = {}
    for row, test in enumerate(tests):
        if test is None or test in details:
            raise InputError(f"{table.where(row)}: the test is missing or is listed twice")
        details[test] = {}
    for field, spellings in _TITLES.items():
        if title := table.find(*spellings):
            numeric = field.endswith("cost")
            cells = table.numbers(title, blanks=field != needed) if numeric else table.texts(title)
            for test, cell in zip(tests, cells, strict=True):
                if cell is not None and cell == cell:
                    details[test][field] = cell
    return details


def described(tests: Sequence[Test], details: Details, absent: Collection[str] = ()) -> list[Test]:
    """The tests with their details. Those of `absent` tests, and waiting on them, are dropped."""
    result, lookup = list(tests), Names("test", (test.name for test in tests))
    for given, fields in details.items():
        if given in absent:
            continue
        at = lookup.index(given)
        where = f"of test {show(given)}"
        cost = number(f"the cost {where}", amount(fields.get("cost", tests[at].cost)), 0)
        shared = number(
            f"the shared cost {where}", amount(fields.get("shared_cost", cost)), 0, cost
        )
        group = fields.get("group")
        if (group is None and shared < cost) or (group is not None and "shared_cost" not in fields):
            raise InputError(f"the group and shared_cost {where} must be given together")
        if fields.get("multiple", tests[at].multiple) != tests[at].multiple:
            raise InputError(f"test {show(given)} cannot be made a multiple choice here")
        result[at] = replace(
            tests[at],
            text=str(name(f"the text {where}", fields.get("text", tests[at].text))),
            cost=cost,
            group=None if group is None else str(name(f"the group {where}", group)),
            shared_cost=0.0 if group is None else shared,
            requires=_requires(fields.get("requires", {}), tests, lookup, absent, where),
        )
    return result


def _requires(
    given: Any, tests: Sequence[Test], lookup: Names, absent: Collection[str], where: str
) -> tuple[tuple[int, tuple[int, ...]], ...]:
    if not isinstance(given, Mapping):
        raise InputError(f"requires, {where}, must map earlier tests to answers, not {show(given)}")
    rules = []
    for earlier, wanted in given.items():
        if earlier not in absent:
            at = lookup.index(earlier)
            answers = [
                tests[at].read(e) for e in (wanted if isinstance(wanted, list) else [wanted])
            ]
            if not answers or not all(answers):
                raise InputError(f"requires, {where}, needs an answer to {show(earlier)}")
            rules.append((at, tuple(sorted({each for a in answers for each in a or ()}))))
    return tuple(rules)
