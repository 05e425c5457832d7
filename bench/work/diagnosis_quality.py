"""Accuracy and questions on real tables, beside a tree and a forest on the same folds."""

from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binom
from sklearn import datasets

import nextbest as nb
from bench.measure import DATA
from nextbest.simulation.diagnosis import Evaluation, evaluate

FILES = {
    "soybean": "diagnosis/soybean.arff",
    "audiology": "diagnosis/audiology.arff",
    "zoo": "diagnosis/zoo.arff",
    "mushroom": "bandits/mushroom.csv.gz",
    "heart": "diagnosis/heart/processed.cleveland.data",
    "australian": "coverage/australian.dat",
    "letters": "bandits/letter-recognition.csv.gz",
    "pathfinder": "diagnosis/pathfinder.bif.gz",
    "alarm": "diagnosis/alarm.bif.gz",
    "win95pts": "diagnosis/win95pts.bif.gz",
}
HEART_COSTS = DATA / "diagnosis/heart/turney_costs.csv"
_TARGETS = {"soybean": "class", "audiology": "class", "zoo": "type", "mushroom": "edibility"}
_NODES = {"pathfinder": "Fault", "alarm": "INTUBATION", "win95pts": "PTROFFLINE"}


def _frame(inputs: np.ndarray, classes: np.ndarray) -> tuple[Any, str]:
    return {f"x{at}": column for at, column in enumerate(inputs.T)} | {"class": classes}, "class"


def _from_network(name: str, cases: int) -> tuple[Any, str]:
    """Simulated cases of a network's leaves."""
    model = nb.DiagnosisModel.from_bif(DATA / FILES[name], _NODES[name])
    source, random = model.problem.source, np.random.default_rng(0)
    drawn: dict[int, np.ndarray] = {}
    while len(drawn) < len(source.nodes):
        for at, node in enumerate(source.nodes):
            if at not in drawn and all(parent in drawn for parent in node.parents):
                rows = node.table[tuple(drawn[parent] for parent in node.parents)]
                drawn[at] = (rows.cumsum(axis=-1) > random.random((cases, 1))).argmax(axis=1)
    inner = {parent for node in source.nodes for parent in node.parents}
    columns = {f"x{at}": drawn[at].astype(str) for at in source.tested if at not in inner}
    return columns | {"class": drawn[source.faults[0]]}, "class"


def table(name: str) -> tuple[Any, str]:
    """A table and its target."""
    if name in _TARGETS:
        return DATA / FILES[name], _TARGETS[name]
    if name in _NODES:
        return _from_network(name, 1000)
    if name == "heart":
        frame = nb.read_table(DATA / FILES[name], header=False).frame
        frame.columns = [*nb.read_table(HEART_COSTS).texts("test"), "class"]
        return frame.with_columns(pl.col("class") != "0"), "class"
    if name == "australian":
        values = np.loadtxt(DATA / FILES[name])
        return _frame(values[:, :-1], values[:, -1])
    if name == "letters":
        frame = nb.read_table(DATA / FILES[name]).frame.head(2000)
        return frame, frame.columns[0]
    return _frame(*getattr(datasets, f"load_{name}")(return_X_y=True))


def _evaluate(name: str, repeats: int, **settings: Any) -> Evaluation:
    return evaluate(*table(name), repeats=repeats, blanks="answer", seed=7, **settings)


def ours(names: list[str], repeats: int) -> dict[str, float]:
    """Means over tables, and shares of all their cases together."""
    found = [_evaluate(name, repeats) for name in names]
    scores, cases = [each.methods[0] for each in found], [each.cases / repeats for each in found]
    sure = np.array([score.sure_share for score in scores]) * cases
    right = sure * [score.sure_accuracy or 0 for score in scores]
    # Repeats question the same cases, so each case counts once.
    chances = binom.cdf(right.round(), sure.round(), [s.sure_confidence or 0 for s in scores])
    return {
        "accuracy": 100 * np.mean([score.accuracy for score in scores]),
        "questions": np.mean([score.mean_questions for score in scores]),
        "sure": 100 * sure.sum() / sum(cases),
        "right if sure": 100 * right.sum() / sure.sum(),
        "least p-value": chances.min(),
    }


def rivals(names: list[str], repeats: int) -> dict[str, float]:
    """The forest's accuracy less 1 point, and the tree's questions."""
    trees, forests = zip(*(_evaluate(n, repeats, budget=0).methods[1:] for n in names), strict=True)
    return {
        "accuracy": 100 * np.mean([each.accuracy for each in forests]) - 1,
        "questions": np.mean([each.mean_questions for each in trees]),
    }


def heart(confidence: float) -> dict[str, float]:
    found = _evaluate("heart", 10, costs=HEART_COSTS, target_confidence=confidence)
    return {"accuracy": 100 * found.accuracy, "cost": found.mean_cost}


def heart_with_every_test(learner: str) -> dict[str, float]:
    """Less 2 points."""
    if learner == "forest":
        return {"accuracy": 100 * _evaluate("heart", 10, budget=0).methods[-1].accuracy - 2}
    frame, target = table("heart")
    random, right = np.random.default_rng(7), []
    for _ in range(10):
        for held in np.array_split(random.permutation(len(frame)), 5):
            past = frame[np.delete(np.arange(len(frame)), held)]
            model = nb.DiagnosisModel.fit(past, target)
            for row in frame[held].to_dicts():
                case = nb.Diagnosis(model)
                case.volunteer({test.name: row[test.name] for test in model.tests})
                right.append(str(case.result().best).lower() == str(row[target]).lower())
    return {"accuracy": 100 * np.mean(right) - 2}
