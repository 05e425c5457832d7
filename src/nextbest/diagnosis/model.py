"""The model that cases are opened on, and the ways to make one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import msgspec

from nextbest.core.concurrency import synchronize
from nextbest.core.errors import InputError
from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats
from nextbest.core.saving import Saveable
from nextbest.diagnosis import stated
from nextbest.diagnosis.answers import Label, Test
from nextbest.diagnosis.calibration import Calibration
from nextbest.diagnosis.details import read_details
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.sources.computed import Computed, Likelihood
from nextbest.diagnosis.sources.network import Network
from nextbest.diagnosis.sources.pairs import Pairs
from nextbest.diagnosis.sources.tabulated import STRENGTH, Tabulated


class ModelState(msgspec.Struct):
    """A saved model."""

    tests: tuple[Test, ...]
    source: Tabulated | Computed | Pairs | Network
    regions: Regions
    causes: tuple[Label, ...] | None
    calibration: Calibration | None
    min_gain: float
    left_out: dict[str, str]
    solved: int


class DiagnosisModel(Saveable):
    """What is known about causes and tests. Any number of cases may be open on one model.

    Wherever they are taken, `costs` is {test: cost} or a table of tests and costs; `questions` is
    {test: wording}, {test: {text, cost, group, shared_cost, requires, multiple}}, a YAML file of
    either, or a table; and `decisions` is a decision (or a list of them) for each cause,
    {decision: causes}, a causes x decisions table of True and False, or `Regions`.
    """

    _kind = "diagnosis-model"
    _state_type = ModelState

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise InputError("make a model with DiagnosisModel.fit, or one of the from_ methods")
        self.problem = problem
        """The present version, which learning replaces and never changes."""

    @classmethod
    def fit(
        cls,
        cases: Any,
        target: str = "class",
        seed: int | None = 0,
        *,
        costs: Any = None,
        questions: Any = None,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
        blanks: str = "unknown",
    ) -> Self:
        """Learn from past cases: a path or a frame, with a row for each and its cause in `target`.

        Args:
            ignore: Columns never to ask about.
            keep: Columns to ask about even if they look like ids, free text or the answer itself.
            blanks: "unknown" makes a blank no evidence, and "answer" the answer "not recorded".
        """
        from nextbest.diagnosis.fitting.fit import fit, read_cases

        table, title, details = read_cases(cases, target, questions, costs)
        return cls(fit(table, title, details, seed, ignore, keep, blanks))

    @classmethod
    def from_arrays(
        cls,
        p_yes: Any,
        prior: Any = None,
        decisions: Any = None,
        costs: Any = None,
        *,
        causes: Sequence[str | int] | None = None,
        tests: Sequence[str | int] | None = None,
        questions: Any = None,
        strength: float = STRENGTH,
    ) -> Self:
        """From P(yes) as causes x tests, or P(answer) as causes x tests x answers 0, 1, ...

        Causes and tests are named 0, 1, ... unless names are given. `prior` is scaled to sum to 1.
        `strength` is how many solved cases each stated probability is worth.
        """
        return cls(
            stated.from_arrays(p_yes, prior, decisions, costs, causes, tests, questions, strength)
        )

    @classmethod
    def from_symptoms(
        cls,
        source: Any,
        *,
        listed: float = 0.6,
        unlisted: float = 0.005,
        decisions: Any = None,
        costs: Any = None,
        questions: Any = None,
    ) -> Self:
        """From a table with a row for each cause and symptom.

        `listed` is the chance of a symptom whose row gives none, `unlisted` of one with no row.
        """
        from nextbest.diagnosis.formats.symptoms import read_symptoms

        return cls(
            read_symptoms(source, listed, unlisted, decisions, read_details(questions, costs))
        )

    @classmethod
    def from_yaml(cls, path: PathLike) -> Self:
        """From a hand-written file of questions and causes."""
        from nextbest.diagnosis.formats.handwritten import read_handwritten

        return cls(read_handwritten(path))

    @classmethod
    def from_bif(
        cls,
        path: PathLike,
        target: str | None = None,
        *,
        faults: Sequence[str] | Mapping[str, str] | None = None,
        tests: Sequence[str] | None = None,
        decisions: Any = None,
        costs: Any = None,
        questions: Any = None,
    ) -> Self:
        """From a Bayesian network.

        Args:
            target: The node whose states are the causes.
            faults: Instead, nodes that can be at fault together, or {node: its healthy state}. The
                healthy state is otherwise the likeliest. With neither, the nodes with no parents.
            tests: The nodes that can be observed. By default, all the others.
        """
        from nextbest.diagnosis.formats.bif import read_bif

        return cls(read_bif(path, target, faults, tests, decisions, read_details(questions, costs)))

    @classmethod
    def from_ddxplus(cls, evidences: PathLike, patients: Any, seed: int | None = 0) -> Self:
        """Learn from DDXPlus's file of evidences and one of its tables of patients."""
        from nextbest.diagnosis.formats.ddxplus import TARGET, read_ddxplus

        table, details = read_ddxplus(evidences, patients)
        return cls.fit(table, TARGET, seed, questions=details)

    @classmethod
    def from_function(
        cls,
        likelihood: Likelihood,
        parameters: Any,
        tests: Any,
        prior: Any = None,
        decisions: Any = None,
        costs: Any = None,
        *,
        answers: Sequence[str | int] | None = None,
    ) -> Self:
        """From your own likelihood, on a grid with a row of `parameters` for each cause.

        `likelihood(some rows of parameters, some rows of tests)` gives P(yes) as causes x tests,
        or with `answers` P(answer) as causes x tests x answers. Both are named 0, 1, ...
        """
        return cls(
            stated.from_function(likelihood, parameters, tests, prior, decisions, costs, answers)
        )

    @classmethod
    def from_comparisons(
        cls,
        points: Any,
        items: Sequence[str | int] | None = None,
        *,
        sharpness: float | None = None,
        prior: Any = None,
        decisions: Any = None,
        pairs: Any = None,
    ) -> Self:
        """Find the item that a person has in mind, by asking which of two they prefer.

        Args:
            points: A row of coordinates for each item.
            sharpness: The log-odds of picking the nearer item, for each unit that it is nearer.
            pairs: The pairs of items that may be shown. By default, all.
        """
        return cls(stated.from_comparisons(points, items, sharpness, prior, decisions, pairs))

    @property
    def causes(self) -> tuple[Label, ...]:
        """What `resolve` takes."""
        return self.problem.lookup.names

    @property
    def decisions(self) -> tuple[Label, ...]:
        """What a result's `best` is one of."""
        return self.problem.regions.names

    @property
    def tests(self) -> Sequence[Test]:
        """The questions and measurements."""
        return self.problem.tests

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that fitting set aside, each with the reason."""
        return dict(self.problem.left_out)

    @property
    def solved(self) -> int:
        """How many cases it has learned from through `resolve`."""
        return self.problem.solved

    def copy(self) -> Self:
        """A model that starts as this one is, and learns apart from it. It copies no table."""
        return type(self)(self.problem)

    def __repr__(self) -> str:
        return f"<DiagnosisModel: {len(self.causes):,} causes, {len(self.tests):,} tests>"

    @synchronize
    def _learn(self, shares: Floats, outcomes: Sequence[tuple[int, int]]) -> None:
        source = self.problem.source.taught(shares, outcomes)
        self.problem = replace(self.problem, source=source, solved=self.solved + 1)

    def _state(self) -> ModelState:
        problem = self.problem
        assert isinstance(problem.source, (Tabulated, Computed, Pairs, Network))
        return ModelState(
            problem.tests.tests,
            problem.source,
            problem.regions,
            problem.causes,
            problem.calibration,
            problem.min_gain,
            self.left_out,
            problem.solved,
        )

    @classmethod
    def _restore(cls, state: ModelState, parts: Mapping[str, Any]) -> Self:
        source, regions, causes = state.source, state.regions, state.causes
        tests = source.restored(Questionnaire(state.tests), regions, parts)
        named = causes is None or source.several_faults or len(causes) == len(source.counts)
        if not (named and len(tests) and state.solved >= 0 and state.min_gain >= 0):
            raise InputError("its model is damaged")
        curve = state.calibration and state.calibration.checked()
        return cls(
            Problem(
                tests, source, regions, causes, curve, state.min_gain, state.left_out, state.solved
            )
        )
