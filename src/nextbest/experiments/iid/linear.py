"""Top Two for transductive linear bandits: sample some vectors, to choose among others.

The sampling rule is Jourdan's L-epsilon-TT, whose convergence is an open problem. The leader is the
instantaneous furthest answer of Jourdan and Degenne, "Choosing answers in epsilon-best-answer
identification for linear bandits". The threshold holds under any sampling; it is the mixture bound
of Abbasi-Yadkori, Pal and Szepesvari, "Improved algorithms for linear stochastic bandits".
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name, Status
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream
from nextbest.experiments.iid.rule import refuse_extras
from nextbest.experiments.limits import ANSWERS, FEATURES, LARGEST
from nextbest.experiments.rule import (
    CONTENDING,
    RULED_OUT,
    Arrays,
    Findings,
    Method,
    Rule,
    Verdict,
    fill,
)
from nextbest.experiments.settings import Settings
from nextbest.experiments.truth import Truth

_PRIOR = 0.1  # The mixture's precision, as a part of one outcome from each arm.
_STATUSES: tuple[Status, ...] = ("running", "sure", "unsure")


def _matrix(field: str, rows: Any, count: int) -> Floats:
    matrix = np.array(rows if len(set(map(len, rows))) == 1 else [], np.float64)
    if matrix.ndim != 2 or len(matrix) != count or not (np.abs(matrix) <= LARGEST).all():
        raise InputError(f"{field} must be {count} rows of finite numbers, all of one length")
    FEATURES.check(matrix.shape[1])
    return matrix


class LinearTopTwo(Method, frozen=True):
    """Each mean is an unknown vector times the features. The result's `best` is an answer.

    Args:
        features: A row for each arm, in the arms' order.
        answers: Each answer's name and features. By default the answers are the arms.
    """

    features: list[list[float]]
    answers: dict[str, list[float]] | None = None

    def build(self, arms: Sequence[Name], settings: Settings, stream: Stream) -> Rule:
        refuse_extras(settings)
        if not settings.sd:
            raise InputError("linear Top Two needs outcome_type 'gaussian' and its sd")
        return _Rule(*self._spaces(arms), settings)

    def losses(self, truth: Truth, settings: Settings) -> Mapping[Name | None, float]:
        features, answers, names = self._spaces(truth.arms)
        worth = answers @ features.T @ truth.means
        return dict(zip(names, worth.max() - worth, strict=True))

    def _spaces(self, arms: Sequence[Name]) -> tuple[Floats, Floats, Sequence[Name]]:
        """Arms and answers in coordinates where one outcome from each arm has unit precision."""
        features = answers = _matrix("features", self.features, len(arms))
        if self.answers is not None:
            arms = values.names("answers", self.answers, least=2)
            answers = _matrix("answers", list(self.answers.values()), len(arms))
        ANSWERS.check(len(answers))
        left, scales, right = np.linalg.svd(features, full_matrices=False)
        kept = scales > 1e-10 * scales.max(initial=0)
        if answers.shape[1] != features.shape[1] or not kept.any():
            raise InputError("arms and answers need the same features, not all of them 0")
        inside = answers @ right[kept].T
        if np.abs(inside @ right[kept] - answers).max() > 1e-8 * np.abs(answers).max():
            raise InputError("some answer is no combination of the arms, so it cannot be learnt")
        return left[:, kept], inside / scales[kept], arms


class _Rule(Rule):
    assumes = "means are linear in the features, with independent noise of the stated sd"

    def __init__(
        self, features: Floats, answers: Floats, names: Sequence[Name], settings: Settings
    ) -> None:
        self._features, self._answers, self._names = features, answers, names
        self._settings, self._sd = settings, settings.sd or 1.0
        self._table = np.zeros((4, len(features)))
        self._counts, self._totals, self._asked, self._targets = self._table
        self._winner = -1
        self._same = answers.shape == features.shape and np.allclose(answers, features)
        self._fit()

    def _fit(self) -> None:
        """Estimate every answer, and find the leader and its challenger."""
        features, answers, counts = self._features, self._answers, np.maximum(self._counts, 1)
        design = features.T @ (counts[:, None] * features)
        self._inverse = inverse = np.linalg.inv(design)
        self._vector = inverse @ (self._totals @ features)
        self._worth = worth = answers @ self._vector
        good = np.flatnonzero(worth >= worth.max() - self._settings.margin)
        variances = np.array([self._variances(answer) for answer in good.tolist()])
        leads = worth[good, None] - worth + self._settings.margin
        same = variances <= 1e-20 * variances.max()
        costs = np.where(same, math.inf, leads**2 / np.where(same, 1, 2 * variances))
        row = costs.min(axis=1).argmax()
        self._leader, self._challenger = int(good[row]), int(costs[row].argmin())
        self._cost = costs[row].min()
        size = len(design)
        spread = np.linalg.slogdet(design / _PRIOR + np.eye(size))[1]
        self._log_risk = -math.log(1 - self._settings.target_confidence)
        self._bar = (1 + _PRIOR) * (self._log_risk + spread / 2) if self._counts.all() else math.inf

    def _variances(self, answer: int) -> Floats:
        """Of an answer's estimated lead over each other."""
        gaps = self._answers[answer] - self._answers
        variances: Floats = ((gaps @ self._inverse) * gaps).sum(axis=1) * self._sd**2
        return variances

    def assign(self) -> tuple[int, float]:
        if self._counts.all():
            gap = self._answers[self._leader] - self._answers[self._challenger]
            target = self._counts * (self._features @ (self._inverse @ gap)) ** 2
            self._targets += target / (target.sum() or 1.0)
        arm = int((self._targets - self._asked).argmax())
        self._asked[arm] += 1
        return arm, 1.0

    def observe(self, arm: int, outcome: float, guard: float, ripe: bool) -> None:
        self._counts[arm] += 1
        self._totals[arm] += outcome
        self._fit()
        stopping, bar = self._settings.stopping, self._bar
        if stopping == "heuristic" and bar < math.inf:
            bar = self._log_risk + math.log1p(math.log(self._counts.sum()))
        if self.status == "running" and stopping != "never" and self._cost > bar:
            self._winner = self._leader
            self.status = "sure" if stopping == "proven" else "unsure"
        if self.status == "sure":
            self.verdict = self.verdict or Verdict(self._winner, int(self._counts.sum()))
            if self._worth.max() - self._worth[self._winner] > self._settings.margin:
                self._winner = -1
                self.refute_verdict()

    def favourite(self) -> int:
        return self._best() if self._same else int((self._features @ self._vector).argmax())

    def _best(self) -> int:
        return self._leader if self._winner < 0 else self._winner

    def findings(self) -> Findings:
        best = self._best()
        gaps, variances = self._worth - self._worth[best], self._variances(best)
        widths = np.sqrt(2 * np.where(variances > 0, self._bar, 0) * variances)
        return Findings(
            best=best,
            visitors=self._counts if self._same else np.zeros(len(gaps)),
            means=self._worth,
            standing=np.where(gaps + widths < 0, RULED_OUT, CONTENDING),
            reference=best,
            differences=np.column_stack([gaps, gaps - widths, gaps + widths]),
            loss=float((gaps + widths).max()),
            answers=self._names,
        )

    def arrays(self) -> Arrays:
        marks = np.array([self._winner, _STATUSES.index(self.status)])
        return {"table": self._table, "marks": marks}

    def restore(self, saved: Mapping[str, Any], waiting: int) -> None:
        arrays = self.arrays()
        fill(arrays, saved, marks=(-1, max(len(self._names) - 1, 2)))
        self._winner, status = arrays["marks"].tolist()
        self.status = _STATUSES[status]
        self._fit()
        self.findings()
