"""One version of a model. It never changes, so a case keeps the version that it opened with."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.diagnosis.answers import Label, Names
from nextbest.diagnosis.belief import Belief, Source
from nextbest.diagnosis.calibration import Calibration
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions


@dataclass(frozen=True, eq=False)
class Problem:
    """Tests, causes and decisions."""

    tests: Questionnaire
    source: Source
    regions: Regions
    causes: tuple[Label, ...] | None
    """None where the causes are the model's own invention, and users know only the decisions"""
    calibration: Calibration | None = None
    min_gain: float = 0.0
    """the fewest nats worth a question of ordinary cost"""
    left_out: Mapping[str, str] = field(default_factory=dict)
    solved: int = 0

    @cached_property
    def start(self) -> Belief:
        """The belief before any answer."""
        return self.source.start(self.regions)

    @cached_property
    def lookup(self) -> Names:
        """Finds what `resolve` is given."""
        return Names("cause", self.causes or self.regions.names)

    def shares(self, cause: int, belief: Belief) -> Floats:
        """How a case that ended with this belief and this true cause counts towards each cause."""
        if self.causes is not None:
            return np.where(np.arange(len(belief.weights)) == cause, 1.0, 0.0)
        weights: Floats = np.where(self.regions.group_of == cause, belief.weights, 0)
        return weights / float(weights.sum())

    def matches(self, other: "Problem") -> bool:
        """Whether both are versions of one model."""
        alike = (self.tests.tests, self.lookup.names) == (other.tests.tests, other.lookup.names)
        return alike and np.array_equal(self.regions.group_of, other.regions.group_of)

    @cached_property
    def openings(self) -> dict[Hashable, tuple[int, Floats | None, float]]:
        """The first pick under the settings that were used lately."""
        return {}

    @cached_property
    def _usual(self) -> dict[int, list[float]]:
        return {}

    def usual(self, part: int) -> list[float]:
        """How common each outcome of a part is over all cases."""
        if part not in self._usual:
            self._usual[part] = self.start.predicted(part).tolist()
        return self._usual[part]

    @cached_property
    def burdens(self) -> Floats:
        """`burden` of the full costs."""
        costs = self.tests.costs
        return self.burden(costs) if costs.strides[0] else costs  # Millions of 1s share one cell.

    def burden(self, prices: Floats) -> Floats:
        """What each test's gain is divided by: 1 at the mean cost, and next to 0 if it is free.

        A fitted model takes the square root, since the weak gains of cheap tests are the ones
        that it estimates worst. A test that people often cannot answer weighs more.
        """
        relative = (prices / (self.tests.costs.mean() or 1)).clip(1e-9)
        power = 1 if self.causes else 0.5
        burdens: Floats = relative**power / (self.tests.answered + 1e-12)
        return burdens
