"""A column as its different values, so that each is read only once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SAMPLE = 2_000


def factorized(column: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """The values in order of first appearance, and each cell's place among them. A null is -1."""
    if column.dtype == pl.String and len(column) > 10 * _SAMPLE:
        early = column.head(_SAMPLE).unique(maintain_order=True).drop_nulls()
        if 0 < len(early) < _SAMPLE / 10:  # Likely all there are, which saves a pass.
            coded = column.cast(pl.Enum(early), strict=False)
            if coded.null_count() == column.null_count():
                return early, coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    distinct = column.unique(maintain_order=True).drop_nulls()
    if distinct.is_empty():
        return distinct, np.full(len(column), -1, np.int32)
    places = np.arange(len(distinct), dtype=np.int32)
    return distinct, column.replace_strict(
        distinct, places, default=-1, return_dtype=pl.Int32
    ).to_numpy()
