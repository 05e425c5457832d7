"""`nextbest experiment status` gives only the verdicts that a table supports."""

import json

import numpy as np
import pytest

from tests.experiments.tables import make_dates, make_rows, simulate_counts, write_csv

UNEVEN = [("day 1", "old", 18_000, 1_800), ("day 1", "new", 12_000, 1_560)]


def make_novelty_rows(early_days):
    """Return two weeks in which `new` leads for `early_days`, and then trails."""
    sums = [(400, 600 if day < early_days else 280) for day in range(14)]
    return make_rows(make_dates(14), np.full((14, 2), 4_000), sums, ("old", "new"))


def test_a_sample_ratio_mismatch_prevents_a_verdict(run_status, cli, tmp_path):
    for options in ((), ("--split", "even"), ("--split", "old=7", "new=3")):
        result = run_status(UNEVEN, *options)
        assert result["status"] != "sure" and result["mismatch"]
    path = write_csv(tmp_path / "a.csv", UNEVEN)
    output = cli("experiment", "status", path, "--chart", tmp_path / "a.html")[1]
    assert "sample ratio mismatch" in output and "--split" in output
    assert "Next period" not in output and "more visitors" not in output


@pytest.mark.parametrize("split", ["observed", "old=0.6 new=0.4", "OLD=60% new=40%", "new=2 old=3"])
def test_a_declared_split_passes(run_status, split):
    result = run_status(UNEVEN, "--split", *split.split())
    assert (result["status"], result["best"]) == ("sure", "new")


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("old=1", "no share for arm 'new'"),
        ("old=1 neu=1", "unknown arm: 'neu'"),
        ("old=1 old=2", "once for each arm"),
        ("old=half new=1", "'old=half'"),
        ("evenly", "unknown split"),
    ],
)
def test_a_bad_split_names_the_cause(run_status, split, message):
    assert message in run_status(UNEVEN, "--split", *split.split())


def test_periods_after_a_verdict_can_refute_it(run_status):
    rows = make_novelty_rows(2)
    assert run_status(rows[:4])["status"] == "sure"
    result = run_status(rows)
    assert (result["visitors"], result["refuted"]["best"]) == (112_000, "new")
    assert result["status"] != "sure" and result["refuted"]["period"] in make_dates(2)


def test_a_burn_in_is_not_evidence(run_status):
    result = run_status(make_novelty_rows(7), "--burn-in-days", 7)
    assert (result["status"], result["best"], result["burn_in_visitors"]) == ("sure", "old", 56_000)
    assert "needs dates" in run_status(UNEVEN, "--burn-in-days", 1)


def test_an_arm_named_control_wins_a_tie(run_status):
    visitors, sums = simulate_counts(2, [60_000] * 4)
    for arms in (("Control", "new"), ("new", "Control")):
        result = run_status(make_rows(make_dates(4), visitors, sums, arms), "--margin", "1%")
        assert (result["status"], result["best"], result["reference"]) == ("sure", *["Control"] * 2)
        assert result["arms"][1]["standing"] == "tied"


def test_an_arm_named_control_is_the_control_even_if_it_starts_late(run_status):
    visitors, sums = simulate_counts(2, [900] * 3, (1 / 3,) * 3)
    rows = make_rows(make_dates(3), visitors, sums, ("control", "green", "short"))[1:]
    assert run_status(rows)["reference"] == "control"


def test_cookie_cats_gets_a_coherent_report(cli, data):
    path = data("experiments/cookie_cats.csv.gz")
    options = ("--outcomes-column", "retention_7", "--json")
    result = json.loads(cli("experiment", "status", path, *options)[1])
    assert (result["visitors"], result["best"], result["traffic_ok"]) == (90_189, "gate_30", True)
    rival = result["arms"][1]
    assert rival["low"] < rival["difference"] < min(rival["high"], 0)
    assert (result["status"] == "sure") == (rival["high"] <= 0)
