"""Checks on single values that callers pass in."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.limits import NAME_LENGTH

T = TypeVar("T")

# The cells of a table that stand for a missing value, and those that do so only among numbers.
MISSING_MARKERS = ["", "?", "#N/A"]
MISSING_NUMBER_MARKERS = ["na", "n/a", "nan", "null", "-"]

# Full-width forms alone: all of NFKC would also merge a squared x with x2.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def number(
    field: str, value: object, low: float = -math.inf, high: float = math.inf, *, open: bool = False
) -> float:
    """A finite number from `low` to `high`, the ends excluded if `open`."""
    if not isinstance(value, (float, int, Real, Decimal, np.bool_)):
        raise InputError(f"{field} must be a number, not {show(value)}")
    try:
        result = float(value)
    except (OverflowError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise InputError(f"{field} must be a finite number, not {show(value)}")
    if not (low < result < high if open else low <= result <= high):
        above, below = ("above", "below") if open else ("at least", "at most")
        ends = [f"{w} {x:,.15g}" for w, x in ((above, low), (below, high)) if math.isfinite(x)]
        raise InputError(f"{field} must be {' and '.join(ends)}, not {result:.15g}")
    return result


def whole(field: str, value: object, low: int = 0, high: int = 2**53) -> int:
    """A whole number from `low` to `high`."""
    result = number(field, value, low, high)
    if not result.is_integer():
        raise InputError(f"{field} must be a whole number, not {show(value)}")
    return int(result)


def flag(field: str, value: object) -> bool:
    """True or False. Text is refused, since "no" would count as true."""
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise InputError(f"{field} must be True or False, not {show(value)}")
    return bool(value)


def moment(field: str, value: object) -> float:
    """A time in seconds, from a number, a date or a datetime. One with no zone is in UTC."""
    if type(value) is float and math.isfinite(value):
        return value
    if not isinstance(value, date):
        return number(field, value)
    if value != value:  # pandas' NaT
        raise InputError(f"{field} must be a time, not {show(value)}")
    exact = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (exact if exact.tzinfo else exact.replace(tzinfo=UTC)).timestamp()


def duration(field: str, value: object) -> float:
    """A length of time in seconds, from a number or a timedelta."""
    return number(field, value.total_seconds() if isinstance(value, timedelta) else value, 0)


def name(field: str, value: object) -> Name:
    """A name that survives a save: text or an integer."""
    if isinstance(value, str):
        NAME_LENGTH.check(len(value), field)
        try:
            return str(value) if value.isascii() else value.encode().decode()
        except UnicodeEncodeError:
            raise InputError(f"{field} is not valid Unicode text: {show(value)}") from None
    if isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 2**128:
        return int(value)
    raise InputError(f"{field} must be text or an integer, not {show(value)}")


def names(field: str, values: Any, least: int = 1) -> tuple[Name, ...]:
    """At least `least` different names. A set is sorted, since its order changes between runs."""
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise InputError(f"{field} must be a list of names, not {show(values)}")
    result = [name(f"each of {field}", value) for value in values]
    if isinstance(values, (set, frozenset)):
        result.sort(key=repr)
    if len(result) < least:
        raise InputError(f"{field} must hold at least {least}, not {len(result)}")
    if len(set(result)) < len(result):
        raise InputError(f"{field} holds {show(Counter(result).most_common(1)[0][0])} twice")
    return tuple(result)


def caseless(text: str) -> str:
    """Text without letter case, spacing and accent encoding. Stored keys and hashes rest on it."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def fold(text: str) -> str:
    """Text without the differences people do not mean: those of `caseless`, and letters' width."""
    return caseless(text if text.isascii() else text.translate(_NARROW))


def pick(what: str, value: object, options: Mapping[str, T]) -> T:
    """The option that a plain name such as "information-gain" stands for."""
    key = fold(value).replace("_", "-").replace(" ", "-") if isinstance(value, str) else ""
    if key not in options:
        raise unknown(what, value, options)
    return options[key]
