"""Simulated experiment tables."""

from datetime import date, timedelta

import numpy as np

from nextbest.experiments.records import Columns, RecordReader
from nextbest.experiments.settings import Settings

HEADER = ("period", "arm", "visitors", "outcomes")


def make_dates(count, spelling="%Y-%m-%d", start=date(2026, 12, 24)):
    return [(start + timedelta(days=index)).strftime(spelling) for index in range(count)]


def simulate_counts(seed, traffic, shares=(0.5, 0.5), rate=0.05):
    """Return visitors and conversions with shape (periods, arms), for equal arms."""
    rng = np.random.default_rng(seed)
    visitors = rng.poisson(np.outer(traffic, shares))
    return visitors, rng.binomial(visitors, rate)


def make_rows(periods, visitors, sums, arms=("old", "green", "short")):
    return [
        (period, arm, int(count), int(total))
        for period, counts, totals in zip(periods, visitors, sums, strict=True)
        for arm, count, total in zip(arms, counts, totals, strict=False)
    ]


def write_csv(path, rows, header=HEADER):
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in (header, *rows)]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def read_records(rows, header=HEADER, **columns):
    table = [dict(zip(header, row, strict=True)) for row in rows]
    return RecordReader(table, Columns(**columns), None).read_records(Settings().scale())


def get_counts(records, name="visitors"):
    """Return a (periods, arms) list, with the arms in the order of `make_rows`."""
    counts = np.zeros((len(records.timeline.labels), len(records.arms)))
    counts[records.timeline.order, records.arm_codes] = records.numbers[name]
    arms = sorted(records.arms, key=lambda arm: {"old": 0, "green": 1}.get(arm, 2))
    return counts[:, [records.arms.index(arm) for arm in arms]].tolist()
