"""The columns of a table as packed contexts."""

from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from nextbest.bandits.batches import Batch, Where, naming
from nextbest.bandits.feature_schema import (
    BOOLEANS,
    TIMESTAMP,
    FeatureSchema,
    FeatureType,
    convert_value,
)
from nextbest.bandits.limits import FEATURES
from nextbest.bandits.packing import NOTHING, UNPACKABLE, encode, refuse
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Codes, Floats, Ints, kernel
from nextbest.core.limits import NAME_LENGTH
from nextbest.core.values import MISSING_NUMBER_MARKERS
from nextbest.tables import Table
from nextbest.tables.distinct import factorized

_FLOAT_TAG = encode(0.0)[:1]
# Integers without a leading zero are codes if they share one width and few values recur often.
_MIN_CODE_WIDTH = 5
_MIN_ROWS_PER_CODE = 10
_MAX_CODE_COUNT = 1_000


@kernel
def _assemble(pieces: bytes, starts: Ints, codes: Ints, numbers: Floats) -> tuple[Any, Ints]:
    """Join each row's pieces. Where a cell's number is not NaN, it follows the piece."""
    columns, rows = codes.shape
    ends, size = np.empty(rows, np.int64), 0
    for row in range(rows):
        for column in range(columns):
            size += starts[codes[column, row] + 1] - starts[codes[column, row]]
            size += 0 if np.isnan(numbers[column, row]) else 8
        ends[row] = size
    data, at = np.empty(size, np.uint8), 0
    for row in range(rows):
        for column in range(columns):
            for source in range(starts[codes[column, row]], starts[codes[column, row] + 1]):
                data[at] = pieces[source]
                at += 1
            if not np.isnan(numbers[column, row]):
                word = np.float64(numbers[column, row]).view(np.int64)
                for step in range(8):
                    data[at + step] = word >> (56 - 8 * step) & 255
                at += 8
    return data, ends


class _EncodedColumn(NamedTuple):
    """A column as the encodings of its distinct values."""

    encodings: list[bytes]
    indices: Any
    """each row's index in `encodings`, or -1 for a missing value"""
    numbers: Any = np.nan
    """each row's number, which follows its encoding, or NaN"""


def _encode_numbers(table: Table, title: str) -> _EncodedColumn:
    numbers = table.numbers(title, blanks=True)
    return _EncodedColumn([_FLOAT_TAG], np.where(np.isnan(numbers), -1, 0), numbers)


def _encode_objects(values: Sequence[Any], where: Where) -> _EncodedColumn:
    """Encode Python values as `Bandit.ask` does."""
    encodings: dict[bytes, int] = {}
    indices = np.empty(len(values), np.int64)
    for row, value in enumerate(values):
        if isinstance(value, float) and value != value:
            value = None
        elif type(value) is datetime and value.tzinfo:
            value = msgspec.to_builtins(value)
        try:
            encoding = encode(value)
        except UNPACKABLE:
            with naming(where(row)):
                refuse(value)
        indices[row] = encodings.setdefault(encoding, len(encodings))
    return _EncodedColumn(list(encodings), indices)


def _encode_typed_column(table: Table, title: str) -> _EncodedColumn:
    """Encode a column of a frame or a Parquet file, whose values are exactly what they say."""
    data_type, column = table.frame[title].dtype, table.original_columns[title].values
    if data_type.is_numeric() or data_type in (pl.Boolean, pl.Null):
        return _encode_numbers(table, title)
    if isinstance(column, pl.Series) and data_type in (pl.String, pl.Categorical, pl.Enum):
        distinct, indices = factorized(column.cast(pl.String))
        return _EncodedColumn([encode(text) for text in distinct.to_list()], indices)
    if hasattr(column, "isna"):  # pandas has several objects for a missing value.
        values = column.astype(object).to_numpy(dtype=object, na_value=None)
    else:
        values = column.to_list() if isinstance(column, pl.Series) else list(column)
    return _encode_objects(values, partial(table.where, column=title))


def _infer_code_type(cells: pl.Series) -> FeatureType | None:
    """Return the type of a column of digits that are identifiers, or None for any other column."""
    first = cells[0]
    if not (first.isdigit() or first.lower() in MISSING_NUMBER_MARKERS):
        return None
    if cells.str.len_bytes().max() < _MIN_CODE_WIDTH and not cells.str.contains("^0.").any():  # type: ignore[operator]
        return None
    codes = cells.unique()
    codes = codes.filter(~codes.str.to_lowercase().is_in(MISSING_NUMBER_MARKERS))
    if codes.is_empty() or not codes.str.contains("^[0-9]+$").all():
        return None
    widths: list[int] = codes.str.len_bytes().unique().to_list()
    has_fixed_width = len(widths) == 1 and widths[0] <= NAME_LENGTH.most
    is_repeated_code = (
        has_fixed_width
        and widths[0] >= _MIN_CODE_WIDTH
        and len(codes) <= min(len(cells) // _MIN_ROWS_PER_CODE, _MAX_CODE_COUNT)
        and not codes.str.ends_with("0").all()  # Round numbers are amounts.
    )
    if is_repeated_code or codes.str.contains("^0.").any():
        return widths[0] if has_fixed_width else 1
    return None


def _infer_type(table: Table, title: str) -> FeatureType | None:
    """Infer the type of a column of a text file. Return None if all its values are missing."""
    cells = table.frame[title].drop_nulls()
    if cells.is_empty():
        return None
    if cells.dtype.is_numeric():
        return "number"
    cells = cells.cast(pl.String)
    if cells[0].lower() in BOOLEANS and cells.unique().str.to_lowercase().is_in([*BOOLEANS]).all():
        return "boolean"
    if code_type := _infer_code_type(cells):
        return code_type
    if table.is_numeric(title):
        return "number"
    return "timestamp" if TIMESTAMP.match(cells[0]) else "text"


class Columns:
    """Encodes the same columns of each batch of a table. An inferred type holds for all batches."""

    def __init__(self, titles: Sequence[str]) -> None:
        FEATURES.check(len(titles), "columns")
        self._titles = list(titles)
        self._types: dict[str, FeatureType] = {}
        self._schema: FeatureSchema | None = None

    def _encode_column(self, table: Table, title: str) -> _EncodedColumn:
        if title in table.original_columns:
            return _encode_typed_column(table, title)
        feature_type = self._types.get(title)
        if title not in table.columns or not (
            feature_type := feature_type or _infer_type(table, title)
        ):
            return _EncodedColumn([], -1)
        self._types[title] = feature_type
        if feature_type == "number":
            return _encode_numbers(table, title)
        distinct, indices = factorized(table.frame[title].cast(pl.String))
        values = (convert_value(text, feature_type) for text in distinct.to_list())
        if isinstance(feature_type, int):
            values = (
                None if str(each).lower() in MISSING_NUMBER_MARKERS else each for each in values
            )
        return _EncodedColumn([encode(value) for value in values], indices)

    def pack(self, table: Table, actions: Any) -> Batch:
        """Encode each row as the mapping from column name to value, with None for a missing one."""
        count = len(self._titles)
        codes = np.zeros((count + 1, len(table)), np.int64)
        numbers = np.full(codes.shape, np.nan)
        pieces = [b"\xde" + count.to_bytes(2)]
        has_objects = False
        for index, title in enumerate(self._titles, 1):
            original = table.original_columns.get(title)
            key = encode(original.name if original else title)
            column = self._encode_column(table, title)
            codes[index] = len(pieces) + 1 + column.indices
            numbers[index] = column.numbers
            pieces.extend(key + encoding for encoding in (NOTHING, *column.encodings))
            has_objects |= original is not None and column.encodings != [_FLOAT_TAG]
        if len(self._types) > len(self._schema.context_types if self._schema else ()):
            self._schema = FeatureSchema(dict(self._types), {})
        starts = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        batch = Batch.with_menu(*_assemble(b"".join(pieces), starts, codes, numbers), actions)
        if has_objects:
            batch.validate(table.where)
        return replace(batch, schema=self._schema)


def read_items(
    table: Table, name_column: str, ignored: Container[str | None] = ()
) -> tuple[dict[Name, Any], FeatureSchema | None]:
    """Return the features by item name from a table with a row for each item, and their schema."""
    codes, names = read_names(table, name_column)
    if len(names) < len(table):
        row = int((codes != np.arange(len(table))).argmax())
        raise InputError(f"{table.where(row, name_column)}: this item is listed twice")
    titles = [title for title in table.columns if title != name_column and title not in ignored]
    batch = Columns(titles).pack(table, [0])
    items = {
        name: {key: value for key, value in batch.request(row).context.items() if value is not None}
        for row, name in enumerate(names)
    }
    return items, batch.schema and FeatureSchema({}, batch.schema.context_types)


def read_names(table: Table, title: str) -> tuple[Codes, list[Name]]:
    """Return a column of item names as each row's index and the distinct names."""
    codes, labels = table.categories(title, blanks=False)
    return codes, [label if type(label) is int else str(label) for label in labels]
