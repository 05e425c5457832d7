"""What any release stored still opens whole."""

import json
import lzma
import zipfile

import pytest

import nextbest as nb
from nextbest import loading
from nextbest.core.saving import FORMAT_VERSION, Archive
from tests import specimens
from tests.freeze import FOLDER, summary
from tests.service.running import Project, Server


def holds(found, frozen):
    """Whether all that was frozen is still there. Fields may be added, and rounding may differ."""
    if isinstance(frozen, dict):
        return all(key in found and holds(found[key], value) for key, value in frozen.items())
    if isinstance(frozen, list):
        return len(found) == len(frozen) and all(map(holds, found, frozen))
    return found == (pytest.approx(frozen, rel=1e-3, abs=1e-6) if type(frozen) is float else frozen)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_files(version, tmp_path):
    with zipfile.ZipFile(FOLDER / f"files-{version}.zip") as archive:
        archive.extractall(tmp_path)
    files = sorted(tmp_path.glob("*.nextbest"))
    for file in files:
        engine = nb.load(file, **specimens.PARTS)
        assert holds(summary(engine), json.loads(file.with_suffix(".json").read_text())), file.name
        specimens.use(engine, 2)
    if version == FORMAT_VERSION:
        assert {Archive(file.read_bytes(), "").kind for file in files} == set(loading._KINDS)


def test_a_bandit_of_format_1_keeps_the_priors_that_scale_its_weights():
    with zipfile.ZipFile(FOLDER / "files-1.zip") as archive:
        bandit = nb.Bandit.from_bytes(archive.read("bandit-auto.nextbest"))
    for each in (bandit, nb.Bandit.from_bytes(bandit.to_bytes())):
        of_names = each.learner.method.state()["spreads"][:, 1]
        assert of_names.tolist() == [[0.4, 0.15], [1.5, 4.0], [0.6, 0.7]]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_databases(version, tmp_path):
    frozen = FOLDER / f"database-{version}.xz"
    expected = json.loads(frozen.with_suffix(".json").read_text())
    (tmp_path / "data").mkdir()
    (tmp_path / "data/nextbest.db").write_bytes(lzma.decompress(frozen.read_bytes()))
    with Server(tmp_path / "data") as server:
        for status in expected["statuses"]:
            assert holds(Project(server, status["name"]).get(), status), status["kind"]
        name, key = expected["key"]
        retry = {"id": "early1", "outcome": 1}
        assert (
            Project(server, name).call("POST", "/tell", retry, headers=key)["status"] == "duplicate"
        )
