"""Likelihoods that a user's function gives on demand, a block of tests at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.core.values import whole
from nextbest.diagnosis.answers import Label, Test, key
from nextbest.diagnosis.arrays import outcome_chances
from nextbest.diagnosis.belief import Belief, Source
from nextbest.diagnosis.questionnaire import Generated, Questionnaire
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.table import Table, View

Likelihood = Callable[[Floats, Floats], Any]
_BLOCK_CELLS = 250_000


class Blockwise(Source, frozen=True, dict=True):
    """A source with no stored table."""

    @abstractmethod
    def size(self) -> int:
        """How many tests there are."""

    @abstractmethod
    def block(self, causes: Ints, start: int, stop: int) -> Floats:
        """Causes x tests x outcomes."""

    def likelihoods(self, belief: Belief, part: int) -> Floats:
        return np.ascontiguousarray(self.block(np.arange(len(self.counts)), part, part + 1)[:, 0].T)

    def views(self, belief: Belief, causes: Ints, weights: Floats) -> Iterator[View]:
        step, rows = max(1, _BLOCK_CELLS // len(causes)), np.arange(len(causes))
        for start in range(0, self.size(), step):
            block = self.block(causes, start, min(start + step, self.size()))
            offsets = np.arange(block.shape[1] + 1) * block.shape[2]
            table = Table(block.reshape(len(causes), -1).T, offsets)
            yield View(table, belief.regions, causes, weights, rows)


class Computed(Blockwise, frozen=True, dict=True, tag="function"):
    """Each cause is a row of parameters, and each test a row of settings."""

    parameters: Floats
    designs: Floats
    options: tuple[Label, ...]
    costs: Floats | None

    def using(self, function: Likelihood) -> Self:
        """Itself, holding the function, which a saved file cannot."""
        if not callable(function):
            raise InputError("this model needs its function: pass likelihood=")
        self.__dict__["function"] = function
        self.parameters.flags.writeable = self.designs.flags.writeable = False
        self.block(np.arange(len(self.counts)), 0, min(2, self.size()))
        return self

    def size(self) -> int:
        return len(self.designs)

    def block(self, causes: Ints, start: int, stop: int) -> Floats:
        given = self.__dict__["function"](self.parameters[causes], self.designs[start:stop])
        block = outcome_chances("the likelihood function's result", given)
        wanted = (len(causes), stop - start, len(self.options))
        if block.shape != wanted:
            raise InputError(
                f"the likelihood function gave shape {np.shape(given)} for {wanted[0]} causes, "
                f"{wanted[1]} tests and {wanted[2]} answers"
            )
        return block

    def taught(self, shares: Floats, outcomes: Sequence[tuple[int, int]]) -> Self:
        return super().taught(shares, outcomes).using(self.__dict__["function"])

    def restored(
        self, listed: Questionnaire, regions: Regions, parts: Mapping[str, Any]
    ) -> Questionnaire:
        super().restored(listed, regions, parts)
        if self.costs is not None:
            stored("costs", self.costs, np.float64, (self.size(),), 0, 1e15)
        return Designs(self.using(parts.get("likelihood")))  # type: ignore[arg-type]


class Designs(Generated):
    """Tests named 0, 1, and so on."""

    def __init__(self, source: Computed) -> None:
        super().__init__(source.size(), source.costs)
        self._designs, self._options = source.designs, source.options

    def make(self, at: int) -> Test:
        text = f"test {at}: {self._designs[at].tolist()}"
        return Test(at, self._options, text, float(self.costs[at]))

    def place(self, name: object) -> int:
        return whole("the test", key(name), 0, len(self) - 1)
