"""Generalised binary search: Dasgupta, "Analysis of a greedy active learning strategy"."""

from dataclasses import dataclass

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.diagnosis.methods.ec2 import outcome_weights
from nextbest.diagnosis.methods.enumeration import NoiseFree
from nextbest.diagnosis.table import View


@dataclass(frozen=True)
class GBS(NoiseFree):
    """The probability that a test is expected to rule out. It ignores the decisions."""

    def exact_gains(self, view: View) -> Floats:
        chances, _, starts = outcome_weights(view)
        rest = np.repeat(np.add.reduceat(chances, starts), np.diff(starts, append=len(chances)))
        return np.add.reduceat(chances * (rest - chances), starts)

    def log_scale(self, view: View, log_mass: float) -> float:
        return log_mass
