import json

import numpy as np
import polars as pl
import pytest

from nextbest import InputError, offline
from nextbest.offline import evaluation, survey
from nextbest.runner import Runner


def simulated(rows=3_000):
    """Uniform play, where x suits "se" and y suits "no". A third item comes only near the end."""
    random = np.random.default_rng(0)
    country, action = np.repeat(["no", "se"], rows // 2), random.choice(["x", "y"], rows)
    action[-5:] = "late"
    reward = random.random(rows) < np.where((action == "x") == (country == "se"), 0.6, 0.1)
    columns = {"age": random.integers(18, 70, rows), "country": country, "action": action}
    return pl.DataFrame(columns | {"reward": reward * 1, "probability": np.full(rows, 1 / 3)})


def write_folder(folder, frame, size=130):
    """As Spark writes it: the key is in the folder's name alone."""
    for (country,), rows in frame.group_by("country"):
        (place := folder / f"country={country}").mkdir(parents=True)
        for at, piece in enumerate([*rows.drop("country").iter_slices(size), rows.clear()]):
            piece.write_parquet(place / f"part-{at}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def by_country(context, actions):
    return "x" if context["country"] == "se" else "y"


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "log", simulated())


@pytest.mark.parametrize("policies", [None, {"by country": by_country}])
@pytest.mark.parametrize("learned_rows", [200, 10**6])
def test_a_folder_gives_the_figures_of_one_table(folder, policies, learned_rows, monkeypatch):
    monkeypatch.setattr(evaluation, "LEARNED_ROWS", learned_rows)
    whole, split = (
        offline.evaluate(each, policies, least_probability=1 / 3) for each in (simulated(), folder)
    )
    assert (split.rows, split.verdict) == (3_000, whole.verdict)
    for one, other in zip(whole.estimates, split.estimates, strict=True):
        assert other.to_dict() == pytest.approx(one.to_dict())


def test_a_folder_trains_as_one_table(folder):
    rules = [
        offline.train(each, seed=0).probabilities({"age": 30}) for each in (simulated(), folder)
    ]
    assert rules[0] == rules[1]


def test_an_evaluation_resumes_and_notices_a_changed_file(cli, folder, tmp_path, monkeypatch):
    offline.train(simulated(500), seed=0).save(model := tmp_path / "model.nb")
    command = ("bandit", "evaluate", folder, "--model", model, "--json")
    first = cli(*command, "--resume", tmp_path / "kept")
    assert first == cli(*command)
    with monkeypatch.context() as patch:
        patch.setattr(survey.Part, "read_events", None)
        assert cli(*command, "--resume", tmp_path / "kept") == first
    path = folder / "country=se" / "part-3.parquet"
    pl.read_parquet(path).with_columns(reward=1).write_parquet(path)
    assert cli(*command, "--resume", tmp_path / "kept") == cli(*command) != first
    assert json.loads(first[1])["rows"] == 3_000


def test_bad_files_are_named(folder, tmp_path):
    path = folder / "country=no" / "part-1.parquet"
    pl.read_parquet(path).with_columns(reward=7).write_parquet(path)
    with pytest.raises(InputError, match=r"part-1\.parquet, row 1: the reward 7 is outside"):
        offline.evaluate(folder, reward_range=(0, 1))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"part-1\.parquet is cut off"):
        offline.evaluate(folder)
    (folder / "more.csv").touch()
    with pytest.raises(InputError, match=r"more\.csv is not Parquet"):
        offline.evaluate(folder)
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="has no Parquet files"):
        offline.evaluate(empty)
    simulated().clear().write_parquet(empty / "none.parquet")
    with pytest.raises(InputError, match="has no events"):
        offline.evaluate(empty)
    with pytest.raises(InputError, match="only a folder"):
        offline.evaluate(simulated(), runner=Runner(resume=tmp_path))


def test_estimators_of_other_ranges_do_not_merge():
    with pytest.raises(InputError, match="same reward range"):
        offline.Estimator().merge(offline.Estimator((0, 2)).totals())
