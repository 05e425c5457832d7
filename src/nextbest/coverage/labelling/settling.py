"""Whether more labels still change the model.

The rule follows Bloodgood and Vijay-Shanker ("A Method for Stopping Active Learning Based on
Stabilizing Predictions"). It is a measurement of the past, and promises nothing about accuracy.
"""

import numpy as np

from nextbest.coverage.labelling.pool import Pool, fit

LEAST_LABELS, LEAST_EACH = 50, 5


def recent_change(pool: Pool) -> float | None:
    """How far the later half of the labels moved the predictions for the most affected class.

    That is the rows that joined or left the class, as a share of its sizes before and after. Going
    by class keeps a rare one from being written off. None until there are labels enough to say.
    """
    if pool.classes < 2 or len(pool.labels) < LEAST_LABELS:
        return None
    if np.bincount(pool.labels).min() < LEAST_EACH:
        return None
    half = len(pool.labels) // 2
    earlier = fit(pool.rows[pool.labelled[:half]], pool.labels[:half], pool.classes)
    before, after = (earlier @ pool.rows.T).argmax(axis=0), pool.chances.argmax(axis=0)
    sizes = np.bincount(np.concatenate([before, after]), minlength=pool.classes)
    stayed = np.bincount(after[before == after], minlength=pool.classes)
    return float((1 - 2 * stayed / np.maximum(sizes, 1)).max())
