"""The tables and the protocol of the labelling rows. Peers import this too."""

import csv
import gzip

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bench.measure import DATA

COUNTS = (20, 40, 60)
FILES = {
    "australian": "coverage/australian.dat",
    "letters": "bandits/letter-recognition.csv.gz",
    "mushroom": "bandits/mushroom.csv.gz",
}


def _rows(name):
    with gzip.open(DATA / name, "rt") as file:
        return np.array(list(csv.reader(file))[1:])


def table(name):
    """Features and classes."""
    if name == "australian":
        values = np.loadtxt(DATA / FILES[name])
        return values[:, :-1], values[:, -1]
    if name.startswith("letters"):
        rows = _rows(FILES["letters"])
        rows = rows[np.isin(rows[:, 0], list(name.partition("-")[2]))]
        return rows[:, 1:].astype(float), rows[:, 0]
    if name == "mushroom":
        rows = _rows(FILES[name])[::4]
        return OneHotEncoder(sparse_output=False).fit_transform(rows[:, 1:]), rows[:, 0]
    if name.startswith("digits"):
        features, digits = datasets.load_digits(return_X_y=True)
        kept = np.isin(digits, [int(each) for each in name.partition("-")[2]])
        return features[kept], digits[kept]
    if name == "simulated":
        return datasets.make_classification(
            1500, 20, n_informative=6, weights=[0.8], flip_y=0.03, random_state=0
        )
    loaders = {"wdbc": datasets.load_breast_cancer, "wine": datasets.load_wine}
    return loaders[name](return_X_y=True)


def splits(name, count):
    """Scaled pool, its classes, test rows, their classes, and ten labelled rows to start from."""
    features, classes = table(name)
    classes = np.unique(classes, return_inverse=True)[1]
    for seed in range(count):
        pool, test, answers, truth = train_test_split(
            features, classes, test_size=0.3, random_state=seed, stratify=classes
        )
        scaler, order = (
            StandardScaler().fit(pool),
            np.random.default_rng(seed).permutation(len(pool)),
        )
        turn = np.zeros(len(pool), int)  # The classes take turns, so that each is seen.
        for each in range(classes.max() + 1):
            turn[answers[order] == each] = np.arange((answers == each).sum())
        start = order[np.argsort(turn, kind="stable")[:10]]
        yield scaler.transform(pool), answers, scaler.transform(test), truth, start


def plain_error(pool, answers, labelled, test, truth):
    """The error in percent of scikit-learn's default logistic regression."""
    model = LogisticRegression(max_iter=1000).fit(pool[labelled], answers[labelled])
    return 100 * np.mean(model.predict(test) != truth)


def large_pool():
    """15,000 x 10 simulated rows, their classes, and 50 labelled rows."""
    pool, answers = datasets.make_classification(15_000, 10, n_informative=8, random_state=0)
    return StandardScaler().fit_transform(pool), answers, np.arange(50)


def summary(found):
    """Mean errors by table, by count of labels and over all, from each table's errors in turn."""
    table = np.array([np.reshape(each, (-1, len(COUNTS))).mean(axis=0) for each in found.values()])
    by_table = dict(zip(found, table.mean(axis=1), strict=True))
    by_count = dict(zip(map(str, COUNTS), table.mean(axis=0), strict=True))
    return by_table | by_count | {"all": table.mean()}
