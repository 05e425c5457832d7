"""The usual alternatives to a diagnosis: an entropy tree, and a forest that sees every answer."""

from collections.abc import Iterable

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.core.streams import new_stream
from nextbest.diagnosis.answers import Test
from nextbest.diagnosis.fitting.leaves import trained
from nextbest.diagnosis.fitting.replay import answers_of
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.tables import Table


def _features(table: Table, test: Test) -> Floats:
    """A number as it is, and any other answer, a blank too, as columns of 0 and 1."""
    if test.edges:
        return table.numbers(test.name, blanks=True).clip(-1e38, 1e38)[:, None]
    places, answers = answers_of(table, test, recode=True)
    marks = np.zeros((len(answers), len(test.options) + 1))
    for row, answer in enumerate(answers):
        marks[row, -1 if answer is None else list(answer)] = 1
    return marks[places]


def _cost(tests: Questionnaire, asked: Iterable[int]) -> float:
    order = list(asked)
    return sum(float(tests.prices(order[:step])[at]) for step, at in enumerate(order))


def baselines(
    table: Table, tests: Questionnaire, classes: Codes, held: Ints, seed: int | None
) -> Floats:
    """For the tree and the forest: (right, questions, cost) of each held-out case.

    The tree is charged once for a column, however often its path splits on it.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    blocks = [_features(table, test).astype(np.float32) for test in tests]
    owner = np.repeat(np.arange(len(tests)), [block.shape[1] for block in blocks])
    inputs, past = np.hstack(blocks), np.delete(np.arange(len(table)), held)
    state = int(new_stream(seed, 2)[0] % 2**32)
    tree = DecisionTreeClassifier(criterion="entropy", random_state=state)
    figures = np.empty((2, 3, len(held)))
    for at, learner in enumerate([tree, RandomForestClassifier(random_state=state)]):
        guesses = trained(learner, inputs[past], classes[past]).predict(inputs[held])
        figures[at, 0] = guesses == classes[held]
    paths = tree.decision_path(inputs[held])
    for case, nodes in enumerate(np.split(paths.indices, paths.indptr[1:-1])):
        asked = dict.fromkeys(owner[tree.tree_.feature[nodes[:-1]]].tolist())
        figures[0, 1:, case] = len(asked), _cost(tests, asked)
    figures[1, 1], figures[1, 2] = len(tests), _cost(tests, range(len(tests)))
    return figures
