"""A user's files about a campaign: who is reached, what seeds cost, and what happened before."""

from collections import defaultdict

import polars as pl

from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.values import fold
from nextbest.coverage.influence.campaign import Campaign
from nextbest.coverage.influence.edge_lists import whole_numbers
from nextbest.coverage.influence.network import Network
from nextbest.tables import Source, Table, read_table, unguarded


def _nodes(table: Table, column: str, network: Network) -> list[Name]:
    nodes, cells = [], [cell and unguarded(cell) for cell in table.texts(column)]
    numbered = all(isinstance(name, int) for name in network.nodes.names)
    numbers = whole_numbers(pl.Series(cells, dtype=pl.String)) if numbered else None
    for row, cell in enumerate(cells if numbers is None else numbers):
        try:
            nodes.append(network.nodes.names[network.nodes.find(cell)])
        except InputError as error:
            raise InputError(f"{table.where(row)}: {error}") from None
    return nodes


def read_nodes(source: Source, network: Network) -> list[Name]:
    """A bare list with one node on each line, or a table with the column "node"."""
    table = read_table(source, header=False)
    if table.typed or len(table.columns) > 1 or fold(table.texts("1")[0] or "") == "node":
        return _nodes(read_table(source, expect=["node"]), "node", network)
    return _nodes(table, "1", network)


def read_costs(source: Source, network: Network) -> dict[Name, float]:
    """A table with the columns "node" and "cost"."""
    table, costs = read_table(source, expect=["node", "cost"]), dict[Name, float]()
    rows = zip(_nodes(table, "node", network), table.numbers("cost").tolist(), strict=True)
    for row, (node, cost) in enumerate(rows):
        if costs.setdefault(node, cost) != cost:
            raise InputError(f"{table.where(row)}: node {show(node)} has two costs")
    return costs


def replay(source: Source, campaign: Campaign) -> None:
    """Learn from finished campaigns, given as a row for each node that one reached.

    The columns are "campaign", "node", "seed" (yes or no) and, optionally, "stage" (a number).
    """
    table = read_table(source, expect=["campaign", "node", "seed", "stage"])
    nodes = _nodes(table, "node", campaign.network)
    seeded = table.numbers(table.column("seed", "seeded"), blanks=True) > 0
    numbers = table.numbers("stage").tolist() if table.find("stage") else [0] * len(table)
    past: dict[int, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, code in enumerate(table.categories("campaign", blanks=False)[0].tolist()):
        past[code][numbers[row]].append(row)
    for stages in past.values():
        for _, rows in sorted(stages.items()):
            try:
                seeds = [nodes[row] for row in rows if seeded[row]]
                campaign.tell_batch(seeds, [nodes[row] for row in rows])
            except InputError as error:
                raise InputError(f"{table.where(rows[0])}: {error}") from None
        campaign.next_campaign()
