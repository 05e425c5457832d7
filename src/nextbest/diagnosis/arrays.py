"""Checks on the arrays that callers pass in."""

from typing import Any

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats

SUM_TOLERANCE = 1.1e-2  # Lets three answers be written as 0.33 each.


def numbers(
    field: str,
    values: Any,
    dimensions: tuple[int, ...],
    low: float = -np.inf,
    high: float = np.inf,
    length: int | None = None,
) -> Floats:
    """A copy as finite numbers from `low` to `high`. `length` is that of the first axis."""
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{field} must be an array of numbers, not {show(values)}") from None
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions))
        raise InputError(f"{field} must be a filled {wanted}-D array, not of shape {array.shape}")
    if length is not None and len(array) != length:
        raise InputError(f"{field} must have length {length:,}, not {len(array):,}")
    good = np.isfinite(array) & (array >= low) & (array <= high)
    if not good.all():
        at = [int(each) for each in np.unravel_index(good.argmin(), array.shape)]
        span = f" from {low:g} to {high:g}" if np.isfinite(low) else ""
        raise InputError(f"{field}{at} must be a finite number{span}, not {array[tuple(at)]}")
    return array


def shares(field: str, values: Any, length: int) -> Floats:
    """Weights scaled to sum to 1. None gives equal ones."""
    if values is None:
        return np.full(length, 1 / length)
    weights = numbers(field, values, (1,), 0, 1e300, length)
    if not weights.any():
        raise InputError(f"{field} must not be 0 everywhere")
    return weights / float(weights.sum())


def outcome_chances(field: str, values: Any) -> Floats:
    """Causes x tests x outcomes, from that or from the chance of yes for causes x tests."""
    chances = numbers(field, values, (2, 3), 0, 1)
    if chances.ndim == 2:
        return np.stack([1 - chances, chances], axis=2)
    totals = chances.sum(axis=2, keepdims=True)
    cause, test, _ = np.unravel_index(np.abs(totals - 1).argmax(), totals.shape)
    if abs(totals[cause, test, 0] - 1) > SUM_TOLERANCE:
        raise InputError(f"{field}[{cause}, {test}] sums to {totals[cause, test, 0]:.6g}, not 1")
    chances /= totals
    return chances
