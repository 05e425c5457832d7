"""Saved state is a mapping of named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.core.saving import stored

Arrays = Mapping[str, Any]
LARGEST = 1e200


def loaded(
    arrays: Arrays, field: str, *shape: int | None, low: float = -LARGEST, high: float = LARGEST
) -> Floats:
    """A checked copy of one array of floats."""
    array: Floats = stored(field, arrays[field], np.float64, shape, low, high)
    return array.copy()
