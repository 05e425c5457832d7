"""Top Two: a leader, a challenger, and a target for sharing visitors between them.

Russo, "Simple Bayesian algorithms for best arm identification"; Qin, Klabjan and Russo, "Improving
the expected improvement algorithm"; Jourdan, Degenne, Baudry, de Heide and Kaufmann, "Top Two
algorithms revisited"; Jourdan and Degenne, "Non-asymptotic analysis of a UCB-based Top Two
algorithm".
"""

import math
from collections.abc import Sequence

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments.iid.costs import cost, meeting
from nextbest.experiments.iid.families import bound, posterior, standard_error
from nextbest.experiments.iid.layout import COUNT, LEADERS, MEAN, OPTIONS, SEEN, best_mean, warming
from nextbest.experiments.iid.rule import Sampler
from nextbest.experiments.iid.targets import IDS, SLACK, TARGET, options, realise
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings

LEADER, CHALLENGER = OPTIONS + 3, OPTIONS + 4
EB, UCB, TS, TC, TCI, RS, EI = range(7)
_REDRAWS = 100  # Those that RS needs grow exponentially, so TC stands in after this many.


@kernel
def improvement(gap: float, sd: float) -> float:
    """The log of the mean of max(0, X), for X normal with mean `gap`."""
    z = gap / sd
    if z < -20.0:
        return math.log(sd / (z * z * math.sqrt(2.0 * math.pi))) - 0.5 * z * z
    density = math.exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)
    return math.log(sd * (0.5 * z * math.erfc(-z / math.sqrt(2.0)) + density))


@kernel
def _leader(arms: Floats, state: Floats, stream: Stream) -> int:
    leader, most = best_mean(arms), -math.inf
    if state[LEADER] == EB:
        return leader
    top, level = arms[leader, MEAN], math.log(state[SEEN])
    for arm in range(len(arms)):
        if state[LEADER] == UCB:
            index = bound(arms, state, arm, level, 1.0)
        elif state[LEADER] == TS:
            index = posterior(arms, state, arm, stream)
        else:
            index = improvement(arms[arm, MEAN] - top, standard_error(arms, state, arm))
        if index > most:
            leader, most = arm, index
    return leader


@kernel
def _resample(arms: Floats, state: Floats, stream: Stream, leader: int) -> int:
    """The best arm of the first draw in which the leader is not good enough, or the leader."""
    for _ in range(_REDRAWS):
        challenger, most = leader, posterior(arms, state, leader, stream) + state[SLACK]
        for arm in range(len(arms)):
            drawn = -math.inf if arm == leader else posterior(arms, state, arm, stream)
            if drawn > most:
                challenger, most = arm, drawn
        if challenger != leader:
            return challenger
    return leader


@kernel
def _challenger(arms: Floats, state: Floats, stream: Stream, leader: int) -> int:
    challenger = _resample(arms, state, stream, leader) if state[CHALLENGER] == RS else leader
    if challenger != leader:
        return challenger
    least = (math.inf, math.inf)
    for arm in range(len(arms)):
        if arm == leader:
            continue
        if state[CHALLENGER] == EI:
            sd = math.hypot(standard_error(arms, state, arm), standard_error(arms, state, leader))
            index = -improvement(arms[arm, MEAN] - arms[leader, MEAN] - state[SLACK], sd)
        else:
            index = cost(arms, state, leader, arm, state[SLACK])
            index += math.log(arms[arm, COUNT]) if state[CHALLENGER] == TCI else 0.0
        if (index, arms[arm, COUNT]) < least:
            challenger, least = arm, (index, arms[arm, COUNT])
    return challenger


@kernel
def plan(arms: Floats, memo: Floats, state: Floats, stream: Stream) -> None:
    if warming(arms, state):
        return
    leader = _leader(arms, state, stream)
    challenger, share = _challenger(arms, state, stream, leader), state[TARGET]
    if share == IDS:  # The leader's part of the cost.
        ratio = arms[challenger, COUNT] / arms[leader, COUNT]
        _, mine, theirs = meeting(arms, state, leader, challenger, ratio, state[SLACK])
        share = mine / (mine + ratio * theirs) if mine > 0.0 and theirs > 0.0 else 0.5
    realise(memo, state, leader, challenger, share)


class TopTwo(Method, frozen=True):
    """Top Two from parts.

    Args:
        leader: "eb" (best mean), "ucb", "ts" (a posterior draw) or "ei" (expected improvement).
        challenger: "tc" (least cost), "tci" (the same, favouring small counts), "rs" or "ei".
        target: The leader's share, or "ids" to adapt it.
        tracking: "random" for a coin; "pair" or "leader" to track the target without one.
        slack: The margin used in sampling, if it is not the experiment's.
    """

    leader: str = "eb"
    challenger: str = "tci"
    target: float | str = 0.5
    tracking: str = "random"
    slack: float | None = None

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        chosen = [
            *options(self.target, self.tracking, self.slack, settings),
            values.pick("leader", self.leader, {"eb": EB, "ucb": UCB, "ts": TS, "ei": EI}),
            values.pick("challenger", self.challenger, {"tc": TC, "tci": TCI, "rs": RS, "ei": EI}),
        ]
        columns = min(len(arms), LEADERS)
        return Sampler(arms, settings, stream, plan, options=chosen, columns=columns)
