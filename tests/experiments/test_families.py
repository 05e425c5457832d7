"""Costs, thresholds and weights, against plain references and published values."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import nextbest as nb
from nextbest.core.streams import new_stream
from nextbest.experiments import characteristic_time
from nextbest.experiments.iid import costs, families, fws, glr, layout, top_two
from nextbest.experiments.iid.kinf import kinf

FAMILIES = {
    "binary": ({}, lambda r, n: r.random(n) < r.random()),
    "known": ({"outcome_type": "gaussian", "sd": 2}, lambda r, n: r.normal(r.normal(), 2, n)),
    "unknown": ({"outcome_type": "gaussian"}, lambda r, n: r.normal(r.normal(), r.random(), n)),
    "poisson": ({"outcome_type": "poisson"}, lambda r, n: r.poisson(3 * r.random(), n)),
    "exponential": ({"outcome_type": "exponential"}, lambda r, n: r.exponential(r.random(), n)),
    "bounded": ({"outcome_type": "bounded"}, lambda r, n: r.binomial(10, r.random(), n) / 10),
}


def fed(samples, **settings):
    test = nb.Experiment(range(len(samples)), method="uniform", **settings)
    rule, scale, stream = test.rule, test.settings.scale(), new_stream(0)
    for arm, outcomes in enumerate(samples):
        for outcome in outcomes:
            layout.observe(rule.arms, rule.state, stream, arm, scale.inward(float(outcome)))
    return rule.arms, rule.state


def plain_divergence(family, x, mean):
    m = x.mean()
    if family == "bounded":
        stakes = np.linspace(-1 / mean, 1 / (1 - mean), 2001)[:, None] * (1 - 1e-12)
        return np.log(1 - stakes * (x - mean)).mean(axis=1).max()
    return {
        "binary": lambda: special.rel_entr(m, mean) + special.rel_entr(1 - m, 1 - mean),
        "known": lambda: (m - mean) ** 2 / 8,
        "unknown": lambda: 0.5 * math.log1p((m - mean) ** 2 / x.var()),
        "poisson": lambda: special.kl_div(m, mean),
        "exponential": lambda: m / mean - 1 - math.log(m / mean),
    }[family]()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("lower", [False, True])
def test_the_cost_is_the_least_over_a_fine_grid(family, lower):
    settings, sample = FAMILIES[family]
    random = np.random.default_rng(0)
    for case in range(30):
        x, y = (1.0 * sample(random, random.integers(3, 14)) for _ in range(2))
        x, y = sorted((x, y), key=np.mean, reverse=not lower)
        margin = (0.0, 0.1, 0.6)[case % 3]
        high, low = (
            (y, x) if lower else (x, y)
        )  # In the user's units, `high` must fall below `low`.
        start, end = low.mean() - margin, high.mean()
        if family not in ("known", "unknown"):
            start = max(start, 1e-9)
        if family in ("binary", "bounded"):
            start, end = min(start, 1 - margin - 1e-9), min(max(end, 1e-9), 1 - margin - 1e-9)
        plain = min(
            len(high) * plain_divergence(family, high, u)
            + len(low) * plain_divergence(family, low, u + margin)
            for u in np.linspace(start, end, 40 if family == "bounded" else 1500)
        )
        found = costs.cost(*fed([x, y], lower_is_better=lower, **settings), 0, 1, margin)
        assert found == pytest.approx(plain, rel=1e-2 if family == "bounded" else 1e-3, abs=1e-4)


def test_the_lower_of_two_local_minima_is_found():
    arms, state = fed([[0.9, 1.1] * 5, [-0.1, 0.1] * 6], outcome_type="gaussian")
    assert costs.meeting(arms, state, 0, 1, 1.2, 0.0)[0] == pytest.approx(0.0084, abs=1e-4)


def test_kinf_reference_values():
    arms, _ = fed([[0.1, 0.2, 0.4, 0.7], [0, 1, 1]], outcome_type="bounded")
    assert kinf(arms, 0, 0.6)[0] == pytest.approx(0.405465, abs=1e-6)
    assert kinf(arms, 0, 0.2)[0] == pytest.approx(0.313191, abs=1e-6)
    assert kinf(arms, 1, 0.3)[0] == pytest.approx(stats.entropy([2, 1], [3, 7]))


@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_and_posteriors(family):
    settings, sample = FAMILIES[family]
    x = 1.0 * sample(np.random.default_rng(0), 400)
    arms, state = fed([x, x], **settings)
    for side in (-1.0, 1.0):
        end = families.bound(arms, state, 0, 5.0, side)
        assert (end - x.mean()) * side > 0
        assert 400 * plain_divergence(family, x, end) == pytest.approx(5, rel=1e-3)
    stream = new_stream(0)
    draws = [families.posterior(arms, state, 0, stream) for _ in range(2000)]
    assert np.mean(draws) == pytest.approx(x.mean(), abs=0.3 * stats.sem(x))
    assert np.std(draws) == pytest.approx(stats.sem(x), rel=0.15)


TRUTHS = {
    "binary": (0.3, lambda r: r.random() < 0.3),
    "known": (5, lambda r: r.normal(5, 2)),
    "unknown": (1e6, lambda r: r.normal(1e6, 0.01)),
    "poisson": (2, lambda r: r.poisson(2)),
    "exponential": (0.001, lambda r: r.exponential(0.001)),
    "bounded": (0.2, lambda r: r.beta(0.5, 2)),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_evidence_against_a_true_mean_seldom_ever_passes_its_threshold(family):
    (mean, draw), random, stream, passed = (
        TRUTHS[family],
        np.random.default_rng(0),
        new_stream(0),
        0,
    )
    for _ in range(300):
        arms, state = fed([[], []], **FAMILIES[family][0])
        for count in range(1, 150):
            layout.observe(arms, state, stream, 0, float(draw(random)))
            evidence = count * families.divergence(arms, state, 0, float(mean))[0]
            if evidence > glr.arm_threshold(arms, state, 0, math.log(5)):
                passed += 1
                break
    assert passed <= stats.binom.ppf(0.99, 300, 0.2)


def test_the_unknown_variance_threshold_is_where_its_martingale_reaches_the_bar():
    def martingale(x):
        count, squares = x.shape[-1], (x**2).sum(axis=-1)
        ratio = (count + 1) * squares / ((count + 1) * squares - x.sum(axis=-1) ** 2)
        return ratio ** (count / 2) / math.sqrt(count + 1)

    random = np.random.default_rng(0)
    assert martingale(random.normal(0, 7, (200_000, 4))).mean() == pytest.approx(1, abs=0.02)
    x = random.normal(size=30)
    arms, state = fed([x, x], outcome_type="gaussian")
    edge = families.bound(arms, state, 0, glr.arm_threshold(arms, state, 0, math.log(20)), 1.0)
    assert martingale(x - edge) == pytest.approx(20)


def test_regrets_are_those_of_their_mixtures():
    x, rates = np.array([1.0, 4, 2, 2]), np.geomspace(1e-3, 50, 20_000)
    for kind, logs in (
        ("poisson", stats.poisson.logpmf(x[:, None], rates)),
        ("exponential", stats.expon.logpdf(x[:, None], scale=1 / rates)),
    ):
        likely = np.exp(logs.sum(axis=0))
        mixed = np.trapezoid(likely * stats.gamma.pdf(rates, 0.1, scale=1e6), rates)
        regret = glr.regret(*fed([x, x], outcome_type=kind), 0)
        assert regret == pytest.approx(math.log(likely.max() / mixed), rel=1e-4)
    for hits in range(41):  # The bound is on the Beta(1/2, 1/2) mixture.
        fitted = special.xlogy(hits, hits / 40) + special.xlogy(40 - hits, 1 - hits / 40)
        mixed = special.betaln(hits + 0.5, 40.5 - hits) - math.log(math.pi)
        assert fitted - mixed <= glr.regret(*fed([[0] * 40, [0]]), 0)


GAUSSIAN = {"outcome_type": "gaussian", "sd": 1}


@pytest.mark.parametrize(
    ("means", "settings", "time", "weights"),
    [
        ([0.5, 0.45, 0.43, 0.4], {}, 989.7921, [0.41652, 0.39026, 0.13622, 0.05699]),
        ([0.5, 0.45, 0.43, 0.4], {"margin": 0.05}, 279.4349, [0.38782, 0.33053, 0.18214, 0.0995]),
        ([0.3, 0.21, 0.2, 0.19, 0.18], {}, 326.6421, [0.33589, 0.2515, 0.17663, 0.13242, 0.10357]),
        (
            [1, 0.8, 0.5, 0],
            GAUSSIAN | {"margin": 0.1},
            96.9522,
            [0.46094, 0.45592, 0.06544, 0.0177],
        ),
        ([1, 0, 0, 0, 0], GAUSSIAN, 18, [1 / 3] + [1 / 6] * 4),
        (
            [{0: 1, 1: 1}, {0: 11, 1: 9}, {0: 57, 1: 43}, {0: 3, 1: 2}],
            {"outcome_type": "bounded"},
            989.7921,
            None,
        ),
        ([0.5, 0.5, 0.1], {}, math.inf, [0.5, 0.5, 0]),
    ],
)
def test_characteristic_times(means, settings, time, weights):
    found = characteristic_time(means, **settings)
    assert found.time == pytest.approx(time, abs=5e-5)
    assert weights is None or list(found.weights.values()) == pytest.approx(weights, abs=6e-6)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "exponential"])
def test_no_other_weights_do_better(kind):
    means = [3.0, 2.5, 2.0]
    found = characteristic_time(means, outcome_type=kind, margin=0.1)
    arms, state = fed([[mean - 1, mean + 1] for mean in means], outcome_type=kind)

    def worst(logs):
        arms[:, layout.COUNT] = special.softmax(logs)
        return -min(costs.cost(arms, state, 0, arm, 0.1) for arm in (1, 2))

    best = optimize.minimize(worst, [0, 0, -1], method="Nelder-Mead", tol=1e-12)
    assert found.time == pytest.approx(-1 / best.fun, rel=1e-5)


@given(st.integers(1, 5), st.integers(0, 10**6))
def test_the_frank_wolfe_step_solves_its_linear_programme(count, seed):
    lines, own = np.random.default_rng(seed).uniform(0.01, 1, (count, 3)), np.empty(count)
    best = fws.direction(lines, own)
    rows = np.column_stack([np.ones(count), -lines[:, 0], -np.diag(lines[:, 1])])
    limits = [(None, None)] + [(0, None)] * (count + 1)
    goal, total = [-1] + [0] * (count + 1), [[0] + [1] * (count + 1)]
    plain = optimize.linprog(goal, rows, -lines[:, 2], total, [1], limits)
    assert best + own.sum() == pytest.approx(1) and min(best, *own) >= 0
    assert (lines[:, 0] * best + lines[:, 1] * own - lines[:, 2]).min() == pytest.approx(
        -plain.fun, abs=1e-7
    )


@pytest.mark.parametrize("gap", [-3.0, 0.0, 2.0])
def test_expected_improvement(gap):
    plain = stats.norm(gap, 2).expect(lambda x: x, lb=0)
    assert math.exp(top_two.improvement(gap, 2.0)) == pytest.approx(plain)


@given(st.lists(st.sampled_from([0, 1e-9, 0.3, 0.5, 1]), min_size=2, max_size=5), st.booleans())
def test_weights_exist_at_the_ends_of_the_range(means, margin):
    found = characteristic_time(means, margin=0.1 * margin)
    assert found.time > 0 and sum(found.weights.values()) == pytest.approx(1)
