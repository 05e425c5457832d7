"""Batch active learning as ask and tell."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name, Result, Status
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Floats, Singles
from nextbest.core.saving import stored
from nextbest.coverage import limits
from nextbest.coverage.labelling import features
from nextbest.coverage.labelling.methods import METHODS, Method
from nextbest.coverage.labelling.pool import Pool
from nextbest.coverage.labelling.settling import LEAST_EACH, LEAST_LABELS, recent_change
from nextbest.greedy.batch import Batch, Pick
from nextbest.greedy.items import Items
from nextbest.greedy.selector import Costs, Progress, Selector

Label = str | int | bool


class LabellingResult(Result, frozen=True, kw_only=True):
    """`best` has a class for every row: the label given, or else the prediction.

    "sure" means that predictions have settled, not that they are right.
    """

    counts: list[tuple[Label, int]]
    """how many labels each class has"""
    change: float | None
    """the share of the most affected class that the later half of the labels moved"""

    def __str__(self) -> str:
        counts = ", ".join(f"{label}: {count:,}" for label, count in self.counts)
        total = sum(count for _, count in self.counts)
        head = f"{total:,} labelled ({counts})." if total else "Nothing is labelled yet."
        if self.change is None:
            advice = (
                f"Judging progress takes {LEAST_LABELS} labels, in two or more classes of at "
                f"least {LEAST_EACH}."
            )
        else:
            advice = f"The later half of the labels moved up to {self.change:.1%} of a class."
        verdict = {
            "running": "Keep labelling.",
            "unsure": "The budget or the rows ran out before the predictions settled.",
            "sure": "More labels are unlikely to help this linear model much. That is no measure "
            "of its accuracy, and a class that was never labelled stays unfound.",
        }
        return f"{head} {advice} {verdict[self.status]}"


class _State(msgspec.Struct):
    rows: Singles
    mean: Floats
    spread: Floats
    ids: list[Name] | None
    classes: list[Label] | None
    method: str | None
    samples: int
    noise: float
    tolerance: float
    progress: Progress


class Labelling(Selector):
    """Picks the rows whose labels will teach a linear classifier the most.

    A choice's action is a row's id. Tell its class, or None to set the row aside. Labels that
    differ only in letter case or spacing are one class, in its first spelling.

    Args:
        pool: Rows x features of numbers, or a table (a path or a frame) whose columns are all
            features: numbers, categories or text.
        ids: A name for each row. The default is its position, from 0.
        classes: The labels allowed. The default is any.
        method: A name in `METHODS`, or your own `Method`.
        samples: How many separators to draw for each batch.
        noise: The assumed share of labels that the best separator gets wrong.
        tolerance: The `change` at or below which the status is "sure".
        scale: False leaves an array's columns as they are, in place of standardising them.
    """

    _kind = "labelling"
    _state_type = _State

    def __init__(
        self,
        pool: Any,
        *,
        ids: Sequence[Name] | None = None,
        classes: Sequence[Label] | None = None,
        method: str | Method = "auto",
        costs: Costs = None,
        budget: float | None = None,
        samples: int = 1_000,
        noise: float = 0.05,
        tolerance: float = 0.02,
        scale: bool = True,
        seed: int | None = 0,
    ) -> None:
        self._method = (
            method if hasattr(method, "picks") else values.pick("method", method, METHODS)
        )
        self._samples = values.whole("samples", samples, 10)
        limits.SEPARATORS.check(self._samples)
        self._noise = values.number("noise", noise, 0, 0.49)
        self._tolerance = values.number("tolerance", tolerance, 0, 1)
        self._allowed = None if classes is None else _classes(classes)
        if isinstance(pool, (str, PathLike, Mapping)) or hasattr(pool, "columns"):
            from nextbest.tables import read_table

            table = read_table(pool)
            pool, scale = features.from_table(table, table.columns)[0], False
        pool = features.matrix(pool)
        unscaled: tuple[Floats, Floats] = np.zeros(pool.shape[1]), np.ones(pool.shape[1])
        self._mean, self._spread = (
            features.scaling(pool) if values.flag("scale", scale) else unscaled
        )
        self._rows = features.scaled(pool, self._mean, self._spread)
        names = range(len(pool)) if ids is None else values.names("ids", ids)
        if len(names) != len(pool):
            raise InputError(f"there are {len(names):,} ids for {len(pool):,} rows")
        self._codes: dict[Label, int] = {}
        self._spellings = {_meaning(each): each for each in self._allowed or ()}
        self._view: Pool | None = None
        self._changes: dict[int, float | None] = {}
        super().__init__(Items("row", names), costs, budget, None, seed)

    def predict(self, rows: Any = None) -> list[Label]:
        """The classifier's class for each row of the pool, or of an array with the same columns."""
        if not self._codes:
            raise InputError("there is no label to predict from yet")
        scaled = self._rows
        if rows is not None:
            rows = features.matrix(rows)
            if rows.shape[1] != len(self._mean):
                raise InputError(f"rows must have {len(self._mean)} columns, not {rows.shape[1]}")
            scaled = features.scaled(rows, self._mean, self._spread)
        classes = list(self._codes)
        return [classes[at] for at in (scaled @ self._pool().weights.T).argmax(axis=1).tolist()]

    def result(self) -> LabellingResult:
        """A class for every row, and whether more labels still change them."""
        given = {row: label for row, label in self._observed.items() if label is not None}
        predicted = self.predict() if given else [None] * len(self._rows)
        return LabellingResult(
            status=self._status(),
            best=[given.get(row, label) for row, label in enumerate(predicted)],
            counts=Counter(given.values()).most_common(),
            change=self._change(),
        )

    def _change(self) -> float | None:
        if len(self._observed) not in self._changes:
            self._changes = {len(self._observed): recent_change(self._pool())}
        return self._changes[len(self._observed)]

    def _status(self) -> Status:
        change = self._change()
        return "sure" if change is not None and change <= self._tolerance else super()._status()

    def _pool(self) -> Pool:
        if self._view is None:
            given = [(k, self._codes[v]) for k, v in self._observed.items() if v is not None]
            rows, labels = np.array(given, np.int64).reshape(-1, 2).T.copy()
            seed = self._seed(len(self._observed))
            self._view = Pool(
                self._rows, rows, labels, self._samples, self._noise, seed, self._stream
            )
        return self._view

    def _picks(self, batch: Batch) -> Iterator[Pick]:
        method: Any = self._method
        for pick in method.picks(self._pool(), batch):
            row = values.whole("a method's pick", pick.item, 0, len(self._rows) - 1)
            if not batch.free[row]:
                raise InputError(f"the method picked row {row}, which is not free")
            yield pick._replace(item=row)

    def _outcome(self, outcome: Any) -> Label | None:
        if outcome is None:
            return None
        label = _label(outcome)
        if label not in self._codes and label not in (self._allowed or ()):
            label = self._spellings.get(_meaning(label), label)
        if self._allowed is not None and label not in self._allowed:
            raise unknown("class", label, self._allowed)
        limits.CLASSES.check(len(self._codes) + (label not in self._codes))
        return label

    def _learn(self, item: int, outcome: Label | None) -> None:
        self._view = None
        if outcome is not None:
            self._codes.setdefault(outcome, len(self._codes))
            self._spellings.setdefault(_meaning(outcome), outcome)

    def _state(self) -> _State:
        names = self._items.names
        return _State(
            np.ascontiguousarray(self._rows[:, :-1]),
            self._mean,
            self._spread,
            None if isinstance(names, range) else list(names),
            self._allowed,
            next((name for name, each in METHODS.items() if each is self._method), None),
            self._samples,
            self._noise,
            self._tolerance,
            self._progress(),
        )

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        method = parts.get("method", state.method)
        if method is None:
            raise InputError("it needs your method again: load(path, method=...)")
        job = cls(
            stored("rows", state.rows, np.float32, (None, None)),
            ids=state.ids,
            classes=state.classes,
            method=method,
            samples=state.samples,
            noise=state.noise,
            tolerance=state.tolerance,
            scale=False,
        )
        job._mean = stored("mean", state.mean, np.float64, job._mean.shape)
        job._spread = stored("spread", state.spread, np.float64, job._mean.shape, 5e-324)
        for _, label in state.progress.observed:  # Saved classes stay apart, however alike.
            if label is not None:
                job._codes.setdefault(_label(label), len(job._codes))
        job._resume(state.progress)
        return job


def _classes(classes: Any) -> list[Label]:
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list of labels, not {show(classes)}")
    return [_label(each) for each in classes]


def _meaning(label: Label) -> Label:
    return values.fold(label) if isinstance(label, str) else label


def _label(value: Any) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and not value.strip():
        raise InputError(f"a label must not be blank, like {show(value)}: None sets a row aside")
    whole = isinstance(value, float) and value.is_integer()
    return values.name("a label", int(value) if whole else value)
