"""The default bandit, through its public interface."""

from random import random

import numpy as np

import nextbest as nb
from bench.measure import seconds_each
from bench.work import bandits_traffic as traffic
from bench.work.feedback import play_library


def decisions(items: int, features: str, among: int = 0) -> float:
    bandit, requests = nb.Bandit(seed=0), traffic.requests(items, features, among)

    def work() -> int:
        for context, actions, rates in requests:
            choice = bandit.ask(context, actions)
            bandit.tell(choice, random() < rates[choice.action])
        return len(requests)

    return 1 / seconds_each(work)


def slates(items: int, size: int) -> float:
    bandit, requests = nb.Bandit(seed=0), traffic.requests(items, "string")

    def work() -> int:
        for context, actions, rates in requests:
            slate = bandit.ask_slate(context, actions, size=size)
            bandit.tell(slate, [random() < rates[name] for name in slate.action])
        return len(requests)

    return 1 / seconds_each(work)


def without_context() -> float:
    bandit = nb.Bandit(range(21), seed=0)

    def work() -> int:
        for _ in range(1_000):
            choice = bandit.ask()
            bandit.tell(choice, random() < choice.action / 100)
        return 1_000

    return 1 / seconds_each(work)


def batches() -> dict[str, float]:
    contexts, shown, rewards = traffic.arm_log(200_000)
    bandit = nb.Bandit(range(21)).fit(contexts, shown, rewards)
    return {
        "fit": 1
        / seconds_each(lambda: nb.Bandit(range(21)).fit(contexts, shown, rewards) and len(shown)),
        "predict": 1 / seconds_each(lambda: len(bandit.predict(contexts))),
    }


def reward(tables: list[str], margin: float) -> dict[str, float]:
    means = []
    for columns, labels in map(traffic.labelled, tables):
        bandit = nb.Bandit(range(labels.max() + 1), seed=0)
        for *row, label in zip(*(each.tolist() for each in (*columns, labels)), strict=True):
            choice = bandit.ask(dict(enumerate(row)))
            bandit.tell(choice, choice.action == label)
        means.append(bandit.result().mean_reward)
    return dict.fromkeys(("one setting", "each table"), float(np.mean(means)) - margin)


def regret(seeds: list[int], is_late: bool = False) -> float:
    """With `is_late`, only clicks are told, with the delay and the window that the peer gets."""
    delay, window = (traffic.CLICK_DELAY, traffic.CLICK_WINDOW) if is_late else (0, None)
    return float(
        np.mean(
            [
                play_library(list(traffic.front_page(seed)), seed, delay, is_late, window)
                for seed in seeds
            ]
        )
    )
