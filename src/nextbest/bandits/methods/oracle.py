"""What the methods that call a supervised learner have in common.

They keep the latest events and refit as those grow by a tenth. A file holds only the events, and
loading refits from them, so no estimator is ever pickled.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.method import Method
from nextbest.bandits.methods.vectors import Vectors
from nextbest.bandits.observation import Observation, Outcome
from nextbest.bandits.packing import Request, repack
from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Flags, Floats, Ints
from nextbest.core.saving import stored

Predictor = Callable[[Floats], Floats]
_CELLS = 200_000  # The most (event, candidate) pairs that one fit uses.
_SHARED_CELLS = 50_000
_HELD_BYTES = 2**27


class Cells(NamedTuple):
    """A cell for each candidate of each event."""

    vectors: Floats
    rows: Ints
    """the cell's row of `vectors`"""
    groups: dict[int, Ints]
    """the cells that share a model: those of one item, or all"""
    events: Ints
    starts: Ints
    """each event's first cell"""

    @property
    def sizes(self) -> Ints:
        """The number of candidates of each cell's event."""
        return np.bincount(self.events)[self.events]

    def best(self, scores: Floats) -> Floats:
        """A policy's choice: 1 for the highest cell of each event, shared among equals."""
        top = scores == np.maximum.reduceat(scores, self.starts)[self.events]
        shares: Floats = top / np.bincount(self.events, top)[self.events]
        return shares


class Fitted(NamedTuple):
    """A model for each group, and the prediction for a group without one."""

    models: dict[int, Predictor]
    otherwise: float

    def __call__(self, cells: Cells) -> Floats:
        scores = np.full(len(cells.rows), self.otherwise)
        for key, members in cells.groups.items():
            if key in self.models:
                scores[members] = self.models[key](cells.vectors[cells.rows[members]])
        return scores


def _fit_one(estimator: Any, inputs: Floats, targets: Floats) -> Predictor:
    mean = targets.mean()
    if estimator is None:
        ridge = inputs.T @ inputs + 0.3 * np.eye(inputs.shape[1])
        weights = np.linalg.solve(ridge, inputs.T @ (targets - mean))
        return lambda rows: mean + rows @ weights
    from sklearn.base import clone, is_classifier

    model, low, span = clone(estimator), targets.min(), np.ptp(targets)
    unseeded = [
        key
        for key, value in model.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded, 0))
    if not span:
        return lambda rows: np.full(len(rows), mean)
    try:
        if not is_classifier(model):
            return model.fit(inputs, targets).predict  # type: ignore[no-any-return]
        # A class drawn with the scaled target as its chance has that target as its mean.
        model.fit(inputs, np.random.default_rng(0).random(len(targets)) < (targets - low) / span)
    except ValueError:
        if len(targets) >= 50:
            raise
        return lambda rows: np.full(len(rows), mean)  # Too few rows yet for this estimator.
    if hasattr(model, "predict_proba"):
        return lambda rows: low + span * model.predict_proba(rows)[:, 1]
    return lambda rows: low + span * model.predict(rows)


class Oracle(Method):
    """`estimator` is any scikit-learn regressor or classifier; the default is ridge regression.

    There is one copy of it for each item or, if `shared`, one on item features and their pairs with
    the context. It is fitted to at most the latest `memory` events.
    """

    code = ("estimator",)

    def __init__(self, estimator: Any, shared: bool, memory: int) -> None:
        if estimator is not None and (
            isinstance(estimator, type)
            or not all(hasattr(estimator, each) for each in ("fit", "get_params"))
        ):
            raise InputError(f"estimator must be a scikit-learn estimator, not {show(estimator)}")
        self.estimator, self.shared = estimator, values.flag("shared", shared)
        self.memory = values.whole("memory", memory, 10, 1_000_000)

    def start(self) -> None:
        self._events: list[tuple[Request, int, float, float]] = []
        self._revised_rewards: dict[int, float] = {}  # By event index; applied at the next fit.
        self._fitted_on = self.rounds = 0
        self._vectors = Vectors(self.shared)

    @abstractmethod
    def solve(self, cells: Cells, shown: Ints, probabilities: Floats, rewards: Floats) -> None:
        """Fit the policy. `shown` is the cell of each event's action."""

    @abstractmethod
    def decide(self, cells: Cells, greedy: bool) -> Floats:
        """The weights or the scores of one request."""

    def fit(self, cells: Cells, targets: Floats, used: Flags | None = None) -> Fitted:
        """Call the oracle on all cells, or those that are `used`."""
        models = {}
        for key, members in cells.groups.items():
            members = members if used is None else members[used[members]]
            if len(members) >= 5:
                inputs = cells.vectors[cells.rows[members]]
                models[key] = _fit_one(self.estimator, inputs, targets[members])
        return Fitted(models, float((targets if used is None else targets[used]).mean()))

    def regress(self, cells: Cells, shown: Ints, rewards: Floats) -> Fitted:
        """Fit the rewards of the actions that were shown."""
        targets, used = np.zeros(len(cells.rows)), np.zeros(len(cells.rows), np.bool_)
        targets[shown], used[shown] = rewards, True
        return self.fit(cells, targets, used)

    def doubly_robust(
        self, model: Fitted, cells: Cells, shown: Ints, probabilities: Floats, rewards: Floats
    ) -> Floats:
        """An estimate of every cell's reward."""
        estimates = model(cells)
        estimates[shown] += (rewards - estimates[shown]) / probabilities
        return estimates

    def _cells(self, requests: list[Request]) -> Cells:
        menus = [request.keys for request in requests]
        sizes, keys = np.array(list(map(len, menus))), np.concatenate(menus) * (not self.shared)
        events, order = np.repeat(np.arange(len(sizes)), sizes), np.argsort(keys, kind="stable")
        distinct, firsts = np.unique(keys[order], return_index=True)
        return Cells(
            np.concatenate([self._vectors.of(request) for request in requests]),
            np.arange(len(keys)) if self.shared else events,
            dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=True)),
            events,
            np.cumsum(sizes) - sizes,
        )

    def _refit(self) -> None:
        requests, picks, probabilities, rewards = zip(*self._events[: self._fitted_on], strict=True)
        self._vectors = Vectors(self.shared)
        for request in requests:
            self._vectors.observe(request)
        cells = self._cells(list(requests))
        self.solve(cells, cells.starts + picks, np.array(probabilities), np.array(rewards))

    def _consider(self) -> None:
        fresh = len(self._events) - self._fitted_on
        if fresh >= max(self._fitted_on // 10, 8):
            self.rounds += fresh
            for index, reward in self._revised_rewards.items():
                self._events[index] = (*self._events[index][:3], reward)
            self._revised_rewards.clear()
            latest = [event[0] for event in reversed(self._events[-self.memory :])]
            cells = np.cumsum([len(request.keys) for request in latest])
            held = np.cumsum([len(each.packed_context) + len(each.packed_menu) for each in latest])
            fits = (cells <= (_SHARED_CELLS if self.shared else _CELLS)) & (held <= _HELD_BYTES)
            self._fitted_on = max(int(fits.sum()), 1)
            del self._events[: -self._fitted_on]
            self._refit()

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        self._events.append((request, pick, probability, reward))
        self._consider()

    def revise_observation(self, observation: Observation, outcome: Outcome) -> None:
        request = observation.request
        for _, pick, previous, reward in observation.list_revisions(outcome):
            for index in reversed(range(len(self._events))):
                event = self._events[index]
                if (
                    event[1] == pick
                    and event[0] == request
                    and self._revised_rewards.get(index, event[3]) == previous
                ):
                    self._revised_rewards[index] = reward
                    break

    def learn_many(self, logged: Logged) -> None:
        first = max(len(logged) - self.memory, 0)
        self.rounds += first
        self._events += [
            (
                logged.batch.request(row),
                int(logged.picks[row]),
                logged.probabilities[row],
                logged.rewards[row],
            )
            for row in range(first, len(logged))
        ]
        self._consider()

    def weights(self, request: Request) -> Floats:
        return (
            self.decide(self._cells([request]), False)
            if self.rounds
            else np.ones(len(request.keys))
        )

    def scores(self, request: Request) -> Floats:
        return (
            self.decide(self._cells([request]), True) if self.rounds else np.ones(len(request.keys))
        )

    def state(self) -> Arrays:
        batch = Batch.of(event[0] for event in self._events)
        return {
            "requests": np.frombuffer(batch.data, np.uint8),
            "spans": batch.spans,
            "outcomes": np.array([event[1:] for event in self._events], float).reshape(-1, 3),
            "revisions": np.array(list(self._revised_rewards.items()), float).reshape(-1, 2),
            "counts": np.array([self._fitted_on, self.rounds], float),
        }

    def restore(self, arrays: Arrays) -> None:
        self.start()
        data = stored("requests", arrays["requests"], np.uint8, (None,)).tobytes()
        batch = Batch(data, stored("spans", arrays["spans"], np.int64, (None, 4), 0, len(data)))
        for row, (pick, chance, reward) in enumerate(
            loaded(arrays, "outcomes", len(batch), 3).tolist()
        ):
            request = repack(batch.request(row))
            pick = values.whole("pick", pick, 0, len(request.keys) - 1)
            self._events.append(
                (request, pick, values.number("probability", chance, 1e-300, 1), reward)
            )
        if "revisions" in arrays:  # Absent before format 3.
            for index, reward in loaded(arrays, "revisions", None, 2).tolist():
                self._revised_rewards[values.whole("event", index, 0, len(batch) - 1)] = reward
        self._fitted_on, self.rounds = map(int, loaded(arrays, "counts", 2, low=0))
        if self.rounds:
            self._refit()
