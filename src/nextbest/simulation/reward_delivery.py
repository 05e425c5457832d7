"""Simulated delivery of rewards: late and, optionally, only those that are not 0."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np


class RewardDelivery:
    """Holds each ask's reward for an exponentially distributed number of later asks.

    Args:
        ask_count: The number of asks in the run.
        mean_delay: The mean of the delays, which are rounded to whole asks.
        omits_zeros: Never deliver a reward of 0.
        window: Never deliver a reward that is more than this many asks late.
        seed: Fixes the delays.
    """

    def __init__(
        self,
        ask_count: int,
        mean_delay: float,
        *,
        omits_zeros: bool,
        window: int | None = None,
        seed: int = 0,
    ) -> None:
        random = np.random.default_rng([seed, 2])
        self._delays = random.exponential(mean_delay, ask_count).round().astype(int).tolist()
        self._omits_zeros = omits_zeros
        self._window = window
        self._step = 0
        self._deliveries: defaultdict[int, list[tuple[Any, float]]] = defaultdict(list)

    def exchange_reward(self, choice: Any, reward: float) -> Sequence[tuple[Any, float]]:
        """Take the next ask's reward, and return the (choice, reward) pairs that arrive now."""
        step = self._step
        self._step += 1
        delay = self._delays[step]
        if (reward or not self._omits_zeros) and (self._window is None or delay <= self._window):
            self._deliveries[step + delay].append((choice, reward))
        return self._deliveries.pop(step, ())
