"""An anytime-valid test of a sum of independent values in [0, 1] against its expectation.

For every tilt t, exp(t * total) / (1 + p * (e^t - 1))^trials is at most a supermartingale, where p
is the average expectation so far. By Ville's inequality, its mean over tilts ever reaches 1 / risk
with probability at most `risk`.
"""

import math

import numpy as np

from nextbest.core.kernels import Floats, kernel

TILTS = np.outer([1.0, -1.0], 2.0 ** -np.arange(-1.0, 13.0)).ravel()
_GROWTH_RATES = np.expm1(TILTS)


@kernel
def compute_log_e_value(totals: Floats, expected: Floats, trials: float) -> float:
    """Return the log evidence against `expected`, averaged over its entries and over the tilts."""
    if trials <= 0.0:
        return 0.0
    largest, scaled_sum = -math.inf, 0.0
    for index in range(len(totals)):
        for step in range(len(TILTS)):
            penalty = trials * math.log1p(expected[index] / trials * _GROWTH_RATES[step])
            term = TILTS[step] * totals[index] - penalty
            if term > largest:
                scaled_sum, largest = scaled_sum * math.exp(largest - term), term
            scaled_sum += math.exp(term - largest)
    return largest + math.log(scaled_sum / (len(totals) * len(TILTS)))


@kernel
def bound_mean(total: float, trials: float, risk: float) -> tuple[float, float]:
    """Return the interval of average expectations that the test has not rejected at `risk`."""
    ends, totals, expected = np.array([0.0, 1.0]), np.array([total]), np.zeros(1)
    for side in range(2 if trials > 0.0 else 0):
        accepted = total / trials
        for _ in range(60):
            middle = 0.5 * (accepted + ends[side])
            expected[0] = middle * trials
            if compute_log_e_value(totals, expected, trials) >= -math.log(risk):
                ends[side] = middle
            else:
                accepted = middle
    return ends[0], ends[1]
