"""A served bandit that is told only of clicks, on simulated traffic."""

import numpy as np
import pytest

import nextbest as nb
from nextbest.simulation.reward_delivery import RewardDelivery
from tests.service.running import KEY


def test_the_service_learns_from_late_clicks_as_the_library_does(plain):
    rates, ask_count = {"a": 0.1, "b": 0.4, "c": 0.2}, 1_500
    draws = np.random.default_rng(0).random(ask_count).reshape(-1, 10)

    def play(engine):
        delivery, actions = RewardDelivery(ask_count, 30, omits_zeros=True), []
        for batch in draws:
            choices = engine.ask_many([None] * len(batch))
            actions += [choice.action for choice in choices]
            for choice, draw in zip(choices, batch, strict=True):
                for clicked, _ in delivery.exchange_reward(choice, draw < rates[choice.action]):
                    engine.tell(clicked, 1)
        return actions

    project, bandit = plain.create(actions=list(rates), seed=0), nb.Bandit(list(rates), seed=0)
    with nb.Client(plain.url, KEY, timeout=300) as client:
        actions = play(client.project(project.name))
    assert actions == play(bandit)
    assert actions[-500:].count("b") > 450
    assert project.get()["result"]["mean_reward"] == pytest.approx(0.38, abs=0.04)
