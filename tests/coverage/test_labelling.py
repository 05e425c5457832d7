from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_classification

import nextbest as nb
from bench.work.coverage_labelling import excess_when_sure
from bench.work.coverage_tables import FILES
from nextbest.core.checks import CheckError
from nextbest.coverage import METHODS, check
from nextbest.coverage.labelling.hit_and_run import sample_separators
from nextbest.coverage.labelling.version_space import duels_of, squared_sizes, votes_of
from nextbest.greedy import Pick


class Last:
    def picks(self, pool, batch):
        while True:
            yield Pick(np.flatnonzero(batch.free)[-1])


def teach(job, answers, batches, size=10):
    for _ in range(batches):
        for choice in job.ask_batch(size):
            job.tell(choice, answers[choice.action])
    return job


@pytest.mark.parametrize("method", [*METHODS, Last()])
def test_every_method_joins_the_battery(method):
    check(method)


def test_a_method_that_hides_its_randomness_fails_it():
    class Sly:
        def picks(self, pool, batch):
            yield Pick(np.random.default_rng().choice(np.flatnonzero(batch.free)))

    with pytest.raises(CheckError):
        check(Sly())


@pytest.mark.parametrize(("classes", "noise", "width"), [(2, 0.1, 3), (3, 0.2, 3), (2, 0, 9)])
def test_the_sampler_matches_importance_weighting(classes, noise, width):
    generator = np.random.default_rng(0)
    rows, probes = generator.normal(size=(2, 5, width)).astype(np.float32)
    labels = np.arange(5) % classes
    prior = generator.normal(size=(400_000, classes, width))
    wrong = ((prior @ rows.T).argmax(axis=1) != labels).sum(axis=1)
    weights = (noise / (1 - noise) / (classes - 1)) ** wrong
    both = np.vstack([rows, probes])
    exact = np.average((prior @ both.T).argmax(axis=1) == 0, axis=0, weights=weights)
    start = np.zeros((classes, width), np.float32)
    drawn = sample_separators(rows, labels, start, 40_000, noise, 4, generator)
    assert (votes_of(drawn, both) == 0).mean(axis=0) == pytest.approx(exact, abs=0.025)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_votes_and_group_sizes_match_plain_counting(seed, classes):
    generator = np.random.default_rng(seed)
    separators = generator.normal(size=(50, classes, 4)).astype(np.float32)
    rows, groups = generator.normal(size=(9, 4)).astype(np.float32), generator.integers(0, 6, 50)
    scores, votes = separators @ rows.T, votes_of(separators, rows)
    assert (votes == scores.argmax(axis=1)).all()
    assert (
        duels_of(separators, rows, np.tile([1, 0], (9, 1))) == (scores[:, 1] > scores[:, 0])
    ).all()
    plain = [sum(n**2 for n in Counter(zip(groups, v, strict=True)).values()) for v in votes.T]
    assert squared_sizes(votes, groups.argsort(), np.bincount(groups), classes).tolist() == plain


def test_fisher_minimises_its_objective():
    rows, answers = make_blobs(40, centers=2, cluster_std=5, random_state=0)
    job = teach(nb.Labelling(rows, method="fisher"), answers, 1)
    pool, free = job._pool(), set(np.flatnonzero(job._free))
    unit = pool.rows / np.linalg.norm(pool.rows, axis=1, keepdims=True)
    variance = pool.chances[0] * pool.chances[1]

    def objective(batch):
        known = 0.1 + variance[batch] @ (unit[batch] @ unit.T) ** 2
        return sum(variance[row] / known[row] for row in free - set(batch))

    batch = []
    for _ in range(4):
        batch.append(min(free - set(batch), key=lambda row: objective([*batch, row])))
    assert [choice.action for choice in job.ask_batch(4)] == batch


@pytest.mark.parametrize("method", METHODS)
def test_a_pool_can_be_labelled_to_its_last_row(method):
    rows = np.repeat(np.arange(9.0), 5)[:, None]
    job = teach(nb.Labelling(rows, method=method), rows[:, 0] > 4, 3, size=20)
    assert (job.result().status, job.result().best) == ("unsure", (rows[:, 0] > 4).tolist())


def test_a_batch_avoids_copies_where_margin_does_not():
    rows, answers = make_classification(100, random_state=0)
    rows, answers = np.repeat(rows, 20, axis=0), np.repeat(answers, 20)

    def different(method):
        job = nb.Labelling(rows, method=method)
        for row in range(0, 400, 20):
            job.observe(row, answers[row])
        return len({choice.action // 20 for choice in job.ask_batch(10)})

    assert (different("auto"), different("margin")) == (10, 1)


@pytest.mark.parametrize(("classes", "width"), [(2, 10), (4, 768)])
def test_it_beats_random_labels(classes, width):
    errors = {"auto": [], "random": []}
    for seed in range(6):
        generator = np.random.default_rng(seed)
        low = generator.normal(size=(600, 5))
        rows, answers = low @ generator.normal(size=(5, width)), low[:, :classes].argmax(axis=1)
        for method, found in errors.items():
            job = teach(nb.Labelling(rows, method=method, seed=seed), answers, 5)
            found.append(np.mean(job.predict() != answers))
    assert np.mean(errors["auto"]) < 0.8 * np.mean(errors["random"])


@pytest.mark.parametrize(
    "name", ["wdbc", "australian", "letters-OQ", "digits-17", "mushroom", "wine"]
)
def test_sure_means_near_the_error_with_every_label(name, data):
    """Budget: a mean excess of two points, and no run more than four points off."""
    if name.partition("-")[0] in FILES:
        data(FILES[name.partition("-")[0]])
    stops = excess_when_sure(name, 10)
    assert stops
    assert np.mean(stops) < 2
    assert max(stops) < 4


def test_it_is_never_sure_of_noise_or_of_one_class():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(1000, 10))
    for answers in (generator.integers(0, 2, 1000), np.zeros(1000, int)):
        job = nb.Labelling(rows)
        assert not any(teach(job, answers, 1).done for _ in range(15))


def test_ids_skips_and_a_save(tmp_path):
    frame = {"size": [1, 2, 8, 9, None], "shape": ["a", "a", "b", "b", "b"]}
    job = nb.Labelling(frame, ids=["007", "x", "y", "z", "w"], classes=["low", "high"])
    for row, label in (("007", "low"), ("z", "high"), ("x", None)):
        job.observe(row, label and f" {label.upper()}")
    job.save(tmp_path / "job")
    job = nb.load(tmp_path / "job")
    assert job.result().best == ["low", "low", "high", "high", "high"]
    assert {choice.action for choice in job.ask_batch(9)} == {"y", "w"}
    before = job.to_bytes()
    for row, label, cause in (
        ("7", "low", "unknown row"),
        ("y", "hi", "class"),
        ("z", "low", "already"),
    ):
        with pytest.raises(nb.InputError, match=cause):
            job.observe(row, label)
    assert job.to_bytes() == before


@pytest.mark.parametrize("rows", [[[1, np.nan]], [[np.inf]], [1, 2], [["a"]], [[1], [1, 2]], []])
def test_bad_features(rows):
    with pytest.raises(nb.InputError, match="features"):
        nb.Labelling(rows)
