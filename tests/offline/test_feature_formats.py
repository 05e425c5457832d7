"""The same values give the same features in every format, in training and in serving."""

import json
import pickle
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nextbest as nb
from nextbest import offline
from nextbest.offline import item_catalog
from nextbest.simulation.bandit import play_table

LABELS = ("action", "reward", "probability")
POSTCODES = [str(20_095 + 1_307 * index) for index in range(30)]


def simulate_rows(seed, row_count=240, *, nested=False):
    """Return simulated events whose rewards depend on features of every kind."""
    rng, rows = np.random.default_rng(seed), []

    def draw(*options):
        return options[rng.integers(len(options))]

    for _ in range(row_count):
        row = {
            "age": draw(None, int(rng.integers(18, 80))),
            "spend": round(float(rng.exponential(40)), 2),
            "member": draw(True, False, None),
            "postcode": draw("01067", "10115", "00420", None),
            "city": draw("Åre", "åre", "New York", "7", None),
            "day": draw(date(2027, 1, 4), date(2027, 2, 3)),
            "seen": draw(datetime(2027, 1, 4, 9, 30), datetime(2027, 1, 5, 18, 0, 5)),
            "time": draw("morning", "evening"),
        }
        if nested:
            row |= {
                "segment": draw("1", "2", "true", "", "?"),
                "history": draw(None, {"sport": int(rng.integers(9)), "team": draw("a", "b")}),
                "tags": draw([], ["new"], ["new", "mobile"]),
                "embedding": rng.normal(size=2).round(3).tolist(),
            }
        action = draw(7, 12, 30)
        is_best = action == (7 if row["member"] else 12 if row["postcode"] == "01067" else 30)
        reward = int(rng.random() < (0.8 if is_best else 0.1))
        rows.append(row | {"action": action, "reward": reward, "probability": 0.25})
    return rows


def get_contexts(rows):
    return [{key: value for key, value in row.items() if key not in LABELS} for row in rows]


def compute_probabilities(bandit, contexts):
    return np.array([list(bandit.probabilities(context).values()) for context in contexts])


def write_json_lines(path, rows):
    lines = (json.dumps(row, default=lambda value: value.isoformat()) + "\n" for row in rows)
    path.write_text("".join(lines))
    return path


def write_typed_sources(directory, rows):
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame.write_parquet(directory / "log.parquet")
    contexts = get_contexts(rows)
    enveloped = [
        {"context": context, **{key: row[key] for key in LABELS}}
        for context, row in zip(contexts, rows, strict=True)
    ]
    decisions = [
        {
            "_label_cost": -row["reward"],
            "_label_probability": row["probability"],
            "_labelIndex": names.index(row["action"]),
            "c": {"FromUrl": [context], "_multi": [{"_tag": name} for name in names]},
        }
        for names in [list(dict.fromkeys(row["action"] for row in rows))]
        for context, row in zip(contexts, rows, strict=True)
    ]
    return {
        "polars": frame,
        "pandas": pd.DataFrame(rows),
        "parquet": directory / "log.parquet",
        "jsonl": write_json_lines(directory / "log.jsonl", rows),
        "context field": write_json_lines(directory / "context.jsonl", enveloped),
        "context struct": pl.DataFrame(enveloped, infer_schema_length=None),
        "context objects": pd.DataFrame(enveloped),
        "dsjson": write_json_lines(directory / "log.dsjson", decisions),
    }


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_every_format_trains_the_same_model(seed, nested, tmp_path):
    rows = simulate_rows(seed, nested=nested)
    sources = write_typed_sources(tmp_path, rows)
    if not nested:
        sources["polars"].write_csv(tmp_path / "log.csv")
        sources["polars"].write_excel(tmp_path / "log.xlsx")
        sources |= {"csv": tmp_path / "log.csv", "excel": tmp_path / "log.xlsx"}
    actions, rewards = ([row[key] for row in rows] for key in LABELS[:2])
    reference = nb.Bandit(list(dict.fromkeys(actions))).fit(get_contexts(rows), actions, rewards)
    contexts = get_contexts(simulate_rows(seed + 100, 25, nested=nested))
    expected = compute_probabilities(reference, contexts)
    assert np.ptp(expected, axis=0).max() > 0.5
    for name, source in sources.items():
        actual = compute_probabilities(offline.train(source), contexts)
        np.testing.assert_allclose(actual, expected, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("make_frame", [pl.DataFrame, pd.DataFrame])
def test_frames_are_served_like_mappings(make_frame):
    rows = simulate_rows(0, nested=True)
    contexts = get_contexts(rows)
    actions, rewards = ([row[key] for row in rows] for key in LABELS[:2])
    choices = []
    for source in (contexts, make_frame(contexts)):
        bandit = nb.Bandit([7, 12, 30], seed=0).fit(source, actions, rewards)
        asked = [(each.action, each.probability) for each in bandit.ask_many(source)]
        choices.append((asked, bandit.predict(source)))
    assert choices[0] == choices[1]


def test_pandas_and_numpy_times_are_read_like_datetimes():
    rows = simulate_rows(0)
    bandit, moment = offline.train(rows), rows[0]["seen"]
    expected = bandit.probabilities({"seen": moment})
    assert expected != bandit.probabilities({"seen": "never"})
    for value in (pd.Timestamp(moment), np.datetime64(moment, "ns")):
        assert bandit.probabilities({"seen": value}) == expected
    durations = [timedelta(hours=1), timedelta(days=2)] * 20
    bandit = nb.Bandit([0, 1]).fit(pd.DataFrame({"gap": durations}), [0] * 40, [1, 0] * 20)
    first, second = (bandit.probabilities({"gap": gap})[0] for gap in durations[:2])
    assert first > second


def test_an_unreadable_cell_of_a_frame_is_named():
    for cell, message in ((object(), "row 2, column 'x'"), ([float("inf")], "row 2")):
        with pytest.raises(nb.InputError, match=message):
            nb.Bandit(["a"]).predict(pd.DataFrame({"x": [[1.0], cell]}))


def simulate_postcodes(codes, row_count=3_000):
    """Return a simulated uniform log in which each code has its own best action, and those."""
    rng = np.random.default_rng(0)
    best = dict(zip(codes, rng.choice(["a", "b", "c"], len(codes)).tolist(), strict=True))
    drawn, actions = rng.choice(codes, row_count), rng.choice(["a", "b", "c"], row_count)
    rewards = [int(best[code] == action) for code, action in zip(drawn, actions, strict=True)]
    columns = {"zip": drawn, "action": actions, "reward": rewards, "probability": 1 / 3}
    return pl.DataFrame(columns), best


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_each_postcode_gets_its_best_action(extension, tmp_path):
    frame, best = simulate_postcodes(POSTCODES)
    getattr(frame, f"write_{extension}")(path := tmp_path / f"log.{extension}")
    assert offline.train(path).predict([{"zip": code} for code in best]) == list(best.values())


@pytest.mark.parametrize("method", ["auto", "linucb"])
@pytest.mark.parametrize("codes", [POSTCODES, ["01067", "10115", "04109"], ["1", "25", "300"]])
def test_a_model_from_csv_reads_text_and_numbers_alike(codes, method, tmp_path):
    simulate_postcodes(codes, 600)[0].write_csv(tmp_path / "log.csv")
    trained = offline.train(tmp_path / "log.csv", method=method, floor=0.2)
    texts, numbers = [{"zip": code} for code in codes], [{"zip": int(code)} for code in codes]
    expected = compute_probabilities(trained, texts)
    assert np.ptp(expected, axis=0).max() > 0.1
    restored = nb.Bandit.from_bytes(trained.to_bytes())
    for bandit in (trained, restored, pickle.loads(pickle.dumps(trained))):
        np.testing.assert_allclose(compute_probabilities(bandit, numbers), expected, atol=1e-9)
    results = []
    for contexts in (texts, numbers, pl.DataFrame(texts), pd.DataFrame(numbers)):
        bandit = restored.copy(seed=0).fit(contexts, ["a"] * len(codes), [1] * len(codes))
        choices = bandit.ask_many(contexts)
        context = contexts[0] if isinstance(contexts, list) else texts[0]
        choices += [bandit.ask(context), bandit.ask_slate(context, size=2)]
        results.append(([each.probability for each in choices], bandit.predict(contexts)))
    assert all(result == results[0] for result in results)


def test_cells_of_a_csv_file_may_be_served_as_text(tmp_path):
    (tmp_path / "items.csv").write_text("item,price,shelf\n7,9.5,01\n12,4,02\n30,20,01\n")
    pl.DataFrame(simulate_rows(0)).write_csv(tmp_path / "log.csv")
    bandit = offline.train(offline.Log(tmp_path / "log.csv", items=tmp_path / "items.csv"))
    typed = {"age": 31, "member": True, "city": 7, "seen": datetime(2027, 1, 4, 9, 30)}
    text = {"age": "31", "member": "TRUE", "city": "7", "seen": "2027-01-04 09:30:00"}
    expected = bandit.probabilities(typed)
    assert bandit.probabilities(text | {"spend": "NA", "postcode": "", "time": "?"}) == expected
    items = {7: {"price": "9.5", "shelf": 1}, 12: {"price": "4", "shelf": 2}}
    actual = bandit.probabilities(typed, items)
    assert actual == bandit.probabilities(typed, [7, 12])
    assert list(actual.values()) == list(bandit.probabilities(typed, ["7", "12"]).values())


@pytest.mark.parametrize("value", [b"bytes", [b"x"], float("nan"), {1.5: 1}])
def test_a_model_from_csv_still_rejects_what_is_no_feature(value, tmp_path):
    simulate_postcodes(POSTCODES[:3], 60)[0].write_csv(tmp_path / "log.csv")
    bandit = offline.train(tmp_path / "log.csv")
    for context in ({"other": value, "zip": 20_095}, {"zip": value}):
        with pytest.raises(nb.InputError):
            bandit.ask(context)


def test_a_model_from_typed_values_keeps_text_and_numbers_apart():
    bandit = offline.train(simulate_postcodes(POSTCODES[:3], 300)[0])
    assert bandit.probabilities({"zip": POSTCODES[0]}) != bandit.probabilities({"zip": 20_095})


@pytest.mark.parametrize(
    ("codes", "data_type"), [(["1", "2", "3"], pl.String), (POSTCODES[:3], pl.Int64)]
)
def test_csv_columns_take_the_types_that_a_bandit_has_learned(codes, data_type, tmp_path):
    frame = simulate_postcodes(codes, 600)[0].with_columns(pl.col("zip").cast(data_type))
    frame[300:].write_csv(path := tmp_path / "later.csv")
    bandit = offline.train(frame[:300])
    reports = [offline.evaluate(log, {"model": bandit}) for log in (frame[300:], path)]
    assert len({each.ips for r in reports for each in r.estimates if each.name == "model"}) == 1
    contexts = frame.select("zip")[:10].to_dicts()
    typed, from_csv = (offline.train(log, bandit.copy()) for log in (frame[300:], path))
    assert (
        compute_probabilities(typed, contexts) == compute_probabilities(from_csv, contexts)
    ).all()


def test_a_simulated_bandit_reads_text_and_numbers_alike(tmp_path):
    frame, best = simulate_postcodes(["01067", "10115", "04109", "80331"], 400)
    frame.select("zip", label=pl.col("zip").replace(best)).write_csv(tmp_path / "table.csv")
    bandit = play_table(tmp_path / "table.csv", "label")[1]
    assert bandit.predict([{"zip": int(code)} for code in best]) == list(best.values())


def test_logged_names_bring_the_features_of_the_usual_candidates():
    rows = simulate_rows(0)
    items = {row["action"]: {"price": 100 / row["action"]} for row in rows}
    contexts = get_contexts(rows[:10])
    expected = compute_probabilities(offline.train(offline.Log(rows, items=items)), contexts)
    listed = [row | {"actions": list(map(str, items))} for row in rows]
    for bandit in (
        offline.train(rows, nb.Bandit(items)),
        offline.train(rows, actions=items),
        offline.train(offline.Log(listed, items=items)),
        offline.train(offline.Log(pl.DataFrame(listed), items=items)),
    ):
        np.testing.assert_allclose(compute_probabilities(bandit, contexts), expected, atol=1e-9)


def test_a_trained_bandit_offers_every_item_with_its_latest_features(monkeypatch):
    menus = [{"a": {"price": 1}, "b": {"price": 2}, "c": {"tags": ["x"]}}, {"b": {"price": 3}}]
    rows = [
        {"context": None, "actions": menu, "action": "b", "reward": reward, "probability": 0.5}
        for reward, menu in enumerate(menus)
    ]
    assert offline.train(rows).actions == menus[0] | menus[1]
    monkeypatch.setattr(item_catalog, "_MAX_BYTES", 20)
    assert offline.train(rows).actions == menus[1]


def test_the_reward_range_fits_rewards_after_the_first_batch():
    rows = [{"action": "a", "reward": index % 2} for index in range(5_000)]
    assert offline.train([*rows, {"action": "a", "reward": 7}]).reward_range == (0, 7)


def test_a_damaged_schema_is_rejected(tmp_path):
    simulate_postcodes(POSTCODES[:3], 60)[0].write_csv(tmp_path / "log.csv")
    learned, *counts = offline.train(tmp_path / "log.csv").learner.state()
    learned["feature_schema"] = np.frombuffer(b'[{"zip": 99999999}, {}, false]', np.uint8)
    with pytest.raises(nb.InputError, match="feature_schema"):
        nb.Bandit().learner.resume(learned, *counts)
