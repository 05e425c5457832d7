"""The loop around the default learner."""

import subprocess
import sys
from datetime import datetime, timedelta
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest.bandits import pending_asks
from nextbest.bandits.auto import method as auto
from nextbest.bandits.tally import key_of


def taught(**options):
    bandit = nb.Bandit(["a", "b"], seed=0, **options)
    for step in range(300):
        choice = bandit.ask({"x": step % 2, "kind": f"k{step % 3}"}, id=step)
        bandit.tell(choice, choice.action == "ab"[step % 2])
    return bandit


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("context", "actions", "message"),
    [
        ({"user": {"age": np.inf}}, None, r"context\['user'\]\['age'\] must be a finite"),
        (np.array([1, np.nan]), None, r"context\[1\]"),
        ({"x": object()}, None, "must be text, a number"),
        ({"x": b"raw"}, None, "must be text, a number"),
        ({"x": 10**30}, None, "too large"),
        ({"x": "\ud800"}, None, "context"),
        ({1.5: 1}, None, "a key of context"),
        (nested(40), None, "nesting"),
        (np.ones(20_000), None, "too many features"),
        (None, [], "at least 1"),
        (None, {}, "at least 1"),
        (None, "ab", "list of names"),
        (None, ["a", "a"], "twice"),
        (None, [None], "text or an integer"),
        ({"fresh": 1}, {"a": {"price": -np.inf}}, r"actions\['a'\]\['price'\]"),
    ],
)
@pytest.mark.parametrize("deployment", [0, 0.5])
def test_a_bad_ask_is_named_and_changes_nothing(context, actions, message, deployment):
    bandit = taught(deployment=deployment)
    before = bandit.to_bytes()
    with pytest.raises(nb.InputError, match=message):
        bandit.ask(context, actions)
    assert bandit.to_bytes() == before


def test_a_bad_batch_names_the_row_and_changes_nothing():
    bandit = taught()
    choices, before = bandit.ask_many([None] * 3), bandit.to_bytes()
    rows = np.array([[0.0], [1.0], [np.inf]])
    for call in (
        lambda: bandit.ask_many(rows),
        lambda: bandit.ask_many(rows.tolist()),
        lambda: bandit.tell_many(choices, [1, 0, np.nan]),
        lambda: bandit.tell_many([*choices[:2], choices[0]], [1, 0, 0]),
        lambda: bandit.fit([[1]] * 3, list("aba"), [1, 1, 1], [0.5, 1, 0]),
        lambda: bandit.fit([[1]] * 3, list("aba"), [1, 1, 1], [0.5, 1, 1.1]),
        lambda: bandit.fit([[1]] * 3, list("abz"), [1, 1, 1]),
        lambda: bandit.fit([[1]] * 3, list("aba"), [1, 1, 2]),
    ):
        with pytest.raises(nb.InputError, match="row 2"):
            call()
        assert bandit.to_bytes() == before


def test_a_request_is_copied_when_asked():
    careful, careless = taught(), taught()
    vector, item = np.array([1.0, 2.0]), {"tags": ["new"]}
    careful.ask(vector.copy(), {"a": {"tags": ["new"]}}, id="x")
    careless.ask(vector, {"a": item}, id="x")
    vector[:], item["tags"][0] = 9, "old"
    careful.tell("x", 1)
    careless.tell("x", 1)
    assert careful.to_bytes() == careless.to_bytes()


def test_spellings_of_one_context_agree():
    bandit = taught()
    plain = {"x": 1, "kind": "k1"}
    expected = bandit.probabilities(plain)
    for other in (
        {"x": True, "kind": np.str_("k1"), "missing": None},
        MappingProxyType({"kind": "k1", "x": np.float32(1)}),
        pd.Series(plain),
    ):
        assert bandit.probabilities(other) == pytest.approx(expected)
    rows = [{"x": 0, "kind": None}, plain]
    for frame in (rows, pl.DataFrame(rows), pd.DataFrame(rows)):
        assert bandit.predict(frame) == ["a", "b"]


def test_keys_are_the_same_in_every_process():
    code = "from nextbest.bandits.tally import key_of; print(key_of('sport'))"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == key_of("sport")
    word = 0xCBF29CE484222327
    for byte in b"sport":
        word = (word ^ byte) * 0x100000001B3 % 2**64
    assert key_of("sport") == word * 0x9E3779B97F4A7C15 % 2**64 >> 14 << 2 | 2
    assert key_of(-70_000) == key_of("-70000")


FEATURES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.text(max_size=300)
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(), inner, max_size=20),
)


@given(st.lists(st.tuples(FEATURES, FEATURES), min_size=1, max_size=8))
def test_any_features_give_a_distribution_and_survive_a_save(requests):
    bandit = nb.Bandit(seed=0)
    for step, (context, item) in enumerate(requests):
        chances = bandit.probabilities(context, {"a": item, 7: None})
        choice = bandit.ask(context, {"a": item, 7: None})
        assert choice.probability == pytest.approx(chances[choice.action])
        assert sum(chances.values()) == pytest.approx(1)
        bandit.tell(choice, step % 2)
    assert nb.Bandit.from_bytes(bandit.to_bytes()).to_bytes() == bandit.to_bytes()


def test_batches_equal_single_calls():
    random = np.random.default_rng(0)
    rows, rewards = random.normal(size=(200, 3)), random.random(200)
    one, many = taught(), taught()
    choices = many.ask_many(rows, ids=range(1_000, 1_200))
    assert choices == [one.ask(row, id=1_000 + at) for at, row in enumerate(rows)]
    many.tell_many(choices, rewards)
    for choice, reward in zip(choices, rewards, strict=True):
        one.tell(choice, reward)
    assert one.to_bytes() == many.to_bytes()
    fitted = taught().fit(rows, [choice.action for choice in choices], rewards)
    assert fitted.probabilities(rows[0]) == pytest.approx(one.probabilities(rows[0]))


def test_silence_expires_to_the_default():
    bandit = nb.Bandit(["a"], reward_range=(-1, 1), window=timedelta(minutes=1), max_open=3)
    start = datetime(2027, 1, 1)
    first, *_ = (bandit.ask(at=start + timedelta(seconds=at)) for at in range(4))
    assert (bandit.result().expired, bandit.result().mean_reward) == (1, 0)
    bandit.advance(start + timedelta(seconds=62.5))
    assert bandit.result().open == 1
    with pytest.raises(nb.ConflictError, match="expires"):
        bandit.tell(first, 1)
    bandit.expire()
    assert bandit.result().expired == 4


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(pending_asks, "OPEN_BYTES", 10_000)
    monkeypatch.setattr(auto, "KEPT_WEIGHTS", 500)
    monkeypatch.setattr("nextbest.bandits.tally.KEPT_ITEMS", 100)
    monkeypatch.setattr("nextbest.bandits.scaling.KEPT_FEATURES", 100)
    bandit = nb.Bandit(seed=0)
    for step in range(3_000):
        bandit.ask({"user": f"u{step}"}, {f"item{step}": {"tag": f"t{step}"}})
    state = bandit.learner.method.state()
    assert bandit.result().open < 350
    assert len(bandit.result().items) <= 100
    assert len(state["weights"]) <= 500
    assert len(state["scales"]) <= 100
    copy = nb.Bandit.from_bytes(bandit.to_bytes())
    for each in (bandit, copy):
        each.expire()
    assert copy.to_bytes() == bandit.to_bytes()


def test_the_deployment_bucket_is_greedy_and_teaches_nothing():
    bandit = nb.Bandit(["a", "b"], method="epsilon-greedy", floor=1, deployment=0.5, seed=0)
    for _ in range(2_000):
        choice = bandit.ask()
        bandit.tell(choice, choice.action == "b")
    learning, deployment = bandit.result().buckets
    assert bandit.probabilities() == {"a": 0.25, "b": 0.75}
    assert choice.probability == bandit.probabilities()[choice.action]
    assert deployment.mean_reward > 0.99
    assert learning.mean_reward == pytest.approx(0.5, abs=0.05)
    assert sum(item.count for item in bandit.result().items) == learning.count


def test_withdraw_overrule_and_copy():
    bandit = taught()
    before = bandit.result()
    bandit.withdraw(bandit.ask(id="x"))
    assert bandit.result() == before
    for call in (lambda: bandit.withdraw("x"), lambda: bandit.withdraw(0)):
        with pytest.raises(nb.UnknownIdError):
            call()
    with pytest.raises(nb.InputError, match="reward must"):
        bandit.tell("x", 2)
    other = "b" if bandit.ask({"x": 1}, id="x").action == "a" else "a"
    with pytest.raises(nb.InputError, match="unknown action"):
        bandit.overrule(nb.Choice("x", "z", 0.5))
    bandit.overrule(logged := nb.Choice("x", other, 0.25))
    assert bandit.ask(id="x") == logged
    bandit.tell("x", 1)
    counts = [{item.name: item.count for item in r.items}[other] for r in (before, bandit.result())]
    assert counts[1] == counts[0] + 1
    copy = bandit.copy(window=5)
    assert (copy.window, copy.result().asked) == (5, 0)
    assert copy.probabilities({"x": 1}) == bandit.probabilities({"x": 1})


def test_a_file_resumes_and_a_cut_off_one_is_refused(tmp_path):
    bandit, path = taught(), tmp_path / "bandit.nb"
    slate = bandit.ask_slate({"x": 0}, size=2)
    bandit.save(path)
    copy = nb.load(path)
    for each in (bandit, copy):
        each.tell(slate, [1, 0])
    assert copy.to_bytes() == bandit.to_bytes()
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(nb.InputError, match="cut off"):
        nb.load(path)


def test_a_category_is_the_same_in_any_case_and_spacing():
    bandit = nb.Bandit(["x", "y"]).fit([{"city": "New York"}] * 40, ["x", "y"] * 20, [1, 0] * 20)
    known = bandit.probabilities({"city": "New York"})
    assert bandit.probabilities({"city": " new  york"}) == known
    assert bandit.probabilities({"city": "Newark"}) != known
