import csv
import datetime
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nextbest import InputError, LimitError, read_table
from nextbest.tables import delimited, grid, read_batches, text, unguarded, write_csv

HEADER = ["fault", "noise", "heat", "pages"]
ROWS = [["jam", "yes", 1.5, 1200], ["café", "no", None, 3], ["jam", None, 1234.5, 40]]
CLEAN = "fault,noise,heat,pages\njam,yes,1.5,1200\ncafé,no,,3\njam,,1234.5,40\n"
MEANING = ([0, 1, 0], ["jam", "café"], [0, 1, -1], [1.5, -1, 1234.5], [1200, 3, 40])
COLUMNS = {title: [row[at] for row in ROWS] for at, title in enumerate(HEADER)}


def meaning(source, **options):
    table = read_table(source, **options)
    codes, labels = table.categories("fault")
    heat = np.nan_to_num(table.numbers("heat", blanks=True), nan=-1)
    noise, pages = table.categories("noise")[0], table.numbers("pages", whole=True)
    return codes.tolist(), labels, noise.tolist(), heat.tolist(), pages.tolist()


@pytest.fixture
def write(tmp_path):
    def write(content, name="cases.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for title, (corner, rows) in sheets.items():
            sheet = book.add_worksheet(title)
            for at, row in enumerate(rows):
                sheet.write_row(corner[0] + at, corner[1], row)
    return path


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Printer faults; spring, 2027\n\n" + CLEAN,
    "padded title": "Printer faults,,,\nExported,today,,\n,,,\n" + CLEAN,
    "group names": "what,,measured,\n" + CLEAN,
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\ncafé", "\n\n  \n,,,\ncafé") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("fault,noise", " FAULT ,Noise").replace("jam,,", " JAM ,?,"),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("1234.5", '"1,234.5"'),
    "n/a": CLEAN.replace("no,,", "no,N/A,"),
    "totals": CLEAN + "Total,,1236,1243\n",
    "totals labelled in the margin": CLEAN.replace("pages\n", "pages\n,,1236,1243,Summe\n"),
    "header repeated": CLEAN.replace("\ncafé", "\nfault,noise,heat,pages\ncafé"),
}


@pytest.mark.parametrize("expect", [(), ["fault"]])
@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_means_the_same(write, variant, expect):
    assert meaning(write(SAME[variant]), expect=expect) == MEANING


def test_every_format_means_the_same(write, tmp_path):
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "a.parquet")
    arff = (
        "% made up\n@relation r\n@attribute fault {jam, café}\n@attribute noise {yes,no}\n"
        "@attribute heat real\n@attribute pages INTEGER [0,9999]\n@data\n"
        "jam, yes, 1.5, 1200\ncafé,no,?,3\njam,?,1234.5,40\n"
    )
    sources = [
        write(gzip.compress(CLEAN.replace(",", "\t").encode()), "a.TSV.GZ"),
        (tmp_path / "a.parquet").rename(tmp_path / "a [1]*.parquet"),
        write(arff, "a.arff"),
        workbook(tmp_path / "a.xlsx", Cases=((2, 1), [["Faults"], [], HEADER, *ROWS])),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS).with_columns(pl.col("fault").cast(pl.Categorical)),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"noise": "category", "pages": object}),
        COLUMNS,
        [dict(zip(HEADER, row, strict=True)) for row in ROWS],
    ]
    assert [meaning(source) for source in sources] == [MEANING] * len(sources)


@pytest.mark.parametrize("encoding", ["cp1251", "gbk"])
def test_other_scripts(write, encoding):
    label = {"cp1251": "замятие бумаги", "gbk": "打印机没有墨粉"}[encoding]
    table = read_table(write(f"fault,pages\n{label},1\n".encode(encoding)))
    assert table.texts("fault") == [label]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("fault,heat\n", "a.csv", "no rows"),
        ("1,2\n3,4\n", "a.csv", "line 1: add a row of column names"),
        (CLEAN[:-10], "a.csv", "line 4: 3 fields where the header has 4"),
        (CLEAN + "jam,no,1,2,3\n", "a.csv", "line 5: 5 fields"),
        (CLEAN.replace("café", '"café'), "a.csv", "line 3: a quote"),
        (CLEAN.replace("noise", "fault"), "a.csv", "two columns named 'fault'"),
        (CLEAN.replace("fault", "faults"), "a.csv", "'fault' .did you mean 'faults'"),
        (CLEAN.replace(",3", ",three"), "a.csv", "line 3, column 'pages': 'three' is not a number"),
        (CLEAN.replace(",3", ",3.5"), "a.csv", "'3.5' is not a whole number"),
        (CLEAN.replace("1.5", "inf"), "a.csv", "line 2, column 'heat': 'inf' is not a finite"),
        (CLEAN + "Total,,,7\n", "a.csv", "line 5: this looks like a row of totals"),
        (gzip.compress(CLEAN.encode())[:-9], "a.csv.gz", "cut off"),
        (bytes(range(256)), "a.csv", "not readable text"),
        (CLEAN, "a.parquet", "not Parquet"),
        (CLEAN, "a.xlsx", "not a readable workbook"),
        ("@relation r\n@attribute a {x}\n@data\n5%\n", "a.arff", "not valid ARFF.*line 4"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(write, content, name, message):
    with pytest.raises(InputError, match=message):
        meaning(write(content, name))


@pytest.mark.parametrize("source", ["absent.csv", ".", 7, None, {"a": [1], "b": []}, {"a": 1}, []])
def test_what_is_not_a_table(source):
    with pytest.raises(InputError):
        read_table(source)


def test_sheets_are_chosen_by_name_or_by_column(tmp_path):
    notes, cases = ((0, 0), [["about"], ["text"]]), ((2, 0), [HEADER, *ROWS])
    path = workbook(tmp_path / "a.xlsx", Notes=notes, Cases=cases)
    assert meaning(path, expect=["fault"]) == meaning(f"{path}#cases") == MEANING
    assert read_table(f"{path}#Cases").where(0).endswith("row 4")
    with pytest.raises(InputError, match="'Notes', 'Cases': choose one"):
        read_table(path)


def test_a_stray_far_cell_is_refused_before_it_fills_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "stray")
    with pytest.raises(LimitError, match="corners"):
        read_table(tmp_path / "a.xlsx")


def test_a_last_row_that_only_resembles_totals_is_kept(write):
    assert len(read_table(write("damage,cost\npartial,1\nslight,2\ntotal,9\n"))) == 3


def test_a_last_row_of_totals_is_found_by_its_arithmetic(write):
    body = "shop,sales,visits\nnorth,131,1204\nsouth,87,933\nwest,240,2011\n"
    assert len(read_table(write(body + "Yhteensä,458,4148\n"))) == 3
    assert len(read_table(write(body + "east,458,4000\n"))) == 4
    assert (
        len(read_table(write("plan,price,seats\ns,100,10\nm,200,40\nl,300,50\nx,600,100\n"))) == 4
    )


def test_without_a_header(write):
    table = read_table(write("1  2\n3 4\n"), header=False, separator=" ")
    assert table.numbers("2").tolist() == [2, 4]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_batches_cover_the_file_and_keep_its_row_numbers(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "_BLOCK", 2**18)
    frame = pl.DataFrame({"a": np.arange(300_000), "b": 1})
    getattr(frame, f"write_{name[2:]}")(tmp_path / name)
    batches = list(read_batches(tmp_path / name))
    assert len(batches) > 1
    assert np.concatenate([batch.numbers("a") for batch in batches]).tolist() == [*range(300_000)]
    assert batches[-1].lines[-1] == 300_000 + (name == "a.csv")


def test_a_row_past_the_header_search_can_name_a_column(write):
    table = read_table(write("a,b\n" + "1,2\n" * grid.HEAD_ROWS + "b,3\n"), expect=["b"])
    assert table.columns == ["a", "b"]


def test_dates_in_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write_column(0, 0, ["day", datetime.date(1970, 1, 3)])
    assert read_table(tmp_path / "a.xlsx").times("day").tolist() == [2 * 86_400]


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=name", "n"], [["=1+1", "-2"], [" @x", 3], ["é", None]])
    written = (tmp_path / "a.csv").read_text("utf-8-sig")
    assert written.split("\n") == ["'=name,n", "'=1+1,-2", "' @x,3", "é,", ""]
    assert [unguarded(cell) for cell in ("'=1+1", "'-2+3", "'tis")] == ["=1+1", "-2+3", "'tis"]


CELL = st.text('ab1é,;|"\n ', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@given(st.lists(st.lists(CELL, min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["p", "q", "r"], *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(file.getvalue().encode())
    assert read_table(path, expect=["q"]).frame.rows() == list(map(tuple, rows))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("diagnosis/soybean.arff", (683, 36)),
        ("diagnosis/zoo.arff", (101, 18)),
        ("diagnosis/columbia-symptoms.xlsx", (1865, 3)),
        ("bandits/letter-recognition.csv.gz", (20_000, 17)),
    ],
)
def test_real_files(data, name, shape):
    assert read_table(data(name)).frame.shape == shape


def test_a_nul_among_several_possible_separators(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nx;\0,1\n")
    assert read_table(tmp_path / "a.csv").columns == ["a", "b"]


@given(
    st.lists(st.lists(st.text(' a,;"\r\n?é', max_size=4), max_size=3), max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.sampled_from([8, 20, 10_000]),
)
@example([["x^", "as zlib starts"]], "\n", False, 8)
@example([["a,a"], ["a", ""]], "\n", True, 10_000)
@example([["a"], ["a", "a", "a"]], "\n", False, 10_000)
@settings(max_examples=200)
def test_reading_in_bulk_changes_nothing(tmp_path_factory, rows, end, quoted, block):
    plain, file = [[str(at), "x"] for at in range(70)], io.StringIO()
    writer = csv.writer(file, lineterminator=end)
    writer.writerows([["a", "b"], *plain, ["a", "b"], ["", " "], [], ["", "y"]])
    for row in rows:
        writer.writerow(row) if quoted else file.write(",".join(row) + end)
    writer.writerows(plain[:3])
    (path := tmp_path_factory.mktemp("bulk") / "a.csv").write_bytes(file.getvalue().encode())

    def read(*change):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(*change)
            try:
                table = read_table(path, separator=",")
            except InputError as error:
                return str(error)
            return table.frame.rows(), table.lines.tolist()

    assert read(text, "_BLOCK", block) == read(delimited.Records, "bulk", lambda *_: None)


def test_ordinary_lines_are_read_in_bulk():
    block = b'1,"a, ""b"""\r\n\r\n2,\r\n3,c'
    rows = delimited.Records([block], "a.csv", ",").bulk(2).frame.rows()
    assert rows == [("1", 'a, "b"'), (None, None), ("2", None), ("3", "c")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_first_accent_far_into_a_file(write, monkeypatch, encoding):
    monkeypatch.setattr(text, "_BLOCK", 64)
    table = read_table(write(("fault,pages\n" + "jam,1\n" * 99 + "café,2\n").encode(encoding)))
    assert (table.texts("fault")[-2:], table.lines[-1]) == (["jam", "café"], 101)


def test_arff_types_lose_nothing(write):
    arff = (
        "@relation r\n@attribute 'an integer id' integer\n@attribute size INTEGER[0,9]\n"
        '@attribute real date "yyyy-MM-dd"\n@attribute huge integer\n@data\n'
        "7,1.5,1970-01-02,1e40\n?,2,1970-01-03,?\n"
    )
    table = read_table(write(arff, "a.arff"))
    assert table.texts("an integer id") == ["7", None]
    assert table.numbers("size").tolist() == [1.5, 2]
    assert table.times("real").tolist() == [86_400, 172_800]
    assert table.numbers("huge", blanks=True)[0] == 1e40


def test_an_enormous_integer_is_still_a_number():
    assert read_table({"a": [10**40, 1]}).numbers("a").tolist() == [1e40, 1]
