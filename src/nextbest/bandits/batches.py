"""Many requests in one block of bytes, and what was logged about them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Self

import numpy as np

from nextbest.bandits.feature_schema import FeatureSchema
from nextbest.bandits.hashing import BAD, locate
from nextbest.bandits.limits import FEATURES
from nextbest.bandits.packing import Request, encode, pack, refuse
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints

Where = Callable[[int], str]
Converter = Callable[[bytes], bytes]


def row_number(row: int) -> str:
    """The place of a row in a caller's own sequence."""
    return f"row {row} (counting from 0)"


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put a place in front of any input error."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


@dataclass(frozen=True)
class Batch:
    """Each row of `spans` is where a context starts and ends in `data`, then its menu."""

    data: bytes
    spans: Ints
    schema: FeatureSchema | None = None
    """the schema by which the rows were already converted"""

    def __len__(self) -> int:
        return len(self.spans)

    def request(self, row: int) -> Request:
        """One row on its own."""
        start, end, menu_start, menu_end = self.spans[row].tolist()
        return Request(self.data[start:end], self.data[menu_start:menu_end])

    def validate(self, where: Where) -> None:
        """Raise `InputError`, naming the row, unless kernels can read every request."""
        self.locate_picks(np.zeros(len(self), np.int64), where, check_contexts=True)

    def locate_picks(self, picks: Ints, where: Where, *, check_contexts: bool) -> Ints:
        """Return `Logged.found` for a candidate index in each row, after validating the rows."""
        found, row = locate(self.data, self.spans, picks, check_contexts)
        if row != BAD:
            with naming(where(row)):
                request = self.request(row)
                pack(request.context, request.actions)
                raise InputError("the action is not one of the candidates")
        return found

    def rewrite(self, convert_context: Converter | None, convert_menu: Converter) -> Self:
        """Return an unvalidated batch with each context and each distinct menu converted."""
        spans, chunks, size = self.spans.copy(), [self.data], len(self.data)
        for column, convert in ((0, convert_context), (2, convert_menu)):
            if convert is None:
                continue
            _, rows, inverse = np.unique(spans[:, column], return_index=True, return_inverse=True)
            distinct_spans = spans[rows, column : column + 2]
            for index, (start, end) in enumerate(distinct_spans.tolist()):
                original = self.data[start:end]
                if (converted := convert(original)) != original:
                    chunks.append(converted)
                    distinct_spans[index] = size, size + len(converted)
                    size += len(converted)
            spans[:, column : column + 2] = distinct_spans[inverse]
        if len(chunks) == 1:
            return self
        return replace(self, data=b"".join(chunks), spans=spans)

    def apply_schema(self, schema: FeatureSchema | None, where: Where = row_number) -> Self:
        """Return the batch with its features converted to the types of `schema`."""
        if schema is None or (self.schema is not None and self.schema.includes(schema)):
            return self
        batch = self.rewrite(schema.convert_context, schema.convert_menu)
        if batch is not self:
            batch.validate(where)
        return replace(batch, schema=schema)

    @classmethod
    def alone(cls, request: Request) -> Self:
        """A batch of one."""
        cut, data = len(request.packed_context), request.packed_context + request.packed_menu
        return cls(data, np.array([[0, cut, cut, len(data)]]))

    @classmethod
    def of(cls, requests: Iterable[Request]) -> Self:
        """Join checked requests."""
        listed = list(requests)
        contexts = [request.packed_context for request in listed]
        return cls.join(contexts, [request.packed_menu for request in listed])

    @classmethod
    def join(cls, contexts: Sequence[bytes], menus: Sequence[bytes]) -> Self:
        """Join each row's packed context and packed menu. Equal menus are kept once."""
        indices = dict(zip(dict.fromkeys(menus), count()))
        chunks = [*contexts, *indices]
        offsets = np.cumsum(np.fromiter(chain([0], map(len, chunks)), np.int64))
        rows = np.arange(len(contexts))
        menu_rows = len(rows) + np.fromiter(map(indices.__getitem__, menus), np.int64)
        spans = offsets[np.column_stack([rows, rows + 1, menu_rows, menu_rows + 1])]
        return cls(b"".join(chunks), spans)

    @classmethod
    def with_menu(cls, contexts: Any, ends: Ints, actions: Any) -> Self:
        """Checked contexts that lie end to end in a buffer, all with the same candidates."""
        menu, size = pack(None, actions).packed_menu, memoryview(contexts).nbytes
        spans = np.empty((len(ends), 4), np.int64)
        spans[:1, 0], spans[1:, 0], spans[:, 1] = 0, ends[:-1], ends
        spans[:, 2], spans[:, 3] = size, size + len(menu)
        return cls(b"".join((contexts, menu)), spans)


def _pack_matrix(matrix: Floats, actions: Any, where: Where) -> Batch:
    """Rows of numbers have one layout, so NumPy can pack them all at once."""
    rows, width = matrix.shape
    FEATURES.check(width, "contexts")
    if not np.isfinite(matrix).all():
        row = int(np.isfinite(matrix).all(axis=1).argmin())
        with naming(where(row)):
            refuse(matrix[row])
    template = encode([0.0] * width)
    packed = np.frombuffer(bytearray(template) * rows, np.uint8)
    if rows:
        first = len(template) - 9 * width + 1
        np.ndarray(matrix.shape, ">f8", packed.data, first, (len(template), 9))[:] = matrix
    return Batch.with_menu(packed, np.arange(1, rows + 1) * len(template), actions)


def pack_many(contexts: Any, actions: Any, where: Where = row_number) -> Batch:
    """A checked batch from a matrix, a frame or a sequence of contexts."""
    if isinstance(contexts, np.ndarray) and contexts.dtype.kind in "biuf" and contexts.ndim == 2:
        if contexts.shape[1]:
            return _pack_matrix(contexts, actions, where)
    elif hasattr(contexts, "columns"):
        from nextbest.bandits.frames import Columns
        from nextbest.tables import read_table

        table = read_table(contexts)
        return Columns(table.columns).pack(table, actions)
    if isinstance(contexts, (str, bytes, dict)) or not np.iterable(contexts):
        raise InputError(f"contexts must be a list, a matrix or a frame, not {show(contexts)}")
    packed = []
    for row, context in enumerate(contexts):
        try:
            packed.append(pack(context, [0]).packed_context)
        except InputError:
            with naming(where(row)):
                raise
    ends = np.cumsum(list(map(len, packed)), dtype=np.int64)
    return Batch.with_menu(b"".join(packed), ends, actions)


@dataclass(frozen=True)
class Logged:
    """Requests, each with the candidate that was shown, its probability and its reward."""

    batch: Batch
    picks: Ints
    """the place of the shown candidate in its menu"""
    probabilities: Floats
    rewards: Floats
    found: Ints
    """the shown candidate's key, where it stands in the bytes, and the number of candidates"""
    where: Where
    floors: Floats | None = None
    """the least probability that any candidate had, where the log says"""
    kept: Floats | None = None
    """the chance that the event was logged at all, where the log says"""
    timestamps: Floats | None = None
    """the time of each ask, or NaN, where the log says"""
    revisions: Ints | None = None
    """shape (rows, 3): the status, fingerprint and recording of rows that may be revised"""
    has_probabilities: bool = True
    """False if the log has none, so that `probabilities` are those of uniform choice"""
    max_slate_size: int = 1
    """the most rows that belong to one ask"""

    @classmethod
    def build(
        cls,
        batch: Batch,
        picks: Ints,
        probabilities: Floats | None,
        rewards: Floats,
        where: Where = row_number,
        floors: Floats | None = None,
        *,
        check_contexts: bool = False,
    ) -> Self:
        """Check the rows. An error names the first bad one. No probabilities means uniform ones."""
        checked = np.ones(len(batch)) if probabilities is None else probabilities
        if not len(batch) == len(picks) == len(checked) == len(rewards):
            raise InputError("contexts, actions, rewards and probabilities differ in length")
        for column, good, rule in (
            (
                checked,
                (checked >= 1e-100) & (checked <= 1),
                "probability must be above 0 and at most 1",
            ),
            (rewards, np.isfinite(rewards), "reward must be a finite number"),
        ):
            if not good.all():
                row = int(good.argmin())
                raise InputError(f"{where(row)}: the {rule}, not {column[row]:.15g}")
        found = batch.locate_picks(picks, where, check_contexts=check_contexts)
        if probabilities is None:
            logged = cls(batch, picks, 1 / found[:, 2], rewards, found, where, floors)
            return replace(logged, has_probabilities=False)
        return cls(batch, picks, probabilities, rewards, found, where, floors)

    @classmethod
    def of_arrays(
        cls, contexts: Any, menu: Any, shown: Any, rewards: Any, probabilities: Any
    ) -> Self:
        """From a caller's columns and one menu. Without probabilities, choices were uniform."""
        batch = pack_many(contexts, menu)
        if probabilities is None:
            probabilities = np.full(len(batch), 1 / len(menu))
        columns = numbers("probabilities", probabilities), numbers("rewards", rewards)
        return cls.build(batch, places(shown, list(menu)), *columns)

    def __len__(self) -> int:
        return len(self.picks)

    def action(self, row: int) -> Name:
        """The name of the shown candidate."""
        return list(self.batch.request(row).actions)[int(self.picks[row])]

    def take(self, rows: Any) -> Self:
        """The rows in a slice or at these positions."""
        return replace(
            self,
            batch=replace(self.batch, spans=self.batch.spans[rows]),
            picks=self.picks[rows],
            probabilities=self.probabilities[rows],
            rewards=self.rewards[rows],
            found=self.found[rows],
            where=lambda row: self.where(int(np.arange(len(self))[rows][row])),
            floors=None if self.floors is None else self.floors[rows],
            kept=None if self.kept is None else self.kept[rows],
            timestamps=None if self.timestamps is None else self.timestamps[rows],
            revisions=None if self.revisions is None else self.revisions[rows],
        )

    def replace_batch(self, batch: Batch) -> Self:
        """Return the same events with rewritten requests, whose candidates keep their order."""
        if batch.data is self.batch.data:
            return self if batch is self.batch else replace(self, batch=batch)
        found = batch.locate_picks(self.picks, self.where, check_contexts=False)
        return replace(self, batch=batch, found=found)

    def apply_schema(self, schema: FeatureSchema | None) -> Self:
        """Return the events with their features converted to the types of `schema`."""
        return self.replace_batch(self.batch.apply_schema(schema, self.where))

    def scaled(self, low: float, high: float) -> Self:
        """With rewards from 0 to 1. One outside the range is an error."""
        if len(self) and not low <= self.rewards.min() <= self.rewards.max() <= high:
            row = int(((self.rewards < low) | (self.rewards > high)).argmax())
            raise InputError(
                f"{self.where(row)}: the reward {self.rewards[row]:.15g} is outside the reward "
                f"range, {low:.15g} to {high:.15g}"
            )
        return (
            self
            if (low, high) == (0, 1)
            else replace(self, rewards=(self.rewards - low) / (high - low))
        )


def numbers(field: str, column: Any) -> Floats:
    """A caller's sequence of numbers as an array."""
    try:
        array = np.asarray(column)
    except ValueError:
        array = np.empty(())
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"{field} must be a list of numbers, not {show(column)}")
    return np.ascontiguousarray(array, np.float64)


def places(shown: Any, names: Sequence[Name]) -> Ints:
    """The place of each shown action among `names`, or -1."""
    if isinstance(shown, (str, bytes)) or not np.iterable(shown):
        raise InputError(f"actions must be a list of names, not {show(shown)}")
    place = {str(name): at for at, name in enumerate(names)}
    if isinstance(shown, np.ndarray) and shown.ndim == 1 and shown.dtype.kind in "iu":
        low, high = int(shown.min(initial=0)), int(shown.max(initial=0))
        if high - low < len(shown):
            lookup = np.array([place.get(str(name), -1) for name in range(low, high + 1)])
            return lookup[shown.astype(np.int64) - low]
    return np.array([place.get(str(name), -1) for name in shown], np.int64)
