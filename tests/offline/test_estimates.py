"""Estimates follow their formulas, intervals cover, and comparisons know their limits."""

import json

import numpy as np
import pytest
from scipy import optimize, special

import nextbest as nb
from nextbest import offline
from nextbest.offline.betting import Outcomes


def test_formulas_on_a_small_table():
    estimator = offline.Estimator((0, 2))
    estimator.add([2, 0], [0.5, 0.25], [1, 1], predicted=[1, 0.5], expected=[1, 0.5])
    estimator.add([1], [0.5], [0], predicted=[1], expected=[1.5])
    found = estimator.estimate()
    assert found.ips == pytest.approx(4 / 3)
    assert found.self_normalised == pytest.approx(4 / 6)
    assert found.doubly_robust == pytest.approx((3 - 1.5 + 1.5) / 3)
    assert found.effective_rows == pytest.approx(36 / 20)
    with pytest.raises(nb.InputError, match=r"row 1 .* probabilities"):
        estimator.add([1, 1], [0.5, 0], [1, 1])
    assert estimator.estimate() == found


def test_the_binned_bound_is_just_below_the_exact_one():
    values, outcomes = np.random.default_rng(0).exponential(0.3, 2_000), Outcomes()
    outcomes.add(values)
    stakes = np.array([0.9, *2.0 ** -np.arange(1, 17)])[:, None]

    def excess(mean):
        return special.logsumexp(np.log1p(stakes * (values / mean - 1)).sum(axis=1)) - np.log(
            17 / 0.05
        )

    exact = optimize.brentq(excess, 0.01, 1)
    assert exact - 1e-4 < outcomes.lower(0.05) <= exact


@pytest.mark.parametrize(("rate", "largest"), [(0.3, None), (0.02, 50)])
def test_intervals_hold_at_every_look_under_an_adaptive_logger(rate, largest):
    """At 80% confidence, more than 32 of 100 runs miss with a chance of 0.2%."""
    random, misses = np.random.default_rng(0), 0
    for _ in range(100):
        estimator, chance, missed = offline.Estimator(), 0.5, False
        for _ in range(6):
            target = random.random(500) < chance
            rewards = random.random(500) < np.where(target, rate, 0.5)
            estimator.add(
                rewards, np.where(target, chance, 1 - chance), target, largest_weight=largest
            )
            found = estimator.estimate(0.8)
            missed |= not found.low <= rate <= found.high
            chance = 0.02 if found.ips > rate else 0.5  # It stops looking when it is lucky.
        misses += missed
    assert misses <= 32
    assert found.high - found.low < 0.5


def simulated(rows):
    random = np.random.default_rng(0)
    contexts, shown = random.normal(size=(rows, 2)), random.choice(3, rows, p=[0.6, 0.2, 0.2])
    rewards = random.random(rows) < np.where(shown == (contexts[:, 0] > 0), 0.6, 0.2)
    return offline.Log.of_arrays(
        contexts, shown, rewards, np.where(shown, 0.2, 0.6), items=range(3)
    )


def test_ranks_only_when_the_log_can():
    policies = {"right": lambda context, actions: int(context[0] > 0), "third": lambda *_: 2}
    report = offline.evaluate(simulated(6_000), policies)
    truths = {"right": 0.6, "third": 0.2, "uniform": 1 / 3, "logged": 0.36}
    assert report.best == "right"
    for each in report.estimates:
        assert each.low < truths[each.name] < each.high
        assert each.value == pytest.approx(truths[each.name], abs=0.03)
    small = offline.evaluate(simulated(40), policies)
    assert small.best is None
    assert "cannot rank" in str(small)
    assert offline.evaluate(simulated(6_000)).best == "learned"


def test_cross_fitting_does_not_flatter_noise():
    random = np.random.default_rng(0)
    columns = (
        random.normal(size=(4_000, 20)),
        random.integers(2, size=4_000),
        random.random(4_000) < 0.5,
    )
    for each in offline.evaluate(offline.Log.of_arrays(*columns, items=[0, 1])).estimates:
        assert each.value == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("method", ["linucb", "exp4p"])
def test_replay_agrees_with_live_play(method):
    replayed = offline.replay(simulated(15_000), nb.Bandit(method=method))
    assert replayed.matched == pytest.approx(3_000, rel=0.06)
    live, random = nb.Bandit(range(3), method=method, seed=0), np.random.default_rng(1)
    for context in random.normal(size=(replayed.matched, 2)):
        choice = live.ask(context)
        live.tell(choice, random.random() < (0.6 if choice.action == (context[0] > 0) else 0.2))
    assert replayed.mean_reward == pytest.approx(live.result().mean_reward, abs=0.04)


@pytest.mark.parametrize("name", ["random", "bts"])
def test_open_bandit_logs_evaluate(name, cli, data, tmp_path):
    log, items = (
        data(f"bandits/open-bandit/{name}_all{end}") for end in (".csv.gz", "_item_context.csv")
    )
    _, output, _ = cli(
        "bandit", "evaluate", log, "--items", items, "--out", tmp_path / "a.svg", "--json"
    )
    report = json.loads(output)
    assert (report["rows"], report["best"]) == (10_000, None)
    assert all(each["low"] < 0.004 < each["high"] for each in report["estimates"])
    assert "uniform" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(("rare_probability", "rate"), [(0.002, 0.3), (0.03, 0.01)])
def test_too_few_effective_rows_give_no_point_estimate(rare_probability, rate):
    """The rare action has about 8 rows in the first case, and about 1 click in the second."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(4_000) < rare_probability
    probabilities = np.where(is_rare, rare_probability, 1 - rare_probability)
    columns = [None] * 4_000, is_rare * 1, rng.random(4_000) < rate, probabilities
    report = offline.evaluate(offline.Log.of_arrays(*columns, items=[0, 1]), {"rare": lambda *_: 1})
    estimates = {each["name"]: each for each in report.to_dict()["estimates"]}
    point_estimates = ("value", "ips", "self_normalised", "doubly_robust")
    assert [estimates["rare"][field] for field in point_estimates] == [None] * 4
    assert estimates["rare"]["low"] < rate < estimates["rare"]["high"]
    assert estimates["logged"]["value"] == pytest.approx(rate, rel=0.4)
    (line,) = (line for line in str(report).splitlines() if line.split()[0] == "rare")
    assert "too few rows" in line


def test_intervals_hold_when_the_rewards_of_a_slate_move_together():
    """At 80% confidence, more than 20 of 60 runs miss with a chance of 0.5%."""
    rng, miss_counts = np.random.default_rng(0), {1: 0, 40: 0}
    for _ in range(60):
        estimator, ones = offline.Estimator(), np.ones(2_000)
        estimator.add(np.repeat(rng.random(50) < 0.3, 40), ones, ones, largest_weight=1)
        for slate_size in miss_counts:
            estimate = estimator.estimate(0.8, slate_size=slate_size)
            miss_counts[slate_size] += not estimate.low <= 0.3 <= estimate.high
    assert miss_counts[40] <= 20 < miss_counts[1]


def test_the_rows_of_a_slate_count_as_one_ask(tmp_path):
    bandit, rng, widths = nb.Bandit(range(5), floor=1, seed=0), np.random.default_rng(0), []
    with offline.recording(bandit, path := tmp_path / "log.jsonl"):
        for _ in range(150):
            bandit.tell(bandit.ask_slate(size=4), [float(rng.random() < 0.5)] * 4)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for log in (rows, [row | {"id": index} for index, row in enumerate(rows)]):
        (logged,) = (each for each in offline.evaluate(log).estimates if each.name == "logged")
        widths.append(logged.high - logged.low)
    assert widths[0] / widths[1] == pytest.approx(2, rel=0.2)
