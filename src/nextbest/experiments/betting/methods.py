"""The drift-safe methods: one stopping rule, and a choice of who gets the traffic."""

from collections.abc import Sequence

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream
from nextbest.experiments.betting.own import Standings
from nextbest.experiments.betting.rule import BettingRule
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings


class DriftSafe(Method, frozen=True):
    """The default: traffic goes to the leader and to the rivals that are hardest to rule out."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return BettingRule(arms, settings, stream, None)


class EvenSplit(Method, frozen=True):
    """The drift-safe stopping rule, with equal traffic for every arm to the end."""

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        return BettingRule(arms, settings, stream, self)

    def shares(self, standings: Standings) -> Floats:
        return np.ones(len(standings.scores))
