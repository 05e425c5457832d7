"""The instances that both sides of the experiment rows are given."""

import csv
import gzip
from collections import defaultdict

import numpy as np

from bench.measure import DATA

UPWORTHY = "experiments/upworthy_exploratory_counts.csv.gz"
CAPTIONS = "experiments/newyorker_caption_counts.csv.gz"
MARGIN, CONFIDENCE = 0.0025, 0.95
FIVE_ARMS = [0.3, 0.29, 0.28, 0.27, 0.26]
_RATES = {
    "10 arms": np.linspace(0.05, 0.02, 10),
    "20 arms": np.linspace(0.05, 0.02, 20),
    "2 arms": np.array([0.05, 0.04]),
}


def grouped(name: str, key: str) -> list[list[dict[str, str]]]:
    groups = defaultdict(list)
    with gzip.open(DATA / name, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            groups[row[key]].append(row)
    return list(groups.values())


def cases(name: str) -> list[tuple[np.ndarray, int]]:
    """(true rates, real traffic) of each test. The arms are shuffled, since order breaks ties."""
    random = np.random.default_rng(1)
    if name in _RATES:
        return [(random.permutation(_RATES[name]), 0)]
    tests = [rows for rows in grouped(UPWORTHY, "test_id") if rows[0]["suspect_window"] == "0"]
    tests = [rows for rows in tests if len(rows) > 1]
    chosen = []
    for at in random.choice(len(tests), 200, replace=False):
        counts = [(int(row["clicks"]), int(row["impressions"])) for row in tests[at]]
        clicks, impressions = random.permutation(counts).T
        chosen.append((clicks / impressions, int(impressions.sum())))
    return chosen


def period_of(name: str, rates: np.ndarray) -> int:
    """Visitors between looks, the same for both sides."""
    return 220 if name == "2 arms" else 100 * len(rates)
