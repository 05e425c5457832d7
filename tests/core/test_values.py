from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from nextbest import InputError
from nextbest.core import values
from nextbest.core.display import aligned


@pytest.mark.parametrize("value", [1, True, np.True_, np.float32(1), np.int8(1), Decimal(1)])
def test_numbers_of_any_kind(value):
    assert repr(values.number("reward", value, 0, 1)) == "1.0"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (float("nan"), "reward must be a finite number, not nan"),
        (10**5000, "finite"),
        ("1", "reward must be a number, not '1'"),
        (None, "not None"),
        (2, "reward must be at least 0 and at most 1, not 2"),
    ],
    ids=range(5),
)
def test_bad_numbers(value, message):
    with pytest.raises(InputError, match=message):
        values.number("reward", value, 0, 1)


def test_open_ranges_and_whole_numbers():
    assert values.whole("size", 3.0) == 3
    with pytest.raises(InputError, match="above 0 and below 1"):
        values.number("confidence", 1, 0, 1, open=True)
    with pytest.raises(InputError, match="whole"):
        values.whole("size", 2.5)


def test_names_become_plain_values_in_a_fixed_order():
    assert repr(values.names("arms", [np.str_("a"), np.int64(2)])) == "('a', 2)"
    assert values.names("arms", set("cab")) == ("a", "b", "c")


@pytest.mark.parametrize(
    ("arms", "message"),
    [("ab", "list of names"), (["a"], "at least 2"), (["a", "a"], "'a' twice"), ([1.5], "text")],
)
def test_bad_names(arms, message):
    with pytest.raises(InputError, match=message):
        values.names("arms", arms, least=2)


def test_pick_forgives_spelling_and_suggests():
    assert values.pick("method", "Information_Gain", {"information-gain": 1}) == 1
    with pytest.raises(InputError, match="did you mean 'eced'"):
        values.pick("method", "ecde", {"eced": 1, "auto": 2})


def test_times_lengths_and_flags():
    second_day = [86_400, date(1970, 1, 2), datetime(1970, 1, 2), pd.Timestamp("1970-01-02T01+01")]
    assert {values.moment("at", each) for each in second_day} == {86_400}
    assert values.duration("window", timedelta(minutes=2)) == 120
    assert values.flag("greedy", np.True_) is True
    for check, bad in ((values.moment, pd.NaT), (values.duration, -1), (values.flag, "no")):
        with pytest.raises(InputError, match="field"):
            check("field", bad)


def test_aligned_rows():
    assert aligned([("arm", "n"), ("b", 100)]) == ["  arm    n", "  b    100"]
