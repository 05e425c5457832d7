"""DKM: a learner proposes weights, and nature answers with the closest alternative.

Degenne, Koolen and Menard, "Non-asymptotic pure exploration by solving games". The learner is
AdaHedge (de Rooij, van Erven, Grunwald and Koolen, "Follow the leader if you can, hedge if you
must"). Each candidate answer has its own, in a column of the memo: total gains, then its gap.
"""

import math
from collections.abc import Sequence

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.costs import meeting
from nextbest.experiments.iid.families import bound, divergence, kl, variance_curve
from nextbest.experiments.iid.layout import (
    BOUNDED,
    COUNT,
    FAMILY,
    LEADERS,
    MARGIN,
    MEAN,
    SEEN,
    best_mean,
    track,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@kernel
def _hedge(memo: Floats, learner: int, weights: Floats) -> float:
    """Fill in the learner's weights, and return its potential: a smooth maximum of its gains."""
    count, top, total = len(weights), -math.inf, 0.0
    heat = memo[count, learner] / math.log(count)
    for arm in range(count):
        top = max(top, memo[arm, learner])
    for arm in range(count):
        behind = top - memo[arm, learner]
        weights[arm] = max(math.exp(-behind / heat), 1e-12) if behind > 0.0 else 1.0
        total += weights[arm]
    for arm in range(count):
        weights[arm] /= total
    return float(top + heat * math.log(total))


@kernel
def _optimism(arms: Floats, state: Floats, arm: int, mean: float) -> float:
    """The most evidence against this mean that any plausible distribution of the arm would give."""
    level = math.log(state[SEEN])
    gain: float = level / arms[arm, COUNT]
    gaussian = (math.sqrt(gain) + math.sqrt(divergence(arms, state, arm, mean)[0])) ** 2
    if state[FAMILY] == BOUNDED:  # There is no distribution at a bound: widen as a Gaussian would.
        return gaussian
    variance = variance_curve(arms, state, arm)[0]
    for side in (-1.0, 1.0):
        gain = max(gain, kl(state[FAMILY], bound(arms, state, arm, level, side), mean, variance))
    return min(gain, 2.0 * gaussian)  # It is infinite against a rate of 0 or 1.


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    count, best = len(arms), best_mean(arms)
    learner, weights = 1 + best % LEADERS, np.empty(count)
    before = _hedge(memo, learner, weights)
    rival, point, least = best, 0.0, math.inf
    for arm in range(count):
        if arm != best:
            ratio = weights[arm] / weights[best]
            at, mine, theirs = meeting(arms, state, best, arm, ratio, state[MARGIN])
            if mine + ratio * theirs < least:
                rival, point, least = arm, at, mine + ratio * theirs
    earned = 0.0
    for arm in range(count):
        mean = point if arm == best else point + state[MARGIN] if arm == rival else arms[arm, MEAN]
        gain = _optimism(arms, state, arm, mean)
        earned += weights[arm] * gain
        memo[arm, learner] += gain
        memo[arm, 0] += weights[arm]
    memo[count, learner] += max(_hedge(memo, learner, weights) - before - earned, 0.0)
    track(arms, memo, state)


class Dkm(Method, frozen=True):
    """Learn the optimal weights online, with optimism in place of forced exploration."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return Sampler(arms, settings, stream, plan, columns=1 + min(len(arms), LEADERS))
