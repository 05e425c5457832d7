"""ECED: Chen, Hassani and Krause, "Near-optimal Bayesian active learning with correlated and noisy
tests".
"""

from dataclasses import dataclass

import numpy as np

from nextbest.core.kernels import Floats, Ints, Singles, vector_kernel
from nextbest.diagnosis.methods.ec2 import edge_weight
from nextbest.diagnosis.table import View


@vector_kernel
def _add_discounted(
    table: Singles, relative: Singles, rows: Ints, weights: Floats, groups: Ints, sums: Singles
) -> None:
    chances, peaks, edges, group, earlier = sums[0], sums[1], sums[2], sums[3], sums[4]
    for at in range(len(rows)):
        row, ratios, weight = table[rows[at]], relative[rows[at]], np.float32(weights[at])
        for column in range(len(row)):
            chances[column] += weight * row[column]
        for column in range(len(row)):
            peaks[column] = max(peaks[column], ratios[column])
            group[column] += weight * ratios[column]
        if at + 1 == len(rows) or groups[at + 1] != groups[at]:
            for column in range(len(row)):
                edges[column] += group[column] * earlier[column]
                earlier[column] += group[column]
                group[column] = 0.0


@dataclass(frozen=True)
class ECED:
    """Discounts edges by likelihood ratios, less what a test of pure noise would discount.

    That offset is taken over the causes in play. Taken over all, as published, it lets a cause
    that is as good as ruled out make a useless test look useful.
    """

    def gains(self, view: View) -> Floats:
        table, whole = view.table, edge_weight(view)
        sums = np.zeros((5, len(table.likelihood)), np.float32)
        _add_discounted(table.rows, table.relative, view.rows, view.weights, view.groups, sums)
        chances, peaks, left = sums[:3].astype(np.float64)
        gains = np.add.reduceat(chances * (peaks**2 * whole - left), table.offsets[:-1])
        return np.where(gains > 1e-5 * whole, gains, 0)
