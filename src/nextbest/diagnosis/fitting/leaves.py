"""Causes made from the leaves of a small forest.

One cause for each class would treat answers as independent within it, and count related symptoms
twice. Here each class in each leaf is a cause of its own, and the class is the decision.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextbest.core.kernels import Codes, Flags, Floats, Ints, Singles
from nextbest.diagnosis.fitting.replay import Column
from nextbest.diagnosis.limits import TABLE_CELLS
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.sources.tabulated import Tabulated

_TREES = 15
_TRIED = 0.3  # The share of features that each split may choose from.
# How far a number spreads to the ranges beside it: as a share of all ranges, and at most.
_BLUR, _WIDEST_BLUR = 0.1, 1.2
_RANGE_PULL = 1 / 3  # A number has been blurred, and needs only this share of the pull.
_CELLS = 4_000_000  # Trees are cut short to keep the table near this size.


def outcome_matrix(tests: Questionnaire, columns: Sequence[Column]) -> Any:
    """A sparse matrix of cases x outcomes."""
    from scipy.sparse import csr_array, hstack

    blocks = []
    for at, (places, answers) in enumerate(columns):
        parts, offsets = tests.parts(at), tests.offsets
        block = np.zeros((len(answers), offsets[parts.stop] - offsets[parts.start]), np.float32)
        for row, answer in enumerate(answers):
            for part, outcome in tests.outcomes(at, answer):
                block[row, offsets[part] - offsets[parts.start] + outcome] = 1
        blocks.append(csr_array(block)[places])
    return hstack(blocks, format="csr")


def features(tests: Questionnaire, outcomes: Any) -> Singles:
    """What trees split on: a number's range as its rank, and each other answer as 0 or 1."""
    from scipy.sparse import block_diag

    blocks = []
    for at, test in enumerate(tests.tests):
        size, ranks = len(test.options), len(test.edges) + 1
        if test.multiple:
            blocks += [np.eye(2)[:, 1:]] * len(tests.parts(at))
        elif test.edges:
            blocks.append(np.where(np.arange(size) < ranks, np.arange(size) + 1.0, 0)[:, None])
        else:
            blocks.append(np.eye(size)[:, int(size == 2 and test.answered == 1) :])
    dense: Singles = (outcomes @ block_diag(blocks, "csr", np.float32)).toarray("F")
    return dense


def _blur(tests: Questionnaire, counts: Floats) -> None:
    """Let a case count a little for the ranges beside its own."""
    for at, test in enumerate(tests.tests):
        if test.edges:
            start, size = tests.offsets[tests.parts(at)[0]], len(test.edges) + 1
            apart = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
            spread = np.exp(-apart / min(_BLUR * size, _WIDEST_BLUR))
            counts[start : start + size] = (
                spread / spread.sum(axis=0) @ counts[start : start + size]
            )


def _smoothed(counts: Floats, towards: Any, weight: Any, offsets: Ints) -> tuple[Floats, Floats]:
    """Chances and their strength, with `weight` cases' worth of `towards` added."""
    counts = counts + weight * towards
    strength = np.empty((len(offsets) - 1, counts.shape[1]))
    for part, block in enumerate(np.split(counts, offsets[1:-1])):
        block /= block.sum(axis=0, out=strength[part])
    return counts, strength


@dataclass(frozen=True, eq=False)
class Leaves:
    """What the cases of each cause answered."""

    tests: Questionnaire
    class_of: Ints
    sizes: Floats
    counts: Floats
    """outcomes x causes"""
    typical: Floats
    """outcomes x classes, as chances"""

    def source(self, pull: float) -> Tabulated:
        """The likelihoods, once each cause is given `pull` cases' worth of its class's answers."""
        tests, offsets = self.tests, self.tests.offsets
        ranged = [bool(test.edges) for at, test in enumerate(tests.tests) for _ in tests.parts(at)]
        weight = pull * np.repeat(np.where(ranged, _RANGE_PULL, 1), np.diff(offsets))[:, None]
        typical = self.typical.take(self.class_of, axis=1)
        chances, strength = _smoothed(self.counts, typical, weight, offsets)
        return Tabulated(self.sizes, chances, offsets, strength, _TREES)

    def _masses(
        self, logs: Floats, outcomes: Any, classes: Codes
    ) -> Iterator[tuple[Floats, Floats, Flags]]:
        """For some cases at a time: a log scale, each class's mass under it, and the true class."""
        present, firsts = np.unique(self.class_of, return_index=True)
        cases = np.arange(len(classes))
        for some in np.array_split(cases, 1 + len(cases) * len(self.sizes) // _CELLS):
            joint = outcomes[some] @ logs + np.log(self.sizes / self.sizes.sum())
            peaks = joint.max(axis=1)
            masses = np.add.reduceat(np.exp((joint - peaks[:, None]).clip(-50)), firsts, axis=1)
            yield peaks, masses, classes[some, None] == present

    def scores(self, pull: float, outcomes: Any, classes: Codes) -> Floats:
        """How well a pull foretells cases' answers (log-likelihood) and their classes (Brier)."""
        logs, totals = np.log(self.source(pull).likelihood), np.zeros(2)
        cases = np.flatnonzero(np.isin(classes, self.class_of))
        for peaks, masses, true in self._masses(logs, outcomes[cases], classes[cases]):
            errors = masses / masses.sum(axis=1, keepdims=True) - true
            totals += peaks.sum() + np.log(masses[true]).sum(), -np.square(errors).sum()
        return totals

    def guesses(self, pull: float, outcomes: Any, classes: Codes, known: Flags) -> Floats:
        """From the `known` outcomes, rows of the top chance, the log mass, and being right."""
        logs, found = np.log(self.source(pull).likelihood) * known[:, None], []
        for peaks, masses, true in self._masses(logs, outcomes, classes):
            total, right = masses.sum(axis=1), true[np.arange(len(true)), masses.argmax(axis=1)]
            found.append([masses.max(axis=1) / total, peaks + np.log(total), right])
        return np.hstack(found)


def trained(learner: Any, inputs: Singles, classes: Codes) -> Any:
    """A fitted scikit-learn classifier, which would warn at each tree if classes have few cases."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        return learner.fit(inputs, classes)


def fit_leaves(tests: Questionnaire, outcomes: Any, classes: Codes, seed: int) -> Leaves:
    """Grow the trees, and count the answers in their leaves."""
    from scipy.sparse import csr_array
    from sklearn.tree import DecisionTreeClassifier

    offsets, trees = tests.offsets, _TREES
    inputs, random = features(tests, outcomes), np.random.RandomState(seed)
    most = max(2, _CELLS // int(offsets[-1] * trees))
    keys = []
    for at in range(trees):
        tree = DecisionTreeClassifier(
            criterion="entropy", max_features=_TRIED, max_leaf_nodes=most, random_state=random
        )
        leaves = trained(tree, inputs, classes).apply(inputs)
        keys.append((classes.astype(np.int64) * trees + at) * 2 * most + leaves)
    distinct, causes = np.unique(np.concatenate(keys), return_inverse=True)
    TABLE_CELLS.check(len(distinct) * offsets[-1])
    class_of = distinct // (trees * 2 * most)

    def totals(groups: Any) -> Floats:
        cases = np.arange(len(groups)) % len(classes)
        holds = csr_array((np.ones(len(groups)), (groups, cases)))
        counts: Floats = np.ascontiguousarray((holds @ outcomes).toarray().T)
        _blur(tests, counts)
        return counts

    by_class = totals(classes)
    even = np.repeat(1 / np.diff(offsets), np.diff(offsets))[:, None]
    overall, _ = _smoothed(by_class.sum(axis=1, keepdims=True), even, 1, offsets)
    typical, _ = _smoothed(by_class, overall, 1, offsets)
    return Leaves(tests, class_of, np.bincount(causes) / trees, totals(causes), typical)
