"""Who can influence whom, and how likely each is to."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Codes, Floats
from nextbest.core.saving import stored
from nextbest.coverage import limits
from nextbest.greedy.items import Items

Edges = tuple[Sequence[Name], Codes, Codes, Floats | None]


class NetworkState(msgspec.Struct):
    """A network in a saved file."""

    nodes: list[Name]
    sources: Codes
    targets: Codes
    probabilities: Floats


class Network:
    """A directed graph with a probability on each edge. Loops and repeated edges are dropped.

    Args:
        edges: A path, a frame, a NetworkX graph, or a list of (source, target) or of
            (source, target, probability).
        probability: One figure for every edge, or "degree" for 1 / the target's in-degree. The
            default takes each edge's own.
        undirected: Whether each edge also runs backwards. A NetworkX graph says so itself.
    """

    sources: Codes
    targets: Codes
    probabilities: Floats

    def __init__(
        self, edges: Any, probability: float | str | None = None, *, undirected: bool = False
    ) -> None:
        if isinstance(probability, str):
            if values.fold(probability) != "degree":
                raise InputError(
                    f'probability must be a number from 0 to 1 or "degree", not {show(probability)}'
                )
        elif probability is not None:
            probability = values.number("probability", probability, 0, 1)
        names, sources, targets, chances = _edges(edges, own=probability is None)
        if probability is None and chances is None:
            raise InputError('the edges have no probabilities: give one for all, or "degree"')
        if chances is None:
            chances = np.full(len(sources), 1.0 if isinstance(probability, str) else probability)
        undirected = values.flag("undirected", undirected)
        if undirected or (hasattr(edges, "is_directed") and not edges.is_directed()):
            sources, targets = np.r_[sources, targets], np.r_[targets, sources]
            chances = np.tile(chances, 2)
        self._store(names, sources, targets, chances)
        if isinstance(probability, str):
            self.probabilities = 1 / np.bincount(self.targets)[self.targets]

    def _store(
        self, names: Sequence[Name], sources: Codes, targets: Codes, chances: Floats
    ) -> None:
        """Keep the edges in order of target, then of source."""
        limits.EDGES.check(len(sources))
        keys = targets.astype(np.int64) * len(names) + sources
        order = np.argsort(keys)
        order = order[(sources != targets)[order]]
        repeat = np.diff(keys[order], prepend=-1) == 0
        if len(clash := order[repeat & (np.diff(chances[order], prepend=0) != 0)]):
            ends = show(names[sources[clash[0]]]), show(names[targets[clash[0]]])
            raise InputError(f"the edge from {ends[0]} to {ends[1]} has two probabilities")
        order = order[~repeat]
        self.nodes = Items("node", names)
        self.sources, self.targets, self.probabilities = (
            sources[order],
            targets[order],
            chances[order],
        )

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes):,} nodes and {len(self.sources):,} edges>"

    def _state(self) -> NetworkState:
        return NetworkState(list(self.nodes.names), self.sources, self.targets, self.probabilities)

    @classmethod
    def _restore(cls, state: NetworkState) -> "Network":
        names, shape = values.names("nodes", state.nodes), (state.sources.size,)
        network = cls.__new__(cls)
        network._store(
            names,
            stored("sources", state.sources, np.int32, shape, 0, len(names) - 1),
            stored("targets", state.targets, np.int32, shape, 0, len(names) - 1),
            stored("probabilities", state.probabilities, np.float64, shape, 0, 1),
        )
        return network


def _edges(edges: Any, own: bool) -> Edges:
    if hasattr(edges, "is_directed"):
        rows = [(*ends, _attribute(data)) for *ends, data in edges.edges(data=True)]
        return _from_rows(rows, own, list(edges.nodes))
    edges = edges.tolist() if isinstance(edges, np.ndarray) else edges
    if isinstance(edges, (list, tuple)) and not (edges and hasattr(edges[0], "keys")):
        return _from_rows(edges, own, [])
    from nextbest.coverage.influence.edge_lists import read_edges

    return read_edges(edges, own)


def _attribute(data: dict[str, Any]) -> Any:
    return next((data[key] for key in ("probability", "p", "weight") if key in data), None)


def _from_rows(rows: Sequence[Any], own: bool, nodes: list[Any]) -> Edges:
    at = {values.name("a node", node): code for code, node in enumerate(nodes)}

    def code(node: Any) -> int:
        plain = type(node) in (int, str) and node in at
        return at[node] if plain else at.setdefault(values.name("a node", node), len(at))

    for row in rows:
        if not isinstance(row, (list, tuple)) or len(row) not in (2, 3):
            raise InputError(
                f"an edge is a source, a target and perhaps a probability: {show(row)}"
            )
    ends = np.array([code(node) for row in rows for node in row[:2]], np.int32)
    if not at:
        raise InputError("the network has no nodes")
    chances = None
    if own and any(len(row) == 3 and row[2] is not None for row in rows):
        chances = np.array([_chance(*row) for row in rows])
    return list(at), ends[::2], ends[1::2], chances


def _chance(source: Name, target: Name, chance: Any = None) -> float:
    if isinstance(chance, float) and 0 <= chance <= 1:
        return chance
    return values.number(f"the probability from {show(source)} to {show(target)}", chance, 0, 1)
