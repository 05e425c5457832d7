"""The default's sparse model, and the copies of its weights that it keeps between asks."""

import gc
import math
import pickle
import tracemalloc
from collections import defaultdict

import numpy as np
import pytest

import nextbest as nb
from nextbest.bandits.auto import method, model, sparse
from nextbest.bandits.batches import Batch
from nextbest.bandits.packing import pack


class Lane:
    """One lane, for text features, with a dictionary of weights."""

    def __init__(self, lane):
        self.spreads, self.drift, self.now = sparse.SPREADS[lane], sparse.DRIFTS[lane], 0
        self.weights = defaultdict(lambda: (0.0, 1.0, 0))

    def inputs(self, context, name, features):
        parts = [("", 1, sparse.EVERYONE), (name, 1, sparse.NAME)]
        parts += [(each, len(features) ** -0.5, sparse.CATEGORY) for each in features.items()]
        for part, value, kind in parts:
            yield part, value * self.spreads[kind, 0]
            for each in context.items():
                yield (part, each), value * self.spreads[kind, 1] / math.sqrt(len(context))

    def weight(self, key):
        mean, variance, used = self.weights[key]
        return mean, 1 - (1 - variance) * (1 - (self.now - used) * self.drift)

    def chance(self, inputs):
        logit = sum(value * self.weight(key)[0] for key, value in inputs)
        variance = sum(value**2 * self.weight(key)[1] for key, value in inputs)
        return logit, variance

    def mean(self, context, name, features):
        inputs = list(self.inputs(context, name, features))
        own = inputs[1 + len(context) :]  # What all candidates share adds no doubt between them.
        return logistic(self.chance(inputs)[0], self.chance(own)[1])

    def learn(self, context, name, features, click):
        self.now += 1
        inputs = list(self.inputs(context, name, features))
        logit, variance = self.chance(inputs)
        chance = logistic(logit, variance)
        curve = max(chance * (1 - chance), 0.1 * abs(click - chance))
        for key, value in inputs:
            mean, own = self.weight(key)
            pull, step = value * own, 1 / (1 + curve * variance)
            mean += pull * step * (click - chance)
            self.weights[key] = mean, own - pull**2 * curve * step, self.now


def logistic(logit, variance):
    return 1 / (1 + math.exp(-logit / math.sqrt(1 + 0.39 * variance)))


def words(random, title, count, among):
    return {f"{title}{at}": f"v{random.integers(among)}" for at in range(count)}


@pytest.mark.parametrize("lane", range(sparse.LANES))
def test_against_plain_python(lane):
    random, bandit, plain = np.random.default_rng(lane), nb.Bandit(seed=0), Lane(lane)
    items = {f"item{at}": words(random, "a", at % 4, 3) for at in range(6)}
    for _ in range(200):
        context = words(random, "u", random.integers(4), 3)
        choice, click = bandit.ask(context, items), float(random.random() < 0.3)
        bandit.tell(choice, click)
        plain.learn(context, choice.action, items[choice.action], click)
    auto, context = bandit.learner.method, words(random, "u", 3, 3)
    numbers = auto._model.numbers
    numbers[[model.DENSE_FIT, model.NEAR_FIT, model.LOSSES + lane]] = -1e9
    found = auto.means(Batch.alone(pack(context, items)), len(items))[0]
    assert found == pytest.approx([plain.mean(context, *item) for item in items.items()], rel=1e-9)


@pytest.mark.parametrize(
    ("context_size", "item_size", "among", "steps"),
    [
        (3, 2, 4, 1_500),
        (8, 3, 10_000, 300),  # More context features than there are rows, and weights are dropped.
        (400, 1, 2, 30),  # Even in one request.
        (300, 90, 2, 30),  # Not every feature is paired.
        (2, 300, 10_000, 30),  # The index of columns has to grow.
    ],
)
def test_copies_change_nothing(context_size, item_size, among, steps, monkeypatch):
    """A bandit that has just been loaded has none."""
    monkeypatch.setattr(method, "KEPT_WEIGHTS", 3_000 if steps == 300 else 300_000)
    random, bandit, waiting = np.random.default_rng(0), nb.Bandit(seed=0), []
    stock = {at: {**words(random, "a", item_size, among), "size": at / 3} for at in range(30)}
    items = stock
    for step in range(steps):
        if random.random() < 0.1:
            items = {at: stock[at] for at in random.permutation(30)[: 2 + step % 9].tolist()}
        context = words(random, "u", context_size // random.integers(1, 3), among)
        context["x"] = random.normal()
        if step % (steps // 30) == 0:
            fresh = nb.Bandit.from_bytes(bandit.to_bytes())
            assert bandit.probabilities(context, items) == fresh.probabilities(context, items)
        if step == steps // 2:
            bandit.tell(bandit.ask_slate(context, items, size=2), [1, 0])
        waiting.append(bandit.ask(context, items))
        while len(waiting) > step % 3:
            choice = waiting.pop(0)
            bandit.tell(choice, choice.action % 2 == (step < 0.7 * steps))


def test_a_batch_in_between_is_not_missed():
    bandit, rows = nb.Bandit(["a", "b"]), np.random.default_rng(0).normal(size=(300, 2))
    for liked in "ab":
        shown = ["a", "b"] * 150
        bandit.probabilities(rows[0])
        bandit.fit(rows, shown, [each == liked for each in shown])
        assert bandit.probabilities(rows[0]) == bandit.copy().probabilities(rows[0])


def test_a_pickle_holds_no_working_space():
    bandit = nb.Bandit(seed=0)
    bandit.tell(bandit.ask({"x": 1}, ["a", "b"]), 1)
    bandit.probabilities({"secret": "never told"}, ["asked about", "b"])
    assert b"asked about" not in pickle.dumps(bandit)
    chances = pickle.loads(pickle.dumps(bandit)).probabilities({"x": 1}, ["a", "b"])
    assert chances == bandit.probabilities({"x": 1}, ["a", "b"])


def test_the_dense_model_does_not_blame_an_item_for_its_position():
    random, bandit = np.random.default_rng(0), nb.Bandit(range(3), floor=1, seed=0)
    for _ in range(1_000):
        slate = bandit.ask_slate(random.normal(size=2), size=3)
        bandit.tell(slate, random.random(3) < [0.8, 0.2, 0.1])
    auto = bandit.learner.method
    auto._model.numbers[model.DENSE_FIT : model.DENSE_FIT + 3] = 1e6, 1e6, 1.0
    found = auto.means(Batch.alone(pack([0.0, 0.0], [0, 1, 2])), 3)[0]
    assert found.mean() == pytest.approx(0.8, abs=0.1)  # 0.59 if it knows nothing of positions.


@pytest.mark.parametrize(
    ("context", "actions"),
    [
        ([0.5] * 300_000, ["a"]),
        (None, {"a": [0.5] * 300_000}),
        (None, {"a": [0.5] * 300_000, "b": object()}),
    ],
)
def test_a_refused_request_leaves_no_memory_taken(context, actions):
    def refused(bandit):
        with pytest.raises(nb.InputError):
            bandit.ask(context, actions)
        return bandit

    refused(nb.Bandit())
    tracemalloc.start()
    bandit = refused(nb.Bandit())
    gc.collect()
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken < 1_000_000
    assert bandit.ask({"x": 1}, ["a"]).action == "a"
