"""The policy of least expected cost, by searching every state. For small problems only."""

import math
from collections.abc import Hashable

import numpy as np

from nextbest.core.errors import InputError
from nextbest.diagnosis.inquiry import Inquiry
from nextbest.diagnosis.limits import OPTIMAL_STATES, OPTIMAL_TESTS
from nextbest.diagnosis.model import DiagnosisModel
from nextbest.diagnosis.policy import Policy
from nextbest.diagnosis.sources.tabulated import Tabulated
from nextbest.diagnosis.tree import Tree, branches, grow


def optimal_tree(model: DiagnosisModel, target_confidence: float = 1.0) -> Tree:
    """The cheapest way, on average, to test until a decision is sure or no test says anything."""
    policy, tests = Policy.read(model.problem, "auto", target_confidence), model.problem.tests
    OPTIMAL_TESTS.check(len(tests))
    if tests.first_part is not None:
        raise InputError("the optimal policy cannot be found with multiple-choice questions")
    source = model.problem.source
    # Without noise, only the causes that are left matter, and not which answers left them.
    plain = isinstance(source, Tabulated) and source.table.noise_free and not tests.dependent
    solved: dict[Hashable, tuple[float, int]] = {}

    def solve(inquiry: Inquiry) -> tuple[float, int]:
        prices = tests.prices(inquiry.paid)
        state: Hashable = frozenset(inquiry.answers.items())
        if plain:
            state = (np.packbits(inquiry.belief.weights > 0).tobytes(), prices.tobytes())
        if state not in solved:
            OPTIMAL_STATES.check(len(solved) + 1)
            best = (math.inf, -1)
            for at in range(0 if inquiry.sure() else len(tests)):
                if at in inquiry.answers or tests.waits_for(at, inquiry.answers) != []:
                    continue
                cost, outcomes = float(prices[at]), branches(inquiry, at)
                if len(outcomes) > 1 or tests.dependent:
                    for answer, chance in outcomes:
                        if cost < best[0]:
                            cost += chance * solve(inquiry.after(at, answer))[0]
                    best = min(best, (cost, at))
            solved[state] = best if best[1] >= 0 else (0.0, -1)
        return solved[state]

    return grow(policy, lambda inquiry: solve(inquiry)[1], len(tests), 0)
