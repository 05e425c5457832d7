"""The smallest engine that keeps every promise: it draws 0 or 1, and leans to what paid."""

import msgspec
import numpy as np

from nextbest import Choice, Result
from nextbest.core import values
from nextbest.core.decision_tracker import DecisionTracker, given_id, new_id
from nextbest.core.engine import Engine
from nextbest.core.kernels import Floats, Stream
from nextbest.core.saving import stored
from nextbest.core.streams import categorical


class State(msgspec.Struct):
    stream: Stream
    weights: Floats
    open: list[Choice]
    told: list[tuple[Choice, float]]


class Toy(Engine):
    _kind = "toy"
    _state_type = State

    def __init__(self, seed):
        self._initialize_rng(seed)
        self.weights, self.tracker = np.array([1.0, 9.0]), DecisionTracker()

    def draw(self):
        action = categorical(self._stream, self.weights)
        return action, float(self.weights[action] / self.weights.sum())

    def ask(self, *, id=None):
        id = new_id() if id is None else given_id(id)
        if self.tracker.recall(id) is None:
            self.tracker.pending[id] = (Choice(id, *self.draw()), None)
        return self.tracker.recall(id)

    def tell(self, choice, outcome):
        outcome = values.number("outcome", outcome, 0, 1)
        if entry := self.tracker.find(choice, outcome):
            self.weights[entry[0].action] += outcome
            self.tracker.complete(entry[0].id, outcome)

    def result(self):
        return Result(status="running", best=int(self.weights.argmax()))

    def _state(self):
        asked = [choice for choice, _ in self.tracker.pending.values()]
        return State(self._stream, self.weights, asked, list(self.tracker.completed.values()))

    @classmethod
    def _restore(cls, state, parts):
        toy = cls(None)
        toy._stream = stored("stream", state.stream, np.uint64, (4,))
        toy.weights = stored("weights", state.weights, np.float64, (2,), 0)
        toy.tracker.pending.update((choice.id, (choice, None)) for choice in state.open)
        toy.tracker.completed.update((entry[0].id, entry) for entry in state.told)
        return toy
