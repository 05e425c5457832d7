"""Dynamic hypothesis enumeration: Chen's thesis, section 4.4.

GBS, EC2, HEC and DiRECt assume that a hypothesis fixes every outcome. Under noise, a hypothesis is
a whole vector of outcomes, and the likeliest vectors are listed afresh after each answer.
"""

import heapq
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.core.values import number, whole
from nextbest.diagnosis.limits import HYPOTHESES, TABLE_CELLS
from nextbest.diagnosis.regions import Regions, near_best
from nextbest.diagnosis.table import Table, View


@dataclass(frozen=True)
class NoiseFree(ABC):
    """A method for noise-free tests. Its gains only shrink, so they can be computed lazily."""

    coverage: float = 0.98
    """under noise, list hypotheses until they hold this share of the probability"""
    size: int = 2_000
    """or until there are this many"""

    def __post_init__(self) -> None:
        number("coverage", self.coverage, 0, 1)
        HYPOTHESES.check(whole("size", self.size, 1))

    @abstractmethod
    def exact_gains(self, view: View) -> Floats:
        """The gains of `view.tests`, all noise-free."""

    @abstractmethod
    def log_scale(self, view: View, log_mass: float) -> float:
        """The logarithm of what turns gains into the units in which they only shrink."""

    def gains(self, view: View) -> Floats:
        if view.table.noise_free:
            return self.exact_gains(view)
        return self.exact_gains(hypotheses(view, self.coverage, self.size)[0])


class _Vectors:
    """One cause's outcome vectors. A vector is its changes, (position, rank), to the likeliest."""

    def __init__(self, logs: Floats) -> None:
        self.ranked = np.argsort(-logs, axis=1, kind="stable")
        ordered = np.take_along_axis(logs, self.ranked, axis=1)
        self.log_top = float(ordered[:, 0].sum())
        losses = ordered[:, :1] - ordered
        self.tests = np.argsort(losses[:, 1], kind="stable")
        self.losses = losses[self.tests]

    def children(
        self, loss: float, changes: tuple[tuple[int, int], ...]
    ) -> list[tuple[float, tuple[tuple[int, int], ...]]]:
        """Each vector has one parent, which is at least as likely, so none is reached twice."""
        at, rank = changes[-1] if changes else (-1, 0)
        rest = loss - self.losses[at, rank]
        found = (
            [(rest + self.losses[at, rank + 1], (*changes[:-1], (at, rank + 1)))] if rank else []
        )
        if at + 1 < len(self.losses):
            found.append((loss + self.losses[at + 1, 1], (*changes, (at + 1, 1))))
            if rank == 1:
                found.append((rest + self.losses[at + 1, 1], (*changes[:-1], (at + 1, 1))))
        return [child for child in found if child[0] < math.inf]

    def outcomes(self, changes: tuple[tuple[int, int], ...]) -> Codes:
        vector = self.ranked[:, 0].astype(np.int32)
        for at, rank in changes:
            vector[self.tests[at]] = self.ranked[self.tests[at], rank]
        return vector


def _likeliest(logs: Floats, weights: Floats, coverage: float, size: int) -> tuple[Codes, Floats]:
    """Vectors and their weights, from logs[cause, test, outcome], padded with -inf."""
    causes = {int(cause): _Vectors(logs[cause]) for cause in np.argsort(-weights)[:size]}
    # Every cause gives its likeliest vector first, so that none drops out of a short list.
    frontier: list[tuple[float, int, float, tuple[tuple[int, int], ...]]]
    frontier = [(-math.inf, cause, 0.0, ()) for cause in sorted(causes)]
    vectors: list[Codes] = []
    owners, shares, covered = [], [], 0.0
    while frontier and len(vectors) < size and (covered < coverage or not frontier[0][3]):
        _, cause, loss, changes = heapq.heappop(frontier)
        vectors.append(causes[cause].outcomes(changes))
        owners.append(cause)
        shares.append(math.exp(-loss))
        top = math.log(weights[cause]) + causes[cause].log_top
        covered += math.exp(top - loss)
        for more, child in causes[cause].children(loss, changes):
            heapq.heappush(frontier, (more - top, cause, more, child))
    # A cause's listed vectors stand for all of its own.
    mass = np.array(shares) * weights[owners] / np.bincount(owners, shares)[owners]
    distinct, place = np.unique(np.array(vectors), axis=0, return_inverse=True)
    return distinct, np.bincount(place.ravel(), mass) / mass.sum()


def hypotheses(view: View, coverage: float, size: int) -> tuple[View, float]:
    """A noise-free view of the likeliest outcome vectors, and the probability that they cover."""
    offsets, regions = view.table.offsets, view.regions
    sizes = np.diff(offsets)
    TABLE_CELLS.check(size * max(offsets[-1], len(view.causes), len(regions.names)), "enumeration")
    TABLE_CELLS.check(len(view.causes) * len(sizes) * (sizes.max() + 1), "enumeration")
    chances = view.table.likelihood[:, view.rows]
    for part in view.seen:
        chances[offsets[part] : offsets[part + 1]] = np.arange(sizes[part])[:, None] == 0
    with np.errstate(divide="ignore"):
        flat = np.log(chances)
    part_of: Ints = np.repeat(np.arange(len(sizes)), sizes)
    logs = np.full((len(view.causes), len(sizes), sizes.max() + 1), -np.inf)
    logs[:, part_of, np.arange(len(flat)) - offsets[part_of]] = flat.T
    vectors, weights = _likeliest(logs, view.weights, coverage, size)

    hits = np.zeros((len(flat), len(vectors)))
    hits[vectors + offsets[:-1], np.arange(len(vectors))[:, None]] = 1
    joint = hits.T @ flat.clip(-1e6) + np.log(view.weights)
    posterior = np.exp(joint - joint.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)
    if regions.utility is None:
        inside = near_best(posterior @ regions.inside[view.groups], 0)
    else:
        inside = near_best(posterior @ regions.utility[view.causes], regions.tolerance)
    derived = Regions.from_matrix(inside[:, inside.any(axis=0)])
    order = derived.order
    listed = View(Table(hits, offsets), derived, order, weights[order], order)
    return listed, min(1.0, float(np.exp(joint).sum()))
