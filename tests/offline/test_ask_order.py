"""Logs are evaluated in ask order, whatever order their asks complete in.

Every item's click rate is `RATE`. A report's intervals hold together with probability `CONFIDENCE`,
so the fewer than 100 reports checked here all cover it with probability above 0.99.
"""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import nextbest as nb
from nextbest import offline
from nextbest.offline import sorting
from nextbest.offline.survey import read_in_ask_order, survey_log

RATE, CONFIDENCE = 0.1, 0.9999
ITEMS = ["a", "b", "c"]


def make_bandit(**options):
    return nb.Bandit(ITEMS, floor=1, seed=0, **options)


def play(bandit, ask_count, seed, mean_delay=30, id_prefix=None):
    """Ask, and tell only clicks. Return each ask's reward by id, and the clicks not yet told."""
    rng, due, rewards = np.random.default_rng(seed), {}, {}
    for step in range(ask_count):
        choice = bandit.ask({"step": step % 3}, id=id_prefix and f"{id_prefix}{step}")
        rewards[choice.id] = int(rng.random() < RATE)
        if rewards[choice.id]:
            due.setdefault(step + int(rng.exponential(mean_delay)), []).append(choice.id)
        for id in due.pop(step, ()):
            bandit.tell(id, 1)
    return rewards, [id for ids in due.values() for id in ids]


def read_rewards(source):
    parts = survey_log(offline.Log(source)).parts
    return [reward for logged in read_in_ask_order(parts) for reward in logged.rewards.tolist()]


def assert_covers_rate(source, **options):
    report = offline.evaluate(offline.Log(source, **options), confidence=CONFIDENCE)
    for estimate in report.estimates:
        assert estimate.low < RATE < estimate.high < 0.3, estimate
    return report


@pytest.mark.parametrize("ending", ["expire", "exit", "exception"])
@pytest.mark.parametrize("seed", range(2))
def test_a_recording_of_clicks_alone_has_every_ask(ending, seed, tmp_path):
    bandit, path = make_bandit(max_open=[100_000, 400][seed]), tmp_path / "log.jsonl"
    try:
        with offline.recording(bandit, path):
            rewards, untold = play(bandit, 2_000, seed)
            bandit.tell_many(untold, [1] * len(untold))
            if ending == "exception":
                raise KeyboardInterrupt
            if ending == "expire":
                bandit.expire()
    except KeyboardInterrupt:
        pass
    assert read_rewards(path) == list(rewards.values())
    assert assert_covers_rate(path).rows == 2_000


def test_the_file_is_a_complete_log_at_any_moment(tmp_path):
    """A killed process leaves what has been written so far."""
    bandit, path = make_bandit(), tmp_path / "log.jsonl"
    with offline.recording(bandit, path):
        rewards, untold = play(bandit, 2_000, 0)
        logged = read_rewards(path)
        assert_covers_rate(path)
    assert len(logged) > 1_900
    assert logged == [reward * (id not in untold) for id, reward in rewards.items()][: len(logged)]


def test_a_recording_that_starts_late_leaves_out_earlier_unanswered_asks(tmp_path):
    bandit, path = make_bandit(), tmp_path / "log.jsonl"
    play(bandit, 3_000, 0)
    with offline.recording(bandit, path):
        play(bandit, 1_500, 1)
        bandit.expire()
    assert assert_covers_rate(path).rows < 1_600


def test_asks_made_before_the_recording_and_told_inside_it_are_logged(tmp_path):
    bandit, path = make_bandit(), tmp_path / "log.jsonl"
    choices = bandit.ask_many([None] * 3)
    for choice, reward in ((choices[1], 1), (choices[2], 0.5)):
        with offline.recording(bandit, path):
            bandit.tell(choice, reward)
    assert read_rewards(path) == [0, 1, 0.5]


@pytest.mark.parametrize("layout", ["one file", "directory", "parquet"])
def test_restarts_neither_repeat_asks_nor_lose_late_clicks(layout, tmp_path):
    bandit, expected, untold = make_bandit(), {}, []
    for run in range(4):
        bandit = nb.Bandit.from_bytes(bandit.to_bytes())
        with offline.recording(bandit, tmp_path / f"{run * (layout == 'directory')}.jsonl"):
            bandit.tell_many(untold, [1] * len(untold))
            rewards, untold = play(bandit, (300, 300, 0, 0)[run], run, mean_delay=100)
            expected |= rewards
    source = tmp_path if layout == "directory" else tmp_path / "0.jsonl"
    if layout == "parquet":
        rows = map(json.loads, source.read_text().splitlines())
        offline.write_log(source := tmp_path / "log.parquet", rows)
    assert read_rewards(source) == list(expected.values())
    assert offline.train(source).learner.tally.count == 600


def test_separate_runs_may_reuse_ids(tmp_path):
    path, expected = tmp_path / "log.jsonl", []
    for seed in range(2):
        with offline.recording(bandit := make_bandit(), path):
            rewards, untold = play(bandit, 300, seed, id_prefix="ask")
            bandit.tell_many(untold, [1] * len(untold))
        expected += rewards.values()
    assert read_rewards(path) == expected


def test_withdrawn_and_overruled_asks_and_slates_are_revised(tmp_path):
    bandit, path = make_bandit(), tmp_path / "log.jsonl"
    with offline.recording(bandit, path):
        withdrawn, overruled = bandit.ask_many([None] * 2)
        slate = bandit.ask_slate(size=2)
        bandit.tell(bandit.ask(), 0.25)
        bandit.withdraw(withdrawn)
        bandit.overrule(nb.Choice(overruled.id, "c", 0.5))
        bandit.tell(overruled.id, 0.75)
        bandit.tell(slate, [0.5, 1])
    assert read_rewards(path) == [0.5, 1, 0.25, 0.75]


def test_threads_share_a_recording(tmp_path):
    bandit, path = make_bandit(), tmp_path / "log.jsonl"
    barrier = threading.Barrier(4)

    def run(seed):
        barrier.wait()
        rewards, untold = play(bandit, 500, seed)
        return sum(rewards.values()) - len(untold)

    with offline.recording(bandit, path), ThreadPoolExecutor(4) as pool:
        click_count = sum(pool.map(run, range(4)))
    rewards = read_rewards(path)
    assert (len(rewards), sum(rewards)) == (2_000, click_count)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_processes_share_a_recording(tmp_path):
    bandit, path = make_bandit(), tmp_path / "log.jsonl"

    def run(seed):
        rewards, untold = play(bandit, 400, seed)
        bandit.tell_many(untold, [1] * len(untold))
        return sum(rewards.values())

    with offline.recording(bandit, path):
        click_count = run(0)
        inherited = bandit.ask()
        if not (pid := os.fork()):
            try:
                run(1)
                bandit.tell(inherited, 1)
                bandit.expire()
            finally:
                os._exit(0)
        click_count += run(1) * 2 + 1
        os.waitpid(pid, 0)
    rewards = read_rewards(path)
    assert (len(rewards), sum(rewards)) == (1_201, click_count)


def simulate_log(row_count=3_000, seed=0):
    """Return a simulated uniform log in ask order. A reward's time is null without a click."""
    rng = np.random.default_rng(seed)
    clicks, times = rng.random(row_count) < RATE, 1.8e9 + np.arange(row_count)
    return pl.DataFrame(
        {
            "timestamp": times,
            "reward_time": np.where(clicks, times + rng.exponential(30, row_count), np.nan),
            "age": rng.integers(18, 70, row_count),
            "action": rng.choice(ITEMS, row_count),
            "reward": clicks * 1,
            "probability": 1 / 3,
        },
        nan_to_null=True,
    )


def sort_by_reward_time(frame):
    return frame.sort("reward_time", nulls_last=True)


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet", "directory"])
def test_timestamps_restore_the_ask_order(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "RUN_BYTES", 200_000)
    monkeypatch.setattr(sorting, "_BATCH_ROWS", 300)
    frame = simulate_log().with_columns(pl.from_epoch(pl.col("timestamp").cast(int)))
    unordered, path = sort_by_reward_time(frame), tmp_path / name
    if name == "directory":
        path.mkdir()
        for index, rows in enumerate(unordered.iter_slices(1_100)):
            rows.write_parquet(path / f"{index}.parquet")
    else:
        getattr(unordered, "write_" + path.suffix[1:].replace("jsonl", "ndjson"))(path)
    expected = assert_covers_rate(frame, items=ITEMS)
    actual = assert_covers_rate(path, items=ITEMS)
    for one, other in zip(expected.estimates, actual.estimates, strict=True):
        assert other.to_dict() == pytest.approx(one.to_dict())
    logs = [offline.Log(source, items=ITEMS) for source in (frame, path)]
    models = [offline.train(log, floor=0.1).probabilities({"age": 30}) for log in logs]
    assert models[0] == models[1]
    replays = [offline.replay(log, nb.Bandit(), least_probability=1 / 3) for log in logs]
    assert replays[0] == replays[1]


def test_a_named_timestamp_column_is_used_and_validated():
    frame = sort_by_reward_time(simulate_log()).rename({"timestamp": "sent"})
    expected = assert_covers_rate(simulate_log(), items=ITEMS)
    assert assert_covers_rate(frame, timestamp="sent", items=ITEMS).verdict == expected.verdict
    with pytest.raises(nb.InputError, match=r"row \d+: 'reward_time' must be"):
        offline.evaluate(offline.Log(frame, timestamp="reward_time"))


def test_an_error_in_a_sorted_log_names_the_row_in_the_file():
    frame = sort_by_reward_time(simulate_log(300))
    frame[17, "reward"] = 5
    with pytest.raises(nb.InputError, match="row 18: the reward 5"):
        offline.train(frame, nb.Bandit(ITEMS))


@pytest.mark.parametrize(
    "reorder",
    [
        sort_by_reward_time,
        lambda frame: frame.sort("reward"),
        lambda frame: frame.sort(pl.col("timestamp") + 800 * (1 - pl.col("reward"))),
    ],
    ids=["clicks first", "clicks last", "expiry after a window"],
)
def test_a_log_in_order_of_outcome_without_timestamps_is_shuffled(reorder):
    frame = reorder(simulate_log()).drop("timestamp", "reward_time")
    assert survey_log(offline.Log(frame)).parts[0].order.is_shuffled
    assert_covers_rate(frame)


def test_a_log_grouped_by_action_is_shuffled():
    frame = simulate_log().sort("action").drop("timestamp", "reward_time")
    assert_covers_rate(frame)


def test_the_log_of_a_learner_keeps_its_order(tmp_path):
    """Its rewards rise from mostly 0 to nearly always 1, which is not an order by outcome."""
    bandit, rng = nb.Bandit(range(12), seed=0), np.random.default_rng(0)
    with offline.recording(bandit, path := tmp_path / "log.jsonl"):
        for label in rng.integers(12, size=2_000).tolist():
            choice = bandit.ask({"label": str(label)})
            bandit.tell(choice, choice.action == label)
    assert survey_log(offline.Log(path)).parts[0].order.is_file_order
    assert len(path.read_text().splitlines()) == 2_000


def test_drift_between_the_halves_is_not_credited_to_the_learned_policy():
    rng = np.random.default_rng(0)
    rewards = rng.random(6_000) < np.repeat([0.05, 0.4], 3_000)
    log = offline.Log.of_arrays([None] * 6_000, rng.integers(2, size=6_000), rewards, items=[0, 1])
    report = offline.evaluate(log, confidence=CONFIDENCE)
    assert report.beats == ()
    assert all(each.low < 0.4 < each.high for each in report.estimates)
