"""Numbers as people write them: 1234.5, 1,234.5, 1 234,5, 1.2e3, (12.5) or 12%."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextbest.core.values import MISSING_NUMBER_MARKERS
from nextbest.tables.distinct import factorized

_BOTH_WAYS = re.compile(r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$")
_SAMPLE = 20
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|\b(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł)\b"
DECIMAL_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹")


class Reading(NamedTuple):
    """A column of text read as numbers."""

    values: NDArray[np.float64]
    """NaN for blanks and strays"""
    strays: NDArray[np.bool_]
    """the cells that hold something other than a number"""
    mark: str = ""
    """the decimal mark that the column proves, if any"""
    comma_values: NDArray[np.float64] | None = None
    """the other reading, if the column fits a decimal comma as well as a decimal point"""


def _parse(text: pl.Series, mark: str, groups: str) -> NDArray[np.float64]:
    fraction = f"([{mark}][0-9]*)?"
    plain = f"[0-9]*{fraction}(e[-+]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+{fraction}"
    fits = text.str.contains(f"(?i)^[-+]?(({plain}|{grouped}) ?%?|inf(inity)?)$")
    digits = text.str.replace_all(f"[{groups}%]", "").str.replace(mark, ".", literal=True)
    values = digits.cast(pl.Float64, strict=False).to_numpy()
    scale = np.where(text.str.ends_with("%").fill_null(False).to_numpy(), 100.0, 1.0)
    return np.where(fits.fill_null(False).to_numpy(), values / scale, np.nan)


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(MISSING_NUMBER_MARKERS)


def _plainly(text: pl.Series) -> Reading | None:
    """The quick reading of a column with no thousands marks, no strays and no doubt."""
    sample = [cell for cell in text.head(_SAMPLE).to_list() if cell]
    proofs = (m for cell in sample for m in ".," if m in cell and not _BOTH_WAYS.match(cell))
    mark = next(proofs, "")
    if any(cell[0].isalpha() and cell.lower() not in MISSING_NUMBER_MARKERS for cell in sample):
        return None
    if mark == "," and text.str.contains(".", literal=True).any():
        return None
    digits = text.str.replace(",", ".", literal=True) if mark == "," else text
    plain = digits.cast(pl.Float64, strict=False)
    unread = plain.null_count() > text.null_count()
    if unread and not _is_missing(text.filter(plain.is_null()).unique()).all():
        return None
    if not mark and (pointed := text.str.contains(".", literal=True)).any():
        if text.filter(pointed).str.contains(_BOTH_WAYS.pattern).all():
            return None
        mark = "."
    return Reading(plain.to_numpy(writable=True), np.zeros(len(text), np.bool_), mark)


def read_numbers(text: pl.Series) -> Reading:
    """Read a column under whichever decimal mark fits more of its cells."""
    if reading := _plainly(text):
        return reading
    text, places = factorized(text)
    text = text.extend_constant(None, 1)  # The place of a blank is the last.
    text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    # Among other numbers, (12.5) and 12.5- are accountants' negatives.
    signed = text.str.replace(r"^\(([0-9].*)\)$|^([0-9].*)-$", "-${1}${2}")
    if ((signed == text) & text.str.contains("[0-9]")).any():
        text = signed
    filled = (~_is_missing(text)).fill_null(False).to_numpy()
    point, comma = _parse(text, ".", ", '"), _parse(text, ",", ". '")
    point_strays, comma_strays = ((filled & np.isnan(each))[places] for each in (point, comma))
    if np.count_nonzero(comma_strays) < np.count_nonzero(point_strays):
        return Reading(comma[places], comma_strays, "" if comma_strays.any() else ",")
    if point_strays.any() or np.array_equal(point, comma, equal_nan=True):
        return Reading(point[places], point_strays)
    if comma_strays.any():
        return Reading(point[places], point_strays, ".")
    return Reading(point[places], point_strays, "", comma[places])


def strip_currency(text: pl.Series) -> tuple[pl.Series, list[str]]:
    """Remove one currency symbol from each cell, and return the distinct symbols too."""
    symbols = text.str.extract(_CURRENCY, 0).drop_nulls().unique(maintain_order=True)
    return text.str.replace(rf"\s*(?:{_CURRENCY})\s*", ""), symbols.to_list()
