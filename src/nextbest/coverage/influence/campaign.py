"""Multi-stage influence maximisation as ask and tell (Chen, sections 6.1 and 7.2)."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Choice, Name, Result
from nextbest.core.errors import ConflictError, InputError, listing, show
from nextbest.core.kernels import Floats
from nextbest.core.saving import stored
from nextbest.core.streams import new_stream
from nextbest.coverage import limits
from nextbest.coverage.influence.diffusion import MODELS, Diffusion, Spread, check_weights
from nextbest.coverage.influence.learning import UNREACHED, updated
from nextbest.coverage.influence.network import Network, NetworkState
from nextbest.coverage.influence.reverse_sets import seed_picks
from nextbest.greedy.batch import Batch, Pick
from nextbest.greedy.selector import Costs, Progress, Selector

_DOUBT = 1e-6  # No belief starts at exactly 0 or 1, which no evidence could move.


class CampaignResult(Result, frozen=True, kw_only=True):
    """`best` lists the seeds so far, launched or not. The status is "sure" at the quota."""

    reached: int
    """as observed, not estimated"""
    cost: float

    def __str__(self) -> str:
        seeds = listing(self.best) or "none"
        return f"{self.status}: {self.reached:,} reached at cost {self.cost:g}; seeds: {seeds}"


class _State(msgspec.Struct):
    network: NetworkState
    model: str
    evidence: int
    beliefs: Floats | None
    campaign: int
    progress: Progress


class Campaign(Selector):
    """Picks the nodes to seed. Tell everyone who was reached, once the spread has died down.

    Args:
        network: A `Network`, or edges that carry their own probabilities.
        model: "independent-cascade" or "linear-threshold".
        budget: The most to spend. Each seed costs 1 unless `costs` says otherwise.
        quota: The number of nodes to reach.
        learn: Treat the probabilities as guesses, and improve them at each `next_campaign`.
        prior_weight: With `learn`, how many observations of an edge its guess is worth.
        evidence: How many sampled sets a seed's gain rests on. Its error is 1 / sqrt(evidence).
    """

    _kind = "campaign"
    _state_type = _State

    def __init__(
        self,
        network: Any,
        *,
        model: str = "independent-cascade",
        costs: Costs = None,
        budget: float | None = None,
        quota: float | None = None,
        learn: bool = False,
        prior_weight: float = 4.0,
        evidence: int = 400,
        seed: int | None = 0,
    ) -> None:
        self._threshold = values.pick("model", model, MODELS)
        self._evidence = values.whole("evidence", evidence, 1, 10**7)
        self.network = network if isinstance(network, Network) else Network(network)
        if self._threshold:
            check_weights(self.network)
        self._beliefs: Floats | None = None
        if values.flag("learn", learn):
            if self._threshold:
                raise InputError("probabilities can be learned only under independent cascade")
            guess = self.network.probabilities.clip(_DOUBT, 1 - _DOUBT)
            weight = values.number("prior_weight", prior_weight, 1e-3, 1e9)
            self._beliefs = weight * np.array([guess, 1 - guess])
        if quota is not None:
            values.number("quota", quota, 1, len(self.network.nodes))
        self._campaign = 0
        super().__init__(self.network.nodes, costs, budget, quota, seed)

    def tell_batch(self, seeds: Iterable[Choice | Name], reached: Iterable[Name]) -> None:
        """Everyone that a stage reached. Its seeds are choices, or nodes that you picked yourself.

        Nodes from earlier stages may be listed again. An identical repeat does nothing.
        """
        starts, ends = self._positions("seeds", seeds), self._positions("reached", reached)
        if not starts:
            raise InputError("a stage needs at least one seed")
        outcomes: dict[int, tuple[Name, ...]] = dict.fromkeys(starts, ())
        outcomes[starts[0]] = self._named(sorted({*starts, *ends}))
        if outcomes.items() <= self._observed.items():
            return
        if again := self._named(node for node in starts if node in self._observed):
            raise ConflictError(f"another outcome was already told for {listing(again)}")
        for node, outcome in outcomes.items():
            self._record(node, outcome)

    def result(self) -> CampaignResult:
        """The seeds, and what they were seen to reach."""
        seeds = list(self._named([*self._observed, *self._asked]))
        return CampaignResult(
            status=self._status(), best=seeds, reached=int(self._value()), cost=self._spent
        )

    def spread(
        self,
        seeds: Iterable[Choice | Name] | None = None,
        *,
        runs: int = 1_000,
        seed: int | None = 0,
    ) -> Spread:
        """The reach after these seeds, or the unanswered ones, by independent simulations."""
        runs = values.whole("runs", runs, 2)
        limits.SIMULATIONS.check(runs)
        starts = list(self._asked) if seeds is None else self._positions("seeds", seeds)
        return self._diffusion(self._means()).spread(new_stream(seed, 2), starts, runs)

    def simulate(
        self, seeds: Iterable[Choice | Name] | None = None, *, seed: int | None = None
    ) -> list[Name]:
        """One draw of who would be newly reached, for trying a campaign out. Changes nothing."""
        starts = list(self._asked) if seeds is None else self._positions("seeds", seeds)
        stream = new_stream(seed, 3, self._campaign, len(self._observed))
        return list(
            self._named(self._diffusion(self._means()).simulate(stream, starts, 1)[1].tolist())
        )

    def next_campaign(self) -> None:
        """Start again with nobody reached and a full budget. With `learn`, learn from this one."""
        if self._asked:
            raise InputError(f"seeds still wait for an answer: {listing(self._named(self._asked))}")
        if self._beliefs is not None:
            seeded = np.zeros(len(self._items), np.bool_)
            seeded[list(self._observed)] = True
            self._beliefs = updated(self.network, self._beliefs, self._stages, seeded)
        self._campaign += 1
        self._clear()

    def probabilities(self) -> dict[tuple[Name, Name], float]:
        """Each edge's probability. With `learn`, its mean after the finished campaigns."""
        ends = (self._named(each.tolist()) for each in (self.network.sources, self.network.targets))
        return dict(zip(zip(*ends, strict=True), self._means().tolist(), strict=True))

    def _clear(self) -> None:
        super()._clear()
        self._stages = np.full(len(self._items), UNREACHED)

    def _positions(self, field: str, nodes: Any) -> list[int]:
        if isinstance(nodes, (str, bytes)) or not isinstance(nodes, Iterable):
            raise InputError(f"{field} must be a list of nodes, not {show(nodes)}")
        names = (node.action if isinstance(node, Choice) else node for node in nodes)
        return sorted(set(map(self._items.find, names)))

    def _named(self, nodes: Iterable[int]) -> tuple[Name, ...]:
        return tuple(self._items.names[node] for node in nodes)

    def _outcome(self, outcome: Any) -> tuple[Name, ...]:
        return self._named(self._positions("reached", outcome))

    def _learn(self, item: int, outcome: tuple[Name, ...]) -> None:
        nodes = [item, *map(self._items.find, outcome)]
        self._stages[nodes] = np.minimum(self._stages[nodes], len(self._observed))
        self._free[nodes] = False

    def _value(self) -> float:
        return int(np.count_nonzero(self._stages != UNREACHED))

    def _means(self) -> Floats:
        means: Floats = self.network.probabilities
        if self._beliefs is not None:
            means = self._beliefs[0] / self._beliefs.sum(axis=0)
        return means

    def _diffusion(self, chances: Floats) -> Diffusion:
        return Diffusion(self.network, chances, self._threshold, self._stages != UNREACHED)

    def _picks(self, batch: Batch) -> Iterator[Pick]:
        chances = self.network.probabilities
        if self._beliefs is not None:  # One draw from the posterior serves a whole campaign.
            generator = np.random.default_rng(self._seed(self._campaign, 1))
            chances = generator.beta(self._beliefs[0], self._beliefs[1], len(chances))
        key = self._seed(self._campaign, 2, len(self._observed), len(batch.pending))
        yield from seed_picks(
            self._diffusion(chances), batch, self._evidence, np.random.default_rng(key)
        )

    def _state(self) -> _State:
        model = "linear-threshold" if self._threshold else "independent-cascade"
        return _State(
            self.network._state(),
            model,
            self._evidence,
            self._beliefs,
            self._campaign,
            self._progress(),
        )

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        network, learn = Network._restore(state.network), state.beliefs is not None
        campaign = cls(network, model=state.model, evidence=state.evidence, learn=learn)
        if state.beliefs is not None:
            shape = (2, len(network.sources))
            campaign._beliefs = stored("beliefs", state.beliefs, np.float64, shape, 5e-324, 1e300)
        campaign._campaign = values.whole("campaign", state.campaign)
        campaign._resume(state.progress)
        return campaign
