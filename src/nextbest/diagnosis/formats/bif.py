"""A Bayesian network in the BIF format, which pyAgrum parses."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from nextbest.core.errors import InputError, require, show
from nextbest.core.files import PathLike
from nextbest.core.values import names
from nextbest.diagnosis.answers import Names, Test
from nextbest.diagnosis.arrays import SUM_TOLERANCE
from nextbest.diagnosis.details import Details, described
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.questionnaire import Questionnaire
from nextbest.diagnosis.regions import Regions, read_regions
from nextbest.diagnosis.sources.network import Network, Node
from nextbest.diagnosis.sources.tabulated import STRENGTH
from nextbest.tables import read_text

NO_FAULT = "no fault"


def _parse(path: PathLike) -> tuple[Names, list[tuple[str, ...]], list[Node]]:
    gum, text = require("pyagrum", "networks"), read_text(path)
    network = gum.BayesNet()
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "network.bif")
        plain.write_text(text, encoding="utf-8")
        try:
            # A row with too many or too few numbers is only a warning to the parser.
            warnings = network.loadBIF(str(plain)).splitlines()
            faults = "\n".join(each for each in warnings if "data in probability" in each)
        except gum.GumException as error:
            faults = str(error)
    if faults:
        cause = faults.replace(str(plain), str(path))[:400]
        raise InputError(f"{path} is not a valid BIF network: {cause}")
    variables = [network.variable(each) for each in sorted(network.nodes())]
    lookup, nodes = Names("node", (each.name() for each in variables)), []
    for name in lookup.names:
        table = network.cpt(name)
        chances = np.array(table.toarray(), np.float64)
        totals = chances.sum(axis=-1, keepdims=True)
        if not (np.abs(totals - 1).max() <= SUM_TOLERANCE and chances.min() >= 0):
            raise InputError(f"{path}: a row of probabilities of {show(name)} does not sum to 1")
        nodes.append(Node(tuple(map(lookup.index, table.names[:0:-1])), chances / totals))
    return lookup, [tuple(each.labels()) for each in variables], nodes


def read_bif(
    path: PathLike, target: Any, faults: Any, tests: Any, decisions: Any, details: Details
) -> Problem:
    """By default the nodes without parents are the target, or the faults if there are several."""
    lookup, states, nodes = _parse(path)
    if target is not None and faults is not None:
        raise InputError("give either target or faults, not both")
    given = [target] if faults is None else names("faults", faults)
    roots = [at for at, node in enumerate(nodes) if not node.parents]
    causes = roots if given == [None] else [lookup.index(each) for each in given]
    several = faults is not None or len(causes) > 1
    tested = [at for at in range(len(nodes)) if at not in causes]
    if tests is not None:
        tested = list(dict.fromkeys(map(lookup.index, names("tests", tests))))
    if not tested or not causes or (not several and causes[0] in tested):
        raise InputError(f"{path} needs a node to find, and another to test")
    listed = Questionnaire(
        described([Test(lookup.names[at], states[at]) for at in tested], details)
    )

    def single(node: int) -> Network:
        network = Network(np.ones(1), tuple(nodes), tuple(tested), (node,), ())
        return replace(network, counts=np.exp(network.log_prior) * STRENGTH * len(states[node]))

    if not several:
        labels = states[causes[0]]
        return Problem(listed, single(causes[0]), read_regions(decisions, labels), labels)
    if decisions is not None:
        raise InputError("decisions cannot be given for a network with several faults")
    if isinstance(faults, Mapping):
        healthy = zip(causes, faults.values(), strict=True)
        normal = [Names(f"state of {lookup.names[at]}", states[at]).index(s) for at, s in healthy]
    else:
        priors = [single(at).counts if nodes[at].parents else nodes[at].table for at in causes]
        normal = [int(prior.argmax()) for prior in priors]
    count = sum(len(states[at]) for at in causes)
    network = Network(np.ones(count), tuple(nodes), tuple(tested), tuple(causes), tuple(normal))
    found = [network.states[at] for at in network.faulty[:-1]]
    labels = (*(f"{lookup.names[node]}={states[node][state]}" for node, state in found), NO_FAULT)
    return Problem(listed, network, Regions.disjoint(labels), labels)
