"""From rows of text, as a delimited file or a sheet gives them, to tables."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import length_hint
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextbest.core.errors import InputError, show
from nextbest.core.values import fold
from nextbest.tables.limits import COLUMNS
from nextbest.tables.table import Table, cleaned

Row = tuple[int, list[str]]  # The line or row number, and the cells.
_Piece = tuple[pl.DataFrame, NDArray[np.int64]]  # Cleaned rows, and their numbers.

HEAD_ROWS = 60  # The header is looked for among this many rows that are not empty.
_BATCH_CELLS = 200_000
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


class Bulk(NamedTuple):
    """Many rows that follow one another."""

    first: int
    """the number of the first"""
    frame: pl.DataFrame
    may_hold: Callable[[str], bool]
    """as `cleaned` takes it"""


def to_tables(
    rows: Iterable[Row],
    source: str,
    unit: str,
    expect: Sequence[str],
    header: bool,
    bulk: Callable[[int], Bulk | None] = lambda width: None,
    keep_totals: bool = False,
) -> Iterator[Table]:
    """The rows below the header, in batches. Empty rows and repeats of the header are skipped.

    `bulk` may take the next rows of a given width all at once. A first row of totals that is
    labelled to the right of the last column is skipped, unless `keep_totals` is true.
    """
    filled = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        raise InputError(f"{source} is empty")
    if header:
        at = _find_header([cells for _, cells in head], expect)
        (line, titles), head = head[at], head[at + 1 :]
        if not expect and all(_NUMBER.fullmatch(title.strip()) for title in titles):
            raise InputError(f"{source}, {unit} {line}: add a row of column names above the data")
    else:
        titles = [str(at + 1) for at in range(len(head[0][1]))]
    width = len(titles)
    COLUMNS.check(width, source)
    needed = max((at + 1 for at, title in enumerate(titles) if title.strip()), default=0)
    # Joined exports repeat their header. In a single column it may just as well be a value.
    repeat = titles if header and width > 1 else None
    if header and head and _is_margin_total(head[0][1], needed):
        line, cells = head.pop(0)
        if keep_totals:
            head.insert(0, (line, cells[:needed]))
    if not head:
        raise InputError(f"{source} has a header and no rows")

    def singly(body: Iterable[Row]) -> _Piece:
        # One flat list: holding a list for each row would keep the garbage collector busy.
        lines: list[int] = []
        flat: list[str] = []
        for line, cells in body:
            if len(cells) != width:
                if len(cells) < needed or "".join(cells[width:]).strip():
                    raise InputError(
                        f"{source}, {unit} {line}: {len(cells)} fields where the header has "
                        f"{needed}, in {show(cells)}"
                    )
                cells = (cells + [""] * width)[:width]
            if cells != repeat:
                lines.append(line)
                flat += cells
                if len(flat) >= _BATCH_CELLS:
                    break
        if not lines:
            return pl.DataFrame(), np.empty(0, np.int64)
        frame = cleaned(pl.DataFrame([pl.Series(str(at), flat[at::width]) for at in range(width)]))
        return frame, np.array(lines, np.int64)

    def pieces() -> Iterator[_Piece]:
        unread = iter(head)
        while length_hint(unread):
            yield singly(unread)
        while True:
            while taken := bulk(width):
                yield _without_skipped(taken, repeat)
            if not len((piece := singly(filled))[1]):
                return
            yield piece

    for frame, lines in _gathered(pieces()):
        yield Table.titled(titles, frame, source, unit, lines, typed=False)


def _is_margin_total(cells: list[str], width: int) -> bool:
    """Test for the total row of an analytics export, such as `,,1200,49,Grand total`.

    It has blank keys, then numbers, then a label in one cell beyond the header's `width`.
    """
    cells = [cell.strip() for cell in cells]
    numbers = [cell for cell in cells[:width] if cell]
    labels = [cell for cell in cells[width:] if cell]
    return (
        not cells[0]
        and len(labels) == 1
        and not _NUMBER.search(labels[0])
        and bool(numbers)
        and all(_NUMBER.search(cell) for cell in numbers)
    )


def _gathered(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """Pieces joined into batches, which are large enough to show what each column holds."""
    held: list[_Piece] = []
    for piece in chain(pieces, [None]):
        if piece and len(piece[1]):
            held.append(piece)
        if held and (not piece or sum(len(f) * f.width for f, _ in held) >= _BATCH_CELLS):
            frames, lines = zip(*held, strict=True)
            yield pl.concat(frames, rechunk=False), np.concatenate(lines)
            held = []


def _without_skipped(taken: Bulk, repeat: list[str] | None) -> _Piece:
    """The rows that are neither empty nor a repeat of the header."""
    first, frame, may_hold = taken
    lines, starts = np.arange(first, first + len(frame)), frame.to_series()
    titles = repeat or [""] * frame.width
    # A cell that starts with a visible ASCII character is not empty, which is quick to see.
    found = starts.is_null() | (starts < "!") | (starts > "~") | (starts == titles[0])
    suspects = found.arg_true()
    for at in range(min(frame.width, 8)):  # Few rows are left after a column or two.
        if suspects.is_empty():
            return cleaned(frame, may_hold), lines
        text = frame.to_series(at)[suspects].str.strip_chars()
        suspects = suspects.filter(text.is_null() | text.is_in(["", titles[at].strip()]))
    kept = np.ones(len(frame), np.bool_)
    for row, values in zip(suspects, frame[suspects].iter_rows(), strict=True):
        cells = [(cell or "").lstrip(" ") for cell in values]
        kept[row] = bool("".join(cells).strip()) and cells != repeat
    return cleaned(frame.filter(kept), may_hold), lines[kept]


def _find_header(rows: list[list[str]], expect: Sequence[str]) -> int:
    """The position of the header, which a title or export details may stand above."""
    filled = [{at for at, cell in enumerate(cells) if cell.strip()} for cells in rows]
    wanted = set(map(fold, expect))
    naming = [at for at, row in enumerate(rows) if wanted and not wanted.isdisjoint(map(fold, row))]
    if naming:
        return max(naming, key=lambda at: (len(wanted & set(map(fold, rows[at]))), len(filled[at])))
    # A header names every column in use, but for the first, where an index goes unnamed.
    used = set().union(*filled[len(rows) // 2 :])
    needs = used - {min(used)} if len(used) > 1 else used
    whole = next((at for at, cells in enumerate(filled) if needs <= cells), 0)
    # A row above that one is the header after all if it, too, names most of the columns.
    return next(
        at for at, cells in enumerate(filled) if at == whole or len(cells) > max(2, len(used) * 0.7)
    )
