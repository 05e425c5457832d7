"""LinUCB (Li, Chu, Langford and Schapire, "A Contextual-Bandit Approach to Personalized News
Article Recommendation"), and linear and logistic Thompson sampling (Agrawal and Goyal, "Thompson
Sampling for Contextual Bandits with Linear Payoffs"; Chapelle and Li, "An Empirical Evaluation of
Thompson Sampling")."""

from functools import cache

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.auto import dense
from nextbest.bandits.auto.sparse import compute_revision_step, laplace, logistic
from nextbest.bandits.drawing import leaders
from nextbest.bandits.method import Method
from nextbest.bandits.methods.thompson import chances_of_best
from nextbest.bandits.methods.vectors import SHARED, Vectors
from nextbest.bandits.observation import Observation, Outcome
from nextbest.bandits.packing import Request
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints, kernel

MODELS = 1_024  # Past this many items, the one unused for longest gives up its model.
_DRAWS = 512


@kernel
def _moments(seats: Floats, places: Ints, points: Floats) -> Floats:
    """A row of means and a row of variances, for one point or one for each place."""
    size, moments = points.shape[1], np.empty((2, len(places)))
    active = np.empty(size + 1, np.int64)
    for at in range(len(places)):
        point = points[at % len(points)]
        count = dense.nonzero(point, size, active)
        moments[0, at], moments[1, at] = dense.predict(
            seats, places[at], point, size, active, count
        )
    return moments


@kernel
def _update(
    seats: Floats, seat: int, point: Floats, reward: float, change: float, is_logistic: bool
) -> None:
    """Learn `reward` or, if `change` is not 0, revise a learned reward by that amount."""
    size = len(point)
    active, pull = np.empty(size + 1, np.int64), np.empty(size)
    count = dense.nonzero(point, size, active)
    mean, variance = dense.project(seats, seat, point, size, active, count, pull)
    if change and is_logistic:
        step, gain = (
            compute_revision_step(logistic(mean, variance), variance, reward, change, 1.0),
            0.0,
        )
    elif change:
        step, gain = change, 0.0
    elif is_logistic:
        step, gain = laplace(logistic(mean, variance), variance, reward, 1.0)
    else:
        step, gain = (reward - mean) / (1.0 + variance), 1.0 / (1.0 + variance)
    dense.update(seats, seat, pull, size, step, gain)


@cache
def _normals() -> Floats:
    half = np.random.default_rng(0).normal(size=(SHARED, _DRAWS // 2))
    return np.hstack([half, -half])


class Linear(Method):
    """A Gaussian posterior over weights for each item or, if `shared`, one for all items.

    `exploration` multiplies the posterior's spread. `prior` is the prior variance of a weight.
    """

    is_logistic = False

    def __init__(self, exploration: float = 0.3, shared: bool = False, prior: float = 5.0) -> None:
        self.exploration = values.number("exploration", exploration, 1e-6, 1e6)
        self.shared = values.flag("shared", shared)
        self.prior = values.number("prior", prior, 1e-6, 1e6)

    def start(self) -> None:
        self._vectors = Vectors(self.shared)
        self._places: dict[int, int] = {}  # Least recently used first. Seat 0 stays at the prior.
        self._seats = np.zeros((1, dense.REMOVED + self._vectors.size, self._vectors.size))

    def _inputs(self, request: Request) -> tuple[list[int], Floats]:
        keys = request.keys.tolist()
        points = self._vectors.of(request) * np.sqrt(self.prior / dense.PRIOR)
        return [0] * len(keys) if self.shared else keys, points

    def _predict(self, request: Request) -> tuple[Floats, Floats, Floats]:
        keys, points = self._inputs(request)
        places = np.array([self._places.get(key, 0) for key in keys])
        means, variances = _moments(self._seats, places, points)
        return means, self.exploration * np.sqrt(variances + 1e-12), points

    def scores(self, request: Request) -> Floats:
        return self._predict(request)[0]

    def weights(self, request: Request) -> Floats:
        means, spreads, points = self._predict(request)
        if not self.shared:
            return chances_of_best(means, spreads, np.empty(0), np.empty(0))
        # Shared weights tie the scores together, so count the winners of fixed posterior draws.
        covariance = (
            dense.PRIOR * np.eye(SHARED) - self._seats[self._places.get(0, 0), dense.REMOVED :]
        )
        if len(points) < SHARED:
            covariance = points @ covariance @ points.T
        variances, axes = np.linalg.eigh(covariance)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        noise = (root if len(points) < SHARED else points @ root) @ _normals()[: len(root)]
        winners = (means[:, None] + self.exploration * noise).argmax(axis=0)
        return np.bincount(winners, minlength=len(means)) / _DRAWS

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        self._vectors.observe(request)
        keys, points = self._inputs(request)
        places, key = self._places, keys[pick]
        if key not in places and len(places) == MODELS:
            places[key] = places.pop(next(iter(places)))
            self._seats[places[key]] = 0
        seat = places.pop(key, len(places) + 1)
        places[key] = seat
        more, wider = max(seat + 1 - len(self._seats), 0), points.shape[1] - self._seats.shape[2]
        if more or wider:
            self._seats = np.pad(
                self._seats, ((0, more and min(seat, MODELS + 1 - seat)), (0, wider), (0, wider))
            )
        _update(self._seats, seat, points[pick % len(points)], reward, 0.0, self.is_logistic)

    def revise_observation(self, observation: Observation, outcome: Outcome) -> None:
        keys, points = self._inputs(observation.request)
        for _, pick, previous, reward in observation.list_revisions(outcome):
            if seat := self._places.get(keys[pick]):
                _update(
                    self._seats,
                    seat,
                    points[pick % len(points)],
                    reward,
                    reward - previous,
                    self.is_logistic,
                )

    def state(self) -> Arrays:
        seats = self._seats[np.array(list(self._places.values()), np.int64)]
        return {
            **self._vectors.state(),
            "keys": np.array(list(self._places), float),
            "seats": seats,
        }

    def restore(self, arrays: Arrays) -> None:
        self._vectors.restore(arrays)
        keys, size = loaded(arrays, "keys", None, low=0, high=2**52), self._vectors.size
        seats = loaded(arrays, "seats", len(set(keys)), dense.REMOVED + size, size)
        self._places = {key: at for at, key in enumerate(dict.fromkeys(map(int, keys)), 1)}
        self._seats = np.pad(seats, ((1, 0), (0, 0), (0, 0)))


class LinUCB(Linear):
    """The highest upper bound of a ridge regression."""

    name = "linucb"

    def weights(self, request: Request) -> Floats:
        means, spreads, _ = self._predict(request)
        return leaders(means + spreads)


class LinearThompson(Linear):
    """Each item as often as a ridge regression's posterior makes it best."""

    name = "linear-thompson"

    def __init__(self, exploration: float = 0.15, shared: bool = False, prior: float = 5.0) -> None:
        super().__init__(exploration, shared, prior)


class LogisticThompson(Linear):
    """The same for a logistic regression, under an online Laplace approximation."""

    name = "logistic-thompson"
    is_logistic = True

    def __init__(self, exploration: float = 0.5, shared: bool = False, prior: float = 10.0) -> None:
        super().__init__(exploration, shared, prior)
