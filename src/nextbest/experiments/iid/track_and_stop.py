"""Track-and-Stop, with direct tracking.

Garivier and Kaufmann, "Optimal best arm identification with fixed confidence".
"""

import math
from collections.abc import Sequence

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.layout import (
    ASKED,
    choose,
    least_asked,
    track,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.iid.weights import solve
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    count, least, asked = len(arms), least_asked(arms), arms[:, ASKED].sum()
    if arms[least, ASKED] <= math.sqrt(asked) - 0.5 * count:
        choose(state, least)
        return
    ratios = memo[:count, 1].copy()  # The last solution is a good start.
    solve(arms, state, ratios, 1e-3)
    total = ratios.sum()
    for arm in range(count):
        memo[arm, 0], memo[arm, 1] = asked * ratios[arm] / total, ratios[arm]
    track(arms, memo, state)


class TrackAndStop(Method, frozen=True):
    """Follow the optimal weights of the estimated means, and force a little exploration."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return Sampler(arms, settings, stream, plan, columns=2)
