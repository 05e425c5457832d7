"""Sources whose columns already have types: frames, Parquet and ARFF."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike, reading
from nextbest.tables.limits import CELLS
from nextbest.tables.table import Table
from nextbest.tables.text import is_packed, read_text, read_unpacked

_BATCH_ROWS = 131_072
# The ARFF library refuses dates and the range that may follow a number's type, and it cuts the
# fraction off an "integer". So it is given other types, in which "numeric" stands for integer.
_TYPED = re.compile(
    r"""(?im)^([ \t]*@attribute[ \t]+(?:"[^"\n]*"|'[^'\n]*'|\S+)[ \t]+)"""
    r"(integer|real|numeric|date)\b.*$"
)
_TYPES = {"integer": "numeric", "real": "real", "numeric": "real", "date": "string"}


def _table(titles: Sequence[Any], columns: Sequence[pl.Series], source: str, start: int) -> Table:
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"the columns of {source} differ in length")
    rows = np.arange(len(columns[0]) if columns else 0) + start + 1
    return Table.build(list(map(str, titles)), columns, source, "row", rows, typed=True)


def _read_polars_frame(frame: pl.DataFrame, source: str, start: int) -> Table:
    columns = frame.get_columns()
    table = _table(frame.columns, columns, source, start)
    return table.attach_original_columns(frame.columns, columns)


def _series(values: Any) -> pl.Series:
    """A column from Python values, as text if they are of mixed kinds."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biufM":
        return pl.Series(values)
    if isinstance(values, (str, bytes)) or not hasattr(values, "__iter__"):
        raise InputError(f"a column must be a list of values, not {show(values)}")
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float}:
        return pl.Series([None if cell is None else float(cell) for cell in cells])
    if len(kinds) == 1 and kinds <= {bool, int, float}:
        with suppress(OverflowError):  # Polars has no type for an integer past 128 bits.
            return pl.Series(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _pandas_series(column: Any) -> pl.Series:
    """Converted through NumPy, since polars' own converter needs pyarrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _series(column.to_numpy())
    return _series(column.astype(object).to_numpy(dtype=object, na_value=None))


def from_memory(data: Any) -> Table:
    """A polars or pandas frame, a mapping of columns, or a list of row mappings."""
    source = "the table"
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return _read_polars_frame(data, source, 0)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        columns = [column for _, column in data.items()]
        table = _table(data.columns, [*map(_pandas_series, columns)], source, 0)
        return table.attach_original_columns(data.columns, columns)
    if isinstance(data, (list, tuple)) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        columns = [list(each) if isinstance(each, Iterator) else each for each in data.values()]
        table = _table(list(data), [*map(_series, columns)], source, 0)
        return table.attach_original_columns(data, columns)
    raise InputError(f"expected a path, or a pandas or polars frame, not {show(data)}")


def from_parquet(path: PathLike, whole: bool) -> Iterator[Table]:
    """A Parquet file, whole or in batches."""
    try:
        # An open file, since polars would treat a path as a pattern or a web address.
        with reading(path) as file:
            scan = pl.scan_parquet(io.BytesIO(read_unpacked(path)) if is_packed(path) else file)
            count = scan.select(pl.len()).collect().item()
            if whole:
                CELLS.check(count * len(scan.collect_schema()), str(path))
            size = max(count, 1) if whole else _BATCH_ROWS
            for start in range(0, count, size):
                yield _read_polars_frame(scan.slice(start, size).collect(), str(path), start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is cut off or is not Parquet ({error})") from error


def from_arff(path: PathLike) -> Table:
    """A Weka file, dense or sparse."""
    import arff

    text = re.sub(r"\r\n?", "\n", read_text(path))
    text = _TYPED.sub(lambda found: found[1] + _TYPES[found[2].lower()], text)
    try:
        content = arff.loads(text)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is not valid ARFF ({error})") from error
    except arff.ArffException as error:
        # The library's own messages fail to print when the line holds a percent sign.
        cause = error.message.replace("%d", str(error.line))
        raise InputError(f"{path} is not valid ARFF: {cause[:300]}") from error
    columns = []
    for at, (_, kind) in enumerate(content["attributes"]):
        column = _series([row[at] for row in content["data"]])
        if kind == "NUMERIC" and column.dtype.is_float():
            whole = column.cast(pl.Int64, strict=False)
            column = whole if whole.eq_missing(column).all() else column
        columns.append(column.cast(pl.Categorical) if isinstance(kind, list) else column)
    return _table([title for title, _ in content["attributes"]], columns, str(path), 0)
