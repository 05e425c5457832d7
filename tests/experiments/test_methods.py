"""Every method, through the public interfaces."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

import nextbest as nb
from nextbest.experiments import (
    METHODS,
    EbTc,
    GoodArm,
    LinearTopTwo,
    Oracle,
    PrivateTopTwo,
    TopTwo,
    characteristic_time,
    check,
)
from nextbest.experiments.iid import private
from nextbest.simulation.experiment import simulate

GAUSSIAN = {"outcome_type": "gaussian", "sd": 1}
FEATURES = [[1, 0], [0, 1], [1, 1]]
SAMPLERS = [name for name in METHODS if name not in ("drift-safe", "even-split", "adap-tt")]
WORLDS = {
    "binary": ([0.3, 0.6, 0.4], {}),
    "known": ([0, 1, 0.3], GAUSSIAN),
    "unknown": ([100, 101, 100.3], {"outcome_type": "gaussian"}),
    "poisson": ([2, 4, 2.5], {"outcome_type": "poisson"}),
    "exponential": ([20, 60, 30], {"outcome_type": "exponential"}),
    "bounded": (
        [[1, 2, 3], [3, 4, 5], [1, 4]],
        {"outcome_type": "bounded", "outcome_range": (1, 5)},
    ),
}


class Greedy:
    def shares(self, standings):
        return 0.1 + (standings.scores == standings.scores.max())


@pytest.mark.parametrize("method", [*METHODS, Greedy(), GoodArm(0.5), Oracle([1, 2, 1])])
def test_the_battery(method):
    check(method)


def test_the_battery_on_other_outcomes():
    check(LinearTopTwo(FEATURES), **GAUSSIAN)
    check("t3c", outcome_type="bounded")
    check("auto", outcome_type="revenue", cap=5)


def test_a_users_allocation_keeps_the_guarantee_and_is_needed_to_load(tmp_path):
    played = simulate([0.3, 0.5], method=Greedy(), runs=10, period=200)
    assert (played.sure, played.wrong) == (1, 0) and played.arms[0].traffic > 0.7
    nb.Experiment([0, 1], method=Greedy()).save(tmp_path / "own.nb")
    with pytest.raises(nb.InputError, match="your own method"):
        nb.load(tmp_path / "own.nb")


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("method", [*SAMPLERS, "oracle"])
def test_each_method_finds_the_best_in_each_family(method, world):
    truth, settings = WORLDS[world]
    for lower in (False, True):
        played = simulate(
            truth, method=method, lower_is_better=lower, runs=4, budget=40_000, **settings
        )
        assert played.wrong == 0 and played.sure >= 0.75
        assert played.arms[0].arm == (not lower) and played.arms[0].chosen >= 0.75


def test_all_parts_of_top_two_combine():
    parts = (
        ("eb", "ucb", "ts", "ei"),
        ("tc", "tci", "rs", "ei"),
        (0.5, "ids"),
        ("random", "pair", "leader"),
    )
    for chosen in itertools.product(*parts):
        played = simulate([0, 1, 0.3], method=TopTwo(*chosen), margin=0.2, runs=3, **GAUSSIAN)
        assert (played.sure, played.wrong) == (1, 0) and played.mean_visitors < 1500, chosen


@pytest.mark.parametrize("world", WORLDS)
def test_proven_thresholds_hold_with_a_rival_just_beyond_the_margin(world):
    truth, settings = WORLDS[world]
    margin = np.mean(truth[1]) - np.mean(truth[0]) - 1e-6
    played = simulate(
        truth[:2], method="eb-tci", margin=margin, runs=300, target_confidence=0.8, **settings
    )
    assert played.sure == 1 and played.wrong * 300 <= binom.ppf(0.99, 300, 0.2)


@pytest.mark.parametrize(
    ("means", "published"), [([0.5, 0.45, 0.43, 0.4], 4052), ([0.3, 0.21, 0.2, 0.19, 0.18], 1406)]
)
def test_track_and_stop_matches_garivier_and_kaufmann(means, published):
    settings = {"method": "track-and-stop", "stopping": "heuristic", "target_confidence": 0.9}
    played = simulate(means, runs=3000, **settings)
    assert played.mean_visitors == pytest.approx(published, rel=0.05)
    assert played.sure == 0  # The heuristic threshold proves nothing.


@pytest.mark.parametrize(
    "method",
    ["eb-tc", "track-and-stop", "dkm", "fws", "oracle", TopTwo("ts", "tci", "ids")],
    ids=str,
)
def test_optimal_methods_approach_the_optimal_weights(method):
    means, settings = [1, 0.7, 0.5, 0], GAUSSIAN | {"margin": 0.1}
    played = simulate(means, method=method, stopping="never", budget=60_000, runs=2, **settings)
    wanted = list(characteristic_time(means, **settings).weights.values())
    assert [arm.traffic for arm in played.arms] == pytest.approx(wanted, abs=0.04)
    assert (played.status, played.visitors) == ("unsure", 60_000)


@pytest.mark.parametrize("tracking", ["random", "pair", "leader"])
def test_a_fixed_target_is_the_leaders_share(tracking):
    method = EbTc(0.1, 0.3, tracking)
    played = simulate([1, 0, 0], method=method, stopping="never", budget=20_000, runs=1, **GAUSSIAN)
    assert played.arms[0].traffic == pytest.approx(0.3, abs=0.015)


def counts_of(method, budget):
    test = nb.Experiment(range(4), method=method, budget=budget, stopping="never", **GAUSSIAN)
    while not test.done:
        choice = test.ask()
        test.tell(choice, choice.action)
    assert test.result().best == 3
    return [arm.visitors for arm in test.result().arms]


def test_fixed_budgets_follow_their_schedules():
    rounds = [math.ceil(996 / ((0.5 + 1 / 2 + 1 / 3 + 1 / 4) * left)) for left in (2, 3, 4)]
    assert counts_of("successive-rejects", 1000)[1:] == rounds
    assert counts_of("sequential-halving", 1000) == [375, 375, 125, 125]
    assert counts_of("doubling-sequential-halving", 8 + 16 + 32) == [21, 21, 7, 7]


def test_anytime_eb_tc_loses_less_than_uniform_and_doubling():
    def loss(method):
        means = [0.6, 0.6] + [0.4] * 8
        return simulate(
            means, method=method, stopping="never", budget=1000, runs=1000, **GAUSSIAN
        ).mean_loss

    assert loss(EbTc(0.1, 0.5)) < loss("uniform") < loss("doubling-sequential-halving")


def test_a_method_from_the_papers_by_period():
    played = simulate([0.3, 0.4, 0.1], method="eb-tc", margin=0.01, period=300, runs=10)
    assert (played.sure, played.wrong) == (1, 0) and played.arms[2].traffic < 0.15


def test_intervals_of_a_method_from_the_papers():
    test, random = nb.Experiment(range(3), budget=900, seed=0, **GAUSSIAN), np.random.default_rng(0)
    means = np.array([10, 10.1, 3])
    while not test.done:
        choice = test.ask()
        test.tell(choice, random.normal(means[choice.action]))
    result = test.result()
    assert (result.status, sorted(result.contenders)) == (
        "unsure",
        [0, 1],
    ) and 0 < result.loss < 0.6
    assert all(a.low <= means[a.arm] - means[result.best] <= a.high for a in result.arms)


def test_good_arm_identification():
    found = simulate([0.2, 0.6, 0.7], method=GoodArm(0.5), runs=100)
    none = simulate([0.2, 0.3, 0.4], method=GoodArm(0.5), runs=100)
    low = simulate([0.2, 0.6, 0.7], method=GoodArm(0.5), lower_is_better=True, runs=10)
    assert (found.sure, found.wrong, none.sure, none.wrong) == (1, 0, 1, 0)
    assert found.best in (1, 2) and none.best is None and low.best == 0


def private_run(seed, **settings):
    test = nb.Experiment([0, 1], method=PrivateTopTwo(0.5), budget=600, seed=seed, **settings)
    for step in range(600):
        choice = test.ask(at=step)
        test.tell(choice, step % 3 == 0)
    return test


def test_no_seed_reproduces_privacy_noise_and_no_raw_total_is_shown():
    first, second = private_run(0), private_run(0)
    assert first.result().arms != second.result().arms
    assert first.result() == first.result() == nb.Experiment.from_bytes(first.to_bytes()).result()
    assert first.result().silent is None
    assert first.noise_draws == sum(arm.visitors.bit_length() for arm in first.result().arms)
    assert private_run(0, window=50).result().waiting == 51  # Told or not, each waits its window.
    with pytest.raises(nb.InputError, match="one visitor at a time"):
        first.tell_period(1, {0: 5}, {0: 1})


def test_private_choices_and_results_depend_on_outcomes_only_through_noised_sums(monkeypatch):
    def play(pattern):
        test, trace = nb.Experiment([0, 1], method="adap-tt", seed=0), []
        memo = test.rule.memo
        for step in range(200):
            choice = test.ask()
            outcome = pattern(step)
            # Noise that cancels the phase's sum: every release is then 0, whatever the outcomes.
            total = int(memo[choice.action, private.NEW_UNITS]) + outcome * 2**16
            monkeypatch.setattr(private, "draw_noise", lambda _, total=total: -total)
            test.tell(choice, outcome)
            trace.append((choice.action, test.result()))
        return trace

    assert play(lambda step: 0) == play(lambda step: step % 2)


def test_privacy_noise_has_its_scale():
    noise = np.array([private.draw_noise(1000.0) for _ in range(20_000)])
    assert np.abs(noise).mean() == pytest.approx(1000, rel=0.06)  # 8 standard errors
    assert abs(noise.mean()) < 80


def test_private_top_two_finds_the_best():
    played = simulate([0.1, 0.9, 0.3], method="adap-tt", runs=10)
    assert (played.sure, played.wrong) == (1, 0)


def test_linear_top_two_samples_the_informative_arm():
    answers = {"best": [1, 0], "close": [math.cos(0.5), math.sin(0.5)], "far": [0, 1]}
    method = LinearTopTwo(list(answers.values()), answers)
    truth = [2 * vector[0] for vector in answers.values()]
    played = simulate(truth, method=method, margin=0.05, runs=8, **GAUSSIAN)
    assert (played.sure, played.wrong, played.best) == (1, 0, "best")
    assert played.arms[2].traffic > 0.5  # The worst arm says the most about the gap.


def test_the_furthest_answer_need_not_be_the_best_estimate():
    answers = {"left": [1, 1], "middle": [0.98, 0], "right": [1, -1]}
    method = LinearTopTwo([[1, 0], [0, 1]], answers)
    test = nb.Experiment([0, 1], method=method, margin=0.3, **GAUSSIAN)
    while not test.done:
        choice = test.ask()
        test.tell(choice, 1 - choice.action)
    assert (test.status, test.result().best) == ("sure", "middle") and test.result().loss <= 0.3


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (TopTwo("best"), "unknown leader"),
        (TopTwo(target=1.5), "target"),
        (EbTc(slack="a"), "bad parameter"),
        (Oracle([1, 1]), "3 weights"),
        (LinearTopTwo([[1, 0], [1], [0, 1]]), "one length"),
        (LinearTopTwo([[1, 0]] * 3, {"x": [1, 0], "y": [0, 1]}), "cannot be learnt"),
        (PrivateTopTwo(), "bounded"),
        (TopTwo, "must be a name"),
        ("apgai", "GoodArm"),
    ],
)
def test_bad_methods_name_the_cause(method, words):
    with pytest.raises(nb.InputError, match=words):
        nb.Experiment(range(3), method=method, **GAUSSIAN)
