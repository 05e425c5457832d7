"""A caller's own method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextbest.bandits.arrays import Arrays
from nextbest.bandits.batches import numbers
from nextbest.bandits.method import Method
from nextbest.bandits.observation import Observation, Outcome
from nextbest.bandits.packing import Request
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Floats


def as_shares(who: str, advice: Any, names: list[Name]) -> Floats:
    """A name, a mapping from names to weights, or a weight for each, as shares that sum to 1."""
    if isinstance(advice, (str, int, np.integer)):
        advice = {advice: 1.0}
    if isinstance(advice, Mapping):
        for name in advice.keys() - set(names):
            raise unknown(f"action from {who}", name, names)
        advice = [advice.get(name, 0.0) for name in names]
    weights = numbers(f"what {who} returns", advice)
    if len(weights) != len(names) or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise InputError(
            f"{who} must give each of the {len(names)} candidates a finite weight of at least 0, "
            f"and one more than 0, not {show(advice)}"
        )
    return weights / weights.sum()  # type: ignore[no-any-return]


class Custom(Method):
    """Wraps an object with `probabilities(context, actions)` and, if it learns,
    `learn(context, actions, action, probability, reward)`.

    If it also has `state()`, which gives a mapping of arrays, and `restore(arrays)`, what it has
    learned is saved with the bandit.
    """

    name = "custom"
    code = ("policy",)

    def __init__(self, policy: Any) -> None:
        if isinstance(policy, type) or not hasattr(policy, "probabilities"):
            raise InputError(
                "method must be a name, or an object with probabilities(context, actions), "
                f"not {show(policy)}"
            )
        self.policy = policy

    def weights(self, request: Request) -> Floats:
        actions = request.actions
        names = list(actions)
        return as_shares("the method", self.policy.probabilities(request.context, actions), names)

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        if hasattr(self.policy, "learn"):
            actions = request.actions
            self.policy.learn(request.context, actions, list(actions)[pick], probability, reward)

    def learn_provisional(self, observation: Observation, outcome: Outcome) -> bytes:
        """Defer learning to the confirmation, since a caller's policy cannot revise a reward."""
        return b""

    def revise_observation(self, observation: Observation, outcome: Outcome) -> None:
        if not observation.is_provisional:
            self.learn_observation(observation, outcome)

    def confirm_observation(self, observation: Observation, detects_change: bool) -> None:
        self.learn_observation(observation, observation.learned_outcome)

    def state(self) -> Arrays:
        state = self.policy.state() if hasattr(self.policy, "state") else {}
        return {key: np.array(value) for key, value in state.items()}

    def restore(self, arrays: Arrays) -> None:
        if hasattr(self.policy, "restore"):
            self.policy.restore(arrays)
