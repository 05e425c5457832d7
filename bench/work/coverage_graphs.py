"""The graphs of the influence rows, and a plain simulator to judge seeds. Peers import this too."""

import numpy as np

from bench.measure import DATA

WIKI_VOTE = DATA / "coverage/wiki-Vote.txt.gz"


def simulated_edges(nodes, edges, seed=0):
    """Directed edges whose ends have heavy-tailed degrees."""
    generator = np.random.default_rng(seed)
    ends = (nodes * generator.random((edges, 2)) ** 2).astype(np.int64)
    return np.column_stack([ends[:, 0], generator.permutation(nodes)[ends[:, 1]]])


def reach(edges, seeds):
    """The nodes that can be reached from the seeds along these edges."""
    reached = np.zeros(max(edges.max(initial=0), max(seeds)) + 1, bool)
    reached[seeds] = True
    while len(new := edges[reached[edges[:, 0]] & ~reached[edges[:, 1]], 1]):
        reached[new] = True
    return np.flatnonzero(reached)


def judged_spread(edges, probability, seeds, runs=5_000):
    """The mean reach under independent cascade, by a coin for every edge."""
    generator = np.random.default_rng(1)
    worlds = (edges[generator.random(len(edges)) < probability] for _ in range(runs))
    return np.mean([len(reach(live, seeds)) for live in worlds])


def write_large(folder):
    """A file of 5M simulated edges among 1M nodes."""
    with (folder / "edges.txt").open("w") as file:
        for part in np.array_split(simulated_edges(1_000_000, 5_000_000), 50):
            file.writelines(f"{source} {target}\n" for source, target in part.tolist())
    return folder / "edges.txt"
