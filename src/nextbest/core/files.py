"""Reading and writing files, with errors that name them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nextbest.core.errors import InputError, show
from nextbest.core.limits import FILE_BYTES

PathLike = str | os.PathLike[str]


def as_path(path: object) -> Path:
    """A caller's path, with `~` expanded."""
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise InputError(f"expected the path of a file, not {show(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's version raises on "~name")


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for reading."""
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with file:
        yield file


def read_all(file: BinaryIO, source: str) -> bytes:
    """The rest of a stream, within the size limit."""
    blocks, size = [], 0
    while block := file.read(2**24):
        blocks.append(block)
        size += len(block)
        FILE_BYTES.check(size, source)
    return b"".join(blocks)


def read_bytes(path: PathLike) -> bytes:
    """A whole file, within the size limit."""
    with reading(path) as file:
        FILE_BYTES.check(size := os.fstat(file.fileno()).st_size, str(path))
        return file.read(size) if size else read_all(file, str(path))  # A pipe has no size.


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file atomically: a failure or a crash leaves the old one whole."""
    target = as_path(path)
    try:
        if target.exists() and not target.is_file():  # A pipe or device must not be replaced.
            with target.open("wb") as file:
                yield file
        else:
            yield from _replace(target.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _replace(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".nextbest-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # Not every platform can sync a folder.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
