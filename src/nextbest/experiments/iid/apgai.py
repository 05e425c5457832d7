"""APGAI: find any arm whose mean reaches a level, or show that none does.

Jourdan and Reda, "An anytime algorithm for good arm identification".
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.families import divergence
from nextbest.experiments.iid.glr import lone_threshold
from nextbest.experiments.iid.layout import (
    COUNT,
    GUESS,
    MEAN,
    OPTIONS,
    STOPPED,
    WARM,
    WINNER,
    choose,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Findings, Method, Rule
from nextbest.experiments.settings import Settings
from nextbest.experiments.truth import Truth

LEVEL = OPTIONS


@kernel
def _evidence(arms: Floats, state: Floats, arm: int) -> float:
    """That the arm is above the level; negative if it is below."""
    value = arms[arm, COUNT] * divergence(arms, state, arm, state[LEVEL])[0]
    return math.copysign(value, arms[arm, MEAN] - state[LEVEL])


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    """The arm most surely above the level or, if none is, the one least surely below."""
    if warming(arms, state):
        return
    pick, most = 0, -math.inf
    for arm in range(len(arms)):
        evidence = _evidence(arms, state, arm)
        if evidence > most:
            pick, most = arm, evidence
    state[GUESS] = pick
    choose(state, pick)


@kernel
def judge(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if not state[WARM]:
        return
    below = 0
    for arm in range(len(arms)):
        evidence = _evidence(arms, state, arm)
        if abs(evidence) > lone_threshold(arms, state, arm):
            below += evidence < 0.0
            if evidence > 0.0:
                state[WINNER], state[STOPPED] = arm, 1.0
    if below == len(arms):
        state[STOPPED] = 1.0


class _Rule(Sampler):
    def best(self) -> int | None:
        arm = self.favourite()
        above = self.arms[arm, MEAN] > self.state[LEVEL] and not self.state[STOPPED]
        return arm if above or self.state[WINNER] >= 0 else None

    def _is_contradicted(self) -> bool:
        is_good, winner = self.arms[:, MEAN] > self.state[LEVEL], int(self.state[WINNER])
        return bool(is_good.any() if winner < 0 else not is_good[winner])

    def findings(self) -> Findings:
        """The question is not which arm is best, so no arm is ruled out and no loss is bounded."""
        return super().findings()._replace(standing=np.zeros(len(self.arms), int), loss=math.inf)


class GoodArm(Method, frozen=True):
    """The result's `best` is an arm whose mean is better than `level`, or None if none is."""

    level: float

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        scale = settings.scale()
        level = values.number("level", self.level, scale.low, scale.high, open=True)
        if settings.margin:
            raise InputError("good-arm identification takes a level, and no margin")
        return _Rule(arms, settings, stream, plan, judge, [scale.inward(level)])

    def losses(self, truth: Truth, settings: Settings) -> Mapping[Name | None, float]:
        short = settings.scale().inward(self.level) - truth.means
        return dict(zip((*truth.arms, None), np.append(short, -short.min()).clip(0), strict=True))
