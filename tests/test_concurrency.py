"""Every engine under threads, after a fork, and with a window but no timestamps."""

import copy
import inspect
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextbest as nb
from nextbest import loading
from nextbest.core import concurrency
from nextbest.core.checks import call_in_fork

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def make_front_page(**options):
    front = nb.FrontPage(size=2, ads={"p": 1, "q": 2}, **options)
    front.add([{"title": title} for title in ("Cup final", "Rates rise", "Comet seen", "Storm")])
    return front


TIMED_ENGINES = {
    "bandit": lambda **options: nb.Bandit(list("abc"), **options),
    "experiment": lambda **options: nb.Experiment(list("abc"), **options),
    "auction": lambda **options: nb.Auction({"a": 1, "b": 2, "c": 3}, **options),
    "front-page": make_front_page,
}
each_engine = pytest.mark.parametrize("make_engine", TIMED_ENGINES.values(), ids=TIMED_ENGINES)


def get_outcome(choice, is_success):
    if isinstance(choice.action, tuple):
        return list(choice.action[:is_success])
    return int(is_success)


@pytest.fixture
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@each_engine
@pytest.mark.usefixtures("frequent_thread_switches")
def test_threads_share_an_engine_and_save_it(make_engine, tmp_path):
    engine, path = make_engine(), tmp_path / "engine.nextbest"

    def play(_):
        choices = []
        for step in range(150):
            choices.append(choice := engine.ask())
            engine.tell(choice, get_outcome(choice, step % 2))
            if step % 50 == 0:
                engine.save(path)
                nb.load(path)
        return choices

    with ThreadPoolExecutor(8) as pool:
        choices = [choice for part in pool.map(play, range(8)) for choice in part]
    engine.save(path)
    loaded = nb.load(path)
    assert len({choice.id for choice in choices}) == 1_200
    assert all(loaded.ask(id=choice.id) == choice for choice in choices)
    assert loaded.result() == engine.result()


@pytest.mark.usefixtures("frequent_thread_switches")
def test_cases_in_many_threads_all_teach_their_model():
    model = nb.DiagnosisModel.from_arrays([[0.9, 0.2], [0.1, 0.7]])

    def solve_case(index):
        case = nb.Diagnosis(model)
        case.tell(case.ask(), index % 2 == 0)
        case.resolve(index % 2)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(solve_case, range(400)))
    assert model.solved == 400


def test_every_public_method_of_every_saved_kind_takes_the_lock():
    classes = [each for each in map(nb.__getattr__, nb.__all__) if hasattr(each, "_state_type")]
    assert {each._kind for each in classes} == set(loading._KINDS)
    for engine_class in classes:
        for name, method in inspect.getmembers(engine_class, inspect.isfunction):
            assert name.startswith("_") or hasattr(method, "acquires_lock"), (engine_class, name)


@each_engine
def test_a_copy_has_its_own_lock(make_engine):
    engine = make_engine(seed=0)
    for duplicate in (copy.deepcopy(engine), pickle.loads(pickle.dumps(engine))):
        assert duplicate._lock is not engine._lock
        assert duplicate.to_bytes() == engine.to_bytes()


def draw_actions(engine):
    return [
        (choice.action, getattr(choice, "ad", None)) for choice in (engine.ask() for _ in range(40))
    ]


@needs_fork
@each_engine
def test_forked_workers_draw_independently_unless_seeded(make_engine):
    seeded = make_engine(seed=0)
    draw_actions(make_engine())  # Compiles the kernels once, in the parent.
    engines = make_engine(), type(seeded).from_bytes(seeded.to_bytes()), seeded
    first, second = (call_in_fork(lambda: list(map(draw_actions, engines))) for _ in range(2))
    assert [a == b for a, b in zip(first, second, strict=True)] == [False, False, True]


@needs_fork
def test_a_fork_waits_for_calls_in_other_threads():
    bandits, is_stopped = [nb.Bandit(["a", "b"]) for _ in range(3)], threading.Event()
    bandits[0].tell(bandits[0].ask(), 1)

    def play(bandit):
        while not is_stopped.is_set():
            bandit.tell(bandit.ask(), 1)

    def count_actions():
        return [len(nb.Bandit.from_bytes(each.copy().to_bytes()).actions) for each in bandits]

    with ThreadPoolExecutor(3) as pool:
        try:
            pool.map(play, bandits)
            counts = [call_in_fork(count_actions) for _ in range(5)]
        finally:
            is_stopped.set()
    assert counts == [[2, 2, 2]] * 5


@needs_fork
def test_an_engine_that_a_fork_interrupted_says_so(monkeypatch):
    monkeypatch.setattr(concurrency, "FORK_TIMEOUT_SECONDS", 0.0)
    has_entered, may_return = threading.Event(), threading.Event()

    class Blocking:
        def probabilities(self, context, actions):
            has_entered.set()
            may_return.wait()
            return "a"

    def get_error():
        with pytest.raises(RuntimeError) as error:
            bandit.result()
        return str(error.value)

    bandit = nb.Bandit(["a"], method=Blocking())
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(bandit.ask)
            has_entered.wait()
            assert "when the process forked" in call_in_fork(get_error)
        finally:
            may_return.set()
    assert bandit.result().asked == 1


@each_engine
def test_a_window_without_at_starts_at_the_next_timestamp(make_engine):
    engine = make_engine(window=600, seed=0)
    first, second = engine.ask(), engine.ask()
    engine.advance(start := time.time())
    engine.tell(first, get_outcome(first, True), at=start + 600)
    engine.withdraw(engine.ask(at=start + 600))
    on_time = type(engine).from_bytes(engine.to_bytes())
    on_time.withdraw(second)
    engine.advance(start + 601)
    with pytest.raises(nb.UnknownIdError):
        engine.withdraw(second)
