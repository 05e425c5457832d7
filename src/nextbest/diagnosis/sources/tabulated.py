"""Likelihoods held in a table, each row the mean of a Dirichlet that solved cases update."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.diagnosis.belief import Belief, Source
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.table import Table, View

STRENGTH = 20.0  # By default a stated probability counts as much as this many solved cases.


class Tabulated(Source, frozen=True, dict=True, tag="table"):
    """Outcomes are independent, given the cause."""

    likelihood: Floats
    """outcomes x causes"""
    offsets: Ints
    strength: Floats
    """how many cases each row rests on: parts x causes, or 1 x 1 if all are alike"""
    copies: int = 1
    """how many causes one case counts towards; a fitted model has one in each tree"""

    @classmethod
    def stated(cls, prior: Floats, likelihood: Floats, offsets: Ints, strength: float) -> Self:
        """From probabilities that are each worth `strength` cases."""
        table = np.ascontiguousarray(likelihood)
        return cls(prior * strength * len(prior), table, offsets, np.full((1, 1), strength))

    @cached_property
    def table(self) -> Table:
        """The layouts that methods read."""
        return Table(self.likelihood, self.offsets)

    def likelihoods(self, belief: Belief, part: int) -> Floats:
        return self.likelihood[self.offsets[part] : self.offsets[part + 1]]

    def views(self, belief: Belief, causes: Ints, weights: Floats) -> Iterator[View]:
        yield View(self.table, belief.regions, causes, weights, causes, belief.seen, True)

    def _strengths(self) -> Floats:
        return np.broadcast_to(self.strength, (len(self.offsets) - 1, len(self.counts)))

    def taught(self, shares: Floats, outcomes: Sequence[tuple[int, int]]) -> Self:
        likelihood, strength = self.likelihood.copy(), self._strengths().copy()
        causes = np.flatnonzero(shares)
        added = np.minimum(shares[causes] * self.copies, 1)
        for part, outcome in outcomes:
            block = likelihood[self.offsets[part] : self.offsets[part + 1]]
            seen = block[:, causes] * strength[part, causes]
            seen[outcome] += added
            strength[part, causes] += added
            block[:, causes] = seen / seen.sum(axis=0)
        taught = replace(
            self, counts=self.counts + shares, likelihood=likelihood, strength=strength
        )
        taught.__dict__["table"] = self.table.revised(likelihood, causes)
        return taught

    def drawn(self, seed: Sequence[int]) -> Self:
        """One draw of the prior and the table from their posterior."""
        random, sizes = np.random.default_rng(seed), np.diff(self.offsets)

        def draw(shapes: Floats) -> Floats:  # What is possible stays so, however small its shape.
            return np.where(shapes > 0, random.standard_gamma(shapes).clip(1e-30), 0)

        table = draw(self.likelihood * np.repeat(self._strengths(), sizes, axis=0))
        table /= np.repeat(np.add.reduceat(table, self.offsets[:-1]), sizes, axis=0)
        return replace(self, counts=draw(self.counts), likelihood=table)

    def restored(
        self, listed: Questionnaire, regions: Regions, parts: Mapping[str, Any]
    ) -> Questionnaire:
        stored("offsets", self.offsets, np.int64, listed.offsets.shape)
        stored("offsets", self.offsets - listed.offsets, np.int64, (None,), 0, 0)
        shape = (int(self.offsets[-1]), len(self.counts))
        stored("likelihood", self.likelihood, np.float64, shape, 0, 1)
        totals = np.add.reduceat(self.likelihood, self.offsets[:-1])
        stored("likelihood", totals, np.float64, (None, None), 0.999, 1.001)
        stored("strength", self._strengths().copy(), np.float64, totals.shape, 1e-9, 1e300)
        return super().restored(listed, regions, parts)
