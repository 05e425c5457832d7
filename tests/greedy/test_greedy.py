from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest.core import checks
from nextbest.greedy import Scenarios, spot_check
from nextbest.greedy.items import Items


class Sensors:
    """Each sensor works with chance 1/2, and then covers its set."""

    def __init__(self, seed=0, count=30):
        self.sets = np.random.default_rng(seed).random((count, 60)) < 0.15
        self.items, self.calls = list(range(count)), 0

    def value(self, observed):
        return self.sets[[item for item, works in observed.items() if works]].any(axis=0).sum()

    def gain(self, item, observed, pending):
        self.calls += 1
        left = ~self.sets[[each for each, works in observed.items() if works]].any(axis=0)
        return (self.sets[item] * left * 0.5 ** self.sets[list(pending)].sum(axis=0)).sum() / 2

    def draw(self, generator):
        return dict(enumerate(generator.random(len(self.items)) < 0.5))


def run(job, world, size):
    while not job.done:
        for choice in job.ask_batch(size):
            job.tell(choice, world[choice.action])
    return job.result()


def test_it_joins_the_battery():
    checks.run(
        checks.Subject(
            make=lambda _: nb.Greedy(Sensors()),
            outcome=lambda _, step: step % 3 == 0,
            rival_outcome=lambda _, step: step % 3 != 0,
            bad_outcomes=[float("nan"), object(), [[1]]],
            parts=lambda: {"objective": Sensors()},
            steps=10,
        )
    )


@given(st.integers(0, 1000), st.integers(1, 5))
def test_lazy_evaluation_changes_no_pick_within_or_across_batches(seed, size):
    generator, lazy, eager = np.random.default_rng(seed), Sensors(seed), Sensors(seed)
    world, costs = lazy.draw(generator), generator.integers(1, 4, 30)
    results = [
        run(nb.Greedy(each, costs=costs, budget=30, lazy=each is lazy), world, size)
        for each in (lazy, eager)
    ]
    assert results[0] == results[1]
    assert results[0].cost <= 30
    assert lazy.calls < eager.calls


def test_statuses():
    world = dict.fromkeys(range(30), True)
    assert run(nb.Greedy(Sensors(), quota=30), world, 1).status == "sure"
    assert run(nb.Greedy(Sensors(), quota=61), world, 1).status == "unsure"
    job = nb.Greedy(Sensors(), costs=[0.1] * 30, budget=0.3)
    assert len(run(job, world, 2).best) == 3
    assert job.ask_batch(1) == []
    with pytest.raises(nb.InputError, match="nothing left"):
        job.ask()


def test_batches_are_retried_by_id_and_never_overlap(tmp_path):
    job = nb.Greedy(Sensors())
    first = job.ask_batch(3, id="monday")
    job.tell(first[1], True)
    job.save(tmp_path / "job")
    job = nb.load(tmp_path / "job", objective=Sensors())
    assert job.ask_batch(3, id="monday") == first
    assert job.ask() == first[0]
    assert len({choice.action for choice in first + job.ask_batch(4)}) == 7
    job.observe(first[0].action, False)
    assert len(job.unanswered) == 5
    with pytest.raises(nb.ConflictError):
        job.tell(first[0], True)
    with pytest.raises(nb.InputError, match="objective"):
        nb.load(tmp_path / "job")


def test_a_cheap_item_does_not_crowd_out_a_better_one():
    problem = Scenarios(lambda seen: sum(seen.values()), [{"cheap": 2, "dear": 100}])
    job = nb.Greedy(problem, costs={"cheap": 1, "dear": 100})
    assert [choice.action for choice in job.ask_batch(budget=100)] == ["dear"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"costs": {3: 0}}, "cost of 3"),
        ({"costs": {99: 1}}, "unknown item"),
        ({"costs": [1, 2]}, "one number for each"),
        ({"budget": -1}, "budget"),
        ({"quota": float("nan")}, "quota"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(nb.InputError, match=cause):
        nb.Greedy(Sensors(), **options)


def test_a_gain_that_is_not_a_number_changes_nothing():
    objective = Sensors()
    objective.gain = lambda item, observed, pending: np.nan if pending else 1.0
    job = nb.Greedy(objective)
    before = job.to_bytes()
    with pytest.raises(nb.InputError, match="gain of"):
        job.ask_batch(2)
    assert job.to_bytes() == before


def test_the_spot_check_tells_diminishing_from_growing_returns():
    assert spot_check(Sensors()).passed
    worlds = [dict(enumerate(each)) for each in product((0, 1), repeat=4)]
    for value in (lambda seen: sum(seen.values()) ** 2, lambda seen: -sum(seen.values())):
        found = spot_check(Scenarios(value, worlds))
        assert not found.passed
        assert "went from" in str(found)
    # Submodular in every scenario, but one outcome raises what is expected of the other.
    tied = Scenarios(lambda seen: sum(seen.values()), [{"a": 0, "b": 0}, {"a": 1, "b": 1}])
    assert "gave 1" in spot_check(tied).counterexample


def test_a_range_of_items_is_searched_without_an_index():
    items = Items("row", range(2, 1_000))
    assert [items.find(name) for name in (2, np.int64(500))] == [0, 500 - 2]
    assert vars(items).keys() == {"what", "names"}
    few = Items("row", range(3))
    assert few.find("2") == 2
    with pytest.raises(nb.InputError, match="unknown row"):
        few.find(3)
