"""What a policy would have earned, from a log of another's choices (Dudik, Langford and Li, "Doubly
Robust Policy Evaluation and Learning"; Swaminathan and Joachims, "The Self-Normalized Estimator for
Counterfactual Learning")."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest.bandits.batches import numbers, row_number
from nextbest.bandits.learner import checked_range
from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats
from nextbest.offline.betting import Outcomes

# A point estimate needs this many effective rows, and this many among them with a reward.
MIN_EFFECTIVE_ROWS = 30
MIN_EFFECTIVE_REWARDS = 5


class Estimate(Report, frozen=True, kw_only=True):
    """One policy's mean reward. The interval is for the truth, whichever estimate is read."""

    name: str
    rows: int
    value: float | None
    """the doubly robust estimate, or else the self-normalised, moved into the interval; None if
    too few rows bear on the policy"""
    low: float
    high: float
    ips: float | None
    self_normalised: float | None
    doubly_robust: float | None
    effective_rows: float


def _within(field: str, column: Any, size: int, low: float, high: float) -> Floats:
    array = numbers(field, column)
    if len(array) != size:
        raise InputError(f"there are {size:,} rewards but {len(array):,} {field}")
    if size and not low <= array.min() <= array.max() <= high:
        row = int(((array >= low) & (array <= high)).argmin())
        values.number(f"{row_number(row)} of {field}", array[row], low, high)
    return array


class Estimator:
    """Takes a log in pieces of any size, in constant memory. It may be read after every piece."""

    def __init__(self, reward_range: tuple[float, float] = (0, 1)) -> None:
        self._low, self._high = checked_range(reward_range)
        self._gains, self._losses = Outcomes(), Outcomes()
        # The sums of weights, their squares, scaled weighted rewards and doubly robust terms, then
        # those of the absolute rewards and their squares, unweighted and weighted.
        self._sums = np.zeros(8)
        self._most, self._modelled = 1.0, True

    def add(
        self,
        rewards: Any,
        probabilities: Any,
        chances: Any,
        *,
        predicted: Any = None,
        expected: Any = None,
        largest_weight: float | None = None,
    ) -> None:
        """Take in more rows.

        Args:
            rewards: What each logged action earned.
            probabilities: The chance with which the logger drew it.
            chances: The chance with which the policy would.
            predicted: A model's reward for it. The model must not have seen the row.
            expected: The same model's reward, averaged over the policy's choices.
            largest_weight: The most that chance / probability could be for any candidate, drawn or
                not. Knowing it narrows the interval a great deal where rewards are rare.
        """
        size, span = len(numbers("rewards", rewards)), self._high - self._low
        rewards = _within("rewards", rewards, size, self._low, self._high)
        weights = _within("chances", chances, size, 0, 1 + 1e-9)
        weights = weights / _within("probabilities", probabilities, size, 1e-100, 1)
        most = math.inf
        if largest_weight is not None:
            most = values.number("largest_weight", largest_weight, weights.max(initial=0) / 1.0001)
        robust = 0.0
        if modelled := predicted is not None or expected is not None:
            robust = weights @ (rewards - _within("predicted", predicted, size, -1e100, 1e100))
            robust += _within("expected", expected, size, -1e100, 1e100).sum()
        gains = weights * (rewards - self._low) / span
        self._gains.add(gains)
        self._losses.add(weights - gains)
        self._sums[:4] += np.array([weights.sum(), weights @ weights, gains.sum(), robust])
        magnitudes = np.abs(rewards) / max(abs(self._low), abs(self._high))
        self._sums[4:6] += magnitudes.sum(), magnitudes @ magnitudes
        magnitudes *= weights
        self._sums[6:] += magnitudes.sum(), magnitudes @ magnitudes
        self._most, self._modelled = max(self._most, most * 1.0001), self._modelled and modelled

    def totals(self) -> tuple[Any, ...]:
        """All that it has taken in, as plain values and arrays, for `merge`."""
        outcomes = self._gains.totals(), self._losses.totals()
        return [self._low, self._high], *outcomes, self._sums.copy(), self._most, self._modelled

    def merge(self, totals: Sequence[Any]) -> None:
        """Take in the rows of another estimator, as if they had been added here."""
        reward_range, gains, losses, sums, most, modelled = totals
        if reward_range != [self._low, self._high]:
            raise InputError("estimators can be merged only if they have the same reward range")
        self._gains.merge(gains)
        self._losses.merge(losses)
        self._sums += sums
        self._most, self._modelled = max(self._most, most), self._modelled and modelled

    def _supports_point_estimate(self, effective_rows: float) -> bool:
        """Whether the policy has enough effective rows, and enough of them have a reward.

        The rewarded ones are those observed, or those expected at the rate of the whole log.
        """
        total, square, weighted_total, weighted_square = self._sums[4:].tolist()
        if effective_rows < MIN_EFFECTIVE_ROWS or not square:
            return effective_rows >= MIN_EFFECTIVE_ROWS
        expected = effective_rows * total**2 / square / self._gains.count
        observed = weighted_total**2 / weighted_square if weighted_square else 0.0
        return bool(max(expected, observed) >= MIN_EFFECTIVE_REWARDS)

    def estimate(
        self, confidence: float = 0.95, name: str = "policy", *, slate_size: int = 1
    ) -> Estimate:
        """The figures so far. With chance `confidence`, every interval it ever gives holds.

        `slate_size` is the most rows that come from one ask, whose rewards may be dependent.
        """
        slate_size = values.whole("slate_size", slate_size, 1)
        risk = 1 - values.number("confidence", confidence, 0, 1, open=True)
        if not (rows := self._gains.count):
            raise InputError("there are no rows to estimate from")
        low = self._gains.lower(risk / 2, slate_size)
        high = 1 - self._losses.lower(risk / 4, slate_size)
        if self._most < 2.0**60:
            high = min(high, self._gains.upper(risk / 4, self._most, slate_size))
        base, span = self._low, self._high - self._low
        low, high = base + span * min(low, high), base + span * max(low, high)
        weight, square, gain, robust = self._sums[:4].tolist()
        effective_rows = weight**2 / square if square else 0.0
        ips = base + span * gain / rows
        normalised = base + span * gain / weight if weight else None
        doubly_robust = robust / rows if self._modelled else None
        value = next(each for each in (doubly_robust, normalised, ips) if each is not None)
        is_supported = self._supports_point_estimate(effective_rows)
        return Estimate(
            name=name,
            rows=rows,
            value=min(max(value, low), high) if is_supported else None,
            low=low,
            high=high,
            ips=ips,
            self_normalised=normalised,
            doubly_robust=doubly_robust,
            effective_rows=effective_rows,
        )
