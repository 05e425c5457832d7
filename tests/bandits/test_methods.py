"""Every method keeps the loop's promises, learns, and follows its formula."""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import nextbest as nb
from nextbest import bandits
from nextbest.bandits.methods.squarecb import inverse_gaps
from nextbest.bandits.methods.thompson import chances_of_best
from nextbest.bandits.methods.ucb import divergence_bounds, hoeffding_bounds
from nextbest.bandits.packing import pack

WITHOUT_CONTEXT = ["epsilon-first", "epsilon-greedy", "ucb1", "kl-ucb", "thompson", "exp3", "exp3p"]
EXPERTS = [lambda context, actions: "a", lambda context, actions: {"b": 1, "c": 3}]


class Leaning:
    def __init__(self):
        self.earned = np.ones(3)

    def probabilities(self, context, actions):
        return self.earned

    def learn(self, context, actions, action, probability, reward):
        self.earned[list(actions).index(action)] += reward

    def state(self):
        return {"earned": self.earned}

    def restore(self, arrays):
        self.earned = arrays["earned"]


@pytest.mark.parametrize(
    "method",
    [
        *bandits.METHODS,
        Leaning(),
        bandits.EXP4P(EXPERTS),
        bandits.LinUCB(shared=True),
        bandits.LogisticThompson(shared=True),
        bandits.SquareCB(DecisionTreeRegressor(max_features=1), shared=True),
        bandits.SlateWeights([lambda context, actions: ["a"], lambda context, actions: ["c"]]),
    ],
    ids=lambda method: method if isinstance(method, str) else type(method).__name__,
)
def test_the_battery(method):
    bandits.check(method)


@pytest.mark.parametrize("method", ["auto", *WITHOUT_CONTEXT, "slate-weights"])
def test_finds_the_best_arm(method):
    bandit, random = nb.Bandit(range(3), method=method, seed=0), np.random.default_rng(0)
    for point in random.random(4_000):
        choice = bandit.ask()
        bandit.tell(choice, point < (0.2, 0.7, 0.3)[choice.action])
    assert bandit.result().best == 1
    assert bandit.probabilities()[1] > 0.7
    assert min(bandit.probabilities().values()) > 0


@pytest.mark.parametrize(
    "method",
    [
        *(name for name in bandits.METHODS if name not in (*WITHOUT_CONTEXT, "slate-weights")),
        bandits.LinearThompson(shared=True),
        bandits.SquareCB(LogisticRegression()),
    ],
    ids=lambda method: method if isinstance(method, str) else type(method).__name__,
)
def test_uses_the_context(method):
    bandit, random = nb.Bandit(range(3), method=method, seed=0), np.random.default_rng(0)
    groups = random.integers(3, size=1_500)
    contexts = (np.eye(3)[groups] + random.normal(size=(1_500, 3)) / 10) * [1e6, 1, 1e-6]
    for context, group in zip(contexts, groups, strict=True):
        choice = bandit.ask(context)
        bandit.tell(choice, choice.action == group)
    assert bandit.result().mean_reward > 0.55
    assert np.mean(bandit.predict(contexts[:200]) == groups[:200]) > 0.9


def test_upper_bounds():
    shown, earned = np.array([40.0, 0.0]), np.array([6.0, 0.0])
    assert hoeffding_bounds(shown, earned, 100.0) == pytest.approx([0.62985, np.inf], abs=1e-5)
    exact = optimize.brentq(
        lambda q: 40 * stats.entropy([0.15, 0.85], [q, 1 - q]) - math.log(100), 0.15, 0.99
    )
    assert divergence_bounds(shown, earned, 100.0)[0] == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize(
    ("shown", "earned"), [([0, 3, 10], [0, 1, 7]), ([90_000, 4_000, 20], [2_700, 112, 0])]
)
def test_thompson_matches_sampling(shown, earned):
    shown, earned, random = (
        np.array(shown, float),
        np.array(earned, float),
        np.random.default_rng(0),
    )
    draws = random.beta(earned + 1, shown - earned + 1, (200_000, 3))
    sampled = np.bincount(draws.argmax(axis=1)) / len(draws)
    assert bandits.Thompson().weigh(shown, earned) == pytest.approx(sampled, abs=0.015)


def test_gaussian_chances_and_inverse_gaps():
    chances = chances_of_best(np.array([0.0, 1.0]), np.array([0.6, 0.8]), np.empty(0), np.empty(0))
    assert chances[1] == pytest.approx(stats.norm.cdf(1), abs=0.005)
    assert inverse_gaps(np.array([0.5, 0.2, 0.4]), 10) == pytest.approx([7 / 12, 1 / 6, 1 / 4])


def test_exp3_follows_its_update():
    bandit = nb.Bandit(range(3), method=bandits.EXP3(horizon=200), floor=0, seed=0)
    weights, mixing = np.ones(3), math.sqrt(3 * math.log(3) / ((math.e - 1) * 200))
    for _ in range(200):
        choice, chances = bandit.ask(), (1 - mixing) * weights / weights.sum() + mixing / 3
        assert choice.probability == pytest.approx(chances[choice.action])
        bandit.tell(choice, choice.action / 2)
        weights[choice.action] *= math.exp(mixing / 3 * choice.action / 2 / choice.probability)


@pytest.mark.parametrize("kind", [bandits.EXP4, bandits.EXP4P])
def test_the_implicit_class_equals_its_explicit_experts(kind):
    implicit = nb.Bandit(range(4), method=kind(clusters=3, horizon=300), floor=0, seed=0)
    experts = [
        lambda shares, actions, items=items: np.bincount(items, shares, 4)
        for items in itertools.product(range(4), repeat=3)
    ]
    explicit = nb.Bandit(range(4), method=kind(experts, horizon=300), floor=0, seed=0)
    for context in np.random.default_rng(0).normal(size=(100, 2)):
        shares = implicit.learner.method.memberships(context)
        choices = implicit.ask(context), explicit.ask(shares)
        assert choices[0].probability == pytest.approx(choices[1].probability, abs=1e-12)
        for bandit, choice in zip((implicit, explicit), choices, strict=True):
            bandit.tell(choice, choice.action == (context[0] > 0))


def test_exp4p_follows_the_published_update():
    bandit = nb.Bandit(list("abc"), method=bandits.EXP4P(EXPERTS, horizon=100), floor=0, seed=0)
    advice, weights = np.array([[1, 0, 0], [0, 0.25, 0.75]]), np.ones(2)
    least, bonus = math.sqrt(math.log(2) / 300), math.sqrt(math.log(2 / 0.05) / 300)
    for _ in range(100):
        chances = (1 - 3 * least) * weights @ advice / weights.sum() + least
        choice = bandit.ask()
        pick = "abc".index(choice.action)
        assert choice.probability == pytest.approx(chances[pick])
        bandit.tell(choice, pick / 2)
        gains = advice[:, pick] * pick / 2 / chances[pick] + bonus * (advice / chances).sum(axis=1)
        weights *= np.exp(least / 2 * gains)


@pytest.mark.parametrize("method", ["exp3", "exp3p", "exp4", "exp4p", bandits.EXP4P(EXPERTS)])
def test_weights_never_overflow(method):
    bandit = nb.Bandit(list("abc"), method=method)
    bandit.fit([None] * 50, ["a"] * 50, [1] * 50, [1e-100] * 50)
    assert sum(bandit.probabilities().values()) == pytest.approx(1)
    assert nb.Bandit.from_bytes(bandit.to_bytes(), method=method).predict([None]) == ["a"]


def test_linucb_is_ridge_regression():
    bandit, random = nb.Bandit(["a"], method=bandits.LinUCB(prior=2.0)), np.random.default_rng(0)
    method, rows, rewards = bandit.learner.method, [], random.random(80)
    for context, reward in zip(random.normal(size=(80, 3)), rewards, strict=True):
        bandit.tell(bandit.ask(context), reward)
        rows.append(method._vectors.of(request := pack(context, ["a"]))[0])
    rows = np.array(rows)
    covariance = np.linalg.inv(rows.T @ rows + np.eye(4) / 2)
    mean, spread, _ = method._predict(request)
    assert mean[0] == pytest.approx(rows[-1] @ covariance @ rows.T @ rewards)
    assert spread[0] == pytest.approx(0.3 * math.sqrt(rows[-1] @ covariance @ rows[-1]))


def test_a_bad_method_is_named():
    with pytest.raises(nb.InputError, match="did you mean 'exp4p'"):
        nb.Bandit(["a"], method="exp4.p")
    with pytest.raises(nb.InputError, match="unknown action from expert 0"):
        nb.Bandit(["x"], method=bandits.EXP4(EXPERTS)).ask()
    with pytest.raises(nb.InputError, match="pass method= again"):
        nb.Bandit.from_bytes(nb.Bandit(["a"], method=Leaning()).to_bytes())
