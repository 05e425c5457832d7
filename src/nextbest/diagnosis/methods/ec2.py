"""EC2: Golovin, Krause and Ray, "Near-optimal Bayesian active learning with noisy observations".

An edge joins two causes of different groups, and weighs the product of their probabilities.
"""

from dataclasses import dataclass

import numpy as np

from nextbest.core.kernels import Floats, Ints, Singles, kernel
from nextbest.diagnosis.methods.enumeration import NoiseFree
from nextbest.diagnosis.table import View


def edge_weight(view: View) -> float:
    """The weight of all edges."""
    masses = np.bincount(view.groups, view.weights)
    return float(masses[1:] @ np.cumsum(masses)[:-1])


@kernel
def _add_edges(
    table: Singles, columns: Ints, rows: Ints, weights: Floats, groups: Ints, sums: Floats
) -> None:
    group, earlier, edges = sums[0], sums[1], sums[2]
    for at in range(len(rows)):
        row = table[rows[at]]
        for column in range(len(columns)):
            group[column] += weights[at] * row[columns[column]]
        if at + 1 == len(rows) or groups[at + 1] != groups[at]:
            for column in range(len(columns)):
                edges[column] += group[column] * earlier[column]
                earlier[column] += group[column]
                group[column] = 0.0


def outcome_weights(view: View) -> tuple[Floats, Floats, Ints]:
    """Each outcome's chance, the weight of the edges it leaves, and where each test starts."""
    columns, starts = view.columns()
    sums = np.zeros((3, len(columns)))
    _add_edges(view.table.rows, columns, view.rows, view.weights, view.groups, sums)
    return sums[1], sums[2], starts


@dataclass(frozen=True)
class EC2Bayes:
    """Discounts each edge by the likelihoods of its ends. Pure noise scores well: prefer ECED."""

    def gains(self, view: View) -> Floats:
        chances, left, starts = outcome_weights(view)
        whole = edge_weight(view)
        gains = np.add.reduceat(chances * (whole - left), starts)
        return np.where(gains > 1e-12 * whole, gains, 0)


@dataclass(frozen=True)
class EC2(NoiseFree):
    """The weight of the edges that a test is expected to cut."""

    def exact_gains(self, view: View) -> Floats:
        return EC2Bayes().gains(view)

    def log_scale(self, view: View, log_mass: float) -> float:
        return 2 * log_mass
