"""Independent cascade and linear threshold (Kempe, Kleinberg and Tardos), stage by stage."""

from functools import cached_property

import numpy as np

from nextbest.core.choice import Report
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Codes, Flags, Floats, Ints, Stream
from nextbest.coverage.influence.network import Network
from nextbest.coverage.influence.walks import Links, forward_sizes

# Whether each model is the threshold one.
MODELS = {"independent-cascade": False, "ic": False, "linear-threshold": True, "lt": True}


class Spread(Report, frozen=True, kw_only=True):
    """How many nodes end up reached, seeds included, if the model and its probabilities hold."""

    mean: float
    standard_error: float
    """of the mean, from the simulation alone"""
    low: int
    high: int
    """nine campaigns in ten end from `low` to `high`"""
    runs: int

    def __str__(self) -> str:
        return (
            f"{self.mean:,.1f} nodes on average (standard error {self.standard_error:.2f}); "
            f"90% of {self.runs:,} simulated campaigns reached {self.low:,} to {self.high:,}"
        )


def check_weights(network: Network) -> None:
    """Under linear threshold, the weights into a node may add up to at most 1."""
    sums = np.bincount(network.targets, network.probabilities, minlength=1)
    if sums.max() > 1 + 1e-6:
        raise InputError(
            f"the weights into node {show(network.nodes.names[int(sums.argmax())])} add up to "
            f'{sums.max():g}, and linear threshold allows 1: lower them, or use "degree"'
        )


class Diffusion:
    """The part of a network that is not reached yet.

    Reached nodes have had their effect. Under cascade their edges to the rest are known to have
    failed. Under threshold the rest are known to need more than the weight they have received.
    """

    def __init__(self, network: Network, chances: Floats, threshold: bool, reached: Flags) -> None:
        self.threshold, self.reached = threshold, reached
        sources, targets = network.sources, network.targets
        if threshold:
            received = np.bincount(targets, chances * reached[sources], len(reached))
            chances = chances / np.maximum(1 - received, 1e-12)[targets]
        kept = ~reached[sources] & ~reached[targets] & (chances > 1e-300)
        self._sources, self._targets = sources[kept], targets[kept]
        self._chances = np.minimum(chances[kept], 1.0)

    @cached_property
    def backward(self) -> Links:
        """The edges into each node."""
        links = self._links(self._targets, self._sources, self._chances)
        if not self.threshold:
            return links
        sums = np.concatenate([[0.0], np.cumsum(self._chances)])
        return links._replace(chances=sums[1:] - sums[links.starts[self._targets]])

    @cached_property
    def _forward(self) -> Links:
        order = np.argsort(self._sources.astype(np.int64) * len(self.reached) + self._targets)
        return self._links(self._sources[order], self._targets[order], self._chances[order])

    def simulate(self, stream: Stream, seeds: list[int], runs: int) -> tuple[Ints, Codes]:
        """The number newly reached in each run, and the nodes of the last."""
        fresh = np.array(
            [seed for seed in dict.fromkeys(seeds) if not self.reached[seed]], np.int32
        )
        queue = np.empty(len(self.reached), np.int32)
        sizes = forward_sizes(stream, self._forward, self.threshold, fresh, queue, runs)
        return sizes, queue[: sizes[-1]]

    def spread(self, stream: Stream, seeds: list[int], runs: int) -> Spread:
        """Where the campaign ends if these seeds are its last."""
        sizes = self.simulate(stream, seeds, runs)[0] + self.reached.sum()
        return Spread(
            mean=float(sizes.mean()),
            standard_error=float(sizes.std(ddof=1) / runs**0.5),
            low=int(np.quantile(sizes, 0.05, method="lower")),
            high=int(np.quantile(sizes, 0.95, method="higher")),
            runs=runs,
        )

    def _links(self, leaving: Codes, ends: Codes, chances: Floats) -> Links:
        counts = np.bincount(leaving, minlength=len(self.reached))
        starts, largest = np.concatenate([[0], np.cumsum(counts)]), np.ones(len(counts))
        if self.threshold:
            return Links(starts, ends, chances, largest)
        largest[counts > 0] = np.maximum.reduceat(chances, starts[:-1][counts > 0])
        with np.errstate(divide="ignore"):
            return Links(starts, ends, chances / largest[leaving], -1 / np.log1p(-largest))
