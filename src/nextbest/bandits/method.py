"""What every bandit method provides. Rewards here run from 0 to 1."""

import copy
import inspect
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from nextbest.bandits.arrays import Arrays
from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.drawing import draw, mix
from nextbest.bandits.hashing import BAD, menu_keys
from nextbest.bandits.observation import Observation, Outcome
from nextbest.bandits.packing import Request
from nextbest.bandits.results import Slate
from nextbest.bandits.slates import fill_positions
from nextbest.bandits.tally import Tally
from nextbest.core.kernels import Floats, Ints, Stream


class Method(ABC):
    """Settings, which `started` turns into a learner with state of its own.

    A method keeps each argument of its constructor under the same name. Only `learn` changes it.
    """

    name: ClassVar[str]
    code: ClassVar[tuple[str, ...]] = ()
    """the settings that may hold a caller's objects, which a file cannot"""
    tally: Tally

    def settings(self) -> dict[str, Any]:
        """The arguments that make this method again."""
        return {key: getattr(self, key) for key in inspect.signature(type(self)).parameters}

    def started(self, tally: Tally) -> Self:
        """A copy that has learned nothing, and reads the items' counts from `tally`."""
        method = copy.copy(self)
        method.tally = tally
        method.start()
        return method

    def start(self) -> None:  # noqa: B027
        """Make the state."""

    def state(self) -> Arrays:
        """The arrays to save."""
        return {}

    def restore(self, arrays: Arrays) -> None:  # noqa: B027
        """Resume from `state`."""

    @abstractmethod
    def weights(self, request: Request) -> Floats:
        """A new array in proportion to which the candidates are drawn."""

    def scores(self, request: Request) -> Floats:
        """How good each candidate looks. Greedy play takes the highest."""
        return self.weights(request)

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:  # noqa: B027
        """Learn the reward of the candidate at `pick`. The tally counts it afterwards."""

    def choose(
        self, context: bytes, menu: bytes, stream: Stream, floor: float
    ) -> tuple[int, float, int]:
        """Draw from an unchecked request: (pick or BAD, probability, action offset).

        The offset locates the pick in the menu. It is 0 if unknown, and negative if the counts
        alone learn from this choice.
        """
        size = len(menu_keys(context, menu)[0])
        if not size:
            return BAD, 0.0, 0
        return *draw(stream, self.weights(Request(context, menu)), size, floor), 0

    def learn_observation(self, observation: Observation, outcome: Any) -> None:
        """Learn the final outcome of a choice or a slate."""
        choice, request = observation.choice, observation.request
        if isinstance(choice, Slate):
            probabilities, rewards = np.array(choice.probabilities), np.array(outcome)
            self.learn_slate(
                request, observation.action_index, probabilities, rewards, choice.ordered
            )
        else:
            self.learn(request, observation.action_index, observation.learning_probability, outcome)

    def learn_provisional(self, observation: Observation, outcome: Outcome) -> bytes:
        """Learn an outcome that may be revised. Returns the observation's receipt."""
        self.learn_observation(observation, outcome)
        return b""

    def get_receipt_size(self, observation: Observation) -> int:
        """Return the bytes that `learn_provisional` returns for this observation."""
        return 0

    def revise_observation(self, observation: Observation, outcome: Outcome) -> None:
        """Replace `observation.learned_outcome` by `outcome`.

        This learns the difference, which is right for updates that are linear in the reward.
        """
        difference = np.subtract(outcome, observation.learned_outcome)
        self.learn_observation(observation, difference.tolist())

    def confirm_observation(self, observation: Observation, detects_change: bool) -> None:  # noqa: B027
        """Take a provisional outcome as settled. With `detects_change`, calls are in ask order."""

    def slate(self, request: Request, size: int, ordered: bool) -> Floats:
        """Each candidate's chance in each position, or in one row its chance of being shown."""
        return fill_positions(self.weights(request), self.scores(request), size, ordered)

    def learn_slate(
        self, request: Request, picks: Ints, chances: Floats, rewards: Floats, ordered: bool
    ) -> None:
        """Learn the reward of each item of a slate."""
        for pick, chance, reward in zip(picks.tolist(), chances, rewards, strict=True):
            self.learn(request, pick, chance, reward)

    def learn_many(self, logged: Logged) -> None:
        """Learn each row of a log."""
        columns = logged.picks.tolist(), logged.probabilities.tolist(), logged.rewards.tolist()
        for row, outcome in enumerate(zip(*columns, strict=True)):
            self.learn(logged.batch.request(row), *outcome)

    def tables(self, batch: Batch, width: int, scores: bool) -> Floats:
        """The scores or weights of each row's candidates, padded to `width` with NaN."""
        table = np.full((len(batch), width), np.nan)
        for row in range(len(batch)):
            found = (self.scores if scores else self.weights)(batch.request(row))
            table[row, : len(found)] = found
        return table

    def replay(self, logged: Logged, gates: Floats, floor: float) -> Ints:
        """Learn and count the rows whose action has a probability above their gate: those rows."""
        kept = []
        for row in np.flatnonzero(gates < 1).tolist():
            request, pick = logged.batch.request(row), int(logged.picks[row])
            chances = self.weights(request)
            mix(chances, len(chances), floor)
            if gates[row] < chances[pick]:
                self.learn(request, pick, chances[pick], logged.rewards[row])
                self.tally.add(logged.action(row), logged.rewards[row])
                kept.append(row)
        return np.array(kept, np.int64)
