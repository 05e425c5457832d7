"""Decision regions: for each decision, the causes for which it is right. They may overlap."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Flags, Floats, Ints, vector_kernel
from nextbest.core.saving import stored
from nextbest.diagnosis.answers import Label, Names
from nextbest.diagnosis.arrays import numbers
from nextbest.diagnosis.limits import REGION_CELLS

GIVE_UP = "give up"


class Regions(msgspec.Struct, frozen=True, dict=True, eq=False):
    """Causes that lie in the same regions form a *group* (the thesis's subregion)."""

    names: tuple[Label, ...]
    group_of: Ints
    """by cause"""
    starts: Ints
    members: Ints
    """group g lies in the regions members[starts[g]:starts[g + 1]]"""
    utility: Floats | None = None
    """causes x decisions"""
    tolerance: float = 0.0

    @classmethod
    def disjoint(cls, names: Sequence[Label], decision_of: Ints | None = None) -> Self:
        """One decision for each cause; by default, to name that cause."""
        each = np.arange(len(names))
        group_of = each if decision_of is None else decision_of.astype(np.int64)
        return cls(tuple(names), group_of, np.arange(len(names) + 1), each)

    @classmethod
    def from_matrix(cls, inside: Any, names: Any = None) -> Self:
        """From a causes x decisions table of True and False. A cause in no region means give up."""
        if not (isinstance(inside, np.ndarray) and inside.dtype == bool and inside.ndim == 2):
            inside = numbers("decisions", inside, (2,), 0, 1)
            if (inside % 1).any():
                raise InputError("a table of decisions must hold only True and False, or 1 and 0")
            inside = inside > 0
        REGION_CELLS.check(inside.size)
        labels = _labels(names, inside.shape[1])
        if (lost := ~inside.any(axis=1)).any():
            if GIVE_UP not in labels:
                inside, labels = np.column_stack([inside, lost]), (*labels, GIVE_UP)
            inside = inside | np.outer(lost, [label == GIVE_UP for label in labels])
        packed = np.ascontiguousarray(np.packbits(inside, axis=1))
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, group_of = np.unique(patterns, return_index=True, return_inverse=True)
        groups, members = np.nonzero(inside[first])
        return cls(labels, group_of, np.searchsorted(groups, range(len(first) + 1)), members.copy())

    @classmethod
    def from_utilities(
        cls,
        utility: Any,
        tolerance: float = 0.0,
        *,
        give_up: float | None = None,
        names: Any = None,
    ) -> Self:
        """A decision is right for a cause if its utility is within `tolerance` of the best.

        `utility` is causes x decisions. `give_up` adds a decision worth that much for any cause.
        """
        table = numbers("utility", utility, (2,))
        tolerance = values.number("tolerance", tolerance, 0)
        labels = _labels(names, table.shape[1])
        if give_up is not None:
            table = np.column_stack([table, np.full(len(table), values.number("give_up", give_up))])
            labels = (*labels, GIVE_UP)
        regions = cls.from_matrix(near_best(table, tolerance), labels)
        return msgspec.structs.replace(regions, utility=table, tolerance=tolerance)

    @classmethod
    def from_distance(cls, points: Any, centres: Any, radius: float, *, names: Any = None) -> Self:
        """A decision is right for the causes whose points lie within `radius` of its centre."""
        radius = values.number("radius", radius, 0)
        return cls.from_matrix(distances(points, centres) <= radius, names)

    @classmethod
    def from_centroids(
        cls, points: Any, centres: Any, nearest: int = 1, *, names: Any = None
    ) -> Self:
        """Each cause lies in the regions of its `nearest` centres."""
        apart = distances(points, centres)
        count = values.whole("nearest", nearest, 1, apart.shape[1])
        inside = np.zeros(apart.shape, bool)
        np.put_along_axis(inside, np.argpartition(apart, count - 1)[:, :count], True, axis=1)
        return cls.from_matrix(inside, names)

    def checked(self, causes: int) -> Self:
        """Itself, once its arrays are known to be safe for a kernel."""
        stored("members", self.members, np.int64, (None,), 0, len(self.names) - 1)
        stored("starts", self.starts, np.int64, (None,), 0, len(self.members))
        stored("group", self.group_of, np.int64, (causes,), 0, len(self.starts) - 2)
        stored("group sizes", np.diff(self.starts), np.int64, (None,), 1)
        if self.utility is not None:
            stored("utility", self.utility, np.float64, (causes, len(self.names)), -1e308, 1e308)
        return self

    @cached_property
    def lookup(self) -> Names:
        """Finds a decision by name."""
        return Names("decision", self.names)

    @cached_property
    def order(self) -> Ints:
        """The causes, with those of a group side by side."""
        return np.argsort(self.group_of, kind="stable")

    @cached_property
    def bounds(self) -> Ints:
        """Group g holds the causes order[bounds[g]:bounds[g + 1]]."""
        return np.searchsorted(self.group_of[self.order], np.arange(len(self.starts)))

    @cached_property
    def overlap(self) -> bool:
        """Whether any cause has more than one right decision."""
        return bool(np.diff(self.starts).max() > 1)

    @cached_property
    def grouped(self) -> bool:
        """Whether any two causes need not be told apart."""
        return bool(np.bincount(self.group_of).max() > 1)

    @cached_property
    def inside(self) -> Flags:
        """Groups x decisions."""
        sizes = np.diff(self.starts)
        REGION_CELLS.check(len(sizes) * len(self.names))
        inside = np.zeros((len(sizes), len(self.names)), bool)
        inside[np.repeat(np.arange(len(sizes)), sizes), self.members] = True
        return inside

    def weigh(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each group's weight, and each decision's chance of being right."""
        masses, chances = np.empty(len(self.starts) - 1), np.zeros(len(self.names))
        _add_weights(weights, self.order, self.bounds, self.starts, self.members, masses, chances)
        return masses, chances


@vector_kernel
def _add_weights(
    weights: Floats,
    order: Ints,
    bounds: Ints,
    starts: Ints,
    members: Ints,
    masses: Floats,
    totals: Floats,
) -> None:
    for group in range(len(masses)):
        mass = 0.0
        for at in range(np.uint64(bounds[group]), np.uint64(bounds[group + 1])):
            mass += weights[np.uint64(order[at])]  # Unsigned: no check for negative indices.
        masses[group] = mass
        if mass > 0.0:
            for at in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                totals[np.uint64(members[at])] += mass


def near_best(utility: Floats, tolerance: float) -> Flags:
    """For each row, the decisions within `tolerance` of its best, rounding aside."""
    best = utility.max(axis=1, keepdims=True)
    near: Flags = utility >= best - tolerance - 1e-12 * np.abs(best)
    return near


def distances(points: Any, centres: Any) -> Floats:
    """Euclidean distances, points x centres."""
    from scipy.spatial.distance import cdist

    rows, columns = numbers("points", points, (1, 2)), numbers("centres", centres, (1, 2))
    rows, columns = rows.reshape(len(rows), -1), columns.reshape(len(columns), -1)
    if rows.shape[1] != columns.shape[1]:
        raise InputError(f"points have {rows.shape[1]} coordinates and centres {columns.shape[1]}")
    REGION_CELLS.check(8 * len(rows) * len(columns))
    apart: Floats = cdist(rows, columns)
    return apart


def _labels(names: Any, count: int) -> tuple[Label, ...]:
    labels = tuple(range(count)) if names is None else values.names("names of decisions", names)
    if len(labels) != count:
        raise InputError(f"there are {count:,} decisions but {len(labels):,} names")
    return labels


def read_regions(decisions: Any, causes: Sequence[Label]) -> Regions:
    """From a decision or several for each cause, {decision: causes}, a table, or `Regions`."""
    if decisions is None:
        return Regions.disjoint(causes)
    if isinstance(decisions, Mapping):
        lookup, inside = Names("cause", causes), np.zeros((len(causes), len(decisions)), bool)
        for at, (decision, members) in enumerate(decisions.items()):
            listed = values.names(f"the causes of {show(decision)}", members, 0)
            inside[[lookup.index(cause) for cause in listed], at] = True
        return Regions.from_matrix(inside, list(decisions))
    regions = decisions if isinstance(decisions, Regions) else _by_cause(decisions)
    if len(regions.group_of) != len(causes):
        raise InputError(f"decisions cover {len(regions.group_of):,} causes, not {len(causes):,}")
    return regions.checked(len(causes))


def _by_cause(decisions: Any) -> Regions:
    if getattr(decisions, "ndim", 1) == 2:
        return Regions.from_matrix(decisions)
    if isinstance(decisions, str) or not isinstance(decisions, Iterable):
        raise InputError(f"decisions must give a decision for each cause, not {show(decisions)}")
    rows = [each if isinstance(each, (list, tuple, set)) else [each] for each in decisions]
    flat = [each for row in rows for each in row]
    widths = {len(row) for row in rows}
    if len(widths) == 1 and widths != {1} and all(each in (0, 1) for each in flat):
        return Regions.from_matrix(rows)
    named = [
        [bool(row[0])]
        if isinstance(row, list) and row and isinstance(row[0], (bool, np.bool_))
        else values.names("a cause's decisions", row, 0)
        for row in rows
    ]
    place = {name: at for at, name in enumerate(dict.fromkeys(n for row in named for n in row))}
    if widths == {1}:
        return Regions.disjoint(list(place), np.array([place[row[0]] for row in named]))
    inside = np.zeros((len(rows), len(place)), bool)
    for cause, row in enumerate(named):
        inside[cause, [place[name] for name in row]] = True
    return Regions.from_matrix(inside, list(place))
