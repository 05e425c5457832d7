"""The sample ratio check on told periods. All traffic is simulated."""

import numpy as np
import pytest
from scipy.stats import binom

import nextbest as nb
from nextbest.experiments.sample_ratio import FALSE_ALARM_PROBABILITY, SampleRatioCheck

SKEWED = ({"old": 30_000, "new": 26_000}, {"old": 3_000, "new": 3_100})


def tell_simulated_period(test, rng, label, shares, visitor_count=3_000):
    counts = rng.multinomial(visitor_count, np.divide(shares, sum(shares)))
    successes = rng.binomial(counts, np.linspace(0.1, 0.11, len(counts)))
    test.tell_period(label, *(dict(zip(test.arms, n, strict=True)) for n in (counts, successes)))


@pytest.mark.parametrize(
    "settings", [{}, {"control": "old"}, {"split": "even"}, {"method": "eb-tc"}]
)
def test_a_mismatch_gives_no_verdict_and_names_the_option(settings):
    test = nb.Experiment(["old", "new"], **settings)
    test.tell_period("week 1", *SKEWED)
    test = nb.Experiment.from_bytes(test.to_bytes())
    test.tell_period("week 2", {"old": 30_000, "new": 30_000}, {"old": 3_000, "new": 4_000})
    result = test.result()
    assert (result.status, result.traffic_ok, result.loss, result.lift) == (
        "running",
        False,
        None,
        None,
    )
    assert result.mismatch.to_dict() == {
        "period": "week 1",
        "arm": "new",
        "visitors": 26_000,
        "expected": 28_000,
    }
    assert not result.beats_control and len(result.contenders) == 2 and test.remaining() is None
    assert all(arm.low is None for arm in result.arms if arm.arm != result.reference)
    assert all(text in str(result) for text in ("sample ratio mismatch", "--split", "split="))


@pytest.mark.parametrize(
    ("split", "traffic_ok"), [("observed", None), ({"old": 15, "new": 13}, True)]
)
def test_a_declared_or_observed_split_passes(split, traffic_ok):
    test = nb.Experiment(["old", "new"], split=split)
    test.tell_period(1, *SKEWED)
    assert (test.status, test.result().traffic_ok) == ("sure", traffic_ok)


def test_a_declared_split_replaces_the_default_ones():
    test = nb.Experiment([1, 2], split={1: 9, 2: 1})
    assert test.shares() == {1: 0.9, 2: 0.1}
    test.tell_period(1, {1: 500, 2: 500}, {1: 50, 2: 50})
    assert test.result().mismatch.expected == 100


@pytest.mark.parametrize("traffic", ["even", "recommended", "lagged", "weekly", "even at first"])
def test_even_and_recommended_shares_pass_in_a_table(traffic):
    """The checked experiment is never asked for shares, as when it reads a table."""
    for seed in range(4):
        adviser, test = nb.Experiment(range(4)), nb.Experiment(range(4))
        advice = []
        for day in range(30):
            advice.append(list(adviser.shares().values()))
            index = {
                "even": 0,
                "recommended": day,
                "lagged": max(day - 2, 0),
                "weekly": day // 7 * 7,
            }.get(traffic, day * (day > 9))
            for each in (adviser, test):
                tell_simulated_period(each, np.random.default_rng([seed, day]), day, advice[index])
        assert test.result().traffic_ok is True


@pytest.mark.parametrize("arm_count", [2, 4])
def test_a_small_steady_loss_is_found_and_withdraws_the_verdict(arm_count):
    test, rng = nb.Experiment(range(arm_count), margin=0.03), np.random.default_rng(0)
    statuses = []
    for day in range(60):
        tell_simulated_period(test, rng, day, [0.96] + [1] * (arm_count - 1))
        statuses.append(test.status)
    assert "sure" in statuses and statuses[-1] == "running" and test.result().mismatch.arm == 0


def test_an_arm_that_was_not_served_is_no_mismatch():
    test = nb.Experiment(["a", "b", "c"])
    test.tell_period(1, {"a": 5_000, "b": 5_050}, {"a": 500, "b": 510})
    assert test.result().traffic_ok is True


def test_false_alarms_are_rare_over_many_periods(monkeypatch):
    """At a stated rate of 5%, which so few runs can measure. The budget is its 99th percentile."""
    assert FALSE_ALARM_PROBABILITY == 0.001
    monkeypatch.setattr("nextbest.experiments.sample_ratio.FALSE_ALARM_PROBABILITY", 0.05)
    rng, even, alarm_count = np.random.default_rng(0), np.full(2, 0.5), 0
    shares = {"recommended": even, "promised": even, "declared": None, "stated": even}
    for _ in range(100):
        check = SampleRatioCheck()
        for counts in rng.multinomial(400, even, 100).astype(float):
            check = check if check.mismatch else check.add_period("", "ab", counts, **shares)
        alarm_count += check.mismatch is not None
    assert alarm_count <= binom.ppf(0.99, 100, 0.05)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("equal", "unknown split"),
        ({"a": 1}, "no share for arm 'b'"),
        ({"a": 1, "b": 0}, "share of arm 'b'"),
        ([1, 1], "mapping from arm to share"),
    ],
)
def test_an_invalid_split_is_rejected(split, message):
    with pytest.raises(nb.InputError, match=message):
        nb.Experiment(["a", "b"], split=split)


def test_an_added_arm_needs_a_declared_share():
    test = nb.Experiment(["a", "b"], split={"a": 1, "b": 1, "c": 2})
    test.add_arm("c")
    with pytest.raises(nb.InputError, match="no share for arm 'd'"):
        test.add_arm("d")
    assert test.shares() == {"a": 0.25, "b": 0.25, "c": 0.5}
