"""Past cases, questioned again by a policy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Codes, Ints
from nextbest.diagnosis.answers import Answer, Test
from nextbest.diagnosis.fitting.columns import NOT_RECORDED, cells
from nextbest.diagnosis.inquiry import Inquiry
from nextbest.diagnosis.policy import Policy
from nextbest.tables import Table


class Column(NamedTuple):
    """What each case answers to one test."""

    places: Codes
    """by case: a position in `answers`"""
    answers: list[Answer]


def answers_of(table: Table, test: Test, recode: bool) -> Column:
    """A table's answers. A value that the test has never met is "don't know"."""
    numeric = bool(test.edges) or (not test.multiple and table.is_numeric(test.name))
    codes, values = cells(table, test.name, numeric)
    if test.edges:  # One number stands for all those in its range.
        ranges = np.searchsorted(test.edges, np.array(values, float), "right")
        _, firsts, kinds = np.unique(ranges, return_index=True, return_inverse=True)
        codes, values = np.append(kinds, -1)[codes], [values[at] for at in firsts]
    found: dict[Answer, int] = {}
    places = []
    for value in (*values, NOT_RECORDED if recode else None):
        answer = None
        with suppress(InputError):
            answer = test.read(value)
        places.append(found.setdefault(answer, len(found)))
    return Column(np.array(places, np.int32)[codes], list(found))


def replay(
    policy: Policy, columns: Sequence[Column], cases: Ints
) -> Iterator[tuple[Inquiry, Ints]]:
    """Every state that the cases pass through, each once, with the cases that reach it."""
    waiting = [(Inquiry(policy, policy.problem.start), cases)]
    while waiting:
        inquiry, here = waiting.pop()
        yield inquiry, here
        if (test := inquiry.next()) >= 0:
            places, answers = columns[test].places[here], columns[test].answers
            for place in sorted(set(places.tolist())):
                waiting.append((inquiry.after(test, answers[place]), here[places == place]))
