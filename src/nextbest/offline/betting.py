"""Bounds on a mean that hold at every sample size at once (Waudby-Smith, Wu, Ramdas, Karampatziakis
and Mineiro, "Anytime-valid off-policy inference for contextual bandits").

A gambler who stakes a fixed share of their wealth against a true mean rarely grows rich. The bound
is the furthest mean against which the average of several such gamblers has done so.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nextbest.core.kernels import Floats

_STAKES = np.concatenate([[0.9], 2.0 ** -np.arange(1, 17)])[:, None]
_SHIFT = 47  # A float's exponent and first 5 bits number its bin: 32 bins to each doubling.
_FIRST, _LAST = (int(np.float64(edge).view(np.int64)) >> _SHIFT for edge in (2.0**-20, 2.0**60))
_EDGES = np.concatenate([[0.0], (np.arange(_FIRST, _LAST + 2) << _SHIFT).view(np.float64)])


class Outcomes:
    """Values of at least 0, in constant memory.

    Each value is split between the edges of its bin so as to keep its mean. Log wealth is concave,
    so that can only lower it, and the bounds stay valid.
    """

    def __init__(self) -> None:
        self.count = 0
        self._counts, self._sums = np.zeros(len(_EDGES) - 1), np.zeros(len(_EDGES) - 1)

    def add(self, values: Floats) -> None:
        """Take in more values."""
        positive = np.minimum(values[values > 0], 2.0**60)
        bins = np.maximum((positive.view(np.int64) >> _SHIFT) - (_FIRST - 1), 0)
        self._counts += np.bincount(bins, minlength=len(self._counts))
        self._sums += np.bincount(bins, positive, len(self._counts))
        self._counts[0] += len(values) - len(positive)
        self.count += len(values)

    def totals(self) -> tuple[Any, ...]:
        """The bins that are in use, for `merge`."""
        used = np.flatnonzero(self._counts)
        return self.count, used, self._counts[used], self._sums[used]

    def merge(self, totals: Sequence[Any]) -> None:
        """Take in the values of another."""
        count, used, counts, sums = totals
        self.count += count
        self._counts[used] += counts
        self._sums[used] += sums

    def _support(self, group_size: int) -> tuple[Floats, Floats]:
        """Return the values and their counts, each divided by `group_size`.

        The geometric mean of a group's wealth factors is at most their arithmetic mean, so the
        bounds hold however the values within groups of up to that size depend on each other.
        """
        upper = (self._sums - self._counts * _EDGES[:-1]) / np.diff(_EDGES)
        upper = np.clip(upper, 0, self._counts)
        counts = np.append(self._counts - upper, 0) + np.append(0, upper)
        return _EDGES[counts > 0], counts[counts > 0] / group_size

    def lower(self, risk: float, group_size: int = 1) -> float:
        """A lower bound on a mean from 0 to 1, which is ever wrong with chance `risk`."""
        values, counts = self._support(group_size)
        return _furthest(lambda mean: values / mean - 1, counts, risk)

    def upper(self, risk: float, most: float, group_size: int = 1) -> float:
        """The same from above, where no value could have been more than `most`."""
        values, counts = self._support(group_size)
        most *= 1 + 1 / 32  # The edge of its bin.
        return 1 - _furthest(lambda gap: (1 - gap - values) / (most - 1 + gap), counts, risk)


def _furthest(returns: Callable[[float], Floats], counts: Floats, risk: float) -> float:
    """The largest point from 0 to 1 at which wealth, which falls along them, is 1 / risk."""
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        wealth = np.logaddexp.reduce(np.log1p(_STAKES * returns(middle)) @ counts)
        low, high = (middle, high) if wealth >= math.log(len(_STAKES) / risk) else (low, middle)
    return low
