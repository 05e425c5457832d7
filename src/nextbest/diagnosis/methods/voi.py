"""Myopic value of information: Howard, "Information value theory"."""

from dataclasses import dataclass

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.diagnosis.table import View

_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class ValueOfInformation:
    """The expected rise in the best decision's utility, which is by default its chance."""

    def gains(self, view: View) -> Floats:
        from scipy.sparse import csr_array

        regions, rows = view.regions, view.table.rows
        if regions.utility is None:
            inside = (np.ones(len(regions.members)), regions.members, regions.starts)
            worth = csr_array(inside)[view.groups].multiply(view.weights[:, None]).T.tocsr()
            worth = worth[np.diff(worth.indptr) > 0]
        else:
            worth = (regions.utility[view.causes] * view.weights[:, None]).T
        step = max(1, _CHUNK_CELLS // max(worth.shape))
        pieces = [rows[view.rows, at : at + step] for at in range(0, rows.shape[1], step)]
        best = np.concatenate([(worth @ piece).max(axis=0) for piece in pieces])
        gains = np.add.reduceat(best, view.table.offsets[:-1]) - worth.sum(axis=1).max()
        return np.where(gains > 1e-6 * abs(worth).sum(axis=1).max(), gains, 0)
