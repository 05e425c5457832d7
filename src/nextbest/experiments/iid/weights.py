"""The characteristic time, and the shares that attain it.

Garivier and Kaufmann, "Optimal best arm identification with fixed confidence".
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextbest.core.choice import Name, Report
from nextbest.core.kernels import Floats, kernel
from nextbest.experiments.iid import layout
from nextbest.experiments.iid.costs import meeting
from nextbest.experiments.iid.layout import MARGIN, MEAN, best_mean
from nextbest.experiments.iid.rule import refuse_extras
from nextbest.experiments.settings import Settings
from nextbest.experiments.truth import Truth, truth_of


@kernel
def solve(arms: Floats, state: Floats, ratios: Floats, tolerance: float) -> float:
    """Improve each arm's weight over the best's, in place, and return the cost that they all reach.

    Each round fits every cost with the form a x / (b + x), which is exact for Gaussians, and solves
    that problem. A tie without a margin has cost 0, and the tied arms share equally.
    """
    count, best, margin = len(arms), best_mean(arms), state[MARGIN]
    fits, ties = np.ones((count, 2)), 0
    for arm in range(count):
        ties += arms[arm, MEAN] >= arms[best, MEAN] + margin and arm != best
    for arm in range(count):
        if ties:
            ratios[arm] = arms[arm, MEAN] == arms[best, MEAN]
        elif arm == best or not ratios[arm] > 0.0:
            ratios[arm] = 1.0
    inverse = math.inf  # Of the cost.
    for turn in range(0 if ties else 200):
        inverse = 0.0
        for arm in range(count):
            if arm != best:
                x = ratios[arm]
                _, mine, theirs = meeting(arms, state, best, arm, x, margin)
                cost = max(mine + x * theirs, 1e-100)
                b = max(x * x * theirs / max(mine, 1e-12 * cost), 1e-24)
                fits[arm, 0], fits[arm, 1] = cost * (b + x) / x, b
                inverse = max(inverse, (1.0 + math.sqrt(b)) / fits[arm, 0])
        for _ in range(100):  # Newton, from the side on which it cannot overshoot.
            excess, slope = -1.0, 0.0
            for arm in range(count):
                if arm != best:
                    room = fits[arm, 0] * inverse - 1.0
                    excess += fits[arm, 1] / room**2
                    slope += 2.0 * fits[arm, 0] * fits[arm, 1] / room**3
            inverse += excess / slope
            if not excess > 0.01 * tolerance:
                break
        change = 0.0
        for arm in range(count):
            if arm != best:
                x = min(max(fits[arm, 1] / (fits[arm, 0] * inverse - 1.0), 1e-15), 1e6)
                change = max(change, abs(x / ratios[arm] - 1.0))
                ratios[arm] = x if turn < 20 else math.sqrt(x * ratios[arm])
        if change <= tolerance:
            break
    return 1.0 / inverse


class Optimum(Report, frozen=True, kw_only=True):
    """No method can expect fewer visitors than `time` * log(1 / risk), as the risk goes to 0."""

    time: float
    weights: dict[Name, float]


def optimum(truth: Truth, settings: Settings) -> Optimum:
    """The optimum for a truth that is already on the rules' scale."""
    state = layout.new_state(settings)
    arms = layout.new_arms(len(truth.arms), state)
    arms[:, layout.COUNT], arms[:, MEAN], arms[:, layout.VARIANCE] = 1.0, truth.means, truth.sd**2
    if state[layout.FAMILY] == layout.BOUNDED:
        levels = np.linspace(0, 1, layout.LEVELS)
        for arm, (outcomes, chances) in enumerate(zip(truth.levels, truth.chances, strict=True)):
            nearness = 1 - np.abs(levels[:, None] - outcomes) * (layout.LEVELS - 1)
            arms[arm, layout.HISTOGRAM :] = histogram = nearness.round(12).clip(0) @ chances
            arms[arm, layout.VARIANCE] = histogram @ (levels - truth.means[arm]) ** 2
    ratios = np.ones(len(arms))
    cost, total = solve(arms, state, ratios, 1e-9), float(ratios.sum())
    weights = dict(zip(truth.arms, (ratios / total).tolist(), strict=True))
    return Optimum(time=total / cost if cost else math.inf, weights=weights)


def characteristic_time(
    truth: Mapping[Any, Any] | Sequence[Any], *, noise: float | None = None, **settings: Any
) -> Optimum:
    """How hard an instance is. `truth`, `noise` and `settings` are as for `simulate`."""
    checked = Settings(**settings).checked(())
    refuse_extras(checked)
    return optimum(truth_of(truth, checked, noise), checked)
