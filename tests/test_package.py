import json
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import nextbest as nb
from nextbest import charts
from nextbest.cli import output
from nextbest.store import Database
from tests.specimens import MAKERS, use


@pytest.mark.parametrize(
    "code", ["import nextbest", "from nextbest.cli.main import *; main(['-h'])"]
)
def test_starting_imports_nothing_heavy(code):
    report = "import sys; sys.exit(sorted({'numba', 'numpy', 'polars'} & set(sys.modules)) or 0)"
    run = subprocess.run([sys.executable, "-c", f"{code}; {report}"], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


def test_every_public_name_resolves():
    assert [getattr(nb, name).__name__ for name in nb.__all__] == nb.__all__


def test_the_demo_runs_all_three_jobs(cli):
    code, text, _ = cli("demo", "--json")
    assert (code, list(json.loads(text))) == (0, ["diagnosis", "experiment", "bandit"])
    assert "Diagnosis" in cli("demo")[1]


def test_a_wrong_command_line_exits_with_2(cli):
    assert cli("demo", "--nonsense")[0] == cli("nonsense")[0] == 2


def test_printed_text_is_neither_markup_nor_terminal_codes(capsys):
    output.say("[red]a[/red] :smile: \x1b[2J")
    output.say_table(["[b]"], [["[/x]\x07"]])
    assert capsys.readouterr().out.split() == [
        *("[red]a[/red]", ":smile:", "\\x1b[2J", "[b]", "[/x]\\x07"),
    ]


def test_json_is_strict(capsys):
    output.say_json({"a": float("inf")})
    assert json.loads(capsys.readouterr().out) == {"a": None}


def test_text_stays_text_in_a_chart(tmp_path):
    chart = charts.new([{"arm": "<script>", "n": 1}]).mark_bar().encode(x="n:Q", y="arm:N")
    charts.save(chart, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    with pytest.raises(nb.InputError, match=r"'\.svg'"):
        charts.save(chart, tmp_path / "a.gif")


def test_the_wheel_holds_every_file(tmp_path):
    root = Path(__file__).parents[1]
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("nextbest/")}
    files = (each for each in (root / "src/nextbest").rglob("*") if each.is_file())
    wanted = {each.relative_to(root / "src").as_posix() for each in files}
    assert packed == {name for name in wanted if "__pycache__" not in name}
    assert "nextbest/py.typed" in packed


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(nb.InputError, match=r"pip install '\.\[postgres\]'"):
        Database("postgresql://127.0.0.1/unused")


@pytest.mark.parametrize("name", sorted({name.split("-")[0]: name for name in MAKERS}.values()))
def test_a_result_reads_as_text_in_a_terminal_and_a_notebook(name):
    result, shown = use(MAKERS[name](), 3), []
    result._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert shown == [str(result)] != [repr(result)]


def test_a_missing_output_folder_is_refused_before_any_work(cli, tmp_path):
    code, *printed = cli("bandit", "train", "unread.csv", "--out", tmp_path / "absent/a.nextbest")
    assert code == 2
    assert "no folder" in " ".join("".join(printed).replace("│", "").split())
