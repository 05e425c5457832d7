"""Every limit is in the manual and has a trial, and the quick trials pass."""

from pathlib import Path

import pytest

import nextbest as nb
from bench.limits import declared
from bench.limits.trials import SEARCHES, TRIALS

LIMITS = declared()
PAGE = (Path(__file__).parents[1] / "docs/limits.md").read_text()
QUICK = [
    *(name for name in LIMITS if name.startswith(("bandits.", "auctions.", "runner."))),
    *("core.NAME_LENGTH", "tables.LINE_LENGTH", "news.PHRASE", "service.CANDIDATES"),
    *("diagnosis.OPTIONS", "diagnosis.ASKS", "coverage.SIMULATIONS"),
]


def test_every_limit_is_stated_and_tried():
    def stated(most):
        sizes = f" {most:,}", f" {most / 2**20:g} MiB", f" {most / 2**30:g} GiB"
        return any(each in PAGE for each in sizes)

    assert [name for name, limit in LIMITS.items() if not stated(limit.most)] == []
    assert set(LIMITS) == {*TRIALS, *SEARCHES}


@pytest.mark.parametrize("name", QUICK)
def test_a_limit_is_exact(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIALS[name](most := LIMITS[name].most)
    with pytest.raises(nb.LimitError, match=f"{most:,}"):
        TRIALS[name](most + 1)
