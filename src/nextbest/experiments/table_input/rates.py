"""Columns that hold a rate or a mean where a sum is expected."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.table_input.columns import split_words
from nextbest.tables import Table

_FORMATS = {name: name for name in ("sum", "fraction", "percent")}
_RATE_WORD = re.compile(
    r"(\w*(conversion|konversion|click|klick)\w*)?(rate|ratio|quote)|percent(age)?|pct|proportion"
    r"|mean|avg|average|ctr|cvr|cr|arpu|rpv|aov"
    r"|prozent|taux|tasa|taxa|tasso|porcentaje|pourcentage|współczynnik|коэффициент|\w*[率율]"
)
_PER_UNIT = re.compile(r"(\bper |/ ?)(user|visit|session|view|impression|100)", re.IGNORECASE)
_MAX_DECIMALS = 12
_MAX_ROUNDING_ERROR = 0.25  # In standard errors of a row's count.


class Sums(NamedTuple):
    """Each row's sum of outcomes, NaN where the cell is blank."""

    values: Floats
    rounding_error: float
    """the most by which rounding in the table can have changed one value"""
    is_converted: bool
    """whether the column held rates"""


def resolve_format(outcome_format: str | None) -> str | None:
    """Validate `outcome_format`, where None means that it is detected."""
    return outcome_format and values.pick("outcome_format", outcome_format, _FORMATS)


def holds_rates(table: Table, column: str, outcome_format: str | None) -> bool:
    """Test whether a column holds rates or means, by declaration, name or percent signs."""
    if outcome_format:
        return outcome_format != "sum"
    return (
        any(_RATE_WORD.fullmatch(word) for word in split_words(column))
        or "%" in values.fold(column)
        or bool(_PER_UNIT.search(column.replace("_", " ")))
        or _has_percent_cells(table, column)
    )


def read_means(table: Table, column: str, outcome_format: str | None) -> Floats:
    """Read a column of rates or means, with percentages as fractions."""
    is_percent = outcome_format == "percent" if outcome_format else _is_named_percent(column)
    return table.numbers(column) / (
        100 if is_percent and not _has_percent_cells(table, column) else 1
    )


def read_sums(
    table: Table,
    column: str,
    visitors: Floats,
    scale: Scale,
    outcome_format: str | None,
    *,
    allow_fractions: bool = False,
) -> Sums:
    """Read each row's sum of outcomes. A rate is multiplied by `visitors`, never read as a sum."""
    if not holds_rates(table, column, outcome_format):
        try:
            sums = table.numbers(column, blanks=True, whole=scale.whole and not allow_fractions)
        except InputError as error:
            if "whole number" not in str(error):
                raise
            raise InputError(
                f"{error}, as a sum of {scale.kind} outcomes is: for a rate, say --outcome-format "
                "fraction or percent; for amounts, set --outcome-type"
            ) from None
        return Sums(sums, 0.0 if scale.whole else 0.5, is_converted=False)
    rates = table.numbers(column, blanks=True)
    half_step = _get_half_step(rates)
    if _has_percent_cells(table, column):
        factors = [1.0]
    elif outcome_format:
        factors = [0.01 if outcome_format == "percent" else 1.0]
    else:
        factors = [0.01] if (rates > 1).any() else [1.0, 0.01]
    if not outcome_format:
        factors = _select_factors(table, column, rates, half_step, visitors, scale, factors)
    sums = rates * factors[0] * visitors
    error_bound = float(np.nanmax(half_step * factors[0] * visitors, initial=0))
    return Sums(sums.round() if scale.whole else sums, error_bound, is_converted=True)


def _select_factors(
    table: Table,
    column: str,
    rates: Floats,
    half_step: float,
    visitors: Floats,
    scale: Scale,
    factors: list[float],
) -> list[float]:
    """Keep the one factor under which `rates` determine whole counts, or raise InputError."""
    factors = [
        factor
        for factor in factors
        for counts in [rates * factor * visitors]
        if not (np.abs(counts - counts.round()) > half_step * factor * visitors + 1e-6).any()
    ]
    if scale.kind != "binary":
        cause = "it may not be a mean for each visitor"
    elif not factors:
        cause = "it does not give whole counts of these visitors"
    elif len(factors) > 1:
        cause = "it could be a fraction or a percentage"
    else:
        counts = rates * factors[0] * visitors
        standard_errors = np.sqrt(np.abs(counts * (1 - rates * factors[0])))
        allowed_errors = np.maximum(0.5, _MAX_ROUNDING_ERROR * standard_errors)
        if not (half_step * factors[0] * visitors > allowed_errors).any():
            return factors
        cause = "it has too few digits to recover the counts"
    raise InputError(
        f"{table.source}: column {show(column)} holds a rate or a mean, where totals are needed, "
        f"and {cause}. Name a column of totals with --outcomes-column, or say what this one holds "
        "with --outcome-format percent, fraction (of the visitors, or a mean) or sum"
    )


def _get_half_step(rates: Floats) -> float:
    """Return half a unit in the last decimal place that the column uses."""
    known = rates[~np.isnan(rates)]
    for decimals in range(_MAX_DECIMALS):
        if np.allclose(known, known.round(decimals), rtol=1e-13, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.5 * 10.0**-_MAX_DECIMALS


def _is_named_percent(column: str) -> bool:
    return bool(re.search(r"%|percent|pct", values.fold(column)))


def _has_percent_cells(table: Table, column: str) -> bool:
    series = table.frame[column]
    return series.dtype == pl.String and bool(series.str.contains("[%\uff05]").any())
