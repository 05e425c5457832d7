"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from nextbest.core.errors import InputError, listing, unknown
from nextbest.core.limits import FILE_BYTES
from nextbest.core.values import fold
from nextbest.tables.grid import HEAD_ROWS, Row
from nextbest.tables.limits import SHEET_CELLS

_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def sheet_rows(data: bytes, source: str, sheet: str | None, expect: Sequence[str]) -> Iterator[Row]:
    """The rows of the named sheet, or else of the only one that could be meant."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        _check_size(data, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None:
            named = [title for title in titles if fold(title) == fold(sheet)]
            if not named:
                raise unknown(f"sheet of {source}", sheet, titles)
            titles = named
        every = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
        sheets = [each for each in every if each.height]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} is not a readable workbook ({error})") from error
    if len(sheets) > 1:
        sheets = [each for each in sheets if _mentions(each, expect)] or sheets
    if len(sheets) > 1:
        raise InputError(
            f"{source} has the sheets {listing(each.name for each in sheets)}: "
            f"choose one, as in '{source}#{sheets[0].name}'"
        )
    for each in sheets:
        for number, cells in enumerate(each.iter_rows(), start=1):
            yield number, [_text(cell) for cell in cells]


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _mentions(sheet: Any, expect: Sequence[str]) -> bool:
    wanted = set(map(fold, expect))
    rows = islice(sheet.iter_rows(), HEAD_ROWS)
    return any(wanted.intersection(fold(str(cell)) for cell in cells) for cells in rows)


def _check_size(data: bytes, source: str) -> None:
    """The workbook reader fills a sheet from corner to corner, so one stray cell can be costly."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        FILE_BYTES.check(sum(member.file_size for member in archive.infolist()), source)
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                with archive.open(member) as file:
                    corner = _CORNER.search(file.read(4_096))
                if corner:
                    width = sum((c - 64) * 26**at for at, c in enumerate(reversed(corner[1])))
                    SHEET_CELLS.check(width * int(corner[2]), source)
