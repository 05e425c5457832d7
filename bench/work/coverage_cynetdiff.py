"""cynetdiff under CELF, with 100 simulations a gain and the 300 nodes of highest degree."""

import heapq
import time
from array import array

import numpy as np
from cynetdiff.models import IndependentCascadeModel

from bench.work.coverage_graphs import WIKI_VOTE, judged_spread


def _celf(edges, probability, count):
    edges = edges[np.argsort(edges[:, 0])]
    degrees = np.bincount(edges[:, 0], minlength=edges.max() + 1)
    starts = array("I", (np.cumsum(degrees) - degrees).tolist())
    model = IndependentCascadeModel(
        starts, array("I", edges[:, 1].tolist()), activation_prob=probability, rng=0
    )
    queue, seeds = [(-np.inf, int(node), -1) for node in np.argsort(-degrees)[:300]], []
    heapq.heapify(queue)
    while len(seeds) < count:
        _, node, scored = heapq.heappop(queue)
        if scored == len(seeds):
            seeds.append(node)
        else:
            gain = model.compute_marginal_gains(seeds, [node], 100)[1]
            heapq.heappush(queue, (-gain, node, len(seeds)))
    return seeds


def wiki_vote(probability):
    start = time.process_time()
    edges = np.loadtxt(WIKI_VOTE, np.int64)
    seeds = _celf(edges, probability, 50)
    seconds = time.process_time() - start
    return {"seconds": seconds, "spread": judged_spread(edges, probability, seeds)}
