import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest

from nextbest import InputError, studies
from nextbest.runner import Runner, places
from nextbest.studies import job as jobs
from nextbest.studies import lotteries, risky_choice
from nextbest.tables import write_csv

HERE = Runner(workers=1)


def tiny(name, out, **options):
    return studies.run(name, out, size="tiny", **{"runner": HERE} | options)


@pytest.mark.parametrize("name", studies.STUDIES)
def test_a_study_writes_its_table_chart_and_report(name, tmp_path):
    report = tiny(name, tmp_path)
    table, chart, page = (Path(path).read_text("utf-8-sig") for path in report.files.values())
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [float(row["mean"]) for row in rows] == [row.mean for row in report.rows]
    assert np.isfinite([(row.mean, row.standard_error) for row in report.rows]).all()
    assert all(row.method in chart for row in report.rows)
    assert chart in page
    assert page.count('<td class="verdict') == len(report.claims) > 0
    assert not re.search(r"<script|<link|\b(src|href)=", page)
    assert re.search("simulated|is real", report.setup[0])
    assert f"`{name}`" in (Path(__file__).parents[2] / "docs/studies.md").read_text()


def test_the_seed_alone_fixes_the_figures(tmp_path, monkeypatch):
    first = tiny("risky-choice", tmp_path)
    assert tiny("risky-choice", tmp_path, seed=1).rows != first.rows
    monkeypatch.setattr(jobs, "_PIECES", 1)
    assert tiny("risky-choice", tmp_path) == first


def test_the_command_lists_and_resumes(cli, tmp_path, monkeypatch):
    assert [each["name"] for each in json.loads(cli("study", "list", "--json")[1])] == [
        *studies.STUDIES
    ]
    command = ("study", "run", "linear-top-two", "--quick", "--out", tmp_path, "--workers", 1)
    whole, work, done = cli(*command), jobs._repeat, []

    def counted(function, task):
        done.append(task)
        if len(done) == 15:
            raise KeyboardInterrupt
        return real(function, task)

    real = places.work
    monkeypatch.setattr(
        places, "work", lambda f, task: (counted if f.func is work else real)(f, task)
    )
    code, _, error = cli(*command)
    assert (code, "same command" in error) == (130, True)
    assert cli(*command) == whole
    assert len(done) == 30 + 1
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".html", ".svg"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "flims"), "did you mean 'films'"),
        (("run", "crop", "--data", "a.csv"), "takes no --data"),
        (("run", "films", "--titles", "a.csv"), "name it with --data"),
        (("run", "influence", "--data", "absent.csv"), "absent.csv"),
        (("run", "crop", "--seed", "-1"), "seed"),
        (("run", "crop", "--cluster", "nowhere"), "scheduler's address"),
    ],
)
def test_bad_input_exits_with_2(cli, tmp_path, arguments, message):
    code, _, error = cli("study", *arguments, "--out", tmp_path)
    assert (code, message in error) == (2, True)


def test_a_table_of_your_own_is_used_and_its_name_stays_text(tmp_path):
    rows = np.random.default_rng(0).normal(size=(80, 2))
    path = tmp_path / "<script>.csv"
    write_csv(path, ["a", "b", "kind"], [(a, b, "pq"[int(a > b)]) for a, b in rows.tolist()])
    page = Path(tiny("labelling", tmp_path, data=path, target="kind").files["report"]).read_text()
    assert ("&lt;script&gt;.csv" in page, "<script" in page) == (True, False)
    with pytest.raises(InputError, match="two classes in 'a'"):
        tiny("labelling", tmp_path, data=path, target="a")


def test_a_network_of_your_own_is_used(tmp_path):
    write_csv(path := tmp_path / "edges.csv", ["from", "to"], [("ann", "bo"), ("cy", "di")])
    report = tiny("influence", tmp_path, data=path)
    assert "4 nodes and 2 edges" in report.setup[0]
    assert all(2 <= row.mean <= 4 for row in report.rows)


class Person:
    """Reads each question from the terminal, and types what `choose` makes of it."""

    def __init__(self, capsys, choose):
        self.readline = lambda: choose(capsys.readouterr().err) + "\n"


def test_a_person_who_goes_by_the_mean_is_told_so(cli, capsys, monkeypatch):
    def choose(screen):
        means = [
            sum(
                int(chance) * int(amount) * (1 if verb == "win" else -1)
                for chance, verb, amount in re.findall(r"(\d+)% (win|lose) (\d+)", line)
            )
            for line in re.findall(r"[AB]: (.*)", screen)
        ]
        return "yes" if means[0] > means[1] else "no"

    monkeypatch.setattr("sys.stdin", Person(capsys, choose))
    result = json.loads(cli("study", "ask", "risky-choice", "--questions", 30, "--json")[1])
    assert result["best"] == "expected value"


def test_a_person_picks_among_real_films(cli, capsys, monkeypatch, data):
    files = [data(f"diagnosis/ml-latest-small/{name}.csv.gz") for name in ("ratings", "movies")]
    shown = []
    monkeypatch.setattr("sys.stdin", Person(capsys, lambda screen: shown.append(screen) or "1"))
    _, output, _ = cli("study", "ask", "films", "--data", files[0], "--titles", files[1], "--json")
    assert re.search(r"films like .*\(\d{4}\)", json.loads(output)["best"])
    assert all(re.search(r"1\. .*\(\d{4}\)", screen) for screen in shown)
    assert shown


def test_simulated_films_are_called_so(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n2\nquit\n"))
    code, output, screen = cli("study", "ask", "films")
    assert (code, "simulated" in screen, "films like film" in output) == (0, True, True)


def test_the_theories_reduce_to_the_mean_and_differ_otherwise():
    drawn = lotteries.draw(np.random.default_rng(0), 50)
    assert drawn[1].sum(axis=1) == pytest.approx(np.ones(50))
    neutral = [(), (0,), (1, 1, 1), (1, 1, 1), (0, 0), (0, 0)]
    for (worth, _), parameters in zip(lotteries.THEORIES.values(), neutral, strict=True):
        assert worth(*drawn, *parameters) == pytest.approx((drawn[0] * drawn[1]).sum(axis=1))
    choices = risky_choice.World(16_000, 0).lead >= 0
    assert len(np.unique(choices, axis=0)) == len(choices)


def test_titles_without_ratings_are_not_ignored(cli):
    code, _, error = cli("study", "ask", "films", "--titles", "a.csv")
    assert (code, "name it with --data" in error) == (2, True)
