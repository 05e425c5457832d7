"""HEC: Javdani and others, "Near optimal Bayesian active learning for decision making".

A hyperedge is a multiset of k hypotheses that no one region holds. All multisets of a set weigh its
complete homogeneous polynomial, so the hyperedges' weight follows by inclusion and exclusion over
the regions' intersections, whose number can grow exponentially with the overlap.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nextbest.core.kernels import Flags, Floats
from nextbest.diagnosis.limits import HEC_TERMS, HEC_WORK
from nextbest.diagnosis.methods.enumeration import NoiseFree
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.table import View


def edge_size(regions: Regions) -> int:
    """How many hypotheses a hyperedge has."""
    return 1 + int(min(np.diff(regions.starts).max(), np.bincount(regions.members).max()))


@lru_cache(maxsize=4)
def _terms(regions: Regions) -> tuple[Flags, Floats]:
    """Sets of groups, and how often each set's multisets count towards the hyperedges."""
    count = len(regions.inside)
    terms = Counter({2**count - 1: 1})
    for column in np.packbits(regions.inside, axis=0, bitorder="little").T:
        region = int.from_bytes(column.tobytes(), "little")
        for groups, times in list(terms.items()):
            terms[groups & region] -= times
        terms = Counter({groups: times for groups, times in terms.items() if groups and times})
        HEC_TERMS.check(len(terms))
    packed = b"".join(groups.to_bytes((count + 7) // 8, "little") for groups in terms)
    bits = np.frombuffer(packed, np.uint8).reshape(len(terms), (count + 7) // 8)
    sets = np.unpackbits(bits, axis=1, count=count, bitorder="little")
    return sets.astype(bool), np.array(list(terms.values()), float)


@dataclass(frozen=True)
class HEC(NoiseFree):
    """The weight of the hyperedges that a test is expected to cut."""

    def check(self, regions: Regions, outcomes: int) -> None:
        """Refuse a problem that would not finish."""
        sets, size = _terms(regions)[0], edge_size(regions)
        HEC_WORK.check((sets.size + len(regions.group_of) + len(sets) * size) * outcomes * size)

    def exact_gains(self, view: View) -> Floats:
        columns, starts = view.columns()
        self.check(view.regions, len(columns))
        sets, times = _terms(view.regions)
        groups, firsts = np.unique(view.groups, return_index=True)
        hits = np.column_stack([view.table.rows[view.rows][:, columns], np.ones(len(view.rows))])
        holds, sums, complete = sets[:, groups].astype(float), [], [np.ones((len(sets), 1))]
        for size in range(1, edge_size(view.regions) + 1):  # Newton's identities
            sums.append(holds @ np.add.reduceat(hits * view.weights[:, None] ** size, firsts))
            complete.append(np.sum([s * c for s, c in zip(sums, complete[::-1], strict=True)], 0))
            complete[-1] /= size
        left, chances = times @ complete[-1], view.weights @ hits
        gains = np.add.reduceat((chances * (left[-1] - left))[:-1], starts)
        return np.where(gains > 1e-13 * (np.abs(times) @ complete[-1][:, -1]), gains, 0)

    def log_scale(self, view: View, log_mass: float) -> float:
        return edge_size(view.regions) * log_mass
