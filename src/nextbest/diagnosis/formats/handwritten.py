"""A model written by hand in YAML: questions, and what each cause makes of them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from nextbest.core.errors import InputError, show, unknown
from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats
from nextbest.core.values import fold, names, number
from nextbest.diagnosis.answers import Test, key, truth
from nextbest.diagnosis.arrays import SUM_TOLERANCE, shares
from nextbest.diagnosis.details import FIELDS, amount, described, flag
from nextbest.diagnosis.formats.plain_yaml import read_yaml
from nextbest.diagnosis.limits import OPTIONS, TABLE_CELLS
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import read_regions
from nextbest.diagnosis.sources.tabulated import STRENGTH, Tabulated

_NOISE = 0.02


def read_handwritten(path: PathLike) -> Problem:
    """The model in a file."""
    content = read_yaml(path)
    try:
        return _problem(content)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _mapping(where: str, value: Any, allowed: Collection[str] | None = None) -> dict[str, Any]:
    if value == "":
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{where} must be a mapping of names to values, not {show(value)}")
    for field in value if allowed else ():
        if allowed and field not in allowed:
            raise unknown(f"field of {where}", field, allowed)
    return value


def _chance(where: str, value: Any) -> float:
    if isinstance(value, str) and value.endswith("%"):
        return number(f"{where}, in percent,", amount(value[:-1]), 0, 100) / 100
    return number(where, amount(value), 0, 1)


def _test(name: str, fields: dict[str, Any]) -> Test:
    where = f"the answers of {show(name)}"
    options: tuple[Any, ...] = names(where, fields.get("answers", ("no", "yes")), 2)
    OPTIONS.check(len(options), where)
    if len({key(option) for option in options}) < len(options):
        raise InputError(f"{where} hold the same answer twice")
    multiple = flag(f"multiple, of {show(name)}", fields.get("multiple", False))
    fields["multiple"] = multiple
    yes_or_no = sorted(map(str.lower, options)) == ["no", "yes"] and not multiple
    return Test(name, (False, True) if yes_or_no else options, multiple=multiple)


def _row(where: str, test: Test, given: Any, usual: Floats, noise: float) -> Floats:
    """Each option's chance. Those that are not given keep their usual proportions."""
    if test.options == (False, True) and isinstance(given, str):
        worded = truth(given) is not None and isinstance(key(given), str)
        given = given if worded else {True: given}
    if isinstance(given, str) or (test.multiple and isinstance(given, list)):
        given = dict.fromkeys(names(where, [given] if isinstance(given, str) else given), 1 - noise)
    row, free = usual.copy(), np.ones(len(usual), bool)
    for option, chance in _mapping(where, given).items():
        at = test.position(option)
        if not free[at]:
            raise InputError(f"{where}: the answer {show(option)} is given twice")
        row[at], free[at] = _chance(f"{where}, answer {show(option)}", chance), False
    if test.multiple:
        return row
    left = 1 - row[~free].sum()
    if left < -SUM_TOLERANCE or (left > SUM_TOLERANCE and not free.any()):
        raise InputError(f"{where}: the probabilities sum to {1 - left:.4g}, not 1")
    rest = usual[free] + 1e-12
    row[free] = max(left, 0) * rest / rest.sum()
    return row / float(row.sum())


def _outcomes(test: Test, row: Floats) -> Floats:
    return np.column_stack([1 - row, row]).ravel() if test.multiple else row


def _problem(content: dict[str, Any]) -> Problem:
    _mapping("the model", content, ("questions", "causes", "noise", "strength"))
    noise = _chance("noise", content.get("noise", _NOISE))
    strength = number("strength", amount(content.get("strength", STRENGTH)), 1e-6, 1e12)
    questions, causes = (
        {
            name: dict(_mapping(f"{kind} {show(name)}", fields, allowed))
            for name, fields in _mapping(f"{kind}s", content.get(f"{kind}s", "")).items()
        }
        for kind, allowed in (
            ("question", (*FIELDS, "answers", "usually")),
            ("cause", ("prior", "fix", "answers")),
        )
    )
    names("questions", questions)
    labels = names("causes", causes, 2)
    tests = Questionnaire(described([_test(*each) for each in questions.items()], questions))
    TABLE_CELLS.check(tests.offsets[-1] * len(causes))

    usual = []
    for test in tests.tests:
        size, where = len(test.options), f"usually, of {show(test.name)}"
        even = np.full(size, noise if test.multiple else 1 / size)
        default = "no" if test.options == (False, True) else {}
        usual.append(_row(where, test, questions[test.name].get("usually", default), even, noise))
    ordinary = np.concatenate(list(map(_outcomes, tests.tests, usual)))
    likelihood = np.repeat(ordinary[:, None], len(causes), axis=1)
    for column, (cause, fields) in enumerate(causes.items()):
        for name, given in _mapping(
            f"the answers of {show(cause)}", fields.get("answers", "")
        ).items():
            at, where = tests.place(name), f"cause {show(cause)}, question {show(name)}"
            row = _outcomes(tests[at], _row(where, tests[at], given, usual[at], noise))
            start = tests.offsets[tests.parts(at)[0]]
            likelihood[start : start + len(row), column] = row

    weights = [
        number(f"the prior of {show(cause)}", amount(fields.get("prior", 1)), 0)
        for cause, fields in causes.items()
    ]
    source = Tabulated.stated(
        shares("prior", weights, len(causes)), likelihood, tests.offsets, strength
    )
    return Problem(tests, source, read_regions(_fixes(causes), labels), labels)


def _fixes(causes: dict[str, dict[str, Any]]) -> list[list[str]]:
    """Each cause's right decisions. A fix that is spelled in several ways is one."""
    fixes, spellings = [], dict[str, str]()
    for cause, fields in causes.items():
        if given := fields.get("fix"):
            listed = names(f"the fix of {show(cause)}", given if type(given) is list else [given])
            fixes.append([spellings.setdefault(fold(each), each) for each in map(str, listed)])
        else:
            fixes.append([] if given == [] else [cause])
    return fixes
