"""Seeds from reverse-reachable sets (Borgs, Brautbar, Chayes and Lucier).

A node's gain is the share of random nodes that it would reach and the pending seeds would not.
Sets are drawn afresh whenever the best node's gain rests on too few of them. A fresh set is dropped
as soon as it meets a pending seed, so the large cascades that early seeds cover cost little later.
"""

from collections.abc import Iterator

import numpy as np

from nextbest.core.kernels import Codes, Stream
from nextbest.coverage.influence.diffusion import Diffusion
from nextbest.coverage.influence.walks import by_node, reverse_sets
from nextbest.greedy.batch import Batch, Pick, lazy_picks

_FIRST_SETS = 4_096
_MOST_ENTRIES = 30_000_000  # Twelve bytes each.
_MOST_VISITS = 100_000_000


class _Sets:
    """Sets that no pending seed is in, out of `drawn`, with at most `turns` for each root."""

    def __init__(
        self,
        diffusion: Diffusion,
        pending: list[int],
        wanted: int,
        turns: int,
        generator: np.random.Generator,
    ) -> None:
        count = len(diffusion.reached)
        stops = np.zeros(count, np.bool_)
        stops[pending] = True
        # Roots take turns in a random order, which is less noisy than drawing each one anew.
        roots = generator.permutation(np.flatnonzero(~diffusion.reached & ~stops).astype(np.int32))
        wanted += -wanted % len(roots) if wanted > len(roots) else 0
        wanted = min(wanted, turns * len(roots))
        members, owners = np.empty((2, min(_MOST_ENTRIES, wanted * count) + count), np.int32)
        stream: Stream = generator.integers(1, 2**64, 4, np.uint64)
        self.drawn, kept, used = reverse_sets(
            stream,
            diffusion.backward,
            diffusion.threshold,
            roots,
            stops,
            wanted,
            members,
            owners,
            _MOST_VISITS,
        )
        self._full = self.drawn < wanted or wanted == turns * len(roots)
        self.worth = len(roots) / self.drawn
        self.counts = np.bincount(members[:used], minlength=count)
        self._starts = np.concatenate([[0], np.cumsum(self.counts)])
        self._sets = by_node(members[:used], owners[:used], self._starts)
        self._sizes = np.bincount(owners[:used], minlength=kept)
        self._open, self._left, self._used = np.ones(kept, np.bool_), used, used

    def hits(self, node: int) -> float:
        """How many sets that are still uncovered hold this node."""
        return int(np.count_nonzero(self._open[self._holding(node)]))

    def cover(self, node: int) -> None:
        """Take a node as a seed."""
        sets = self._holding(node)
        self._left -= int(self._sizes[sets] @ self._open[sets])
        self._open[sets] = False

    def _holding(self, node: int) -> Codes:
        return self._sets[self._starts[node] : self._starts[node + 1]]

    @property
    def improvable(self) -> bool:
        """Whether drawing again could give many more useful sets."""
        return not self._full or self._left * 2 < self._used


def seed_picks(
    diffusion: Diffusion, batch: Batch, evidence: int, generator: np.random.Generator
) -> Iterator[Pick]:
    """Seeds by falling gain per cost. A gain of a node or more rests on `evidence` sets.

    It rests on fewer where that would pass the bounds on memory and work.
    """
    wanted = _FIRST_SETS
    while True:
        sets, hits = _Sets(diffusion, batch.pending, wanted, 2 * evidence, generator), 0.0
        for node, hits, _ in lazy_picks(batch, sets.hits, sets.counts.astype(float)):
            if hits < evidence and sets.improvable:
                break
            yield Pick(node, hits * sets.worth)
            sets.cover(node)
        else:
            hits = 0.0
            if not sets.improvable:
                return
        wanted = int(sets.drawn * min(2 * evidence / max(hits, 1), 16))
