"""The chronological order of a table's periods."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Codes, Floats
from nextbest.core.values import fold
from nextbest.tables import Table
from nextbest.tables.times import read_times

DAY = 86_400.0
_DATE_LIKE = r"^\d+[-/.]\w+[-/.]\d+"
_DAY_AND_YEAR = r"^\D*(?:\d\d?\D+(?:19|20)\d\d|(?:19|20)\d\d(?:\D+\d\d?){2})\D*$"
_LEAP_YEAR, _COMMON_YEAR = "2000", "2001"
_MONTH = r"((?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
# (pattern, replacement) that completes a partial date; {year} stands for an unknown year.
_PARTIAL_DATES = (
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?$", "$1-$2-$3"),
    (rf"^(?:(\d\d?)[- ]{_MONTH}|{_MONTH}[- ](\d\d?))$", "$1$4 $2$3 {year}"),
    (r"^(\d{4}-\d\d)$", "$1-01"),
    (rf"^{_MONTH} (\d\d\d\d)$", "1 $1 $2"),
    (rf"^{_MONTH}$", "1 $1 {year}"),
)
_NUMERIC_DATES = (_PARTIAL_DATES[0], (r"^(\d\d)\.(\d\d)$", "{year}-$2-$1"))


class Timeline(NamedTuple):
    """The periods of a table, oldest first."""

    order: Codes
    """each row's period index"""
    labels: list[Name]
    times: Floats | None
    """in seconds, where the periods are dates"""
    is_sorted: bool
    """False if the labels say nothing about time, so that the order is the file's"""
    date_error: InputError | None = None
    """set if the labels are dates that cannot be read, so that only running totals order them"""


def read_timeline(
    table: Table, column: str | None, *, group_by_day: bool, kept_labels: Collection[str] = ()
) -> Timeline:
    """Order the periods in `column` by date or number, and otherwise as they appear."""
    if column is None:
        return Timeline(np.zeros(len(table), np.int32), ["all"], None, is_sorted=True)
    codes, raw_labels = table.categories(column, blanks=False)
    labels = [str(label) for label in raw_labels]
    try:
        times = table.times(column)
    except InputError as error:
        others = pl.Series([x for x in labels if fold(x) not in kept_labels], dtype=pl.String)
        is_declared = len(others) < len(labels) and not np.isnan(read_times(others)[0]).any()
        if not is_declared and others.str.contains(_DATE_LIKE).any():
            return Timeline(codes, list(labels), None, is_sorted=False, date_error=error)
        return _order_labels(codes, labels)
    if table.is_numeric(column):
        dates = _read_partial_dates(pl.Series(labels), _NUMERIC_DATES)
        if np.isnan(dates).any():
            numbers, order = np.unique(times, return_inverse=True)
            names: list[Name] = [f"{number:.15g}" for number in numbers]
            return Timeline(order.astype(np.int32), names, None, is_sorted=True)
        if "." in labels[0]:  # Such as 31.01, whose year is unknown.
            return _order_partial_dates(codes, labels, dates)
        times = dates[codes]
    starts, order = np.unique(times // DAY * DAY if group_by_day else times, return_inverse=True)
    stamps = [datetime.fromtimestamp(start, UTC).isoformat(" ") for start in starts]
    names = [stamp[:-6].removesuffix(" 00:00:00") for stamp in stamps]
    return Timeline(order.astype(np.int32), names, starts, is_sorted=True)


def reorder_periods(timeline: Timeline, period_indices: NDArray[np.intp]) -> Timeline:
    """Return `timeline` with its periods in the order of `period_indices`."""
    return Timeline(
        period_indices.argsort().astype(np.int32)[timeline.order],
        [timeline.labels[index] for index in period_indices],
        None if timeline.times is None else timeline.times[period_indices],
        is_sorted=True,
    )


def find_dates(labels: Sequence[str]) -> NDArray[np.bool_]:
    """Flag the labels that are dates, in the most precise spelling that occurs."""
    text = pl.Series(labels, dtype=pl.String)
    if not text.str.contains(rf"\d{{4}}|{_DATE_LIKE}|{_MONTH}").any():
        return np.zeros(len(labels), np.bool_)
    is_date = text.str.contains(_DATE_LIKE + "$").to_numpy() | ~np.isnan(read_times(text)[0])
    return is_date if is_date.any() else ~np.isnan(_read_partial_dates(text, _PARTIAL_DATES))


def find_unparsed_dates(labels: Sequence[str]) -> NDArray[np.bool_]:
    """Flag labels with a day and a year, such as "3. März 2027", if they are the majority."""
    is_date = pl.Series(labels, dtype=pl.String).str.contains(_DAY_AND_YEAR).to_numpy()
    flags: NDArray[np.bool_] = is_date & (2 * is_date.sum() > len(labels))
    return flags


def _read_partial_dates(text: pl.Series, spellings: Sequence[tuple[str, str]]) -> Floats:
    """Read dates such as 20270131, 31-Jan or 2027-01, in the first spelling that occurs."""
    for pattern, replacement in spellings:
        matches = text.str.contains(pattern)
        if not matches.any():
            continue
        readings = [
            read_times(text.set(~matches, None).str.replace(pattern, replacement.format(year=year)))
            for year in (_COMMON_YEAR, _LEAP_YEAR)
        ]
        times, leap_times = readings[0][0], readings[1][0]
        has_leap_day = np.isnan(leap_times).sum() < np.isnan(times).sum()
        times = leap_times if has_leap_day else times
        if np.isnan(times).all():
            continue
        return _unwrap_year(times, (365 + has_leap_day) * DAY) if "{" in replacement else times
    return np.full(len(text), np.nan)


def _unwrap_year(times: Floats, year_length: float) -> Floats:
    """Start dates that have no year after their longest gap, so that January follows December."""
    known = np.sort(times[~np.isnan(times)])
    gaps = np.diff(known, prepend=known[-1] - year_length)
    start = known[gaps.argmax()] if gaps.max() > gaps[0] + 3 * DAY else known[0]
    return np.where(times < start, times + year_length, times)


def _order_partial_dates(codes: Codes, labels: list[str], times: Floats) -> Timeline:
    """Order `labels` by their `times`, and keep their spelling."""
    _, first_indices, order = np.unique(times, return_index=True, return_inverse=True)
    names: list[Name] = [labels[index] for index in first_indices]
    return Timeline(order.astype(np.int32)[codes], names, times[first_indices], is_sorted=True)


def _order_labels(codes: Codes, labels: list[str]) -> Timeline:
    """Order labels that are partial dates, or that contain a counter such as "week 3"."""
    times = _read_partial_dates(pl.Series(labels), _PARTIAL_DATES)
    if not np.isnan(times).any():
        return _order_partial_dates(codes, labels, times)
    timeline = Timeline(codes, list(labels), None, is_sorted=False)
    period_indices = _order_by_counter(labels)
    return timeline if period_indices is None else reorder_periods(timeline, period_indices)


def _order_by_counter(labels: list[str]) -> NDArray[np.intp] | None:
    """Return the chronological order that the numbers in `labels` imply, if any."""
    stems = [re.sub(r"\d+", "0", fold(label)) for label in labels]
    counters = [[int(digits) for digits in re.findall(r"\d{1,18}", label)] for label in labels]
    direction = 0
    for index, (earlier, later) in enumerate(pairwise(counters)):
        if stems[index] == stems[index + 1]:
            steps = [b - a for a, b in zip(earlier, later, strict=False) if a != b]
            direction += int(np.sign(steps[0])) if len(steps) == 1 else 0
    indices = np.arange(len(labels))[:: -1 if direction < 0 else 1]
    if len(set(stems)) > 1 or any(len(counter) != 1 for counter in counters):
        return indices if direction else None
    numbers = np.array(counters)[indices, 0]
    wraps_once = (np.diff(numbers) < 0).sum() == 1 and numbers[-1] < numbers[0]  # Week 52, week 1.
    return indices if wraps_once else indices[numbers.argsort(kind="stable")]
