"""A task's result as bytes that hold no code, and a folder of those that are finished."""

import hashlib
import io
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.files import replacing

_SUFFIX = ".piece"
_CHECKSUM = hashlib.sha256().digest_size


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise InputError(f"a task must return plain values and arrays, not {type(value).__name__}")
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(0, buffer.getvalue())


def _unpack_array(code: int, data: memoryview) -> Any:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def encode(result: Any) -> bytes:
    """MessagePack, with arrays as `.npy`."""
    return msgspec.msgpack.encode(result, enc_hook=_pack_array)


def decode(data: bytes) -> Any:
    """The result again. Tuples come back as lists, and reports as mappings."""
    return msgspec.msgpack.decode(data, ext_hook=_unpack_array)


@cache
def _code_digest() -> bytes:
    """Stands for all that a result depends on beside its arguments."""
    digest = hashlib.sha256(np.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _digest(value: Any) -> bytes:
    """Pickle only describes the value here, in order and with its types. Nothing is unpickled."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, protocol=5)
    pickler.fast = True  # Equal values then give equal bytes, whichever objects they share.
    try:
        pickler.dump(value)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"a run can be resumed only with plain settings and top-level functions ({error})"
        ) from error
    return hashlib.sha256(buffer.getbuffer()).digest()


class Pieces:
    """The finished results of one function. Each file is named for the code and the arguments."""

    def __init__(self, folder: Path, function: Any, tasks: list[Any]) -> None:
        common = _code_digest() + _digest(function)
        names = (hashlib.sha256(common + _digest(task)).hexdigest() for task in tasks)
        self._paths = [folder / f"{name}{_SUFFIX}" for name in names]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error

    def _checksum(self, at: int, data: bytes) -> bytes:
        return hashlib.sha256(self._paths[at].name.encode() + data).digest()

    def read(self, at: int) -> bytes | None:
        """A task's result, or None if it is missing or damaged."""
        try:
            content = self._paths[at].read_bytes()
        except OSError:
            return None
        data = content[_CHECKSUM:]
        return data if content[:_CHECKSUM] == self._checksum(at, data) else None

    def write(self, at: int, data: bytes) -> None:
        """Keep a task's result."""
        with replacing(self._paths[at]) as file:
            file.write(self._checksum(at, data) + data)


def discard(folder: Path) -> None:
    """Delete a folder's pieces, and the folder if nothing else is in it."""
    for path in folder.glob(f"*{_SUFFIX}"):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
