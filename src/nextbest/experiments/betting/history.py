"""The counted periods, from which intervals are computed on demand."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.experiments.rule import Arrays

_MAX_PIECE_COUNT = 128


class PeriodArrays(NamedTuple):
    """A row for each period, with zeros for the periods before an arm was added."""

    weights: Floats
    totals: Floats
    piece_counts: Ints | None
    """None if every period is one piece"""


class History:
    """Each counted period's weights, totals and number of pieces."""

    def __init__(self) -> None:
        self._periods: list[tuple[Floats, Floats, int]] = []

    def __len__(self) -> int:
        return len(self._periods)

    def append(self, weights: Floats, totals: Floats, piece_count: int) -> None:
        """Add the newest period."""
        self._periods.append((weights, totals, piece_count))

    def stack_periods(self, arm_count: int) -> PeriodArrays:
        """Return all periods as arrays over `arm_count` arms."""
        weights = np.zeros((len(self), arm_count))
        totals = np.zeros((len(self), arm_count, 3))
        for index, (period_weights, period_totals, _) in enumerate(self._periods):
            weights[index, : len(period_weights)] = period_weights
            totals[index, : len(period_totals)] = period_totals
        piece_counts = self._get_piece_counts()
        return PeriodArrays(weights, totals, piece_counts if (piece_counts > 1).any() else None)

    def _get_piece_counts(self) -> Ints:
        return np.array([period[2] for period in self._periods], np.int64)

    def get_arrays(self, arm_count: int) -> Arrays:
        """Return the arrays to save."""
        weights, totals, _ = self.stack_periods(arm_count)
        counts = self._get_piece_counts()
        return {"past_weights": weights, "past_totals": totals, "past_piece_counts": counts}

    def restore(self, saved: Mapping[str, Any], arm_count: int) -> None:
        """Load the arrays of `get_arrays`. Formats 1 and 2 hold each piece as a period."""
        shape = (len(saved["past_weights"]), arm_count)
        weights = stored("past_weights", saved["past_weights"], np.float64, shape, 0, 2**62)
        totals = stored("past_totals", saved["past_totals"], np.float64, (*shape, 3), 0, 2**62)
        counts = saved.get("past_piece_counts", np.ones(len(weights), np.int64))
        stored("past_piece_counts", counts, np.int64, shape[:1], 1, _MAX_PIECE_COUNT)
        self._periods = list(zip(weights, totals, counts.tolist(), strict=True))
