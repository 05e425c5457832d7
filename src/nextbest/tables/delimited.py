"""CSV, TSV and their kin."""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextbest.core.errors import InputError
from nextbest.tables.grid import Bulk, Row

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 4_000
_DECLARED = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's first line


class Records:
    """Each record with the number of its first line: one by one, or in bulk where it is regular."""

    def __init__(self, blocks: Iterable[bytes], source: str, separator: str | None) -> None:
        """`blocks` are whole lines of UTF-8."""
        self._blocks, self._source, self._in_bulk = iter(blocks), source, 0
        self._ahead = deque[bytes]()
        head = list(islice(self._lines(), _SAMPLE_LINES))
        if head and (declared := _DECLARED.fullmatch(head[0])):
            separator, head[0] = separator or declared[1], "\n"
        self._separator = separator or _sniff(head)
        self._ahead.extendleft(line.encode() for line in reversed(head))
        self._reader = csv.reader(
            self._lines(), delimiter=self._separator, skipinitialspace=True, strict=True
        )

    def _lines(self) -> Iterator[str]:
        ahead = self._ahead
        while True:
            while ahead:
                yield ahead.popleft().decode()
            if not (block := next(self._blocks, b"")):
                return
            ahead.extend(block.splitlines(keepends=True))

    def __iter__(self) -> Iterator[Row]:
        reader = self._reader
        while True:
            line = reader.line_num + self._in_bulk + 1
            try:
                yield line, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                raise InputError(
                    f"{self._source}, line {line}: a quote is misplaced or never closed, or a "
                    f"field is too long ({error})"
                ) from error

    def bulk(self, width: int) -> Bulk | None:
        """The next lines, if each is empty or is one record of `width` fields."""
        ahead, mark = self._ahead, self._separator
        if mark not in _SEPARATORS:
            return None
        block = b"".join(ahead) or next(self._blocks, b"")
        frame = _regular(block, mark, width) if block else None
        if frame is None:
            if not ahead:
                ahead.extend(block.splitlines(keepends=True))
            return None
        first = self._reader.line_num + self._in_bulk + 1
        self._in_bulk += len(frame)
        ahead.clear()

        def may_hold(text: str) -> bool:
            if text in ("", mark):
                return b'"' in block
            return text not in "\r\n" and text.encode()[-1] in block

        return Bulk(first, frame, may_hold)


def _regular(block: bytes, mark: str, width: int) -> pl.DataFrame | None:
    """A row for each line, unless polars, which is lenient, might differ from the csv module."""
    block = block if block.endswith(b"\n") else block + b"\n"
    codes = np.frombuffer(block, np.uint8)

    def places(character: bytes) -> NDArray[np.intp]:
        return np.flatnonzero(codes == character[0]) if character in block else np.empty(0, np.intp)

    def count(character: str) -> int:  # In parts that stay in the processor's cache.
        parts = (codes[start : start + 2**18] for start in range(0, len(codes), 2**18))
        return sum(int(np.count_nonzero(part == ord(character))) for part in parts)

    quotes = places(b'"')
    beside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    if len(quotes) % 2 or beside.tobytes().translate(None, f'{mark}"\r\n'.encode()):
        return None
    if (codes[places(b"\r") + 1] != ord("\n")).any():
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = pl.read_csv(block, has_header=False, separator=mark, schema=schema)
    except (pl.exceptions.PolarsError, OSError):  # A line is too long, or starts as zlib does.
        return None
    if len(frame) != count("\n"):
        return None
    if frame.to_series(-1).has_nulls():  # Polars fills a short line with them.
        before = np.searchsorted(places(mark.encode()), quotes) if len(quotes) else quotes
        quoted, ends = (before[1::2] - before[::2]).sum(), places(b"\n")
        filled = np.diff(ends, prepend=-1) > 1 + (codes[ends - 1] == ord("\r"))
        if count(mark) - quoted != (width - 1) * np.count_nonzero(filled):
            return None
    return frame


def _sniff(head: list[str]) -> str:
    present = [each for each in _SEPARATORS if any(each in line for line in head)]
    if len(present) < 2:
        return present[0] if present else ","
    from clevercsv import Detector

    # The sniffer is slow, so it sees only the last few lines, which are past any title.
    size = max(len(line) for line in head)
    sample = "".join(head[-max(2, _SAMPLE_CHARACTERS // size) :])[: 25 * _SAMPLE_CHARACTERS]
    with warnings.catch_warnings(action="ignore"):  # It refuses NUL, which the reader takes.
        dialect = Detector().detect(sample.replace("\0", ""), delimiters=present)
    return (dialect.delimiter if dialect else None) or present[0]
