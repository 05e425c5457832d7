"""LUCB, with KL bounds, or K-inf bounds for bounded outcomes.

Kalyanakrishnan, Tewari, Auer and Stone, "PAC subset selection in stochastic multi-armed bandits";
Kaufmann and Kalyanakrishnan, "Information complexity in bandit subset selection".
"""

import math
from collections.abc import Sequence

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.families import bound
from nextbest.experiments.iid.glr import lone_threshold
from nextbest.experiments.iid.layout import (
    ASKED,
    MARGIN,
    STOPPED,
    WARM,
    WINNER,
    best_mean,
    choose,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@kernel
def _rival(arms: Floats, state: Floats, best: int) -> tuple[int, float]:
    """The other arm with the highest upper bound, and that bound."""
    rival, most = best, -math.inf
    for arm in range(len(arms)):
        if arm != best:
            upper = bound(arms, state, arm, lone_threshold(arms, state, arm), 1.0)
            if upper > most or (upper == most and arms[arm, ASKED] < arms[rival, ASKED]):
                rival, most = arm, upper
    return rival, most


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    """The best mean and its rival, by turns."""
    if not warming(arms, state):
        best = best_mean(arms)
        memo[0, 0] = 1.0 - memo[0, 0]
        choose(state, best if memo[0, 0] else _rival(arms, state, best)[0])


@kernel
def judge(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if state[WARM]:
        best = best_mean(arms)
        lower = bound(arms, state, best, lone_threshold(arms, state, best), -1.0)
        if _rival(arms, state, best)[1] - lower < state[MARGIN]:
            state[WINNER], state[STOPPED] = best, 1.0


class Lucb(Method, frozen=True):
    """Sample the best mean and its highest rival, until their bounds part."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return Sampler(arms, settings, stream, plan, judge)
