"""The loop as a user drives it."""

import random
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest.experiments import Guardrail, arrivals

RATES = {"a": 0.3, "b": 0.5, "c": 0.2}


def run(test, rates=RATES):
    draw = random.Random(0).random
    while not test.done:
        choice = test.ask()
        test.tell(choice, draw() < rates[choice.action])
    return test.result()


def refused(test, call, words, kind=nb.InputError):
    before = test.to_bytes()
    with pytest.raises(kind, match=words):
        call()
    assert test.to_bytes() == before


def test_the_plain_loop_ends_and_then_serves_the_winner():
    test = nb.Experiment(["a", "b", "c"], outcome_type="binary", margin=0.0025, seed=0)
    result = run(test)
    assert (result.status, result.best, result.arms[0].arm) == ("sure", "b", "b")
    assert result.loss <= 0.0025 and result.beats_control is None
    assert {(c.action, c.probability) for c in (test.ask() for _ in range(20))} == {("b", 1.0)}
    assert test.shares() == {"a": 0, "b": 1, "c": 0}
    assert "Sure at 95%" in str(result)


def test_lower_is_better_reports_in_the_users_units():
    result = run(nb.Experiment(RATES, lower_is_better=True, control="b", seed=0))
    best = result.arms[0]
    assert (result.best, result.reference, result.beats_control) == ("c", "b", True)
    assert best.low < -0.3 < best.high < 0 and best.mean == pytest.approx(0.2, abs=0.05)


def test_a_spent_budget_gives_a_useful_answer():
    result = run(nb.Experiment(RATES, budget=333, seed=0), {"a": 0.5, "b": 0.55, "c": 0.45})
    assert (result.status, result.visitors, len(result.contenders)) == ("unsure", 333, 3)
    assert sum(arm.visitors for arm in result.arms) == 333 and 0 < result.loss < 0.5


def test_a_result_before_any_data_claims_nothing():
    result = nb.Experiment(RATES).result()
    assert (result.status, result.loss, result.arms[1].mean) == ("running", 1.0, None)
    assert "No verdict yet" in str(result)


def test_shares_are_frozen_within_a_period():
    test, draw, seen = nb.Experiment(RATES, period_size=120, seed=0), random.Random(0).random, []
    for _ in range(240):
        seen.append(test.shares())
        choice = test.ask()
        assert choice.probability == seen[-1][choice.action]
        test.tell(choice, draw() < RATES[choice.action])
    assert seen[0] == seen[119] != seen[120] == seen[239]


def test_a_user_has_one_arm_and_one_outcome():
    test = nb.Experiment(RATES, seed=0)
    first = [test.ask(user=f"u{at}") for at in range(100)]
    for outcome in (1, 0, 1):
        again = [test.ask(user=f"u{at}") for at in range(100)]
        assert [c.action for c in again] == [c.action for c in first]
        for choice in again:
            test.tell(choice, outcome)
    result = test.result()
    assert (result.visitors, result.repeats) == (100, 200)
    assert {arm.mean for arm in result.arms} == {1.0}


def test_a_retired_arm_is_not_served_even_to_its_users():
    test = nb.Experiment(RATES, seed=0)
    gone = test.ask(user=1).action
    test.retire_arm(gone)
    assert gone not in {test.ask(user=at).action for at in range(100)}


def test_only_conversions_within_a_window():
    test = nb.Experiment(RATES, window=timedelta(minutes=5), seed=0)
    draw, now = random.Random(0).random, datetime(2027, 1, 4)
    while not test.done:
        choice = test.ask(at=(now := now + timedelta(seconds=1)))
        if draw() < RATES[choice.action]:
            test.tell(choice, 1)
    result = test.result()
    assert result.best == "b" and result.silent > 0
    assert result.arms[0].mean == pytest.approx(0.5, abs=0.1)


def test_an_outcome_after_its_window_is_not_counted():
    test = nb.Experiment(RATES, window=10, seed=0)
    early, late = test.ask(at=0), test.ask(at=0)
    test.tell(early, 1, at=10)
    assert (test.result().visitors, test.result().waiting) == (1, 1)
    test.tell(late, 1, at=10.5)
    result = test.result()
    assert (result.visitors, result.silent, result.late) == (2, 1, 1)


def conversions_only(test, delay, steps):
    draw, due = random.Random(0).random, {}
    for step in range(steps):
        choice = test.ask()
        if draw() < RATES[choice.action]:
            due.setdefault(step + delay(choice.action, draw), []).append(choice)
        for each in due.pop(step, ()):
            test.tell(each, 1)
        yield step


def test_only_conversions_and_no_window():
    test = nb.Experiment(RATES, seed=0)
    for step in conversions_only(test, lambda arm, _: 5000 * (arm == "b"), 103_000):
        assert step > arrivals.PATIENCE or not test.done
    assert (test.status, test.result().best) == ("sure", "b")


def test_long_delays_make_it_wait_longer():
    test = nb.Experiment(RATES, seed=0)
    for _ in conversions_only(test, lambda arm, draw: int(1e6 * draw() * (arm == "b")), 120_000):
        assert not test.done


def test_an_outcome_that_was_presumed_0_withdraws_the_verdict():
    test = nb.Experiment(RATES, seed=0)
    straggler = test.ask()
    list(conversions_only(test, lambda *_: 0, 103_000))
    assert test.done
    test.tell(straggler, 1)
    assert (test.status, test.result().late) == ("running", 1)


def test_a_minimum_duration_holds_back_every_decision():
    test, day = nb.Experiment(["a", "b"], min_duration=timedelta(7)), date(2027, 1, 1)
    for _ in range(8):
        assert not test.done and len(test.result().contenders) == 2
        test.tell_period(day, {"a": 900, "b": 900}, {"a": 90, "b": 400}, at=day)
        day += timedelta(1)
    assert test.done


def test_revenue_is_counted_up_to_its_cap():
    test = nb.Experiment(RATES, "revenue", cap=100, seed=0)
    test.tell(test.ask(), 25_000.0)
    assert [arm.mean for arm in test.result().arms if arm.visitors] == [100]
    choice = test.ask()
    refused(test, lambda: test.tell(choice, -1), "at least 0")


def test_told_periods_give_one_result_whatever_the_seed_or_order():
    visitors, sums = {"a": 9000, "b": 9100, "c": 8000}, {"a": 450, "b": 520, "c": 300}
    tests = [
        nb.Experiment(arms, seed=seed)
        for seed, arms in enumerate((["a", "b", "c"], ["c", "b", "a"]))
    ]
    for test in tests:
        test.tell_period(1, visitors, sums)
    first, second = (test.result() for test in tests)
    assert first.loss == pytest.approx(second.loss) and first.contenders == second.contenders


def test_traffic_that_follows_the_shares_passes():
    test, draws = nb.Experiment(RATES), np.random.default_rng(0)
    for period in range(30):
        counts = draws.multinomial(3000, list(test.shares().values()))
        test.tell_period(
            period,
            dict(zip(RATES, counts, strict=True)),
            dict(zip(RATES, counts // 9, strict=True)),
        )
    assert test.result().traffic_ok is True
    test.tell_period("skewed", {"a": 9000}, {"a": 1000}, shares={"a": 1, "b": 1})
    assert test.result().traffic_ok is False


@pytest.mark.parametrize(
    ("visitors", "sums", "words"),
    [
        ({"a": 5, "b": 5}, {"a": 6, "b": 1}, "more successes than visitors"),
        ({"a": 5, "z": 5}, {"a": 1, "z": 1}, "unknown arm in visitors: 'z'"),
        ({"a": 5}, {"a": 1, "b": 1}, "more successes than visitors"),
        ({"a": 5, "b": 5}, {"a": 1}, "'b' has visitors but is missing from sums"),
        ({"a": -5}, {"a": 0}, "at least 0"),
        ({"a": 5.5}, {"a": 0}, "whole number"),
        ({"a": 5}, {"a": 0.5}, "whole number"),
        ({"a": 5}, {"a": -1}, "at least 0"),
        ({"a": 5}, {"a": float("nan")}, "finite"),
        ([5, 5, 5], [1, 1, 1], "must map each arm"),
    ],
)
def test_a_bad_period_changes_nothing(visitors, sums, words):
    test = nb.Experiment(RATES, seed=0)
    refused(test, lambda: test.tell_period("monday", visitors, sums), words)


def test_a_period_may_be_repeated_only_with_the_same_numbers():
    test = nb.Experiment(RATES, seed=0)
    test.tell_period(date(2027, 1, 4), {"a": 50, "b": 40}, {"a": 5, "b": 4})
    test.add_arm("d")
    before = test.to_bytes()
    test.tell_period("2027-01-04", {"b": 40, "a": 50, "c": 0}, {"a": 5.0, "b": 4})
    assert test.to_bytes() == before
    other = ("2027-01-04", {"a": 50, "b": 40}, {"a": 5, "b": 5})
    refused(test, lambda: test.tell_period(*other), "other numbers", nb.ConflictError)


@pytest.mark.parametrize("squares", [10, 41])
def test_impossible_squares_are_refused(squares):
    test = nb.Experiment(RATES, "bounded", outcome_range=(0, 4))
    refused(test, lambda: test.tell_period(1, {"a": 5}, {"a": 10}, {"a": squares}), "squares")


@pytest.mark.parametrize("outcome", [2, -1, 0.5, float("nan"), "1", None, [1]])
def test_a_bad_outcome_changes_nothing(outcome):
    test = nb.Experiment(RATES, seed=0)
    choice = test.ask()
    refused(test, lambda: test.tell(choice, outcome, at=5), "outcome must be")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"margin": 5}, "below 1"),
        ({"margin": 0.1, "relative_margin": 0.1}, "not both"),
        ({"target_confidence": 95}, "target_confidence"),
        ({"control": "z"}, "unknown control"),
        ({"outcome_type": "revenue"}, "needs a cap"),
        ({"outcome_type": "bounded", "outcome_range": (3, 1)}, "outcome_range"),
        ({"cap": 5}, "goes with"),
        ({"guardrail": Guardrail(0.01)}, "against the control"),
        ({"method": "eb-tcc"}, "did you mean"),
        ({"method": "eb-tc", "control": "a"}, "drift-safe"),
        ({"method": "sequential-halving"}, "needs a budget"),
        ({"method": "drift-safe", "outcome_type": "gaussian"}, "bounded"),
        ({"stopping": "heuristic"}, "only for the methods from papers"),
        ({"lower_is_better": "no"}, "True or False"),
    ],
)
def test_bad_settings_name_the_cause(settings, words):
    with pytest.raises(nb.InputError, match=words):
        nb.Experiment(RATES, **settings)


def test_a_failing_allocation_changes_nothing():
    class Broken:
        def shares(self, standings):
            return [1, -1, 0]

    test = nb.Experiment(RATES, method=Broken(), window=5)
    refused(test, lambda: test.ask(user="u", at=3), "a weight")


ACTIONS = (
    "ask",
    "user",
    "tell",
    "burst",
    "wait",
    "period",
    "add",
    "retire",
    "close",
    "reload",
    "undo",
)


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 99)), max_size=40))
def test_a_reloaded_copy_keeps_step_through_anything(script):
    settings = {"control": 0, "guardrail": Guardrail(0.2), "window": 30, "relative_margin": 0.3}
    ends = []
    for reloads in (False, True):
        test, ids, now = nb.Experiment(range(3), budget=900, seed=1, **settings), [], 0
        for step, (action, number) in enumerate(script):
            if action in ("ask", "user"):
                ids.append(test.ask(number % 3 if action == "user" else None, id=step, at=now).id)
            elif action == "tell" and ids:
                test.tell(ids.pop(number % len(ids)), number % 2, guardrail=number % 5 == 0, at=now)
            elif action == "burst":
                for at in range(number):
                    choice = test.ask(id=f"{step}-{at}", at=now)
                    test.tell(choice, choice.action == 1, guardrail=0)
            elif action == "wait":
                test.advance(now := now + number)
            elif action == "period":
                counts, sums = {0: 99, 1: 99}, {0: 9, 1: number}
                test.tell_period(step, counts, sums, guardrail_sums={0: 1, 1: 1})
            elif action == "add":
                test.add_arm(len(test.arms))
            elif action == "retire":
                test.retire_arm(1 + number % (len(test.arms) - 1))
            elif action == "undo" and ids:
                with suppress(nb.UnknownIdError):
                    test.withdraw(ids.pop(number % len(ids)))
            elif action == "close":
                test.close_period()
            elif action == "reload" and reloads:
                test = nb.Experiment.from_bytes(test.to_bytes())
        assert sum(test.shares().values()) == pytest.approx(1)
        ends.append((test.to_bytes(), test.result()))
    assert ends[0] == ends[1]


@pytest.mark.parametrize(
    ("method", "array", "at"),
    [
        ("drift-safe", "marks", 0),
        ("drift-safe", "opponents", 0),
        ("eb-tc", "state", 0),
        ("eb-tc", "state", 2),
    ],
)
def test_a_saved_index_out_of_range_is_refused(method, array, at, tmp_path):
    test = nb.Experiment(RATES, method=method, seed=0)
    test.rule.arrays()[array][at] = 3
    test.save(tmp_path / "test.nb")
    with pytest.raises(nb.InputError, match="damaged"):
        nb.load(tmp_path / "test.nb")


@pytest.mark.parametrize("method", ["drift-safe", "eb-tc"])
def test_a_withdrawn_ask_is_forgotten(method):
    test = nb.Experiment(RATES, method=method, budget=120, seed=0)
    first, *others = [test.ask(user=at, id=at) for at in range(120)]
    for choice in others[1:]:
        test.tell(choice, 1)
    test.withdraw(others[0])
    test.withdraw(0)
    result = test.result()
    assert (result.visitors, result.waiting, result.silent, test.done) == (118, 0, 0, False)
    refused(test, lambda: test.tell(first, 1), "no ask", nb.UnknownIdError)
    refused(test, lambda: test.withdraw(5), "not open", nb.UnknownIdError)
    for at in (0, 1):
        test.tell(test.ask(user=at, id=at), 1)
    assert test.done and sum(arm.visitors for arm in test.result().arms) == 120


def test_an_overruled_ask_stands_as_logged():
    test = nb.Experiment(RATES, seed=0)
    drawn = test.ask(user="u")
    logged = nb.Choice(drawn.id, "a" if drawn.action != "a" else "b", drawn.probability)
    refused(test, lambda: test.overrule(nb.Choice(drawn.id, "z", 0.5)), "unknown arm")
    test.overrule(logged)
    assert test.ask(id=drawn.id) == logged and test.ask(user="u").action == logged.action
    test.tell(drawn.id, 1)
    assert [arm.arm for arm in test.result().arms if arm.visitors] == [logged.action]


def test_nothing_is_bet_on_asks_that_were_drawn_with_other_shares():
    test = nb.Experiment(RATES, seed=0)
    for step in range(2000):
        arm = "abc"[step % 3]
        test.overrule(nb.Choice(test.ask(id=step).id, arm, 0.9))
        test.tell(step, arm == "b")
    assert (test.status, test.result().best) == ("running", "b")


def test_an_outcome_is_checked_before_its_id():
    with pytest.raises(nb.InputError, match="outcome must be"):
        nb.Experiment(RATES).tell("never-asked", 7)


@pytest.mark.parametrize("method", ["drift-safe", "eb-tc"])
def test_the_forecast_is_about_right(method):
    ratios = []
    for seed in range(25):
        test = nb.Experiment(RATES, margin=0.02, method=method, seed=seed)
        assert test.remaining() is None
        draws, rates, period = np.random.default_rng(seed), [0.3, 0.32, 0.28], 0
        while not test.done:
            counts = draws.multinomial(600, list(test.shares().values()))
            told = (
                dict(zip(RATES, n, strict=True)) for n in (counts, draws.binomial(counts, rates))
            )
            test.tell_period(period := period + 1, *told)
            if period == 3:
                foreseen = 1800 + test.remaining()
        if period > 3:
            ratios.append(600 * period / foreseen)
        assert test.remaining() == 0
    assert 0.6 < np.median(ratios) < 1.6
