"""K-inf: the least divergence from an arm's histogram to a distribution on [0, 1] of a given mean.

Honda and Takemura, "An asymptotically optimal bandit algorithm for bounded support models".
"""

import math

from nextbest.core.kernels import Floats, kernel
from nextbest.experiments.iid.layout import COUNT, HISTOGRAM, LEVELS, MEAN, VARIANCE


@kernel
def kinf(arms: Floats, arm: int, mean: float) -> tuple[float, float]:
    """The divergence and its slope in `mean`. By duality it is the growth of the best bet."""
    gap = mean - arms[arm, MEAN]
    if gap == 0.0:
        return 0.0, 0.0
    side = 1.0 if gap > 0.0 else -1.0
    most = (1.0 - 1e-9) / max(1.0 - mean if gap > 0.0 else mean, 1e-12)
    low, high = 0.0, math.inf
    stake = min(abs(gap) / (arms[arm, VARIANCE] + gap * gap), 0.9 * most)
    for _ in range(60):
        rise = bend = 0.0
        for level in range(LEVELS):
            if arms[arm, HISTOGRAM + level] > 0.0:
                gain = side * (mean - level / (LEVELS - 1))
                gain /= 1.0 + stake * gain
                rise += arms[arm, HISTOGRAM + level] * gain
                bend += arms[arm, HISTOGRAM + level] * gain * gain
        low, high = (stake, high) if rise > 0.0 else (low, stake)
        if low == most or rise * rise <= 1e-18 * bend * arms[arm, COUNT]:
            break
        step = min(stake + rise / bend, most)
        stake = step if low < step < high and stake < most else 0.5 * (low + min(high, most))
    growth = 0.0
    for level in range(LEVELS):
        if arms[arm, HISTOGRAM + level] > 0.0:
            gain = side * (mean - level / (LEVELS - 1))
            growth += arms[arm, HISTOGRAM + level] * math.log1p(stake * gain)
    return max(growth / arms[arm, COUNT], 0.0), side * stake
