import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextbest import InputError, examples
from nextbest.runner import Runner, mapping, pieces, spans
from nextbest.simulation.bandit import play_table

CALLS = []


def draw(task, scale=1.0):
    CALLS.append(task)
    return {"task": task, "values": scale * np.random.default_rng(7).random(3), "gap": np.nan}


@pytest.fixture(autouse=True)
def forget_calls():
    CALLS.clear()


def stop_after(count):
    def progress(done, total):
        if done == count:
            raise KeyboardInterrupt

    return progress


@given(st.integers(1, 10**6), st.integers(0, 99))
def test_spans_cover_each_run_once(count, start):
    firsts, ends = zip(*spans(count, start), strict=True)
    assert (*firsts, start + count) == (start, *ends)
    assert len(firsts) <= 256


def test_small_jobs_start_no_process_and_report_progress():
    seen = []
    found = Runner().map(lambda _: os.getpid(), range(3), progress=lambda *at: seen.append(at))
    assert found == [os.getpid()] * 3
    assert seen == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert Runner().map(draw, []) == []


def test_long_jobs_move_to_all_cores_and_nested_maps_stay_put(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(mapping, "WORTH_STARTING", 0.01)

    def task(_):
        time.sleep(0.01)
        return os.getpid(), Runner(workers=2).map(lambda _: os.getpid(), range(2))

    found = Runner().map(task, range(6))
    assert [outer == os.getpid() for outer, _ in found] == [True] * 2 + [False] * 4
    assert all(inner == [outer, outer] for outer, inner in found)
    assert os.getpid() not in Runner().map(lambda _: os.getpid(), range(2), seconds=1)
    assert Runner().map(lambda _: os.getpid(), range(2), seconds=1, cores=1) == [os.getpid()] * 2


def test_an_error_in_a_worker_comes_back_as_itself():
    def refuse(task):
        raise InputError("row 3 is bad")

    with pytest.raises(InputError, match="row 3 is bad"):
        Runner(workers=2).map(refuse, range(4))


def test_a_killed_worker_process_is_named():
    here = os.getpid()
    with pytest.raises(InputError, match="was killed"):
        Runner(workers=2).map(lambda _: os.getpid() == here or os._exit(1), range(4))


def test_an_interrupted_map_runs_only_what_is_left(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Runner(resume=tmp_path).map(draw, range(5), progress=stop_after(3))
    resumed = Runner(resume=tmp_path).map(draw, range(5))
    assert CALLS == [0, 1, 2, 3, 4]
    np.testing.assert_equal(resumed, [draw(task) for task in range(5)])


def test_a_killed_program_resumes(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, signal, sys\n"
        "from nextbest.runner import Runner\n"
        "def square(n):\n"
        "    if str(n) == sys.argv[1]:\n"
        "        os.kill(os.getpid(), signal.SIGKILL)\n"
        "    print(n, flush=True)\n"
        "    return n * n\n"
        "print(Runner(workers=1, resume='kept').map(square, range(4)))\n"
    )
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True)
    assert run([sys.executable, "job.py", "2"]).returncode == -signal.SIGKILL
    assert run([sys.executable, "job.py", "never"]).stdout == "2\n3\n[0, 1, 4, 9]\n"


def test_other_settings_or_code_reuse_nothing(tmp_path, monkeypatch):
    runner = Runner(resume=tmp_path)
    tasks = [1, 1.0, True, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}, np.ones(2), np.ones((2, 1))]
    for task in tasks:
        runner.map(draw, [task])
    runner.map(draw, tasks)
    assert len(CALLS) == len(tasks)
    runner.map(partial(draw, scale=2.0), [1])
    monkeypatch.setattr(pieces, "_code_digest", lambda: b"another release")
    runner.map(draw, [1])
    assert len(CALLS) == len(tasks) + 2


def test_damaged_swapped_and_pickled_pieces_are_run_again(tmp_path):
    runner = Runner(resume=tmp_path)
    first = runner.map(draw, range(4))
    cut, swapped, pickled, whole = sorted(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:-1])
    swapped.write_bytes(whole.read_bytes())
    pickled.write_bytes(pickle.dumps(first[0]))
    np.testing.assert_equal(runner.map(draw, range(4)), first)
    assert len(CALLS) == 4 + 3


def test_discarding_leaves_other_files(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    runner = Runner(resume=tmp_path)
    runner.map(draw, range(2))
    runner.discard()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_what_cannot_be_kept_is_refused(tmp_path):
    with pytest.raises(InputError, match="top-level functions"):
        Runner(resume=tmp_path).map(lambda task: task, [1])
    for result in (object(), np.array([object()])):
        with pytest.raises(InputError, match="plain values"):
            Runner().map(lambda task: task, [result])
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot make the folder"):
        Runner(resume=tmp_path / "file").map(draw, [1])


@pytest.mark.parametrize(
    "settings",
    [
        {"cluster": ""},
        {"cluster": "127.0.0.1"},
        {"cluster": "127.0.0.1:99999"},
        {"cluster": "http://127.0.0.1:1"},
        {"cluster": "127.0.0.1:1", "workers": 2},
        {"workers": 0},
        {"workers": 10**6},
    ],
)
def test_bad_settings_are_refused_before_any_work(settings):
    with pytest.raises(InputError, match=r"cluster|worker"):
        Runner(**settings)


def test_several_bandit_runs_are_the_mean_of_single_ones():
    play = partial(play_table, examples.path("shop-offers"), "offer_taken", rounds=300)
    (both, first), *singles = play(runs=2, seed=5), play(seed=5), play(seed=6)
    means = [report.mean_reward for report, _ in singles]
    assert both.mean_reward == pytest.approx(np.mean(means))
    assert both.standard_error == pytest.approx(abs(means[0] - means[1]) / 2)
    assert first.result() == singles[0][1].result()
