"""Labelling through a folder of sheets that a person fills in.

Each batch is a new file, and no file is ever written again, so typed labels cannot be overwritten.
A sheet names a row by a key made from its id or content. Spreadsheets leave such a key alone, where
they would turn the id 007 into 7, and it still finds the row after the pool is sorted or extended.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextbest.core.errors import ConflictError, InputError, show
from nextbest.core.files import PathLike, as_path
from nextbest.core.values import caseless, fold
from nextbest.coverage.labelling.engine import Labelling
from nextbest.coverage.labelling.features import from_table
from nextbest.tables import Table, read_table, unguarded, write_csv

KEY, SKIP = "nextbest key", "skip"

_SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_SHOWN = 60  # Columns copied to a sheet, text before numbers.
_WHOLE = re.compile(r"^(-?\d+)[.,]0$")  # As a spreadsheet may save the class 1.


class LabelFolder:
    """A pool, the labels in it and in the folder's sheets, and the `job` that they make.

    Args:
        target: The column of labels, which the pool may have or not. The default is "label".
        id: The pool's column of ids. The default is "id" if there is one.
        ignore: Columns to show but not to learn from.
        options: Passed on to `Labelling`.
    """

    def __init__(
        self,
        pool: Any,
        folder: PathLike,
        *,
        target: str = "label",
        id: str | None = None,
        ignore: Sequence[str] = (),
        **options: Any,
    ) -> None:
        self.folder, self._pool = as_path(folder), read_table(pool)
        own = self._pool.find(target)
        self._target, self._id = (
            own or target,
            self._pool.column(id) if id else self._pool.find("id"),
        )
        self._columns = [title for title in self._pool.columns if title not in (own, self._id)]
        ignored = set(map(self._pool.column, ignore))
        rows, self.unused = from_table(self._pool, [t for t in self._columns if t not in ignored])
        self._ids = self._read_ids()
        self._keys = self._make_keys()
        self.job = Labelling(rows, scale=False, **options)
        self._given: dict[int, tuple[str | None, str]] = {}  # row -> its label and where that is

        # The pool's own labels go in shuffled: sorted by class, half of them would mislead.
        labels = self._pool.texts(own) if own else []
        for row in np.random.default_rng(0).permutation(len(labels)).tolist():
            self._take(row, labels[row], self._pool.where(row))
        asked = {}
        for row, label, sheet, at in self._sheet_rows():
            self._take(row, label, sheet.where(at))
            asked[row] = sheet.source
        self._blank = {row: source for row, source in asked.items() if row not in self._given}

    @property
    def waiting(self) -> dict[str, int]:
        """How many rows of each sheet have no label yet."""
        return Counter(self._blank.values())

    def write_batch(self, size: int) -> Path | None:
        """Write the next sheet, if any row is left. Rows that wait are not asked again."""
        for row in self._blank:
            self.job.reserve(row)
        rows = [choice.action for choice in self.job.ask_batch(size)]
        if not rows:
            return None
        pool = self._pool.take(np.array(rows))
        flat = [title for title in self._columns if not pool.frame[title].dtype.is_nested()]
        shown = flat if len(flat) <= _SHOWN else sorted(flat, key=self._pool.is_numeric)[:_SHOWN]
        cells = map(pool.texts, shown)
        names = [self._name(row) for row in rows]
        keys = [self._keys[row] for row in rows]
        path = self._new_file()
        header = [self._target, self._id or "pool line", *shown, KEY]
        try:
            write_csv(path, header, zip([""] * len(rows), names, *cells, keys, strict=True))
        finally:
            if not path.stat().st_size:  # The write failed: give the name back.
                path.unlink()
        self._blank |= dict.fromkeys(rows, str(path))
        return path

    def write_predictions(self, path: PathLike) -> None:
        """Write a class for every row, and whether a person gave it."""
        target = as_path(path).resolve()
        if target.parent == self.folder.resolve():
            raise InputError(f"{path} would be read back as labels: put it outside {self.folder}")
        header = [self._id or "pool line", "prediction", "made by"]
        if target.is_file() and read_table(path).columns[1:] != header[1:]:
            raise InputError(f"{path} holds something other than predictions: name a new file")
        people = {row for row, (label, _) in self._given.items() if label is not None}
        self.job.predict()  # Refuses if there is no label.
        rows = enumerate(self.job.result().best)
        write_csv(
            path,
            header,
            ((self._name(r), label, "person" if r in people else "model") for r, label in rows),
        )

    def _name(self, row: int) -> str | int:
        return self._ids[row] if self._ids else int(self._pool.lines[row])

    def _read_ids(self) -> list[str]:
        ids: dict[str, int] = {}
        for row, id in enumerate(self._pool.texts(self._id) if self._id else []):
            if id is None or ids.setdefault(id, row) != row:
                cause = "is missing" if id is None else f"{show(id)} is used twice"
                raise InputError(f"{self._pool.where(row, self._id)}: the id {cause}")
        return list(ids)

    def _make_keys(self) -> list[str]:
        contents = [id.encode() for id in self._ids] or _contents(self._pool, self._columns)
        copies: Counter[bytes] = Counter()
        keys = []
        for content in contents:
            digest = hashlib.blake2b(content, digest_size=8).digest()
            copies[digest] += 1
            keys.append(f"k{digest.hex()}x{copies[digest]}")
        return keys

    def _sheets(self) -> list[Path]:
        files = self.folder.glob("[!.~]*")  # Spreadsheets keep lock files beside an open sheet.
        return sorted(file for file in files if file.suffix.lower() in _SHEETS)

    def _sheet_rows(self) -> Iterator[tuple[int, str | None, Table, int]]:
        by_key = {key: row for row, key in enumerate(self._keys)}
        by_id = {id: row for row, id in enumerate(self._ids)}
        for file in self._sheets():
            sheet = read_table(file, expect=(self._target, KEY, self._id or KEY))
            labels = sheet.texts(self._target)
            keys, ids = (
                sheet.texts(title) if title and sheet.find(title) else [None] * len(sheet)
                for title in (KEY, self._id)
            )
            for at, (label, key, id) in enumerate(zip(labels, keys, ids, strict=True)):
                row = by_key.get(key.lower()) if key else by_id.get(unguarded(id or ""))
                if row is not None:
                    yield row, label, sheet, at
                elif label is not None:
                    name = show(id or key) if id or key else f"with no {KEY!r}"
                    raise InputError(
                        f"{sheet.where(at)}: a label for an unknown row, {name}. If the pool was "
                        "edited, undo that or take this line out. No label was changed."
                    )

    def _take(self, row: int, typed: str | None, where: str) -> None:
        if typed is None:
            return
        label = None if fold(typed) == SKIP else _WHOLE.sub(r"\1", unguarded(typed))
        try:
            self.job.observe(row, label)
        except ConflictError:
            raise ConflictError(
                f"one row has two labels: see {self._given[row][1]} and {where}"
            ) from None
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        self._given.setdefault(row, (label, where))

    def _new_file(self) -> Path:
        """Claim the next name, so that a second run at the same moment cannot take it too."""
        found = (re.match(r"batch-(\d+)", file.name) for file in self._sheets())
        path = self.folder / f"batch-{max((int(m[1]) for m in found if m), default=0) + 1:03}.csv"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        return path


def _contents(pool: Table, columns: Sequence[str]) -> list[bytes]:
    """Each row in a form that ignores the order of columns and the spelling of numbers."""
    numbers, texts = [np.zeros((len(pool), 0))], [pl.Series([""] * len(pool))]
    for title in sorted(columns, key=caseless):
        if pool.frame[title].dtype.is_nested():
            numbers.append(np.array(pool.frame[title].to_list(), float))
        elif pool.is_numeric(title):
            numbers.append(np.nan_to_num(pool.numbers(title, blanks=True), nan=np.inf)[:, None])
        else:
            texts.append(pl.Series(pool.texts(title), dtype=pl.String).fill_null(""))
    words = zip(*(column.to_list() for column in texts), strict=True)
    rounded = (np.hstack(numbers) + 0.0).astype("<f4")
    rows = zip(rounded, words, strict=True)
    return [a.tobytes() + caseless("\0".join(b)).encode() for a, b in rows]
