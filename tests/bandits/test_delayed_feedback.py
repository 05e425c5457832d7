"""Rewards that arrive late or never. All traffic is simulated."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest import bandits
from nextbest.bandits.delay_model import DelayModel
from nextbest.simulation.bandit import play_table
from nextbest.simulation.front_page import visits
from nextbest.simulation.reward_delivery import RewardDelivery

CLICK_RATES = (0.02, 0.025, 0.03, 0.035, 0.05)


def compute_regret(bandit, requests, mean_delay, *, omits_zeros, seed):
    """Play (context, actions, rates) requests, one each second."""
    window = bandit.window and int(bandit.window)
    delivery = RewardDelivery(
        len(requests), mean_delay, omits_zeros=omits_zeros, window=window, seed=seed
    )
    draws, regret = np.random.default_rng(seed).random(len(requests)).tolist(), 0.0
    for step, (context, actions, rates) in enumerate(requests):
        choice = bandit.ask(context, actions, at=float(step) if window else None)
        regret += max(rates.values()) - rates[choice.action]
        for delivered in delivery.exchange_reward(choice, draws[step] < rates[choice.action]):
            bandit.tell(*delivered)
    return regret


def repeat_request(rates, count):
    return [(None, None, dict(enumerate(rates)))] * count


@pytest.mark.parametrize(("mean_delay", "window"), [(0, None), (0, 600), (200, None), (200, 2_000)])
def test_clicks_alone_teach_without_context(mean_delay, window):
    """Uniform play has 720. With every outcome told, 3 runs in 48 were above 100."""
    requests = repeat_request(CLICK_RATES, 40_000)
    regrets = [
        compute_regret(
            nb.Bandit(range(5), window=window, seed=seed),
            requests,
            mean_delay,
            omits_zeros=True,
            seed=seed,
        )
        for seed in range(5)
    ]
    assert np.median(regrets) < 100


def test_clicks_alone_teach_the_simulated_front_page():
    requests = list(visits(30_000, seed=31))
    immediate = compute_regret(nb.Bandit(seed=0), requests, 0, omits_zeros=False, seed=0)
    late = compute_regret(nb.Bandit(seed=0), requests, 200, omits_zeros=True, seed=0)
    assert late < 1.3 * immediate


def test_letter_with_late_successes_alone(data):
    path = data("bandits/letter-recognition.csv.gz")
    report, bandit = play_table(path, "Letter", delay=20, successes_only=True)
    assert report.mean_reward >= 0.75
    assert bandit.result().mean_reward == pytest.approx(report.mean_reward, abs=0.003)


def test_a_best_item_that_starts_with_no_clicks_is_not_starved():
    """A constant confidence level left it little more than the floor's 2 asks in 1,000."""
    bandit = nb.Bandit(range(5), seed=0)
    shown = [0] * 9_000 + [1, 2, 3] * 300 + [4] * 75
    clicks = [index % 28 == 0 and item == 0 for index, item in enumerate(shown)]
    bandit.fit([None] * len(shown), shown, clicks)
    assert bandit.probabilities()[4] > 0.02


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_clicks_delivered_in_batches(is_shuffled):
    """A run of clicks and then a run of imputed zeros must not pass for drift."""
    bandit, random = nb.Bandit(range(3), seed=0), np.random.default_rng(0)
    for _ in range(10):
        choices = bandit.ask_many([None] * 2_000)
        clicked = [each for each in choices if random.random() < (0.3, 0.5, 0.2)[each.action]]
        for index in random.permutation(len(clicked)) if is_shuffled else range(len(clicked)):
            bandit.tell(clicked[index], 1)
    assert sum(each.action == 1 for each in choices) > 1_950
    counts = bandit.learner.tally.counts(np.array([bandit.learner.tally.keys[1]]))[0]
    assert counts[2] == counts[0] > 15_000


def test_drift_is_detected_from_late_clicks():
    bandit = nb.Bandit(range(3), seed=0)
    requests = repeat_request((0.5, 0.3, 0.1), 10_000) + repeat_request((0.1, 0.3, 0.2), 3_000)
    compute_regret(bandit, requests, 30, omits_zeros=True, seed=0)
    assert bandit.probabilities()[1] > 0.9


@pytest.mark.parametrize("method", ["auto", "thompson", "slate-weights"])
@pytest.mark.parametrize("ordered", [True, False])
def test_clicks_alone_teach_slates(method, ordered):
    rates = np.array([0.02, 0.3, 0.02, 0.02, 0.25, 0.02])
    bandit, random = nb.Bandit(range(6), method=method, seed=0), np.random.default_rng(0)
    delivery, shown = RewardDelivery(2_000, 20, omits_zeros=True), Counter()
    for step in range(2_000):
        slate = bandit.ask_slate(size=2, ordered=ordered)
        shown.update(slate.action if step >= 1_500 else ())
        clicks = {item: 1 for item in slate.action if random.random() < rates[item]}
        for delivered in delivery.exchange_reward(slate, clicks):
            bandit.tell(*delivered)
    assert shown[1] + shown[4] > 750  # Uniform play gives 333.


@pytest.mark.parametrize("seed", range(4))
def test_an_item_that_failed_in_the_first_position_returns_there_if_it_earns_below(seed):
    """Its nearest neighbours, which are all from the first position, once kept it out for good."""
    bandit, random = nb.Bandit(range(24), seed=seed), np.random.default_rng(seed)
    delivery = RewardDelivery(1_500, 50, omits_zeros=True, seed=seed)
    for _ in range(1_500):
        slate = bandit.ask_slate({"region": "north"}, size=4)
        rates = np.where(np.array(slate.action) % 8 == 3, 0.15, 0.02) * [1, 0.8, 0.6, 0.5]
        clicks = {
            item: 1
            for item, rate in zip(slate.action, rates, strict=True)
            if random.random() < rate
        }
        for delivered in delivery.exchange_reward(slate, clicks):
            bandit.tell(*delivered)
    slates = [bandit.ask_slate({"region": "north"}, size=4) for _ in range(20)]
    assert np.mean([item % 8 == 3 for slate in slates for item in slate.action[:3]]) > 0.8


def test_revenue_with_orders_alone():
    """The item with the largest orders earns the least for each ask."""
    bandit = nb.Bandit(range(2), reward_range=(0, 100), seed=0)
    random, delivery = np.random.default_rng(0), RewardDelivery(6_000, 50, omits_zeros=True)
    for _ in range(6_000):
        choice = bandit.ask()
        rate, size = ((0.1, 80), (0.7, 30))[choice.action]
        revenue = size * random.uniform(0.8, 1.2) * (random.random() < rate)
        for delivered in delivery.exchange_reward(choice, revenue):
            bandit.tell(*delivered)
    assert bandit.probabilities()[1] > 0.9


@pytest.mark.parametrize("context", [None, {"country": "se"}])
def test_a_trained_bandit_leaves_a_new_item_that_is_never_clicked(context):
    """Before the first click there is no delay to go by, and this item brings none."""
    clicks = [index % 17 == 0 for index in range(2_000)]
    bandit = nb.Bandit(["old", "new"], seed=0).fit([context] * 2_000, ["old"] * 2_000, clicks)
    assert sum(bandit.ask(context).action == "new" for _ in range(3_000)) < 300


def test_a_few_missing_graded_rewards_are_imputed():
    bandit, random = nb.Bandit(range(2), seed=0), np.random.default_rng(0)
    for _ in range(6_000):
        choice = bandit.ask()
        if random.random() < (0.92, 0.99)[choice.action]:
            bandit.tell(choice, random.uniform(0.7, 0.8) + 0.02 * (choice.action == 0))
    assert bandit.probabilities()[1] > 0.9


def test_failures_alone_with_a_default_of_one():
    bandit = nb.Bandit(["a", "b"], default_reward=1, seed=0)
    random, delivery = np.random.default_rng(0), RewardDelivery(4_000, 20, omits_zeros=True)
    for step in range(4_000):
        choice = bandit.ask({"group": f"g{step % 2}"})
        is_match = (choice.action == "a") == (step % 2 == 0)
        for failed, _ in delivery.exchange_reward(choice, random.random() < 0.3 - 0.25 * is_match):
            bandit.tell(failed, 0)
    assert bandit.predict([{"group": "g0"}, {"group": "g1"}]) == ["a", "b"]


def test_nothing_is_imputed_while_every_outcome_is_told():
    bandit = nb.Bandit(range(5), seed=0)
    compute_regret(bandit, repeat_request(CLICK_RATES, 5_000), 200, omits_zeros=False, seed=0)
    result = bandit.result()
    assert sum(item.count for item in result.items) == result.told < result.asked


def test_imputation_stops_once_slow_graded_rewards_prove_complete():
    """At first they look like rare orders, since few of them have arrived."""
    bandit, delivery = nb.Bandit(["a"], seed=0), RewardDelivery(3_000, 1_000, omits_zeros=False)
    for reward in np.random.default_rng(0).uniform(0.4, 0.6, 3_000):
        for delivered in delivery.exchange_reward(bandit.ask(), reward):
            bandit.tell(*delivered)
    result = bandit.result()
    assert [result.mean_reward, result.items[0].mean_reward] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("ask_count", [10, 1_000])
def test_the_mean_counts_unanswered_asks(ask_count):
    bandit = nb.Bandit(["a", "b"], window=600, seed=0)
    choices = [bandit.ask() for _ in range(ask_count)]
    for choice in choices[::10]:
        bandit.tell(choice, 1)
    result = bandit.result()
    assert result.mean_reward == pytest.approx(0.1)
    assert {item.name: item.count for item in result.items} == Counter(c.action for c in choices)


@pytest.mark.parametrize("rate", [0.03, 0.8])
def test_the_schedule_keeps_the_observed_mean_unbiased(rate):
    """Against a direct count of what recent asks would have shown, and been imputed."""
    random, model = np.random.default_rng(0), DelayModel()
    delays = (200 * -np.log1p(-(np.arange(256) + 0.5) / 256)).astype(int)
    for index, delay in enumerate(random.permutation(delays).tolist()):
        ask_count = 2_000 + int(index / rate)
        model.delivery_time = ask_count - 1
        model.record_tell(ask_count - 1 - delay, ask_count, 1.0)
    thresholds = np.array(model.compute_schedule().imputation_ages)
    ages = np.arange(900)[:, None]
    shown_rewards = rate * (delays <= ages).mean(axis=1)
    imputations = (1 - shown_rewards) * (thresholds <= ages).mean(axis=1)
    observed_mean = shown_rewards.sum() / (shown_rewards + imputations).sum()
    assert observed_mean == pytest.approx(rate, rel=0.02)


def test_a_revised_ridge_regression_equals_one_told_at_once():
    late, reference = (nb.Bandit(["a"], method="linucb", seed=0) for _ in range(2))
    delivery, contexts = RewardDelivery(400, 15, omits_zeros=True), ({"k": "x"}, {"k": "y"})
    for bandit in (late, reference):  # Both contexts get their columns first.
        bandit.fit(contexts * 5, ["a"] * 10, [0] * 10)
    for step in range(400):
        reward = float(step < 200 and step % 3 == 0)
        reference.tell(reference.ask(contexts[step % 2]), reward)
        for delivered in delivery.exchange_reward(late.ask(contexts[step % 2]), reward):
            late.tell(*delivered)
    late.expire()
    expected = reference.learner.method.state()["seats"]
    assert late.learner.method.state()["seats"] == pytest.approx(expected, abs=1e-9)


def test_a_custom_method_learns_each_ask_once_and_in_order():
    class Recorder:
        def __init__(self):
            self.learned = []

        def probabilities(self, context, actions):
            return "a"

        def learn(self, context, actions, action, probability, reward):
            self.learned.append((context["step"], reward))

    recorder = Recorder()
    bandit, choices = nb.Bandit(["a"], method=recorder), []
    for step in range(300):
        choices.append(bandit.ask({"step": step}))
        if step >= 10 and step % 5 == 0:
            bandit.tell(choices[step - 5 - step % 2 * 5], 1)
    told = {step - 5 - step % 2 * 5 for step in range(10, 300, 5)}
    assert sorted(recorder.learned)[:270] == [(step, step in told) for step in range(270)]
    assert recorder.learned[50:] == sorted(recorder.learned[50:])


OPERATIONS = st.lists(
    st.tuples(st.sampled_from("aaaassccczwl"), st.integers(0, 10**6)), min_size=60, max_size=200
)


@pytest.mark.parametrize("method", ["auto", bandits.SquareCB()], ids=["auto", "squarecb"])
@given(operations=OPERATIONS)
def test_any_interleaving_resumes_exactly_and_counts_exactly(method, operations):
    """Asks, slates, clicks, zeros, withdrawals and reloads, against a plain count."""
    pair = [nb.Bandit(["a", "b", "c"], method=method, max_open=40, seed=0) for _ in range(2)]
    pending, shown, earned = [], Counter(), Counter()
    for step, (operation, number) in enumerate(operations):
        context = {"x": number % 7} if number % 3 else None
        if operation == "l":
            pair[1] = nb.Bandit.from_bytes(pair[1].to_bytes())
        elif operation in "as":
            choice, twin = (
                each.ask(context, id=step)
                if operation == "a"
                else each.ask_slate(context, size=2, id=step)
                for each in pair
            )
            assert choice == twin
            shown.update(choice.action)
            pending = [*pending, choice][-40:]
        elif pending:
            choice = pending.pop(-1 - number % min(len(pending), 12))
            reward = float(operation == "c")
            for each in pair:
                if operation == "w":
                    each.withdraw(choice)
                else:
                    each.tell(choice, reward if len(choice.action) == 1 else [reward, 0])
            earned[choice.action[0]] += reward
            shown.subtract(choice.action if operation == "w" else ())
    assert pair[0].to_bytes() == pair[1].to_bytes()
    pair[0].expire()
    items = [item for item in pair[0].result().items if item.count]
    assert {item.name: item.count for item in items} == +shown
    assert {item.name: round(item.count * item.mean_reward) for item in items} == {
        name: earned[name] for name in +shown
    }


def test_a_reused_id_with_another_request_is_a_conflict():
    bandit = nb.Bandit(seed=0)
    choice = bandit.ask({"a": 1, "b": 2}, ["x", "y"], id="k")
    assert bandit.ask({"b": 2, "a": 1.0}, ["y", "x"], id="k") == choice
    before = bandit.to_bytes()
    for repeat_ask, parameter in (
        (lambda: bandit.ask({"a": 1, "b": 2}, ["x", "y", "z"], id="k"), "actions"),
        (lambda: bandit.ask({"a": 2}, ["x", "y"], id="k"), "context"),
        (lambda: bandit.ask_slate(None, ["x", "y"], size=2, id="k"), "size"),
        (lambda: bandit.ask_many([None, None], ["p", "q"], ids=["new", "k"]), "actions"),
    ):
        with pytest.raises(nb.ConflictError, match=parameter):
            repeat_ask()
    assert bandit.to_bytes() == before
    bandit.tell(choice, 1)
    with pytest.raises(nb.ConflictError, match="actions"):
        bandit.ask(None, ["p", "q"], id="k")
