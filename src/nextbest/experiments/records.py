"""An experiment's data in a table: a row for each period and arm, or a row for each visitor."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Codes, Floats
from nextbest.core.values import fold
from nextbest.experiments.limits import PERIOD_CELLS, PERIODS
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.table_input import aggregated, rates, segments, units
from nextbest.experiments.table_input.columns import ColumnRoles, Columns, get_expected_names
from nextbest.experiments.table_input.placeholders import (
    describe_placeholders,
    find_placeholder_rows,
)
from nextbest.experiments.table_input.timeline import Timeline, read_timeline
from nextbest.tables import Source, Table
from nextbest.tables.reader import read_table_with_totals
from nextbest.tables.totals import drop_total_row

__all__ = ["Columns", "RecordReader", "Records", "read_truth"]


class Records(NamedTuple):
    """A table's counts, with an entry for each period and arm, or for each visitor."""

    source: str
    arms: list[Name]
    arm_codes: Codes
    """each entry's index in `arms`"""
    timeline: Timeline
    numbers: dict[str, Floats]
    """each entry's part of the arguments of `Experiment.tell_period`"""
    is_per_visitor: bool
    notes: list[str]
    """what was left out or converted"""

    def find_arm(self, name: Name) -> Name:
        """Return the table's own spelling of an arm."""
        for arm in self.arms:
            if fold(str(arm)) == fold(str(name)):
                return arm
        raise unknown("arm", name, self.arms)


class RecordReader:
    """Reads the rows of a table that `where` selects. `known_arms` are never left out."""

    def __init__(
        self,
        source: Source,
        columns: Columns | None,
        where: Mapping[str, Any] | None,
        known_arms: Iterable[Name] = (),
    ) -> None:
        self.columns = _validate_columns(columns or Columns())
        self.table = read_table_with_totals(source, expect=get_expected_names(self.columns))
        for column, value in (where or {}).items():
            self.table = _select_rows(self.table, column, value)
        self.roles = ColumnRoles(self.table, self.columns)
        self._arm_column = self.roles.require_column("arm")
        self._kept_labels = {
            fold(str(label)) for label in ("control", *known_arms, *self.columns.keep)
        }

    def check_unit(self) -> None:
        """Raise InputError if the table counts events that are not declared independent."""
        if not self.columns.independent:
            units.check_unit(self.table, *map(self.roles.find_column, ("visitors", "user")))

    def read_records(self, scale: Scale, guardrail_scale: Scale | None = None) -> Records:
        """Read each visitor's outcome once, whatever the layout."""
        if self.roles.find_column("visitors") is None:
            return self._read_visitors(scale, guardrail_scale)
        return self._read_aggregates(scale, guardrail_scale)

    def read_means(self) -> dict[Name, float]:
        """Read a table that has one row with a rate or a mean for each arm."""
        table, _ = self._drop_placeholders()
        arms, arm_codes = _read_arms(table, self._arm_column)
        column = self.roles.require_column("outcomes")
        means = rates.read_means(table, column, self.columns.outcome_format)
        arm_means = means[np.unique(arm_codes, return_index=True)[1]]
        if (differs := means != arm_means[arm_codes]).any():
            row = int(differs.argmax())
            raise InputError(
                f"{table.where(row)}: arm {show(arms[arm_codes[row]])} has a second value of "
                f"{show(column)}; choose one row for each arm with --where COLUMN=VALUE"
            )
        return dict(zip(arms, arm_means.tolist(), strict=True))

    def _read_aggregates(self, scale: Scale, guardrail_scale: Scale | None) -> Records:
        roles, columns = self.roles, self.columns
        rows = aggregated.select_data_rows(self.table, roles, columns, scale, self._kept_labels)
        table = rows.table
        arms, arm_codes = _read_arms(table, self._arm_column)
        timeline = read_timeline(
            table, rows.period_column, group_by_day=False, kept_labels=self._kept_labels
        )
        _check_limits(table, timeline, arms)
        aggregated.check_distinct_rows(rows, timeline.order, arm_codes, roles, self._arm_column)
        numbers = {"visitors": rows.visitors, "sums": rows.sums, **self._read_shares(table)}
        if column := roles.find_column("squares"):
            numbers["squares"] = table.numbers(column)
        if guardrail_scale:
            column = roles.require_column("guardrail")
            table.numbers(column, blanks=False)  # Raises for a blank cell.
            guardrail = rates.read_sums(table, column, rows.visitors, guardrail_scale, None)
            numbers["guardrail_sums"] = guardrail.values
        cells = aggregated.build_cells(
            table, timeline, arm_codes, numbers, scale, columns.cumulative
        )
        declared_segments = {table.column(name) for name in columns.segments}
        for column in rows.segment_columns:
            if column not in declared_segments:
                # The periods of running totals share visitors, so only the largest is tested.
                largest = np.bincount(timeline.order, rows.visitors).argmax()
                visitors = rows.visitors * ((timeline.order == largest) | (not cells.is_cumulative))
                segments.check_segment_balance(table, column, timeline.order, arm_codes, visitors)
        notes = rows.notes
        if cells.is_cumulative and columns.cumulative is None:
            notes = [*notes, "Read the rows as running totals, and counted each visitor once."]
        return Records(
            table.source, arms, cells.arm_codes, cells.timeline, cells.numbers, False, notes
        )

    def _read_visitors(self, scale: Scale, guardrail_scale: Scale | None) -> Records:
        roles = self.roles
        table, notes = self._drop_placeholders()
        arms, arm_codes = _read_arms(table, self._arm_column)
        if column := roles.find_column("user"):
            units.check_distinct_users(table, column)
        period_column = roles.find_column("period")
        if period_column is None and not roles.is_declared("period"):
            _check_no_time_column(table)
        timeline = read_timeline(table, period_column, group_by_day=True)
        if timeline.date_error:
            raise timeline.date_error
        _check_limits(table, timeline, arms)
        outcomes = _read_outcomes(table, roles.require_column("outcomes"), scale)
        numbers = self._read_shares(table)
        numbers |= {"visitors": np.ones(len(table)), "sums": outcomes, "squares": outcomes**2}
        if guardrail_scale:
            column = roles.require_column("guardrail")
            numbers["guardrail_sums"] = _read_outcomes(table, column, guardrail_scale)
        return Records(table.source, arms, arm_codes, timeline, numbers, True, notes)

    def _drop_placeholders(self) -> tuple[Table, list[str]]:
        table = drop_total_row(self.table)
        flags = find_placeholder_rows(table, self._arm_column, None, self._kept_labels)
        if not flags.any():
            return table, []
        note = describe_placeholders(table.take(flags), self._arm_column, flags.sum())
        return table.take(~flags), [note]

    def _read_shares(self, table: Table) -> dict[str, Floats]:
        column = self.roles.find_column("share")
        return {"shares": table.numbers(column)} if column else {}


def _validate_columns(columns: Columns) -> Columns:
    for field in ("segments", "keep"):
        labels = getattr(columns, field)
        if isinstance(labels, str) or not isinstance(labels, Sequence):
            raise InputError(f"{field} must be a list of names, not {show(labels)}")
    values.flag("independent", columns.independent)
    return msgspec.structs.replace(
        columns, outcome_format=rates.resolve_format(columns.outcome_format)
    )


def _select_rows(table: Table, column: str, value: object) -> Table:
    codes, labels = table.categories(column)
    for code, label in enumerate(labels):
        if label == value or fold(str(label)) == fold(str(value)):
            return table.take(codes == code)
    raise unknown(f"value of column {show(column)}", value, labels)


def _read_arms(table: Table, column: str) -> tuple[list[Name], Codes]:
    """Read the arms in sorted order, so that the order of the rows cannot break a tie."""
    codes, labels = table.categories(column, blanks=False)
    names = [label if type(label) is int else str(label) for label in labels]
    if len(names) < 2:
        found = f"only one arm, {show(names[0])}" if names else "no arms"
        raise InputError(f"{table.source} has {found}")
    order = np.argsort([fold(name) if isinstance(name, str) else name for name in names])
    return [names[index] for index in order], order.argsort().astype(np.int32)[codes]


def _check_limits(table: Table, timeline: Timeline, arms: Sequence[Name]) -> None:
    PERIODS.check(len(timeline.labels), table.source)
    PERIOD_CELLS.check(len(timeline.labels) * len(arms), table.source)


def _check_no_time_column(table: Table) -> None:
    """Raise InputError if a column may or may not be the time of assignment."""
    for column in table.columns:
        is_named_like_time = re.search(r"(\b|_)(date|time|timestamp|at)$", fold(column))
        if is_named_like_time and table.frame[column].n_unique() > 1:
            raise InputError(
                f"{table.source}: if column {show(column)} is when visitors were assigned, "
                "name it with --period-column; if not, pass an empty name"
            )


def _read_outcomes(table: Table, column: str, scale: Scale) -> Floats:
    """Read and validate each visitor's outcome, with revenue clipped to its cap."""
    numbers = table.numbers(column)
    is_invalid = (numbers < scale.low) | (numbers > scale.most) | (scale.whole & (numbers % 1 > 0))
    if is_invalid.any():
        try:
            scale.check(numbers[is_invalid.argmax()].item())
        except InputError as error:
            raise InputError(
                f"{table.where(int(is_invalid.argmax()), column)}: {error} (with no "
                "column of visitors, each row is one visitor)"
            ) from None
    return np.minimum(numbers, scale.high)


def read_truth(
    source: Source,
    scale: Scale,
    columns: Columns | None = None,
    where: Mapping[str, Any] | None = None,
) -> tuple[dict[Name, Any], list[str]]:
    """Read each arm's observed mean, or its outcomes if those are bounded, for a simulation.

    Returns:
        The truth for each arm, and notes on what was left out or converted.
    """
    reader = RecordReader(source, columns, where)
    column = reader.roles.require_column("outcomes")
    if rates.holds_rates(reader.table, column, reader.columns.outcome_format):
        return {**reader.read_means()}, []
    records = reader.read_records(scale)
    arms, codes = records.arms, records.arm_codes
    counts, sums = records.numbers["visitors"], records.numbers["sums"]
    if not records.is_per_visitor:
        scale.totals([arms[code] for code in codes], counts, sums, None)
    elif scale.kind in ("bounded", "revenue"):
        groups = np.split(sums[codes.argsort(kind="stable")], np.bincount(codes).cumsum()[:-1])
        return dict(zip(arms, groups, strict=True)), records.notes
    visitors = np.bincount(codes, counts)
    if not visitors.all():
        raise InputError(f"arm {show(arms[int(visitors.argmin())])} has no visitors")
    means = np.bincount(codes, sums) / visitors
    return dict(zip(arms, means.tolist(), strict=True)), records.notes
