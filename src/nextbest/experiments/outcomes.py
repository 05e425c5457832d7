"""Outcomes as users give them, and on the scale that the rules work in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.experiments.limits import LARGEST

BOUNDED_TYPES = ("binary", "bounded", "revenue")
TYPES = {name: name for name in (*BOUNDED_TYPES, "gaussian", "poisson", "exponential")} | {
    "bernoulli": "binary",
    "normal": "gaussian",
}
_ROUNDING = 1e-6  # The relative error that a total may carry from a spreadsheet.


class Scale:
    """Maps outcomes so that higher is better, and bounded ones lie in [0, 1]."""

    __slots__ = ("bounded", "field", "high", "kind", "low", "most", "origin", "unit", "whole")

    def __init__(
        self, field: str, kind: str, ends: tuple[float, float] | None, lower_is_better: bool
    ) -> None:
        self.field, self.kind = field, kind
        self.bounded = kind in BOUNDED_TYPES
        self.whole = kind in ("binary", "poisson")
        ends = ends or (-LARGEST if kind == "gaussian" else 0.0, LARGEST)
        self.low: float = ends[0]
        self.high: float = ends[1]
        self.most = LARGEST if kind == "revenue" else self.high
        span = self.high - self.low if self.bounded else 1.0
        self.unit = -span if lower_is_better else span
        self.origin = (self.high if lower_is_better else self.low) if self.bounded else 0.0

    def check(self, outcome: Any) -> float:
        """One outcome as a number, still in the user's units."""
        if self.kind == "binary" and type(outcome) in (int, bool, float) and outcome in (0, 1):
            return float(outcome)
        value = values.number(self.field, outcome, self.low, self.most)
        if self.whole and not value.is_integer():
            wanted = "0 or 1" if self.bounded else "a whole number"
            raise InputError(f"a {self.kind} {self.field} must be {wanted}, not {show(outcome)}")
        return value

    def inward(self, value: float) -> float:
        """A checked outcome on the rules' scale. One past an end, such as the cap, is that end."""
        value = self.high if value > self.high else self.low if value < self.low else value
        return (value - self.origin) / self.unit

    def outward(self, counts: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """Sums and sums of squares on the rules' scale, in the user's units."""
        origin, moved = self.origin, sums * self.unit
        return moved + counts * origin, squares * self.unit**2 + origin * (
            2 * moved + counts * origin
        )

    def totals(
        self, arms: Sequence[Name], counts: Floats, sums: Floats, squares: Floats | None
    ) -> Floats:
        """One period as a row of (count, sum, sum of squares) for each arm, on the rules' scale."""

        def refuse(wrong: Any, cause: str) -> None:
            if wrong.any():
                at = int(wrong.argmax())
                figures = f"{self.field}s that sum to {sums[at]:,.15g} from {counts[at]:,.0f}"
                raise InputError(f"arm {show(arms[at])} has {figures} visitors: {cause}")

        slack = 0.0 if self.whole else _ROUNDING * np.abs(sums)
        above = "more successes than visitors" if self.kind == "binary" else ""
        refuse(sums - slack > counts * self.high, above or f"each is at most {self.high:,.15g}")
        refuse(sums + slack < counts * self.low, f"each is at least {self.low:,.15g}")
        if self.whole:
            refuse(sums % 1 > 0, f"a sum of {self.kind} values is a whole number")
        total = (sums - counts * self.origin) / self.unit
        if self.bounded:
            total = total.clip(0, counts)
        least = total**2 / np.maximum(counts, 1)
        if squares is None:  # Take the most spread that is possible, or none where it is not used.
            return np.column_stack([counts, total, total if self.bounded else least])
        square = (squares - 2 * self.origin * sums + counts * self.origin**2) / self.unit**2
        most = total if self.bounded else counts * float(LARGEST) ** 2
        slack = _ROUNDING * np.abs(squares) / self.unit**2
        refuse((square + slack < least) | (square - slack > most), "its squares cannot be right")
        if self.kind == "binary":
            refuse(squares != sums, "the squares of 0s and 1s must equal their sum")
        # Floating-point error in the totals must not pass for low variance.
        return np.column_stack([counts, total, (square + 1e-6 * slack).clip(least, most)])
