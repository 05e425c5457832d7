"""The one way in for a user's table."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

from nextbest.core.errors import InputError, show
from nextbest.core.files import as_path
from nextbest.tables.delimited import Records
from nextbest.tables.grid import to_tables
from nextbest.tables.limits import CELLS
from nextbest.tables.sheets import sheet_rows
from nextbest.tables.table import Table
from nextbest.tables.text import extension, read_blocks, read_unpacked, stream_blocks
from nextbest.tables.totals import drop_total_row
from nextbest.tables.typed import from_arff, from_memory, from_parquet

Source = Any  # A path, a Table, a pandas or polars frame, a mapping of columns or a list of rows.

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    source: Source,
    *,
    expect: Sequence[str] = (),
    header: bool = True,
    separator: str | None = None,
) -> Table:
    """Read CSV, TSV, Excel, Parquet or ARFF (each also gzipped), or take a frame.

    Args:
        source: A path or a frame. "book.xlsx#Cases" names a sheet.
        expect: Column names that may be present, which help to find the header and the sheet.
        header: False names the columns "1", "2", and so on.
        separator: The field separator, for one that is not a comma, semicolon, tab or bar.
    """
    if isinstance(source, Table):
        return source
    return drop_total_row(_join(_batches(source, expect, header, separator, whole=True), source))


def read_table_with_totals(source: Source, *, expect: Sequence[str] = ()) -> Table:
    """Read a table like `read_table`, but keep rows of totals for a caller that checks them."""
    if isinstance(source, Table):
        return source
    return _join(_batches(source, expect, True, None, whole=True, keep_totals=True), source)


def _join(unread: Iterator[Table], source: Source) -> Table:
    batches, cells = [], 0
    for batch in unread:
        batches.append(batch)
        cells += len(batch) * len(batch.columns)
        CELLS.check(cells, batch.source)
    if not cells:
        raise InputError(f"{batches[0].source if batches else source} has no rows")
    return Table.join(batches)


def read_batches(source: Source, *, expect: Sequence[str] = ()) -> Iterator[Table]:
    """Read a table of any length a batch at a time. Text must be UTF-8."""
    if isinstance(source, Table):
        return iter([source])
    return (batch for batch in _batches(source, expect, True, None, whole=False) if len(batch))


def _batches(
    source: Source,
    expect: Sequence[str],
    header: bool,
    separator: str | None,
    whole: bool,
    keep_totals: bool = False,
) -> Iterator[Table]:
    if not isinstance(source, (str, PathLike)):
        return iter([from_memory(source)])
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, not {show(separator)}")
    path, sheet = str(as_path(source)), None
    book, mark, title = path.rpartition("#")
    if mark and extension(book) in _WORKBOOKS and not as_path(path).exists():
        path, sheet = book, title
    kind, expect = extension(path), [str(each) for each in expect]
    if kind in (".parquet", ".pq"):
        return from_parquet(path, whole)
    if kind == ".arff":
        return iter([from_arff(path)])
    if kind in _WORKBOOKS:
        rows = sheet_rows(read_unpacked(path), path, sheet, expect)
        return to_tables(rows, path, "row", expect, header, keep_totals=keep_totals)
    records = Records(read_blocks(path) if whole else stream_blocks(path), path, separator)
    return to_tables(records, path, "line", expect, header, records.bulk, keep_totals)
