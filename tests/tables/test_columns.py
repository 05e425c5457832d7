import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextbest import InputError, read_table


def column(*cells, **others):
    return read_table({"x": list(cells), **others})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "7"], [1234.5, 7]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["0,125", "1e-3"], [0.125, 0.001]),
        (["1.000e+03", "2.500e-01"], [1000, 0.25]),
        (["1.000e+03", "5%"], [1000, 0.05]),
        (["2,5"] * 30 + ["1.200"], [2.5] * 30 + [1200]),
        (["12%", "4.5 %"], [0.12, 0.045]),
        (["\u22123", "\uff11\uff12"], [-3, 12]),
        (["(1,200.5)", "2.5-", "7"], [-1200.5, -2.5, 7]),
        (["$1,385", "-$2.50"], [1385, -2.5]),
        (["$1,385", "$20"], [1385, 20]),
        (["1.385,50 €", "7 €"], [1385.5, 7]),
        (["CHF 1'200", "3"], [1200, 3]),
        (["TRUE", "no", "1"], [1, 0, 1]),
    ],
)
def test_spellings_of_numbers(cells, values):
    assert column(*cells).numbers("x").tolist() == pytest.approx(values)


def test_a_mark_that_reads_both_ways_needs_evidence():
    assert column("1,200", "3").numbers("x", whole=True).tolist() == [1200, 3]
    assert column("1.200", "3").numbers("x", whole=True).tolist() == [1200, 3]
    assert column("1.200", "3", y=["2,5", "1"]).numbers("x").tolist() == [1200, 3]
    assert column("1,200", "3", y=["2,5", "1"]).numbers("x").tolist() == [1.2, 3]
    with pytest.raises(InputError, match="row 1, column 'x': '1,200' is ambiguous"):
        column("1,200", "3").numbers("x")
    with pytest.raises(InputError, match=r"'1\.000' is ambiguous"):
        column("1.000", "3").numbers("x", whole=True)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_printed_floats_read_back_exactly(values):
    assert column(*map(repr, values)).numbers("x").tolist() == values


def test_a_stray_word_among_numbers_is_an_error_but_a_scale_is_not():
    assert column("1", "2.5", "NA").is_numeric("x")
    assert not column("0", "1", "2+", "1").is_numeric("x")
    assert not column("(1)", "(2)", "NA").is_numeric("x")
    assert not column(True, False).is_numeric("x")
    with pytest.raises(InputError, match="row 21, column 'x': 'about 3'"):
        column(*map(str, range(20)), "about 3").is_numeric("x")
    with pytest.raises(InputError, match="row 1, column 'x': 'kg'"):
        column("kg", "1", "2", "3").is_numeric("x")


def test_labels_keep_their_kind(tmp_path):
    (tmp_path / "a.csv").write_text("n,zip,word\n1,01,None\n2.0,1,NA\n1.0,1,none\n")
    table = read_table(tmp_path / "a.csv")
    assert [table.categories(title)[1] for title in table.columns] == [
        [1, 2],
        ["01", "1"],
        ["None", "NA"],
    ]
    assert column("1", "2").categories("x")[1] == ["1", "2"]
    assert repr(column(True, None, False).categories("x")[1]) == "[True, False]"
    assert repr(column(1.0, np.nan, 2.0).categories("x")[1]) == "[1, 2]"
    assert column(None, None, y=[1, 2]).categories("x")[0].tolist() == [-1, -1]
    with pytest.raises(InputError, match="row 2, column 'x': the value is missing"):
        column("a", " ").categories("x", blanks=False)


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-31",
        "2027/1/31",
        "31.01.2027",
        "31/01/2027",
        "1/31/2027",
        "1/31/2027 12:00 AM",
        "31 Jan 2027",
        "January 31, 2027",
        "Sunday, January 31st, 2027",
        "2027年1月31日",
        "2027-01-31 00:00",
        "2027-01-31T00:00:00.000Z",
        "2027-01-31T02:00:00+02:00",
        datetime.date(2027, 1, 31),
        pd.Timestamp("2027-01-31 01:00", tz="Europe/Paris"),
    ],
)
def test_spellings_of_dates(cell):
    expected = [datetime.datetime(2027, 1, 31, tzinfo=datetime.UTC).timestamp()]
    assert column(cell).times("x").tolist() == expected
    assert read_table(pd.DataFrame({"x": [cell]})).times("x").tolist() == expected
    assert read_table(pl.DataFrame({"x": [cell]})).times("x").tolist() == expected


def test_day_and_month_are_never_guessed():
    assert np.diff(column("01/02/2027", "13/02/2027").times("x")) == 12 * 86_400
    with pytest.raises(InputError, match="day first or month first"):
        column("01/02/2027", "03/02/2027").times("x")
    with pytest.raises(InputError, match="'01/02/27' is not a date"):
        column("01/02/27").times("x")


def test_taken_rows_keep_their_place():
    assert column("a", "b", "c").take(np.array([False, False, True])).where(0) == "the table, row 3"


@pytest.mark.parametrize(("last", "code"), [("B", 0), ("late", 2)])
def test_a_long_column_of_few_words(last, code):
    codes, labels = column(*["b", None, "a", "B"] * 6_000, last).categories("x")
    assert codes.tolist() == [0, -1, 1, 0] * 6_000 + [code]
    assert labels == ["b", "a", "late"][: max(code, 1) + 1]


def test_amounts_need_one_currency_and_a_clear_decimal_mark():
    with pytest.raises(InputError, match="mixes the currencies"):
        column("$5", "€6").numbers("x")
    with pytest.raises(InputError, match="is ambiguous"):
        column("1.385 €", "20 €").numbers("x")
    assert not column("$5", "$6").is_numeric("x")
