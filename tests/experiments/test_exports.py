"""Exports as analytics tools write them, through `nextbest experiment status`."""

import json

import pytest

from nextbest import InputError
from nextbest.experiments.records import Columns
from nextbest.experiments.replay import replay
from tests.experiments.tables import (
    HEADER,
    get_counts,
    make_dates,
    make_rows,
    read_records,
    simulate_counts,
    write_csv,
)

VISITORS, SUMS = simulate_counts(5, [3_000, 2_700, 3_200, 2_800])
ROWS = make_rows(make_dates(4), VISITORS, SUMS)


def test_an_analytics_export_with_a_grand_total_and_compact_dates(cli, tmp_path):
    rows = make_rows(make_dates(4, "%Y%m%d"), VISITORS, SUMS)
    rows.insert(0, (None, None, VISITORS.sum(), SUMS.sum(), "Gesamtsumme"))
    path = write_csv(tmp_path / "a.csv", rows, ("Date", "Variant", "Total users", "Conversions"))
    path.write_text("# -----\n# Exploration\n# -----\n\n" + path.read_text())
    result = json.loads(cli("experiment", "status", path, "--min-days", 2, "--json")[1])
    assert (result["visitors"], result["periods"]) == (VISITORS.sum(), 4)
    assert replay(path).periods == make_dates(4)
    assert "Left out the rows that add up others (line 6)." in cli("experiment", "status", path)[1]


@pytest.mark.parametrize("period_column", ["Report date", "Päivä"])
def test_revenue_is_summed_over_segments(run_status, period_column):
    rows = [
        (day, arm, device, 700, '"$1,250.50"')
        for day in make_dates(3)
        for arm in "AB"
        for device in ("phone", "desktop")
    ]
    header = (period_column, "arm", "Device category", "visitors", "revenue")
    result = run_status(rows, "--outcome-type", "revenue", "--cap", 50, header=header)
    assert (result["visitors"], result["periods"]) == (8_400, 3)
    assert result["arms"][0]["mean"] == pytest.approx(1250.5 / 700)
    assert result["notes"] == ["Summed the rows over 'Device category'."]


def test_other_columns_are_not_summed_over_unless_declared(run_status):
    rows = [(*row, goal) for goal in ("signup", "order") for row in ROWS]
    header = (*HEADER, "goal")
    assert "differ in 'goal'" in run_status(rows, header=header)
    assert run_status(rows, "--where", "goal=order", header=header)["visitors"] == VISITORS.sum()
    summed = run_status(rows, "--segment-column", "goal", header=header)
    assert summed["visitors"] == 2 * VISITORS.sum()
    tests = [(*row, index // 4) for index, row in enumerate(ROWS)]
    assert "several tests" in run_status(tests, header=(*HEADER, "experiment_id"))


def test_segments_with_different_splits_are_not_summed(run_status):
    rows = [("A", "phone", 9_000, 180), ("B", "phone", 1_000, 20)]
    rows += [("A", "desktop", 1_000, 100), ("B", "desktop", 9_000, 900)]
    assert "unlike visitors" in run_status(rows, header=("arm", "device", "visitors", "orders"))


@pytest.mark.parametrize(
    ("column", "spelling", "factor"),
    [
        ("Conversion Rate (%)", "{:.2f}", 100),
        ("outcomes", "{:.2f}%", 100),
        ("CVR", "{:.6f}", 1),
        ("Konversionsrate", "{:.3f}", 100),
    ],
)
def test_a_precise_rate_gives_the_counts(column, spelling, factor):
    rows = [(*row[:3], spelling.format(factor * row[3] / row[2])) for row in ROWS]
    records = read_records(rows, (*HEADER[:3], column), outcomes=column)
    assert get_counts(records, "sums") == SUMS.tolist()
    assert "Multiplied the rates" in records.notes[0]


@pytest.mark.parametrize("column", ["Signup rate (%)", "ctr", "Taux", "orders per 100 users"])
def test_a_rounded_rate_is_never_read_as_counts(run_status, column):
    rows, header = [("A", 5_000, 6), ("B", 2_500, 4)], ("arm", "visitors", column)
    options = ("--outcomes-column", column)
    assert "holds a rate" in run_status(rows, *options, header=header)
    for outcome_format, means in (("percent", [0.06, 0.04]), ("sum", [0.0012, 0.0016])):
        result = run_status(rows, *options, "--outcome-format", outcome_format, header=header)
        arms = sorted(result["arms"], key=lambda arm: arm["arm"])
        assert [arm["mean"] for arm in arms] == pytest.approx(means)


def test_a_mean_is_not_read_as_revenue_and_a_percentage_is_a_simulations_rate(cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", [("A", 900, 42), ("B", 800, 47)], ("arm", "n", "Avg. %"))
    with pytest.raises(InputError, match="holds a rate or a mean"):
        replay(path, columns=Columns(outcomes="Avg. %"), outcome_type="revenue", cap=100)
    options = ("--outcomes-column", "Avg. %", "--runs", 1, "--json")
    played = json.loads(cli("experiment", "simulate", path, *options)[1])
    assert sorted(arm["truth"] for arm in played["arms"]) == [0.42, 0.47]


@pytest.mark.parametrize("label", ["(not set)", "(nicht festgelegt)", "null", "N/A", None])
def test_visitors_with_no_arm_are_left_out_and_reported(run_status, label):
    extra = [(day, label, 300, 150) for day in make_dates(4)]
    result, expected = run_status(ROWS + extra), run_status(ROWS)
    assert result["arms"] == expected["arms"]
    assert label is None or label in result["notes"][0]
    assert "1,200" in result["notes"][0]


def test_a_placeholder_is_left_out_of_a_row_for_each_visitor(run_status):
    rows = [(index, ("A", "B", "(not set)")[index % 3], index % 2) for index in range(90)]
    result = run_status(rows, header=("user", "arm", "converted"))
    assert (result["visitors"], len(result["arms"]), len(result["notes"])) == (60, 2, 1)


def test_real_arms_that_resemble_placeholders_are_kept(run_status):
    for label, options in (("none", ()), ("(control)", ()), ("(old)", ("--keep", "(old)"))):
        rows = make_rows(make_dates(4), VISITORS, SUMS, (label, "new"))
        assert run_status(rows, *options)["visitors"] == VISITORS.sum()
    assert "the value is missing" in run_status([(ROWS[0][0], None, *ROWS[0][2:]), *ROWS[1:]])


@pytest.mark.parametrize("column", ["sessions", "Impressions", "Page views", "Sitzungen"])
def test_events_need_their_unit_confirmed(run_status, column):
    header, options = ("period", "arm", column, "outcomes"), ("--visitors-column", column)
    assert "--independent" in run_status(ROWS, *options, header=header)
    assert run_status(ROWS, *options, "--independent", header=header) == run_status(ROWS)


def test_a_row_for_each_session_needs_distinct_users(run_status):
    rows = [(index, "AB"[index % 2], int(index % 3 == 0), index // 2) for index in range(40)]
    header = ("session_id", "arm", "converted")
    assert "--independent" in run_status(rows, header=(*header, "hour"))
    assert "appears again" in run_status(rows, header=(*header, "client_id"))
