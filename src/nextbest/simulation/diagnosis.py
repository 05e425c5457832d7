"""How diagnosis would have done on cases that it never saw, beside a tree and a forest."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nextbest.core.choice import Report
from nextbest.core.errors import InputError
from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.core.streams import new_stream
from nextbest.core.values import number, pick, whole
from nextbest.diagnosis.fitting.fit import BLANKS, fit, read_cases, titles
from nextbest.diagnosis.fitting.rehearsal import folds as assign_folds
from nextbest.diagnosis.fitting.replay import Column, answers_of, replay
from nextbest.diagnosis.methods import Method, read_method
from nextbest.diagnosis.policy import Policy
from nextbest.diagnosis.reports import percent
from nextbest.simulation.diagnosis_baselines import baselines

_BANDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Point(Report, frozen=True, kw_only=True):
    """How the cases would have ended, had they stopped at a lower confidence."""

    target_confidence: float
    accuracy: float
    mean_cost: float


class Band(Report, frozen=True, kw_only=True):
    """The cases that ended at about one confidence."""

    cases: int
    confidence: float
    accuracy: float


class Score(Report, frozen=True, kw_only=True):
    """One method's figures. A tree and a forest have none about being sure."""

    name: str
    accuracy: float
    mean_questions: float
    mean_cost: float
    worst_cost: float
    sure_share: float | None = None
    sure_accuracy: float | None = None
    sure_confidence: float | None = None
    """the mean confidence stated for the cases that ended "sure" """
    curve: tuple[Point, ...] = ()
    reliability: tuple[Band, ...] = ()


class Evaluation(Report, frozen=True, kw_only=True):
    """The first method's figures, and those of all that were compared."""

    accuracy: float
    mean_questions: float
    mean_cost: float
    worst_cost: float
    sure_share: float | None
    sure_accuracy: float | None
    cases: int
    """how many held-out cases were questioned, counting every repeat"""
    methods: tuple[Score, ...]
    left_out: dict[str, str]

    def __str__(self) -> str:
        return "\n".join(
            f"{each.name}: {percent(each.accuracy)} right in {each.mean_questions:.1f} questions"
            for each in self.methods
        )


def _question(
    policy: Policy, columns: Sequence[Column], truth: Codes, levels: Sequence[float]
) -> Floats:
    """(right, questions, cost, confidence, sure) by case: at each level, and at the very end."""
    ends = np.full((5, len(levels) + 1, len(truth)), np.nan)
    for inquiry, here in replay(policy, columns, np.arange(len(truth))):
        best = inquiry.best()
        confidence = inquiry.confidence(best)
        figures = (len(inquiry.answers), inquiry.spent, confidence, inquiry.sure())
        for level in range(len(levels) + 1):
            reached = inquiry.next() < 0 or (level < len(levels) and confidence >= levels[level])
            if reached and np.isnan(ends[0, level, here[0]]):
                ends[0, level, here] = truth[here] == best
                ends[1:, level, here] = np.array(figures)[:, None]
    return ends


def _score(name: str, right: Floats, questions: Floats, cost: Floats, **more: Any) -> Score:
    return Score(
        name=name,
        accuracy=float(right.mean()),
        mean_questions=float(questions.mean()),
        mean_cost=float(cost.mean()),
        worst_cost=float(cost.max()),
        **more,
    )


def _method_score(name: str, ends: Floats, levels: Sequence[float]) -> Score:
    right, questions, cost, confidence, sure = ends[:, -1]
    band, settled = np.digitize(confidence, _BANDS), sure > 0
    return _score(
        name,
        right,
        questions,
        cost,
        sure_share=float(sure.mean()),
        sure_accuracy=float(right[settled].mean()) if settled.any() else None,
        sure_confidence=float(confidence[settled].mean()) if settled.any() else None,
        curve=tuple(
            Point(
                target_confidence=level, accuracy=float(hits.mean()), mean_cost=float(paid.mean())
            )
            for level, hits, paid in zip(levels, ends[0], ends[2], strict=True)
        ),
        reliability=tuple(
            Band(
                cases=int(m.sum()),
                confidence=float(confidence[m].mean()),
                accuracy=float(right[m].mean()),
            )
            for m in (band == each for each in np.unique(band))
        ),
    )


def _splits(
    classes: Codes, times: Floats | None, folds: int, repeats: int, seed: int | None
) -> Iterator[Ints]:
    """The held-out rows of each split."""
    if times is not None:
        # Cases of one moment stay together, so none is judged by its contemporaries.
        moments = np.unique(times)
        if len(moments) < 2:
            raise InputError("the time column must hold two or more different times")
        start = np.sort(times)[len(times) - len(times) // folds]
        yield np.flatnonzero(times >= max(start, moments[1]))
        return
    random = np.random.default_rng(new_stream(seed, 1))
    for _ in range(repeats):
        fold = assign_folds(classes, folds, random)
        yield from (np.flatnonzero(fold == each) for each in range(folds))


def evaluate(
    cases: Any,
    target: str = "class",
    methods: Sequence[str | Method] = ("auto",),
    *,
    target_confidence: float = 0.95,
    budget: float | None = None,
    folds: int = 5,
    repeats: int = 1,
    time: str | None = None,
    costs: Any = None,
    questions: Any = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    blanks: str = "unknown",
    seed: int | None = 0,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Evaluation:
    """Cross-validate, or with `time` hold out the newest 1 / `folds` of the cases.

    Each split fits a whole model, with its column screening, ranges and calibration, from the
    other rows alone. The remaining arguments are those of `DiagnosisModel.fit` and `Diagnosis`.
    """
    given = [methods] if isinstance(methods, str) else list(methods)
    chosen = [read_method(each) for each in given or ["auto"]]
    labels = [each if isinstance(each, str) else type(each).__name__ for each in given or ["auto"]]
    goal, recode = (
        number("target_confidence", target_confidence, 0, 1),
        pick("blanks", blanks, BLANKS),
    )
    table, title, details = read_cases(cases, target, questions, costs)
    classes, names = table.categories(title)
    folds, repeats = whole("folds", folds, 2, max(2, len(table))), whole("repeats", repeats, 1, 100)
    ignored = titles(table, "ignore", ignore) + ([] if time is None else [table.column(time)])
    splits = list(
        _splits(classes, None if time is None else table.times(time), folds, repeats, seed)
    )
    levels = [level for level in _BANDS if level < goal]

    ends, rivals = [], []
    left_out: dict[str, str] = {}
    for done, held in enumerate(splits):
        progress(done, len(splits))
        past, new = table.take(np.delete(np.arange(len(table)), held)), table.take(held)
        problem = fit(past, title, details, seed, ignored, keep, blanks)
        known = [problem.regions.lookup.find(name) for name in names]
        truth = np.array([-1 if at is None else at for at in known], np.int32)[classes]
        columns = [answers_of(new, test, recode) for test in problem.tests]
        policies = [Policy.read(problem, method, goal, budget) for method in chosen]
        ends.append([_question(policy, columns, truth[held], levels) for policy in policies])
        rivals.append(baselines(table, problem.tests, classes, held, seed))
        left_out.update(problem.left_out)
    scores = [
        _method_score(label, each, [*levels, goal])
        for label, each in zip(labels, np.concatenate(ends, axis=-1), strict=True)
    ]
    tree, forest = np.concatenate(rivals, axis=-1)
    first = scores[0]
    return Evaluation(
        accuracy=first.accuracy,
        mean_questions=first.mean_questions,
        mean_cost=first.mean_cost,
        worst_cost=first.worst_cost,
        sure_share=first.sure_share,
        sure_accuracy=first.sure_accuracy,
        cases=sum(map(len, splits)),
        methods=(*scores, _score("decision tree", *tree), _score("random forest", *forest)),
        left_out=left_out,
    )
