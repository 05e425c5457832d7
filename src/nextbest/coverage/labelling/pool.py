"""What a labelling method sees: the rows, the labels so far and the classifier fitted to them."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextbest.core.kernels import Floats, Ints, Singles, Stream


def fit(rows: Singles, labels: Ints, classes: int) -> Singles:
    """Logistic regression as classes x features. A class with no label is never predicted."""
    weights, seen = np.zeros((classes, rows.shape[1]), np.float32), np.unique(labels)
    if len(seen):
        weights[:, -1] = -100.0
        weights[seen] = 0.0
    if len(seen) > 1:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            features = rows[:, :-1].astype(float)
            # Labels near the boundary are a weak signal, which the usual penalty drowns. Many more
            # labels than features are separable only if they are clean, so then it is relaxed.
            clean = False
            if len(labels) > 3 * rows.shape[1]:
                model = LogisticRegression(C=30, max_iter=1000).fit(features, labels)
                clean = np.mean(model.predict(features) == labels) >= 0.95
            if not clean:
                model = LogisticRegression(max_iter=1000).fit(features, labels)
        weights[seen[-len(model.coef_) :]] = np.column_stack([model.coef_, model.intercept_])
    return weights


@dataclass(frozen=True)
class Pool:
    """A pool at one set of labels. Methods must not change it."""

    rows: Singles
    """scaled features, with a last column of ones"""
    labelled: Ints
    labels: Ints
    """the class of each labelled row, numbered from 0 in order of first appearance"""
    samples: int
    noise: float
    seed: list[int]
    stream: Stream
    """for draws whose probability a pick states; see `core.streams`"""

    def generator(self) -> np.random.Generator:
        """Random numbers for Monte Carlo, which are the same until another label arrives."""
        return np.random.default_rng(self.seed)

    @cached_property
    def classes(self) -> int:
        """How many classes have been seen."""
        return int(self.labels.max(initial=-1)) + 1

    @cached_property
    def weights(self) -> Singles:
        """The classifier, with at least two classes."""
        return fit(self.rows[self.labelled], self.labels, max(self.classes, 2))

    @cached_property
    def chances(self) -> Floats:
        """The classifier's probabilities, as classes x rows. They are not calibrated."""
        scores = (self.weights @ self.rows.T).astype(float)
        odds = np.exp(scores - scores.max(axis=0))
        chances: Floats = odds / odds.sum(axis=0)
        return chances

    @cached_property
    def margins(self) -> Floats:
        """By how much each row's likeliest class leads the next."""
        first, second = np.zeros((2, len(self.rows)))
        for chances in self.chances:
            second = np.maximum(second, np.minimum(first, chances))
            first = np.maximum(first, chances)
        margins: Floats = first - second
        return margins

    def nearest(self, rows: Ints, count: int) -> Ints:
        """Up to `count` of these rows, by rising margin. At random until two classes are seen."""
        keys = self.margins[rows] if self.classes > 1 else self.generator().random(len(rows))
        if count < len(rows):
            kept = np.sort(np.argpartition(keys, count)[:count])
            rows, keys = rows[kept], keys[kept]
        return rows[np.argsort(keys, kind="stable")]
