"""One case: the questions asked, the answers given and the verdict."""

import math
from collections.abc import Mapping
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core.decision_tracker import DecisionTracker, given_id, new_id
from nextbest.core.engine import Engine
from nextbest.core.errors import ConflictError, InputError, UnknownIdError, show
from nextbest.core.kernels import Stream
from nextbest.core.saving import stored
from nextbest.core.streams import new_stream
from nextbest.core.values import whole
from nextbest.diagnosis import reports
from nextbest.diagnosis.answers import Answer, Label
from nextbest.diagnosis.batch import batch
from nextbest.diagnosis.inquiry import Inquiry
from nextbest.diagnosis.limits import ASKS, BATCH
from nextbest.diagnosis.methods import METHODS, Method, OnlineVoI, read_method
from nextbest.diagnosis.model import DiagnosisModel, ModelState
from nextbest.diagnosis.policy import Policy, affordable
from nextbest.diagnosis.reports import DiagnosisResult, Evidence, Question, Why
from nextbest.diagnosis.sources.tabulated import Tabulated

_UNUSED = new_stream(0)  # The stream of a method that draws nothing.


class _Given(msgspec.Struct):
    test: int
    answer: Answer
    paid: bool


class _Asked(msgspec.Struct):
    id: str
    test: int
    cost: float
    told: bool


class _State(msgspec.Struct):
    model: ModelState
    method: str | None
    """None for the user's own object"""
    target_confidence: float
    budget: float | None
    min_gain: float
    stream: Stream
    answers: list[_Given]
    asks: list[_Asked]
    batches: dict[str, int]
    cause: int | None


class Diagnosis(Engine):
    """Asks until one decision is likely enough, or no question is worth asking.

    Args:
        model: The case keeps the version that it opened with, whatever the model learns later.
        method: A name in `nextbest.diagnosis.METHODS`, or an object with `gains(view)`.
        target_confidence: How likely `best` must be for the case to end "sure".
        budget: The most that its tests may cost in all. A test costs 1 unless the model says.
        min_gain: The fewest nats worth a question of mean cost. By default the model's own.
        seed: For "online-voi", the one method that draws.
    """

    _kind = "diagnosis"
    _state_type = _State

    def __init__(
        self,
        model: DiagnosisModel,
        method: str | Method = "auto",
        target_confidence: float = 0.95,
        budget: float | None = None,
        *,
        min_gain: float | None = None,
        seed: int | None = 0,
    ) -> None:
        if not isinstance(model, DiagnosisModel):
            raise InputError(f"model must be a DiagnosisModel, not {show(model)}")
        self.model, self._method = model, read_method(method)
        self._policy = Policy.read(model.problem, self._method, target_confidence, budget, min_gain)
        self._tests = model.problem.tests
        draws = isinstance(self._method, OnlineVoI) or seed != 0
        self._stream = new_stream(seed, model.solved) if draws else _UNUSED.copy()
        self._is_seeded = seed is not None
        self._tracker: DecisionTracker[Question, int] = DecisionTracker()
        self._asked: dict[str, int] = {}
        self._batches: dict[str, int] = {}
        self._cause: int | None = None
        self._replay([])

    def _replay(self, answers: list[_Given]) -> None:
        problem, guide = self._policy.problem, None
        if isinstance(self._method, OnlineVoI) and isinstance(problem.source, Tabulated):
            guide = problem.source.drawn(self._stream.tolist()).start(problem.regions)
        self._history = self._continued([Inquiry(self._policy, problem.start, guide)], answers)

    @staticmethod
    def _continued(history: list[Inquiry], answers: list[_Given]) -> list[Inquiry]:
        for given in answers:
            history.append(history[-1].after(given.test, given.answer, given.paid))
        return history

    def _given(self) -> list[_Given]:
        now = self._history[-1]
        return [_Given(test, answer, test in now.paid) for test, answer in now.answers.items()]

    @property
    def done(self) -> bool:
        """Whether there is nothing more to ask."""
        return self._history[-1].next() < 0

    @property
    def answers(self) -> dict[Any, Any]:
        """The answers so far, by test, in the order given."""
        given = self._history[-1].answers
        return {self._tests[at].name: self._tests[at].value(given[at]) for at in given}

    def _open(self, at: int, id: str | None, cost: float) -> Question:
        if id is None:
            for question, asked in self._tracker.pending.values():
                if asked == at and question.cost == cost:
                    return question
        ASKS.check(len(self._asked) + 1)
        test, id = self._tests[at], id or new_id()
        question = Question(
            id, test.name, 1.0, test.wording, test.options, cost, test.multiple, bool(test.edges)
        )
        self._tracker.pending[id], self._asked[id] = (question, at), at
        return question

    def _next(self) -> int:
        if self.done:
            raise InputError("the case is over, so there is nothing to ask: see its result")
        return self._history[-1].next()

    def ask(self, test: Any = None, *, id: str | int | None = None) -> Question:
        """The next question, which stays the same until an answer comes in.

        Naming a `test` asks that one instead, at its price, even once the case is over.
        """
        id = None if id is None else given_id(id)
        if id and (earlier := self._tracker.recall(id)):
            return earlier
        at, now = self._next() if test is None else self._tests.place(test), self._history[-1]
        price = self._tests.prices(now.paid).item(at)
        if test is not None and at in now.answers:
            raise ConflictError(f"{show(test)} was already answered: undo that answer first")
        if test is not None and not affordable(price, self._policy.budget - now.spent):
            raise InputError(
                f"{show(test)} costs {price:g}, which is more than the budget has left"
            )
        return self._open(at, id, price)

    def ask_many(self, size: int, *, id: str | int | None = None) -> list[Question]:
        """Up to `size` questions to answer together, as for a form or a lab order.

        With an `id`, theirs are "id/0", "id/1" and so on.
        """
        size, id = whole("size", size, 1), None if id is None else given_id(id)
        BATCH.check(size)
        if id in self._batches:
            return [self.ask(id=f"{id}/{at}") for at in range(self._batches[id])]
        self._next()
        chosen = batch(self._history[-1], size)
        ASKS.check(len(self._asked) + len(chosen))
        ids = [id and given_id(f"{id}/{at}") for at in range(len(chosen))]
        if taken := [each for each in ids if each in self._asked]:
            raise ConflictError(f"the id {show(taken[0])} is already in use")
        if id:
            self._batches[id] = len(chosen)
        return [self._open(at, each, chosen[at]) for at, each in zip(chosen, ids, strict=True)]

    def _news(self, at: int, answer: Answer, paid: bool) -> list[_Given]:
        """The answer, unless it is already known."""
        known = self._history[-1].answers
        if at in known and known[at] != answer:
            test = self._tests[at]
            raise ConflictError(
                f"{show(test.name)} was already answered {show(test.value(known[at]))}, so it "
                f"cannot be {show(test.value(answer))}: undo that answer first"
            )
        return [] if at in known else [_Given(at, answer, paid)]

    def tell(self, question: Question | str | int, answer: Any, /) -> None:
        """The answer to a question or its id. None, NaN and a blank are "don't know"."""
        id = question.id if isinstance(question, Question) else given_id(question)
        if id not in self._asked:
            raise UnknownIdError(f"no question of this case has the id {show(id)}")
        at = self._asked[id]
        read = self._tests[at].read(answer)
        self._continued(self._history, self._news(at, read, paid=True))
        if id in self._tracker.pending:
            self._tracker.complete(id, read)

    def volunteer(self, answers: Mapping[Any, Any]) -> None:
        """Answers that were not asked for, as {test: answer}. They cost nothing."""
        if not isinstance(answers, Mapping):
            raise InputError(f"volunteer takes a mapping of tests to answers, not {show(answers)}")
        read = {(at := self._tests.place(t)): self._tests[at].read(a) for t, a in answers.items()}
        if len(read) < len(answers):
            raise InputError("one test is given twice, under two spellings")
        news = [each for at, answer in read.items() for each in self._news(at, answer, paid=False)]
        self._history = self._continued(self._history.copy(), news)

    def undo(self, test: Any = None) -> None:
        """Take back the last answer, or the one to `test`. Its question can be told again."""
        given = self._given()
        order = [each.test for each in given]
        at = self._tests.place(test) if test is not None else order[-1] if order else None
        if at is None or at not in order:
            raise InputError("there is no such answer to undo")
        place = order.index(at)
        self._history = self._continued(self._history[: place + 1], given[place + 1 :])
        for id in [id for id in self._tracker.completed if self._asked[id] == at]:
            self._tracker.pending[id] = (self._tracker.completed.pop(id)[0], at)

    def result(self) -> DiagnosisResult:
        """The best decision so far, how likely it is to be right, and its rivals."""
        return reports.result_of(self._history[-1])

    def probabilities(self) -> dict[Label, float]:
        """Every possible decision's chance of being right, from the top."""
        ranked = reports.ranking(self._history[-1], len(self.model.decisions))
        return {each.name: each.probability for each in ranked}

    def gains(self) -> np.ndarray:
        """The method's gain for each of the model's tests, before costs. An answered one has 0."""
        gains = np.array(self._policy.gains(self._history[-1].chooser()))
        gains[list(self._history[-1].answers)] = 0
        return gains

    def why(self, question: Any = None) -> Why:
        """Why a question, or a test by name, is worth asking. By default, the next one."""
        name = question.action if isinstance(question, Question) else question
        at = self._next() if question is None else self._tests.place(name)
        return reports.why([each for each in self._history if at not in each.answers][-1], at)

    def evidence(self, count: int = 3) -> list[Evidence]:
        """The answers for and against each of the `count` leading decisions."""
        return reports.evidence(self._history, whole("count", count, 1))

    def resolve(self, cause: Any) -> None:
        """Give the true cause, once known. The model learns from it and from the answers so far."""
        problem, now = self._policy.problem, self._history[-1]
        at = problem.lookup.index(cause)
        if self._cause is None:
            outcomes = [
                o for test in now.answers for o in self._tests.outcomes(test, now.answers[test])
            ]
            self.model._learn(problem.shares(at, now.belief), outcomes)
            self._cause = at
        elif self._cause != at:
            earlier = problem.lookup.names[self._cause]
            raise ConflictError(f"the case was resolved as {show(earlier)}, not {show(cause)}")

    def _state(self) -> _State:
        policy, tracker = self._policy, self._tracker
        questions = {
            id: entry[0] for id, entry in (*tracker.pending.items(), *tracker.completed.items())
        }
        return _State(
            DiagnosisModel(policy.problem)._state(),
            next((name for name, method in METHODS.items() if method == self._method), None),
            policy.target,
            None if policy.budget == math.inf else policy.budget,
            policy.min_gain,
            self._stream,
            self._given(),
            [
                _Asked(id, at, questions[id].cost, id in tracker.completed)
                for id, at in self._asked.items()
            ],
            self._batches,
            self._cause,
        )

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        method = state.method or parts.get("method")
        if method is None:
            raise InputError("this case has a method object of its own: pass it as method=")
        model = DiagnosisModel._restore(state.model, parts)
        case = cls(model, method, state.target_confidence, state.budget, min_gain=state.min_gain)
        case._stream = stored("stream", state.stream, np.uint64, (4,))
        for at in [each.test for each in state.answers] + [each.test for each in state.asks]:
            whole("a test", at, 0, len(case._tests) - 1)
        for given in state.answers:
            for option in given.answer or ():
                whole("an answer", option, 0, len(case._tests[given.test].options) - 1)
        case._replay(state.answers)
        for asked in state.asks:
            case._open(asked.test, asked.id, asked.cost)
            if asked.told:
                case._tracker.complete(asked.id, case._history[-1].answers[asked.test])
        case._batches, case._cause = state.batches, state.cause
        if (learner := parts.get("model")) is not None:
            if not isinstance(learner, DiagnosisModel) or not learner.problem.matches(
                model.problem
            ):
                raise InputError("model= must be a version of the model that the case opened on")
            case.model = learner
        return case
