"""Frank-Wolfe sampling: one step towards the optimal weights for each visitor.

Wang, Tzeng and Proutiere, "Fast pure exploration via Frank-Wolfe".
"""

import math
from collections.abc import Sequence

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.costs import meeting
from nextbest.experiments.iid.layout import (
    MARGIN,
    best_mean,
    track,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@kernel
def _spend(lines: Floats, level: float, best: float, out: Floats) -> float:
    """The least total weight that lifts every line to a level, given the best arm's weight."""
    total = best
    for row in range(len(lines)):
        out[row] = max(level + lines[row, 2] - lines[row, 0] * best, 0.0) / lines[row, 1]
        total += out[row]
    return total


@kernel
def direction(lines: Floats, out: Floats) -> float:
    """Solve the step's linear programme, and return the best arm's weight.

    A row (a, b, c) is a cost's tangent, a * best + b * own - c. Weights that sum to 1 are to
    maximise the least of them. At the optimum the best arm's weight is 0, or lifts one line alone.
    """
    low, high, found = math.inf, -math.inf, 0.0
    for row in range(len(lines)):
        low, high = min(low, -lines[row, 2]), max(high, lines[row, 0], lines[row, 1])
    for _ in range(45):
        level, feasible = 0.5 * (low + high), False
        for row in range(-1, len(lines)):
            best = max((level + lines[row, 2]) / lines[row, 0], 0.0) if row >= 0 else 0.0
            if not feasible and _spend(lines, level, best, out) <= 1.0:
                feasible, found = True, best
        low, high = (level, high) if feasible else (low, level)
    return found + 1.0 - _spend(lines, low, found, out)


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    count, best = len(arms), best_mean(arms)
    steps = memo[count, 0] = max(memo[count, 0], count) + 1.0
    lines, least = np.full((count, 3), math.inf), math.inf
    for arm in range(count):
        memo[arm, 0] = max(memo[arm, 0], 1.0)  # Target counts: the weights times the steps.
    for arm in range(count):
        if arm != best:
            _, a, b = meeting(arms, state, best, arm, memo[arm, 0] / memo[best, 0], state[MARGIN])
            cost = (a * memo[best, 0] + b * memo[arm, 0]) / (steps - 1.0)
            lines[arm, 0], lines[arm, 1], lines[arm, 2] = max(a, 1e-100), max(b, 1e-100), cost
            least = min(least, cost)
    rounds = int(steps) // count
    if least == 0.0 or int(math.sqrt(rounds)) ** 2 == rounds:
        for arm in range(count):
            memo[arm, 0] += 1.0 / count
    else:
        active, size = np.empty(count, np.int64), 0
        for arm in range(count):
            if lines[arm, 2] <= least + steps**-0.9 / count:
                for column in range(3):
                    lines[size, column] = lines[arm, column]
                active[size], size = arm, size + 1
        own = np.empty(size)
        memo[best, 0] += direction(lines[:size], own)
        for row in range(size):
            memo[active[row], 0] += own[row]
    track(arms, memo, state)


class Fws(Method, frozen=True):
    """Move the weights along the direction that raises the least costs fastest."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return Sampler(arms, settings, stream, plan)
