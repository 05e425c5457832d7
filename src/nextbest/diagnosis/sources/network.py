"""A Bayesian network, with one node that names the cause or with several that can each be at fault.

Either way a "cause" is a state of such a node, and the network gives each test's distribution under
each of them and the answers so far.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.diagnosis.belief import Belief, Source
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.sources.junction import Factor, Junction
from nextbest.diagnosis.table import Table, View


class Node(msgspec.Struct, frozen=True):
    """A variable."""

    parents: tuple[int, ...]
    table: Floats
    """an axis for each parent, then one for its own states"""


class Network(Source, frozen=True, dict=True, tag="network"):
    """With one target, `counts` is its prior. With several faults, the prior is the network's."""

    nodes: tuple[Node, ...]
    tested: tuple[int, ...]
    faults: tuple[int, ...]
    normal: tuple[int, ...]
    """each fault node's healthy state; empty for a single target"""

    @property
    def several_faults(self) -> bool:
        return bool(self.normal)

    @cached_property
    def sizes(self) -> list[int]:
        """Each node's number of states."""
        return [node.table.shape[-1] for node in self.nodes]

    @cached_property
    def states(self) -> list[tuple[int, int]]:
        """The causes, as (node, state)."""
        return [(node, state) for node in self.faults for state in range(self.sizes[node])]

    @cached_property
    def faulty(self) -> list[int]:
        """The causes that are faults, and last the assumption that there is none."""
        healthy = set(zip(self.faults, self.normal, strict=True))
        return [at for at, each in enumerate([*self.states, None]) if each not in healthy]

    @cached_property
    def junction(self) -> Junction:
        """The tree, with an assumption for each cause."""
        factors: list[Factor] = [
            ((*node.parents, at), node.table[..., None]) for at, node in enumerate(self.nodes)
        ]
        if self.normal:
            for node, normal in zip(self.faults, self.normal, strict=True):
                assumed = [*self.states, (node, normal)]
                allowed = [
                    [n != node or s == x for n, s in assumed] for x in range(self.sizes[node])
                ]
                factors.append(((node,), np.array(allowed, float)))
            return Junction(self.sizes, factors, len(self.states) + 1)
        target = self.faults[0]  # Its axis becomes that of the assumptions.
        for at, (scope, table) in enumerate(factors):
            if target in scope:
                moved = np.moveaxis(table[..., 0], scope.index(target), -1)
                factors[at] = (tuple(each for each in scope if each != target), moved)
        sizes = [1 if at == target else size for at, size in enumerate(self.sizes)]
        return Junction(sizes, factors, len(self.states))

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        starts = self.junction.offsets
        rows = np.concatenate([np.arange(starts[node], starts[node + 1]) for node in self.tested])
        return rows, np.cumsum([0, *(self.sizes[node] for node in self.tested)])

    @cached_property
    def log_prior(self) -> Floats:
        """The network's own prior of each assumption."""
        return self.junction.run(np.full(len(self.nodes), -1))[1]

    def believe(self, regions: Regions, evidence: Ints) -> "NetworkBelief | None":
        """The belief given each node's observed state or -1, or None if that cannot be."""
        chances, logs = self.junction.run(evidence)
        if not self.normal:
            with np.errstate(divide="ignore"):
                logs += np.log(self.counts / self.counts.sum()) - self.log_prior.clip(-1e300)
        log_mass = float(np.logaddexp.reduce(logs[: self.sizes[self.faults[0]]]))
        if log_mass == -math.inf:
            return None
        rows, offsets = self._layout
        table = Table(chances[rows, : len(self.states)], offsets)
        return NetworkBelief(self, regions, np.exp(logs - log_mass), log_mass, evidence, table)

    def start(self, regions: Regions) -> Belief:
        belief = self.believe(regions, np.full(len(self.nodes), -1))
        if belief is None:
            raise InputError("the network gives every cause a probability of 0")
        return belief

    def likelihoods(self, belief: Belief, part: int) -> Floats:
        assert isinstance(belief, NetworkBelief)
        start, stop = belief.table.offsets[part : part + 2]
        return belief.table.likelihood[start:stop]

    def views(self, belief: Belief, causes: Ints, weights: Floats) -> Iterator[View]:
        assert isinstance(belief, NetworkBelief)
        yield View(belief.table, belief.regions, causes, weights, causes)

    def information(self, belief: Belief) -> Floats:
        """With several faults, the sum of what a test tells about each."""
        return super().information(belief) * len(self.faults)

    def taught(self, shares: Floats, outcomes: Sequence[tuple[int, int]]) -> Self:
        if self.normal:
            raise InputError("a network with several faults does not learn from solved cases")
        taught = super().taught(shares, outcomes)
        taught.__dict__.update(self.__dict__)  # Nothing cached depends on the counts.
        return taught

    def restored(
        self, listed: Questionnaire, regions: Regions, parts: Mapping[str, Any]
    ) -> Questionnaire:
        for at, node in enumerate(self.nodes):
            stored(
                "parents",
                np.array(node.parents, np.int64),
                np.int64,
                (None,),
                0,
                len(self.nodes) - 1,
            )
            shape = tuple(self.sizes[each] for each in (*node.parents, at))
            stored("node", node.table, np.float64, shape, 0, 1)
            stored("node", node.table.sum(axis=-1).ravel(), np.float64, (None,), 0.999, 1.001)
        stored(
            "nodes", np.array(self.tested + self.faults), np.int64, (None,), 0, len(self.nodes) - 1
        )
        stored("tests", self._layout[1] - listed.offsets, np.int64, (None,), 0, 0)
        stored("prior", self.counts, np.float64, (len(self.states),))
        if not self.normal and (len(self.faults) > 1 or self.faults[0] in self.tested):
            raise InputError("its network is damaged")
        if self.normal and len(regions.names) != len(self.faulty):
            raise InputError("its faults are damaged")
        return super().restored(listed, self.scored(regions), parts)

    def scored(self, regions: Regions) -> Regions:
        """The regions that scores use. With several faults, each state is its own."""
        return self._separate if self.normal else regions

    @cached_property
    def _separate(self) -> Regions:
        return Regions.disjoint(range(len(self.states)))


class NetworkBelief(Belief):
    """With several faults, the weights are those of a fault node picked at random."""

    __slots__ = ("evidence", "table")
    source: Network

    def __init__(
        self,
        source: Network,
        regions: Regions,
        chances: Floats,
        log_mass: float,
        evidence: Ints,
        table: Table,
    ) -> None:
        weights = chances[: len(source.states)] / len(source.faults)
        super().__init__(source, source.scored(regions), weights, log_mass)
        self.evidence, self.table = evidence, table
        if source.normal:
            self.chances = chances[source.faulty]

    def after(self, part: int, outcome: int) -> Belief | None:
        evidence = self.evidence.copy()
        evidence[self.source.tested[part]] = outcome
        return self.source.believe(self.regions, evidence)

    def without(self, parts: Sequence[int]) -> Belief:
        return self

    def finished(self, target: float) -> bool:
        unsettled = (self.chances < target) & (self.chances > 1 - target)
        return not (self.source.normal and unsettled.any())

    def doubt(self) -> float:
        count = len(self.source.faults)
        return (super().doubt() - math.log(count)) * count
