"""nextbest on the influence rows."""

import tempfile
import time
from pathlib import Path

import numpy as np

import nextbest as nb
from bench.measure import peak_megabytes
from bench.work.coverage_graphs import WIKI_VOTE, judged_spread, reach, write_large


def _seeds(path, probability):
    return [choice.action for choice in nb.Campaign(nb.Network(path, probability)).ask_batch(50)]


def wiki_vote(probability):
    """From the file to the seeds, after one run to load the kernels."""
    _seeds(WIKI_VOTE, 0.001)
    start = time.process_time()
    seeds = _seeds(WIKI_VOTE, probability)
    seconds, edges = time.process_time() - start, np.loadtxt(WIKI_VOTE, np.int64)
    return {"seconds": seconds, "spread": judged_spread(edges, probability, seeds)}


def large_megabytes():
    with tempfile.TemporaryDirectory() as folder:
        _seeds(write_large(Path(folder)), 0.05)
    return peak_megabytes()


def stated(value):
    """A fixed bound, to stand where a peer would."""
    return value


def seeds_needed(size, worlds=3):
    """To reach 99% of the 1,000 nodes of highest out-degree, as in the thesis's section 6.5.1."""
    edges, used = np.loadtxt(WIKI_VOTE, np.int64), []
    edges = edges[np.isin(edges, np.argsort(-np.bincount(edges[:, 0]))[:1000]).all(axis=1)]
    network = nb.Network(edges, 0.05)
    for seed in range(worlds):
        live = edges[np.random.default_rng(seed).random(len(edges)) < 0.05]
        campaign = nb.Campaign(network, quota=0.99 * len(network.nodes), seed=seed)
        while not campaign.done:
            seeds = [choice.action for choice in campaign.ask_batch(size)]
            campaign.tell_batch(seeds, reach(live, seeds))
        used.append(len(campaign.result().best))
    return np.mean(used)
