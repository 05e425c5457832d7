"""Adds a frozen database and saved files for the present formats. Earlier ones are left alone."""

import json
import lzma
import signal
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from nextbest import examples
from nextbest.core.saving import FORMAT_VERSION
from tests import specimens
from tests.service.running import Server

FOLDER = Path(__file__).with_name("frozen")


def summary(engine):
    """What a later release must still find in a saved file."""
    found = engine.result().to_dict() if hasattr(engine, "result") else {"causes": engine.causes}
    return json.loads(json.dumps(found))


def freeze_files(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        for name in specimens.MAKERS:
            engine = specimens.specimen(name)
            archive.writestr(f"{name}.nextbest", engine.to_bytes())
            archive.writestr(f"{name}.json", json.dumps(summary(engine)))


def _traffic(projects, round):
    for kind, project in projects.items():
        if kind == "diagnosis":
            project.post("cases", id=round)
            question = project.post(f"cases/{round}/ask")
            project.post(f"cases/{round}/tell", id=question["id"], outcome=question["options"][0])
            project.post(f"cases/{round}/resolve", cause="Paper jam")
            continue
        for at in range(6):
            shown = project.post("ask", id=f"{round}{at}")["action"]
            project.post(
                "tell", id=f"{round}{at}", outcome=shown[:1] if kind == "front-page" else at % 2
            )


def freeze_database(path):
    """Each project has a snapshot, and later events to replay."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        settings = {
            "bandit": {"actions": ["x", "y"]},
            "experiment": {"arms": ["a", "b"]},
            "auction": {"bids": {"a": 1, "b": 2}},
            "front-page": {"size": 2},
            "diagnosis": {"yaml": examples.path("printer").read_text()},
        }
        projects = {kind: server.create(kind, **each) for kind, each in settings.items()}
        titles = ["Cup final tonight", "Rates rise", "Comet seen"]
        projects["front-page"].post("articles", articles=[{"title": each} for each in titles])
        _traffic(projects, "early")
        server.process.send_signal(signal.SIGTERM)
        server.process.communicate()
        server.start()
        _traffic(projects, "late")
        expected = {
            "statuses": [project.get() for project in projects.values()],
            "key": [projects["bandit"].name, projects["bandit"].key()],
        }
        server.kill()
        with closing(sqlite3.connect(server.folder / "nextbest.db")) as database:
            database.execute("VACUUM INTO ?", [copy := f"{folder}/copy"])
        path.write_bytes(lzma.compress(Path(copy).read_bytes()))
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for freeze, name in (
        (freeze_files, f"files-{FORMAT_VERSION}.zip"),
        (freeze_database, f"database-{FORMAT_VERSION}.xz"),
    ):
        if not (FOLDER / name).exists():
            freeze(FOLDER / name)
