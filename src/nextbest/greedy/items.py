"""The named things that a selector picks from."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats

_CHEAPEST, _DEAREST = 1e-100, 1e100  # Sums and ratios of costs stay finite.


class Items:
    """Checked, different names. A file holds only text, so "7" finds the item named 7."""

    def __init__(self, what: str, names: Sequence[Name]) -> None:
        self.what, self.names = what, names

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> dict[str, int]:
        return {str(name): at for at, name in enumerate(self.names)}

    def find(self, name: object) -> int:
        """The position of a name."""
        name = values.name(self.what, name)
        if isinstance(self.names, range) and isinstance(name, int) and name in self.names:
            return self.names.index(name)
        at = self._positions.get(name)
        if at is None and (at := self._spellings.get(str(name))) is None:
            raise InputError(f"unknown {self.what}: {show(name)}")
        return at

    def costs(self, costs: Any) -> Floats:
        """One cost for each item, from a list or a mapping. What a mapping leaves out costs 1."""
        result = np.ones(len(self))
        if costs is None:
            return result
        if hasattr(costs, "items"):
            mapping: Mapping[Any, Any] = costs
            given = [(self.find(name), cost) for name, cost in mapping.items()]
        elif isinstance(costs, (list, tuple, np.ndarray)) and np.shape(costs) == (len(self),):
            given = list(enumerate(costs))
        else:
            raise InputError(f"costs must be a mapping, or one number for each {self.what}")
        for at, cost in given:
            if not (isinstance(cost, float) and _CHEAPEST <= cost <= _DEAREST):
                field = f"the cost of {show(self.names[at])}"
                cost = values.number(field, cost, 0, open=True)
                values.number(field, cost, _CHEAPEST, _DEAREST)
            result[at] = cost
        return result
