"""The saved-file format: an uncompressed ZIP of JSON and `.npy` arrays.

`header.json` gives the format version and the kind of object. `state.json` is that kind's typed
state, in which an array is the number of its member, `arrays/N.npy`. Nothing in a file is run.
"""

import io
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self, TypeVar

import msgspec
import numpy as np

from nextbest.core.choice import to_plain
from nextbest.core.concurrency import Synchronized
from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike, read_bytes, replacing
from nextbest.core.limits import FILE_BYTES

FORMAT_VERSION = 3

S = TypeVar("S", bound="Saveable")
A = TypeVar("A", bound=np.ndarray)


class _Header(msgspec.Struct):
    format: str
    version: int
    kind: str


class Saveable(Synchronized, ABC):
    """Something that `save` writes and `nextbest.load` resumes exactly."""

    __slots__ = ()

    _kind: ClassVar[str]
    _state_type: ClassVar[type[msgspec.Struct]]

    @abstractmethod
    def _state(self) -> msgspec.Struct:
        """Everything needed to resume. JSON has no NaN or infinity: keep those in arrays."""

    @classmethod
    @abstractmethod
    def _restore(cls, state: Any, parts: Mapping[str, Any]) -> Self:
        """Rebuild from a state whose types are right but whose values may be anything.

        `parts` holds the caller's own objects, such as a method, which a file cannot hold.
        """

    def to_bytes(self) -> bytes:
        """The bytes that `save` writes. Equal states give equal bytes."""
        arrays: list[np.ndarray] = []

        def encode(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return to_plain(value)
            arrays.append(value)
            return len(arrays) - 1

        state = msgspec.json.encode(self._state(), enc_hook=encode)
        # Fail now, while the old file stands, on a state that would not open again.
        msgspec.json.decode(state, type=self._state_type, dec_hook=lambda _, at: arrays[at])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            header = _Header("nextbest", FORMAT_VERSION, self._kind)
            archive.writestr(zipfile.ZipInfo("header.json"), msgspec.json.encode(header))
            archive.writestr(zipfile.ZipInfo("state.json"), state)
            for at, array in enumerate(arrays):
                FILE_BYTES.check(buffer.tell() + array.nbytes, "the saved state")
                with archive.open(zipfile.ZipInfo(f"arrays/{at}.npy"), "w") as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        FILE_BYTES.check(buffer.tell(), "the saved state")
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        """Write the whole state to `path`, atomically."""
        data = self.to_bytes()
        with replacing(path) as file:
            file.write(data)

    @classmethod
    def from_bytes(cls, data: bytes, **parts: Any) -> Self:
        """Resume from `to_bytes`."""
        return Archive(data, "the data").restore(cls, parts)

    @classmethod
    def load(cls, path: PathLike, **parts: Any) -> Self:
        """Resume from a file, which must hold this kind of object."""
        return Archive(read_bytes(path), str(path)).restore(cls, parts)


class Archive:
    """An opened saved file whose header has been checked."""

    def __init__(self, data: bytes, source: str) -> None:
        self._source = source
        if not data.startswith(b"PK"):
            cause = "is not a file that nextbest saved" if len(data) > 1 else "is empty or cut off"
            raise InputError(f"{source} {cause}")
        with self._damage():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
            members = self._zip.infolist()
            if (
                "header.json" not in self._zip.namelist()
                or any(member.compress_type != zipfile.ZIP_STORED for member in members)
                or sum(member.file_size for member in members) > len(data)
            ):
                raise InputError("it is not a file that nextbest saved")
            header = msgspec.json.decode(self._zip.read("header.json"), type=_Header)
        if header.format != "nextbest" or not 1 <= header.version <= FORMAT_VERSION:
            raise InputError(
                f"{source} has format {show(header.format)} version {header.version}, and this "
                f"release reads up to version {FORMAT_VERSION}: upgrade nextbest"
            )
        self.kind = header.kind

    def restore(self, cls: type[S], parts: Mapping[str, Any]) -> S:
        """The object inside, as a `cls`."""
        if self.kind != cls._kind:
            raise InputError(f"{self._source} holds a {show(self.kind)}, not a {cls._kind!r}")
        unread = set(self._zip.namelist())

        def decode(_: type, at: Any) -> np.ndarray:
            member = f"arrays/{at}.npy"
            unread.remove(member)
            data = io.BytesIO(self._zip.read(member))
            return np.lib.format.read_array(data, allow_pickle=False)

        with self._damage():
            text = self._zip.read("state.json")
            state = msgspec.json.decode(text, type=cls._state_type, dec_hook=decode)
            return cls._restore(state, parts)

    @contextmanager
    def _damage(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"cannot open {self._source}: {error}") from error
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes.
            raise InputError(f"{self._source} is cut off or damaged ({error})") from error


def stored(
    field: str,
    array: A,
    dtype: type[np.generic],
    shape: tuple[int | None, ...],
    low: float = -np.inf,
    high: float = np.inf,
) -> A:
    """A loaded array that a kernel may trust. None in `shape` is any length; NaN never passes.

    Kernels do not check indices, so give the bounds of every array that holds them.
    """
    if (
        array.dtype != dtype
        or array.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True))
        or not array.flags.c_contiguous
        or (array.size and not (low <= array.min() and array.max() <= high))
    ):
        raise InputError(f"its {field} array is damaged")
    return array
