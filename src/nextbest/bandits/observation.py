"""One ask as a learner sees it, and its saved form."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextbest.bandits.holdings import Menu, SavedRequests
from nextbest.bandits.packing import Request, decode
from nextbest.bandits.results import Slate
from nextbest.core import values
from nextbest.core.choice import Choice, Name
from nextbest.core.errors import InputError, unknown

Outcome = float | tuple[float, ...]
"""a choice's reward, or a slate's rewards by position"""


class Revision(NamedTuple):
    """A change to the reward of one item of a choice or slate."""

    position: int
    action_index: int
    previous_reward: float
    reward: float


class Observation(msgspec.Struct, gc=False):
    """What learning from an ask needs, and how much of it has been learned."""

    choice: Choice
    context: bytes
    menu: Menu
    action_index: Any
    """an index among the candidates or, for a slate, an array of them"""
    learning_probability: float
    """the probability in the learning bucket, or 0 if the ask teaches nothing"""
    action_offset: int
    """as `Method.choose` returned it"""
    timestamp: float | None
    sequence_number: int
    learned_outcome: Any = None
    """the outcome that the learner now holds, scaled to [0, 1], or None"""
    receipt: bytes = b""
    """the float64 values that the method returned, for revising the outcome"""
    is_provisional: bool = False
    """whether the outcome is learned but not yet confirmed"""
    is_completed: bool = False
    deferred_outcome: Any = None
    """a told outcome that waits to be learned in ask order, or None"""

    @property
    def request(self) -> Request:
        """The context and the candidates."""
        return Request(self.context, self.menu.packed)

    def pair_rewards(self, outcome: Outcome) -> Iterable[tuple[Name, float]]:
        """Return the name of each item shown, with its reward in `outcome`."""
        if isinstance(outcome, tuple):
            return zip(self.choice.action, outcome, strict=True)
        return ((self.choice.action, outcome),)

    def list_revisions(self, outcome: Outcome) -> list[Revision]:
        """Return the items whose reward in `outcome` differs from the learned one."""
        indices = np.atleast_1d(self.action_index).tolist()
        items = zip(
            indices, split_outcome(self.learned_outcome), split_outcome(outcome), strict=True
        )
        return [
            Revision(position, index, previous, reward)
            for position, (index, previous, reward) in enumerate(items)
            if reward != previous
        ]

    def fill_outcome(self, reward: float) -> Outcome:
        """Return the outcome in which every item shown earns `reward`."""
        return (reward,) * len(self.choice.action) if type(self.choice) is Slate else reward


def split_outcome(outcome: Outcome) -> tuple[float, ...]:
    """Return the reward of each item shown."""
    return outcome if isinstance(outcome, tuple) else (outcome,)


def find_action_indices(choice: Choice, names: list[Name]) -> Any:
    """Return the index among the candidates of a choice's action, or those of a slate's."""
    is_slate = isinstance(choice, Slate)
    shown = values.names("action", choice.action if is_slate else [choice.action])
    probabilities = choice.probabilities if isinstance(choice, Slate) else (choice.probability,)
    if len(probabilities) != len(shown):
        raise InputError("a slate needs a probability for each of its items")
    for name, probability in zip(shown, probabilities, strict=True):
        values.number("probability", probability, 1e-300, 1)
        if name not in names:
            raise unknown("action", name, names)
    return np.array([names.index(name) for name in shown]) if is_slate else names.index(shown[0])


class SavedChoice(msgspec.Struct, array_like=True, gc=False):
    """A choice or, with `probabilities`, a slate."""

    id: str
    action: Name | tuple[Name, ...]
    probability: float
    probabilities: tuple[float, ...] = ()
    ordered: bool = False

    @classmethod
    def of(cls, choice: Choice) -> "SavedChoice":
        return cls(*msgspec.structs.astuple(choice))

    def choice(self) -> Choice:
        fields = msgspec.structs.astuple(self)
        return Slate(*fields) if self.probabilities else Choice(*fields[:3])


class SavedObservation(msgspec.Struct, array_like=True, gc=False):
    """An observation without its request or its learning progress."""

    choice: SavedChoice
    learning_probability: float
    timestamp: float | None
    sequence_number: int | None = None
    """None in formats 1 and 2"""


def save_observations(
    observations: Iterable[Observation],
) -> tuple[list[SavedObservation], SavedRequests]:
    """Return the observations' saved forms, and their requests."""
    saved, requests = [], []
    for observation in observations:
        saved.append(
            SavedObservation(
                SavedChoice.of(observation.choice),
                observation.learning_probability,
                observation.timestamp,
                observation.sequence_number,
            )
        )
        requests.append((observation.context, observation.menu.packed))
    return saved, SavedRequests.of(requests)


def restore_observations(
    saved: list[SavedObservation], requests: SavedRequests, asked_count: int
) -> list[Observation]:
    """Rebuild validated observations. Those without a sequence number become the latest asks."""
    get_names = lru_cache(64)(lambda menu: list(decode(menu)))
    observations = []
    pairs = zip(saved, requests.checked(), strict=True)
    for position, (entry, request) in enumerate(pairs, asked_count - len(saved)):
        choice = entry.choice.choice()
        observations.append(
            Observation(
                choice,
                request.packed_context,
                Menu(request.packed_menu),
                find_action_indices(choice, get_names(request.packed_menu)),
                values.number("probability", entry.learning_probability, 0, 1),
                0,
                entry.timestamp,
                position if entry.sequence_number is None else entry.sequence_number,
            )
        )
    return observations
