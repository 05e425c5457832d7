"""Writing tables."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from nextbest.core.files import PathLike, replacing

_PART_ROWS = 20_000
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z) *[-=+@\t\r]")  # A plain negative number is none.


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """A cell read back without the apostrophe that `write_csv` gave it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, in which text stays text when a spreadsheet opens it."""
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)
        text.detach()


def write_parquet(
    file: BinaryIO, types: Mapping[str, type], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Write any number of rows in bounded memory. `types` are str, int or float, by column."""
    rows = iter(rows)
    with tempfile.TemporaryDirectory(prefix="nextbest-") as folder:
        parts: list[Path] = []
        while (part := list(islice(rows, _PART_ROWS))) or not parts:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            pl.DataFrame(part, schema=types).write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(file, row_group_size=_PART_ROWS)
