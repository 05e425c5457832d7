"""The sample ratio check: whether the visitors of told periods fit an intended split."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from nextbest.core.choice import Name, Report
from nextbest.core.kernels import Floats
from nextbest.core.saving import stored
from nextbest.experiments.binomial import compute_log_e_value

# Over a whole experiment, however many periods it has.
FALSE_ALARM_PROBABILITY = 0.001
_SINGLE_PERIOD_PORTION = 0.1  # Of that probability. The rest is for the cumulative counts.

# Recommended shares are accepted for this many periods, since a table may lag behind the traffic.
RECOMMENDATION_COUNT = 8
# The hypotheses: the split over all arms, and over those still recommended; the shares last
# returned by `Experiment.shares`; and the recommendation at each lag.
_HYPOTHESIS_COUNT = 3 + RECOMMENDATION_COUNT
# An arm with no visitors where this many were expected was not served in that period.
_MIN_EXPECTED_IF_ABSENT = 30.0


class SampleRatioMismatch(Report, frozen=True, kw_only=True):
    """The arm whose count is furthest from the closest intended split."""

    period: str
    """the period in which the mismatch was detected"""
    arm: Name
    visitors: int
    expected: float


class SampleRatioCheck(msgspec.Struct, frozen=True):
    """Cumulative counts, and the counts that each hypothesis about the split expects."""

    period_count: int = 0
    observed: Floats = msgspec.field(default_factory=lambda: np.zeros(0))
    expected: Floats = msgspec.field(default_factory=lambda: np.zeros((_HYPOTHESIS_COUNT, 0)))
    recommendations: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0)))
    """the latest recommended shares, newest first"""
    mismatch: SampleRatioMismatch | None = None

    def validate(self, arm_count: int) -> None:
        """Raise `InputError` if the loaded arrays do not fit `arm_count` arms."""
        width = min(len(self.observed), arm_count)
        stored("observed", self.observed, np.float64, (width,), 0, 2**100)
        stored("expected", self.expected, np.float64, (_HYPOTHESIS_COUNT, width), 0, 2**100)
        stored("recommendations", self.recommendations, np.float64, (None, width), 0, 2)

    def add_period(
        self,
        period: str,
        arms: Sequence[Name],
        counts: Floats,
        *,
        recommended: Floats,
        promised: Floats,
        declared: Floats | None,
        stated: Floats | None,
    ) -> "SampleRatioCheck":
        """Return the check after one more period.

        Args:
            recommended: The shares that the method recommended for this period.
            promised: The shares that `Experiment.shares` last returned.
            declared: The shares from the `split` setting, which replace the default hypotheses.
            stated: This period's `shares`, which replace all other hypotheses.
        """
        arm_count, visitors = len(counts), float(counts.sum())
        recommendations = np.vstack([recommended, pad_arms(self.recommendations, arm_count)])
        recommendations = recommendations[:RECOMMENDATION_COUNT]
        if stated is None:
            split = np.ones(arm_count) if declared is None else declared
            rows = [split, split * (recommended > 0)]
            if declared is None:
                rows += [promised, *recommendations]
            shares = _exclude_absent_arms(np.array(rows), counts)
        else:
            shares = stated[None]
        period_expected = shares * visitors
        period_count = self.period_count + 1
        risk = _SINGLE_PERIOD_PORTION / (period_count * (period_count + 1))
        closest, is_rejected = _test_hypotheses(counts, period_expected, risk)
        mismatch = None
        if is_rejected.all():
            mismatch = _describe_mismatch(period, arms, counts, period_expected[closest])
        # Traffic may switch between intended splits, so a clearly rejected one takes the closest.
        period_expected[is_rejected] = period_expected[closest]
        hypothesis_rows = np.arange(_HYPOTHESIS_COUNT).clip(max=len(shares) - 1)
        expected = pad_arms(self.expected, arm_count) + period_expected[hypothesis_rows]
        observed = pad_arms(self.observed, arm_count) + counts
        risk = 1 - _SINGLE_PERIOD_PORTION
        # One accepted hypothesis is enough, and it is usually the first.
        if mismatch is None and _test_hypotheses(observed, expected[:1], risk)[1].all():
            closest, is_rejected = _test_hypotheses(observed, expected, risk)
            if is_rejected.all():
                mismatch = _describe_mismatch(period, arms, observed, expected[closest])
        return SampleRatioCheck(period_count, observed, expected, recommendations, mismatch)


def pad_arms(array: Floats, arm_count: int) -> Floats:
    """Return `array` with zeros along its last axis for the arms that were added since."""
    padded = np.zeros((*array.shape[:-1], arm_count))
    padded[..., : array.shape[-1]] = array
    return padded


def _exclude_absent_arms(weights: Floats, counts: Floats) -> Floats:
    """Return each row of `weights` as shares of the served arms. An absent arm biases nothing."""
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    if not counts.all():
        is_absent = (counts == 0) & (shares * counts.sum() >= _MIN_EXPECTED_IF_ABSENT)
        is_absent &= (shares * ~is_absent).any(axis=1, keepdims=True)
        shares[is_absent] = 0.0
        shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _test_hypotheses(counts: Floats, expected: Floats, portion: float) -> tuple[int, np.ndarray]:
    """Return the index of the best-fitting row of `expected`, and which rows are rejected."""
    visitors = float(counts.sum())
    evidence = np.array([compute_log_e_value(counts, row, visitors) for row in expected])
    return int(evidence.argmin()), evidence >= -math.log(portion * FALSE_ALARM_PROBABILITY)


def _describe_mismatch(
    period: str, arms: Sequence[Name], counts: Floats, expected: Floats
) -> SampleRatioMismatch:
    deviations = np.abs(counts - expected) / np.sqrt(counts + expected + 1)
    index = int(deviations.argmax())
    return SampleRatioMismatch(
        period=period, arm=arms[index], visitors=int(counts[index]), expected=float(expected[index])
    )
