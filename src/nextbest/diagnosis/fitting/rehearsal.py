"""Rehearsals on held-out cases settle how far to trust a leaf, when to stop and how sure to be."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.diagnosis.answers import Label
from nextbest.diagnosis.calibration import Calibration
from nextbest.diagnosis.fitting.leaves import Leaves, fit_leaves, outcome_matrix
from nextbest.diagnosis.fitting.replay import Column, replay
from nextbest.diagnosis.policy import Policy
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions

_FOLDS = 5
_PULLS = (1.5, 4.5, 13.5)  # How many cases' worth of its class's answers a leaf may be given.
_JUDGED = 200  # The cases of each fold on which those are compared.
_REPLAYS = 2_000  # At most this many cases are replayed,
_REPLAY_TARGET = 0.999  # each until the model's own probability is this high.
_USUAL_STOP = 0.975  # About where that probability stands when a case ends "sure".
# A smaller gain than this is often an accident of the sample. It falls for larger tables.
_MIN_GAIN, _MIN_GAIN_CASES, _LEAST_MIN_GAIN = 0.04, 1_000, 0.01
_SHARES = np.array([1, 0.5, 0.25])  # The shares of it that are tried.
_VOLUNTEERED = (1, 1, 0.4)  # The shares of a case's answers given at once. Whole rows count twice.
_PRICE = 0.005  # The accuracy that one more question of mean cost must add.


def folds(classes: Codes, count: int, random: np.random.Generator) -> Ints:
    """A fold for each case, with every class spread evenly."""
    shuffled = random.permutation(len(classes))
    fold = np.empty(len(classes), np.int64)
    fold[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes)) % count
    return fold


def rehearsed(
    tests: Questionnaire,
    columns: Sequence[Column],
    classes: Codes,
    labels: Sequence[Label],
    random: np.random.Generator,
) -> Problem:
    """The model of all the cases, with the settings that did best on held-out ones."""
    outcomes, fold = outcome_matrix(tests, columns), folds(classes, _FOLDS, random)

    def learn(cases: Ints) -> Leaves:
        return fit_leaves(tests, outcomes[cases], classes[cases], int(random.integers(2**32)))

    def problem(leaves: Leaves) -> Problem:
        return Problem(tests, leaves.source(pull), Regions.disjoint(labels, leaves.class_of), None)

    trials, room = [], _REPLAYS
    for held in range(_FOLDS):
        if len(cases := random.permutation(np.flatnonzero(fold == held))[:room]):
            trials.append((learn(np.flatnonzero(fold != held)), cases))
            room -= len(cases)
    judged = [(leaves, outcomes[c[:_JUDGED]], classes[c[:_JUDGED]]) for leaves, c in trials]
    scores = np.sum([[t.scores(p, *held) for p in _PULLS] for t, *held in judged], axis=0)
    pull = _PULLS[scores.argmax(axis=0).min()]  # A stronger one must win on both scores.
    min_gain, calibration = _stopping(((problem(t), c) for t, c in trials), columns, classes)
    whole = problem(learn(np.arange(len(classes))))
    rows = [(leaves, outcomes[cases], classes[cases]) for leaves, cases in trials]
    calibration = Calibration(
        calibration.confidence, _unasked(rows, tests, pull, random).confidence
    )
    return replace(whole, calibration=calibration, min_gain=min_gain)


def _stopping(
    trials: Iterable[tuple[Problem, Ints]], columns: Sequence[Column], classes: Codes
) -> tuple[float, Calibration]:
    """The least gain worth a question, and the calibration of cases that stop there."""
    usual = max(_MIN_GAIN * min(1, _MIN_GAIN_CASES / len(classes)) ** 0.5, _LEAST_MIN_GAIN)
    bars, records, replayed = usual * _SHARES, [], 0
    merits = np.full((len(bars), len(classes)), np.nan)
    for problem, cases in trials:
        policy = Policy.read(problem, "auto", _REPLAY_TARGET, min_gain=bars[-1])
        price = _PRICE / (problem.tests.costs.mean() or 1)
        for inquiry, here in replay(policy, columns, cases):
            best, reached = inquiry.best(), inquiry.worth
            chance, right = inquiry.belief.chances[best], classes[here] == best
            records.append((reached, chance, inquiry.belief.log_mass, right.sum(), len(here)))
            over = inquiry.next() < 0 or chance >= _USUAL_STOP
            for bar in np.flatnonzero(
                (over | (inquiry.worth <= bars)) & np.isnan(merits[:, here[0]])
            ):
                merits[bar, here] = right - price * inquiry.spent
        replayed += len(cases)
    min_gain = float(bars[_clearly_best(merits[:, ~np.isnan(merits[0])])])
    states = np.array(records, float)
    _, chances, log_masses, hits, sizes = states[states[:, 0] > min_gain].T
    # The states of one case are not independent, so each counts for less than a case.
    weight = (replayed / sizes.sum()) ** 0.25
    return min_gain, Calibration.fit(chances, log_masses, hits * weight, (sizes - hits) * weight)


def _unasked(
    trials: Iterable[tuple[Leaves, Any, Codes]],
    tests: Questionnaire,
    pull: float,
    random: np.random.Generator,
) -> Calibration:
    """The calibration of answers that the model did not choose: a case's all, or some."""
    parts = np.repeat(np.arange(len(tests.offsets) - 1), np.diff(tests.offsets))
    guesses = [
        leaves.guesses(pull, outcomes, classes, (random.random(parts[-1] + 1) < share)[parts])
        for leaves, outcomes, classes in trials
        for share in _VOLUNTEERED
    ]
    chances, log_masses, right = np.hstack(guesses)
    weight = len(_VOLUNTEERED) ** -0.5
    return Calibration.fit(chances, log_masses, right * weight, (1 - right) * weight)


def _clearly_best(merits: Floats) -> int:
    """The row with the best mean, once its lead over the first is cut by a standard error."""
    leads = merits - merits[0]
    return int((leads.mean(axis=1) - leads.std(axis=1) / math.sqrt(leads.shape[1])).argmax())
