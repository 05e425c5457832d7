"""What the default learns, with no tuning or scaling."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_digits

import nextbest as nb
from nextbest import examples
from nextbest.cli.bandit import demo
from nextbest.simulation.front_page import visits


def play(bandit, contexts, labels):
    rewards = []
    for context, label in zip(contexts, labels, strict=True):
        choice = bandit.ask(context)
        rewards.append(choice.action == label)
        bandit.tell(choice, rewards[-1])
    return np.array(rewards)


def test_digits():
    rows, labels = load_digits(return_X_y=True)
    orders = [np.random.default_rng(seed).permutation(len(rows)) for seed in (7, 8, 9)]
    means = [play(nb.Bandit(range(10), seed=0), rows[at], labels[at]).mean() for at in orders]
    assert np.mean(means) > 0.86


def test_letter_from_the_command_line(cli, data):
    table = data("bandits/letter-recognition.csv.gz")
    _, output, _ = cli("bandit", "simulate", table, "--target", "letter", "--json")
    assert json.loads(output)["mean_reward"] > 0.72


def test_the_example_and_a_missing_column(cli):
    result = demo(quiet=True)
    assert result["mean_reward"] > 2 * result["best_single_reward"]
    code, _, error = cli("bandit", "simulate", examples.path("shop-offers"), "--target", "offer")
    assert code == 2
    assert "'offer'" in error


@pytest.mark.parametrize("outlier_at", [0, 5, 500])
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_scale_and_outliers_do_not_matter(scale, shift, outlier_at):
    rows = np.random.default_rng(0).normal(size=(1_500, 3))
    labels, rows = rows.argmax(axis=1), rows * scale + shift
    rows[outlier_at] = 1e300, -1e300, 1e-300
    assert play(nb.Bandit(range(3), seed=0), rows, labels)[-500:].mean() > 0.9


def test_an_item_may_suit_the_middle_of_a_range():
    """Among this many other numbers, neighbours alone do not find it."""
    rows = np.random.default_rng(0).normal(size=(3_000, 16))
    labels = np.abs(rows[:, 5]) < 0.67
    assert play(nb.Bandit(range(2), seed=0), rows, labels)[-1_000:].mean() > 0.92


def test_a_change_of_units_is_followed():
    rows = np.random.default_rng(0).normal(size=(4_000, 3))
    labels = rows.argmax(axis=1)
    rows[2_000:] *= 1e-6
    assert play(nb.Bandit(range(3), seed=0), rows, labels)[-500:].mean() > 0.85


def test_forgets_when_the_labels_change():
    rows = np.random.default_rng(0).normal(size=(11_000, 4))
    labels = (rows.argmax(axis=1) + (np.arange(len(rows)) >= 10_000)) % 4
    assert play(nb.Bandit(range(4), seed=0), rows, labels)[-400:].mean() > 0.8


@pytest.mark.parametrize("context", [None, {"page": "home"}])
@pytest.mark.parametrize(
    ("rates", "half"), [((0.8, 0.5, 0.3), 5_000), ((0.05, 0.02, 0.01), 40_000)]
)
def test_forgets_when_the_best_item_changes(context, rates, half):
    bandit, picks = nb.Bandit(range(3), seed=0), []
    for step, point in enumerate(np.random.default_rng(0).random(2 * half)):
        choice = bandit.ask(context)
        bandit.tell(choice, point < rates[choice.action if step < half else 2 - choice.action])
        picks.append(choice.action)
    assert np.mean(np.array(picks[half // 2 : half]) == 0) > 0.85
    assert np.mean(np.array(picks[-half // 2 :]) == 2) > 0.75


@pytest.mark.parametrize("context", [None, {"page": "home"}])
def test_small_differences_in_a_wide_range(context):
    bandit = nb.Bandit(range(3), reward_range=(0, 1_000), seed=0)
    for noise in np.random.default_rng(0).normal(size=1_500):
        choice = bandit.ask(context)
        bandit.tell(choice, 20 + choice.action + noise)
    assert bandit.probabilities(context)[2] > 0.9


def test_a_new_item_starts_from_its_features():
    bandit, topics = nb.Bandit(seed=0), ("sport", "tech", "food")
    for step, liked in enumerate(np.random.default_rng(0).choice(topics, 600)):
        items = {f"{topic}-{step // 20}": {"about": {"topic": topic}} for topic in topics}
        choice = bandit.ask({"user": {"likes": liked}}, items)
        bandit.tell(choice, choice.action.startswith(liked))
    fresh = {topic: {"about": {"topic": topic}} for topic in topics}
    for topic in topics:
        assert bandit.probabilities({"user": {"likes": topic}}, fresh)[topic] > 0.8


def test_the_front_page_beats_random_play():
    bandit, random, regret, idle = nb.Bandit(seed=0), np.random.default_rng(0), 0, 0
    for context, actions, rates in visits(40_000, seed=3):
        choice, best = bandit.ask(context, actions), max(rates.values())
        bandit.tell(choice, random.random() < rates[choice.action])
        regret, idle = regret + best - rates[choice.action], idle + best - sum(rates.values()) / 21
    assert regret < 0.65 * idle
