"""Successive Rejects and Sequential Halving, for a fixed budget, and their doubling forms.

Audibert, Bubeck and Munos, "Best arm identification in multi-armed bandits"; Karnin, Koren and
Somekh, "Almost optimal exploration in multi-armed bandits". Halving here keeps a run's earlier
rounds. A doubling form starts each run from nothing, and names the last finished run's survivor.
"""

import math
from collections.abc import Sequence

from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.layout import (
    ASKED,
    COUNT,
    GUESS,
    OPTIONS,
    TOTAL,
    choose,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings

HALVING, DOUBLING, BUDGET = range(OPTIONS, OPTIONS + 3)
# The memo's columns for an arm, and for its last row.
OUT, BASE_COUNT, BASE_TOTAL = range(3)
DOUBLINGS, GOAL, DROPPED = range(3)


@kernel
def _ranked(arms: Floats, memo: Floats, side: float) -> int:
    """The survivor with the best (side 1) or worst (-1) mean in this run."""
    found, most = 0, -math.inf
    for arm in range(len(arms)):
        mean = (arms[arm, TOTAL] - memo[arm, BASE_TOTAL]) / (
            arms[arm, COUNT] - memo[arm, BASE_COUNT]
        )
        if not memo[arm, OUT] and side * mean > most:
            found, most = arm, side * mean
    return found


@kernel
def _set_goal(memo: Floats, state: Floats, count: int) -> None:
    """How many outcomes each survivor must have in this run, before the next are dropped."""
    budget, left = state[BUDGET] * 2.0 ** memo[count, DOUBLINGS], count - memo[count, DROPPED]
    if state[HALVING]:
        memo[count, GOAL] += budget // (left * math.ceil(math.log2(count)))
    else:
        harmonic = 0.5
        for rank in range(2, count + 1):
            harmonic += 1.0 / rank
        memo[count, GOAL] = math.ceil((budget - count) / (harmonic * left))
    memo[count, GOAL] = max(memo[count, GOAL], 1.0)


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    count, pick = len(arms), 0
    if not memo[count, GOAL]:
        _set_goal(memo, state, count)
    for _ in range(count + 1):
        left, fewest, least = 0, math.inf, math.inf
        for arm in range(count):
            if not memo[arm, OUT]:
                left, fewest = left + 1, min(fewest, arms[arm, COUNT] - memo[arm, BASE_COUNT])
                if arms[arm, ASKED] - memo[arm, BASE_COUNT] < least:
                    pick, least = arm, arms[arm, ASKED] - memo[arm, BASE_COUNT]
        if left > 1 and fewest >= memo[count, GOAL]:
            for _ in range(left // 2 if state[HALVING] else 1):
                memo[_ranked(arms, memo, -1.0), OUT] = 1.0
                memo[count, DROPPED] += 1.0
        elif left == 1 and state[DOUBLING]:
            state[GUESS] = pick
            for arm in range(count):
                memo[arm, OUT] = 0.0
                memo[arm, BASE_COUNT], memo[arm, BASE_TOTAL] = arms[arm, COUNT], arms[arm, TOTAL]
            memo[count, DOUBLINGS] += 1.0
            memo[count, GOAL] = memo[count, DROPPED] = 0.0
        else:
            break
        _set_goal(memo, state, count)
    if not state[DOUBLING]:
        state[GUESS] = _ranked(arms, memo, 1.0)
    choose(state, pick)


class Elimination(Method, frozen=True):
    """Drop the worst arm, or with `halving` the worse half, in rounds that fill the budget."""

    halving: bool = False
    doubling: bool = False

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        budget = len(arms) * math.ceil(math.log2(len(arms))) if self.doubling else settings.budget
        if budget is None:
            raise InputError("this method needs a budget; its doubling form does not")
        options = [bool(self.halving), bool(self.doubling), budget]
        rule = Sampler(arms, settings, stream, plan, options=options, columns=3)
        rule.by_period = False
        return rule
