"""A policy written out as a tree, for a flowchart or for another program to follow."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from nextbest.core.choice import Report, Status
from nextbest.core.values import number, whole
from nextbest.diagnosis.answers import Answer, Label, spoken
from nextbest.diagnosis.inquiry import Inquiry
from nextbest.diagnosis.limits import TREE_NODES
from nextbest.diagnosis.methods import Method
from nextbest.diagnosis.model import DiagnosisModel
from nextbest.diagnosis.policy import Policy
from nextbest.diagnosis.reports import percent


class Node(Report, frozen=True, kw_only=True):
    """One state of a case. A "running" node with no question is where the tree was cut."""

    parent: int | None
    """a position among the nodes"""
    answer: Any
    """the answer to the parent's question that leads here"""
    chance: float
    """of a case coming here"""
    cost: float
    status: Status
    best: Label
    confidence: float
    test: Any = None
    text: str | None = None


class Tree(Report, frozen=True, kw_only=True):
    """The root is first. Costs are those spent on reaching the leaves."""

    nodes: tuple[Node, ...]
    mean_cost: float
    worst_cost: float
    finished: float
    """the chance that a case ends within the tree"""

    def to_mermaid(self) -> str:
        """A flowchart in Mermaid's language."""
        lines = ["flowchart TD"]
        for at, node in enumerate(self.nodes):
            opening = {"sure": "", "unsure": "unsure: ", "running": "ask on; so far "}[node.status]
            verdict = _inert(f"{opening}{node.best} ({percent(node.confidence)})")
            shape = f'(["{verdict}"])' if node.text is None else f'["{_inert(node.text)}"]'
            edge = f'n{node.parent} -->|"{_inert(spoken(node.answer))}"| ' if at else ""
            lines.append(f"  {edge}n{at}{shape}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.to_mermaid()


def _inert(text: str) -> str:
    """Mermaid reads quotes, markup and Markdown in a label, but not as numbered entities."""
    return re.sub(r"[^\w .,?!'()/+=-]|_", lambda match: f"#{ord(match[0])};", text) or " "


def branches(inquiry: Inquiry, at: int) -> list[tuple[Answer, float]]:
    """A test's possible answers and their chances. A multiple choice gives none or one option."""
    tests = inquiry.policy.problem.tests
    if not tests[at].multiple:
        chances = inquiry.belief.predicted(tests.parts(at)[0]).tolist()
        return [((option,), chance) for option, chance in enumerate(chances) if chance > 0]
    answers: list[Answer] = [(), *((option,) for option in range(len(tests[at].options)))]
    ends = [(answer, inquiry.after(at, answer)) for answer in answers]
    start = inquiry.belief.log_mass
    return [
        (a, float(np.exp(end.belief.log_mass - start))) for a, end in ends if not end.impossible
    ]


def grow(policy: Policy, choose: Callable[[Inquiry], int], depth: int, least: float) -> Tree:
    """The tree of a rule for choosing tests, cut at a depth and below a chance."""
    problem = policy.problem
    nodes: list[Node] = []
    waiting: list[tuple[Inquiry, int | None, Any, float]]
    waiting = [(Inquiry(policy, problem.start), None, None, 1.0)]
    while waiting:
        inquiry, parent, answer, chance = waiting.pop()
        at, best = choose(inquiry), inquiry.best()
        node = Node(
            parent=parent,
            answer=answer,
            chance=chance,
            cost=inquiry.spent,
            status="running" if at >= 0 else "sure" if inquiry.sure() else "unsure",
            best=problem.regions.names[best],
            confidence=inquiry.confidence(best),
        )
        if at >= 0 and len(inquiry.answers) < depth and chance >= least:
            test = problem.tests[at]
            node = msgspec.structs.replace(node, test=test.name, text=test.wording)
            for given, share in reversed(branches(inquiry, at)):
                waiting.append(
                    (inquiry.after(at, given), len(nodes), test.value(given), chance * share)
                )
        nodes.append(node)
        TREE_NODES.check(len(nodes) + len(waiting))
    leaves = [node for node in nodes if node.text is None]
    return Tree(
        nodes=tuple(nodes),
        mean_cost=sum(n.chance * n.cost for n in leaves) / sum(n.chance for n in leaves),
        worst_cost=max(node.cost for node in leaves),
        finished=min(1.0, sum(node.chance for node in leaves if node.status != "running")),
    )


def policy_tree(
    model: DiagnosisModel,
    method: str | Method = "auto",
    target_confidence: float = 0.95,
    budget: float | None = None,
    *,
    depth: int = 12,
    least_chance: float = 0.01,
) -> Tree:
    """What a `Diagnosis` with these settings would ask, for every run of answers.

    Branches stop after `depth` questions, and where fewer than `least_chance` of cases go.
    """
    policy = Policy.read(model.problem, method, target_confidence, budget)
    least = number("least_chance", least_chance, 0, 1)
    return grow(policy, Inquiry.next, whole("depth", depth), least)
