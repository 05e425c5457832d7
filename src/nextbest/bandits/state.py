"""What a bandit saves."""

from typing import Any

import msgspec

from nextbest.bandits.feedback import SavedFeedback
from nextbest.bandits.holdings import SavedRequests
from nextbest.bandits.observation import Outcome, SavedChoice, SavedObservation
from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Stream


class Asks(msgspec.Struct):
    """The asks so far. Each bucket is a count and a sum of rewards that run from 0 to 1."""

    asked: int
    expired: int
    learning: tuple[int, float]
    deployed: tuple[int, float]
    open: list[SavedObservation]
    requests: SavedRequests
    """one for each open ask"""
    told: list[tuple[SavedChoice, Outcome]]
    withdrawn: int = 0
    feedback: SavedFeedback | None = None
    """None in formats 1 and 2"""


class State(msgspec.Struct):
    """Everything that a bandit needs in order to resume."""

    menu: bytes | None
    method: str
    settings: dict[str, Any]
    needs: list[str]
    """the settings that were the caller's objects"""
    options: dict[str, Any]
    stream: Stream
    learned: dict[str, Floats]
    tally: dict[str, Floats]
    names: list[Name]
    asks: Asks
