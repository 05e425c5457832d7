"""The gains of ActDet (Chen, equations 5.2.3 and 5.2.4).

A vote of weight w has max(share * w - explained, 0) left to cover. `share` is its cluster's
discount to the power of the rejected candidates that the cluster voted for, and `explained` is its
voter's largest vote for a confirmed candidate.
"""

from typing import NamedTuple

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints, kernel


class Votes(NamedTuple):
    """Votes in order of voter, and two look-ups by candidate. Ranges are `starts[i:i + 2]`."""

    voters: Codes
    clusters: Codes
    weights: Floats
    voter_starts: Ints
    vote_starts: Ints
    votes: Ints
    cluster_starts: Ints
    own_clusters: Codes


@kernel
def _drops(
    graph: Votes, shares: Floats, explained: Floats, discount: float
) -> tuple[Floats, float]:
    drops, left = np.zeros(len(shares)), 0.0
    for vote in range(len(graph.weights)):
        cluster, floor = graph.clusters[vote], explained[graph.voters[vote]]
        weight = shares[cluster] * graph.weights[vote]
        drops[cluster] += max(weight - floor, 0.0) - max(discount * weight - floor, 0.0)
        left += max(weight - floor, 0.0)
    return drops, left


@kernel
def _gains(
    graph: Votes, shares: Floats, explained: Floats, drops: Floats, candidate: int
) -> tuple[float, float]:
    confirmed = rejected = 0.0
    for at in range(graph.vote_starts[candidate], graph.vote_starts[candidate + 1]):
        voter, weight = graph.voters[graph.votes[at]], graph.weights[graph.votes[at]]
        if weight > explained[voter]:
            for vote in range(graph.voter_starts[voter], graph.voter_starts[voter + 1]):
                top = min(shares[graph.clusters[vote]] * graph.weights[vote], weight)
                confirmed += max(top - explained[voter], 0.0)
    for at in range(graph.cluster_starts[candidate], graph.cluster_starts[candidate + 1]):
        rejected += drops[graph.own_clusters[at]]
    return confirmed, rejected


@kernel
def _support(
    graph: Votes, shares: Floats, explained: Floats, candidate: int
) -> tuple[float, float]:
    left = whole = 0.0
    for vote in graph.votes[graph.vote_starts[candidate] : graph.vote_starts[candidate + 1]]:
        weight = shares[graph.clusters[vote]] * graph.weights[vote]
        left += max(weight - explained[graph.voters[vote]], 0.0)
        whole += graph.weights[vote]
    return left, whole


class Cover:
    """How much of each vote some answers have covered."""

    def __init__(self, graph: Votes, discount: float) -> None:
        self._graph, self._discount = graph, discount
        self._shares = np.ones(graph.clusters.max() + 1)
        self._explained = np.zeros(len(graph.voter_starts) - 1)
        self._totals: tuple[Floats, float] | None = None

    def copy(self) -> "Cover":
        """One that can be told other answers."""
        other = Cover(self._graph, self._discount)
        other._shares[:], other._explained[:] = self._shares, self._explained
        return other

    def tell(self, candidate: int, real: bool) -> None:
        """Take in an answer."""
        graph, self._totals = self._graph, None
        if real:
            votes = graph.votes[slice(*graph.vote_starts[candidate : candidate + 2])]
            np.maximum.at(self._explained, graph.voters[votes], graph.weights[votes])
        else:
            own = graph.own_clusters[slice(*graph.cluster_starts[candidate : candidate + 2])]
            self._shares[own] *= self._discount

    def totals(self) -> tuple[Floats, float]:
        """What one more rejection would cover in each cluster, and all the weight that is left."""
        if self._totals is None:
            self._totals = _drops(self._graph, self._shares, self._explained, self._discount)
        return self._totals

    def gains(self, candidate: int) -> tuple[float, float]:
        """The weight that a candidate would cover if confirmed, and if rejected."""
        return _gains(self._graph, self._shares, self._explained, self.totals()[0], candidate)

    def support(self, candidate: int) -> tuple[float, float]:
        """The weight that is left of the candidate's own votes, and what they began with."""
        return _support(self._graph, self._shares, self._explained, candidate)
