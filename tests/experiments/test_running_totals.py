"""Running totals are recognised by their arithmetic, and rising traffic is not changed."""

from collections import Counter

import numpy as np
import pytest

from nextbest import InputError
from nextbest.experiments.table_input.running_totals import Grid, detect_running_totals
from tests.experiments.tables import (
    get_counts,
    make_dates,
    make_rows,
    read_records,
    simulate_counts,
)

VISITORS, SUMS = simulate_counts(0, [2_400] * 18)
FRENCH = [x.replace("Dec", "déc.").replace("Jan", "janv.") for x in make_dates(18, "%d %b")]
SPELLINGS = (
    "%Y-%m-%d",
    "%d-%b",
    "%b %d",
    "%Y%m%d",
    "%d.%m",
    "%d/%m/%y",
    "%a, %d %B %Y",
    "%m月%d日",
)
LABELS = {
    **{spelling: make_dates(18, spelling) for spelling in SPELLINGS},
    "French": FRENCH,
    "counter": [f"Tag {index + 1}" for index in range(18)],
    "weeks": [f"KW {(43 + index) % 52 + 1}" for index in range(18)],
    "words": [3 * letter for letter in "qwertzuiopasdfghjk"],
}


@pytest.mark.parametrize("spelling", LABELS)
def test_running_totals_give_each_period_its_own_numbers_in_any_order(spelling):
    rows = make_rows(LABELS[spelling], VISITORS.cumsum(0), SUMS.cumsum(0))
    for ordered_rows in (rows, rows[::-1], sorted(rows)):
        records = read_records(ordered_rows)
        assert get_counts(records) == VISITORS.tolist()
        assert get_counts(records, "sums") == SUMS.tolist()
        assert "running totals" in records.notes[0]


@pytest.mark.parametrize("spelling", sorted(LABELS.keys() - {"%d/%m/%y", "words"}))
def test_periods_that_are_newest_first_are_put_in_order(spelling):
    records = read_records(make_rows(LABELS[spelling], VISITORS, SUMS)[::-1])
    assert (get_counts(records), records.notes) == (VISITORS.tolist(), [])


def test_short_running_totals_are_rejected_until_declared():
    rows = make_rows(["ant", "bee", "cat"], VISITORS[:3].cumsum(0), SUMS[:3].cumsum(0))[::-1]
    with pytest.raises(InputError, match=r"running totals.*--cumulative.*--per-period"):
        read_records(rows)
    assert get_counts(read_records(rows, cumulative=True)) == VISITORS[:3].tolist()
    assert np.sum(get_counts(read_records(rows, cumulative=False))) == VISITORS[:3].cumsum(0).sum()


def test_running_totals_that_start_late_or_whose_outcomes_mature_are_not_summed():
    visitors, sums = (each.cumsum(0) for each in simulate_counts(1, [2_000] * 60))
    assert classify(visitors[50:], sums[50:]) in (True, "rejected")
    maturity = 2 - 0.9 ** np.arange(25)[:, None]
    assert classify(visitors[:25], (sums[:25] * maturity).round()) is True


def test_a_running_total_with_a_correction_is_rejected():
    visitors = VISITORS.cumsum(0)
    visitors[9, 0] = visitors[8, 0] - 3
    rows = make_rows(make_dates(18), visitors, SUMS.cumsum(0))
    with pytest.raises(InputError, match="running totals"):
        read_records(rows)
    with pytest.raises(InputError, match="row 19: a running total of visitors cannot fall"):
        read_records(rows, cumulative=True)


def test_a_renamed_arm_is_not_counted_twice():
    rows = make_rows(make_dates(18), VISITORS.cumsum(0), SUMS.cumsum(0))
    late_rows = [(day, "short", *numbers) for day, arm, *numbers in rows[20:] if arm == "green"]
    old_rows = [row for row in rows[20:] if row[1] == "old"]
    with pytest.raises(InputError, match=r"row 21: .*continue the running total"):
        read_records(rows[:20] + late_rows + old_rows, cumulative=True)
    added = make_rows(make_dates(18)[10:], VISITORS[:8].cumsum(0), SUMS[:8].cumsum(0), ["short"])
    assert np.sum(get_counts(read_records(rows + added))) == VISITORS.sum() + VISITORS[:8, 0].sum()


def test_one_running_column_is_rejected():
    with pytest.raises(InputError, match="the outcomes look like running totals"):
        read_records(make_rows(make_dates(18), VISITORS, SUMS.cumsum(0)))
    with pytest.raises(InputError, match="the visitors look like running totals"):
        read_records(make_rows(make_dates(18), VISITORS.cumsum(0), SUMS))


def classify(visitors, sums):
    try:
        grid = Grid(visitors.astype(float), sums.astype(float))
        return detect_running_totals(grid, "", is_dated=True, is_sorted=True, is_binary=True)
    except InputError:
        return "rejected"


@pytest.mark.parametrize(
    ("traffic", "max_rejections"),
    [
        ([6] * 3, 1),
        ([3_000] * 3, 0),
        ([100, 500, 2_500, 5_000] + [10_000] * 6, 0),
        (np.arange(1, 15) * 20_000, 1),
        (np.arange(1, 5) * 20_000, 40),
    ],
    ids=["tiny", "steady", "ramp and plateau", "long ramp", "short ramp"],
)
def test_per_period_tables_are_never_converted(traffic, max_rejections):
    results = Counter(classify(*simulate_counts(seed, traffic)) for seed in range(40))
    assert results[True] == 0
    assert results["rejected"] <= max_rejections


@pytest.mark.parametrize("period_count", [3, 7, 14])
def test_running_totals_are_never_summed(period_count):
    tables = (simulate_counts(seed, [1_000] * period_count) for seed in range(40))
    assert False not in [classify(visitors.cumsum(0), sums.cumsum(0)) for visitors, sums in tables]


def test_a_constructed_ramp_is_not_converted():
    visitors = np.outer(np.arange(1, 21), [1_000, 1_000])
    assert classify(visitors, visitors // 20) == "rejected"


@pytest.mark.parametrize("second_traffic", [1_000, 2_500, 12_000])
def test_two_snapshots_of_running_totals_are_not_summed(second_traffic):
    visitors, sums = simulate_counts(0, [2_400, second_traffic])
    grid = Grid(visitors.cumsum(axis=0).astype(float), sums.cumsum(axis=0).astype(float))
    with pytest.raises(InputError, match="--cumulative"):
        detect_running_totals(grid, "table", is_dated=True, is_sorted=True, is_binary=True)


@pytest.mark.parametrize("period_count", [7, 14])
@pytest.mark.parametrize("correction", ["refund", "permanent refund", "delay", "excess"])
def test_running_totals_with_corrected_outcomes_are_not_summed(correction, period_count):
    for seed in range(20):
        visitors, sums = (each.cumsum(0) for each in simulate_counts(seed, [4_000] * period_count))
        increment = sums[4, 0] - sums[3, 0]
        if correction == "excess":
            sums[3, 0] += increment + 2
        else:
            end = None if correction == "permanent refund" else 5
            sums[4:end, 0] -= increment + (correction != "delay")
        assert classify(visitors, sums) is not False, seed


@pytest.mark.parametrize("snapshot_count", [2, 3, 5])
def test_the_last_snapshots_of_a_long_test_are_not_summed(snapshot_count):
    for seed in range(40):
        totals = (each.cumsum(0)[-snapshot_count:] for each in simulate_counts(seed, [4_000] * 28))
        assert classify(*totals) is not False, seed


@pytest.mark.parametrize("period_count", [2, 3])
@pytest.mark.parametrize(("traffic", "growth"), [(100, 0), (100, 0.05), (4_000, 0), (4_000, 0.04)])
def test_short_steady_tables_are_seldom_rejected(period_count, traffic, growth):
    expected = traffic * (1 + growth * np.arange(period_count))
    results = Counter(classify(*simulate_counts(seed, expected)) for seed in range(100))
    assert results[True] == 0
    assert results["rejected"] <= (5 if period_count == 2 else 1)


def test_a_planned_slow_rise_is_read_as_separate_periods():
    visitors = np.outer([1_000, 1_100, 1_200], [1, 1])
    assert classify(visitors, visitors // 20) is False
