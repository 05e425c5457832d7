"""scikit-activeml on the labelling rows."""

import numpy as np
from skactiveml import pool as strategies
from skactiveml.classifier import SklearnClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from bench.measure import seconds_each
from bench.work.coverage_tables import COUNTS, large_pool, plain_error, splits, summary


def _batch(method, pool, answers, labelled, seed):
    known = np.full(len(pool), np.nan)
    known[labelled] = answers[labelled]
    model, classes = LogisticRegression(max_iter=1000), np.unique(answers)
    if method == "batchbald":
        ensemble = SklearnClassifier(BaggingClassifier(model, random_state=seed), classes=classes)
        return strategies.BatchBALD(random_state=seed).query(pool, known, ensemble, batch_size=10)
    strategy = (
        strategies.Badge(random_state=seed)
        if method == "badge"
        else strategies.UncertaintySampling("margin_sampling", random_state=seed)
    )
    return strategy.query(pool, known, SklearnClassifier(model, classes=classes), batch_size=10)


def errors(method, tables, repeats):
    """Mean test error in percent, by table and over all, at 20, 40 and 60 labels."""
    found = {name: [] for name in tables}
    for name in tables:
        for seed, (pool, answers, test, truth, start) in enumerate(splits(name, repeats)):
            labelled = list(start)
            while len(labelled) < max(COUNTS):
                labelled += list(_batch(method, pool, answers, labelled, seed))
                if len(labelled) in COUNTS:
                    found[name].append(plain_error(pool, answers, labelled, test, truth))
    return summary(found)


def batch_milliseconds(method):
    pool, answers, labelled = large_pool()
    return 1e3 * seconds_each(lambda: len(_batch(method, pool, answers, labelled, 0)) // 10)
