"""Builds a result from a rule's findings: in the user's units, and agreeing with the verdict."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest.core.choice import Name, Status
from nextbest.core.kernels import Floats, Ints
from nextbest.experiments.arrivals import Arrivals
from nextbest.experiments.periods import Periods
from nextbest.experiments.results import ArmResult, ExperimentResult, RefutedVerdict
from nextbest.experiments.rule import (
    BEATEN,
    BLOCKED,
    CONTENDING,
    RETIRED,
    STANDINGS,
    TIED,
    Findings,
    Rule,
)
from nextbest.experiments.settings import Settings

# The columns of `Findings.differences`.
ESTIMATE, LOW, HIGH = range(3)


def build_result(
    status: Status,
    arms: Sequence[Name],
    settings: Settings,
    rule: Rule,
    arrivals: Arrivals,
    periods: Periods,
    level: float | None,
) -> ExperimentResult:
    """Return an experiment's result. `level` is that of `GoodArm`, or None."""
    clock = arrivals.clock
    found, verdict, check = rule.findings(), rule.verdict, periods.sample_ratio
    refuted = None
    if verdict and verdict.is_refuted:
        best = None if verdict.best is None else (found.answers or arms)[verdict.best]
        refuted = RefutedVerdict(best=best, visitors=verdict.visitors, period=verdict.period)
        found = found._replace(loss=math.nan)
    if rule.is_suspended or (clock.discard_count and not rule.can_restart):
        found = _remove_bounds(found)
    waiting, discarded = len(arrivals.queue), rule.count_discarded()
    steady = "; and that the split was steady within each period"
    return ExperimentResult(
        status=status,
        target_confidence=settings.target_confidence,
        outcome_type=settings.outcome_type,
        margin=settings.margin,
        relative_margin=settings.relative_margin,
        visitors=clock.enrolled - waiting - discarded,
        traffic_ok=periods.followed,
        mismatch=check.mismatch if check else None,
        refuted=refuted,
        burn_in_visitors=clock.burn_in_visitors,
        discarded_visitors=discarded,
        waiting=waiting,
        silent=None if rule.private else clock.silent,
        late=None if rule.private else clock.late,
        repeats=None if rule.private else clock.repeats,
        assumes=rule.assumes + steady * bool(periods.digests),
        level=level,
        **_describe_findings(found, arms, settings, status == "sure" and level is None),
    )


def _remove_bounds(found: Findings) -> Findings:
    """Return the findings without any claim, for data that cannot support one."""
    differences = found.differences.copy()
    differences[np.arange(len(differences)) != found.reference, LOW:] = np.nan
    return found._replace(
        differences=differences,
        standing=np.where(np.isin(found.standing, (BLOCKED, RETIRED)), found.standing, CONTENDING),
        loss=math.nan,
        beats_control=found.beats_control and False,
        baseline=None,
    )


def _describe_findings(
    found: Findings, arms: Sequence[Name], settings: Settings, is_sure: bool
) -> dict[str, Any]:
    """Return the fields of a result that come from a rule's findings.

    `is_sure` is whether the verdict is that `found.best` is within the margin of the best arm.
    """
    names, scale = found.answers or arms, settings.scale()
    # Until the rows are built, gaps are in the user's units but higher is better.
    span, sign = abs(scale.unit), math.copysign(1.0, scale.unit)
    gaps, loss = found.differences * span, found.loss * span
    if scale.bounded:
        gaps, loss = gaps.clip(-span, span), float(np.minimum(loss, span))
    baseline = _get_baseline(found, settings)
    fraction = settings.relative_margin
    if found.best == found.reference:  # The margin is a fraction of the rival's mean.
        fraction /= 1 - sign * fraction
    if is_sure:
        _narrow_to_verdict(gaps, found, min(loss, fraction * baseline[HIGH] or math.inf))
    _include_estimates(gaps)
    reported_loss = loss if is_sure else float(np.maximum(loss, _get_largest_lead(gaps, found)))
    relative_gaps = _divide_by_baseline(gaps, baseline)
    relative_gaps = relative_gaps.clip(-1, None) if sign > 0 else relative_gaps.clip(None, 1)
    if is_sure and fraction:
        _narrow_to_verdict(relative_gaps, found, fraction)
    _include_estimates(relative_gaps)
    margin = settings.margin or settings.relative_margin * baseline[ESTIMATE]
    standings = _mark_ties(found, gaps[:, ESTIMATE], margin, is_sure)
    ranks = (-gaps[:, ESTIMATE]).argsort(kind="stable").tolist()
    if sign < 0:
        gaps, relative_gaps = (-each[:, [ESTIMATE, HIGH, LOW]] for each in (gaps, relative_gaps))
    rows = [
        ArmResult(
            arm=names[index],
            standing=STANDINGS[standings[index]],
            visitors=int(found.visitors[index]),
            mean=_get_finite(found.means[index] * scale.unit + scale.origin),
            difference=_get_finite(gaps[index, ESTIMATE]),
            low=_get_finite(gaps[index, LOW]),
            high=_get_finite(gaps[index, HIGH]),
            relative_lift=_get_finite(relative_gaps[index, ESTIMATE]),
            relative_low=_get_finite(relative_gaps[index, LOW]),
            relative_high=_get_finite(relative_gaps[index, HIGH]),
        )
        for index in sorted(ranks, key=lambda index: index != found.best)
    ]
    return {
        "best": None if found.best is None else names[found.best],
        "contenders": [row.arm for row in rows if row.standing in ("contending", "beaten", "tied")],
        "loss": _get_finite(loss),
        "reported_loss": _get_finite(reported_loss),
        "beats_control": found.beats_control,
        "reference": names[found.reference],
        "lift": _select_lift(rows, settings.control),
        "arms": rows,
    }


def _get_baseline(found: Findings, settings: Settings) -> list[float]:
    """Return the reference's mean as (estimate, low, high), or 0s if ratios have no meaning."""
    scale = settings.scale()
    if found.baseline is None or scale.low < 0:
        return [0.0] * 3
    estimate, *ends = (value * scale.unit + scale.origin for value in found.baseline)
    return [estimate, *sorted(ends)]


def _narrow_to_verdict(gaps: Floats, found: Findings, loss: float) -> None:
    """Apply the verdict's claim, that no rival leads the best arm by more than `loss`."""
    if found.best == found.reference:
        is_rival = ~np.isin(found.standing, (BLOCKED, RETIRED))
        gaps[is_rival, HIGH] = np.minimum(gaps[is_rival, HIGH], loss)
    else:
        gaps[found.best, LOW] = np.maximum(gaps[found.best, LOW], -loss)


def _get_largest_lead(gaps: Floats, found: Findings) -> float:
    """Return the most by which any interval lets a rival lead the best arm."""
    if found.best is None or found.best == found.reference:
        leads = gaps[~np.isin(found.standing, (BLOCKED, RETIRED)), HIGH]
    else:
        leads = -gaps[[found.best], LOW]
    return float(np.max(leads, initial=0.0, where=np.isfinite(leads)))


def _include_estimates(gaps: Floats) -> None:
    """Widen each interval to hold its estimate, which weights drifting periods differently."""
    estimates, lows, highs = gaps.T
    np.copyto(lows, estimates, where=estimates < lows)
    np.copyto(highs, estimates, where=estimates > highs)


def _divide_by_baseline(gaps: Floats, baseline: Sequence[float]) -> Floats:
    """Return the gaps as fractions of the baseline, over every baseline in its interval."""
    if not baseline[ESTIMATE] > 0:
        return np.full_like(gaps, np.nan)
    divisors = np.full_like(gaps, baseline[ESTIMATE])
    divisors[:, LOW] = np.where(gaps[:, LOW] < 0, baseline[LOW], baseline[HIGH])
    divisors[:, HIGH] = np.where(gaps[:, HIGH] > 0, baseline[LOW], baseline[HIGH])
    with np.errstate(divide="ignore"):
        return gaps / divisors


def _mark_ties(found: Findings, estimates: Floats, margin: float, is_sure: bool) -> Ints:
    """Return the standings, with TIED for a settled rival whose estimate is within the margin."""
    if found.best is None:
        return found.standing
    is_settled = (found.standing == BEATEN) | ((found.standing == CONTENDING) & is_sure)
    is_settled[found.best] = False
    is_close = np.abs(estimates - estimates[found.best]) <= margin
    return np.where(is_settled & is_close, TIED, found.standing)


def _select_lift(rows: Sequence[ArmResult], control: Name | None) -> ArmResult | None:
    """Return the row of the control's leading challenger, if it has an interval."""
    challengers = [row for row in rows if row.arm != control and row.difference is not None]
    if control is None or not challengers or challengers[0].low is None:
        return None
    return min(challengers, key=lambda row: row.standing in ("blocked", "retired"))


def _get_finite(value: float) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None
