import csv
import json

import numpy as np
import pytest
import xlsxwriter

from nextbest import examples


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write(path, rows, encoding="utf-8", **options):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **options).writerows(rows)


@pytest.fixture
def pool(tmp_path):
    points = np.random.default_rng(0).normal(size=(300, 2)).round(3)
    points[:, 0] += np.sign(points[:, 0])
    rows = [[f"{at:03}", f"{x:.3f}", f"{y:.3f}"] for at, (x, y) in enumerate(points)]
    write(tmp_path / "pool.csv", [["id", "x", "y"], *rows])
    return tmp_path / "pool.csv"


@pytest.fixture
def label(cli, pool):
    def run(*options):
        code, out, error = cli("label", pool, "--json", *options)
        assert code == 0, error
        return json.loads(out)

    return run


def sheet(pool, number=1):
    return pool.parent / "pool-labels" / f"batch-{number:03}.csv"


def filled(path):
    header, *rows = read(path)
    x = header.index("x")
    return [header] + [["grün" if float(row[x]) > 0 else "-1", *row[1:]] for row in rows]


def test_it_runs_until_settled_and_never_touches_a_sheet(label, pool):
    saved = {}
    for number in range(1, 15):
        if (report := label())["sheet"] is None:
            break
        write(sheet(pool, number), filled(sheet(pool, number)))
        saved[sheet(pool, number)] = sheet(pool, number).read_bytes()
    assert report["status"] == "sure"
    assert sum(report["counts"].values()) == 10 * len(saved)
    assert label("--more", "--predictions", pool.parent / "out.csv")["sheet"]
    assert all(path.read_bytes() == content for path, content in saved.items())
    expected = [[row[0], "grün" if float(row[1]) > 0 else "-1"] for row in read(pool)[1:]]
    assert [row[:2] for row in read(pool.parent / "out.csv")[1:]] == expected


def test_an_unfinished_sheet_is_waited_for(label, pool):
    label()
    rows = read(sheet(pool))
    rows[1][0], rows[2][0] = "a", "Skip"
    write(sheet(pool), rows)
    report = label()
    assert (report["sheet"], report["counts"], [*report["waiting"].values()]) == (
        None,
        {"a": 1},
        [8],
    )
    label("--more")
    assert not {row[1] for row in rows[1:]} & {row[1] for row in read(sheet(pool, 2))}


@pytest.mark.parametrize("kind", ["semicolons", "workbook"])
def test_a_sheet_as_a_spreadsheet_saves_it(label, pool, kind):
    label()
    header, *rows = filled(sheet(pool))
    counts = {name: sum(row[0] == name for row in rows) for name in ("grün", "-1")}
    rows = [[row[0], int(row[1]), *row[2:], "note"] for row in sorted(rows)]
    rows[-1][0] = " GRÜN "
    rows = [[*(title.upper() for title in header), "notes"], *rows]
    if kind == "semicolons":
        write(sheet(pool), rows, "utf-16", delimiter=";")
    else:
        with xlsxwriter.Workbook(sheet(pool).with_suffix(".xlsx")) as book:
            page = book.add_worksheet()
            for at, row in enumerate(rows):
                page.write_row(at, 0, row)
        (sheet(pool).parent / "~$batch-001.xlsx").write_text("lock")
    report = label()
    assert (report["counts"], report["waiting"]) == (counts, {})


@pytest.mark.parametrize("first", [0, 1], ids=["ids", "no ids"])
def test_labels_follow_their_rows_when_the_pool_is_sorted_and_extended(label, pool, first):
    header, *rows = (row[first:] for row in read(pool))
    write(pool, [header, *rows])
    label()
    write(sheet(pool), filled(sheet(pool)))
    rows = [[*row[:-1], str(float(row[-1]))] for row in rows[::-1]] + [["new", "5", "5"][first:]]
    write(pool, [header, *rows])
    label("--predictions", pool.parent / "out.csv")
    pairs = zip(rows, read(pool.parent / "out.csv")[1:], strict=True)
    given = [(float(row[-2]) > 0, out[1] == "grün") for row, out in pairs if out[2] == "person"]
    assert len(given) == 10
    assert all(truth == typed for truth, typed in given)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([["999", "a"]], [], "line 2: a label for an unknown row, '999'"),
        ([["001", "a"], ["001", "b"]], [], "two labels"),
        ([["001", "spma"]], ["--classes", "spam,ham"], "did you mean 'spam'"),
        ([["001", "a"]], ["--predictions", "pool.csv"], "something other than predictions"),
        ([["001", "a"]], ["--predictions", "pool-labels/mine.csv"], "read back as labels"),
    ],
)
def test_mistakes_are_named_and_change_no_file(cli, pool, monkeypatch, rows, options, cause):
    monkeypatch.chdir(pool.parent)
    sheet(pool).parent.mkdir()
    write(sheet(pool).parent / "mine.csv", [["id", "label"], *rows])

    def files():
        return {path: path.read_bytes() for path in pool.parent.rglob("*.csv")}

    before = files()
    code, _, error = cli("label", pool, *options)
    assert (code, files()) == (2, before)
    assert cause in error


def test_classes_that_look_like_blanks_or_formulas(label, pool):
    label()
    header, *rows = read(sheet(pool))
    classes = ["-", "+", "None", "NA", "n/a", "null", "0", "1,000", "1", "total"]
    write(
        sheet(pool), [header, *([name, *row[1:]] for name, row in zip(classes, rows, strict=True))]
    )
    assert label()["counts"] == dict.fromkeys(classes, 1)


def test_text_with_labels_already_in_the_pool(label, pool):
    header, *rows = read(examples.path("messages-simulated"))
    given = [
        [*row, "bill" if "invoice" in row[1] else "bug" if "crash" in row[1] else ""]
        for row in rows
    ]
    write(pool, [[*header, "Label"], *given, ["=x", "=1+1", ""]])
    assert set(label("--batch", "500")["counts"]) == {"bill", "bug"}
    assert ["", "'=x", "'=1+1"] in [row[:3] for row in read(sheet(pool))]
