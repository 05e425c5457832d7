"""Beta beliefs about edge probabilities, from who was reached (Chen, Algorithm 10)."""

import numpy as np

from nextbest.core.kernels import Codes, Flags, Floats, Ints
from nextbest.coverage.influence.network import Network

UNREACHED = np.iinfo(np.int64).max


def updated(network: Network, beliefs: Floats, stages: Ints, seeded: Flags) -> Floats:
    """The Beta parameters (2 x edges) after one cascade campaign.

    An edge failed if its source was reached in an earlier stage than its target. A node that was
    not seeded was reached through at least one edge from its own stage. Where there are several,
    each edge's posterior is a mixture of two Betas, and is replaced by the Beta with the same mean
    and variance.
    """
    sources, targets = network.sources, network.targets
    tried = (stages[sources] != UNREACHED) & ~seeded[targets]
    failed, carried = (
        tried & (stages[sources] < stages[targets]),
        tried & (stages[sources] == stages[targets]),
    )
    carried[carried] = _could_carry(sources[carried], targets[carried], seeded)
    beliefs = beliefs.copy()
    beliefs[1, failed] += 1

    (a, b), ends = beliefs[:, carried], targets[carried]
    total = a + b
    any_live = -np.expm1(np.bincount(ends, np.log(b / total))[ends])
    live = np.minimum(a / total / any_live, 1.0)
    yes, no = (a + live) / (total + 1), (b + 1 - live) / (total + 1)
    between = live * (1 - live) / (total + 1) ** 2
    variance = (yes * no - between) / (total + 2) + between
    beliefs[:, carried] = np.array([yes, no]) * (yes * no / variance - 1)
    return beliefs


def _could_carry(sources: Codes, targets: Codes, seeded: Flags) -> Flags:
    """Rule out each edge whose source can only have been reached through that edge's target.

    Otherwise the way back along a two-way tie would share the credit with the way there. Dropping
    one such edge can expose the next, so this peels chains and trees from their ends.
    """
    kept = np.ones(len(sources), np.bool_)
    while True:
        ways = np.bincount(targets, kept, len(seeded))
        only_way = np.bincount(targets, kept * sources, len(seeded))
        back = kept & (ways[sources] == 1) & (only_way[sources] == targets) & (ways[targets] > 1)
        if not back.any():
            return kept
        kept &= ~back
