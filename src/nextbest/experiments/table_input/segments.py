"""Columns that tell apart the rows of one period and arm: segments, or something else."""

import re
from collections.abc import Sequence

import numpy as np

from nextbest.core.errors import InputError, listing, show
from nextbest.core.kernels import Codes, Floats
from nextbest.experiments.table_input.columns import split_words
from nextbest.experiments.table_input.timeline import find_dates
from nextbest.experiments.table_input.total_rows import combine_codes
from nextbest.tables import Table

# Each visitor is in one group of such a column. Any other column may hold separate tests, or
# several metrics of the same visitors, whose sum would be wrong.
_SEGMENT_WORD = re.compile(
    r"device|platform|browser|os|operating|country|region|state|city|continent|market|geo"
    r"|language|locale|channel|source|medium|referrer|segment|gender|age|plan|tier|store|returning"
    r"|(user|visitor|customer)type|gerät\w*|land|appareil|pays|dispositivo|país"
)
_PERIOD_WORDS = {"date", "day", "week", "month", "period"}
_TEST_COLUMN = re.compile(r"(ab )?(test|experiment)( (id|name|key))?")
_IMBALANCE_P_VALUE = 1e-6


def find_segment_columns(table: Table, candidates: Sequence[str]) -> list[str]:
    """List the `candidates` that are named like a segment and have several values."""
    return [
        name
        for name in candidates
        for words in [split_words(name)]
        if any(_SEGMENT_WORD.fullmatch(word) for word in (*words, "".join(words)))
        and _is_key_column(table, name)
    ]


def find_period_column(table: Table, candidates: Sequence[str]) -> str | None:
    """Find, among `candidates`, a column of dates or one named like "Report date"."""
    names = [
        name
        for name in candidates
        if _is_key_column(table, name)
        and (_PERIOD_WORDS.intersection(split_words(name)) or _holds_dates(table, name))
    ]
    if len(names) > 1:
        raise InputError(
            f"{table.source}: the period could be in {listing(names)}: "
            "name one with --period-column"
        )
    return next(iter(names), None)


def _is_key_column(table: Table, column: str) -> bool:
    """Test whether a column's values vary and recur, unlike those of a constant or a metric."""
    return 1 < table.frame[column].n_unique() <= len(table) * 0.75


def _holds_dates(table: Table, column: str) -> bool:
    labels = [str(label) for label in table.categories(column)[1]]
    return bool(2 * find_dates(labels).sum() > len(labels))


def check_single_test(table: Table, candidates: Sequence[str]) -> None:
    """Raise InputError if one of `candidates` names several tests."""
    for name in candidates:
        if _TEST_COLUMN.fullmatch(" ".join(split_words(name))):
            labels = table.categories(name)[1]
            if len(labels) > 1:
                raise InputError(
                    f"{table.source}: column {show(name)} holds several tests, {listing(labels)}: "
                    f"choose one with --where {show(f'{name}={labels[0]}')}"
                )


def check_segment_balance(
    table: Table, column: str, periods: Codes, arms: Codes, visitors: Floats
) -> None:
    """Raise InputError if segments split their visitors among the arms differently.

    Their sum would then credit an arm with the rate of its segments (Simpson's paradox). This is a
    G-test of independence within each period.
    """
    from scipy.special import chdtrc, xlogy

    segments = table.categories(column)[0] + 1
    statistic = 0.0
    counts = []
    for keys, sign in (
        ([periods, arms, segments], 1),
        ([periods, arms], -1),
        ([periods, segments], -1),
        ([periods], 1),
    ):
        groups = combine_codes(keys, len(table))
        totals = np.bincount(groups, visitors)
        statistic += 2 * sign * xlogy(totals, totals).sum()
        group_periods = np.zeros(len(totals), np.intp)
        group_periods[groups] = periods
        counts.append(np.bincount(group_periods, totals > 0, periods.max() + 1))
    degrees_of_freedom = ((counts[1] - 1).clip(0) * (counts[2] - 1).clip(0)).sum()
    if degrees_of_freedom and chdtrc(degrees_of_freedom, statistic) < _IMBALANCE_P_VALUE:
        raise InputError(
            f"{table.source}: the segments in column {show(column)} divide their visitors among "
            "the arms differently, so their sum compares unlike visitors: choose one segment with "
            f"--where, or sum them anyway with --segment-column {show(column)}"
        )
