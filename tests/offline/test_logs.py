"""Every format gives the same events, and a broken one teaches nothing."""

import contextlib
import gzip
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextbest as nb
from nextbest import offline
from nextbest.bandits.packing import decode
from nextbest.offline import logs, vowpal

ADF = """shared |User age:31.5 country=se new |Day:2 sun:-1e-2
|Item topic=sport price:3
0:-1:0.25 'tech|Item topic=tech
| price:1

| unlabelled
| block

0:0:1 | same
| same
"""


def events(source, **options):
    return [
        (
            request.context,
            request.actions,
            logged.action(row),
            logged.probabilities[row],
            logged.rewards[row],
        )
        for logged in offline.Log(source, **options)
        for row in range(len(logged))
        for request in [logged.batch.request(row)]
    ]


@pytest.mark.parametrize("block", [7, 2**20])
@pytest.mark.parametrize(
    "text", [ADF, "\ufeff" + ADF.replace("\n", "\r\n"), ADF.replace("\n", "\r"), ADF.rstrip()]
)
def test_cb_adf(text, block, tmp_path, monkeypatch):
    monkeypatch.setattr(vowpal, "_BLOCK", block)
    (path := tmp_path / "log.vw.gz").write_bytes(gzip.compress(text.encode()))
    context = {"User": {"age": 31.5, "country": "se", "new": 1}, "Day": {"sun": -0.02}}
    actions = {
        "topic=sport": {"Item": {"topic": "sport", "price": 3}},
        "tech": {"Item": {"topic": "tech"}},
        "2": {"price": 1},
    }
    twins = {"same": {"same": 1}, "same#1": {"same": 1}}
    assert events(path) == [(context, actions, "tech", 0.25, 1), (None, twins, "same", 1, 0)]


def test_plain_cb(tmp_path):
    (path := tmp_path / "log.vw").write_text("3:1:0.5 | a b:2\n1:0:0.25 | c\n")
    actions = dict.fromkeys([1, 2, 3])
    assert events(path) == [
        ({"a": 1, "b": 2}, actions, 3, 0.5, -1),
        ({"c": 1}, actions, 1, 0.25, 0),
    ]


@given(
    st.lists(
        st.sampled_from([*"|:= \n'a1.-eé", "shared ", "0:1:0.5 ", "\n\n", "1:0:1 |"]), max_size=30
    )
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    (path := tmp_path_factory.getbasetemp() / "any.vw").write_text("1:0:1 |" + "".join(pieces))
    for format in ("cb", "cb-adf"):
        with contextlib.suppress(nb.InputError):
            for logged in offline.Log(path, format=format):
                assert logged.action(0) in decode(logged.batch.request(0).packed_menu)


def test_vowpal_wabbits_own_files(data):
    first = events(data("bandits/vw/dsjson_cb.json"))[0]
    assert first[0] == {"timeofday": "Afternoon", "weather": "Sunny", "name": "Cathy"}
    assert first[2:] == ("Latte", pytest.approx(0.05), 0)
    assert events(data("bandits/vw/cb_simple_pdrop.json"))[0][2:] == ("1", 0.5, 1)
    assert [each[2:] for each in events(data("bandits/vw/cb_test.ldf"))] == [
        ("a_1 b_1 c_1", 0.5, -1),
        ("b_2 c_2 d_2", 0.5, 0),
    ]
    report = offline.evaluate(data("bandits/vw/rcv1_raw_cb_small.vw.gz"))
    assert report.reward_range == (-1, 0)
    assert ("learned", "uniform") in report.beats


@pytest.mark.parametrize("whole", [0, 2**22])
def test_tables_and_json_lines_agree(tmp_path, monkeypatch, whole):
    monkeypatch.setattr(logs, "_READ_WHOLE", whole)
    rows = [
        {"age": 31, "city": "Umeå", "action": "a", "reward": 1, "probability": 0.5},
        {"age": None, "city": None, "action": "b", "reward": 0, "probability": 0.25},
    ]
    frame = pl.DataFrame(rows)
    frame.write_csv(tmp_path / "log.csv", separator=";")
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_ndjson(tmp_path / "log.jsonl")
    expected = events(rows, items=["a", "b"])
    assert expected[0] == ({"age": 31, "city": "Umeå"}, {"a": None, "b": None}, "a", 0.5, 1)
    for source in (frame, *tmp_path.iterdir()):
        assert events(source, items=["a", "b"]) == expected


GOOD_JSON = (
    '{"context": {"x": 1}, "actions": ["a"], "action": "a", "probability": 1, "reward": 1}\n'
)
STARTS = {
    "csv": "x,action,probability,reward\n" + "1,a,0.5,1\n" * 4_999,
    "jsonl": GOOD_JSON * 5_000,
    "vw": "shared | x\n0:-1:0.5 | a\n| b\n\n" * 1_250,
}


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        *(
            ("csv", line)
            for line in ("1,a,0,1", "1,a,1.5,1", "inf,a,0.5,1", "1,,0.5,1", "1,a,0.5,7")
        ),
        ("jsonl", GOOD_JSON[:30]),
        ("jsonl", GOOD_JSON.replace('["a"]', "[]")),
        ("jsonl", GOOD_JSON.replace('["a"]', '["b"]')),
        ("jsonl", GOOD_JSON.replace('"x": 1', '"x": 1e999')),
        ("jsonl", "[1]"),
        *(
            ("vw", line)
            for line in ("0:1:0 | a", "0:1 | a", "0:0:1 | a:inf", "0:0:1 | a:1x", "junk")
        ),
    ],
)
def test_a_broken_line_is_named_and_nothing_is_learned(kind, line, tmp_path, monkeypatch):
    monkeypatch.setattr(vowpal, "_BLOCK", 4_096)
    (path := tmp_path / f"log.{kind}").write_text(STARTS[kind] + line)
    bandit = nb.Bandit(["a"]).fit([{"y": 2}], ["a"], [1])
    before = bandit.to_bytes()
    with pytest.raises(nb.InputError, match="line 5001"):
        offline.train(path, bandit)
    assert bandit.to_bytes() == before


def test_a_bandits_own_log_teaches_the_same(tmp_path, cli):
    bandit, path = nb.Bandit({"a": {"size": 1}, "b": {"size": 2}}, seed=0), tmp_path / "log.jsonl"
    with offline.recording(bandit, path):
        for step in range(200):
            choice = bandit.ask({"user": {"odd": step % 2}})
            bandit.tell(choice, choice.action == "ab"[step % 2])
    offline.write_log(tmp_path / "log.parquet", map(json.loads, path.read_text().splitlines()))
    for log in (path, tmp_path / "log.parquet"):
        code, output, _ = cli("bandit", "train", log, "--out", tmp_path / "model.nb", "--json")
        assert (code, json.loads(output)["rows"]) == (0, 200)
        chances = nb.load(tmp_path / "model.nb").probabilities({"user": {"odd": 1}})
        assert chances == pytest.approx(bandit.probabilities({"user": {"odd": 1}}))
    with offline.recording(bandit, path):
        slate = bandit.ask_slate(size=2)
        bandit.expire()
    assert [each[2:4] for each in events(path)[200:]] == list(
        zip(slate.action, slate.probabilities, strict=True)
    )


def test_a_json_array_is_a_log_and_actions_match_in_any_case(tmp_path):
    events = [{"action": name, "reward": 1, "probability": 0.5} for name in ("x", "y", " X")]
    (tmp_path / "log.json").write_text(json.dumps(events, indent=2))
    (logged,) = offline.Log(tmp_path / "log.json")
    assert logged.picks.tolist() == [0, 1, 0]


def logged_rows(menus):
    return [
        row
        for at, (menu, shown) in enumerate(menus)
        for row in offline.log_rows(nb.Choice(str(at), shown, 0.5), {"age": at}, menu, at % 2)
    ]


@pytest.mark.parametrize("name", ["log.parquet", "log.jsonl"])
def test_each_event_keeps_its_own_candidates(tmp_path, name):
    menus = [
        ({"a": {"p": 1}, "b": None}, "b"),
        (["b", "B"], "B"),
        ({"b": 2, "a": {"p": 1}}, "b"),
    ] * 2
    offline.write_log(tmp_path / name, logged_rows(menus))
    (logged,) = offline.Log(tmp_path / name)
    found = [(decode(logged.batch.request(at).packed_menu), logged.action(at)) for at in range(6)]
    assert (found, logged.picks.tolist()) == (menus, [1, 1, 0] * 2)


@pytest.mark.parametrize(("name", "unit"), [("log.parquet", "row"), ("log.jsonl", "line")])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action": "c"}, "not one of the candidates"),
        ({"actions": ["a", "a"]}, "twice"),
        ({"context": json.loads("[" * 40 + "]" * 40)}, "nesting"),
        ({"least_probability": 2.0}, "at most 1"),
    ],
)
def test_a_bad_event_among_like_ones_is_named(tmp_path, name, unit, change, message):
    rows = logged_rows([(["a", "b"], "a")] * 4)
    rows[2] |= change
    offline.write_log(tmp_path / name, rows)
    with pytest.raises(nb.InputError, match=f"{unit} 3: .*{message}"):
        offline.train(tmp_path / name)


def test_an_indented_array_of_decisions(tmp_path):
    label = {"_label_cost": -1, "_label_probability": 0.5, "_labelIndex": 1}
    decision = {**label, "c": {"_multi": [{"_tag": "x"}, {"_tag": "y"}]}}
    (tmp_path / "a.json").write_text(json.dumps([decision], indent=2))
    assert [logged.action(0) for logged in offline.Log(tmp_path / "a.json")] == ["y"]


def test_fields_match_as_columns_do():
    row = {"Timestamp": "noon", "Age": 31, "Item ID": "x", "Probability": 0.5, "REWARD": 1}
    (logged,) = offline.Log([row])
    assert (logged.batch.request(0).context, logged.action(0)) == ({"Age": 31}, "x")
