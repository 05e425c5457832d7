import json

import numpy as np
import pytest

import nextbest as nb
from nextbest import examples
from nextbest.cli.experiment import demo
from nextbest.experiments import GoodArm, Guardrail
from nextbest.experiments.records import Columns
from nextbest.experiments.replay import replay
from nextbest.experiments.results import figure
from nextbest.simulation.experiment import simulate

UPWORTHY = "experiments/upworthy_exploratory_counts.csv.gz"


def test_one_upworthy_test_is_simulated_to_a_verdict(cli, data):
    where = "test_id=51436061220cb800020001e7"
    code, out, _ = cli("experiment", "simulate", data(UPWORTHY), "--where", where, "--json")
    played = json.loads(out)
    assert (code, played["status"], played["best"]) == (0, "sure", 0)
    assert played["arms"][0]["truth"] == 68 / 2629


def test_the_demo_reaches_a_verdict(capsys):
    result = demo(quiet=True)
    assert (result["status"], result["beats_control"]) == ("sure", True)
    assert result["best"] in ("shorter form", "customer quotes")  # They are within the margin.
    assert json.dumps(result) and not capsys.readouterr().out


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def status(cli, *arguments):
    code, out, errors = cli("experiment", "status", *arguments, "--json")
    assert code == 0, errors
    return json.loads(out)


def days(count=4):
    sizes = [2000, 2100, 1900, 2050, 1950, 2000][:count]
    for day, size in enumerate(sizes):
        yield from (
            (f"2027-01-0{day + 1}", arm, size, size // k) for arm, k in (("old", 20), ("new", 14))
        )


HEADER = "period,arm,visitors,outcomes"


def test_status_gives_the_librarys_verdict_in_any_row_order(cli, tmp_path):
    rows = list(days())
    test = nb.Experiment(["new", "old"], control="old")
    for (day, _, size, old), (*_, new) in zip(rows[::2], rows[1::2], strict=True):
        test.tell_period(day, {"old": size, "new": size}, {"old": old, "new": new})
    for order in (rows, rows[::-1], rows + rows[:1]):
        found = status(cli, write(tmp_path / "t.csv", HEADER, order), "--control", "OLD")
        assert found["arms"] == test.result().to_dict()["arms"]
        assert (found["status"], found["beats_control"], found["shares"]["new"]) == (
            "sure",
            True,
            1,
        )


def test_a_row_for_each_visitor_is_the_same_as_totals(cli, tmp_path):
    each = [
        (f"{day} {at % 24}:00:00", arm, int(at < hits))
        for day, arm, size, hits in days(2)
        for at in range(size)
    ]
    totals = status(cli, write(tmp_path / "a.csv", HEADER, days(2)))
    assert status(cli, write(tmp_path / "b.csv", "time,variant,converted", each)) == totals


def test_running_totals_are_never_counted_twice(cli, tmp_path):
    rows, so_far = [], {}
    for day, arm, *numbers in days():
        so_far[arm] = np.add(so_far.get(arm, 0), numbers)
        rows.append((day, arm, *so_far[arm]))
    path = write(tmp_path / "running.csv", HEADER, rows)
    code, _, errors = cli("experiment", "status", path)
    assert code == 2 and "--cumulative" in errors
    assert status(cli, path, "--cumulative") == status(
        cli, write(tmp_path / "t.csv", HEADER, days())
    )
    assert status(cli, path, "--per-period")["visitors"] > 40_000


def test_arms_that_come_and_go(cli, tmp_path):
    extra = [("2027-01-01", "gone", 50, 4), ("2027-01-06", "late", 1000, 10)]
    path = write(tmp_path / "t.csv", HEADER, [*days(6), *extra])
    options = (path, "--split", "observed")  # The arms have very different traffic.
    stuck = status(cli, *options)
    assert (stuck["status"], stuck["absent"]) == ("running", ["gone"])
    assert "--retired" in cli("experiment", "status", *options)[1]
    freed = status(cli, *options, "--retired", "gone")
    assert freed["shares"]["gone"] == 0 and not freed["absent"]


def test_durations_guardrails_and_shares_in_a_table(cli, tmp_path):
    path = write(tmp_path / "t.csv", HEADER, days())
    assert status(cli, path, "--min-days", 7)["status"] == "running"
    assert status(cli, path, "--window-days", 2)["periods_left_out"] == 2
    rows = [
        (*row, 20 if row[1] == "old" else 200, 0.8 if row[1] == "old" else 0.2) for row in days()
    ]
    path = write(tmp_path / "g.csv", HEADER + ",guardrail,share", rows)
    found = status(cli, path, "--guardrail", 0.01, "--control", "old")
    assert (found["best"], found["arms"][1]["standing"], found["traffic_ok"]) == (
        "old",
        "blocked",
        False,
    )


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        (HEADER, [(1, "a", 5, 6), (1, "b", 5, 1)], "more successes than visitors"),
        (
            HEADER,
            [(1, "a", 5, 1), (1, "b", 5, 1), (1, "a", 5, 2)],
            "line 4: arm 'a' has other numbers",
        ),
        (HEADER, [(1, "a", 5, 1), (2, "a", 5, 1)], "only one arm"),
        (
            HEADER,
            [("01/02/2027", "a", 5, 1), ("02/03/2027", "b", 5, 1)],
            "day first or month first",
        ),
        ("arm,visitors", [("a", 5), ("b", 5)], "no 'outcomes' column"),
        ("arm,visitors,clicks,orders", [("a", 5, 2, 1), ("b", 5, 2, 1)], "--outcomes-column"),
        ("arm,people,outcome", [("a", 5, 1), ("b", 5, 1)], "--visitors-column"),
        ("arm,outcome", [("a", 1), ("b", 2), ("a", 1)], "line 3"),
        ("user,arm,outcome", [(7, "a", 1), (8, "b", 0), (7, "a", 1)], "appears again"),
    ],
)
def test_a_bad_table_names_the_cause(cli, tmp_path, header, rows, words):
    code, _, errors = cli("experiment", "status", write(tmp_path / "t.csv", header, rows))
    assert code == 2 and words in errors


def test_heavy_tailed_rounds_through_a_cap(cli, data):
    options = ["--outcomes-column", "sum_gamerounds", "--outcome-type", "revenue", "--cap", 500]
    found = status(cli, data("experiments/cookie_cats.csv.gz"), *options)
    rival = found["arms"][1]
    assert found["visitors"] == 90_189 and -3 < rival["low"] < 0 < rival["high"] < 3


def test_a_chart_keeps_names_as_text(cli, tmp_path):
    rows = [(day, arm.replace("new", "<script>"), *numbers) for day, arm, *numbers in days()]
    status(cli, write(tmp_path / "t.csv", HEADER, rows), "--chart", tmp_path / "c.html")
    page = (tmp_path / "c.html").read_text()
    assert "&lt;script" in page and "<script" not in page


def test_plan_counts_days_beside_an_even_split(cli):
    rates = ["best=5%", "4%", "0.03", "0.02", "0.02"]
    code, out, _ = cli(
        "experiment", "plan", *rates, "--daily-visitors", 1000, "--runs", 50, "--json"
    )
    plan = json.loads(out)
    assert code == 0 and plan["saving"] > 1.3
    assert plan["adaptive"]["days"] == -(-plan["adaptive"]["visitors"] // 1000)


def test_simulate_takes_the_example_a_method_and_a_level(cli):
    assert "sure of arm 'shorter form'" in cli("experiment", "simulate", "--runs", 3)[1]
    assert "sure of arm 2" in cli("experiment", "simulate", 0.1, 0.5, "--method", "ttucb")[1]
    assert "sure of arm 2" in cli("experiment", "simulate", 0.1, 0.5, "--level", 0.3)[1]
    assert (
        cli("experiment", "simulate", 0.1, 5)[0] == cli("experiment", "simulate", 0.1, "x")[0] == 2
    )


def test_runs_do_not_depend_on_how_they_are_shared_out():
    whole = simulate([0.3, 0.4], runs=4).mean_visitors
    halves = [simulate([0.3, 0.4], runs=2, first_run=at).mean_visitors for at in (0, 2)]
    assert whole == np.mean(halves)


def test_a_percentage_is_its_fraction(cli):
    def run(*words):
        code, out, error = cli("experiment", *words, "--json")
        assert code == 0, error
        return json.loads(out)

    status = ("status", examples.path("signup-simulated"))
    typed = run(*status, "--margin", "0.7%", "--confidence", "90%")
    assert typed == run(*status, "--margin", "0.007", "--confidence", "0.9")
    assert (typed["margin"], typed["target_confidence"]) == (0.007, 0.9)
    play = ("simulate", "5%", "9%", "--runs", 3, "--period", 500, "--drift")
    assert run(*play, "0%", "2%") == run(*play, 0, 0.02)
    code, _, error = cli("experiment", *status, "--margin", "a%")
    assert code == 2
    assert "--margin" in error


def sheet(rows, *more):
    return [dict(zip(("week", "arm", "visitors", "sums", *more), r, strict=True)) for r in rows]


WEEKS = [("one", "a", 900, 50), ("one", "b", 800, 70), ("two", "a", 700, 40), ("two", "b", 600, 45)]


@pytest.mark.parametrize(
    "totals",
    [
        [("Total", "a", 1600, 90), ("Total", "b", 1400, 115)],
        [("one", "All", 1700, 120), ("two", "All", 1300, 85)],
    ],
)
def test_rows_of_totals_are_not_counted_as_more_visitors(totals):
    assert replay(sheet(WEEKS + totals)).experiment.result().visitors == 3_000
    namesakes = sheet(WEEKS + [(*row[:3], row[3] + 9) for row in totals])
    with pytest.raises(nb.InputError, match=r"row 5.*look like totals.*--keep"):
        replay(namesakes)
    kept = replay(namesakes, columns=Columns(keep=("total", "all")), split="observed")
    assert kept.experiment.result().visitors == 6_000


def test_a_verdict_claims_only_what_was_shown():
    rows = [(week, "a", 5_000, 250, 50) for week in range(4)]
    rows += [(week, "b", 5_000, 500, 500) for week in range(4)]

    def result(**settings):
        return replay(sheet(rows, "guardrail"), **settings).experiment.result()

    guarded = result(control="a", guardrail=Guardrail(0.01))
    assert guarded.verdict().endswith(": a is the best that is not blocked.")
    assert result(retired=["b"]).verdict().endswith(": a is the best that is not retired.")
    good = result(method=GoodArm(0.02))
    assert (good.level, good.verdict().endswith(" reaches the level.")) == (0.02, True)


def test_large_losses_are_written_out():
    assert [figure(x, False, "+") for x in (-202_600.4, 2e6)] == ["-202,600", "+2,000,000"]


def test_a_plan_that_was_cut_off_states_no_saving(cli):
    out = cli("experiment", "plan", "5%", "6%", "--budget", 10, "--runs", 2)[1]
    assert ("cut off" in out, "times the visitors" in out) == (True, False)
