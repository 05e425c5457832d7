"""Dates and times as people write them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_CLEAR = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
    *("%Y.%m.%d", "%Y年%m月%d日"),
)
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y")
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %I:%M %p", " %I:%M:%S %p")


def _parse(text: pl.Series, dates: tuple[str, ...], seconds: NDArray[np.float64]) -> None:
    """Fill the NaNs of `seconds` from the first format that fits each."""
    is_filled = text.is_not_null().to_numpy()
    clocks = _CLOCKS if text.str.contains(":", literal=True).any() else _CLOCKS[:1]
    for date in dates:
        for clock in clocks:
            rows = np.flatnonzero(np.isnan(seconds) & is_filled)
            if len(rows):
                moments = text[rows].str.to_datetime(date + clock, strict=False, time_unit="us")
                seconds[rows] = moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6


def read_times(text: pl.Series) -> list[NDArray[np.float64]]:
    """Seconds since 1970, NaN where unreadable. Two arrays if day and month could be swapped."""
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" ?UTC$", "Z")
    text = text.str.replace(_WEEKDAY, "").str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
    text = text.set(~text.str.contains(r"\d{4}"), None)  # A short year reads as the first century.
    day_first = np.full(len(text), np.nan)
    _parse(text, _CLEAR, day_first)
    month_first = day_first.copy()
    _parse(text, _DAY_FIRST, day_first)
    _parse(text, _MONTH_FIRST, month_first)
    fewest = min(np.isnan(each).sum() for each in (day_first, month_first))
    return [each for each in (day_first, month_first) if np.isnan(each).sum() == fewest]
