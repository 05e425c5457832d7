"""The passes of an evaluation over parts of a log, which any worker may take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextbest.bandits import Auto, Bandit
from nextbest.bandits.batches import Logged, naming
from nextbest.bandits.custom import as_shares
from nextbest.bandits.learner import Learner, pieces
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.offline.bandit_input import BanditInput
from nextbest.offline.estimates import Estimator
from nextbest.offline.survey import Part, read_in_ask_order

Policy = Callable[[Logged, int], Floats]  # Each candidate's chance, in rows of the given width.
LOGGED, UNIFORM, LEARNED = "logged", "uniform", "learned"


def _split(logged: Logged) -> Iterator[Logged]:
    """Yield the events in pieces that are small enough to score at once."""
    return (logged.take(piece) for piece in pieces(logged.found[:, 2]))


def learn(reward_range: tuple[float, float], task: tuple[list[Part], complex, complex]) -> Any:
    """The state of a model of the rewards, from the events between two sort keys."""
    learner = Learner(Auto(), 0.0, reward_range)
    for logged in read_in_ask_order(*task):
        learner.absorb(logged.scaled(*reward_range))
    return learner.state()


def _uniform(logged: Logged, width: int) -> Floats:
    sizes = logged.found[:, 2:]
    return (np.arange(width) < sizes) / sizes


def _policy(name: str, given: Any, greedy: bool) -> Policy:
    if isinstance(given, Bandit):
        bandit_input = BanditInput(given)

        def get_bandit_chances(logged: Logged, width: int) -> Floats:
            with given._lock:
                return given.learner.chances(bandit_input.convert(logged).batch, width, greedy)

        return get_bandit_chances

    def chances(logged: Logged, width: int) -> Floats:
        table = np.zeros((len(logged), width))
        for row in range(len(logged)):
            request = logged.batch.request(row)
            names, advice = list(request.actions), given(request.context, request.actions)
            try:
                table[row, : len(names)] = as_shares(f"policy {show(name)}", advice, names)
            except InputError:
                with naming(logged.where(row)):
                    raise
        return table

    return chances


def _floors(logged: Logged, least: float | None) -> Floats:
    """The least probability of any candidate in each row, or 0 where that is unknown."""
    even = np.isclose(logged.probabilities * logged.found[:, 2], 1, rtol=1e-3, atol=0).all()
    if least is not None or logged.floors is None or even:
        floors = logged.probabilities * even if least is None else np.full(len(logged), least)
    else:
        floors = logged.floors
    if (wrong := floors > logged.probabilities * 1.0001).any():
        raise InputError(f"{logged.where(int(wrong.argmax()))}: the probability is below the least")
    return floors


@dataclass(frozen=True)
class Judge:
    """Called with a part, it gives each policy's sums by half, and the rates of logging."""

    policies: Mapping[str, Any]
    greedy: bool
    least_probability: float | None
    reward_range: tuple[float, float]
    middle: complex
    """the sort key at which the second half starts"""
    models: Sequence[Any]
    """what `learn` made of each half, which predicts the other"""

    def _read_halves(self, part: Part) -> Iterator[tuple[int, Logged]]:
        for logged, positions in part.read_events():
            halves = part.order.compute_keys(logged.timestamps, positions) >= self.middle
            for half in (0, 1):
                rows = logged.take(np.flatnonzero(halves == half))
                yield from ((half, piece) for piece in _split(rows))

    def __call__(self, part: Part) -> tuple[dict[str, Any], list[float]]:
        low, high = self.reward_range
        learners = [Learner(Auto(), 0.0, self.reward_range) for _ in self.models]
        for learner, state in zip(learners, self.models, strict=True):
            learner.resume(*state)
        judged = {name: _policy(name, given, self.greedy) for name, given in self.policies.items()}
        if not judged:
            judged[LEARNED] = lambda logged, width: learners[0].chances(logged.batch, width, True)
        judged[UNIFORM] = _uniform
        estimators = {
            name: [Estimator(self.reward_range) for _ in learners] for name in (LOGGED, *judged)
        }
        kept: set[float] = set()
        for half, logged in self._read_halves(part):
            kept.update([1.0] if logged.kept is None else logged.kept.tolist())
            width, shown = int(logged.found[:, 2].max()), (np.arange(len(logged)), logged.picks)
            floors, learner = _floors(logged, self.least_probability), learners[1 - half]
            assert isinstance(learner.method, Auto)
            means = learner.method.means(logged.batch.apply_schema(learner.schema), width)
            means = low + (high - low) * np.nan_to_num(means)
            logged.scaled(low, high)  # Names any row whose reward is out of range.
            observed = logged.rewards, logged.probabilities
            estimators[LOGGED][half].add(*observed, logged.probabilities, largest_weight=1.0)
            for name, policy in judged.items():
                if half or self.policies or name != LEARNED:
                    chances = policy(logged, width)
                    estimators[name][half].add(
                        *observed,
                        chances[shown],
                        predicted=means[shown],
                        expected=np.einsum("ij,ij->i", chances, means),
                        largest_weight=(chances.max(axis=1) / floors).max()
                        if floors.min() > 0
                        else None,
                    )
        totals = {name: [each.totals() for each in halves] for name, halves in estimators.items()}
        return totals, sorted(kept)[:2]
