"""From the columns of a case table to tests, leaving out those that no new case could answer."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from nextbest.core.errors import InputError
from nextbest.core.kernels import Codes, Floats
from nextbest.diagnosis.answers import CHOICE_SEPARATOR, Test, key
from nextbest.diagnosis.limits import OPTIONS
from nextbest.tables import Table
from nextbest.tables.times import read_times

NOT_RECORDED = "not recorded"
LEAK = "it gives the answer away"
_ID_TITLE = re.compile(r"(?i:(^|[\W_])(id|index|key|no|number|nr)\W*$)|[a-z]I[Dd]$")
_DATES = "it holds dates or times"
_WITH_UNIT = re.compile(r"[$€£¥] ?-?[\d.,]+|-?[\d.,]*\d ?[^\d.,]{1,8}")
_ENOUGH = 30  # With fewer cases, a column may match the target by chance.
_MOST_RANGES = 20
_SAMPLE = 200  # How many of a column's different values show what it holds.


def cells(table: Table, title: str, numeric: bool) -> tuple[Codes, list[Any]]:
    """A column as codes and its different values. A blank is -1."""
    if table.frame[title].dtype == pl.List:
        lists = [each if each is None else tuple(each) for each in table.frame[title].to_list()]
        known: dict[Any, int] = {
            each: at for at, each in enumerate(e for e in dict.fromkeys(lists) if e is not None)
        }
        return np.array([known.get(each, -1) for each in lists], np.int32), list(known)
    if not numeric:
        return table.categories(title)
    numbers = table.numbers(title, blanks=True)
    values, codes = np.unique(numbers, return_inverse=True)
    values = values[~np.isnan(values)]
    if table.frame[title].dtype == pl.Float32:
        values = values.astype(np.float32).astype(str).astype(float)
    plain = [int(value) if value.is_integer() else value for value in values.tolist()]
    return np.where(np.isnan(numbers), -1, codes).astype(np.int32), plain


def read_column(
    table: Table, title: str, classes: Codes, multiple: bool, keep: Collection[str], recode: bool
) -> Test | str:
    """The column's test, or why it is left out. With `recode`, a blank is an answer."""
    kind = table.frame[title].dtype
    multiple = multiple or kind == pl.List
    if kind.is_temporal() and title not in keep:
        return _DATES
    numeric = not multiple and table.is_numeric(title)
    codes, values = cells(table, title, numeric)
    filled = codes >= 0
    extra = (NOT_RECORDED,) if recode and not filled.all() and not multiple else ()
    if len(values) + len(extra) < 2:
        return "it never varies"
    if title not in keep and not multiple:
        reason = _unfit(title, codes[filled], values, numeric) or _leak(codes, classes)
        if reason:
            return reason
    answered = 1.0 if extra else float(filled.mean())
    if multiple:
        return Test(title, _choices(values), multiple=True, answered=answered)
    if numeric and len(values) > 2:
        edges, options = _ranges(np.array(values, float), np.bincount(codes[filled]))
        return Test(title, (*options, *extra), edges=edges, answered=answered)
    OPTIONS.check(len(values), f"{table.source}, column {title!r}")
    return Test(title, tuple(dict.fromkeys((*values, *extra))), answered=answered)


def _choices(values: list[Any]) -> tuple[Any, ...]:
    lists = [v if isinstance(v, tuple) else str(v).split(CHOICE_SEPARATOR) for v in values]
    options: dict[Any, Any] = {}
    for option in (each for chosen in lists for each in chosen):
        if not isinstance(option, (str, int, float)):
            raise InputError(f"an option of a multiple choice must be text, not {option!r}")
        options.setdefault(key(option), option.strip() if isinstance(option, str) else option)
    return tuple(option for plain, option in options.items() if plain not in ("", "none"))


def _unfit(title: str, codes: Codes, values: list[Any], numeric: bool) -> str | None:
    """Why a column looks like an id, free text or the like, if it does."""
    cases, distinct = len(codes), len(values)
    if numeric:
        whole = all(isinstance(value, int) for value in values)
        if whole and cases >= 8 and distinct > 0.9 * cases:
            in_order = distinct == cases and abs(np.sign(np.diff(codes)).sum()) == cases - 1
            if in_order or values[-1] - values[0] < cases or _ID_TITLE.search(title):
                return "it looks like an id"
        return None
    texts = [str(value) for value in values[:_SAMPLE]]
    if distinct >= 8 and np.isnan(read_times(pl.Series(texts))[0]).mean() < 0.1:
        return _DATES
    units = {re.sub(r"[-\d., ]", "", text) for text in texts}
    if distinct > _MOST_RANGES and len(units) == 1 and all(map(_WITH_UNIT.fullmatch, texts)):
        return "its numbers have a unit: remove it, and they are cut into ranges"
    if distinct > OPTIONS.most or (distinct > 0.5 * cases and distinct >= 8):
        words = np.mean([len(text.split()) for text in texts])
        return "it looks like free text" if words > 3 else "it looks like an id"
    return None


def _leak(codes: Codes, classes: Codes) -> str | None:
    """Whether the column gives the target away, as one filled in afterwards would."""
    filled = codes >= 0
    codes, classes = codes[filled], classes[filled]
    present, distinct = len(np.unique(classes)), int(codes.max()) + 1
    if len(codes) < max(_ENOUGH, 2 * distinct, len(filled) / 2) or distinct > 4 * present:
        return None
    pairs, counts = np.unique(classes.astype(np.int64) * distinct + codes, return_counts=True)
    agreeing = np.zeros(distinct, int)
    np.maximum.at(agreeing, pairs % distinct, counts)
    errors, blind = len(codes) - agreeing.sum(), len(codes) - np.bincount(classes).max()
    return LEAK if blind >= 10 and errors <= 0.02 * blind else None


def _ranges(values: Floats, counts: Any) -> tuple[tuple[float, ...], tuple[Any, ...]]:
    """The edges and names of ranges that hold about equally many cases."""
    most = int(np.clip(round(1.3 * counts.sum() ** (1 / 3)), 3, _MOST_RANGES))
    if len(values) <= max(most, 8):
        plain = [int(value) if value.is_integer() else value for value in values.tolist()]
        return tuple((values[1:] / 2 + values[:-1] / 2).tolist()), tuple(plain)
    cuts, start, before = [], 0, np.cumsum(counts) - counts
    for left in range(most, 1, -1):  # Each cut shares out what is left, so ties waste no range.
        goal = before[start] + (counts.sum() - before[start]) / left
        if start + 1 < len(values):
            start += 1 + int(np.abs(before[start + 1 :] - goal).argmin())
            cuts.append(start)
    edges = [_round_between(values[cut - 1], values[cut]) for cut in cuts]
    texts = [repr(edge).removesuffix(".0") for edge in edges]
    middle = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return tuple(edges), (f"under {texts[0]}", *middle, f"{texts[-1]} or more")


def _round_between(low: float, high: float) -> float:
    """A number with few digits, above `low` and no higher than `high`."""
    short = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
    return next((each for each in short if low < each <= high), float(high))
