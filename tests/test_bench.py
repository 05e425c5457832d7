from importlib import import_module
from pkgutil import iter_modules

import pytest

from bench import rows
from bench.__main__ import line
from bench.environments import ROOT
from bench.model import Row, Side


@pytest.mark.parametrize(
    ("better", "cells"),
    [("higher", "| b | 8 | 0.25x | 2x MISSED |"), ("lower", "| a | 4 | 2x | 2x met |")],
)
def test_a_ratio_is_against_the_best_peer(better, cells):
    row = Row("work", "unit", Side("ours", ""), (Side("a", ""), Side("b", "")), better, target=2)
    assert line(row, 2, 4, 8).endswith(cells)


@pytest.mark.parametrize("module", [each.name for each in iter_modules(rows.__path__)])
def test_every_side_can_be_found(module):
    for row in import_module(f"bench.rows.{module}").ROWS:
        for side in (row.ours, *row.peers):
            home, _, name = side.function.rpartition(".")
            assert f"def {name}(" in (ROOT / f"bench/work/{home}.py").read_text()
            assert not side.environment or (ROOT / f"bench/peers/{side.environment}.txt").exists()
