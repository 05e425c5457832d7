"""Files as text, gzipped or not."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO, cast

from nextbest.core.errors import InputError
from nextbest.core.files import PathLike, as_path, read_all, read_bytes, reading
from nextbest.core.limits import FILE_BYTES
from nextbest.tables.limits import LINE_LENGTH

_BLOCK = 2**23
# What editors and spreadsheets write. Rarer encodings would win wrongly on short files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030"),
)


def extension(path: PathLike) -> str:
    """The file's kind, such as ".csv", whatever its letter case and with any ".gz" set aside."""
    return as_path(as_path(path).name.lower().removesuffix(".gz")).suffix


def is_packed(path: PathLike) -> bool:
    """Whether a file's name says that it is gzipped."""
    return as_path(path).suffix.lower() == ".gz"


@contextmanager
def _unpacked(path: PathLike) -> Iterator[BinaryIO]:
    with reading(path) as file:
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_packed(path) else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is cut off or is not gzip ({error})") from error


def read_unpacked(path: PathLike) -> bytes:
    """A whole file, with any gzip undone."""
    if not is_packed(path):
        return read_bytes(path)
    with _unpacked(path) as file:
        return read_all(file, str(path))


def _decoded(data: bytes, path: PathLike) -> str:
    from chardet import detect

    found = detect(data, max_bytes=max(len(data), 1), include_encodings=_ENCODINGS)
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not readable text: save it as UTF-8") from error


def read_text(path: PathLike) -> str:
    """A whole file as text, in whichever encoding it was saved."""
    return _decoded(read_unpacked(path), path)


def read_blocks(path: PathLike) -> Iterator[bytes]:
    """A whole file in any encoding, as blocks of whole lines in UTF-8."""
    with _unpacked(path) as file:
        if (
            is_packed(path) or not as_path(path).is_file()
        ):  # Its size must be known before any work.
            file = io.BytesIO(read_all(file, str(path)))
        FILE_BYTES.check(file.seek(0, io.SEEK_END), str(path))
        file.seek(0)
        for block in _blocks(file):
            if block.isascii() and b"\0" not in block:  # It is the same in each encoding.
                yield block
            else:
                yield from _blocks(io.BytesIO(_decoded(block + file.read(), path).encode()))


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    size = _BLOCK // 8  # The first is split into lines, to find the header.
    while True:
        start = file.tell()
        file.seek(start + size)
        size += len(file.readline())
        file.seek(start)
        if not (block := file.read(size)):
            return
        yield block
        size = _BLOCK


def stream_blocks(path: PathLike) -> Iterator[bytes]:
    """A UTF-8 file of any size, as blocks of whole lines."""
    with _streaming(path) as text:
        while start := text.read(_BLOCK):
            rest = text.readline(LINE_LENGTH.most + 1)
            begun = len(start) - 1 - max(start.rfind("\n"), start.rfind("\r"))
            LINE_LENGTH.check(begun + len(rest), str(path))
            yield (start + rest).encode()


def stream_lines(path: PathLike) -> Iterator[str]:
    """The lines of a UTF-8 file of any size, with their line ends."""
    with _streaming(path) as text:
        while line := text.readline(LINE_LENGTH.most + 1):
            if len(line) > LINE_LENGTH.most:
                LINE_LENGTH.check(len(line), str(path))
            yield line


@contextmanager
def _streaming(path: PathLike) -> Iterator[TextIO]:
    with _unpacked(path) as file:
        try:
            yield io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
