"""Vowpal Wabbit's text and JSON, and Personalizer's logs, give the features that it reads."""

import json

import numpy as np
import pytest

import nextbest as nb
from nextbest import offline
from tests.offline.test_logs import events

CB_ADF = "shared |User age:31\n0:-1:0.5 |Item id=hat\n|Item id=cap\n\n" * 2


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("|U :0.5 a :2 |V:2 :1", {"U": {"0": 0.5, "a": 1, "1": 2}, "V": {"0": 2}}),
        ("| :4 :6", {"0": 4, "1": 6}),
        ("|U :1 b |V c |U :5 b b:0.5", {"U": {"0": 6, "b": 2.5}, "V": {"c": 1}}),
        ("|U tag=a size=s tag=b", {"U": {"tag": ["a", "b"], "size": "s"}}),
        ("|U " + ":1 " * 3_000, {"U": dict.fromkeys(map(str, range(3_000)), 1)}),
    ],
    ids=["unnamed", "no namespace", "repeated names", "repeated category", "long vector"],
)
def test_unnamed_and_repeated_features(features, expected, tmp_path):
    (path := tmp_path / "log.vw").write_text(f"1:0:0.5 {features}\n" * 2)
    assert [event[0] for event in events(path)] == [expected] * 2


def test_unnamed_features_are_served_as_a_vector(tmp_path):
    rng = np.random.default_rng(0)
    vectors, actions = rng.random((300, 2)).round(3), rng.integers(1, 3, 300)
    rewards = actions == 1 + vectors.argmax(axis=1)
    lines = (
        f"{action}:{-int(reward)}:0.5 |U :{first} :{second}\n"
        for action, reward, (first, second) in zip(actions, rewards, vectors, strict=True)
    )
    (path := tmp_path / "log.vw").write_text("".join(lines))
    trained = offline.train(path)
    fitted = nb.Bandit([1, 2]).fit([{"U": vector} for vector in vectors], actions, rewards)
    contexts = [{"U": [0.9, 0.1]}, {"U": [0.1, 0.9]}, {"U": [0.5, 0.45]}]
    assert trained.predict(contexts[:2]) == [1, 2]
    assert trained.probabilities(contexts[2]) == pytest.approx(fitted.probabilities(contexts[2]))


def test_text_is_split_into_words_in_training_and_serving(tmp_path):
    rng, decisions = np.random.default_rng(0), []
    for index in range(200):
        topic, action = rng.integers(2, size=2).tolist()
        context = {"query": {"_text": f"{['hot', 'cold'][topic]}  a:b\tword{index} a|b"}, "_id": 1}
        candidates = [{"_tag": "tea", "_text": "green tea"}, {"_tag": "ice"}]
        label = {"_label_cost": -int(topic == action), "_label_probability": 0.5}
        decisions.append(label | {"_labelIndex": action, "c": context | {"_multi": candidates}})
    path = write_lines(tmp_path / "log.json", decisions)
    context, actions = events(path)[0][:2]
    assert list(context["query"].items())[1:] == [("a_b", 2), ("word0", 1)]
    assert (list(context), actions["tea"]) == (["query"], {"green": 1, "tea": 1})
    bandit = nb.Bandit.from_bytes(offline.train(path).to_bytes())
    texts = [{"query": {"_text": f"something {word}"}} for word in ("hot", "cold")]
    assert bandit.predict(texts) == ["tea", "ice"]
    expected = bandit.probabilities({"query": {"something": 1, "hot": 1}})
    assert bandit.probabilities(texts[0], {"tea": {"_text": "green tea"}, "ice": {}}) == expected
    with pytest.raises(nb.InputError):
        bandit.probabilities({"_text": " ".join(map(str, range(20_000)))})


def test_unmatched_rewards_and_checkpoints_are_skipped(tmp_path):
    item = {"i": {"constant": 1, "id": "tea"}, "j": [{"warm": True}, {"price": 3}]}
    decision = {"_label_cost": -1, "_label_probability": 1, "a": [1], "c": {"_multi": [item]}}
    checkpoint, reward = [{"PartitionId": "3", "Offset": "7"}], {"RewardValue": 1, "EventId": "e"}
    expected = ({}, {"tea": {"warm": True, "price": 3}}, "tea", 1, 1)
    for lines in (
        [checkpoint, decision, reward, decision],
        [reward, decision, decision, checkpoint],
    ):
        assert events(write_lines(tmp_path / "log.json", lines)) == [expected] * 2


@pytest.mark.parametrize(
    ("line_label", "item_label"),
    [
        ({"_labelIndex": 1, "_label_Cost": -1, "_label_Probability": 0.25}, {}),
        ({}, {"_label": "0:-1:0.25"}),
        ({}, {"_label": {"Action": 2, "Cost": -1, "Probability": 0.25}}),
    ],
)
def test_plain_json_with_candidates(line_label, item_label, tmp_path):
    line = {"a": "x", "c": {"p": 1}, "_multi": [{"k": 1}, {"k": 2} | item_label]} | line_label
    expected = ({"a": "x", "c": {"p": 1}}, {"0": {"k": 1}, "1": {"k": 2}}, "1", 0.25, 1)
    assert events(write_lines(tmp_path / "log.json", [line])) == [expected]


def test_plain_json_with_numbered_actions(tmp_path):
    path = write_lines(tmp_path / "log.json", [{"age": 3, "_label": "2:1:0.5"}, {"age": 4}])
    assert events(path) == [({"age": 3}, {1: None, 2: None}, 2, 0.5, -1)]


@pytest.mark.parametrize("name", ["train.log", "train.data", "train.csv", "train"])
def test_the_content_decides_the_format(name, tmp_path):
    path = tmp_path / name
    for text, expected in (
        (CB_ADF, "cb-adf"),
        ("|Item a\n0:-1:0.5 |Item b\n\n", "cb-adf"),
        ("2:1:0.5 | a b\n1:0:0.5 | c\n", "cb"),
        ('{"action": "a", "reward": 1, "probability": 0.5}\n', "jsonl"),
        ('{"user": {"_label": "x"}, "action": "a", "reward": 1}\n', "jsonl"),
        ("time|item id|reward|probability\n" + "10:30:01|a|1|0.5\n" * 2, "table"),
    ):
        path.write_text(text)
        assert offline.Log(path).format == expected
        assert events(path)


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_log_without_probabilities_trains_but_does_not_evaluate(name, cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"age": age, "action": action, "reward": int((action == "a") == (age > 40))}
        for age, action in zip(range(80), rng.choice(["a", "b"], 80).tolist(), strict=True)
    ]
    path = write_lines(tmp_path / name, rows)
    if name.endswith("csv"):
        lines = (",".join(map(str, row.values())) + "\n" for row in rows)
        path.write_text("age,action,reward\n" + "".join(lines))
    code, _, _ = cli("bandit", "train", path, "--out", tmp_path / "m.nb", "--method", "exp3")
    trained = nb.load(tmp_path / "m.nb")
    columns = ([row[key] for row in rows] for key in ("action", "reward"))
    fitted = nb.Bandit(trained.actions, method="exp3").fit([None] * 80, *columns)
    assert (code, trained.probabilities()) == (0, fitted.probabilities())
    code, _, errors = cli("bandit", "evaluate", path)
    assert (code, "no probability column" in errors) == (2, True)
    with pytest.raises(nb.InputError, match="no probability column"):
        offline.replay(path, nb.Bandit())
    with pytest.raises(nb.InputError, match="chance"):
        offline.train(offline.Log(path, probability="chance"))
