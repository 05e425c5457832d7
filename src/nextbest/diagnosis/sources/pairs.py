"""Pairwise comparisons: Bradley and Terry, "Rank analysis of incomplete block designs".

The cause is the item that a person has in mind. Of two items they tend to pick the nearer to it.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints, Singles, bare_kernel, kernel
from nextbest.core.saving import stored
from nextbest.diagnosis.answers import Label, Names, Test
from nextbest.diagnosis.belief import Belief
from nextbest.diagnosis.entropy import NOISE, add_surprise
from nextbest.diagnosis.limits import ITEMS
from nextbest.diagnosis.questionnaire import Generated, Questionnaire
from nextbest.diagnosis.regions import Regions, distances
from nextbest.diagnosis.sources.computed import Blockwise

_SPAN = 80.0  # Single precision holds exp(x) for x within this of 0.
_WORD = 16
_BLOCK = 32  # Items whose rows stay in cache together.
# -log(1 - m) / m for m from 0 to 1/2, to within 3e-6.
_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(lambda m: -np.log1p(-m) / m, 6, (0, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


class Pairs(Blockwise, frozen=True, dict=True, tag="pairs"):
    """Test number b (b - 1) / 2 + a compares the items a < b, unless `chosen` lists the pairs."""

    names: tuple[Label, ...]
    points: Floats
    sharpness: float
    chosen: Ints | None

    @cached_property
    def appeal(self) -> Floats:
        """Items x causes, in log-odds."""
        apart = distances(self.points, self.points)
        return np.multiply(apart, -self.sharpness, out=apart)

    @cached_property
    def _middles(self) -> Floats:
        """By cause: halfway between the most and the least appeal."""
        middles: Floats = self.appeal.min(axis=0) / 2
        return middles

    def size(self) -> int:
        return math.comb(len(self.names), 2) if self.chosen is None else len(self.chosen)

    def items(self, start: int, stop: int) -> tuple[Ints, Ints]:
        """The two items of each of these tests."""
        if self.chosen is not None:
            return self.chosen[start:stop, 0], self.chosen[start:stop, 1]
        tests = np.arange(start, stop)
        second = ((1 + np.sqrt(1 + 8 * tests)) // 2).astype(np.int64)
        return tests - second * (second - 1) // 2, second

    def block(self, causes: Ints, start: int, stop: int) -> Floats:
        first, second = (self.appeal[np.ix_(each, causes)].T for each in self.items(start, stop))
        odds = np.exp((first - second).clip(-300, 300))
        return np.stack([odds / (1 + odds), 1 / (1 + odds)], axis=2)

    def information(self, belief: Belief) -> Floats:
        causes, weights = belief.in_play()
        middles = self._middles[causes]
        if self.chosen is not None or middles.min() < -_SPAN:
            return super().information(belief)
        groups = belief.regions.group_of[causes]
        ends = np.append(np.flatnonzero(np.diff(groups)) + 1, len(causes))
        ends = ends if belief.regions.grouped else ends[-1:]
        masses = np.add.reduceat(weights, np.append(0, ends[:-1]))
        # Each group is padded with causes of no weight to whole SIMD words.
        sizes = np.diff(ends, prepend=0)
        pads = -sizes % (_WORD if len(sizes) > 1 else 4 * _WORD)
        places = np.arange(len(causes)) + np.repeat(pads.cumsum() - pads, sizes)
        items, width = len(self.names), len(causes) + pads.sum()
        logs, odds, shares = (_aligned(rows, width) for rows in (items, items, 1))
        _gather(self.appeal, causes, middles, places, logs)
        shares[0, places], gains = weights, np.empty((1 + belief.regions.grouped, self.size()))
        tables = (logs, np.exp(logs, out=odds), shares[0])
        _fill_pairs(*tables, ends + pads.cumsum(), masses, _aligned(6, _BLOCK), gains)
        return np.broadcast_to(gains, (2, self.size()))

    def restored(
        self, listed: Questionnaire, regions: Regions, parts: Mapping[str, Any]
    ) -> Questionnaire:
        ITEMS.check(len(self.names))
        stored("prior", self.counts, np.float64, (len(self.names),))
        stored("points", self.points, np.float64, (len(self.names), None), -1e100, 1e100)
        if self.chosen is not None:
            stored("pairs", self.chosen, np.int64, (None, 2), 0, len(self.names) - 1)
        super().restored(listed, regions, parts)
        return Comparisons(self)


def _aligned(rows: int, columns: int) -> Singles:
    """Zeros that start on a cache line."""
    space = np.zeros(rows * columns + _WORD, np.float32)
    start = -space.ctypes.data // 4 % _WORD
    return space[start : start + rows * columns].reshape(rows, columns)


@kernel
def _gather(appeal: Floats, causes: Ints, middles: Floats, places: Ints, logs: Singles) -> None:
    for item in range(len(logs)):
        for at in range(len(causes)):
            logs[item, places[at]] = appeal[item, causes[at]] - middles[at]


@bare_kernel
def _compare(
    log_a: Singles, log_b: Singles, a: Singles, b: Singles, weights: Singles
) -> tuple[np.float32, np.float32]:
    """Weighted sums of the chance that a is picked, and of that pick's entropy."""
    chance = entropy = np.float32(0)
    c0, c1, c2, c3, c4, c5, c6 = _SERIES
    for at in range(len(weights)):
        share = a[at] / (a[at] + b[at])
        m = min(share, np.float32(1) - share)
        series = c0 + m * (c1 + m * (c2 + m * (c3 + m * (c4 + m * (c5 + m * c6)))))
        chance += weights[at] * share
        entropy += weights[at] * m * (series + abs(log_a[at] - log_b[at]))
    return chance, entropy


@bare_kernel
def _add_entropy(picked: Singles, mass: float, rest: Singles, total: Singles) -> None:
    for at in range(len(picked)):
        rest[at] = max(np.float32(mass) - picked[at], np.float32(0))
    add_surprise(picked, mass, total)
    add_surprise(rest, mass, total)


@bare_kernel
def _fill_pairs(
    logs: Singles,
    odds: Singles,
    weights: Singles,
    ends: Ints,
    masses: Floats,
    scratch: Singles,
    gains: Floats,
) -> None:
    """The last row of gains is about the cause. If there are two, the first is about the group."""
    picked, rest, chance = scratch[0], scratch[1], scratch[2]
    noise, within, whole = scratch[3], scratch[4], scratch[5]
    for block in range(0, len(logs), _BLOCK):
        for b in range(block + 1, len(logs)):
            count, start = min(_BLOCK, b - block), 0
            for at in range(_BLOCK):
                picked[at] = chance[at] = noise[at] = within[at] = whole[at] = 0.0
            for group in range(len(ends)):
                span = slice(start, ends[group])
                for at in range(count):
                    a = block + at
                    picked[at], entropy = _compare(
                        logs[a][span], logs[b][span], odds[a][span], odds[b][span], weights[span]
                    )
                    chance[at] += picked[at]
                    noise[at] += entropy
                start = ends[group]
                _add_entropy(picked, masses[group], rest, within)
            _add_entropy(chance, 1.0, rest, whole)
            for at in range(count):
                test = b * (b - 1) // 2 + block + at
                about_group, about_cause = whole[at] - within[at], whole[at] - noise[at]
                gains[0, test] = about_group if about_group > NOISE else 0.0
                gains[-1, test] = about_cause if about_cause > NOISE else 0.0


def read_pair(pair: Any, items: Names) -> tuple[int, int]:
    """Two different items' positions, the lower first."""
    if not isinstance(pair, (list, tuple, np.ndarray)) or len(pair) != 2:
        raise InputError(f"a comparison is a pair of items, not {show(pair)}")
    first, second = sorted(map(items.index, pair))
    if first == second:
        raise InputError(f"{show(pair)} compares an item with itself")
    return first, second


class Comparisons(Generated):
    """A test's name, and its options, are its two items."""

    def __init__(self, source: Pairs) -> None:
        super().__init__(source.size())
        self._source, self._items = source, Names("item", source.names)

    def make(self, at: int) -> Test:
        pair = tuple(self._source.names[each[0]] for each in self._source.items(at, at + 1))
        return Test(pair, pair, f"Which do you prefer: {pair[0]} or {pair[1]}?")

    def place(self, name: object) -> int:
        first, second = read_pair(name, self._items)
        if self._source.chosen is None:
            return second * (second - 1) // 2 + first
        matches = (self._source.chosen == (first, second)).all(axis=1)
        if not matches.any():
            raise InputError(f"{show(name)} is not one of the model's pairs")
        return int(matches.argmax())
