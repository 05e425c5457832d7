"""Batches by Fisher information (Hoi, Jin, Zhu and Lyu, "Batch Mode Active Learning and Its
Application to Medical Image Classification").

With unit rows x, and u the variance of a row's label, the batch S minimises the sum over the other
rows of u / (smoothing + sum over x' in S of u' (x . x')^2). The cost is quadratic in the rows.
"""

from collections.abc import Iterator

import numpy as np

from nextbest.coverage.labelling.pool import Pool
from nextbest.greedy.batch import Batch, Pick

SMOOTHING = 0.1
_MOST_ROWS = 2_000  # A larger pool is cut to the rows nearest the boundary, which weigh the most.


class Fisher:
    """The thesis's KLR-BMAL baseline, with a linear kernel."""

    def picks(self, pool: Pool, batch: Batch) -> Iterator[Pick]:
        """Rows that carry the most information about the uncertain ones."""
        while True:
            chosen = pool.nearest(np.flatnonzero(batch.free), _MOST_ROWS)
            every = np.concatenate([chosen, batch.pending]).astype(int)
            rows = pool.rows[every] / np.linalg.norm(pool.rows[every], axis=1, keepdims=True)
            variance = (1 - (pool.chances[:, every] ** 2).sum(axis=0)) / 2
            information = variance[:, None] * (rows @ rows[: len(chosen)].T) ** 2
            known = SMOOTHING + information[len(chosen) :].sum(axis=0)
            information, variance = information[: len(chosen)], variance[: len(chosen)]
            while (free := batch.free[chosen]).any():
                after = variance * free / (known + information)
                np.fill_diagonal(after, 0.0)
                gains = (variance * free / known).sum() - after.sum(axis=1)
                best = int(np.where(free, gains / batch.prices[chosen], -1.0).argmax())
                yield Pick(int(chosen[best]), float(gains[best]))
                known += information[best]
