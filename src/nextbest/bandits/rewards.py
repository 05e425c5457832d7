"""Validation of the rewards that callers tell."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextbest.bandits.observation import Outcome
from nextbest.bandits.results import Slate
from nextbest.core import values
from nextbest.core.choice import Choice
from nextbest.core.errors import InputError, show, unknown


def validate_outcome(
    choice: Choice | None, reward: Any, low: float, high: float, default_reward: float
) -> Outcome:
    """Return a choice's reward, or a slate's rewards by position. `choice` is None if unknown."""
    if choice is None and isinstance(reward, (list, tuple, Mapping)):
        parts = reward.values() if isinstance(reward, Mapping) else reward
        return tuple(values.number("reward", part, low, high) for part in parts)
    if not isinstance(choice, Slate):
        return values.number("reward", reward, low, high)
    if isinstance(reward, Mapping):
        for name in reward.keys() - set(choice.action):
            raise unknown("item of this slate", name, choice.action)
        reward = [reward.get(name, default_reward) for name in choice.action]
    reward = reward.tolist() if isinstance(reward, np.ndarray) else reward
    if not isinstance(reward, (list, tuple)) or len(reward) != len(choice.action):
        raise InputError(
            f"a slate takes a reward for each of its {len(choice.action)} items, in a list or "
            f"by name, not {show(reward)}"
        )
    return tuple(values.number("reward", part, low, high) for part in reward)
