"""DiRECt: Chen and others, "Submodular surrogates for value of information".

Regions that do not overlap share a colour. Each colour is an EC2 problem whose classes are its
regions and every group outside them, and solving any one problem settles the decision.

A colour's edges are all pairs of groups, less the pairs within its regions, and a set's pairs weigh
(sum of masses)^2 - (sum of squared masses). Columns run outcome by outcome, then test by test.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints, bare_kernel
from nextbest.diagnosis.limits import TABLE_CELLS
from nextbest.diagnosis.methods.enumeration import NoiseFree
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.table import View, padded

_ROUNDING = 1e-14
# Single precision will do among this many causes, while each colour keeps this share of the pairs.
_MANY, _AMPLE = 200, 1e-2


@lru_cache(maxsize=4)
def colours(regions: Regions) -> Ints:
    """A colour for each region, by Welsh and Powell's greedy rule."""
    from scipy.sparse import csr_array

    shape = (len(regions.starts) - 1, len(regions.names))
    inside = csr_array(
        (np.ones(len(regions.members), bool), regions.members, regions.starts), shape
    )
    meets = (inside.T @ inside).tocsr()
    colour = np.full(len(regions.names), -1)
    for region in np.argsort(-np.diff(meets.indptr), kind="stable"):
        taken = colour[meets.indices[meets.indptr[region] : meets.indptr[region + 1]]]
        colour[region] = np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    return colour


@bare_kernel
def _add_regions(groups: Ints, masses: Floats, starts: Ints, members: Ints, sums: Floats) -> None:
    """For each region: its groups, their masses and their squared masses."""
    for at in range(len(groups)):
        mass = masses[at]
        for member in members[starts[groups[at]] : starts[groups[at] + 1]]:
            region = np.uint64(member)  # Unsigned: no check for negative indices.
            sums[region, 0] += 1
            sums[region, 1] += mass
            sums[region, 2] += mass * mass


@bare_kernel
def _list_groups(groups: Ints, starts: Ints, members: Ints, ends: Ints, lists: Codes) -> None:
    """Fill each region's list backwards from its end, which leaves `ends` at the starts."""
    for at in range(len(groups) - 1, -1, -1):
        for member in members[starts[groups[at]] : starts[groups[at] + 1]]:
            place = ends[np.uint64(member)] - 1
            ends[np.uint64(member)], lists[np.uint64(place)] = place, at


class _Graphs:
    """The groups that are left, those with a single cause first, and each colour's edge weight."""

    def __init__(self, view: View) -> None:
        regions, self.colour = view.regions, colours(view.regions)
        firsts = np.flatnonzero(np.diff(view.groups, prepend=-1))
        sizes = np.diff(firsts, append=len(view.rows))
        order = np.argsort(sizes > 1, kind="stable")
        self.firsts, self.sizes = firsts[order], sizes[order]
        self.groups = view.groups[self.firsts]
        self.masses = np.add.reduceat(view.weights, firsts)[order]
        self.sums = np.zeros((len(self.colour), 3))
        _add_regions(self.groups, self.masses, regions.starts, regions.members, self.sums)
        within = np.bincount(self.colour, self.sums[:, 1] ** 2 - self.sums[:, 2])
        self.edges = (self.masses.sum() ** 2 - self.masses @ self.masses - within).clip(0)


@lru_cache(maxsize=1)
def _graphs(view: View) -> _Graphs:
    return _Graphs(view)


@bare_kernel
def _tally(
    codes: Any,
    tests: Ints,
    picked: Any,
    rows: Ints,
    weights: Floats,
    firsts: Ints,
    sizes: Ints,
    hits: Any,
    spread: Floats,
    possible: Any,
) -> None:
    """For single causes, 0 or 1 for each outcome but the first; for other groups, their masses.

    With no `tests`, all are taken.
    """
    count = len(picked)
    for group in range(len(firsts)):
        for at in range(firsts[group], firsts[group] + sizes[group]):
            row, weight = codes[rows[at]], weights[at]
            if len(tests):
                for test in range(len(tests)):
                    picked[test] = row[tests[test]]
                row = picked
            for outcome in range(len(possible)):
                code, seen, start = np.int16(outcome), possible[outcome], outcome * count
                for test in range(count):
                    seen[test] |= row[test] == code
                if group >= len(hits):
                    masses = spread[group - len(hits)][start : start + count]
                    for test in range(count):
                        masses[test] += weight if row[test] == code else 0.0
                elif outcome:
                    marks = hits[group][start - count : start]
                    for test in range(count):
                        marks[test] = row[test] == code


@bare_kernel
def _add_singles(hits: Any, listed: Codes, weights: Any, masses: Any, squares: Any) -> None:
    fours = len(listed) - len(listed) % 4
    for at in range(0, fours, 4):  # Four at a time, to touch the sums less often.
        h, i, j, k = listed[at], listed[at + 1], listed[at + 2], listed[at + 3]
        a, b, c, d = hits[h], hits[i], hits[j], hits[k]
        u, v, w, x = weights[h], weights[i], weights[j], weights[k]
        for column in range(len(masses)):
            p, q = np.float32(a[column]), np.float32(b[column])
            r, s = np.float32(c[column]), np.float32(d[column])
            masses[column] += u * p + v * q + w * r + x * s
            squares[column] += (u * u) * p + (v * v) * q + (w * w) * r + (x * x) * s
    for at in range(fours, len(listed)):
        a, u = hits[listed[at]], weights[listed[at]]
        for column in range(len(masses)):
            masses[column] += u * np.float32(a[column])
            squares[column] += (u * u) * np.float32(a[column])


@bare_kernel
def _sum_set(
    hits: Any, spread: Floats, weights: Any, listed: Codes, quick: Any, sums: Floats
) -> None:
    """For each outcome, the listed groups' masses and their squared masses. `quick` is zeros."""
    count, singles, mass, square = sums.shape[1] - hits.shape[1], 0, 0.0, 0.0
    while singles < len(listed) and listed[singles] < len(hits):
        mass += weights[listed[singles]]
        square += weights[listed[singles]] ** 2
        singles += 1
    _add_singles(hits, listed[:singles], weights, quick[0], quick[1])
    for side in range(2):
        first, others, found = sums[side][:count], sums[side][count:], quick[side]
        for test in range(count):
            first[test] = square if side else mass
        for start in range(0, len(others), count):
            block = found[start : start + count]
            for test in range(count):
                first[test] -= block[test]
        for column in range(len(others)):
            others[column], found[column] = found[column], 0.0
    masses, squares = sums[0], sums[1]
    for group in listed[singles:]:
        row = spread[group - len(hits)]
        for column in range(len(row)):
            masses[column] += row[column]
            squares[column] += row[column] * row[column]


@bare_kernel
def _add_within(
    hits: Any,
    spread: Floats,
    weights: Any,
    lists: Codes,
    starts: Ints,
    colour: Ints,
    quick: Any,
    sums: Floats,
    within: Floats,
) -> None:
    """The weight of the pairs that each outcome leaves within each colour's regions."""
    for region in range(len(colour)):
        if starts[region + 1] - starts[region] > 1:
            _sum_set(hits, spread, weights, lists[starts[region] : starts[region + 1]], quick, sums)
            masses, squares, pairs = sums[0], sums[1], within[colour[region]]
            for column in range(len(pairs)):
                pairs[column] += masses[column] * masses[column] - squares[column]


def _edges_left(view: View, graphs: _Graphs) -> tuple[Floats, Floats]:
    """Outcomes x tests: the chance, and the log of the product of the colours' shares left."""
    regions, tests = view.regions, view.tests
    codes, outcomes = view.table.codes, int(np.diff(view.table.offsets)[tests].max())
    # Picking tests out of a row takes longer than scoring a few more.
    every = 2 * padded(len(tests)) >= codes.shape[1]
    picked = np.full(codes.shape[1] if every else padded(len(tests)), -1, codes.dtype)
    width = len(picked) * outcomes
    TABLE_CELLS.check(width * len(graphs.groups), "DiRECt")
    singles = np.count_nonzero(graphs.sizes == 1)
    hits = np.empty((singles, width - len(picked)), np.uint8)
    spread, totals = np.zeros((len(graphs.groups) - singles, width)), np.zeros((2, width))
    causes = (view.rows, view.weights, graphs.firsts, graphs.sizes)
    possible = np.zeros((outcomes, len(picked)), bool)
    _tally(codes, tests[:0] if every else tests, picked, *causes, hits, spread, possible)
    everyone = np.arange(len(graphs.groups), dtype=np.int32)
    _sum_set(hits, spread, graphs.masses, everyone, np.zeros((2, hits.shape[1])), totals)
    chances, squares = np.where(possible.ravel(), totals.clip(1e-300), 0)

    starts = np.cumsum(np.append(graphs.sums[:, 0], 0)).astype(np.int64)
    lists = np.empty(starts[-1], np.int32)
    _list_groups(graphs.groups, regions.starts, regions.members, starts, lists)
    kind = np.float32 if singles > _MANY and graphs.edges.min() > _AMPLE else np.float64
    quick, within = np.zeros((2, hits.shape[1]), kind), np.zeros((len(graphs.edges), width))
    listing = (graphs.masses.astype(kind), lists, starts, graphs.colour)
    _add_within(hits, spread, *listing, quick, totals, within)
    left = np.subtract(chances**2 - squares, within, out=within)
    left /= graphs.edges[:, None]
    shares = np.log(left.clip(1e-300, 1, out=left), out=left).sum(axis=0)
    wanted = tests if every else slice(len(tests))
    return chances.reshape(outcomes, -1)[:, wanted], shares.reshape(outcomes, -1)[:, wanted]


@dataclass(frozen=True)
class DiRECt(NoiseFree):
    """The expected share that a test removes from the product of the colours' edge weights."""

    def exact_gains(self, view: View) -> Floats:
        graphs = _graphs(view.whole or view)
        if graphs.edges.min() < _ROUNDING:
            return np.zeros(len(view.tests))
        chances, shares = _edges_left(view, graphs)
        log_rest = np.logaddexp.reduce(np.log(chances.clip(1e-300)) + shares).clip(max=0)
        # Over many colours every useful test removes all but 1e-50 or so, which rounds to all.
        # The second term keeps them in order.
        gains = -np.expm1(log_rest) + 1e-7 * np.log1p(-log_rest)
        return np.where(np.count_nonzero(chances, axis=0) > 1, gains, 0)

    def log_scale(self, view: View, log_mass: float) -> float:
        edges = _graphs(view).edges.clip(1e-300)
        return float(np.log(edges).sum() + 2 * log_mass * len(edges))
