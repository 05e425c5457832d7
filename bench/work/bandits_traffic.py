"""Simulated traffic that nextbest and its peers share. Only NumPy is needed."""

import sys
from pathlib import Path

import numpy as np

from bench.measure import DATA

REQUESTS = 2_000
VISIT_COUNT = 100_000
CLICK_DELAY, CLICK_WINDOW = 200, 1_000  # In asks. The window holds 99% of the clicks.

sys.path.append(str(Path(__file__).parents[2] / "src"))  # For peers. Simulators need only NumPy.


def requests(items: int, features: str, among: int = 0) -> list[tuple[dict, dict, dict]]:
    """(context, {item: features}, {item: click rate}) for each request, with rates near 5%.

    "numeric" has 6 user and 6 item numbers; "string" has 10 user and 5 item strings. With
    `among`, each request has its own candidates, drawn from that many.
    """
    random, offered, items = np.random.default_rng(0), items, among or items
    if features == "numeric":
        users, goods = random.normal(size=(REQUESTS, 6)), random.normal(size=(items, 6))
        match = users @ goods.T / 4
        user_rows, item_rows = users.tolist(), goods.tolist()
    else:
        users, goods = random.integers(8, size=(REQUESTS, 10)), random.integers(8, size=(items, 5))
        match = (users[:, None, :5] == goods[None]).sum(axis=2) - 0.5
        user_rows, item_rows = ([[f"v{v}" for v in row] for row in each] for each in (users, goods))
    rates = 1 / (1 + np.exp(3.2 - match))
    names = [f"item{at}" for at in range(items)]
    catalogue = [{f"a{at}": value for at, value in enumerate(row)} for row in item_rows]
    made = []
    for user, row in zip(user_rows, rates.tolist(), strict=True):
        some = random.permutation(items)[:offered].tolist() if among else range(items)
        context = {f"u{at}": value for at, value in enumerate(user)}
        made.append(
            (
                context,
                {names[at]: catalogue[at] for at in some},
                {names[at]: row[at] for at in some},
            )
        )
    return made


def arm_log(rows: int, arms: int = 21) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Contexts of 6 numbers, uniformly drawn arms, and clicks."""
    random = np.random.default_rng(0)
    contexts, tastes = random.normal(size=(rows, 6)), random.normal(size=(arms, 6)) / 4
    shown = random.integers(arms, size=rows)
    chance = 1 / (1 + np.exp(3.2 - np.einsum("ij,ij->i", contexts, tastes[shown])))
    return contexts, shown, (random.random(rows) < chance).astype(float)


def as_text(features: dict) -> str:
    """Features as Vowpal Wabbit writes them."""
    return " ".join(
        f"{k}={v}" if isinstance(v, str) else f"{k}:{v:.5g}" for k, v in features.items()
    )


def labelled(name: str) -> tuple[list[np.ndarray], np.ndarray]:
    """A table's raw columns, of numbers or of text, and its labels, in a fixed random order.

    The name is "digits", "letter", or "package/table:label" in Rdatasets.
    """
    import pandas as pd
    from sklearn.datasets import load_digits

    from bench.environments import python

    table, _, label = name.partition(":")
    if name == "digits":
        frame, label = load_digits(as_frame=True).frame, "target"
    elif name == "letter":
        frame, label = pd.read_csv(DATA / "bandits/letter-recognition.csv.gz"), "Letter"
    else:
        [path] = Path(python("rdatasets")).parents[1].rglob(f"_data/{table}.pkl.compress")
        frame = pd.read_pickle(path, compression="xz").drop(columns="rownames").dropna()
    frame = frame.iloc[np.random.default_rng(100).permutation(len(frame))]
    labels = np.unique(frame.pop(label), return_inverse=True)[1]
    kinds = (float if pd.api.types.is_numeric_dtype(each) else str for each in frame.dtypes)
    return [frame[title].to_numpy(kind) for title, kind in zip(frame, kinds, strict=True)], labels


def front_page(seed: int, count: int = VISIT_COUNT):
    """Each visit of the simulated front page, with a uniform draw that decides its click."""
    from nextbest.simulation.front_page import visits

    return zip(visits(count, seed=seed), np.random.default_rng(seed).random(count), strict=True)


def make_click_delivery(seed: int):
    """Return the delivery of the front page's clicks: late, and with no zeros."""
    from nextbest.simulation.reward_delivery import RewardDelivery

    return RewardDelivery(
        VISIT_COUNT, CLICK_DELAY, omits_zeros=True, window=CLICK_WINDOW, seed=seed
    )
