"""Exact inference on a junction tree, for many assumptions at once.

Lauritzen and Spiegelhalter, "Local computations with probabilities on graphical structures". Every
table has a last axis of assumptions ("the fault is this one"), so one pass gives each variable's
distribution under all of them.
"""

import math
from collections.abc import Sequence

import numpy as np

from nextbest.core.kernels import Floats, Ints, vector_kernel
from nextbest.diagnosis.limits import NETWORK_CELLS

Factor = tuple[tuple[int, ...], Floats]
"""Variables, and a table with an axis for each and one for the assumptions (or of length 1)."""


def _cliques(sizes: Sequence[int], scopes: Sequence[Sequence[int]], width: int) -> list[list[int]]:
    """Each variable with its neighbours as it is eliminated, adding the lightest edges first."""
    near: dict[int, set[int]] = {each: set() for each in range(len(sizes))}
    for scope in scopes:
        for each in scope:
            near[each] |= set(scope) - {each}

    def burden(each: int) -> tuple[int, int, int]:
        added = sum(sizes[a] * sizes[b] for a in near[each] for b in near[each] - near[a] if a < b)
        return added, math.prod(sizes[other] for other in near[each]), each

    burdens, cliques, cells = {each: burden(each) for each in near}, [], 0
    while near:
        gone = min(burdens.values())[2]
        cells += burdens.pop(gone)[1] * sizes[gone] * width
        NETWORK_CELLS.check(cells)
        others = near.pop(gone)
        for each in others:
            near[each] = (near[each] | others) - {each, gone}
        burdens.update(
            (each, burden(each)) for each in others.union(*map(near.__getitem__, others))
        )
        cliques.append([gone, *sorted(others)])
    return cliques


def _aligned(table: np.ndarray, scope: Sequence[int], clique: Sequence[int]) -> np.ndarray:
    """A table with an axis for each variable of the clique, and its last axis kept."""
    order = sorted(range(len(scope)), key=lambda axis: clique.index(scope[axis]))
    absent = tuple(axis for axis, each in enumerate(clique) if each not in scope)
    return np.expand_dims(table.transpose(*order, len(scope)), absent)


class Junction:
    """One clique for each variable, which is its first axis. Children come before parents."""

    def __init__(self, sizes: Sequence[int], factors: Sequence[Factor], width: int) -> None:
        cliques = _cliques(sizes, [scope for scope, _ in factors], width)
        place = {clique[0]: at for at, clique in enumerate(cliques)}
        tables = [np.ones([*(sizes[each] for each in clique), width]) for clique in cliques]
        for scope, table in factors:
            home = min((place[each] for each in scope), default=0)
            tables[home] *= _aligned(table, scope, cliques[home])
        parents = [min((place[each] for each in clique[1:]), default=-1) for clique in cliques]
        maps = []  # For each entry of a clique's parent, the entry of the message between them.
        for clique, table, parent in zip(cliques, tables, parents, strict=True):
            entries = np.arange(table[0, ..., 0].size).reshape(*table.shape[1:-1], 1)
            if parent >= 0:
                above = _aligned(entries, clique[1:], cliques[parent])[..., 0]
                entries = np.broadcast_to(above, tables[parent].shape[:-1])
            maps.append(entries.ravel())
        self.offsets: Ints = np.cumsum([0, *sizes])
        self._tables = np.concatenate([table.reshape(-1, width) for table in tables])
        self._maps = np.concatenate(maps)
        self._starts = np.cumsum([0, *(table.size // width for table in tables)])
        self._map_starts = np.cumsum([0, *map(len, maps)])
        self._variables = np.array([clique[0] for clique in cliques])
        self._parents = np.array(parents)
        self._widest = max(table[0].size // width for table in tables)

    def run(self, evidence: Ints) -> tuple[Floats, Floats]:
        """P(state | assumption, evidence) and log P(assumption, evidence); -1 is not observed."""
        width = self._tables.shape[1]
        chances, log_masses = np.zeros((self.offsets[-1], width)), np.zeros(width)
        tree = (self._variables, self._parents, self._starts, self._maps, self._map_starts)
        scratch = np.empty((self._widest + 1, width))
        _propagate(self._tables.copy(), *tree, self.offsets, evidence, scratch, chances, log_masses)
        return chances, log_masses


@vector_kernel
def _add(total: Floats, at: int, source: Floats, row: int) -> None:
    for column in range(total.shape[1]):
        total[at, column] += source[row, column]


@vector_kernel
def _multiply(total: Floats, at: int, source: Floats, row: int) -> None:
    for column in range(total.shape[1]):
        total[at, column] *= source[row, column]


@vector_kernel
def _divide(total: Floats, at: int, source: Floats, row: int) -> None:
    for column in range(total.shape[1]):
        total[at, column] /= max(source[row, column], 1e-300)


@vector_kernel
def _clear(total: Floats, start: int, stop: int) -> None:
    for at in range(start, stop):
        for column in range(total.shape[1]):
            total[at, column] = 0.0


@vector_kernel
def _propagate(
    tables: Floats,
    variables: Ints,
    parents: Ints,
    starts: Ints,
    maps: Ints,
    map_starts: Ints,
    offsets: Ints,
    evidence: Ints,
    message: Floats,
    chances: Floats,
    log_masses: Floats,
) -> None:
    for step in range(2 * len(variables)):
        upward = step < len(variables)
        clique = step if upward else 2 * len(variables) - 1 - step
        variable, start, parent = variables[clique], starts[clique], parents[clique]
        states = offsets[variable + 1] - offsets[variable]
        size = (starts[clique + 1] - start) // states
        above = starts[parent + 1] - starts[parent] if parent >= 0 else 0
        seen = evidence[variable]
        first, last = (seen, seen + 1) if seen >= 0 else (0, states)
        _clear(message, 0, size + 1)
        if upward:  # The clique becomes its variable's distribution given the others.
            _clear(tables, start, start + first * size)
            _clear(tables, start + last * size, start + states * size)
            for entry in range(size):
                for state in range(first, last):
                    _add(message, entry, tables, start + state * size + entry)
                for state in range(first, last):
                    _divide(tables, start + state * size + entry, message, entry)
                _add(message, size, message, entry)
            for entry in range(size):
                _divide(message, entry, message, size)
            for column in range(len(log_masses)):
                log_masses[column] += np.log(message[size, column])
            for entry in range(above):
                _multiply(tables, starts[parent] + entry, message, maps[map_starts[clique] + entry])
        else:
            for entry in range(above):
                _add(message, maps[map_starts[clique] + entry], tables, starts[parent] + entry)
            for state in range(first, last):
                for entry in range(size):
                    if parent >= 0:
                        _multiply(tables, start + state * size + entry, message, entry)
                    _add(chances, offsets[variable] + state, tables, start + state * size + entry)
