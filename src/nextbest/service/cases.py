"""Diagnosis cases. Each is rebuilt from its own events, so any server can take its next step."""

from typing import Any

import msgspec

from nextbest.core.errors import ConflictError, UnknownIdError, show
from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.diagnosis.reports import DiagnosisResult, Evidence, Question, Why
from nextbest.service import lifecycle, limits
from nextbest.service.case_history import CaseHistory, create_opener
from nextbest.service.events import Opened, Resolved, Stepped
from nextbest.service.jobs import DiagnosisJob, hashable
from nextbest.service.project import Turn
from nextbest.wire import Answer, OpenCase, new_id, split_case_id

_CACHED_VERSIONS = 4
# What a large model has learned reaches new cases after a delay, lest its versions fill the disk.
_LARGE, _BYTES_A_SECOND = 2**20, 10_000


class Given(msgspec.Struct):
    """An answer so far."""

    test: Any
    text: str
    answer: Any


class CaseState(msgspec.Struct):
    """Where a case stands. `evidence` is on the leading causes.

    `case` is the id for later requests. For a client key it ends in the case's secret token.
    """

    case: str
    model: int
    step_count: int
    done: bool
    result: DiagnosisResult
    answers: list[Given]
    evidence: list[Evidence]
    resolved: Any


class Posed(Question, frozen=True, gc=False):
    """A question, and why it is worth asking."""

    why: Why


def _start(turn: Turn, opened: Opened, model: DiagnosisModel | None = None) -> Diagnosis:
    job = turn.job_as(DiagnosisJob)
    if model is None:
        model = job.versions.pop(opened.model, None)
        model = model or DiagnosisModel.from_bytes(lifecycle.stored_version(turn, opened.model))
        job.versions = dict([*job.versions.items(), (opened.model, model)][-_CACHED_VERSIONS:])
    case = Diagnosis(model.copy(), job.spec.method, opened.target_confidence, opened.budget)
    case.volunteer(opened.answers)
    return case


class Case:
    """One case, within a turn. Only its opener and the admin can construct it."""

    def __init__(self, turn: Turn, id: str, key_id: str) -> None:
        turn.job_as(DiagnosisJob)
        history = CaseHistory.find(turn, id)
        if history is None or history.is_expired or not history.is_accessible(id, key_id):
            raise UnknownIdError(
                f"this key has no case with the id {show(id)}, or its window has closed: "
                "use the value of `case` in the reply that opened it"
            )
        self.turn, self.id, self.history = turn, id, history
        self.engine, self.resolved = _start(turn, history.opened), None
        for kind, body in history.steps:
            self._apply(kind, body)

    @classmethod
    def open(cls, turn: Turn, request: OpenCase, key_id: str) -> "Case":
        """A new case on the latest version, or the one that this request already opened."""
        job, id = turn.job_as(DiagnosisJob), request.id or new_id(turn.now)
        target, budget = request.target_confidence, request.budget
        opened = Opened(
            turn.figures.version,
            job.spec.target_confidence if target is None else target,
            job.spec.budget if budget is None else budget,
            request.answers or {},
        )
        if history := CaseHistory.find(turn, id):
            return cls(turn, history.reopen(id, key_id, opened), key_id)
        id, opened.opener = create_opener(id, key_id)
        if turn.figures.learned and cls._may_publish(turn):
            _start(turn, opened, job.engine)  # A bad request must publish nothing.
            lifecycle.publish(turn)
            opened.model = turn.figures.version
        _start(turn, opened)
        name, _ = split_case_id(id)
        turn.history.setdefault(name, [])
        turn.record("case", name, opened)
        return cls(turn, id, key_id)

    @staticmethod
    def _may_publish(turn: Turn) -> bool:
        last = turn.log.models(turn.project.id)[-1]
        return bool(last["bytes"] < max(_LARGE, (turn.now - last["at"]) * _BYTES_A_SECOND))

    def _apply(self, kind: str, body: Any) -> None:
        if kind == "question":
            self.engine.ask(test=hashable(body.value), id=body.id)
        elif kind == "answer":
            self.engine.tell(body.id, body.value)
        elif kind == "undo":
            self.engine.undo()
        else:
            self.resolved = body.cause

    def _step(self, kind: str, body: Any) -> None:
        limits.CASE_EVENTS.check(len(self.history.steps) + 1)
        if self.resolved is not None:
            raise ConflictError(f"the case is resolved, as {show(self.resolved)}")
        self._apply(kind, body)
        self.history.add_step(self.id, kind, body)

    def _logged(self, kind: str, id: str | None) -> bool:
        steps = self.history.steps
        return id is not None and any(k == kind and body.id == id for k, body in steps)

    def ask(self, id: str | None) -> Posed:
        """The next question. It stays the same until an answer comes in."""
        question = self.engine.ask(id=id)
        if not self._logged("question", question.id):
            self._step("question", Stepped(question.id, question.action))
        return Posed(**msgspec.structs.asdict(question), why=self.engine.why(question))

    def tell(self, answer: Answer) -> CaseState:
        """Take an answer. An identical repeat does nothing."""
        before = len(self.engine.answers)
        self.engine.tell(answer.id, answer.outcome)
        if len(self.engine.answers) > before:
            self._step("answer", Stepped(answer.id, answer.outcome))
        return self.state()

    def undo(self, id: str | None) -> CaseState:
        """Take back the last answer, once for each id."""
        if not self._logged("undo", id):
            self._step("undo", Stepped(id))
        return self.state()

    def resolve(self, cause: Any) -> CaseState:
        """Take the true cause, and let the project's model learn from it."""
        if self.resolved is not None:
            self.engine.resolve(self.resolved)
        self.engine.resolve(cause)  # On this case's own copy, which checks the cause.
        if self.resolved is None:
            solved = Resolved(cause, list(self.engine.answers.items()))
            self._step("resolve", solved)
            self.turn.job_as(DiagnosisJob).learn(solved)
        return self.state()

    def state(self) -> CaseState:
        """The result so far, with its reasons."""
        engine, tests = self.engine, self.engine.model.problem.tests
        answers = [
            Given(test, tests[tests.place(test)].wording, answer)
            for test, answer in engine.answers.items()
        ]
        return CaseState(
            case=self.id,
            model=self.history.opened.model,
            step_count=len(self.history.steps),
            done=engine.done,
            result=engine.result(),
            answers=answers,
            evidence=engine.evidence(),
            resolved=self.resolved,
        )
