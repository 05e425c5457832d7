"""Rows that sum other rows are recognised by their arithmetic, in any language."""

import numpy as np
import polars as pl
import pytest

from nextbest import InputError
from tests.experiments.tables import (
    HEADER,
    get_counts,
    make_dates,
    make_rows,
    read_records,
    simulate_counts,
)

VISITORS, SUMS = simulate_counts(3, [2_400, 3_100, 2_200, 2_900, 2_000, 2_600])
PERIODS = {
    "dates": make_dates(6),
    "numbers": [str(index) for index in range(6)],
    "words": ["ant", "bee", "cat", "dog", "eel", "fox"],
}


def sum_periods(label, selection=slice(None)):
    return make_rows([label], [VISITORS[selection].sum(0)], [SUMS[selection].sum(0)])


def sum_arms(periods, label):
    return make_rows(periods, VISITORS.sum(1)[:, None], SUMS.sum(1)[:, None], [label])


def make_layouts(periods, label):
    rows = make_rows(periods, VISITORS, SUMS)
    first, second = sum_periods(label, slice(0, 3)), sum_periods(label, slice(3, 6))
    grand_total = [(label, label, int(VISITORS.sum()), int(SUMS.sum()))]
    return {
        "period last": rows + sum_periods(label),
        "period first": sum_periods(label) + rows,
        "period inside": rows[:4] + sum_periods(label) + rows[4:],
        "arm": rows + sum_arms(periods, label),
        "subtotals below": rows[:6] + first + rows[6:] + second,
        "subtotals above": first + rows[:6] + second + rows[6:],
        "subtotals last": rows + first + second,
        "nested": rows[:6] + first + rows[6:] + second + sum_periods(label),
        "grand total": grand_total + rows,
        "both margins": rows + sum_arms(periods, label) + sum_periods(label) + grand_total,
    }


@pytest.mark.parametrize("periods", PERIODS)
@pytest.mark.parametrize("label", ["Yhteensä", None])
def test_totals_are_left_out_and_reported(periods, label):
    for name, rows in make_layouts(PERIODS[periods], label).items():
        if (name, label) == ("grand total", "Yhteensä") and periods != "dates":
            with pytest.raises(InputError, match=r"row 1,.*add up the others"):  # One row is weak.
                read_records(rows)
            continue
        records = read_records(rows)
        assert get_counts(records) == VISITORS.tolist(), name
        assert "add up others" in records.notes[0]


def test_a_pivot_tables_subtotal_for_each_period():
    rows = []
    for index, day in enumerate(make_dates(6)):
        rows += make_rows([day], VISITORS[[index]], SUMS[[index]])
        rows.append((f"{day} Toplam", None, int(VISITORS[index].sum()), int(SUMS[index].sum())))
    rows.append(("Genel Toplam", None, int(VISITORS.sum()), int(SUMS.sum())))
    assert get_counts(read_records(rows)) == VISITORS.tolist()


@pytest.mark.parametrize("includes_placeholder", [True, False])
def test_a_total_may_include_visitors_with_no_arm(includes_placeholder):
    days = make_dates(6)
    extra = make_rows(days, [[17]] * 6, [[2]] * 6, ["(not set)"])
    totals = [
        (day, arm, count + 17 * includes_placeholder, total + 2 * includes_placeholder)
        for day, arm, count, total in sum_arms(days, "Yhteensä")
    ]
    records = read_records(make_rows(days, VISITORS, SUMS) + extra + totals)
    assert get_counts(records) == VISITORS.tolist()


def test_a_subtotal_of_some_arms_is_left_out():
    visitors, sums = simulate_counts(6, [3_000] * 6, (1 / 3,) * 3)
    columns = [np.column_stack([each, each[:, 1:].sum(1)]) for each in (visitors, sums)]
    rows = make_rows(make_dates(6), *columns, ("old", "green", "short", "muunnelmat"))
    assert get_counts(read_records(rows)) == visitors.tolist()


def test_a_total_of_segments_is_left_out():
    tablet_visitors, tablet_sums = simulate_counts(4, [900] * 6)
    rows = [
        (*row, device)
        for device, visitors, sums in (
            ("phone", VISITORS, SUMS),
            ("tablet", tablet_visitors, tablet_sums),
            ("kaikki", VISITORS + tablet_visitors, SUMS + tablet_sums),
        )
        for row in make_rows(make_dates(6), visitors, sums)
    ]
    records = read_records(rows, (*HEADER, "device"))
    assert get_counts(records) == (VISITORS + tablet_visitors).tolist()


def test_a_total_of_distinct_users_reveals_returning_users():
    rows = make_rows(make_dates(6), VISITORS, SUMS)
    rows.insert(0, (None, None, int(VISITORS.sum() * 0.7), int(SUMS.sum())))
    with pytest.raises(InputError, match=r"row 1,.*count returning users again"):
        read_records(rows)


GERMAN_DATES = [f"{day}. Dezember 2026" for day in (29, 30, 31)] + [
    f"{day}. Januar 2027" for day in (1, 2, 3)
]


@pytest.mark.parametrize("periods", [make_dates(6), GERMAN_DATES])
@pytest.mark.parametrize("round_mean", [np.floor, np.round, lambda mean: mean.round(2)])
def test_a_row_of_averages_is_left_out_and_reported(periods, round_mean):
    rows = make_rows(periods, VISITORS, SUMS)
    means = zip(
        ("old", "green"), round_mean(VISITORS.mean(0)), round_mean(SUMS.mean(0)), strict=True
    )
    averages = [("Keskiarvo", arm, float(count), float(total)) for arm, count, total in means]
    for layout in (rows + averages, averages + rows, rows + sum_periods("Yhteensä") + averages):
        records = read_records(layout)
        assert get_counts(records) == VISITORS.tolist()
        assert "average others" in records.notes[-1]


def test_a_row_of_averages_among_other_labels_is_not_counted():
    rows = make_rows(PERIODS["words"], VISITORS, SUMS)
    rows += make_rows(["Keskiarvo"], [VISITORS.mean(0)], [SUMS.mean(0)])
    with pytest.raises(InputError, match=r"average others.*--keep 'Keskiarvo'"):
        read_records(rows)
    assert len(get_counts(read_records(rows, keep=("Keskiarvo",)))) == 7


def test_fractional_visitors_in_a_data_row_are_rejected():
    with pytest.raises(InputError, match="is not a whole number"):
        read_records([(1, "old", 100.5, 4), (1, "green", 98.0, 6)])


@pytest.mark.parametrize("dates", [make_dates(5), make_dates(5, "%d-%b"), GERMAN_DATES[:5]])
def test_text_among_dates_is_a_period_only_if_declared(dates):
    rows = make_rows([*dates, "loput"], VISITORS, SUMS)
    with pytest.raises(InputError, match="--keep 'loput'"):
        read_records(rows)
    assert get_counts(read_records(rows, keep=("loput",))) == VISITORS.tolist()


def test_text_among_dates_that_is_no_total_is_rejected():
    rows = make_rows([*make_dates(5, "%d-%b"), "later"], VISITORS, SUMS)
    with pytest.raises(InputError, match=r"row 11.*'later' is not a date"):
        read_records(rows)


@pytest.mark.parametrize(
    "totals",
    [
        [("viikko 1", "A+B", 2_431, 118)],
        [("viikko 1", "C", 2_431, 118)],
        [("Yhteensä", "A", 1_227, 63), ("Yhteensä", "B", 1_204, 55)],
    ],
)
def test_a_total_of_a_single_period_is_not_counted(totals):
    with pytest.raises(InputError, match="add up the others"):
        read_records([("viikko 1", "A", 1_227, 63), ("viikko 1", "B", 1_204, 55), *totals])


def test_an_ambiguous_total_is_rejected_until_declared():
    rows = [(1, "old", 2_000, 98), (1, "green", 1_000, 45), (1, "short", 1_000, 53)]
    with pytest.raises(InputError, match=r"add up the others.*--keep 'old'"):
        read_records(rows)
    assert get_counts(read_records(rows, keep=("old",))) == [[2_000, 1_000, 1_000]]


@pytest.mark.parametrize(
    "rows",
    [
        [(1, "control", 2_000, 98), (1, "green", 1_000, 45), (1, "short", 1_000, 53)],
        [(1, "A", 2_000, 98), (1, "B", 1_000, 45), (1, "C", 1_000, 53)],
        [(1, "old", 4, 1), (1, "green", 2, 0), (1, "short", 2, 1)],
        [(1, "all", 1_000, 50), (1, "some", 1_000, 50)],
        make_rows(["ant", "bee", "cat"], [[500, 500]] * 3, [[25, 25]] * 3),
        make_rows(make_dates(9), [[1_000, 500, 500]] * 9, [[50, 25, 25]] * 9, "ABC"),
        make_rows(
            make_dates(3), [[900, 900], [1_800, 1_800], [900, 900]], [[40, 9], [70, 20], [30, 11]]
        ),
    ],
)
def test_data_that_adds_up_by_design_is_kept(rows):
    records = read_records(rows)
    assert (np.sum(get_counts(records)), records.notes) == (sum(row[2] for row in rows), [])


@pytest.mark.parametrize("traffic", [[8], [8] * 4, [2_000], [2_000] * 4])
def test_an_arm_with_half_of_the_traffic_is_kept(traffic):
    for seed in range(12):
        visitors, sums = simulate_counts(seed, traffic, (0.5, 0.25, 0.25), rate=0.2)
        records = read_records(make_rows(PERIODS["words"][: len(traffic)], visitors, sums))
        assert get_counts(records) == visitors.tolist()


def test_real_headline_tests_are_read_unchanged(data):
    frame = pl.read_csv(data("experiments/upworthy_exploratory_counts.csv.gz"))
    for test in frame.partition_by("test_id")[::400]:
        records = read_records(test.rows(), test.columns)
        assert (records.numbers["visitors"].sum(), records.notes) == (test["impressions"].sum(), [])
