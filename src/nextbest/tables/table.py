"""A table that knows where each row came from, and reads a column as the kind a job needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextbest.core.errors import InputError, listing, show, unknown
from nextbest.core.values import MISSING_MARKERS, fold
from nextbest.tables.distinct import factorized
from nextbest.tables.numbers import (
    DECIMAL_POINT_CURRENCIES,
    Reading,
    read_numbers,
    strip_currency,
)
from nextbest.tables.times import read_times

_PADDING = " \t\r\n\xa0\0\ufeff"
_FEW_VALUES = 12  # A column with no more different numbers than this may be a scale: 0, 1, "2+".


def title_key(title: object) -> str:
    """What the spellings of one column's name have in common."""
    return fold(str(title).replace("_", " ").replace("-", " "))


def cleaned(
    frame: pl.DataFrame, may_hold: Callable[[str], bool] = lambda text: True
) -> pl.DataFrame:
    """Text trimmed, and every kind of blank as null.

    `may_hold` saves work by being false of a character that no cell starts or ends with, and of ""
    if no cell is that.
    """
    text = pl.col(pl.String)
    if padded := any(map(may_hold, _PADDING)):
        frame = frame.with_columns(text.str.strip_chars(_PADDING))
    if padded or any(may_hold(blank[:1]) for blank in MISSING_MARKERS):
        frame = frame.with_columns(
            pl.when(~text.is_in(MISSING_MARKERS)).then(text), pl.selectors.float().fill_nan(None)
        )
    return frame


class OriginalColumn(NamedTuple):
    """A column of a frame or a Parquet file, before its name and values were cleaned."""

    name: str
    values: Any


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are found whatever their letter case, and errors name the row as the user sees it."""

    frame: pl.DataFrame = field(repr=False)
    source: str
    unit: str
    lines: NDArray[np.int64] = field(repr=False)
    typed: bool
    """False where the source had only text, so that "7" stands for the number."""
    original_columns: dict[str, OriginalColumn] = field(default_factory=dict, repr=False)
    """by title; empty for other sources, and after `take` or `join`"""
    _readings: dict[str, Reading] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def build(
        cls,
        titles: Sequence[str],
        columns: Sequence[pl.Series],
        source: str,
        unit: str,
        lines: NDArray[np.int64],
        typed: bool,
    ) -> Self:
        """Clean the columns and name them."""
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        # Trimming copies each cell, which is costly for long ones that a Parquet file holds once.
        text = pl.col(pl.String)
        ends = text.str.head(1).is_in([*_PADDING]) | text.str.tail(1).is_in([*_PADDING])
        padded = any(column.item() for column in frame.select(ends.any()))
        frame = cleaned(
            frame, lambda part: padded or part in MISSING_MARKERS or part not in _PADDING
        )
        return cls.titled(titles, frame, source, unit, lines, typed)

    @classmethod
    def titled(
        cls,
        titles: Sequence[str],
        frame: pl.DataFrame,
        source: str,
        unit: str,
        lines: NDArray[np.int64],
        typed: bool,
    ) -> Self:
        """Name cleaned columns. One with no title is "column N", or left out if empty."""
        named: dict[str, str] = {}
        for at, (title, column) in enumerate(zip(titles, frame.columns, strict=True)):
            title = title.strip(_PADDING)
            if title in named:
                raise InputError(f"{source} has two columns named {show(title)}")
            if title or frame[column].null_count() < len(frame):
                named[title or f"column {at + 1}"] = column
        kept = [*named.values()]
        frame = frame.clone() if kept == frame.columns else frame.select(kept)
        frame.columns = list(named)
        return cls(frame, source, unit, lines, typed)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """The batches of one source as one table."""
        if len(batches) == 1:
            return batches[0]
        frame = pl.concat([batch.frame for batch in batches], how="diagonal", rechunk=False)
        lines = np.concatenate([batch.lines for batch in batches])
        return replace(batches[0], frame=frame, lines=lines, original_columns={})

    def attach_original_columns(self, names: Iterable[Any], columns: Iterable[Any]) -> Self:
        """Return the table with the source's own columns, for readers that need exact values."""
        originals = {
            str(name).strip(_PADDING) or f"column {index}": OriginalColumn(str(name), values)
            for index, (name, values) in enumerate(zip(names, columns, strict=True), 1)
        }
        return replace(self, original_columns=originals)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        """The column titles, as written."""
        return self.frame.columns

    @cached_property
    def _titles(self) -> dict[str, list[str]]:
        titles: dict[str, list[str]] = {}
        for title in self.columns:
            titles.setdefault(title_key(title), []).append(title)
        return titles

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows at these positions, or where a mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return replace(self, frame=self.frame[rows], lines=self.lines[rows], original_columns={})

    def where(self, row: int, column: str | None = None) -> str:
        """A place for an error message: "cases.csv, line 12, column 'age'"."""
        place = f"{self.source}, {self.unit} {self.lines[row]}"
        return place if column is None else f"{place}, column {show(column)}"

    def find(self, *spellings: object) -> str | None:
        """The title of the first of these columns that is present, or None."""
        for spelling in spellings:
            matches = self._titles.get(title_key(spelling), [])
            if str(spelling) in matches:
                return str(spelling)
            if len(matches) > 1:
                raise InputError(f"{self.source}: {show(spelling)} could be {listing(matches)}")
            if matches:
                return matches[0]
        return None

    def column(self, *spellings: object) -> str:
        """Like `find`, but a missing column is an error."""
        title = self.find(*spellings)
        if title is None:
            raise unknown(f"column of {self.source}", spellings[0], self.columns)
        return title

    def is_numeric(self, column: str) -> bool:
        """Whether a column holds numbers. One of numbers with a stray word is an error."""
        title = self.column(column)
        series = self.frame[title]
        if series.dtype != pl.String:
            return series.dtype.is_numeric() and series.null_count() < len(series)
        reading = self._reading(title)
        found = ~np.isnan(reading.values)
        count, strays = int(np.count_nonzero(found)), np.count_nonzero(reading.strays)
        if strays and (
            (strays == 1 and count >= 3 and reading.strays[0])  # A row of units.
            or (strays * 10 < count and len(np.unique(reading.values[found])) > _FEW_VALUES)
        ):
            self._refuse(title, reading.strays, "is not a number, unlike the rest of its column")
        return count > 0 and not strays

    def numbers(
        self, column: str, *, blanks: bool = False, whole: bool = False
    ) -> NDArray[np.float64]:
        """A column as finite numbers. True and yes are 1; with `blanks`, a blank is NaN.

        Amounts may carry a currency symbol, which must be the same throughout the column.
        """
        title = self.column(column)
        series = self.frame[title]
        if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            values = series.cast(pl.Float64).to_numpy(writable=True)
        else:
            values = self._text_numbers(title, whole)
        self._refuse_any(title, np.isinf(values), "is not a finite number")
        if not blanks:
            self._refuse_any(title, np.isnan(values), "is missing: a number is needed")
        if whole:
            self._refuse_any(title, values % 1 > 0, "is not a whole number")
        return values

    def categories(
        self, column: str, *, blanks: bool = True
    ) -> tuple[NDArray[np.int32], list[Any]]:
        """A column as codes and their labels, in order of first appearance. A blank is -1.

        Text that differs only in letter case or spacing is one label, in its first spelling. In a
        file of text, a column of plain integers gives integers.
        """
        title = self.column(column)
        series = self.frame[title]
        if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
            series = self._text(title)
        distinct, places = factorized(series)
        labels = distinct.to_list()
        keys = [fold(label) for label in labels] if series.dtype == pl.String else labels
        if not self.typed and distinct.str.contains(r"^(0|-?[1-9][0-9]{0,17})(\.0+)?$").all():
            labels = keys = [int(label.partition(".")[0]) for label in labels]
        elif series.dtype.is_float() and all(label.is_integer() for label in labels):
            labels = [int(label) for label in labels]
        first: dict[Any, tuple[int, Any]] = {}
        code_of = [
            first.setdefault(k, (len(first), v))[0] for k, v in zip(keys, labels, strict=True)
        ]
        codes = np.array([*code_of, -1], np.int32)[places]
        if not blanks:
            self._refuse_any(title, codes < 0, "is missing: a value is needed")
        return codes, [label for _, label in first.values()]

    def texts(self, column: str) -> list[str | None]:
        """A column as trimmed text, exactly as spelled, with None for a blank. Use it for ids."""
        return self._text(self.column(column)).to_list()

    def times(self, column: str) -> NDArray[np.float64]:
        """A column of dates or times as seconds since 1970, in UTC. Numbers stay as they are."""
        title = self.column(column)
        series = self.frame[title]
        self._refuse_any(title, series.is_null().to_numpy(), "is missing: a time is needed")
        if series.dtype in (pl.Date, pl.Datetime):
            return (series.dt.epoch("us") / 1e6).to_numpy()
        if series.dtype.is_numeric() or not self._reading(title).strays.any():
            return self.numbers(title)
        readings = read_times(self._text(title))
        self._refuse_any(title, np.isnan(readings[0]), "is not a date: write it like 2027-01-31")
        for other in readings[1:]:
            cause = "could be day first or month first: write it like 2027-01-31"
            self._refuse_any(title, readings[0] != other, cause)
        return readings[0]

    def _text(self, title: str) -> pl.Series:
        series = self.frame[title]
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise InputError(f"{self.source}: column {show(title)} holds {series.dtype} values")
        if series.dtype == pl.String:
            return series
        return cleaned(series.cast(pl.String).to_frame()).to_series()

    def _reading(self, title: str) -> Reading:
        if title not in self._readings:
            self._readings[title] = read_numbers(self._text(title))
        return self._readings[title]

    def _text_numbers(self, title: str, whole: bool) -> NDArray[np.float64]:
        kept = self._readings.get(title)
        reading = kept or read_numbers(self._text(title))
        currencies: list[str] = []
        if reading.strays.any():
            amounts, currencies = strip_currency(self._text(title))
            if len(currencies) > 1:
                raise InputError(
                    f"{self.source}: column {show(title)} mixes the currencies "
                    f"{listing(currencies)}: convert them to one"
                )
            if currencies:
                reading = read_numbers(amounts)
        if reading.strays.any():
            words = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
            flags = self._text(title).str.to_lowercase().replace_strict(words, default=None)
            self._refuse_any(title, reading.strays & flags.is_null().to_numpy(), "is not a number")
            return np.where(reading.strays, flags.cast(pl.Float64).to_numpy(), reading.values)
        if reading.comma_values is None:
            return reading.values.copy() if kept else reading.values
        # Every value that has a mark, such as 1,200 or 1.200, reads both ways.
        point, comma = reading.values, reading.comma_values
        if whole and (point % 1 > 0).any() != (comma % 1 > 0).any():
            return (comma if (point % 1 > 0).any() else point).copy()
        if currencies and currencies[0] in DECIMAL_POINT_CURRENCIES:
            return point.copy()
        texts = [each for each in self.columns if self.frame[each].dtype == pl.String]
        marks = {self._reading(each).mark for each in texts} - {""}
        if marks == {","}:
            return comma.copy()
        has_comma = self._text(title).str.contains(",", literal=True).any()
        if marks != {"."} and (marks or whole or has_comma or currencies):
            cause = "is ambiguous: write numbers with a decimal point and no thousands mark"
            self._refuse(title, np.abs(point - comma) > 0, cause)
        return point.copy()

    def _refuse_any(self, title: str, rows: NDArray[np.bool_], cause: str) -> None:
        if rows.any():
            self._refuse(title, rows, cause)

    def _refuse(self, title: str, rows: NDArray[np.bool_], cause: str) -> NoReturn:
        row = int(rows.argmax())
        value = self.frame[title][row]
        subject = "the value" if value is None else show(value)
        raise InputError(f"{self.where(row, title)}: {subject} {cause}")
