"""Each score against a plain reference, and the worked examples of Chen's thesis."""

from itertools import combinations, combinations_with_replacement, product
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import nextbest as nb
from nextbest.diagnosis import EC2, HEC, Regions, bounds, optimal_tree, policy_tree
from nextbest.diagnosis.belief import LEAST_DOUBT, NEGLECTED
from nextbest.diagnosis.methods.direct import colours
from nextbest.diagnosis.methods.enumeration import hypotheses

Model = nb.DiagnosisModel
seeds = st.integers(0, 10**6)


def gains(model, method):
    return nb.Diagnosis(model, method).gains()


def edges(weights, classes):
    pairs = combinations(range(len(weights)), 2)
    return sum(weights[a] * weights[b] for a, b in pairs if classes[a] != classes[b])


def expected(prior, table, value):
    """By test: the mean over outcomes of value(each cause's likelihood)."""
    return np.array(
        [sum(prior @ x * value(x) for x in test.T if x.any()) for test in table.swapaxes(0, 1)]
    )


def noise_free(seed, causes=7, tests=5, regions=4):
    random = np.random.default_rng(seed)
    table = np.eye(3)[random.integers(3, size=(causes, tests))]
    inside = random.random((causes, regions)) < 0.3
    inside[np.arange(causes), np.arange(causes) % regions] = True
    return table, random.dirichlet(np.full(causes, 5)), inside


@given(seeds)
def test_noisy_scores_match_their_formulas(seed):
    random = np.random.default_rng(seed)
    table, prior = random.dirichlet(np.ones(3), (9, 4)), random.dirichlet(np.full(9, 20))
    classes = random.permutation([0, 0, 0, 0, 0, 1, 2, 3, 3])
    model, whole = Model.from_arrays(table, prior, classes), edges(prior, classes)

    def by_class(x):
        return np.bincount(classes, prior * x) / (prior @ x)

    def discounted(x):
        return x.max() ** 2 * whole - edges(prior * x, classes)

    flat, ratios = np.ones(9), table / table.max(axis=2, keepdims=True)
    references = {
        "information-gain": expected(
            prior, table, lambda x: entropy(by_class(flat)) - entropy(by_class(x))
        ),
        "cause-information-gain": entropy(prior)
        - expected(prior, table, lambda x: entropy(prior * x)),
        "value-of-information": expected(
            prior, table, lambda x: by_class(x).max() - by_class(flat).max()
        ),
        "ec2-bayes": whole - expected(prior, table, lambda x: edges(prior * x, classes)),
        "eced": [
            sum(prior @ table[:, t, x] * discounted(ratios[:, t, x]) for x in range(3))
            for t in range(4)
        ],
    }
    for method, reference in references.items():
        assert gains(model, method) == pytest.approx(reference, abs=5e-6), method


def test_parts_of_different_sizes_are_scored_apart(tmp_path):
    (tmp_path / "m.yaml").write_text(
        "questions: {a: {answers: [x, y, z]}, b: }\n"
        "causes: {p: {answers: {a: {x: 1}, b: 0.5}}, q: {answers: {a: {y: 0.5, z: 0.5}, b: 0.5}}}"
    )
    assert gains(Model.from_yaml(tmp_path / "m.yaml"), "auto") == pytest.approx([np.log(2), 0])


@given(seeds)
def test_noise_free_scores_match_their_formulas(seed):
    table, prior, inside = noise_free(seed)
    model, groups = Model.from_arrays(table, prior, inside), list(map(tuple, inside))
    size, colour = bounds(model).hyperedge_size, colours(model.problem.regions)
    assert all(inside[:, colour == each].sum(axis=1).max() <= 1 for each in colour)

    def hyperedges(x):
        multisets = map(list, combinations_with_replacement(range(7), size))
        return sum(prod((prior * x)[m]) for m in multisets if not inside[m].all(axis=0).any())

    def product_of_colours(x):
        def classes(each):
            held = inside & (colour == each)
            return [int(row.argmax()) if row.any() else groups[at] for at, row in enumerate(held)]

        return prod(edges(prior * x, classes(each)) for each in set(colour))

    def drop(value):
        return value(np.ones(7)) - expected(prior, table, value)

    assert gains(model, "gbs") == pytest.approx(drop(lambda x: prior @ x))
    assert gains(model, "ec2") == pytest.approx(drop(lambda x: edges(prior * x, groups)))
    assert gains(model, "hec") == pytest.approx(drop(hyperedges), abs=1e-12)
    if start := product_of_colours(np.ones(7)):
        assert gains(model, "direct") == pytest.approx(drop(product_of_colours) / start, abs=1e-5)


@pytest.mark.parametrize("method", ["gbs", "ec2", "hec", "direct"])
def test_lazy_choices_are_those_of_scoring_everything(method):
    table, prior, inside = noise_free(3, causes=60, tests=200, regions=5)
    table[:, 20:] = np.eye(3)[(np.random.default_rng(0).random((60, 180)) < 0.02).astype(int)]
    costs = np.linspace(1, 3, 200)
    model = Model.from_arrays(table, prior, inside, costs)
    for cause in range(0, 60, 4):
        case = nb.Diagnosis(model, method, 1)
        while not case.done:
            question = case.ask()
            assert question.action == (case.gains() / costs).argmax()
            case.tell(question, table[cause, question.action].argmax())
        assert inside[cause, case.result().best]


def test_direct_scores_alike_in_single_and_double_precision(monkeypatch):
    model = Model.from_arrays(*noise_free(0, causes=900, tests=30, regions=24))
    quick = gains(model, "direct")
    monkeypatch.setattr("nextbest.diagnosis.methods.direct._MANY", 10**6)
    assert quick - 1 == pytest.approx(gains(model, "direct") - 1, rel=1e-4)


def test_direct_tells_tests_apart_over_many_colours():
    random = np.random.default_rng(0)
    points = random.random(400)
    p_yes = points[:, None] < [0.1, 0.2, 0.5, 0.85]
    regions = Regions.from_distance(points, random.random(2000), 0.1)
    assert nb.Diagnosis(Model.from_arrays(p_yes, decisions=regions)).ask().action == 2


def test_ec2_bayes_prefers_noise_and_eced_does_not():
    model = Model.from_arrays([[0.5, 1], [0.5, 0], [0.5, 0]], [0.2, 0.4, 0.4], ["y1", "y1", "y2"])
    assert gains(model, "ec2-bayes") == pytest.approx([0.18, 0.112])
    assert gains(model, "eced") == pytest.approx([0, 0.112])


def test_a_ruled_out_cause_does_not_make_a_useless_test_look_good_to_eced():
    model = Model.from_arrays([[0.3, 0.45], [0.3, 0.55], [0.9, 0.5]], [0.5, 0.5, 1e-9])
    assert gains(model, "eced") == pytest.approx([0, 0.045], abs=1e-3)


def treasure_hunt(q, noise=0.0):
    target, side = np.divmod(np.arange(2 ** (q + 1)), 2)
    searches = (target[:, None] >> np.arange(q)) & 1 == side[:, None]
    table = np.column_stack([target[:, None] == np.arange(2**q), searches, side])
    return Model.from_arrays(np.where(table, 1 - noise, noise), decisions=target)


@pytest.mark.parametrize("q", [3, 4, 6])
@pytest.mark.parametrize("method", ["auto", "ec2", "eced", "hec", "direct"])
def test_the_treasure_hunt_takes_q_plus_one_tests(q, method):
    tree = policy_tree(treasure_hunt(q), method, depth=100, least_chance=0)
    assert (tree.worst_cost, tree.finished) == (q + 1, pytest.approx(1))
    assert {node.status for node in tree.nodes if node.text is None} == {"sure"}


@pytest.mark.parametrize("method", ["information-gain", "value-of-information"])
def test_the_treasure_hunt_fools_methods_that_look_only_at_the_decision(method):
    assert policy_tree(treasure_hunt(5), method, 1, depth=100, least_chance=0).mean_cost > 16


def test_auto_is_not_fooled_by_a_noisy_treasure_hunt(play):
    model, random = treasure_hunt(6, 0.02), np.random.default_rng(0)
    p_yes, asked = model.problem.source.likelihood[1::2].T, {"auto": 0, "information-gain": 0}
    for cause, method in product(range(0, 128, 3), asked):
        answers = random.random(p_yes.shape[1]) < p_yes[cause]
        asked[method] += len(play(nb.Diagnosis(model, method), answers.__getitem__))
    assert asked["auto"] < 0.6 * asked["information-gain"]


def test_gbs_takes_half_the_tests_where_one_would_do():
    model = Model.from_arrays(np.eye(20), decisions=[0] * 19 + [1])
    cost = {m: policy_tree(model, m, 1, depth=20).mean_cost for m in ("gbs", "ec2", "auto")}
    assert cost == pytest.approx({"gbs": (19 * 20 / 2 + 19) / 20, "ec2": 1, "auto": 1})


def test_information_gain_is_drawn_to_the_noisy_tests_of_section_3_4():
    """T = 4 and n = 1,024: a path of rare clues, and copies of one noisy test.

    The theorem needs a far larger n to keep greedy on the copies; here it starts on them.
    """
    cause, flip = np.arange(1024), 0.13
    clues = [np.where(cause // 64 == at, 1, 0) for at in range(4)]
    for block, parts in (64, 2), (32, 4), (8, 8):
        part = 1 + cause % block // (block // parts)
        clues += [np.where(cause // block == at, part, 0) for at in range(256 // block)]
    decoy = np.eye(9)[cause // 512] * (1 - flip) + np.eye(9)[1 - cause // 512] * flip
    model = Model.from_arrays(np.stack([*np.eye(9)[clues], *[decoy] * 8], axis=1))
    bits, noisy = gains(model, "information-gain") / np.log(2), len(clues)
    shapes = [[1, 15], [1, 1, 30], [1, 1, 1, 1, 124]]  # Equations 3.4.1 to 3.4.3
    assert bits[[0, 4, 8]] == pytest.approx([entropy(each, base=2) for each in shapes], abs=1e-4)
    assert bits[noisy] == pytest.approx(1 - entropy([flip, 1 - flip], base=2), abs=1e-4)
    assert bounds(model).least_separability == pytest.approx((1 - 2 * flip) ** 2)
    assert nb.Diagnosis(model, "information-gain").ask().action == noisy

    def learned(cause, tests):
        case = nb.Diagnosis(model)
        case.volunteer({t: clues[t][cause] if t < noisy else cause // 512 for t in tests})
        return 10 - entropy(list(case.probabilities().values()), base=2)

    def smart(cause):
        path = [4 + cause // 64, 8 + cause // 32, 16 + cause // 8] if cause < 256 else []
        return learned(cause, [0, 1, 2, 3, *path])

    assert learned(0, range(noisy, noisy + 8)) <= 1
    assert np.mean([smart(each) for each in range(0, 1024, 16)]) >= 10 / 4  # Equation 3.4.4


def cheapest(table, prior, inside, costs):
    if inside.all(axis=0).any():
        return 0
    options = [
        cost * prior.sum() + sum(cheapest(table[x], prior[x], inside[x], costs) for x in sides)
        for cost, test in zip(costs, table.swapaxes(0, 1), strict=True)
        if len(sides := [x for x in test.T > 0 if x.any()]) > 1
    ]
    return min(options, default=0)


@given(seeds)
def test_greedy_costs_lie_between_the_optimum_and_the_bounds(seed):
    table, prior, inside = noise_free(seed, tests=7)
    costs = np.random.default_rng(seed).uniform(1, 4, 7)
    for decisions in inside, np.eye(7, dtype=bool):
        model = Model.from_arrays(table, prior, decisions, costs)
        best = optimal_tree(model).mean_cost
        assert best == pytest.approx(cheapest(table, prior, decisions, costs))
        for method, factor in bounds(model).cost_factors.items():
            cost = policy_tree(model, method, 1, least_chance=0).mean_cost
            assert best - 1e-9 <= cost <= factor * best + 1e-9


def test_the_optimum_under_noise_beats_greedy_and_a_large_search_is_refused():
    random = np.random.default_rng(2)
    model = Model.from_arrays(random.uniform(0.02, 0.98, (3, 6)), costs=random.uniform(1, 3, 6))
    greedy = policy_tree(model, "auto", 0.8, least_chance=0).mean_cost
    assert 0 < optimal_tree(model, 0.8).mean_cost < greedy
    with pytest.raises(nb.LimitError):
        optimal_tree(Model.from_arrays(random.random((3, 65))))


def test_bounds_are_the_published_ones():
    clean = bounds(Model.from_arrays(np.eye(8)))
    factors = {
        name: k * np.log(8) + 1 for name, k in {"gbs": 1, "ec2": 2, "hec": 2, "direct": 2}.items()
    }
    assert clean.cost_factors == pytest.approx(factors)
    noisy = bounds(Model.from_arrays(np.where(np.eye(8), 0.9, 0.1)))
    assert (noisy.least_separability, noisy.eced_noise) == pytest.approx((0.64, 0.64))
    assert noisy.cost_factors == {}
    assert noisy.information_share(30, 3, 0.25) == pytest.approx(1 - np.exp(-10 * 0.64 / 21))


def test_hec_refuses_heavy_overlap_and_names_direct():
    table, prior, inside = noise_free(0, causes=300, regions=60)
    with pytest.raises(nb.LimitError, match="DiRECt"):
        nb.Diagnosis(Model.from_arrays(table, prior, inside), HEC())


@given(seeds, st.integers(1, 100))
def test_enumeration_lists_the_likeliest_vectors_once_and_reports_their_mass(seed, size):
    table = np.random.default_rng(seed).dirichlet(np.ones(3), (1, 4))
    view = next(Model.from_arrays(table).problem.start.views(whole=True))
    listed, covered = hypotheses(view, 1, size)
    chances = sorted(map(prod, product(*table[0])), reverse=True)[:size]
    assert covered == pytest.approx(sum(chances))
    assert sorted(listed.weights * covered, reverse=True) == pytest.approx(chances)


@pytest.mark.parametrize("seed", range(3))
def test_enumeration_takes_the_likeliest_vectors_of_whichever_cause(seed):
    random = np.random.default_rng(seed)
    # No two causes share an answer to the last test, and so no vector.
    table = np.concatenate([random.dirichlet(np.ones(3), (3, 4)), np.eye(3)[:, None]], axis=1)
    prior = random.dirichlet(np.ones(3))
    view = next(Model.from_arrays(table, prior).problem.start.views(whole=True))
    joint = np.sort([list(map(prod, product(*rows))) for rows in table]) * prior[:, None]
    most = joint[:, -1].sum() + np.sort(joint[:, :-1], axis=None)[-37:].sum()
    assert hypotheses(view, 1, 40)[1] == pytest.approx(most)


def test_a_result_reports_coverage_and_the_size_is_bounded():
    random = np.random.default_rng(0)
    few, many = (Model.from_arrays(random.choice([0.05, 0.95], (5, n))) for n in (6, 100))
    assert 0.98 <= nb.Diagnosis(few, "ec2").result().coverage <= 1
    assert nb.Diagnosis(many, EC2(size=50)).result().coverage < 0.05
    assert nb.Diagnosis(few).result().coverage is None


def test_regions_come_from_utilities_distances_and_centroids():
    def held(regions):
        return [
            {regions.names[at] for at in np.flatnonzero(row)}
            for row in regions.inside[regions.group_of]
        ]

    utility = [[1, 0.9], [0, 1], [-1, -1]]
    assert held(Regions.from_utilities(utility, 0.1, give_up=0)) == [{0, 1}, {1}, {"give up"}]
    assert held(Regions.from_distance([0, 1, 9], [0, 2], 1.5)) == [{0}, {0, 1}, {"give up"}]
    assert held(Regions.from_centroids([0, 9], [0, 4, 9], 2)) == [{0, 1}, {1, 2}]
    for decisions in {"a": [0, 1], "b": [1]}, [["a"], ["a", "b"]]:
        model = Model.from_arrays([[0.1], [0.9]], decisions=decisions)
        assert held(model.problem.regions) == [{"a"}, {"a", "b"}]
        assert (nb.Diagnosis(model).result().status, nb.Diagnosis(model).result().best) == (
            "sure",
            "a",
        )


def test_in_doubt_giving_up_can_be_worth_most():
    regions = Regions.from_utilities([[1, -5], [-5, 1]], give_up=0)
    model = Model.from_arrays([[0.9], [0.1]], decisions=regions)
    assert gains(model, "value-of-information") == pytest.approx([0.4])
    case = nb.Diagnosis(model)
    case.tell(case.ask(), None)
    assert (case.result().status, case.result().best) == ("unsure", "give up")


@given(seeds, st.integers(1, 300), st.sampled_from([1, 8, 40]))
def test_scoring_neglects_only_a_small_share_of_the_doubt(seed, size, spread):
    random = np.random.default_rng(seed)
    prior, decisions = np.exp(spread * random.random(size)), random.integers(4, size=size)
    belief = Model.from_arrays(np.full((size, 1), 0.5), prior, decisions.tolist()).problem.start
    masses = np.bincount(decisions, prior) / prior.sum()
    assert belief.doubt() == pytest.approx(entropy(masses), abs=1e-12)
    others = decisions != masses.argmax()
    weights = prior / prior.sum()
    if 0 < weights[others].sum() < LEAST_DOUBT:
        weights[others] *= LEAST_DOUBT / weights[others].sum()
    allowed = NEGLECTED * weights[others].sum()
    floor = next(
        (each for each in 0.5 ** np.arange(62) if weights[weights < each].sum() <= allowed), 0.5**62
    )
    causes, kept = belief.in_play()
    assert sorted(causes) == np.flatnonzero(weights >= floor).tolist()
    assert kept == pytest.approx(weights[causes] / weights[causes].sum())
