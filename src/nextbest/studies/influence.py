"""How many seeds it takes to reach 99% of a network, by how many are picked at once."""

import math
from functools import partial

import numpy as np

from nextbest.core.kernels import Ints
from nextbest.coverage.influence import Campaign, Network
from nextbest.studies.claims import less
from nextbest.studies.job import Findings, Job, Panel, generator, run_seed

NODES, DEGREE, PROBABILITY, COVERAGE = 1_000, 60, 0.05, 0.99
BATCHES = {"one at a time": 1, "batches of 10": 10, "batches of 100": 100, "all at once": None}
EPINIONS = dict(zip(BATCHES, (244, 241, 284, 584), strict=True))


def _edges(job: Job) -> Ints:
    """Among the nodes of highest out-degree, or a simulated network of that size."""
    if job.data is not None:
        network = Network(job.data, PROBABILITY)
        edges = np.column_stack([network.sources, network.targets]).astype(np.int64)
        top = np.argsort(-np.bincount(edges[:, 0], minlength=len(network.nodes)), kind="stable")
        kept: Ints = edges[np.isin(edges, top[:NODES]).all(axis=1)]
        return kept
    nodes, random = job.by_size(60, 400, NODES), generator(job.seed, 1)
    weights = random.lognormal(0, 0.8, nodes)
    chances = np.outer(weights, weights) * DEGREE / nodes / weights.mean() ** 2
    return np.argwhere((random.random((nodes, nodes)) < chances) & ~np.eye(nodes, dtype=bool))


def trial(network: Network, method: str, seed: int, run: int) -> int:
    """Seeds are launched in order, and counted up to the one that meets the quota."""
    own, size = run_seed(seed, run), BATCHES[method] or len(network.nodes)
    planner, world = Campaign(network, seed=own), Campaign(network)
    reached: set[str | int] = set()
    used, quota = 0, math.ceil(COVERAGE * len(network.nodes))
    while True:
        seeds = [choice.action for choice in planner.ask_batch(size)]
        for node in seeds:
            used += 1
            if node not in reached:
                reached.update(newly := world.simulate([node], seed=own))
                world.tell_batch([node], newly)
            if len(reached) >= quota:
                return used
        planner.tell_batch(seeds, reached)


def run(job: Job) -> Findings:
    network, runs = Network(_edges(job), PROBABILITY), job.by_size(2, 3, 14)
    seeds = job.repeat(partial(trial, network), BATCHES, runs)
    one, ten, hundred, whole = BATCHES
    claims = [
        less(
            "Batches of 10 need at most 10% more seeds than one at a time.",
            "241 against 244 (Epinions); 319 against 330 (Slashdot)",
            seeds,
            ten,
            one,
            1.1,
        ),
        less(
            "Batches of 100 need at most 25% more.",
            "284 against 244; 343 against 330",
            seeds,
            hundred,
            one,
            1.25,
        ),
        less(
            "Picking all at once needs over twice as many.",
            "584 against 244; 765 against 330",
            seeds,
            one,
            whole,
            0.5,
        ),
    ]
    source = f"is from {job.data}" if job.data else "is simulated, with log-normal degrees"
    setup = [
        f"The network of {len(network.nodes):,} nodes and {len(network.sources):,} edges {source}. "
        "It replaces the 1,000 nodes of highest out-degree in Epinions and in Slashdot, so compare "
        "only the ratios.",
        f"Spread is simulated by independent cascade with the chance {PROBABILITY}, as for "
        "Epinions, whose figures the chart shows.",
        f"There are {runs} runs, where the thesis has 100. Each counts the seeds until 99% are "
        "reached, even within a batch. Seeds are chosen from reverse-reachable sets.",
    ]
    published = {(method, ""): count for method, count in EPINIONS.items()}
    return Findings(claims, [Panel("To reach 99%", "seeds", seeds, published=published)], setup)
