"""What is believed after some answers, and the sources of likelihoods that beliefs draw on."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core.kernels import Floats, Ints, vector_kernel
from nextbest.core.saving import stored
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.table import View

# Scoring leaves out the least likely causes, up to this share of the doubt. Beliefs keep them all.
NEGLECTED = 2e-3
# Scoring treats a smaller doubt as this large, since single precision would lose it.
LEAST_DOUBT = 1e-3
_OCTAVES, _LANES = 64, 4


class Source(msgspec.Struct, frozen=True, dict=True, eq=False, tag_field="kind"):
    """P(outcome | cause) for every part, and how common each cause is. It never changes."""

    counts: Floats
    """by cause: how many cases the prior rests on"""

    @property
    def several_faults(self) -> bool:
        """Whether more than one cause can be present at once."""
        return False

    @abstractmethod
    def likelihoods(self, belief: "Belief", part: int) -> Floats:
        """Outcomes x causes, given the outcomes so far."""

    @abstractmethod
    def views(self, belief: "Belief", causes: Ints, weights: Floats) -> Iterator[View]:
        """Views that together cover every part, in order."""

    def information(self, belief: "Belief") -> Floats:
        """Two rows of nats: what each part tells about the group, and about the cause."""
        pieces = [view.information() for view in belief.views()]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)

    def start(self, regions: Regions) -> "Belief":
        """The belief before any answer."""
        return Belief(self, regions, self.counts / self.counts.sum())

    def taught(self, shares: Floats, outcomes: Sequence[tuple[int, int]]) -> Self:
        """A copy that has learned from one solved case, which `shares` spreads over the causes."""
        return msgspec.structs.replace(self, counts=self.counts + shares)

    def restored(
        self, listed: Questionnaire, regions: Regions, parts: Mapping[str, Any]
    ) -> Questionnaire:
        """Check what a file gave, and return the tests: the `listed` ones, or its own."""
        stored("prior", self.counts, np.float64, (None,), 0, 1e300)
        stored("prior", self.counts.sum(keepdims=True), np.float64, (1,), 1e-300)
        regions.checked(len(self.counts))
        return listed


class Belief:
    """The chance of each cause. It never changes: an answer gives a new one."""

    __slots__ = ("chances", "log_mass", "masses", "regions", "seen", "source", "weights")

    def __init__(
        self,
        source: Source,
        regions: Regions,
        weights: Floats,
        log_mass: float = 0.0,
        seen: tuple[int, ...] = (),
    ) -> None:
        self.source, self.regions, self.weights = source, regions, weights
        self.log_mass = log_mass
        """the logarithm of the chance of the outcomes so far"""
        self.seen = seen
        self.masses, self.chances = regions.weigh(weights)
        """by group, and by decision"""

    def predicted(self, part: int) -> Floats:
        """The chance of each outcome of a part."""
        return self.source.likelihoods(self, part) @ self.weights

    def after(self, part: int, outcome: int) -> "Belief | None":
        """The belief after an outcome, or None if no cause could give it."""
        weights = np.empty_like(self.weights)
        mass = _update(self.weights, self.source.likelihoods(self, part)[outcome], weights)
        if mass <= 0:
            return None
        log_mass = self.log_mass + math.log(mass)
        return Belief(self.source, self.regions, weights, log_mass, (*self.seen, part))

    def without(self, parts: Sequence[int]) -> "Belief":
        """The same belief, in which these parts will never be known."""
        seen = (*self.seen, *parts)
        return Belief(self.source, self.regions, self.weights, self.log_mass, seen)

    def finished(self, target: float) -> bool:
        """Whether reaching `target` for the leading decision leaves nothing more to find."""
        return True

    def doubt(self) -> float:
        """The entropy of the group, in nats: the most that tests can tell."""
        masses = self.masses[self.masses > 0]
        return float(-masses @ np.log(masses))

    def in_play(self) -> tuple[Ints, Floats]:
        """The causes that matter to a score, and their weights."""
        causes, weights = np.empty(len(self.weights), np.int64), np.empty(len(self.weights))
        groups = self.regions.order, self.regions.bounds, self.masses
        count = _in_play(self.weights, *groups, np.zeros(_OCTAVES * _LANES), causes, weights)
        return causes[:count], weights[:count]

    def views(self, whole: bool = False) -> Iterator[View]:
        """Views that cover every part. With `whole`, they hold every cause that is possible."""
        if not whole:
            return self.source.views(self, *self.in_play())
        causes = self.regions.order[self.weights[self.regions.order] > 0]
        return self.source.views(self, causes, self.weights[causes])


@vector_kernel
def _update(prior: Floats, likelihood: Floats, posterior: Floats) -> float:
    """Bayes' rule. A possible cause keeps a weight above 0, so later answers can bring it back."""
    mass = 0.0
    for cause in range(len(prior)):
        mass += prior[cause] * likelihood[cause]
    for cause in range(len(prior)):
        possible = (prior[cause] > 0.0) & (likelihood[cause] > 0.0)
        posterior[cause] = max(prior[cause] * likelihood[cause] / mass, 1e-280) if possible else 0.0
    return mass


@vector_kernel
def _in_play(
    weights: Floats,
    order: Ints,
    bounds: Ints,
    masses: Floats,
    tallies: Floats,
    causes: Ints,
    kept: Floats,
) -> int:
    leader, lead, doubt = 0, 0.0, 0.0
    for group in range(len(masses)):
        if masses[group] > lead:
            leader, lead = group, masses[group]
    for group in range(len(masses)):
        doubt += masses[group] if group != leader else 0.0
    lift = LEAST_DOUBT / doubt if 0.0 < doubt < LEAST_DOUBT else 1.0
    start, stop = bounds[leader], bounds[leader + 1]
    for at in range(len(order)):
        kept[at] = weights[np.uint64(order[at])] * (1.0 if (at >= start) & (at < stop) else lift)
    for at in range(len(order)):  # Neighbours use different tallies, so none waits for another.
        exponent = int(np.float64(kept[at]).view(np.int64) >> 52)
        octave = max(0, min(1023 - exponent, _OCTAVES - 1))
        tallies[np.uint64(octave * _LANES + (at & (_LANES - 1)))] += kept[at]
    octave, dropped = _OCTAVES, 0.0
    while octave > 1:
        for lane in range(_LANES):
            dropped += tallies[(octave - 1) * _LANES + lane]
        if octave < _OCTAVES and dropped > NEGLECTED * doubt * lift:
            break
        octave -= 1
    floor, count, total = 0.5 ** (octave - 1), 0, 0.0
    for at in range(len(order)):
        weight = kept[at]
        causes[np.uint64(count)], kept[np.uint64(count)] = order[at], weight
        count += weight >= floor
    for at in range(count):
        total += kept[at]
    for at in range(count):
        kept[at] /= total
    return count
