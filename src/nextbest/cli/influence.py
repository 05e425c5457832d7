"""`nextbest influence`."""

from pathlib import Path

from nextbest.cli.output import Json, fraction, say, say_json


def influence(
    graph: Path,
    *,
    probability: str | None = None,
    seeds: int | None = None,
    model: str = "independent-cascade",
    undirected: bool = False,
    reached: Path | None = None,
    costs: Path | None = None,
    budget: float | None = None,
    quota: int | None = None,
    history: Path | None = None,
    runs: int = 1_000,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Pick the nodes from which word spreads furthest.

    Args:
        graph: An edge list: source, target and perhaps a probability on each line.
        probability: One figure for every edge, or "degree" for 1 / the target's in-degree.
        seeds: How many to pick. The default is 10, or what --budget or --quota calls for.
        model: independent-cascade or linear-threshold.
        undirected: Each edge also runs backwards.
        reached: Everyone that earlier stages reached, their seeds included, one on each line.
        costs: A table of node and cost. Other nodes cost 1.
        budget: The most that these seeds may cost.
        quota: Stop once about this many nodes are expected to be reached.
        history: Finished campaigns to learn the probabilities from: campaign, node, seed, stage.
        runs: How many simulations estimate the spread.
        seed: Fixes the random numbers.
    """
    from nextbest.core.values import whole
    from nextbest.coverage.influence import Campaign, Network, records

    if seeds is None and budget is None and quota is None:
        seeds = 10
    size = None if seeds is None else whole("seeds", seeds, 1)
    chance = fraction(probability or "")
    network = Network(graph, probability if chance is None else chance, undirected=undirected)
    prices = records.read_costs(costs, network) if costs else None
    campaign = Campaign(
        network, model=model, costs=prices, quota=quota, learn=bool(history), seed=seed
    )
    if history:
        records.replay(history, campaign)
    if reached:
        nodes = records.read_nodes(reached, network)
        campaign.tell_batch(nodes[:1], nodes)
    chosen = [choice.action for choice in campaign.ask_batch(size, budget=budget)]
    spread, before = campaign.spread(runs=runs, seed=seed), campaign.result().reached
    if json:
        say_json(
            {
                "seeds": chosen,
                "spread": spread.mean,
                "standard_error": spread.standard_error,
                "low": spread.low,
                "high": spread.high,
                "runs": spread.runs,
                "already_reached": before,
                "nodes": len(network.nodes),
                "edges": len(network.sources),
            }
        )
        return
    say(f"{len(network.nodes):,} nodes, {len(network.sources):,} edges, {before:,} reached so far.")
    say(f"Seeds, best first: {', '.join(map(str, chosen)) or 'none is needed or affordable'}")
    say(f"Reach in all, if the probabilities hold: {spread}.")
