"""Stopping by the generalised likelihood ratio, at thresholds that hold under any sampling.

Each threshold is the log risk plus, for each arm, the regret of a mixture martingale; see Kaufmann
and Koolen, "Mixture martingales revisited". docs/experiments-methods.md derives them.
"""

import math

from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.costs import cost
from nextbest.experiments.iid.layout import (
    BOUNDED,
    COUNT,
    FAMILY,
    GAUSSIAN,
    HEURISTIC,
    LOG_RISK,
    MARGIN,
    MEAN,
    NEXT_LOOK,
    POISSON,
    RIVAL,
    SEEN,
    STOPPED,
    STUDENT,
    THRESHOLD,
    VARIANCE,
    WARM,
    WINNER,
    best_mean,
    lean_kernel,
)

# A gamma prior so vague that the outcomes' units hardly matter.
_SHAPE, _RATE = 0.1, 1e-6
_PRIOR = _SHAPE * math.log(_RATE) - math.lgamma(_SHAPE)


@lean_kernel
def regret(arms: Floats, state: Floats, arm: int) -> float:
    """By how much an arm's greatest log likelihood can exceed that of its mixture."""
    family, count = state[FAMILY], float(arms[arm, COUNT])
    if family <= GAUSSIAN:
        return 0.5 * math.log(count + 1.0) + (math.log(2.0) if family <= BOUNDED else 0.0)
    total = count * abs(float(arms[arm, MEAN]))
    events, exposure = (total, count) if family == POISSON else (count, total)
    fitted = events * (math.log(events / exposure) - 1.0) if events > 0.0 else 0.0
    mixed = math.lgamma(_SHAPE + events) - (_SHAPE + events) * math.log(_RATE + exposure)
    return fitted - _PRIOR - mixed


@lean_kernel
def arm_threshold(arms: Floats, state: Floats, arm: int, log_risk: float) -> float:
    """The evidence against an arm's true mean ever passes this with chance exp(-log_risk)."""
    count = float(arms[arm, COUNT])
    if state[FAMILY] == STUDENT:
        bar = math.exp((2.0 * log_risk + math.log(count + 1.0)) / count)
        if bar >= count + 1.0 or arms[arm, VARIANCE] == 0.0:
            return math.inf
        return 0.5 * count * math.log1p((bar - 1.0) / (1.0 - bar / (count + 1.0)))
    plain = log_risk + regret(arms, state, arm)
    return plain * (1.0 + 1.0 / count) if state[FAMILY] == GAUSSIAN else plain


@lean_kernel
def pair_threshold(arms: Floats, state: Floats, one: int, other: int, pairs: float) -> float:
    """The same for the summed evidence of two arms, where the risk is shared among `pairs`."""
    if state[FAMILY] == STUDENT:  # These martingales do not multiply, so each arm has its own risk.
        each = state[LOG_RISK] + math.log(len(arms))
        return arm_threshold(arms, state, one, each) + arm_threshold(arms, state, other, each)
    plain = float(state[LOG_RISK]) + math.log(pairs)
    plain += regret(arms, state, one) + regret(arms, state, other)
    fewest = float(min(arms[one, COUNT], arms[other, COUNT]))
    return plain * (1.0 + 1.0 / fewest) if state[FAMILY] == GAUSSIAN else plain


@lean_kernel
def heuristic(state: Floats) -> float:
    """The threshold of the papers' experiments. It has no proof."""
    return float(state[LOG_RISK]) + math.log1p(math.log(state[SEEN]))


@lean_kernel
def _threshold(arms: Floats, state: Floats, best: int, other: int) -> float:
    if state[THRESHOLD] == HEURISTIC:
        return heuristic(state)
    return pair_threshold(arms, state, best, other, len(arms) - 1.0)


@lean_kernel
def judge(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    """Stop once the best mean has enough evidence against each other arm."""
    if not state[WARM] or state[SEEN] < state[NEXT_LOOK]:
        return
    state[NEXT_LOOK] = 1.001 * state[SEEN]  # A look costs more than a step, and changes slowly.
    best, other = best_mean(arms), int(state[RIVAL])
    for _ in range(len(arms)):  # The last obstacle is nearly always the next.
        if other != best:
            evidence = cost(arms, state, best, other, state[MARGIN])
            if evidence <= state[LOG_RISK] or not evidence > _threshold(arms, state, best, other):
                state[RIVAL] = other
                return
        other = other + 1 if other + 1 < len(arms) else 0
    state[WINNER], state[STOPPED] = best, 1.0


@kernel
def remaining(arms: Floats, state: Floats) -> float:
    """The visitors still needed if the evidence goes on growing in step with them."""
    if not state[WARM]:
        return math.inf
    best, growth = best_mean(arms), 1.0
    for other in range(len(arms)):
        if other != best:
            evidence = cost(arms, state, best, other, state[MARGIN])
            growth = max(growth, _threshold(arms, state, best, other) / evidence)
    return (growth - 1.0) * float(state[SEEN])


@lean_kernel
def never(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    """Do not stop."""


@kernel
def largest_lead(arms: Floats, state: Floats, one: int, other: int, pairs: float) -> float:
    """The most that `other` can be ahead of `one`: any more, and the cost passes the threshold."""
    if arms[one, COUNT] == 0.0 or arms[other, COUNT] == 0.0:
        return math.inf
    bar = pair_threshold(arms, state, one, other, pairs)
    low = float(arms[other, MEAN] - arms[one, MEAN])
    high = 1.0
    if state[FAMILY] > BOUNDED:
        step = 1e-3 * (abs(low) + math.sqrt(arms[one, VARIANCE] + arms[other, VARIANCE])) or 1e-3
        while not cost(arms, state, one, other, low + step) > bar:
            step *= 4.0
            if step > 1e15:
                return math.inf
        high = low + step
    for _ in range(30):
        middle = 0.5 * (low + high)
        low, high = (low, middle) if cost(arms, state, one, other, middle) > bar else (middle, high)
    return high


@kernel
def lone_threshold(arms: Floats, state: Floats, arm: int) -> float:
    """The threshold for a method that bounds each arm by itself."""
    if state[THRESHOLD] == HEURISTIC:
        return heuristic(state)
    return arm_threshold(arms, state, arm, state[LOG_RISK] + math.log(len(arms)))
