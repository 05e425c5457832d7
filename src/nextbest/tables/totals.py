"""Detection of a final row of totals in a text file or sheet."""

import re

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.values import fold
from nextbest.tables.table import Table

_TOTAL_LABELS = {"total", "totals", "grand total", "sum"}
_AT_LEAST_100 = re.compile(r"\W*[1-9][., ']?\d[., ']?\d")
_SAMPLE_ROWS = 20
_MAX_COLUMNS = 8  # Columns tested in a row without a known label, which bounds the cost.


def is_total_label(label: str) -> bool:
    """Test whether `label` is an English name for a row of totals."""
    return fold(label).rstrip(":") in _TOTAL_LABELS


def drop_total_row(table: Table) -> Table:
    """Drop a last row that sums the others.

    With a known label one matching column is enough; with any other label two are needed.

    Raises:
        InputError: The row is labelled as a total and has blank cells, but no column adds up.
    """
    if table.typed or len(table) < 2:
        return table
    last_row = dict(zip(table.columns, table.frame.row(-1), strict=True))
    label_column = next((c for c, cell in last_row.items() if cell and is_total_label(cell)), None)
    if label_column is None:
        return _drop_last_row(table) if _has_unlabelled_total(table, last_row) else table
    body = _drop_last_row(table)
    if last_row[label_column] in body.frame[label_column]:
        return table
    filled_columns = [c for c, cell in last_row.items() if cell is not None and c != label_column]
    for column in filled_columns:
        values = _read_numbers(table, column)
        if values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3):
            return body
    if len(filled_columns) == len(last_row) - 1:
        return table
    raise InputError(f"{table.where(len(body))}: this looks like a row of totals: remove it")


def _drop_last_row(table: Table) -> Table:
    return table.take(np.arange(len(table) - 1))


def _read_numbers(table: Table, column: str) -> np.ndarray:
    """Read a column as numbers, or as all NaN if it holds text."""
    try:
        return table.numbers(column, blanks=True)
    except InputError:
        return np.full(len(table), np.nan)


def _has_unlabelled_total(table: Table, last_row: dict[str, str | None]) -> bool:
    """Test whether the last row has a key of its own and sums two columns to 100 or more."""
    key_column, key = next(iter(last_row.items()))
    if len(table) < 4 or (key and any(map(str.isdigit, key))):
        return False
    columns = [c for c, cell in last_row.items() if cell and _AT_LEAST_100.match(cell)]
    if len(columns) < 2:
        return False
    # A total is at least the sum of the first rows, so most tables need no full pass.
    sample = table.take(np.append(np.arange(min(len(table) - 1, _SAMPLE_ROWS)), len(table) - 1))
    match_count = 0
    for column in columns[:_MAX_COLUMNS]:
        values = _read_numbers(sample, column)
        if values[-1] >= max(100, np.nansum(values[:-1]) * (1 - 1e-6)):
            values = _read_numbers(table, column)
            parts = values[:-1][~np.isnan(values[:-1])]
            # Round numbers, such as prices of 100, 200, 300 and 600, add up by design.
            is_irregular = np.count_nonzero(parts) >= 3 and (parts % 10).any()
            match_count += bool(is_irregular and np.isclose(values[-1], parts.sum(), rtol=1e-6))
    return match_count >= 2 and (key is None or key not in table.frame[key_column][:-1])
