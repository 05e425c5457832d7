"""What an experiment needs from a method: whom to serve, and what the outcomes prove."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextbest.core.choice import Name, Status
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints, Stream
from nextbest.core.saving import stored
from nextbest.experiments.settings import Settings
from nextbest.experiments.truth import Truth

# BEATEN and TIED are only reported: such an arm still contends, but cannot be ahead of the best by
# more than the margin. It is TIED if its estimate is also within the margin of the best's.
CONTENDING, RULED_OUT, BLOCKED, RETIRED, BEATEN, TIED = range(6)
STANDINGS = ("contending", "ruled out", "blocked", "retired", "beaten", "tied")
Arrays = dict[str, np.ndarray]


class Findings(NamedTuple):
    """What is known of each answer, on the rules' scale. NaN and infinity stand for "unknown"."""

    best: int | None
    visitors: Floats
    means: Floats
    standing: Ints
    reference: int
    """the answer that `differences` are measured from"""
    differences: Floats
    """a row of (estimate, low, high) for each answer"""
    loss: float
    beats_control: bool | None = None
    answers: Sequence[Name] | None = None
    """their names, where they are not the arms"""
    baseline: tuple[float, float, float] | None = None
    """the reference's mean as (estimate, low, high), from which relative lifts are computed"""


class Verdict(msgspec.Struct):
    """When a rule became sure, and whether later data has refuted it."""

    best: int | None
    visitors: int
    period: str | None = None
    is_refuted: bool = False


class Rule(ABC):
    """Arms are numbers here, and outcomes arrive in the order in which they were assigned."""

    status: Status = "running"
    assumes = "each arm's outcomes are independent draws from one unchanging distribution"
    private = False
    can_restart = False
    """whether the rule collects new evidence after `discard_evidence`"""
    verdict: Verdict | None = None
    is_suspended = False
    """whether verdicts are withheld, after `suspend`"""

    @abstractmethod
    def assign(self) -> tuple[int, float]:
        """The next visitor's arm, and the chance that it had."""

    @abstractmethod
    def observe(self, arm: int, outcome: float, guard: float, ripe: bool) -> None:
        """The outcome of the oldest waiting visitor. Nothing may be settled unless `ripe`."""

    @abstractmethod
    def favourite(self) -> int:
        """The arm to serve to a visitor who is not counted."""

    @abstractmethod
    def findings(self) -> Findings:
        """The best guess and the bounds around it."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """The state to save."""

    def restore(self, saved: Mapping[str, Any], waiting: int) -> None:
        """Take on saved arrays, of which `waiting` visitors' outcomes are still to come."""
        fill(self.arrays(), saved)

    def withdraw(self, place: int, arm: int) -> None:
        """Forget the visitor at this place among those waiting, as if never assigned."""
        return

    def overrule(self, place: int, old: int, new: int, probability: float) -> None:
        """That visitor really got another arm, or got it with another chance."""
        return

    def remaining(self) -> float:
        """About how many more visitors a verdict needs, if the estimates are right."""
        return math.inf

    def noise_draws(self) -> int:
        return 0

    def close_period(self) -> None:
        """Let the next visitor start a new period."""
        return

    def shares(self) -> Floats:
        """Each arm's share of the next period."""
        raise InputError("this method works one visitor at a time: use ask and tell")

    def enter(self, totals: Floats, ripe: bool) -> None:
        """A whole period: for each metric and arm, its count, sum and sum of squares."""
        self.shares()

    def add_arm(self) -> None:
        raise InputError("only the drift-safe methods can add or retire an arm")

    def retire_arm(self, arm: int) -> None:
        self.add_arm()

    def discard_evidence(self) -> None:
        """Stop trusting all evidence so far, and withdraw any verdict."""
        self.status, self.verdict = "unsure", None

    def count_discarded(self) -> int:
        """Return how many observed visitors are not in the findings."""
        return 0

    def suspend(self) -> None:
        """Withdraw any verdict, and reach no other."""
        self.status, self.verdict, self.is_suspended = "running", None, True

    def refute_verdict(self) -> None:
        """End the experiment without a verdict, since later data contradicts the one reached."""
        self.status = "unsure"
        if self.verdict:
            self.verdict.is_refuted = True


def fill(arrays: Arrays, saved: Mapping[str, Any], **bounds: tuple[float, float]) -> None:
    """Copy saved arrays into fresh ones of the same type and shape, within any `bounds`."""
    for name, array in arrays.items():
        low, high = bounds.get(name, (-1e300, 1e300))
        array[...] = stored(name, saved[name], array.dtype.type, array.shape, low, high)


class Method(msgspec.Struct, frozen=True, tag=True):
    """A built-in method and its parameters. Its class name is part of the saved format."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        raise NotImplementedError

    def losses(self, truth: Truth, settings: Settings) -> Mapping[Name | None, float]:
        """How far each possible answer falls short, on the rules' scale."""
        return dict(zip(truth.arms, truth.means.max() - truth.means, strict=True))
