"""A model's tests: what they cost, and which depend on which.

Likelihoods know only *parts*, each with one outcome. A test is one part, unless it is a multiple
choice, which has a yes-or-no part for each option.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from nextbest.core.errors import InputError, listing, show
from nextbest.core.kernels import Floats, Ints
from nextbest.core.values import number
from nextbest.diagnosis.answers import Answer, Names, Test
from nextbest.diagnosis.limits import OPTIONS


class Questionnaire(Sequence[Test]):
    """Tests that are listed one by one."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self.tests = tuple(tests)
        for test in self.tests:
            _check(test, self.tests)
        self._names = Names("test", (test.name for test in tests))
        self.costs: Floats = np.array([test.cost for test in tests], float)
        self.answered: Floats | float = np.array([test.answered for test in tests], float)
        self.shared = [at for at, test in enumerate(tests) if test.group is not None]
        self.dependent = _children_first(self.tests)
        self.first_part: Ints | None = None
        if any(test.multiple for test in tests):
            sizes = [len(test.options) if test.multiple else 1 for test in tests]
            self.first_part = np.cumsum([0, *sizes[:-1]])

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, at: int) -> Test:  # type: ignore[override]
        return self.tests[at]

    def place(self, name: object) -> int:
        """The position of the test with this name."""
        return self._names.index(name)

    @cached_property
    def offsets(self) -> Ints:
        """Where each part's outcomes start among all outcomes."""
        sizes = [[2] * len(t.options) if t.multiple else [len(t.options)] for t in self.tests]
        return np.cumsum([0, *(size for each in sizes for size in each)])

    def parts(self, at: int) -> range:
        """A test's parts."""
        if self.first_part is None:
            return range(at, at + 1)
        start, test = int(self.first_part[at]), self[at]
        return range(start, start + (len(test.options) if test.multiple else 1))

    def outcomes(self, at: int, answer: Answer) -> list[tuple[int, int]]:
        """An answer as (part, outcome) pairs."""
        if answer is None:
            return []
        parts = self.parts(at)
        if self.first_part is not None and self[at].multiple:
            return [(part, int(option in answer)) for option, part in enumerate(parts)]
        return [(parts[0], answer[0])]

    def by_test(self, gains: Floats) -> Floats:
        """Each test's gain from those of its parts.

        A multiple choice's options tell partly the same, so theirs add as a root sum of squares.
        """
        if self.first_part is None:
            return gains
        return np.sqrt(np.add.reduceat(np.square(np.maximum(gains, 0)), self.first_part))

    def prices(self, paid: Collection[int]) -> Floats:
        """What each test costs once these have been paid for."""
        if not self.shared:
            return self.costs
        prices, ready = self.costs.copy(), {self[at].group for at in paid}
        for at in self.shared:
            if self[at].group in ready:
                prices[at] = self[at].shared_cost
        return prices

    def waits_for(self, at: int, answers: Mapping[int, Answer]) -> list[int] | None:
        """The unanswered tests that this one depends on, or None if an answer rules it out."""
        waiting = []
        for earlier, options in self[at].requires:
            if earlier not in answers:
                waiting.append(earlier)
            elif set(options).isdisjoint(answers[earlier] or ()):
                return None
        return waiting


def _check(test: Test, tests: Sequence[Test]) -> None:
    where = f"test {show(test.name)}"
    OPTIONS.check(len(test.options), where)
    number(f"the cost of {where}", test.cost, 0, 1e15)
    number(f"the shared cost of {where}", test.shared_cost, 0, test.cost)
    number(f"the share that answer {where}", test.answered, 0, 1)
    if not test.options or len(test.edges) >= len(test.options):
        raise InputError(f"{where} has too few answers")
    for earlier, options in test.requires:
        if not (
            0 <= earlier < len(tests) and set(options) <= set(range(len(tests[earlier].options)))
        ):
            raise InputError(f"{where} depends on a test or an answer that does not exist")


def _children_first(tests: Sequence[Test]) -> list[int]:
    """The tests that depend on others, each before those it depends on."""
    graph = {at: [e for e, _ in test.requires] for at, test in enumerate(tests) if test.requires}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = listing(tests[at].name for at in error.args[1])
        raise InputError(f"questions depend on each other in a cycle: {cycle}") from None
    return [at for at in reversed(order) if at in graph]


class Generated(Questionnaire):
    """Tests too many to list, which a subclass makes on demand."""

    def __init__(self, count: int, costs: Floats | None = None) -> None:
        super().__init__(())
        self.answered = 1.0
        self.costs = np.broadcast_to(1.0, count) if costs is None else costs

    def __getitem__(self, at: int) -> Test:  # type: ignore[override]
        return self.make(range(len(self))[at])

    @abstractmethod
    def make(self, at: int) -> Test:
        """The test at a position."""
