"""AdaP-TT: Top Two whose choices and results are differentially private.

Azize, Jourdan, Al Marjani and Basu, "On the complexity of differentially private best-arm
identification with fixed confidence". Each outcome enters one sum, over a phase as long as all the
arm's earlier ones, and that sum is released once, with noise. The kernels see only released means.
"""

import math
import random
from collections.abc import Sequence

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.layout import (
    COUNT,
    LOG_RISK,
    MARGIN,
    MEAN,
    OPTIONS,
    STOPPED,
    WINNER,
    best_mean,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.iid.targets import BY_LEADER, TRACKING, realise
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings

PRIVACY = OPTIONS
# The memo's columns after the tracker's: the last released phase, and the one in progress.
PHASE, SIZE, NEW_COUNT, NEW_UNITS = range(1, 5)
# Sums and noise are whole numbers of these parts, as the gaps between floats would leak.
_PARTS = 2**16
_SYSTEM = random.SystemRandom()


def draw_noise(scale: float) -> int:
    """Discrete Laplace noise from the operating system. No seed reproduces it."""
    return int(scale * _SYSTEM.expovariate(1)) - int(scale * _SYSTEM.expovariate(1))


@kernel
def radius(memo: Floats, state: Floats, arm: int) -> float:
    """How far a released mean can be from the truth, by sampling, noise and rounding."""
    size, shared = float(memo[arm, SIZE]), (len(memo) - 1) * (math.pi * memo[arm, PHASE]) ** 2 / 6.0
    if size == 0.0:
        return math.inf
    level = float(state[LOG_RISK]) + math.log(2.0 * shared)
    noise: float = level / (state[PRIVACY] * size)
    return math.sqrt((level + math.log(2.0)) / (2.0 * size)) + noise + 2.0 / _PARTS


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    leader, challenger, most, least = 0, 0, -math.inf, math.inf
    for arm in range(len(arms)):
        doubt = memo[arm, PHASE] / memo[arm, SIZE]
        index = arms[arm, MEAN] + math.sqrt(doubt) + doubt / state[PRIVACY]
        if index > most:
            leader, most = arm, index
    for arm in range(len(arms)):
        gap = arms[leader, MEAN] - arms[arm, MEAN] + state[MARGIN]
        cost = gap / math.sqrt(1.0 / arms[leader, COUNT] + 1.0 / arms[arm, COUNT])
        if arm != leader and cost < least:
            challenger, least = arm, cost
    realise(memo, state, leader, challenger, 0.5)


@kernel
def judge(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    best = best_mean(arms)
    floor = arms[best, MEAN] - radius(memo, state, best) + state[MARGIN]
    for arm in range(len(arms)):
        if arm != best and not arms[arm, MEAN] + radius(memo, state, arm) < floor:
            return
    state[WINNER], state[STOPPED] = best, 1.0


class _Rule(Sampler):
    private = True
    by_period = False

    def observe(self, arm: int, outcome: float, guard: float, ripe: bool) -> None:
        row, phase = self.arms[arm], self.memo[arm]
        row[COUNT] += 1
        phase[NEW_COUNT] += 1
        phase[NEW_UNITS] += round(outcome * _PARTS)
        if 2 * phase[NEW_COUNT] >= row[COUNT]:
            noised = int(phase[NEW_UNITS]) + draw_noise(_PARTS / self.state[PRIVACY])
            row[MEAN] = noised / (_PARTS * phase[NEW_COUNT])
            phase[PHASE:] = phase[PHASE] + 1, phase[NEW_COUNT], 0, 0
        self._step()

    def noise_draws(self) -> int:
        return int(self.memo[:, PHASE].sum())

    def _means(self) -> Floats:
        return np.where(self.arms[:, COUNT] > 0, self.arms[:, MEAN].clip(0, 1), np.nan)

    def _lead(self, one: int, other: int, pairs: float) -> float:
        radii = radius(self.memo, self.state, one) + radius(self.memo, self.state, other)
        return float(self.arms[other, MEAN] - self.arms[one, MEAN]) + radii


class PrivateTopTwo(Method, frozen=True):
    """`privacy` is the epsilon of differential privacy, for one outcome: lower hides more."""

    privacy: float = 1.0

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        if not settings.scale().bounded or settings.stopping == "heuristic":
            raise InputError(
                "private Top Two needs bounded outcomes, and has no heuristic stopping"
            )
        options = [values.number("privacy", self.privacy, 1e-3, 100)]
        rule = _Rule(arms, settings, stream, plan, judge, options, columns=5)
        rule.state[TRACKING] = BY_LEADER
        return rule
