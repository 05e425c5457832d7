"""What a case hands back: questions, results and reasons."""

import math
from typing import Any

import numpy as np

from nextbest.core.choice import Choice, Report, Result
from nextbest.diagnosis.answers import Label, spoken
from nextbest.diagnosis.inquiry import Inquiry
from nextbest.diagnosis.methods.enumeration import NoiseFree, hypotheses
from nextbest.diagnosis.policy import Reason

RANKED = 10
_REASONS = {
    "budget": "the budget is spent",
    "no useful test": "more questions would not help",
    "no cause fits": "the answers fit no known cause",
}


def percent(chance: float) -> str:
    """A chance, never rounded up to certainty."""
    return f"{min(chance, 0.999):.1%}" if 0.99 < chance < 1 else f"{chance:.0%}"


class Question(Choice, frozen=True, gc=False):
    """`action` is the test's name."""

    text: str
    options: tuple[Label, ...]
    cost: float
    multiple: bool
    """whether the answer is a list of any of the options"""
    numeric: bool
    """whether any number will do as well as an option"""


class Alternative(Report, frozen=True, kw_only=True):
    """A decision, and the chance that it is right."""

    name: Label
    probability: float


class DiagnosisResult(Result, frozen=True, kw_only=True):
    """`confidence` is the chance that `best` is right."""

    confidence: float
    alternatives: tuple[Alternative, ...]
    """the ten likeliest decisions, from the top"""
    shortlist: tuple[Label, ...]
    """the fewest of those that reach the target together; if several can be right, all likely"""
    reason: Reason | None
    """why the case is over"""
    questions: int
    cost: float
    coverage: float | None = None
    """the probability that enumerated hypotheses cover, if the method uses them"""

    def __str__(self) -> str:
        lead = f"{self.best} ({percent(self.confidence)})"
        spent = f"{self.questions} question{'s' * (self.questions != 1)}"
        spent += "" if self.cost == self.questions else f" at a cost of {self.cost:g}"
        if self.status == "running":
            return f"Leading after {spent}: {lead}"
        others = [
            each for each in self.alternatives if each.name in set(self.shortlist) - {self.best}
        ]
        more = ", ".join(f"{each.name} ({percent(each.probability)})" for each in others)
        if self.status == "sure":
            return f"Sure after {spent}: {lead}" + (f"\nAlso likely: {more}" if more else "")
        text = f"Unsure after {spent}, as {_REASONS[self.reason or '']}.\nBest guess: {lead}"
        return text + (f"\nAlso possible: {more}" if more else "")


def ranking(inquiry: Inquiry, count: int) -> list[Alternative]:
    """The likeliest decisions, with the doubt that calibration leaves shared among the others."""
    problem, chances = inquiry.policy.problem, inquiry.belief.chances
    order = np.argsort(-chances, kind="stable")[:count].tolist()
    top, scale = inquiry.confidence(order[0]), inquiry.fit()
    if problem.calibration:
        rest = np.delete(chances, order[0]).sum()
        scale = (scale - top) / max(rest, 1e-300)
    shares = [top, *(min(top, float(chances[at] * scale)) for at in order[1:])]
    return [
        Alternative(name=problem.regions.names[at], probability=share)
        for at, share in zip(order, shares, strict=True)
        if chances[at] > 0
    ]


def result_of(inquiry: Inquiry) -> DiagnosisResult:
    """Where an inquiry stands."""
    policy, best, ranked = inquiry.policy, inquiry.best(), ranking(inquiry, RANKED)
    problem, shares = policy.problem, np.array([each.probability for each in ranked])
    count = int(np.searchsorted(shares.cumsum(), policy.target * inquiry.fit() - 1e-9)) + 1
    if problem.regions.overlap or problem.source.several_faults:
        count = int((shares >= (policy.target - 1e-9 if inquiry.sure() else shares[0] / 2)).sum())
    coverage = None
    if isinstance(method := policy.method, NoiseFree):
        view = next(inquiry.belief.views(whole=True))
        coverage = 1 if view.table.noise_free else hypotheses(view, method.coverage, method.size)[1]
    return DiagnosisResult(
        status=inquiry.status(),
        best=problem.regions.names[best],
        confidence=inquiry.confidence(best),
        alternatives=tuple(ranked),
        shortlist=tuple(each.name for each in ranked[: count if inquiry.fit() else RANKED]),
        reason=inquiry.reason(),
        questions=len(inquiry.paid),
        cost=inquiry.spent,
        coverage=coverage,
    )


class Prospect(Report, frozen=True, kw_only=True):
    """Where one answer would lead."""

    answer: Label
    chance: float
    leader: Label
    confidence: float


class Why(Report, frozen=True, kw_only=True):
    """Why a question is worth asking."""

    test: Any
    text: str
    bits: float
    """what it is expected to tell about the decision"""
    cost: float
    prospects: tuple[Prospect, ...]
    unlocks: tuple[Any, ...]
    """the tests that wait for its answer"""

    def __str__(self) -> str:
        lines = [f"{self.text}: {self.bits:.2f} bits expected, at a cost of {self.cost:g}"]
        lines += [
            f"  {spoken(p.answer)} ({percent(p.chance)} likely) would point to {p.leader} "
            f"({percent(p.confidence)})"
            for p in self.prospects
        ]
        if self.unlocks:
            lines.append(f"  it may unlock {', '.join(map(str, self.unlocks))}")
        return "\n".join(lines)


def why(inquiry: Inquiry, at: int) -> Why:
    """The reasons for an unanswered test. A multiple choice shows each option chosen alone."""
    problem, belief = inquiry.policy.problem, inquiry.belief
    tests, test, prospects = problem.tests, problem.tests[at], []
    chances = [belief.predicted(part) for part in tests.parts(at)]
    likely = np.array(chances)[:, 1] if test.multiple else chances[0]
    for option in np.argsort(-likely, kind="stable")[: min(RANKED, np.count_nonzero(likely))]:
        then = inquiry.after(at, (int(option),))
        prospects.append(
            Prospect(
                answer=test.options[option],
                chance=float(likely[option]),
                leader=problem.regions.names[then.best()],
                confidence=then.confidence(then.best()),
            )
        )
    return Why(
        test=test.name,
        text=test.wording,
        bits=float(tests.by_test(belief.source.information(belief)[0])[at]) / math.log(2),
        cost=float(inquiry.offer().prices[at]),
        prospects=tuple(prospects),
        unlocks=tuple(tests[e].name for e in tests.dependent if at in dict(tests[e].requires)),
    )


class Clue(Report, frozen=True, kw_only=True):
    """One answer, and the factor by which it moved a decision's odds when it was given."""

    test: Any
    text: str
    answer: Any
    factor: float


class Evidence(Report, frozen=True, kw_only=True):
    """The answers for and against one decision, the strongest first."""

    name: Label
    probability: float
    supporting: tuple[Clue, ...]
    against: tuple[Clue, ...]

    def __str__(self) -> str:
        lines = [f"{self.name} ({percent(self.probability)})"]
        for side, clues in (("for", self.supporting), ("against", self.against)):
            for clue in clues:
                times = max(clue.factor, 1 / clue.factor)
                size = "decisive" if times > 1e4 else f"{times:,.1f}x"
                lines.append(f"  {side} ({size}): {clue.text} -> {spoken(clue.answer)}")
        return "\n".join(lines)


def evidence(history: list[Inquiry], count: int) -> list[Evidence]:
    """The evidence on the leading decisions, from an inquiry's states in order."""
    problem, last, found = history[0].policy.problem, history[-1], []
    for leader in ranking(last, count):
        decision = problem.regions.lookup.index(leader.name)
        chances = np.array([each.belief.chances[decision] for each in history]).clip(
            1e-15, 1 - 1e-15
        )
        odds, clues = chances / (1 - chances), []
        for (at, answer), factor in zip(last.answers.items(), odds[1:] / odds[:-1], strict=True):
            test = problem.tests[at]
            said = test.value(answer)
            clues.append(Clue(test=test.name, text=test.wording, answer=said, factor=float(factor)))
        clues.sort(key=lambda clue: -abs(math.log(clue.factor)))
        found.append(
            Evidence(
                name=leader.name,
                probability=leader.probability,
                supporting=tuple(clue for clue in clues if clue.factor > 1.05),
                against=tuple(clue for clue in clues if clue.factor < 1 / 1.05),
            )
        )
    return found
