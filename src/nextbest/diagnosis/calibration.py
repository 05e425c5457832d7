"""From the model's own probability to the chance of being right on a case it has not seen.

The model overstates most where the answers are unusual, since it has met few cases like them. So
confidence rises with its log-odds and falls with the *rarity* of the answers, log(1 + surprise).
"""

import math
from typing import Self

import msgspec
import numpy as np

from nextbest.core.kernels import Floats
from nextbest.core.saving import stored

# The table's rows and columns. Saved files depend on them.
_LOG_ODDS = np.arange(-4.0, 12.1, 0.5)
_RARITY_STEP, _RARITIES = 0.25, 16

_SLOPES = np.geomspace(0.15, 2.5, 14)
_SHIFTS = np.linspace(-3.0, 3.0, 25)
_PENALTIES = np.linspace(0.0, 2.5, 6)
_FLOORS = np.geomspace(1e-4, 0.5, 12)  # The error rate that no amount of evidence removes.


def _coordinates(chance: float, log_mass: float) -> tuple[float, float]:
    log_odds = math.log(max(chance, 1e-12) / max(1 - chance, 1e-12))
    return log_odds, math.log1p(max(0.0, -log_mass))


class Calibration(msgspec.Struct, frozen=True, eq=False):
    """A table to interpolate in."""

    confidence: Floats
    """rarity x log-odds, for answers to the model's own questions"""
    unasked: Floats | None = None
    """the same for volunteered answers, which repeat one another more; format 1 has none"""

    def __call__(self, chance: float, log_mass: float, volunteered: float = 0.0) -> float:
        """`volunteered` is the share of the answers that were. It never adds confidence."""
        log_odds, rarity = _coordinates(chance, log_mass)
        row, share = divmod(min(rarity / _RARITY_STEP, _RARITIES - 1.001), 1)
        rows = slice(int(row), int(row) + 2)
        curves = self.confidence[rows]
        # It is squared because the model's own questions make up for a few idle answers.
        if volunteered and self.unasked is not None:
            curves = curves + volunteered**2 * np.minimum(self.unasked[rows] - curves, 0)
        return float(np.interp(log_odds, _LOG_ODDS, (1 - share, share) @ curves))

    @classmethod
    def fit(cls, chances: Floats, log_masses: Floats, hits: Floats, misses: Floats) -> Self:
        """The posterior mean of (1 - floor) sigmoid(slope log-odds - penalty rarity + shift).

        A mean over every curve that the cases allow, unlike the likeliest curve, stays low when
        the cases are few.
        """
        log_odds, rarity = np.array(list(map(_coordinates, chances, log_masses))).T
        rows = np.rint(rarity / _RARITY_STEP).clip(0, _RARITIES - 1).astype(int)
        cells = rows * len(_LOG_ODDS) + np.abs(log_odds[:, None] - _LOG_ODDS).argmin(axis=1)
        met, place = np.unique(cells, return_inverse=True)
        # Answers rarer than any that were replayed count as the rarest that were.
        rarities = np.arange(_RARITIES).clip(rows.min(), rows.max()) * _RARITY_STEP
        rarities -= np.average(rarity, weights=hits + misses)
        axes = np.meshgrid(_SLOPES, _SHIFTS, _PENALTIES)
        slope, shift, penalty = (axis.reshape(-1, 1, 1) for axis in axes)
        curves = 1 / (1 + np.exp(penalty * rarities[:, None] - slope * _LOG_ODDS - shift))
        curves = curves.reshape(len(curves), -1)
        prior = -0.5 * ((np.log(slope / 0.8) / 0.5) ** 2 + shift**2 + penalty**2).ravel()
        right, wrong, seen = np.bincount(place, hits), np.bincount(place, misses), curves[:, met]
        base = prior + np.log(seen) @ right
        fits = np.array(
            [
                base
                + 0.5 * math.log(floor)
                + right.sum() * math.log1p(-floor)
                + np.log1p(-(1 - floor) * seen[:, wrong > 0]) @ wrong[wrong > 0]
                for floor in _FLOORS
            ]
        )
        belief = np.exp(fits - fits.max())
        return cls(((1 - _FLOORS) @ belief @ curves / belief.sum()).reshape(_RARITIES, -1))

    def checked(self) -> Self:
        """Itself, once its tables are known to be sound."""
        for table in (self.confidence, self.unasked):
            if table is not None:
                stored("calibration", table, np.float64, (_RARITIES, len(_LOG_ODDS)), 0, 1)
        return self
