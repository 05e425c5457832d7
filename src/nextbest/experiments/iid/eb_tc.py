"""EB-TC-epsilon, which needs neither a budget nor a confidence to sample well.

Jourdan, Degenne and Kaufmann, "An epsilon-best-arm identification algorithm for fixed-confidence
and beyond".
"""

import math
from collections.abc import Sequence

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream
from nextbest.experiments.iid.layout import (
    COUNT,
    LEADERS,
    MEAN,
    SEEN,
    VARIANCE,
    best_mean,
    lean_kernel,
    warming,
)
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.iid.targets import IDS, SLACK, TARGET, options, realise
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


@lean_kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    leader, slack = best_mean(arms), state[SLACK]
    if slack == 0.0:  # An unlucky best arm would starve, so use a slack that fades.
        slack = math.sqrt((arms[leader, VARIANCE] or 1.0) / math.sqrt(state[SEEN]))
    top, mine = arms[leader, MEAN] + slack, arms[leader, COUNT]
    challenger, least, over = 0, math.inf, 1.0
    for arm in range(len(arms)):  # The Gaussian cost, as a fraction that is never divided.
        cost, under = (top - arms[arm, MEAN]) ** 2 * arms[arm, COUNT], mine + arms[arm, COUNT]
        if arm != leader and cost * over < least * under:
            challenger, least, over = arm, cost, under
    share = arms[challenger, COUNT] / over if state[TARGET] == IDS else state[TARGET]
    realise(memo, state, leader, challenger, share)


class EbTc(Method, frozen=True):
    """The best mean leads, and the closest arm challenges. `slack` is the margin unless given."""

    slack: float | None = None
    target: float | str = "ids"
    tracking: str = "pair"

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        chosen = options(self.target, self.tracking, self.slack, settings)
        return Sampler(
            arms, settings, stream, plan, options=chosen, columns=min(len(arms), LEADERS)
        )
