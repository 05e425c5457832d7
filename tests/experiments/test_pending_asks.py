"""Asks whose outcomes are late or missing, retries, and threads. All visitors are simulated."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextbest as nb
from nextbest.experiments import Guardrail, arrivals
from tests.experiments.test_guarantee import rare

RATES = {"control": 0.2, "new": 0.4}


def test_users_who_buy_on_a_return_visit_keep_the_intervals_valid():
    miss_count = 0
    for seed in range(20):
        test, draw = nb.Experiment(RATES, window=2_000, seed=seed), random.Random(seed).random
        for second in range(6_000):
            test.ask(user=second, at=second)
            if second >= 1_900:
                choice = test.ask(user=second - 1_900, at=second)
                if draw() < RATES[choice.action]:
                    test.tell(choice, 1, at=second)
        result = test.result()
        assert result.status == "sure" and result.visitors > 2_000
        miss_count += not result.lift.low <= 0.2 <= result.lift.high
    assert rare(miss_count, 20)
    assert {test.ask(user=user, at=9_000).action for user in range(100)} == {"new"}


def test_outcomes_under_another_arm_do_not_count_for_a_retired_one():
    test = nb.Experiment(["a", "b", "c"], seed=0)
    first_arms = [test.ask(user=user).action for user in range(300)]
    test.retire_arm("c")
    for user in range(300):
        test.tell(test.ask(user=user), 1)
    result = test.result()
    assert {arm.arm: arm.visitors for arm in result.arms}["c"] == 0
    assert result.discarded_visitors == first_arms.count("c") == 300 - result.visitors


def make_short_timeout_experiment(monkeypatch, **settings):
    """Return an experiment that presumes an outcome to be 0 after 200 asks."""
    monkeypatch.setattr(arrivals, "CAUTION", 0)
    test = nb.Experiment(RATES, seed=0, **settings)
    test._arrivals.clock.patience = 200
    return test


def test_a_wrongly_presumed_outcome_discards_all_evidence(monkeypatch):
    test = make_short_timeout_experiment(monkeypatch, guardrail=Guardrail(0.03))
    draw, late = random.Random(0).random, []
    while not test.done:  # Refunds are told late, so the new arm seems to have none.
        choice = test.ask()
        if draw() < {"control": 0.02, "new": 0.12}[choice.action]:
            late.append(choice)
        else:
            test.tell(choice, draw() < RATES[choice.action], guardrail=0)
    assert test.result().best == "new"
    test.tell(late[0], 1, guardrail=1)
    test = nb.Experiment.from_bytes(test.to_bytes())
    result = test.result()
    assert (result.status, result.visitors, result.lift) == ("running", 0, None)
    assert [(arm.visitors, arm.low, arm.high) for arm in result.arms[1:]] == [(0, -1, 1)]
    assert result.discarded_visitors > 0
    while not test.done:
        choice = test.ask()
        refund = draw() < {"control": 0.02, "new": 0.12}[choice.action]
        test.tell(choice, draw() < RATES[choice.action], guardrail=refund)
    result = test.result()
    assert (result.best, result.lift.standing) == ("control", "blocked")
    assert result.visitors == sum(arm.visitors for arm in result.arms)


@pytest.mark.parametrize("has_users", [False, True])
def test_a_restart_reports_true_reasons_for_uncounted_outcomes(monkeypatch, has_users):
    test = make_short_timeout_experiment(monkeypatch)
    draw, late = random.Random(0).random, test.ask()
    while not test.done:
        choice = test.ask()
        test.tell(choice, draw() < RATES[choice.action])
    served_winner = [test.ask(user=user if has_users else None) for user in range(20)]
    assert test.result().silent == 1
    for choice in (late, *served_winner):
        test.tell(choice, 1)
    result = test.result()
    assert (result.status, result.silent, result.late, result.repeats) == ("running", 0, 1, 0)
    assert "presumed 0 and do not count" in str(result)
    assert "window" not in str(result) and "returning" not in str(result)


def test_a_method_that_cannot_restart_drops_its_intervals(monkeypatch):
    test = make_short_timeout_experiment(monkeypatch, method="eb-tc")
    draw, late = random.Random(0).random, test.ask()
    while not test.done:
        choice = test.ask()
        test.tell(choice, draw() < RATES[choice.action])
    test.tell(late, 1)
    result = nb.Experiment.from_bytes(test.to_bytes()).result()
    assert (result.status, result.loss, result.arms[1].high) == ("unsure", None, None)


@pytest.mark.parametrize(("window", "has_clock"), [(None, False), (200, False), (200, True)])
def test_conversions_alone_give_the_result_of_telling_everything(monkeypatch, window, has_clock):
    results = []
    for tells_zeros in (False, True):
        test = make_short_timeout_experiment(
            monkeypatch, window=window, budget=600, stopping="never"
        )
        draw, due = random.Random(0).random, {}
        for step in range(1_000):
            choice = test.ask(at=step if has_clock else None)
            if (outcome := draw() < RATES[choice.action]) or tells_zeros:
                due.setdefault(step + 150 * (choice.action == "new"), []).append((choice, outcome))
            for told in due.pop(step, ()):
                test.tell(*told)
        results.append(test.result())
    assert results[0].arms == results[1].arms and results[0].visitors == 600
    assert results[0].silent > 300 and results[0].lift.low < 0.2 < results[0].lift.high


def test_the_window_of_an_ask_without_a_time_starts_at_the_next_timestamp():
    test = nb.Experiment(RATES, window=10, seed=0)
    test.advance(0)
    test.ask()
    test = nb.Experiment.from_bytes(test.to_bytes())
    for timestamp, silent_count in ((1_000, 0), (1_010, 0), (1_011, 1)):
        test.advance(timestamp)
        assert test.result().silent == silent_count


@pytest.mark.parametrize("first_user", ["u1", None])
@pytest.mark.parametrize("is_told", [False, True])
def test_a_reused_id_with_another_user_is_a_conflict(first_user, is_told):
    test = nb.Experiment(RATES, seed=0)
    choice = test.ask(first_user, id="k")
    if is_told:
        test.tell(choice, 1)
    test = nb.Experiment.from_bytes(before := test.to_bytes())
    with pytest.raises(nb.ConflictError, match="user"):
        test.ask("u2", id="k")
    assert test.ask(first_user, id="k") == choice and test.to_bytes() == before


def test_a_withdrawn_id_may_be_asked_for_another_user():
    test = nb.Experiment(RATES, seed=0)
    test.withdraw(test.ask("u1", id="k"))
    assert test.ask("u2", id="k") == test.ask("u2", id="k")


def test_eight_threads_share_an_experiment_that_is_then_saved(tmp_path):
    test, path = nb.Experiment(RATES, stopping="never", seed=0), tmp_path / "test.nextbest"

    def serve_visitors(thread):
        for step in range(2_000):
            test.tell(test.ask(user=f"{thread}-{step}"), step % 2)
            if step == 250 * thread:
                nb.Experiment.from_bytes(test.to_bytes())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve_visitors, range(8)))
    finally:
        sys.setswitchinterval(interval)
    test.save(path)
    result = nb.load(path).result()
    assert result == test.result() and result.waiting == 0
    assert sum(arm.visitors * arm.mean for arm in result.arms) == pytest.approx(8_000)
    assert result.visitors == 16_000
