"""Verdicts on published findings, computed from a value for each independent run."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np

from nextbest.core.choice import Report
from nextbest.core.kernels import Floats

Verdict = Literal["held", "did not hold", "too close to call"]

PLOT = "a plot, with no figure in the text"
WORDS = "stated in words, with no figure"


class Claim(Report, frozen=True):
    """A finding of the source, beside what this run found."""

    finding: str
    published: str
    ours: str
    verdict: Verdict


def figure(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def standard_error(samples: Floats) -> float:
    """Of the mean."""
    return float(samples.std(ddof=1)) / math.sqrt(len(samples))


def interval(samples: Floats) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    from scipy.special import stdtrit

    reach = stdtrit(len(samples) - 1, 0.975) * standard_error(samples)
    return float(samples.mean() - reach), float(samples.mean() + reach)


def _verdict(ends: tuple[float, float], low: float, high: float) -> Verdict:
    if low < ends[0] and ends[1] < high:
        return "held"
    return "did not hold" if ends[1] <= low or ends[0] >= high else "too close to call"


def within(samples: Floats, low: float = -math.inf, high: float = math.inf) -> Verdict:
    """Whether the mean lies strictly between the bounds, by its interval."""
    return _verdict(interval(samples), low, high)


def rarer(events: Floats, rate: float) -> Verdict:
    """Whether 1s among 0s are rarer than `rate`, by the exact 95% interval."""
    from scipy.stats import binomtest

    return _verdict(binomtest(int(events.sum()), len(events)).proportion_ci(), -1, rate)


def together(verdicts: Iterable[Verdict]) -> Verdict:
    """A finding with several parts holds if all do, and fails if any does."""
    return min(verdicts, key=("did not hold", "too close to call", "held").index)


def means(samples: Mapping[str, Floats], *names: str) -> str:
    """The methods' means, in words."""
    return "; ".join(f"{name} {figure(samples[name].mean())}" for name in names or samples)


def less(
    finding: str,
    published: str,
    samples: Mapping[str, Floats],
    lower: str | Iterable[str],
    higher: str | Iterable[str],
    factor: float = 1.0,
) -> Claim:
    """Each of the `lower` methods is under `factor` times each of the `higher`, run for run."""
    lows, highs = ([names] if isinstance(names, str) else list(names) for names in (lower, higher))
    verdict = together(
        within(samples[low] - factor * samples[high], high=0) for low in lows for high in highs
    )
    return Claim(finding, published, means(samples, *lows, *highs), verdict)


def exponents(rounds: Iterable[int], regrets: Floats) -> Floats:
    """A value for each run, whose mean is the slope of log mean regret on log rounds.

    Their spread is the slope's, by the delta method.
    """
    centred = np.log(list(rounds)) - np.log(list(rounds)).mean()
    mean = regrets.mean(axis=0)
    slopes: Floats = (np.log(mean) + regrets / mean - 1) @ centred / (centred @ centred)
    return slopes
