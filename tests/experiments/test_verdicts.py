"""Verdicts agree with the data and with the rest of their report. All data is simulated.

A count of errors fails if a true rate of 5% would reach it less than once in 100 tries.
"""

import io
import json
import random
import zipfile
from datetime import date, timedelta

import numpy as np
import pytest

import nextbest as nb
from nextbest.experiments import GoodArm, Guardrail
from tests.experiments.test_guarantee import rare, serve


def tell_even_period(test, label, successes, size=4_000, **keywords):
    visitors = dict.fromkeys(test.arms, size)
    test.tell_period(label, visitors, dict(zip(test.arms, successes, strict=True)), **keywords)


def reload(test):
    return nb.Experiment.from_bytes(test.to_bytes())


def run_to_verdict(test, rates, seed):
    draw = random.Random(seed).random
    while not test.done:
        choice = test.ask()
        test.tell(choice, draw() < rates[choice.action])
    return test.result()


@pytest.mark.parametrize(
    "settings",
    [{}, {"control": "old", "margin": 0.005}, {"relative_margin": 0.05}, {"method": "eb-tc"}],
)
def test_a_refuted_verdict_is_withdrawn(settings):
    test = nb.Experiment(["old", "new"], **settings)
    tell_even_period(test, "day 1", [320, 520])
    assert (test.status, test.result().best) == ("sure", "new")
    for day in range(2, 12):
        test = reload(test)
        tell_even_period(test, f"day {day}", [320, 230])
    result = reload(test).result()
    assert (result.status, result.best, result.loss) == ("unsure", "old", None)
    assert result.refuted.to_dict() == {"best": "new", "visitors": 8_000, "period": "day 1"}
    assert "after 8,000 visitors (period day 1), but later data refutes it" in result.verdict()
    assert test.ask().action == "old"


def test_a_reversal_is_found_before_it_outweighs_the_earlier_data():
    test = nb.Experiment(["old", "new"], control="old")
    tell_even_period(test, 1, [3_200, 5_200], size=40_000)
    tell_even_period(test, 2, [320, 200])
    result = test.result()
    assert (result.status, result.best, result.beats_control) == ("unsure", "old", False)
    assert result.lift.difference > 0
    test.add_arm("newer")
    assert (test.status, test.result().refuted) == ("running", None)


def test_a_verdict_is_withdrawn_once_the_estimates_contradict_it():
    """Each later period is too close to refute it alone."""
    test = nb.Experiment(["old", "new"])
    tell_even_period(test, 0, [320, 430])
    assert test.status == "sure"
    for day in range(1, 25):
        tell_even_period(test, day, [320, 314])
        result = test.result()
        means = {arm.arm: arm.mean for arm in result.arms}
        assert (result.status == "sure") == (means["new"] >= means["old"])
    assert result.refuted


def test_later_data_can_refute_a_guardrail_clearance():
    test = nb.Experiment(["control", "new"], guardrail=Guardrail(0.02))
    for day in (0, 1):
        tell_even_period(test, day, [320, 520], guardrail_sums={"control": 80, "new": 80})
    assert test.status == "sure"
    tell_even_period(test, 2, [320, 520], guardrail_sums={"control": 80, "new": 400})
    result = test.result()
    assert (result.status, result.best, result.lift.standing) == ("unsure", "control", "blocked")


def test_later_data_can_refute_a_good_arm():
    test = nb.Experiment(["a", "b"], method=GoodArm(0.1))
    tell_even_period(test, 1, [100, 600])
    tell_even_period(test, 2, [100, 50])
    assert (test.status, test.result().refuted.best) == ("unsure", "b")


def test_an_eliminated_arm_that_takes_the_lead_contends_again():
    test = nb.Experiment(["a", "b", "c"])
    tell_even_period(test, 1, [400, 400, 200])
    assert "c" not in test.result().contenders
    for day in range(2, 6):
        tell_even_period(test, day, [400, 400, 700])
    assert (test.status, test.result().best) == ("sure", "c")


def test_a_correct_verdict_is_seldom_withdrawn():
    withdrawn_count = 0
    for seed in range(100):
        rng, test = np.random.default_rng(seed), nb.Experiment([0, 1], margin=0.02, control=0)
        for period in range(25):
            serve(test, rng, period, [0.2, 0.2], 4_000, [0.5, 0.5])
        withdrawn_count += test.status != "sure"
    assert rare(withdrawn_count, 100)


@pytest.mark.parametrize(
    ("rivals", "settings"),
    [
        ([5_400], {}),
        ([5_400], {"control": 0}),
        ([5_400], {"control": 1, "margin": 0.001}),
        ([5_400, 5_380, 5_000], {}),
    ],
)
def test_a_verdict_from_totals_is_monotone_in_the_leaders_conversions(rivals, settings):
    is_sure = []
    for successes in range(5_600, 6_000, 2):
        test = nb.Experiment(range(1 + len(rivals)), **settings)
        tell_even_period(test, 1, [successes, *rivals], size=30_000)
        is_sure.append(test.status == "sure")
    assert is_sure == sorted(is_sure) and is_sure[-1] and not is_sure[0]


def test_one_period_of_several_arms_keeps_the_error_rate():
    rng, wrong_count = np.random.default_rng(0), 0
    for _ in range(200):
        test = nb.Experiment(range(3))
        serve(test, rng, 0, [0.1, 0.1, 0.1], 30_000)
        wrong_count += 0 not in test.result().contenders
    assert rare(wrong_count, 200)


def test_a_winners_lift_is_positive_and_its_intervals_cover_the_truth():
    rates, miss_count = {"Control": 0.2, "b": 0.3, "c": 0.16}, 0
    for seed in range(60):
        result = run_to_verdict(nb.Experiment(rates, margin=0.005, seed=seed), rates, seed)
        lift = result.lift
        assert (lift.arm, result.reference, result.beats_control) == ("b", "Control", True)
        assert 0 < lift.low < lift.difference < lift.high
        assert 0 < lift.relative_low < lift.relative_lift < lift.relative_high
        miss_count += not (
            lift.low < 0.1 < lift.high and lift.relative_low < 0.5 < lift.relative_high
        )
    assert rare(miss_count, 60)


@pytest.mark.parametrize(
    "settings", [{}, {"control": 1}, {"lower_is_better": True}, {"method": "eb-tc"}]
)
def test_no_interval_lets_a_rival_lead_a_winner_by_more_than_the_margin(settings):
    for seed in range(15):
        test = nb.Experiment(range(3), margin=0.02, seed=seed, **settings)
        result = run_to_verdict(test, [0.3, 0.42, 0.2], seed)
        limit = 0.02 * (len(result.contenders) > 1) + 1e-12
        for arm in result.arms:
            assert (-arm.low if "lower_is_better" in settings else arm.high) <= limit
            assert arm.low <= arm.difference <= arm.high


def test_intervals_that_follow_the_verdict_cover_a_near_tie():
    """The gap is just beyond the margin, where a wrong verdict is most likely."""
    means, miss_count = np.array([0.3, 0.3201]), 0
    for seed in range(200):
        rng, test = np.random.default_rng(seed), nb.Experiment([0, 1], margin=0.02)
        while not test.done:
            serve(test, rng, rng.integers(2**62), means, 1_000)
        result = test.result()
        miss_count += any(
            not arm.low <= means[arm.arm] - means[result.best] <= arm.high for arm in result.arms
        )
    assert rare(miss_count, 200)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_the_report_leads_with_the_lift(lower_is_better):
    test = nb.Experiment(["new", "control"], lower_is_better=lower_is_better)
    tell_even_period(test, 1, [600, 400])
    result = test.result()
    lift = json.loads(json.dumps(result.to_dict()))["lift"]
    assert (lift["difference"], lift["relative_lift"]) == pytest.approx((0.05, 0.5))
    assert lift["relative_low"] < lift["low"] / 0.1 and lift["high"] / 0.1 < lift["relative_high"]
    line = str(result).splitlines()[1]
    assert line.startswith("Lift of new over control: +5 points (+") and "or +50% (+" in line


def test_a_relative_margin_bounds_the_relative_lift():
    test = nb.Experiment(["control", "new"], relative_margin=0.1)
    tell_even_period(test, 1, [2_000, 2_000], size=20_000)
    result = test.result()
    assert result.status == "sure" and result.lift.relative_high <= 0.1 / 0.9


def test_equal_arms_are_a_tie_that_the_control_wins():
    test = nb.Experiment(["new", "CONTROL"], margin=0.01)
    tell_even_period(test, 1, [4_030, 4_000], size=40_000)
    result = test.result()
    assert (result.status, result.best, result.beats_control) == ("sure", "CONTROL", False)
    assert [arm.standing for arm in result.arms] == ["contending", "tied"]
    assert "a tie with new" in result.verdict() and "beaten" not in str(result)


def test_the_default_control_yields_to_a_given_one():
    assert nb.Experiment(["control", "b"], control="b").settings.control == "b"
    assert nb.Experiment(["control", "b"], method="eb-tc").settings.control is None
    with pytest.raises(nb.InputError, match="name one with control="):
        nb.Experiment(["control", "Control"])


def convert_to_format_2(test, rename):
    """Return the experiment as loaded from a file that lacks everything added since format 2."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(test.to_bytes())) as new, zipfile.ZipFile(buffer, "w") as old:
        state = json.loads(new.read("state.json"))
        state["arms"] = [rename.get(arm, arm) for arm in state["arms"]]
        del state["verdict"], state["periods"]["sample_ratio"], state["arrivals"]["ask_users"]
        for name in ("lift_wealth", "review_wealth", "review_tally", "open_discarded"):
            del state["rule"][name]
        for name in new.namelist():
            old.writestr(name, json.dumps(state) if name == "state.json" else new.read(name))
    return nb.Experiment.from_bytes(buffer.getvalue())


def test_an_older_file_keeps_its_verdict_its_split_and_no_control():
    test = nb.Experiment(["a", "b"])
    tell_even_period(test, 1, [320, 520])
    test = convert_to_format_2(test, {"a": "control"})
    test.tell_period(2, {"control": 1_000, "b": 9_000}, {"control": 80, "b": 1_170})
    assert (test.status, test.result().beats_control) == ("sure", None)


def test_an_older_file_regains_its_evidence_against_the_control():
    test = nb.Experiment(["a", "b"], control="a")
    tell_even_period(test, 1, [320, 370])
    loaded = convert_to_format_2(test, {})
    assert loaded.rule.book.lift_wealth == pytest.approx(test.rule.book.lift_wealth)


def test_periods_within_the_burn_in_are_no_evidence():
    start, winners = date(2027, 3, 1), []
    for seed in range(40):
        rng, test = np.random.default_rng(seed), nb.Experiment([0, 1], burn_in=timedelta(days=7))
        for day in range(28):
            successes = rng.binomial(10_000, [0.08, 0.1 if day < 7 else 0.072])
            tell_even_period(test, day, successes, size=10_000, at=start + timedelta(day))
            assert day >= 7 or (test.status, test.result().visitors) == ("running", 0)
        winners.append(test.result().best if test.status == "sure" else None)
    assert winners.count(0) >= 38 and 1 not in winners
    assert (test.result().burn_in_visitors, test.result().visitors) == (140_000, 420_000)


@pytest.mark.parametrize("method", ["drift-safe", "eb-tc"])
def test_asks_within_the_burn_in_are_no_evidence(method):
    test = nb.Experiment(["old", "new"], burn_in=1_000, budget=900, method=method, seed=0)
    draw, first_arms = random.Random(0).random, []
    for second in range(1_000):
        choice = test.ask(user=second, at=second)
        test.tell(choice, draw() < (0.9 if choice.action == "new" else 0.5))
        first_arms.append(choice.action)
        assert choice.probability == 0.5
    test.withdraw(test.ask(at=999))
    test.ask(at=999)
    test = reload(test)
    result = test.result()
    assert (result.visitors, result.burn_in_visitors, result.repeats) == (0, 1_001, 0)
    assert [test.ask(user=user, at=1_000).action for user in range(50)] == first_arms[:50]
    with pytest.raises(nb.InputError, match="at= is needed"):
        test.ask()
    while not test.done:
        choice = test.ask(at=1_000)
        test.tell(choice, draw() < (0.2 if choice.action == "new" else 0.5))
    assert (test.status, test.result().best) == ("sure", "old")


def test_the_minimum_duration_starts_after_the_burn_in():
    test = nb.Experiment(["a", "b"], burn_in=2, min_duration=3)
    for time in range(6):
        assert not test.done
        tell_even_period(test, time, [200, 600], at=time)
    assert test.done


@pytest.mark.parametrize("control", [None, "a", "b"])
def test_the_loss_of_a_best_guess_is_no_less_than_its_interval_shows(control):
    test = nb.Experiment(["a", "b"], control=control)
    test.tell_period(1, {"a": 20_000, "b": 20_000}, {"a": 820, "b": 735})
    result = test.result()
    best, rival = result.arms
    assert (result.status, best.arm) == ("running", "a")
    assert result.reported_loss == (-best.low if control == "b" else rival.high) > result.loss
    assert f"loses at most {100 * result.reported_loss:.3g} points" in result.verdict()
