"""The drift-safe guarantee, by seeded simulation.

A count of errors fails if a true rate of 5% would reach it less than once in 100 tries.
"""

import heapq
import random

import numpy as np
import pytest
from scipy.stats import binom

import nextbest as nb
from nextbest.experiments import Guardrail
from nextbest.simulation.experiment import simulate

RUNS = 1000
EDGE = 0.05 - 0.00251  # Just beyond the margin of 0.0025.


def rare(errors, runs):
    return errors <= binom.ppf(0.99, runs, 0.05)


def holds(sure, wrong, runs=RUNS):
    assert rare(round(wrong), runs)
    assert sure >= 0.9 * runs


def serve(test, draws, period, rates, size, shares=None, guard=None):
    shares = list(test.shares().values()) if shares is None else shares
    counts = draws.multinomial(size, shares)

    def named(numbers):
        return dict(zip(test.arms, numbers.tolist(), strict=True))

    more = {} if guard is None else {"guardrail_sums": named(draws.binomial(counts, guard))}
    test.tell_period(period, named(counts), named(draws.binomial(counts, rates)), **more)


def winner(test):
    shares = test.shares()
    return max(shares, key=shares.get) if test.status == "sure" else None


def finish(test, draws, rates, size, start=0, **more):
    for period in range(start, start + 200):
        if not test.done:
            serve(test, draws, period, rates, size, **more)
    return winner(test)


@pytest.mark.parametrize(("arms", "period"), [(2, None), (2, 2000), (5, None), (10, 20_000)])
def test_rivals_just_beyond_the_margin(arms, period):
    rates = [EDGE] * (arms - 1) + [0.05]
    played = simulate(rates, margin=0.0025, runs=RUNS, period=period, budget=200_000 * arms)
    holds(played.sure * RUNS, played.wrong * RUNS)


def test_shared_drift():
    drift = np.repeat([0, 0.01, 0.02, 0.03, 0.02, 0.01, 0, -0.01], 10)
    world = {"margin": 0.0025, "period": 5000, "drift": drift, "budget": 1_500_000}
    played = simulate([EDGE] * 4 + [0.05], runs=RUNS, **world)
    holds(played.sure * RUNS, played.wrong * RUNS)
    pooled = simulate([EDGE] * 4 + [0.05], runs=30, method="eb-tc", **world)
    assert not rare(round(pooled.wrong * 30), 30)  # So this drift is a real test.


@pytest.mark.parametrize("slow", ["the best arm's successes", "all failures"])
def test_outcomes_whose_delay_depends_on_their_value(slow):
    rates, found = [0.4, 0.501], []
    for seed in range(RUNS):
        draw, due, step = random.Random(seed).random, [], 0
        test = nb.Experiment([0, 1], margin=0.1, budget=3000, seed=seed)
        while not test.done:
            choice, step = test.ask(), step + 1
            outcome = draw() < rates[choice.action]
            late = (outcome and choice.action) if "best" in slow else not outcome
            heapq.heappush(due, (step + late * 400 * draw(), choice.id, outcome))
            while due and due[0][0] <= step:
                test.tell(*heapq.heappop(due)[1:])
        found.append(winner(test))
    holds(RUNS - found.count(None), found.count(0))


def test_drift_from_one_visitor_to_the_next():
    wrong = 0
    for seed in range(300):
        draw, test = random.Random(seed).random, nb.Experiment([0, 1], budget=1000, seed=seed)
        for step in range(1000):
            test.tell(test.ask(), draw() < (0.98 if step % 14 < 7 else 0.02))
        wrong += winner(test) == 0
    assert rare(wrong, 300)


def test_arms_added_mid_run():
    sure = wrong = 0
    for seed in range(RUNS):
        draws, rates = np.random.default_rng(seed), [0.3, 0.351]
        test, erred = nb.Experiment([0, 1], margin=0.05, seed=seed), False
        for period in range(3):
            serve(test, draws, period, rates, 600)
            erred |= winner(test) not in (None, len(rates) - 1)
            test.add_arm(len(rates))
            rates.append(rates[-1] + 0.051)
        best = finish(test, draws, rates, 1000, start=3)
        sure, wrong = sure + (best is not None), wrong + (erred or best not in (None, 4))
    holds(sure, wrong)


def test_retiring_the_winner_gives_the_others_a_fresh_start():
    found = []
    for seed in range(200):
        draws, rates = np.random.default_rng(seed), [0.3, 0.351, 0.7]
        test = nb.Experiment(range(3), margin=0.05, seed=seed)
        assert finish(test, draws, rates, 1000) == 2
        test.retire_arm(2)
        assert not test.done and test.shares()[2] == 0
        found.append(finish(test, draws, rates, 1000, start=200))
    holds(200 - found.count(None), found.count(0), 200)


def test_visitors_who_ignore_the_shares_while_rates_fall():
    found = []
    for seed in range(200):
        draws = np.random.default_rng(seed)
        test = nb.Experiment([0, 1], margin=0.03, split="observed", seed=seed)
        for period in range(60):
            if not test.done:
                base, tilt = (0.6, 0.9) if period < 2 else (0.2, 0.2)
                serve(test, draws, period, [base, base + 0.031], 1000, [tilt, 1 - tilt])
        found.append(winner(test))
    holds(200 - found.count(None), found.count(0), 200)


def test_a_single_period_is_enough_and_is_honest():
    draws, wrong, sure = np.random.default_rng(0), 0, 0
    for _ in range(500):
        tied, apart = nb.Experiment([0, 1]), nb.Experiment([0, 1])
        serve(tied, draws, 0, [0.1, 0.1], 20_000)
        serve(apart, draws, 0, [0.1, 0.125], 20_000)
        wrong, sure = wrong + (winner(tied) == 0), sure + (winner(apart) == 1)
    holds(sure, wrong, 500)


@pytest.mark.parametrize(
    ("rates", "lower", "drift"),
    [
        ([0.0899, 0.1], False, []),
        ([0.1101, 0.1], True, []),
        ([0.0179, 0.02], False, [0.08] + [0] * 999),
    ],
)
def test_a_relative_margin(rates, lower, drift):
    world = {"lower_is_better": lower, "drift": drift, "period": 1000, "budget": 900_000}
    played = simulate(rates, relative_margin=0.1, runs=400, **world)
    holds(played.sure * 400, played.wrong * 400, 400)
    exact = simulate(rates, runs=100, **world)
    assert played.mean_visitors < 0.6 * exact.mean_visitors


def test_low_variance_outcomes_are_safe_and_quick():
    truth = [{4.9: 1, 5.1: 1}, {4.9: 1, 5.1: 1, 5.31: 1}]
    played = simulate(truth, outcome_type="bounded", outcome_range=(0, 10), margin=0.1, runs=400)
    holds(played.sure * 400, played.wrong * 400, 400)
    assert played.mean_visitors < simulate([0.5, 0.5103], margin=0.01).mean_visitors / 10


def test_the_control_wins_ties_and_loses_to_a_better_arm():
    tied = simulate([0.05] * 3, margin=0.005, control=1, runs=400)
    chosen = {arm.arm: arm.chosen for arm in tied.arms}
    holds(tied.sure * 400, (1 - chosen[1]) * 400, 400)
    assert simulate([0.05, 0.0525], margin=0.005, control=0).sure == 1
    assert simulate([0.06, 0.05], margin=0.005, control=1).arms[0].chosen > 0.95


def test_a_guardrail_blocks_the_best_arm_and_the_next_best_wins():
    found = []
    for seed in range(200):
        test = nb.Experiment(range(3), margin=0.02, control=0, guardrail=Guardrail(0.03), seed=seed)
        draws = np.random.default_rng(seed)
        found.append(finish(test, draws, [0.2, 0.25, 0.4], 2000, guard=[0.1, 0.1, 0.15]))
    holds(found.count(1), 200 - found.count(1) - found.count(None), 200)
    assert {arm.arm: arm.standing for arm in test.result().arms}[2] == "blocked"


def test_an_arm_just_beyond_the_guardrail_is_seldom_cleared():
    wrong = 0
    for seed in range(200):
        draws, test = (
            np.random.default_rng(seed),
            nb.Experiment([0, 1], control=0, guardrail=Guardrail(0.03)),
        )
        for period in range(20):
            serve(test, draws, period, [0.2, 0.4], 500, [0.5, 0.5], guard=[0.1, 0.1301])
        wrong += winner(test) == 1
    assert rare(wrong, 200)


def test_intervals_and_the_loss_hold_at_every_look_under_drift():
    gaps, missed, lost = np.array([0.0, 0.02, 0.03]), 0, 0
    for seed in range(150):
        draws, test = np.random.default_rng(seed), nb.Experiment(range(3), seed=seed)
        miss = over = False
        for period in range(10):
            serve(test, draws, period, gaps + 0.2 + 0.3 * (period % 3 == 0), 1500)
            result = test.result()
            true = gaps - gaps[result.best]
            miss |= any(not arm.low <= true[arm.arm] <= arm.high for arm in result.arms)
            over |= true.max() > result.loss
        missed, lost = missed + miss, lost + over
        assert result.loss < 0.06
    assert rare(missed, 150) and rare(lost, 150)
