"""Detection of running totals, and their conversion to each period's own numbers.

Counts that never fall are running totals or rising traffic. The two differ in their noise: running
totals have independent increments, so their rates are far smoother than independent periods
allow. A Bayes factor measures this, and a table that it does not settle is rejected.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats

# Thresholds on the log Bayes factor in favour of running totals.
_CONVERT_THRESHOLD = 10.0
_SUSPECT_THRESHOLD = 6.0  # Rejects a table whose shape alone is not suspicious.
_SLOW_RISE_THRESHOLD = 1.0  # Rejects one that rises slowly, as the end of a long test does.
_ACCEPT_THRESHOLD = -3.0  # Accepts as rising traffic a table whose shape is suspicious.
_MAX_FALLING_FRACTION = 0.2  # Corrections can make a few steps of a running total negative.
_NEGLIGIBLE_FALLING_FRACTION = 0.01
_MAX_RISING_PERIODS = 30  # Real traffic does not rise for longer without falling.
_MAX_PERIODS, _MAX_ARMS = 200, 10  # More add cost and no certainty.
_MIN_PERIODS_FOR_OUTLIERS = 5  # One correction distorts two increments, which must be a minority.
_OUTLIER_Z_SCORE = 3.5
_SD_PER_MEDIAN_DEVIATION = 1.4826
_ROUNDING_VARIANCE = 0.25
_DISPERSIONS = np.append(0.0, 4.0 ** np.arange(-3, 10))
_DRIFTS = np.append(0.0, 4.0 ** np.arange(-8, 1))


class Grid(NamedTuple):
    """A table's numbers with shape (periods, arms), NaN where an arm has no row."""

    visitors: Floats
    sums: Floats

    def take(self, period_indices: NDArray[np.intp]) -> "Grid":
        """Return these periods, in this order."""
        return Grid(self.visitors[period_indices], self.sums[period_indices])


class Evidence(NamedTuple):
    """Log Bayes factors in favour of running totals."""

    split: float
    """from the split of visitors among the arms"""
    rates: float
    """from each arm's rate; misleading if earlier visitors go on converting"""
    contrasts: float
    """from the split of outcomes among the arms, which such late outcomes do not disturb"""


def compute_increments(totals: Floats) -> Floats:
    """Subtract from each entry of a (periods, arms) array the arm's previous entry."""
    indices = np.arange(1, len(totals) + 1)[:, None] * ~np.isnan(totals)
    padded = np.vstack([np.zeros(totals.shape[1]), totals])
    latest = np.take_along_axis(padded, np.maximum.accumulate(indices), axis=0)
    increments: Floats = totals - np.vstack([padded[0], latest[:-1]])
    return increments


def order_periods(grid: Grid, *, is_dated: bool) -> NDArray[np.intp]:
    """Return the order in which `grid` may hold running totals.

    Dates fix the order. Other labels may be in any, and running totals then sort by their size.
    """
    indices = np.arange(len(grid.visitors))
    if is_dated or _get_falling_fraction(grid) < _NEGLIGIBLE_FALLING_FRACTION:
        return indices
    is_complete = ~np.isnan(grid.visitors).any(axis=0)
    by_size = np.lexsort([grid.sums[:, is_complete].sum(1), grid.visitors[:, is_complete].sum(1)])
    if not _get_falling_fraction(grid.take(by_size)):
        return by_size
    return min(indices, indices[::-1], key=lambda order: _get_falling_fraction(grid.take(order)))


def find_renamed_arms(totals: Floats) -> NDArray[np.bool_]:
    """Flag each entry of running visitors at which a new arm continues an absent arm's total."""
    is_present = ~np.isnan(totals)
    is_new = is_present & (is_present.cumsum(axis=0) == 1)
    latest = np.fmax.accumulate(totals, axis=0)
    smallest_absent = np.where(is_present | ~(latest > 0), np.inf, latest).min(axis=1)
    others_traffic = np.nansum(np.where(is_new, 0, compute_increments(totals)), axis=1)
    flags: NDArray[np.bool_] = is_new & (
        totals > np.maximum(smallest_absent, 1.5 * others_traffic)[:, None]
    )
    return flags


def detect_running_totals(
    grid: Grid, source: str, *, is_dated: bool, is_sorted: bool, is_binary: bool
) -> bool:
    """Decide whether `grid` holds running totals. Unless `is_dated`, they may be in any order.

    Raises:
        InputError: The arithmetic allows both readings.
    """
    if len(grid.visitors) < 2:
        return False
    if _test_both_columns(grid, source, is_dated, is_sorted, is_binary):
        return True
    for step in (1,) if is_sorted else (1, -1):
        _check_single_running_column(Grid(grid.visitors[::step], grid.sums[::step]), source)
    return False


def _test_both_columns(
    grid: Grid, source: str, is_dated: bool, is_sorted: bool, is_binary: bool
) -> bool:
    order = order_periods(grid, is_dated=is_dated)
    grid = grid.take(order)
    falling_fraction = _get_falling_fraction(grid)
    if falling_fraction > _MAX_FALLING_FRACTION:
        return False
    evidence = compute_evidence(grid, is_binary=is_binary)
    if evidence.split + max(evidence.rates, 0) > _CONVERT_THRESHOLD and not falling_fraction:
        return True
    threshold = _select_rejection_threshold(grid, falling_fraction, np.diff(order), is_sorted)
    # Evidence without outliers favours running totals, so it can reject but never convert.
    robust_evidence = compute_evidence(grid, is_binary=is_binary, skip_outliers=True)
    if any(
        each.split + max(each.rates, each.contrasts) > threshold
        for each in (evidence, robust_evidence)
    ):
        raise InputError(
            f"{source}: the numbers {'hardly ever' if falling_fraction else 'never'} fall, so they "
            "may be running totals: say --cumulative if they are, or --per-period if they are not"
        )
    return False


def _get_falling_fraction(grid: Grid) -> float:
    """Return the fraction of steps in which an arm's visitors or non-negative sums decrease."""
    step_count = (~np.isnan(grid.visitors)).sum() - grid.visitors.shape[1]
    falls = compute_increments(grid.visitors) < 0
    if not (grid.sums < 0).any():
        falls |= compute_increments(grid.sums) < 0
    return float(falls.sum() / step_count) if step_count > 0 else 1.0


def _select_rejection_threshold(
    grid: Grid, falling_fraction: float, order_steps: NDArray[np.intp], is_sorted: bool
) -> float:
    """Return the log Bayes factor above which `grid` is rejected.

    It is lower the more the traffic grows as running totals do.
    """
    period_count = len(grid.visitors)
    first = np.nansum(grid.visitors[0])
    last = np.nansum(np.nanmax(grid.visitors, axis=0))
    if last - first < 2 * math.sqrt(last + first):  # Within sampling noise.
        return _SUSPECT_THRESHOLD
    is_forward = (order_steps == 1).all()
    # Most short tables rise in some order, so only the file's own, reversed, is suspicious.
    is_reversed = not is_sorted and (order_steps == -1).all()
    if is_forward and period_count >= 7 and falling_fraction < 0.1:
        has_cumulative_shape = True
    elif falling_fraction or not is_forward:
        min_periods = 3 if is_reversed and not falling_fraction else 5
        has_cumulative_shape = period_count >= min_periods and last > 0.6 * period_count * first
    elif period_count == 2 and last == 2 * first:  # Real days never double exactly.
        return _SUSPECT_THRESHOLD
    else:
        has_cumulative_shape = last > 1.25 * first
    if has_cumulative_shape:
        return _ACCEPT_THRESHOLD if period_count <= _MAX_RISING_PERIODS else -math.inf
    is_sampled = (grid.visitors % 10 > 0).any()  # Round numbers were planned.
    is_suspect = is_sampled and (is_forward or is_reversed)
    return _SLOW_RISE_THRESHOLD if is_suspect else _SUSPECT_THRESHOLD


def _check_single_running_column(grid: Grid, source: str) -> None:
    """Raise InputError if only the visitors or only the outcomes are running totals.

    Their ratio then changes in proportion to the number of periods.
    """
    period_count = len(grid.visitors)
    if period_count < 4:
        return
    for name, totals, other in (
        ("outcomes", grid.sums, grid.visitors),
        ("visitors", grid.visitors, grid.sums),
    ):
        rising, steady = np.nansum(totals, axis=1), np.nansum(other, axis=1)
        if (
            min(rising[0], steady.min()) >= 20
            and rising[-1] > rising[0] * period_count / 2
            and rising[-1] / steady[-1] > rising[0] / steady[0] * max(period_count / 2, 3)
            and not (compute_increments(totals) < 0).any()
        ):
            raise InputError(
                f"{source}: the {name} look like running totals, but the other column does "
                "not: export both in the same way, or say --per-period if neither is"
            )


def compute_evidence(grid: Grid, *, is_binary: bool, skip_outliers: bool = False) -> Evidence:
    """Compare the likelihood of running totals with that of per-period counts."""
    arms = np.argsort(-np.nansum(grid.visitors, axis=0), kind="stable")[:_MAX_ARMS]
    # A period whose visitors fall is an outlier that would distort two increments.
    periods = np.flatnonzero(~(compute_increments(grid.visitors) < 0).any(axis=1))[:_MAX_PERIODS]
    visitors, sums = grid.visitors[np.ix_(periods, arms)], grid.sums[np.ix_(periods, arms)]
    is_clean = np.ones((len(periods), 1), np.bool_)
    if skip_outliers:
        is_clean[_find_outlier_periods(Grid(visitors, sums), is_binary=is_binary)] = False
    return Evidence(
        split=_compare_splits(visitors, is_clean, is_binomial=True),
        rates=_compare_readings(sums, visitors, is_clean, is_binomial=is_binary),
        contrasts=_compare_splits(np.abs(sums), is_clean, is_binomial=is_binary),
    )


def _find_outlier_periods(grid: Grid, *, is_binary: bool) -> NDArray[np.bool_]:
    """Flag the periods in which an arm's increment of sums is far from its median rate.

    A refund or delayed logging causes these in running totals. The scale is the median absolute
    deviation, so the uniformly noisy increments of per-period counts are not flagged.
    """
    is_outlier = np.zeros(len(grid.visitors), np.bool_)
    for counts, sums in zip(*(compute_increments(totals).T for totals in grid), strict=True):
        indices = np.flatnonzero(counts > 0)
        if len(indices) < _MIN_PERIODS_FOR_OUTLIERS:
            continue
        rates = sums[indices] / counts[indices]
        median = float(np.median(rates))
        deviations = np.abs(rates - median) * np.sqrt(counts[indices])
        binomial_sd = math.sqrt(max(median * (1 - median), 0)) if is_binary else 0.0
        sd = max(_SD_PER_MEDIAN_DEVIATION * float(np.median(deviations)), binomial_sd)
        is_outlier[indices] |= (deviations > _OUTLIER_Z_SCORE * sd) & (sd > 0)
    return is_outlier


def _compare_splits(totals: Floats, is_clean: NDArray[np.bool_], *, is_binomial: bool) -> float:
    """Compare each arm with those after it, which makes the series independent."""
    complete = totals[:, ~np.isnan(totals).any(axis=0)]
    remaining = complete[:, ::-1].cumsum(axis=1)[:, ::-1]
    return _compare_readings(complete[:, :-1], remaining[:, :-1], is_clean, is_binomial=is_binomial)


def _compare_readings(
    sums: Floats, counts: Floats, is_clean: NDArray[np.bool_], *, is_binomial: bool
) -> float:
    count_steps = compute_increments(counts)
    is_used = (count_steps > 0) & is_clean
    mean = float(np.nansum(np.abs(sums)) / max(np.nansum(counts), 1))
    unit_variance = mean * (1 - mean) if is_binomial else mean**2
    if unit_variance <= 0 or not is_used.any():
        return 0.0
    # Binomial noise has dispersion 1, and constructed tables have 0. Other outcomes may have any.
    log_prior = np.zeros(len(_DISPERSIONS))
    if is_binomial:
        log_prior[1:] = -np.abs(np.log(_DISPERSIONS[1:]))
    readings = ((compute_increments(sums), count_steps), (sums, counts))
    cumulative, per_period = (
        np.logaddexp.reduce(
            _compute_log_likelihoods(*reading, is_used, unit_variance) + log_prior[:, None], None
        )
        for reading in readings
    )
    return float(cumulative - per_period)


def _compute_log_likelihoods(
    sums: Floats, counts: Floats, is_used: NDArray[np.bool_], unit_variance: float
) -> Floats:
    """Run a Kalman filter on each series' mean, which may drift as a random walk.

    The arguments have shape (periods, series), and the result (dispersions, drifts). It is
    conditional on each series' first period, which both readings share.
    """
    noise = unit_variance * _DISPERSIONS[:, None, None]
    drift = unit_variance * _DRIFTS[None, :, None] / 100
    shape = (len(_DISPERSIONS), len(_DRIFTS), sums.shape[1])
    mean, variance, log_likelihood = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    has_started = np.zeros(sums.shape[1], np.bool_)
    for period_sums, period_counts, used in zip(sums, counts, is_used, strict=True):
        count = np.where(used, period_counts, 1.0)
        residual = np.where(used, period_sums, 0.0) / count - mean
        observation_variance = (noise * count + _ROUNDING_VARIANCE) / count**2
        variance = variance + drift
        total_variance = variance + observation_variance
        log_density = -0.5 * (np.log(total_variance * count**2) + residual**2 / total_variance)
        log_likelihood += np.where(used & has_started, log_density, 0.0)
        gain = np.where(has_started, variance / total_variance, 1.0)
        mean = np.where(used, mean + gain * residual, mean)
        variance = np.where(used, gain * observation_variance, variance)
        has_started |= used
    totals: Floats = log_likelihood.sum(axis=2)
    return totals
