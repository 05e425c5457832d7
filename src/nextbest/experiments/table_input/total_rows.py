"""Detection of rows that sum other rows: totals and subtotals over periods, arms or segments.

A label is a total if each of its rows equals the sum of others, in visitors and in outcomes. What
follows depends on how likely data is to add up by coincidence, and on the label's kind: the rows
are dropped, kept, or rejected as ambiguous. A period that averages the others is treated likewise.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Codes, Floats
from nextbest.core.values import fold
from nextbest.experiments.table_input.run_index import RunIndex
from nextbest.experiments.table_input.timeline import find_dates, find_unparsed_dates
from nextbest.tables import Table
from nextbest.tables.totals import is_total_label

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Evidence is minus the log probability of a coincidence.
_CONCLUSIVE_EVIDENCE = math.log(1e6)
_SUSPICIOUS_EVIDENCE = math.log(1e3)
_MIN_SUSPICIOUS_VISITORS = 100
_MAX_NESTING = 4
_MAX_RUN_LABELS = 20
_COUNTER = re.compile(r"\d+(\.\d+)?|(?<![^\W\d_])[a-z](?![^\W\d_])")  # A number or a lone letter.
# These labels only settle a table that is too small for its arithmetic to be conclusive.
_TOTAL_HINT = re.compile(
    r"(all|overall|sub-?total|gesamt\w*|(zwischen)?summe|insgesamt|totale|totaal|totalt|suma|razem"
    r"|итого|всего|[合总總小][计計]|総計|합계):?"
)


class LabelKind(IntEnum):
    """What a label suggests before any arithmetic."""

    KEPT = 0
    """declared to be data"""
    REGULAR = 1
    """one of a series, such as a date, "week 3" or "variant C" """
    FREE = 2
    MARKED = 3
    """blank, a word for a total, or text among dates"""


class Dimension(NamedTuple):
    """A column that identifies rows. The last label stands for a blank cell."""

    role: str
    column: str
    codes: Codes
    labels: list[str]
    kinds: NDArray[np.int8]


class _Matches(NamedTuple):
    """For each row, the other rows that it is compared with."""

    visitors: Floats
    sums: Floats
    part_count: Floats
    first_part: Indices
    """the row index of one of the parts"""


def read_dimension(table: Table, role: str, column: str, kept_labels: Collection[str]) -> Dimension:
    """Read and classify the labels of a period, arm or segment column."""
    codes, raw_labels = table.categories(column)
    labels = [str(label) for label in raw_labels]
    keys = [fold(label) for label in labels]
    stems = [_COUNTER.sub("0", key) for key in keys]
    common_stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    is_regular = np.array([count > 1 and stem == common_stem for stem in stems], np.bool_)
    kinds = np.where(is_regular, LabelKind.REGULAR, LabelKind.FREE)
    if role == "period" and (is_date := find_dates(labels)).any():
        # Of month names in another language, only those spelled as in English are read as dates.
        date_form = _get_form(labels[is_date.argmax()])
        has_same_form = [_get_form(label) == date_form for label in labels]
        kinds = np.where(is_date | has_same_form, LabelKind.REGULAR, LabelKind.MARKED)
    elif role == "period" and (is_date := find_unparsed_dates(labels)).any():
        kinds = np.where(is_date, LabelKind.REGULAR, kinds)
        kinds[[not re.search(r"\d", label) for label in labels]] = LabelKind.MARKED
    for index, key in enumerate(keys):
        if key in kept_labels:
            kinds[index] = LabelKind.KEPT
        elif is_total_label(key) or _TOTAL_HINT.fullmatch(key):
            kinds[index] = LabelKind.MARKED
    codes = np.where(codes < 0, len(labels), codes).astype(np.int32)
    kinds = np.append(kinds, LabelKind.MARKED).astype(np.int8)
    return Dimension(role, column, codes, [*labels, ""], kinds)


def _get_form(label: str) -> str:
    """Reduce "25 janv. 2027" to "0 a 0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+\.?", "a", label))


def combine_codes(code_columns: Sequence[NDArray[np.integer]], row_count: int) -> Indices:
    """Number the distinct combinations of non-negative codes."""
    keys = np.zeros(row_count, np.intp)
    for codes in code_columns:
        keys = keys * (int(codes.max(initial=0)) + 1) + codes
        if keys.max(initial=0) > row_count:
            keys = np.unique(keys, return_inverse=True)[1]
    return keys


class TotalRowFinder:
    """Finds the rows of a table that sum other rows."""

    def __init__(
        self,
        table: Table,
        dimensions: Sequence[Dimension],
        visitors: Floats,
        sums: Floats,
        rounding_error: float,
    ) -> None:
        self._table = table
        self._dimensions = dimensions
        self._visitors = np.nan_to_num(visitors)
        self._has_sum = ~np.isnan(sums)
        self._sums = np.nan_to_num(sums)
        self._rounding_error = rounding_error

    def find_total_rows(self, is_active: Mask, is_optional: Mask) -> Mask:
        """Flag the totals among the active rows. A total may or may not include optional rows.

        Raises:
            InputError: Rows may be totals, but the arithmetic does not settle it.
        """
        is_total = np.zeros(len(is_active), np.bool_)
        selections = [is_active, is_active & ~is_optional][: 1 + is_optional.any()]
        suspects: list[tuple[int, Dimension, str]] = []
        for _ in range(_MAX_NESTING):
            suspects.clear()
            previous_count = is_total.sum()
            for is_selected in selections:
                for dimension, groups in self._list_comparisons():
                    rows = np.flatnonzero(is_selected & ~is_total)
                    is_total[self._test_labels(dimension, rows, groups[rows], suspects)] = True
            if is_total.sum() == previous_count:
                break
        for row, dimension, cause in suspects:
            if not is_total[row] and not (is_optional[row] and dimension.role == "arm"):
                self._raise_ambiguity_error(row, dimension, cause)
        return is_total

    def find_average_rows(self, is_active: Mask) -> Mask:
        """Flag the active rows of each period that equals the mean of the other periods.

        Raises:
            InputError: Rows may be averages, but the arithmetic does not settle it.
        """
        is_average = np.zeros(len(is_active), np.bool_)
        for dimension, groups in self._list_comparisons():
            rows = np.flatnonzero(is_active & ~is_average)
            codes = dimension.codes[rows]
            kinds = dimension.kinds[codes]
            if dimension.role != "period" or not (kinds >= LabelKind.FREE).any():
                continue
            matches = self._match_groups(rows, groups[rows], kinds == LabelKind.MARKED)
            part_count = matches.part_count.clip(1)
            # An average may be rounded in either direction.
            visitor_errors = np.abs(matches.visitors / part_count - self._visitors[rows])
            sum_errors = np.abs(matches.sums / part_count - self._sums[rows])
            is_match = (visitor_errors < 1) & (sum_errors < 1 + 2 * self._rounding_error)
            is_match &= (part_count > 1) & (kinds >= LabelKind.FREE)
            for code, indices in _group_matching_labels(codes, is_match, matches.part_count > 0):
                if dimension.kinds[code] == LabelKind.FREE:
                    evidence = self._compute_average_evidence(rows, groups[rows], indices)
                    if evidence <= _SUSPICIOUS_EVIDENCE:
                        continue
                    if evidence <= _CONCLUSIVE_EVIDENCE:
                        row = rows[indices[0]]
                        self._raise_ambiguity_error(row, dimension, "average others", "averages")
                is_average[rows[codes == code]] = True
        return is_average

    def _compute_average_evidence(self, rows: Indices, groups: Indices, indices: Indices) -> float:
        """Compute minus the log probability that data is this close to its mean by coincidence.

        The standard deviation is at most that of a count, and 0 where the numbers are constant.
        """
        evidence = 0.0
        for numbers, tolerance in ((self._visitors, 1), (self._sums, 1 + 2 * self._rounding_error)):
            # Arms with equal numbers are not independent, so each value counts once.
            for index in indices[np.unique(numbers[rows[indices]], return_index=True)[1]]:
                values = numbers[rows[groups == groups[index]]]
                sd = min(float(values.std()), math.sqrt(abs(values.mean())))
                evidence += math.log(max(sd * math.sqrt(2 * math.pi) / (2 * tolerance), 1))
        return evidence

    def _list_comparisons(self) -> Iterator[tuple[Dimension, Indices]]:
        """Yield each dimension with the groups of rows within which its labels may be totals."""
        row_count = len(self._visitors)
        for dimension in self._dimensions:
            others = [other.codes for other in self._dimensions if other is not dimension]
            yield dimension, combine_codes(others, row_count)
        for dimension in self._dimensions:
            others = [other.codes for other in self._dimensions if other is not dimension]
            if (dimension.kinds[dimension.codes] >= LabelKind.FREE).any():
                for kept_count in range(len(others) - 1, -1, -1):
                    yield dimension, combine_codes(others[:kept_count], row_count)

    def _test_labels(
        self,
        dimension: Dimension,
        rows: Indices,
        groups: Indices,
        suspects: list[tuple[int, Dimension, str]],
    ) -> Indices:
        """Return the rows whose label is a total, and append doubtful ones to `suspects`."""
        codes = dimension.codes[rows]
        kinds = dimension.kinds[codes]
        is_marked = kinds == LabelKind.MARKED
        matches = self._match_groups(rows, groups, is_marked)
        self._list_near_totals(dimension, rows, matches, suspects)
        # Among very many arms or segments, some would match a run of others by coincidence.
        has_subtotals = dimension.role == "period" or 4 < len(dimension.labels) <= _MAX_RUN_LABELS
        is_candidate = is_marked | ((kinds == LabelKind.FREE) & has_subtotals)
        is_open = is_candidate & ~self._adds_up(rows, matches, is_marked)
        if is_open.any():
            self._match_runs(rows, groups, is_marked, is_candidate, is_open, matches)
        is_match = self._adds_up(rows, matches, is_marked)
        is_total = np.zeros(len(dimension.labels), np.bool_)
        for code, indices in _group_matching_labels(codes, is_match, matches.part_count > 0):
            is_label_total = self._classify_match(dimension, code, rows, matches, indices)
            if is_label_total is None:
                suspects.insert(0, (rows[indices[0]], dimension, "add up the others"))
            is_total[code] = bool(is_label_total)
        total_rows: Indices = rows[is_total[codes]]
        return total_rows

    def _classify_match(
        self, dimension: Dimension, code: int, rows: Indices, matches: _Matches, indices: Indices
    ) -> bool | None:
        """Decide whether a label whose rows all add up is a total. None means ambiguous."""
        kind, visitors = dimension.kinds[code], matches.visitors[indices]
        has_parts = bool(matches.part_count[indices].max() > 1)
        if kind in (LabelKind.MARKED, LabelKind.KEPT):
            return bool(kind == LabelKind.MARKED) and (has_parts or dimension.role == "period")
        is_suspect = kind == LabelKind.FREE and visitors.sum() >= _MIN_SUSPICIOUS_VISITORS
        if not has_parts:  # The total of a single period is a copy of it.
            is_copy = dimension.role == "period" and len(indices) > 1 and (visitors % 10).any()
            return None if is_suspect and is_copy else False
        visitor_evidence, sum_evidence = self._compute_evidence(rows, matches, indices)
        # One arm can get as much traffic as the others by design, in every period.
        reduce = np.max if dimension.role == "arm" else np.sum
        evidence = reduce(visitor_evidence) + sum_evidence
        if kind == LabelKind.FREE and evidence > _CONCLUSIVE_EVIDENCE:
            return True
        return None if is_suspect or evidence > _SUSPICIOUS_EVIDENCE else False

    def _match_groups(self, rows: Indices, groups: Indices, is_marked: Mask) -> _Matches:
        """Compare each row with all other unmarked rows of its group."""
        is_part = (~is_marked).astype(np.float64)
        visitors, sums, part_count = (
            np.bincount(groups, numbers)[groups] - numbers
            for numbers in (self._visitors[rows] * is_part, self._sums[rows] * is_part, is_part)
        )
        first, last = np.zeros((2, groups.max(initial=0) + 1), np.intp)
        first[groups[::-1]] = rows[::-1]
        last[groups] = rows
        first_part = np.where(first[groups] == rows, last[groups], first[groups])
        return _Matches(visitors, sums, part_count, first_part)

    def _match_runs(
        self,
        rows: Indices,
        groups: Indices,
        is_marked: Mask,
        is_candidate: Mask,
        is_open: Mask,
        matches: _Matches,
    ) -> None:
        """Update `matches` for subtotals: rows that sum a run of rows above or below them."""
        visitors, sums = self._visitors[rows].tolist(), self._sums[rows].tolist()
        order = groups.argsort(kind="stable")
        for indices in (order, order[::-1]):
            group = -1
            for index in indices.tolist():
                if groups[index] != group:
                    group, runs = groups[index], RunIndex(self._rounding_error)
                run = None
                if is_candidate[index]:
                    min_length = 1 if is_marked[index] else 2
                    run = runs.find_run(visitors[index], sums[index], min_length)
                if run is None and not is_marked[index]:
                    runs.append(rows[index], visitors[index], sums[index])
                elif run is not None and is_open[index]:
                    is_open[index] = False
                    for array, value in zip(matches, (visitors[index], *run), strict=True):
                        array[index] = value

    def _adds_up(self, rows: Indices, matches: _Matches, is_marked: Mask) -> Mask:
        has_equal_visitors: Mask = matches.visitors == self._visitors[rows]
        has_equal_sum = self._has_equal_sum(rows, matches) | (is_marked & ~self._has_sum[rows])
        return has_equal_visitors & has_equal_sum & (matches.part_count > 0)

    def _has_equal_sum(self, rows: Indices, matches: _Matches) -> Mask:
        tolerance = self._rounding_error * (matches.part_count + 1)
        return np.abs(matches.sums - self._sums[rows]) <= tolerance

    def _compute_evidence(
        self, rows: Indices, matches: _Matches, indices: Indices
    ) -> tuple[Floats, float]:
        """Compute minus the log probability that data adds up by coincidence.

        Returns the evidence of each distinct match of visitors, and that of all sums together. Two
        independent counts with mean m are equal with probability about 1 / sqrt(4 pi m). Numbers
        that are round or proportional were chosen and not sampled, so they are no evidence.
        """
        pairs = np.column_stack([matches.visitors[indices], matches.sums[indices]])
        indices = indices[np.unique(pairs, axis=0, return_index=True)[1]]
        visitors, sums = matches.visitors[indices], matches.sums[indices]
        part_count = matches.part_count[indices]
        part_visitors = self._visitors[matches.first_part[indices]]
        part_sums = self._sums[matches.first_part[indices]]
        is_planned = (visitors % 10 == 0) & (part_visitors % 10 == 0)
        is_planned |= np.abs(part_visitors * part_count - visitors) < part_count
        is_proportional = np.abs(part_sums * visitors - sums * part_visitors) < visitors / 2
        variance = np.minimum(np.abs(sums), np.abs(visitors - sums).clip(max=visitors))
        variance = variance / (1 + 2 * self._rounding_error * (part_count + 1)) ** 2
        visitor_evidence = 0.5 * np.log1p(4 * np.pi * visitors) * ~is_planned
        sum_evidence = 0.5 * np.log1p(4 * np.pi * variance) * ~is_proportional
        return visitor_evidence, float(sum_evidence.sum())

    def _list_near_totals(
        self,
        dimension: Dimension,
        rows: Indices,
        matches: _Matches,
        suspects: list[tuple[int, Dimension, str]],
    ) -> None:
        """Append the labels that nearly add up, as a total of distinct users does."""
        codes, visitors = dimension.codes[rows], self._visitors[rows]
        has_parts = matches.part_count > 0
        min_parts = 1 if dimension.role == "segment" else 2
        min_fraction = 0.9 if dimension.role == "arm" else 1.4 / matches.part_count.clip(1.5)
        is_near = (
            (matches.part_count >= min_parts)
            & (visitors >= min_fraction * matches.visitors)
            & (visitors <= 1.05 * matches.visitors)
        )
        has_equal_sum = self._has_equal_sum(rows, matches)
        has_series = dimension.role == "period" and (dimension.kinds == LabelKind.REGULAR).any()
        for code, indices in _group_matching_labels(codes, is_near, has_parts):
            kind = dimension.kinds[code]
            row, expected = rows[indices[0]], matches.visitors[indices[0]]
            if kind == LabelKind.MARKED:  # A blank arm or segment may just be unknown.
                is_suspect = bool(dimension.labels[code]) or dimension.role == "period"
            elif kind == LabelKind.FREE:
                sum_evidence = self._compute_evidence(rows, matches, indices)[1]
                is_close = (visitors[indices] >= 0.8 * matches.visitors[indices]).all()
                is_suspect = bool(
                    (has_equal_sum[indices].all() and sum_evidence > _SUSPICIOUS_EVIDENCE)
                    or (has_series and is_close and expected >= _MIN_SUSPICIOUS_VISITORS)
                )
            else:
                continue
            if is_suspect:
                cause = (
                    f"look like totals, with {self._visitors[row]:,.0f} visitors and outcomes of "
                    f"{self._sums[row]:,.15g} where the others add up to {expected:,.0f} and "
                    f"{matches.sums[indices[0]]:,.15g} (a smaller total means that the others "
                    "count returning users again, so export each user in their first period only)"
                )
                suspects.append((row, dimension, cause))

    def _raise_ambiguity_error(
        self, row: int, dimension: Dimension, cause: str, row_kind: str = "totals"
    ) -> NoReturn:
        label = dimension.labels[dimension.codes[row]]
        alternative = f", or say --keep {show(label)} if they are data" if label else ""
        raise InputError(
            f"{self._table.where(row, dimension.column)}: rows like this one {cause}: remove them "
            f"if they are {row_kind}{alternative}"
        )


def _group_matching_labels(
    codes: Codes, is_match: Mask, is_compared: Mask
) -> Iterator[tuple[int, Indices]]:
    """Yield each label whose compared rows all match, with the indices of those rows."""
    mismatch_counts = np.bincount(codes, is_compared & ~is_match)
    indices = np.flatnonzero(is_match & (mismatch_counts[codes] == 0))
    indices = indices[codes[indices].argsort(kind="stable")]
    labels, starts = np.unique(codes[indices], return_index=True)
    yield from zip(labels.tolist(), np.split(indices, starts[1:]), strict=False)
