"""The three arrays that every kernel here works on, and the steps that all methods share.

`arms` has a row for each arm. `memo` has one too, and a last row to spare, for a method's own use.
`state` holds what changes and then the settings. Means are signed so that higher is better.
"""

import math

import numpy as np

from nextbest.core.kernels import F, Floats, Stream, _compile
from nextbest.core.streams import uniform
from nextbest.experiments.settings import Settings

# The columns of `arms`. Bounded outcomes add a histogram of LEVELS evenly spaced values.
COUNT, TOTAL, MEAN, VARIANCE, ASKED, HISTOGRAM = range(6)
LEVELS = 41

# `state`, first its arms: the plan is FIRST with the chance CHANCE, and otherwise SECOND. RIVAL
# last stood in the way of stopping, and GUESS overrides the best mean as the best guess.
FIRST, SECOND, RIVAL, GUESS, WINNER = range(5)
CHANCE, SEEN, WARM, STOPPED, NEXT_LOOK = range(5, 10)
FAMILY, SD, SIGN, LOW, HIGH, MARGIN, LOG_RISK, THRESHOLD, OPTIONS = range(10, 19)
_OPTION_COUNT = 5

BERNOULLI, BOUNDED, GAUSSIAN, STUDENT, POISSON, EXPONENTIAL = range(6)
PROVEN, HEURISTIC, NEVER = range(3)
# What depends on a pair of arms is kept for this many leaders, and shared beyond that.
LEADERS = 64


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, _nrt=False, forceinline=True)


def new_state(settings: Settings) -> Floats:
    scale, state = settings.scale(), np.zeros(OPTIONS + _OPTION_COUNT)
    families = {
        "binary": BERNOULLI,
        "gaussian": GAUSSIAN if settings.sd else STUDENT,
        "poisson": POISSON,
        "exponential": EXPONENTIAL,
    }
    state[[GUESS, WINNER]] = -1
    state[FAMILY], state[SD] = families.get(scale.kind, BOUNDED), settings.sd or 0.0
    state[SIGN] = math.copysign(1, scale.unit)
    state[[LOW, HIGH]] = sorted(map(scale.inward, (scale.low, scale.high)))
    state[MARGIN] = settings.margin / abs(scale.unit)
    state[LOG_RISK] = -math.log(1 - settings.target_confidence)
    state[THRESHOLD] = ("proven", "heuristic", "never").index(settings.stopping)
    return state


def new_arms(count: int, state: Floats) -> Floats:
    return np.zeros((count, HISTOGRAM + (LEVELS if state[FAMILY] == BOUNDED else 0)))


@lean_kernel
def merge(arms: Floats, state: Floats, arm: int, count: float, mean: float, spread: float) -> None:
    """Add outcomes with this count, mean and variance to an arm's moments."""
    arms[arm, COUNT] += count
    state[SEEN] += count
    part, gap = count / arms[arm, COUNT], mean - arms[arm, MEAN]
    arms[arm, MEAN] += part * gap
    arms[arm, VARIANCE] = (1.0 - part) * (arms[arm, VARIANCE] + part * gap * gap) + part * spread


@lean_kernel
def observe(arms: Floats, state: Floats, stream: Stream, arm: int, outcome: float) -> None:
    """Add an outcome. A bounded one is rounded to a level at random, which keeps its mean."""
    arms[arm, TOTAL] += outcome
    if state[FAMILY] == BOUNDED:
        level = max(min(int(outcome * (LEVELS - 1) + uniform(stream)), LEVELS - 1), 0)
        arms[arm, HISTOGRAM + level] += 1.0
        outcome = level / (LEVELS - 1)
    merge(arms, state, arm, 1.0, outcome, 0.0)


@lean_kernel
def take(arms: Floats, state: Floats, stream: Stream) -> tuple[int, float]:
    """Draw from the plan: the arm, and the chance that it had."""
    arm, chance = int(state[FIRST]), float(state[CHANCE])
    if chance < 1.0 and uniform(stream) >= chance:
        arm, chance = int(state[SECOND]), 1.0 - chance
    arms[arm, ASKED] += 1.0
    return arm, chance


@lean_kernel
def choose(state: Floats, arm: int) -> None:
    """Plan one arm for certain."""
    state[FIRST] = state[SECOND] = arm
    state[CHANCE] = 1.0


@lean_kernel
def least_asked(arms: Floats) -> int:
    least = 0
    for arm in range(1, len(arms)):
        if arms[arm, ASKED] < arms[least, ASKED]:
            least = arm
    return least


@lean_kernel
def best_mean(arms: Floats) -> int:
    """The empirical best among the arms that have an outcome."""
    best, most = 0, -math.inf
    for arm in range(len(arms)):
        if arms[arm, MEAN] > most and arms[arm, COUNT] > 0.0:
            best, most = arm, arms[arm, MEAN]
    return best


@lean_kernel
def warming(arms: Floats, state: Floats) -> bool:
    """Plan in turns, and say so, until every arm has an outcome, and a variance if it needs one."""
    if state[WARM]:
        return False
    lacking = False
    for arm in range(len(arms)):
        flat = state[FAMILY] == STUDENT and arms[arm, VARIANCE] == 0.0
        lacking |= flat or arms[arm, COUNT] == 0.0
    if lacking:
        choose(state, least_asked(arms))
    state[WARM] = not lacking
    return lacking


@lean_kernel
def track(arms: Floats, memo: Floats, state: Floats) -> None:
    """Plan the arm that is furthest behind its target count, in the first column of `memo`."""
    behind = 0
    for arm in range(1, len(arms)):
        if memo[arm, 0] - arms[arm, ASKED] > memo[behind, 0] - arms[behind, ASKED]:
            behind = arm
    choose(state, behind)
