"""A table of likelihoods, and the view of it that a method scores."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextbest.core.kernels import Floats, Ints, Singles
from nextbest.diagnosis.entropy import fill_entropies, fill_information
from nextbest.diagnosis.regions import Regions

_LARGE = 100_000  # Past this many cells in play, the time goes on reading them.


def padded(count: int) -> int:
    """The next length that SIMD loops finish without a slow remainder."""
    return count + -count % 64


def _singles(by_outcome: Floats) -> Singles:
    """Causes x outcomes, without the values so small that arithmetic on them is slow."""
    rows = np.ascontiguousarray(by_outcome.astype(np.float32).T)
    rows[rows < 1e-20] = 0
    return rows


@dataclass(frozen=True, eq=False)
class Table:
    """It never changes, so every case shares it and the layouts that are made from it."""

    likelihood: Floats
    """outcomes x causes"""
    offsets: Ints
    """part t has the outcomes offsets[t]:offsets[t + 1]"""

    @cached_property
    def rows(self) -> Singles:
        """Causes x outcomes."""
        return _singles(self.likelihood)

    @cached_property
    def compact(self) -> Singles:
        """The layout that `entropy` describes."""
        firsts = self.offsets[:-1]
        others = np.delete(np.arange(len(self.likelihood)), firsts)
        rows = _singles(self.likelihood[np.concatenate([others, firsts])])
        fill_entropies(rows, self.offsets, np.empty(rows.shape[1], np.float32))
        return rows

    @cached_property
    def coarse(self) -> tuple[NDArray[np.uint16], float]:
        """`compact` in half the memory, and the value of its unit.

        Entropies are those of the rounded chances, rounded up, so rounding makes no gain.
        """
        parts = len(self.offsets) - 1
        unit = max(1.0, math.log(np.diff(self.offsets).max())) * 1.001 / 65535
        rows = np.rint(self.compact / np.float32(unit)) * np.float32(unit)
        fill_entropies(rows, self.offsets, np.empty(rows.shape[1], np.float32))
        rows /= np.float32(unit)
        rows[:, -parts:] += 0.499
        return np.rint(rows).astype(np.uint16), unit

    def revised(self, likelihood: Floats, causes: Ints) -> "Table":
        """The table for likelihoods that differ only in these causes."""
        table, changed = Table(likelihood, self.offsets), Table(likelihood[:, causes], self.offsets)
        if "compact" in vars(self):
            compact = vars(table)["compact"] = self.compact.copy()
            compact[causes] = changed.compact
        if "coarse" in vars(self):
            vars(table)["coarse"] = (self.coarse[0].copy(), self.coarse[1])
            table.coarse[0][causes] = changed.coarse[0]
        return table

    @cached_property
    def relative(self) -> Singles:
        """Like `rows`, but each chance is divided by that of the part's likeliest outcome."""
        peaks = np.maximum.reduceat(self.rows, self.offsets[:-1], axis=1)
        ratios: Singles = self.rows / np.repeat(peaks, np.diff(self.offsets), axis=1).clip(1e-20)
        return np.ascontiguousarray(ratios)

    @cached_property
    def noise_free(self) -> bool:
        """Whether each cause fixes every outcome."""
        return all(((row == 0) | (row == 1)).all() for row in self.likelihood)

    @cached_property
    def codes(self) -> NDArray[np.int16]:
        """Causes x parts: the likeliest outcome. Rows are padded with -1 to whole SIMD words."""
        blocks = np.split(self.likelihood, self.offsets[1:-1])
        codes = np.full((self.likelihood.shape[1], padded(len(blocks))), -1, np.int16)
        for part, block in enumerate(blocks):
            codes[:, part] = block.argmax(axis=0)
        return codes


@dataclass(eq=False)
class View:
    """The causes still in play, and the tests to score. Causes of one group are side by side.

    A multiple choice appears as one yes-or-no test for each of its options.
    """

    table: Table
    regions: Regions
    causes: Ints
    weights: Floats
    """one for each of `causes`; they sum to 1"""
    rows: Ints
    """where each of `causes` is in the table"""
    seen: tuple[int, ...] = ()
    """tests whose outcome is already in the weights, or will never be known"""
    lasting: bool = field(default=False, repr=False)
    """whether the table will be scored again"""
    subset: Ints | None = field(default=None, repr=False)
    whole: "View | None" = field(default=None, repr=False)
    """the view that this one narrows to a subset of the tests"""

    @property
    def tests(self) -> Ints:
        """The tests to score, in the order in which their gains are returned."""
        return np.arange(len(self.table.offsets) - 1) if self.subset is None else self.subset

    @cached_property
    def groups(self) -> Ints:
        """For each of `causes`, a number shared by those with the same right decisions."""
        return self.regions.group_of[self.causes]

    def likelihoods(self, test: int) -> Floats:
        """P(outcome | cause) as causes x outcomes."""
        start, stop = self.table.offsets[test : test + 2]
        return self.table.likelihood[start:stop, self.rows].T

    def columns(self) -> tuple[Ints, Ints]:
        """The table's outcomes for `tests`, and where each test's start among them."""
        tests, offsets = self.tests, self.table.offsets
        sizes = offsets[tests + 1] - offsets[tests]
        starts = np.cumsum(sizes) - sizes
        return np.repeat(offsets[tests] - starts, sizes) + np.arange(sizes.sum()), starts

    def information(self) -> Floats:
        """Two rows of nats: what each test tells about the group, and about the cause."""
        offsets, cells = self.table.offsets, len(self.rows) * len(self.table.likelihood)
        table, unit = (
            self.table.coarse if cells > _LARGE and self.lasting else (self.table.compact, 1.0)
        )
        scratch, gains = np.zeros((5, table.shape[1]), np.float32), np.empty((2, len(offsets) - 1))
        fill_information(table, unit, offsets, self.rows, self.weights, self.groups, scratch, gains)
        return gains
