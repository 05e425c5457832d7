"""The fields of a log that are not features: their usual names, and the time of each ask."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextbest.core.kernels import Floats
from nextbest.tables.table import title_key
from nextbest.tables.times import read_times

_TIME_SUFFIXES = ("time", "timestamp", "ts")
# These names may also hold a duration, an hour or a feature such as "morning".
_AMBIGUOUS_TIME_NAMES = ("ts", "date", "time")
_ASK_TIME_NAMES = (
    *("asked_at", "decided_at", "shown_at", "served_at"),
    *(f"{stem}_{end}" for stem in ("ask", "decision", "impression") for end in _TIME_SUFFIXES),
    *("at", "timestamp", "event_time", "event_timestamp", "datetime", *_AMBIGUOUS_TIME_NAMES),
)
_REWARD_TIME_NAMES = (
    *("rewarded_at", "reward_at", "clicked_at", "converted_at", "closed_at", "told_at"),
    *(
        f"{stem}_{end}"
        for stem in ("reward", "click", "outcome", "conversion")
        for end in _TIME_SUFFIXES
    ),
)
BOOKKEEPING = ("id", "event_id", "least_probability", "ask_status", "ask_key", "column 1")
_MIN_CALENDAR_NUMBER = 1e7  # Both 20270104 and the seconds since 1970 exceed it.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DIGIT = re.compile(r"\d")


class Fields(NamedTuple):
    """The names that each field may have, in order of preference."""

    action: Sequence[str] = ("action", "item_id", "item", "arm")
    reward: Sequence[str] = ("reward", "click", "clicked", "outcome")
    probability: Sequence[str] = (
        *("probability", "propensity", "propensity_score", "pscore"),
        *("prob", "action_probability", "action_prob", "logging_probability"),
    )
    timestamp: Sequence[str] = _ASK_TIME_NAMES
    ignore: Sequence[str] = (*BOOKKEEPING, *_REWARD_TIME_NAMES)

    @classmethod
    def from_options(cls, names: Sequence[str | None], ignored: Sequence[str]) -> "Fields":
        """Replace the usual names of the first fields by those of `names` that are not None."""
        usual = cls()
        chosen = [(name,) if name else default for name, default in zip(names, usual, strict=False)]
        unused_times = _ASK_TIME_NAMES if chosen[3] != usual.timestamp else ()
        return cls(*chosen)._replace(ignore=(*usual.ignore, *unused_times, *ignored))

    @property
    def has_named_probability(self) -> bool:
        """Whether the caller named the probability field, so that it must be present."""
        return len(self.probability) == 1

    @property
    def has_named_timestamp(self) -> bool:
        """Whether the caller named the timestamp field, so that every row must have one."""
        return len(self.timestamp) == 1

    def get_min_timestamp(self, name: Any) -> float:
        """Return the number below which a value of the time field `name` is not an ask's time."""
        return _MIN_CALENDAR_NUMBER if self.is_ambiguous_time(name) else -np.inf

    def is_ambiguous_time(self, name: Any) -> bool:
        """Whether the time field `name` may hold something other than the time of the ask."""
        return title_key(name) in _AMBIGUOUS_TIME_NAMES and not self.has_named_timestamp


def is_time_label(value: Any) -> bool:
    """Whether a value of a time field is a feature, such as "morning", rather than a time."""
    return isinstance(value, str) and bool(value) and not _DIGIT.search(value)


def parse_timestamps(column: pl.Series | list[Any]) -> Floats:
    """Return times in seconds, with NaN for values that are missing, unreadable or ambiguous."""
    if isinstance(column, list):
        if set(map(type, column)) <= {float, type(None)}:
            return np.array(column, np.float64)
        column = pl.Series(
            [None if each is None else str(each) for each in column], dtype=pl.String
        )
    unknown = np.full(len(column), np.nan)
    if column.null_count() == len(column):
        return unknown
    if column.dtype in (pl.Date, pl.Datetime):
        return (column.dt.epoch("us") / 1e6).to_numpy()
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical)):
        return unknown
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return np.where(numbers.is_finite().fill_null(False).to_numpy(), numbers.to_numpy(), np.nan)
    return _parse_text_timestamps(column.cast(pl.String))


def _parse_text_timestamps(column: pl.Series) -> Floats:
    unknown, first = np.full(len(column), np.nan), column.drop_nulls().head(1)
    if _ISO_DATE.match(first[0]):
        try:
            parsed = column.str.to_datetime(
                time_unit="us", time_zone="UTC", strict=False, cache=False
            )
        except pl.exceptions.PolarsError:
            parsed = None
        if parsed is not None and parsed.null_count() == column.null_count():
            return parse_timestamps(parsed)
    if np.isnan(read_times(first)[0][0]):
        return unknown
    seconds, *alternatives = read_times(column)
    is_ambiguous = any(not np.array_equal(seconds, each, equal_nan=True) for each in alternatives)
    return unknown if is_ambiguous else seconds
