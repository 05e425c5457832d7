import gzip
import json
import math
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from scipy.io import mmwrite
from scipy.sparse import coo_array

import nextbest as nb
from bench.work.coverage_graphs import judged_spread, reach, simulated_edges
from nextbest.core import checks
from nextbest.coverage.influence import records


def small_edges(seed, nodes=6, count=9):
    generator = np.random.default_rng(seed)
    pairs = generator.permutation([(a, b) for a in range(nodes) for b in range(nodes) if a != b])
    pairs = pairs[:count].tolist()
    into = np.bincount([b for _, b in pairs])
    return [(a, b, generator.uniform(0.3, 1) / into[b]) for a, b in pairs]


def worlds(edges, model):
    """Every set of live edges, with its chance."""
    groups = [[edge] for edge in edges]
    if model == "lt":
        groups = [[e for e in edges if e[1] == node] for node in {e[1] for e in edges}]
    options = [[*group, (0, 0, 1 - sum(edge[2] for edge in group))] for group in groups]
    return [(np.array(w)[:, :2].astype(int), math.prod(e[2] for e in w)) for w in product(*options)]


def exact(possible, seeds):
    sizes = [len(reach(live, list(seeds))) for live, _ in possible]
    return np.average(sizes, weights=[chance for _, chance in possible])


@pytest.mark.parametrize("model", ["ic", "lt"])
@pytest.mark.parametrize("seed", range(3))
def test_spread_and_seeds_against_enumeration_before_and_after_a_stage(model, seed):
    edges = small_edges(seed)
    possible, earlier = worlds(edges, model), []
    job = nb.Campaign(edges, model=model, evidence=20_000)
    for _ in range(2):
        free = set(job.network.nodes.names) - set(earlier)
        seeds = [choice.action for choice in job.ask_batch(2)]
        spread = job.spread(runs=40_000)
        assert (
            abs(spread.mean - exact(possible, earlier + seeds)) <= 4 * spread.standard_error + 1e-9
        )
        for at in (1, 2):  # Each pick is the greedy one, within the sampling error.
            best = max(exact(possible, [*earlier, *seeds[: at - 1], node]) for node in free)
            assert exact(possible, earlier + seeds[:at]) > best - 0.04
        optimum = max(exact(possible, [*earlier, *pair]) for pair in combinations(free, 2))
        assert exact(possible, earlier + seeds) > (1 - 1 / math.e) * optimum
        job.tell_batch(seeds, [])
        job.tell_batch(seeds, seeds)
        with pytest.raises(nb.ConflictError):
            job.tell_batch(seeds, job.network.nodes.names)
        earlier += seeds
        possible = [w for w in possible if len(reach(w[0], earlier)) == len(earlier)]


@pytest.mark.parametrize("options", [{}, {"model": "lt"}, {"learn": True}], ids=str)
def test_it_joins_the_battery(options):
    network = nb.Network(simulated_edges(60, 200), "degree")
    checks.run(
        checks.Subject(
            make=lambda seed: nb.Campaign(network, seed=seed, evidence=20, **options),
            outcome=lambda _, step: [step],
            rival_outcome=lambda _, step: [step, step + 1],
            bad_outcomes=[["nobody"], 3, "12", None],
            steps=10,
        )
    )


def test_fifty_seeds_on_wiki_vote(cli, data):
    path = data("coverage/wiki-Vote.txt.gz")
    report = json.loads(cli("influence", path, "--probability", 0.05, "--seeds", 50, "--json")[1])
    judged = judged_spread(np.loadtxt(path, int), 0.05, report["seeds"])
    assert (len(set(report["seeds"])), report["nodes"], report["edges"]) == (50, 7115, 103_689)
    assert judged >= 1394
    assert report["spread"] == pytest.approx(judged, abs=4 * report["standard_error"])


def test_batches_of_ten_cost_little_more_than_one_at_a_time():
    edges, used = np.unique(simulated_edges(300, 3000), axis=0), {1: 0, 10: 0, None: 0}
    network = nb.Network(edges, 0.08)
    for seed, size in product(range(4), used):
        live = edges[np.random.default_rng(seed).random(len(edges)) < 0.08]
        job = nb.Campaign(network, quota=270, seed=seed, evidence=100)
        while not job.done:
            seeds = [choice.action for choice in job.ask_batch(size)]
            job.tell_batch(seeds, reach(live, seeds))
        used[size] += len(job.result().best)
    assert used[10] <= 1.1 * used[1]
    assert used[10] < used[None]


def test_learning_finds_the_strong_hub(tmp_path):
    truth = [
        (hub, f"{hub}{at}", p)
        for hub, p in (("a", 0.05), ("b", 0.7), ("c", 0.2))
        for at in range(12)
    ]
    world, job = nb.Campaign(truth), nb.Campaign(nb.Network(truth, 0.3), learn=True, evidence=100)
    picks = []
    for turn in range(40):
        picks.append(job.ask().action)
        job.tell_batch(picks[-1:], world.simulate(picks[-1:], seed=turn))
        job.next_campaign()
    assert picks[20:].count("b") >= 18
    learned = job.probabilities()
    assert np.mean([learned["b", f"b{at}"] for at in range(12)]) == pytest.approx(0.7, abs=0.08)
    job.save(tmp_path / "job")
    assert nb.load(tmp_path / "job").probabilities() == learned


def test_one_campaign_gives_the_exact_posterior_means():
    edges = [
        ("s", "a"),
        ("s", "b"),
        ("a", "c"),
        ("b", "c"),
        ("c", "d"),
        ("d", "c"),
        ("d", "e"),
        ("e", "s"),
    ]
    job = nb.Campaign(nb.Network(edges, 0.5), learn=True, prior_weight=2)
    job.observe("s", ["a", "b", "c", "d"])
    job.next_campaign()
    # Either way into c was live with chance 2/3. Nothing shows whether d could have reached c.
    means = [2 / 3, 2 / 3, 5 / 9, 5 / 9, 2 / 3, 1 / 2, 1 / 3, 1 / 2]
    assert job.probabilities() == pytest.approx(dict(zip(edges, means, strict=True)))


def test_networkx_graphs_keep_their_direction_and_lone_nodes():
    graph = nx.Graph([("a", "b", {"weight": 1.0})])
    graph.add_node("alone")
    assert nb.Campaign(graph).probabilities() == {("a", "b"): 1, ("b", "a"): 1}
    assert [c.action for c in nb.Campaign(graph).ask_batch(9)] == ["a", "alone"]
    assert nb.Campaign(nb.Network(nx.DiGraph([(2, 1)]), 1)).ask().action == 2


@pytest.mark.parametrize(
    ("name", "text", "hub"),
    [
        ("a.txt.gz", "# Nodes: 3, edges: 2\r\n# From\tTo\r\n7\t1\r\n7\t2\r\n", 7),
        ("a.edges", "% x\n007 7\n\n007   2\n007 2\n2 2\n", "007"),
        ("a.txt", "source target\nAl al\nAl b\n", "Al"),
        ("a.txt", "Ann Lee\tBo\nAnn Lee\tCy\n", "Ann Lee"),
        ("a.txt", "7,1\n7,2\n", 7),
        ("a.csv", "ann,bo\nann,cy\n", "ann"),
        ("a.csv", "follower,followed\n7,1\n7,2\n", 7),
        ("a.csv", "Edges\n\nTarget;Source;Note\nbo;Zoë;x\ncy;Zoë;y\n", "Zoë"),
    ],
)
def test_edge_lists_as_people_write_them(cli, tmp_path, name, text, hub):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if ".gz" in name else text.encode())
    report = json.loads(cli("influence", tmp_path / name, "--probability", 1, "--json")[1])
    assert (report["seeds"], report["spread"], report["edges"]) == ([hub], 3, 2)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("source,target,p\na,b,0.5\nb,c,1.5", [], "line 3, column 'p': a probability"),
        ("source,target\na,b", ["--probability", 2], "at most 1"),
        ("source,target\na,b", ["--probability", "half"], "a number from 0 to 1 or"),
        ("source,target\na,b", [], "no probabilities"),
        ("source,target\na,\nb,c", ["--probability", 1], "line 2"),
        ("source,target,p\na,b,0.5\na,b,0.6", [], "two probabilities"),
        ("source,target,p\na,c,0.7\nb,c,0.7", ["--model", "lt"], "into node 'c' add up to 1.4"),
        ("person,friend\na,b", ["--probability", 1], "edge or a header"),
        ("source,target,p\na,b,1", ["--reached", "who.txt"], "line 2: unknown node: 'zed'"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, monkeypatch, text, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text(text)
    (tmp_path / "who.txt").write_text("a\nzed\n")
    code, _, error = cli("influence", "edges.csv", *options)
    assert code == 2
    assert cause in error


def test_stages_costs_and_history_from_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "edges.txt": "".join(f"a a{at}\n" for at in range(9))
        + "".join(f"b b{at}\n" for at in range(6)),
        "reached.csv": "Node\na\na1\n",
        "costs.csv": "node,cost\na,5\nb,2\n",
        "past.csv": "campaign,node,seed\n" + "".join(f"{at},a,yes\n" for at in range(60)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def seeds(*options):
        return json.loads(
            cli("influence", "edges.txt", "--probability", 0.8, "--json", *options)[1]
        )["seeds"]

    assert seeds("--seeds", 1) == seeds("--quota", 5) == ["a"]
    assert seeds("--seeds", 1, "--reached", "reached.csv") == ["b"]
    assert seeds("--costs", "costs.csv", "--budget", 2) == ["b"]
    assert seeds("--seeds", 1, "--history", "past.csv") == ["b"]


@pytest.mark.parametrize(
    "text",
    [
        "1.0 2.0\n2 13.0\n",
        "1.000000000000000000e+00 2.000000000000000000e+00\n2.0e+00 1.3e+01\n",
        '"1" "2"\n"2" "13"\n',
        "# from a survey\n1,2\n2,13\n",
    ],
    ids=["pandas", "NumPy", "R", "commas under a comment"],
)
def test_edge_lists_as_other_programs_save_them(tmp_path, text):
    (tmp_path / "edges.txt").write_text(text)
    assert list(nb.Network(tmp_path / "edges.txt", 0.5).nodes.names) == [1, 2, 13]


def test_numbered_nodes_in_other_spellings(tmp_path):
    (tmp_path / "a.txt").write_text("\uff11 \uff12\n2 1\uff10\n")
    (tmp_path / "costs.csv").write_text("node,cost\n1.0,3\n10.0,4\n")
    network = nb.Network(tmp_path / "a.txt", 0.5)
    assert network.nodes.names == [1, 2, 10]
    assert records.read_costs(tmp_path / "costs.csv", network) == {1: 3, 10: 4}


@pytest.mark.parametrize("cell", ["#REF!", "#N/A"])
def test_a_spreadsheets_error_is_neither_a_comment_nor_a_node(tmp_path, cell):
    (tmp_path / "a.txt").write_text(f"# Friends\n1\t2\n{cell}\t3\n")
    with pytest.raises(nb.InputError, match="line 3, column '1'"):
        nb.Network(tmp_path / "a.txt", 0.5)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", ",follower,followee,share\n0,1,2,0.25\n1,2,13,0.5\n"),
        ("a.csv", ",0,1,2\n0,1,2,0.25\n1,2,13,0.5\n"),
        ("a.edgelist", "1 2 {'kind': 'a b', 'weight': 0.25}\n2 13 {'p': 0.5, 'weight': 3}\n"),
    ],
)
def test_an_index_and_attributes_are_no_nodes(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    network = nb.Network(tmp_path / name)
    assert (network.nodes.names, network.probabilities.tolist()) == ([1, 2, 13], [0.25, 0.5])


@pytest.mark.parametrize("name", ["m.mtx", "m.txt"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market_as_scipy_writes_it(tmp_path, name, symmetry):
    matrix = np.array([[0, 0, 0], [0.5, 0, 0], [0.25, 0.125, 0]])
    matrix += matrix.T * (symmetry == "symmetric")
    with (tmp_path / name).open("wb") as file:
        mmwrite(file, coo_array(matrix), symmetry=symmetry)
    network, found = nb.Network(tmp_path / name), np.zeros((3, 3))
    places = np.array(network.nodes.names) - 1
    found[places[network.sources], places[network.targets]] = network.probabilities
    assert (found == matrix).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", "but 1 follow"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 4 1\n1 2\n", "square"),
        ("%%MatrixMarket matrix array real general\n1 1\n0.5\n", "coordinate"),
        ("3 3 1\n1 2 1\n", "does not start with"),
    ],
)
def test_a_matrix_that_is_no_graph_is_named(tmp_path, text, cause):
    (tmp_path / "m.mtx").write_text(text)
    with pytest.raises(nb.InputError, match=cause):
        nb.Network(tmp_path / "m.mtx", 0.1)
