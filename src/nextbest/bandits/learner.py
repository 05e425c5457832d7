"""A method with its counts, its floor and its range of rewards: a bandit without its open asks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nextbest.bandits.arrays import Arrays
from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.custom import Custom
from nextbest.bandits.feature_schema import FeatureSchema, merge_schemas
from nextbest.bandits.method import Method
from nextbest.bandits.observation import Observation, Outcome, split_outcome
from nextbest.bandits.tally import Tally
from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints

_CELLS = 2**18  # Batches are scored this many (row, candidate) cells at a time.


def checked_range(reward_range: Any) -> tuple[float, float]:
    """A caller's (lowest, highest) reward."""
    if not isinstance(reward_range, (tuple, list, np.ndarray)) or len(reward_range) != 2:
        raise InputError(f"reward_range must be (lowest, highest), not {show(reward_range)}")
    low = values.number("the lowest reward", reward_range[0], -1e100, 1e100)
    return low, values.number("the highest reward", reward_range[1], low, 1e100, open=True)


def pieces(counts: Ints) -> Iterable[slice]:
    """Slices of rows, with these numbers of candidates, that are small enough to score at once."""
    step = max(1, _CELLS // int(counts.max(initial=1)))
    return (slice(start, start + step) for start in range(0, len(counts), step))


class Learner:
    """What offline tools train and question."""

    __slots__ = ("floor", "high", "low", "method", "schema", "tally")

    def __init__(self, method: Method, floor: float, reward_range: Any) -> None:
        self.floor = values.number("floor", floor, 0, 1)
        self.low, self.high = checked_range(reward_range)
        self.tally = Tally()
        self.method = method.started(self.tally)
        self.schema: FeatureSchema | None = None

    def state(self) -> tuple[Arrays, Arrays, list[Name]]:
        """A copy of what the method has learned, the counts, and the items' names."""
        schema = {"feature_schema": self.schema.to_array()} if self.schema else {}
        return {**self.method.state(), **schema}, self.tally.state(), list(self.tally.keys)

    def resume(self, learned: Arrays, counts: Arrays, names: list[Name]) -> None:
        """Go back to a `state`."""
        learned = dict(learned)
        schema = learned.pop("feature_schema", None)
        self.schema = None if schema is None else FeatureSchema.from_array(schema)
        self.tally.resume(counts, names)
        self.method.restore(learned)

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Take back whatever is learned inside, if it ends in an error."""
        before = self.state()
        try:
            yield
        except BaseException:
            self.resume(*before)
            raise

    def adopt_schema(self, logged: Logged) -> Logged:
        """Add the types inferred for these rows to the schema, and return the rows converted."""
        self.schema = merge_schemas(self.schema, logged.batch.schema)
        return logged.apply_schema(self.schema)

    def absorb(self, logged: Logged) -> None:
        """Learn rows whose rewards run from 0 to 1."""
        logged = self.adopt_schema(logged)
        self.method.learn_many(logged)
        self.tally.add_many(logged)

    def learn(self, logs: Iterable[Logged]) -> None:
        """Learn every row, or none if any is bad."""
        scaled: Iterable[Logged] = (logged.scaled(self.low, self.high) for logged in logs)
        if isinstance(self.method, Custom):
            scaled = list(scaled)  # Checks them all first: a caller's method may have no undo.
        with self.undoing():
            for logged in scaled:
                self.absorb(logged)

    def scale_outcome(self, outcome: Outcome) -> Any:
        """Return an outcome with its rewards scaled to [0, 1]."""
        if isinstance(outcome, tuple):
            return tuple(map(self.scale_outcome, outcome))
        return (outcome - self.low) / (self.high - self.low)

    def learn_outcome(self, observation: Observation, outcome: Any) -> None:
        """Learn and count a scaled outcome that will not change."""
        if observation.action_offset >= 0:
            self.method.learn_observation(observation, outcome)
        if type(outcome) is float:
            self.tally.add(observation.choice.action, outcome)
        else:
            for name, reward in observation.pair_rewards(outcome):
                self.tally.add(name, reward)

    def learn_provisional_outcome(self, observation: Observation, outcome: Outcome) -> None:
        """Learn and count a scaled outcome that may be revised, without change detection."""
        if observation.action_offset >= 0:
            observation.receipt = self.method.learn_provisional(observation, outcome)
        observation.learned_outcome = outcome
        observation.is_provisional = True
        for name, reward in observation.pair_rewards(outcome):
            self.tally.add_provisional(name, reward)

    def revise_outcome(self, observation: Observation, outcome: Outcome) -> None:
        """Replace the outcome that was learned for an observation."""
        if observation.action_offset >= 0:
            self.method.revise_observation(observation, outcome)
        for (name, previous), reward in zip(
            observation.pair_rewards(observation.learned_outcome),
            split_outcome(outcome),
            strict=True,
        ):
            self.tally.revise(name, previous, reward, observation.is_provisional)
        observation.learned_outcome = outcome

    def confirm_outcome(self, observation: Observation, detects_change: bool) -> None:
        """Treat a provisional outcome as settled, and pass it to change detection if in order."""
        observation.is_provisional = False
        for name, reward in observation.pair_rewards(observation.learned_outcome):
            self.tally.confirm(name, reward, detects_change)
        if observation.action_offset >= 0:
            self.method.confirm_observation(observation, detects_change)

    def retract_outcome(self, observation: Observation) -> None:
        """Remove an imputed outcome from the counts. A model keeps what it learned from it."""
        if observation.learned_outcome is not None:
            for name, reward in observation.pair_rewards(observation.learned_outcome):
                self.tally.remove(name, reward, observation.is_provisional)
            observation.learned_outcome = None
            observation.receipt = b""
            observation.is_provisional = False

    def chances(self, batch: Batch, width: int, greedy: bool) -> Floats:
        """The probability of each row's candidates, padded to `width` with 0."""
        table = self.method.tables(batch.apply_schema(self.schema), width, greedy)
        present = ~np.isnan(table)
        if greedy:
            table = table == np.fmax.reduce(table, axis=1, keepdims=True)
        table, floor = np.where(present, table, 0.0), 0.0 if greedy else self.floor
        table *= (1 - floor) / table.sum(axis=1, keepdims=True)
        return table + floor * present / present.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def best(self, batch: Batch) -> Ints:
        """The place of the best candidate of each row, where all rows have the same ones."""
        batch = batch.apply_schema(self.schema)
        counts = np.full(len(batch), len(batch.request(0).keys) if len(batch) else 0)
        picks = np.empty(len(batch), np.int64)
        for rows in pieces(counts):
            part = Batch(batch.data, batch.spans[rows])
            picks[rows] = self.method.tables(part, int(counts[0]), True).argmax(axis=1)
        return picks
