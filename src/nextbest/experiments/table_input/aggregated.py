"""A table with a row for each period and arm, reduced to the rows that count."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextbest.core.errors import InputError, listing, show
from nextbest.core.kernels import Codes, Floats
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.table_input import running_totals, segments
from nextbest.experiments.table_input.columns import ColumnRoles, Columns
from nextbest.experiments.table_input.placeholders import (
    describe_placeholders,
    find_placeholder_rows,
)
from nextbest.experiments.table_input.rates import Sums, read_sums
from nextbest.experiments.table_input.timeline import (
    Timeline,
    find_dates,
    find_unparsed_dates,
    reorder_periods,
)
from nextbest.experiments.table_input.total_rows import (
    Dimension,
    LabelKind,
    TotalRowFinder,
    combine_codes,
    read_dimension,
)
from nextbest.tables import Table

_UNNAMED_INDEX = "column 1"


class DataRows(NamedTuple):
    """The rows that remain without repeats, totals, averages and placeholders."""

    table: Table
    period_column: str | None
    segment_columns: list[str]
    visitors: Floats
    sums: Floats
    notes: list[str]


def select_data_rows(
    table: Table, roles: ColumnRoles, columns: Columns, scale: Scale, kept_labels: Collection[str]
) -> DataRows:
    """Find the columns that identify a row, and drop the rows that would be counted wrongly."""
    arm_column, visitors_column = roles.require_column("arm"), roles.require_column("visitors")
    outcomes_column = roles.require_column("outcomes")

    def read_numbers(rows: Table, *, allow_fractions: bool) -> tuple[Floats, Sums]:
        visitors = rows.numbers(visitors_column, blanks=True, whole=not allow_fractions)
        if (visitors < 0).any():
            location = rows.where(int((visitors < 0).argmax()), visitors_column)
            raise InputError(f"{location}: it is negative")
        return visitors, read_sums(
            rows,
            outcomes_column,
            visitors,
            scale,
            columns.outcome_format,
            allow_fractions=allow_fractions,
        )

    fraction_error = None
    try:
        visitors, sums = read_numbers(table, allow_fractions=False)
    except InputError as error:  # Only rows of averages may have fractional counts.
        fraction_error = error
        visitors, sums = read_numbers(table, allow_fractions=True)
    dimensions = _read_dimensions(table, roles, columns, kept_labels)
    period_column = next((each.column for each in dimensions if each.role == "period"), None)
    segment_columns = [each.column for each in dimensions if each.role == "segment"]

    is_repeat = _find_repeats(table, dimensions, roles, [visitors, sums.values])
    is_placeholder = find_placeholder_rows(table, arm_column, period_column, kept_labels)
    finder = TotalRowFinder(table, dimensions, visitors, sums.values, sums.rounding_error)
    is_total = finder.find_total_rows(~is_repeat, is_placeholder)
    is_placeholder &= ~is_total & ~is_repeat
    is_average = finder.find_average_rows(~(is_repeat | is_total | is_placeholder))
    is_data = ~(is_repeat | is_total | is_average | is_placeholder)
    if fraction_error:
        if not is_average.any():
            raise fraction_error
        counts, data_sums = read_numbers(table.take(is_data), allow_fractions=False)
        expected = (visitors[is_data], sums.values[is_data])
        if not np.array_equal((counts, data_sums.values), expected, equal_nan=True):
            raise fraction_error
    _check_periods_are_dates(table, dimensions[0], is_data)

    notes = []
    for is_dropped, kind in (
        (is_repeat, "repeat another"),
        (is_total, "add up others"),
        (is_average, "average others"),
    ):
        if is_dropped.any():
            lines = listing(table.lines[is_dropped].tolist())
            notes.append(f"Left out the rows that {kind} ({table.unit} {lines}).")
    if is_placeholder.any():
        count = visitors[is_placeholder]
        count = count[~np.isnan(count)].sum()
        notes.append(describe_placeholders(table.take(is_placeholder), arm_column, count))
    if segment_columns:
        notes.append(f"Summed the rows over {listing(segment_columns)}.")
    if sums.is_converted:
        notes.append(f"Multiplied the rates in {show(outcomes_column)} by the visitors.")
    for column, numbers in ((visitors_column, visitors), (outcomes_column, sums.values)):
        if (is_missing := np.isnan(numbers) & is_data).any():
            location = table.where(int(is_missing.argmax()), column)
            raise InputError(f"{location}: the value is missing: a number is needed")
    data = table if is_data.all() else table.take(is_data)
    return DataRows(
        data, period_column, segment_columns, visitors[is_data], sums.values[is_data], notes
    )


def _read_dimensions(
    table: Table, roles: ColumnRoles, columns: Columns, kept_labels: Collection[str]
) -> list[Dimension]:
    """Read the period, the arm and the segments. Search for more only while rows collide."""
    dimensions = [read_dimension(table, "arm", roles.require_column("arm"), kept_labels)]
    segment_columns = [table.column(name) for name in columns.segments]
    candidates = [name for name in roles.list_unassigned_columns() if name not in segment_columns]
    segments.check_single_test(table, candidates)

    def has_collisions() -> bool:
        keys = combine_codes([dimension.codes for dimension in dimensions], len(table))
        return bool(np.bincount(keys).max() > 1)

    dimensions += [read_dimension(table, "segment", name, kept_labels) for name in segment_columns]
    period_column = roles.find_column("period")
    if period_column is None and not roles.is_declared("period") and has_collisions():
        period_column = segments.find_period_column(table, candidates)
    if period_column is not None:
        dimensions.insert(0, read_dimension(table, "period", period_column, kept_labels))
    for name in segments.find_segment_columns(table, candidates) if has_collisions() else ():
        if name != period_column:
            dimensions.append(read_dimension(table, "segment", name, kept_labels))
    return dimensions


def _find_repeats(
    table: Table, dimensions: Sequence[Dimension], roles: ColumnRoles, numbers: Sequence[Floats]
) -> NDArray[np.bool_]:
    """Flag the rows that equal an earlier row, as where two exports overlap."""
    keys = combine_codes([dimension.codes for dimension in dimensions], len(table))
    is_repeat = np.zeros(len(table), np.bool_)
    if np.bincount(keys).max() > 1:
        names = [*filter(None, map(roles.find_column, ("squares", "guardrail", "share")))]
        names += [name for name in roles.list_unassigned_columns() if name != _UNNAMED_INDEX]
        codes = [np.unique(column, return_inverse=True)[1] for column in numbers]
        keys = combine_codes(
            [keys, *codes, *(table.categories(x)[0] + 1 for x in names)], len(table)
        )
        is_repeat[:] = True
        is_repeat[np.unique(keys, return_index=True)[1]] = False
    return is_repeat


def _check_periods_are_dates(
    table: Table, dimension: Dimension, is_data: NDArray[np.bool_]
) -> None:
    """Raise InputError for text among dates that is not a total or an average."""
    is_stray = (dimension.kinds[dimension.codes] == LabelKind.MARKED) & is_data
    if dimension.role != "period" or not is_stray.any():
        return
    if find_dates(dimension.labels).any() or find_unparsed_dates(dimension.labels[:-1]).any():
        row = int(is_stray.argmax())
        label = dimension.labels[dimension.codes[row]]
        alternative = f", or say --keep {show(label)} if it is a period" if label else ""
        raise InputError(
            f"{table.where(row, dimension.column)}: {show(label) if label else 'a blank'} is not a "
            "date, and its row does not add up or average the others: write it like 2027-01-31, "
            f"or remove it{alternative}"
        )


def check_distinct_rows(
    rows: DataRows, periods: Codes, arms: Codes, roles: ColumnRoles, arm_column: str
) -> None:
    """Raise InputError if two rows have the same period, arm and segments."""
    table = rows.table
    segment_codes = [table.categories(name)[0] + 1 for name in rows.segment_columns]
    keys = combine_codes([periods, arms, *segment_codes], len(table))
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    is_later = first_rows[inverse] != np.arange(len(table))
    if not is_later.any():
        return
    row = int(is_later.argmax())
    first_row = int(first_rows[inverse[row]])
    names = roles.list_unassigned_columns()
    differing = [name for name in names if table.frame[name][row] != table.frame[name][first_row]]
    raise InputError(
        f"{table.where(row)}: arm {show(table.frame[arm_column][row])} has other numbers for the "
        f"same period on {table.unit} {table.lines[first_row]}"
        f"{f' (the rows differ in {listing(differing)})' if differing else ''}; choose one test or "
        "metric with --where COLUMN=VALUE, name the period with --period-column, or sum separate "
        "groups of visitors with --segment-column"
    )


class Cells(NamedTuple):
    """One entry for each period and arm that has rows."""

    timeline: Timeline
    arm_codes: Codes
    numbers: dict[str, Floats]
    """keyed by the parameters of `Experiment.tell_period`"""
    is_cumulative: bool
    """whether the table held running totals, of which `numbers` are the increments"""


def build_cells(
    table: Table,
    timeline: Timeline,
    arm_codes: Codes,
    numbers: dict[str, Floats],
    scale: Scale,
    cumulative: bool | None,
) -> Cells:
    """Sum the rows of each period and arm, and turn running totals into increments."""
    shape = (len(timeline.labels), int(arm_codes.max()) + 1)
    keys = np.ravel_multi_index((timeline.order, arm_codes), shape)
    row_counts = np.bincount(keys, minlength=shape[0] * shape[1]).reshape(shape)
    grids = {
        name: np.where(
            row_counts, np.bincount(keys, column, row_counts.size).reshape(shape), np.nan
        )
        for name, column in numbers.items()
    }
    if "shares" in grids:
        grids["shares"] /= row_counts.clip(1)
    grid = running_totals.Grid(grids["visitors"], grids["sums"])
    is_dated = timeline.times is not None
    if cumulative is None:
        cumulative = running_totals.detect_running_totals(
            grid,
            table.source,
            is_dated=is_dated,
            is_sorted=timeline.is_sorted,
            is_binary=scale.kind == "binary",
        )
    if cumulative:
        period_indices = running_totals.order_periods(grid, is_dated=is_dated)
        timeline = reorder_periods(timeline, period_indices)
        row_counts = row_counts[period_indices]
        is_renamed = running_totals.find_renamed_arms(grid.visitors[period_indices])
        if (renamed_rows := is_renamed[timeline.order, arm_codes]).any():
            raise InputError(
                f"{table.where(int(renamed_rows.argmax()))}: this new arm seems to continue the "
                "running total of another: give an arm the same name in every period"
            )
        for name, totals in grids.items():
            totals = totals[period_indices]
            grids[name] = totals if name == "shares" else running_totals.compute_increments(totals)
        for name, what in (("visitors", "visitors"), ("sums", "outcomes"))[: 1 + (scale.low >= 0)]:
            if (falls := grids[name][timeline.order, arm_codes] < 0).any():
                location = table.where(int(falls.argmax()))
                raise InputError(f"{location}: a running total of {what} cannot fall")
    elif timeline.date_error:
        raise timeline.date_error
    periods, arms = np.nonzero(row_counts)
    return Cells(
        timeline._replace(order=periods.astype(np.int32)),
        arms.astype(np.int32),
        {name: grid[periods, arms] for name, grid in grids.items()},
        cumulative,
    )
