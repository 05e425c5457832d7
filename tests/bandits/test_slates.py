"""Slates are drawn with the stated chances, and are learned from."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import nextbest as nb
from nextbest import bandits
from nextbest.bandits.methods.slate_weights import project
from nextbest.bandits.rankings import draw_ranking, grouped, ranking_at
from nextbest.bandits.slates import draw_set, fill_positions
from nextbest.core.streams import new_stream

RATES, NOTICED = np.array([0.1, 0.8, 0.15, 0.5, 0.05]), np.array([1.0, 0.4])
EXPERTS = [lambda context, actions, slate=slate: slate for slate in ([0, 2], [1, 3], [4, 1])]


def trained(method, ordered, rounds):
    bandit, random = (
        nb.Bandit(range(5), method=method, floor=0.05, seed=0),
        np.random.default_rng(0),
    )
    for _ in range(rounds):
        slate = bandit.ask_slate(size=2, ordered=ordered)
        bandit.tell(slate, random.random(2) < RATES[list(slate.action)] * NOTICED**ordered)
    return bandit


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("method", ["auto", "ucb1", "slate-weights", bandits.SlateWeights(EXPERTS)])
def test_stated_chances_are_true(method, ordered):
    bandit, draws = trained(method, ordered, 30), 1_500
    slates = [bandit.ask_slate(size=2, ordered=ordered) for _ in range(draws)]
    events = Counter((slate.action, slate.probability) for slate in slates)
    for slate in slates:
        assert len(set(slate.action)) == 2
        for place, (item, chance) in enumerate(zip(slate.action, slate.probabilities, strict=True)):
            events[(place * ordered, item, "alone"), chance] += 1
    for (_, chance), seen in events.items():
        assert stats.binomtest(seen, draws, chance).pvalue > 1e-6


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("method", ["auto", "slate-weights", bandits.SlateWeights(EXPERTS)])
def test_finds_the_best_slate(method, ordered):
    bandit = trained(method, ordered, 1_500)
    shown = Counter(bandit.ask_slate(size=2, ordered=ordered).action for _ in range(100))
    assert shown[1, 3] > 50


@given(st.lists(st.floats(0, 1) | st.just(0.0), min_size=2, max_size=7), st.data())
def test_any_weights_decompose_exactly(weights, data):
    weights = np.array([1.0, *weights])
    size = data.draw(st.integers(1, len(weights)))
    for ordered in (True, False):
        chances = fill_positions(weights, weights, size, ordered)
        rebuilt, point, seen = np.zeros_like(chances), 1e-9, set()
        while point < 1 - 1e-8:
            picks, share = (
                ranking_at(chances, point) if ordered else draw_set(chances[0], size, point)
            )
            assert len(set(picks)) == size
            assert share < 1e-8 or tuple(picks) not in seen
            seen.add(tuple(picks))
            rebuilt[np.arange(size) * ordered, picks] += share
            point += max(share, 1e-9)
        assert rebuilt == pytest.approx(chances, abs=1e-6)


@given(st.integers(1, 30), st.integers(0, 2_000), st.sampled_from([0, 1, 30]), st.integers(0, 99))
def test_few_groups_are_ranked_however_many_the_candidates(size, spare, skew, seed):
    weights = np.random.default_rng(seed).random((size, size + spare)) ** skew
    chances = fill_positions(weights, weights[0], size, True)
    group_of, by_group = grouped(chances)
    assert by_group.shape[1] <= 2 * size + 1
    assert by_group.sum(axis=0).max() < 1 + 1e-9
    assert by_group == pytest.approx(chances @ np.eye(by_group.shape[1])[group_of])
    assert len(set(ranking_at(by_group, (seed + 0.5) / 100)[0])) == size


@pytest.mark.parametrize(("size", "count"), [(3, 3), (3, 9), (4, 20)])
def test_rankings_come_with_their_stated_chances(size, count):
    """Of under 120,000 rankings, each fails a side by chance once in a billion times."""
    weights = np.random.default_rng(count).random((size, count)) ** 8
    chances, stream, draws = fill_positions(weights, weights[0], size, True), new_stream(0), 50_000
    drawn = [draw_ranking(chances, stream) for _ in range(draws)]
    rankings = Counter((tuple(picks), chance) for picks, chance in drawn)
    assert len({picks for picks, _ in rankings}) == len(rankings)
    assert all(len(set(picks)) == size for picks, _ in rankings)
    events = [(seen, chance) for (_, chance), seen in rankings.items()]
    for position, shown in enumerate(np.array([picks for picks, _ in drawn]).T):
        events += zip(np.bincount(shown, minlength=count), chances[position], strict=True)
    seen, stated = np.array(events).T
    assert stats.binom.cdf(seen, draws, stated).min() > 1e-9
    assert stats.binom.sf(seen - 1, draws, stated).min() > 1e-9


def test_the_projection_matches_a_solver():
    weights = np.random.default_rng(0).random((2, 4)) * [9, 1, 1, 1]
    solved = optimize.minimize(
        lambda x: special.rel_entr(x, weights.ravel()).sum(),
        np.full(8, 0.25),
        bounds=[(1e-9, 1)] * 8,
        constraints=[
            {"type": "eq", "fun": lambda x: x.reshape(2, 4).sum(axis=1) - 1},
            {"type": "ineq", "fun": lambda x: 1 - x.reshape(2, 4).sum(axis=0)},
        ],
        tol=1e-12,
    )
    assert project(weights).ravel() == pytest.approx(solved.x, abs=1e-4)


def test_rewards_by_name_and_bad_slates():
    bandit = nb.Bandit(["a", "b", "c"])
    slate = bandit.ask_slate(size=2)
    for reward in (1, [1], [1, 2], {"z": 1}):
        with pytest.raises(nb.InputError):
            bandit.tell(slate, reward)
    bandit.tell(slate, {slate.action[1]: 1})
    bandit.tell(slate.id, [0, 1])
    with pytest.raises(nb.InputError, match="only 3 candidates"):
        bandit.ask_slate(size=4)
    with pytest.raises(nb.InputError, match="True or False"):
        bandit.ask_slate(size=2, ordered="no")
