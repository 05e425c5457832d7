"""What the methods that ignore features and keep only counts have in common."""

from abc import abstractmethod

import numpy as np

from nextbest.bandits.method import Method
from nextbest.bandits.packing import Request
from nextbest.core.kernels import Floats


class Counted(Method):
    """Decides from how often each candidate was shown and what it earned."""

    @abstractmethod
    def weigh(self, shown: Floats, earned: Floats) -> Floats:
        """The candidates' weights."""

    def _counts(self, request: Request) -> tuple[Floats, Floats]:
        counts = self.tally.counts(request.keys)
        return counts[:, 0], counts[:, 1]

    def weights(self, request: Request) -> Floats:
        return self.weigh(*self._counts(request))

    def scores(self, request: Request) -> Floats:
        return means(*self._counts(request), 0.0)


def means(shown: Floats, earned: Floats, untried: float) -> Floats:
    """Each item's mean reward, or `untried`."""
    return np.where(shown > 0, earned / np.maximum(shown, 1), untried)
