"""The greedy bounds and the adaptivity gap (Chen, chapter 6), against optima by brute force."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from nextbest.greedy import Greedy, Scenarios

SHARE = 1 - 1 / math.e
SEEDS = range(12)


def covered(observed):
    return len(set().union(*observed.values()))


def independent_cover(seed, items=5, elements=6):
    """Each item covers one of two random sets, whatever the others do."""
    generator = np.random.default_rng(seed)
    sets = [
        [tuple(np.flatnonzero(generator.random(elements) < 0.35).tolist()) for _ in range(2)]
        for _ in range(items)
    ]
    return Scenarios(covered, [dict(enumerate(each)) for each in product(*sets)])


def version_space(seed, items=7, hypotheses=8):
    """The hypotheses ruled out. Outcomes depend on each other."""
    codes = np.random.default_rng(seed).choice(2**items, hypotheses, replace=False)
    worlds = [{item: int(code >> item & 1) for item in range(items)} for code in codes]
    return Scenarios(lambda seen: sum(not seen.items() <= w.items() for w in worlds), worlds)


def split(problem, worlds, items):
    parts = {}
    for world in worlds:
        parts.setdefault(tuple(problem.scenarios[world][i] for i in items), []).append(world)
    return [tuple(part) for part in parts.values()]


def worth(problem, worlds, items):
    return np.mean([problem.value({i: problem.scenarios[w][i] for i in items}) for w in worlds])


def best_value(problem, budget, size):
    """The optimal expected value of a policy that picks `size` items at a time."""

    @cache
    def solve(worlds, taken):
        if len(taken) >= budget:
            return worth(problem, worlds, taken)
        return max(
            sum(len(p) * solve(p, taken | set(batch)) for p in split(problem, worlds, batch))
            for batch in combinations(set(problem.items) - taken, size)
        ) / len(worlds)

    return solve(tuple(range(len(problem.scenarios))), frozenset())


def least_cost(problem, quota, size, worst):
    """The optimal expected or worst cost of reaching the quota, in whole batches."""

    @cache
    def solve(worlds, taken):
        if worth(problem, worlds, taken) >= quota:
            return 0
        rest, options = set(problem.items) - taken, []
        for batch in combinations(rest, min(size, len(rest))):
            parts = split(problem, worlds, batch)
            costs = [solve(part, taken | set(batch)) for part in parts]
            options.append(max(costs) if worst else np.average(costs, weights=[*map(len, parts)]))
        return size + min(options)

    return solve(tuple(range(len(problem.scenarios))), frozenset())


def play(problem, size, **options):
    """The value and the number of batches in every scenario."""
    found = []
    for world in problem.scenarios:
        job, batches = Greedy(problem, **options), 0
        while batch := job.ask_batch(size):
            batches += 1
            for choice in batch:
                job.tell(choice, world[choice.action])
        found.append((job.result().value, batches))
    return np.array(found).T


@pytest.mark.parametrize("make", [independent_cover, version_space])
@pytest.mark.parametrize("seed", SEEDS)
def test_greedy_gets_its_share_of_the_optimum(make, seed):
    problem = make(seed)
    for size, optimum in ((1, best_value(problem, 3, 1)), (None, best_value(problem, 3, 3))):
        assert SHARE * optimum <= play(problem, size, budget=3)[0].mean() <= optimum + 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gap_under_independent_outcomes(seed):
    """Theorem 6.4 and corollary 6.5."""
    problem = independent_cover(seed)
    adaptive = best_value(problem, 3, 1)
    assert 1 - 1e-9 <= adaptive / best_value(problem, 3, 3) < 1 / SHARE
    assert play(problem, None, budget=3)[0].mean() > SHARE**2 * adaptive


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gap_under_dependent_outcomes(seed):
    """Theorems 6.6 and 6.7."""
    problem = version_space(seed, items=6, hypotheses=12)
    assert best_value(problem, 2, 1) / best_value(problem, 2, 2) <= 1 / SHARE
    assert best_value(problem, 4, 1) / best_value(problem, 4, 4) <= math.e * 4**0.662


def test_a_gap_that_is_known_exactly():
    # Each of four items covers its own of two elements with chance 1/2. A fixed pair is worth 1.
    # Of three picks, a fixed set is worth 3/4 + 1/2; moving on after a success is worth 11/8.
    problem = Scenarios(
        covered,
        [{i: (i // 2,) * hit for i, hit in enumerate(w)} for w in product((0, 1), repeat=4)],
    )
    assert (best_value(problem, 3, 3), best_value(problem, 3, 1)) == (1.25, 1.375)
    assert [play(problem, size, budget=3)[0].mean() for size in (None, 1)] == [1.25, 1.375]


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("seed", SEEDS)
def test_batches_reach_a_quota_within_their_bound(seed, size):
    """Theorem 6.8. Its factor is loose at this size, so one spare batch is the bound too."""
    problem, quota = version_space(seed), 7
    values, batches = play(problem, size, quota=quota)
    mean, worst = (least_cost(problem, quota, size, worst) for worst in (False, True))
    assert (values == quota).all()
    assert (
        mean - 1e-9 <= size * batches.mean() <= min(mean + size, mean * (math.log(7) + 1) / SHARE)
    )
    assert worst <= size * batches.max() <= worst * (math.log(quota * 8) + 1) / SHARE


@pytest.mark.parametrize("seed", range(40))
def test_a_plan_with_costs_gets_half_its_share(seed):
    generator = np.random.default_rng(seed)
    costs = 10 ** generator.uniform(-2, 0, 6)
    worths = costs * generator.uniform(1, 1.2, 6) / costs**0.1
    problem = Scenarios(lambda seen: sum(seen.values()), [dict(enumerate(worths))])
    budget = costs.max()
    subsets = map(np.array, product((False, True), repeat=6))
    optimum = max(worths[each].sum() for each in subsets if costs[each].sum() <= budget)
    plan = [choice.action for choice in Greedy(problem, costs=costs, budget=budget).ask_batch()]
    assert costs[plan].sum() <= budget * (1 + 1e-9)
    assert worths[plan].sum() >= SHARE / 2 * optimum
