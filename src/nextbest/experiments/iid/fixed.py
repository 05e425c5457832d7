"""Shares that never change: the uniform allocation and the oracle's."""

from collections.abc import Sequence

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.layout import (
    ASKED,
    track,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if not warming(arms, state):
        asked = arms[:, ASKED].sum() + 1.0
        for arm in range(len(arms)):
            memo[arm, 0] = asked * memo[arm, 1]
        track(arms, memo, state)


class Oracle(Method, frozen=True):
    """Track given weights, one for each arm, such as those of `characteristic_time`."""

    weights: list[float]

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        weights = np.array([values.number("a weight", each, 0, 1e15) for each in self.weights])
        if len(weights) != len(arms) or not weights.any():
            raise InputError(f"the oracle needs {len(arms)} weights, not all 0")
        rule = Sampler(arms, settings, stream, plan, columns=2)
        rule.memo[:-1, 1] = weights / weights.sum()
        return rule


class Uniform(Method, frozen=True):
    """Each arm in turn."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return Oracle([1.0] * len(arms)).build(arms, settings, stream)
