"""The default bandit's regret when rewards come late or never, on simulated traffic."""

from itertools import islice

import httpx
import numpy as np

import nextbest as nb
from bench.work import bandits_traffic as traffic
from bench.work import service, service_load
from nextbest.simulation.reward_delivery import RewardDelivery

_CLICK_RATES = dict(zip("abcde", (0.02, 0.025, 0.03, 0.035, 0.05), strict=True))
_BATCH_SIZE = 50


def _make_requests(workload: str, seed: int) -> list:
    """Return ((context, actions, click rates), uniform draw) for each ask."""
    if workload == "front page":
        return list(traffic.front_page(seed, 60_000))
    draws = np.random.default_rng(seed).random(40_000).tolist()
    return [((None, list(_CLICK_RATES), _CLICK_RATES), draw) for draw in draws]


def play_library(requests: list, seed: int, delay: float, is_clicks_only: bool, window: int | None):
    """Return the regret of one run, with one ask a second."""
    bandit, regret = nb.Bandit(window=window, seed=seed), 0.0
    delivery = RewardDelivery(
        len(requests), delay, omits_zeros=is_clicks_only, window=window, seed=seed
    )
    for step, ((context, actions, rates), draw) in enumerate(requests):
        choice = bandit.ask(context, actions, at=float(step) if window else None)
        regret += max(rates.values()) - rates[choice.action]
        for delivered in delivery.exchange_reward(choice, draw < rates[choice.action]):
            bandit.tell(*delivered)
    return regret


def _summarize_regrets(regrets: list[float]) -> dict[str, float]:
    return {"mean": float(np.mean(regrets)), "worst": max(regrets)}


def measure_library(
    workload: str, seed_count: int, delay: float, is_clicks_only: bool, window: int | None = None
) -> dict[str, float]:
    return _summarize_regrets(
        [
            play_library(_make_requests(workload, seed), seed, delay, is_clicks_only, window)
            for seed in range(100, 100 + seed_count)
        ]
    )


def _play_service(http: httpx.Client, requests: list, seed: int, delay: float, settings: dict):
    path = f"/v1/projects/seed{seed}"
    http.put(path, json={"kind": "bandit", "seed": seed, **settings}).raise_for_status()

    def post_batch(route: str, bodies: list[dict]) -> list[dict]:
        reply = http.post(f"{path}/{route}", json={"requests": bodies})
        return reply.raise_for_status().json()["results"]

    delivery = RewardDelivery(len(requests), delay, omits_zeros=True, seed=seed)
    remaining, regret = iter(requests), 0.0
    while batch := list(islice(remaining, _BATCH_SIZE)):
        asks = [{"context": context, "actions": actions} for (context, actions, _), _ in batch]
        clicks = []
        for ((_, _, rates), draw), decision in zip(
            batch, post_batch("ask-batch", asks), strict=True
        ):
            rate = rates[decision["action"]]
            regret += max(rates.values()) - rate
            clicks += delivery.exchange_reward(decision["id"], draw < rate)
        if clicks:
            post_batch("tell-batch", [{"id": id, "outcome": 1} for id, _ in clicks])
    return regret


def measure_service(
    workload: str, seed_count: int, delay: float, window_seconds: float | None = None
) -> dict[str, float]:
    """Only clicks are told, and asks go in batches of 50. The default window outlasts a run."""
    settings = {"window": window_seconds} if window_seconds else {}
    headers = {"authorization": f"Bearer {service_load.KEY}"}
    with service_load.serving(service.start) as (port, _):
        url = f"http://127.0.0.1:{port}"
        with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as http:
            return _summarize_regrets(
                [
                    _play_service(http, _make_requests(workload, seed), seed, delay, settings)
                    for seed in range(100, 100 + seed_count)
                ]
            )
