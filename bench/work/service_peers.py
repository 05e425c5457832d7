"""What a team would build: FastAPI, Vowpal Wabbit, and one SQLite commit a request."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from random import choices
from uuid import uuid4

from bench.work import bandits_traffic as traffic
from bench.work import service_load as load
from bench.work.bandits_peers import _lines


def make_app():
    """The handlers are coroutines, which spares each request a hop to a thread."""
    from fastapi import FastAPI, Request, Response
    from vowpalwabbit import Workspace

    app, model = FastAPI(), Workspace("--cb_explore_adf --squarecb -q UA --quiet")
    usual, waiting = traffic.requests(21, "numeric")[0][1], {}
    usual_lines = _lines({}, usual)[1:]
    log = sqlite3.connect(os.environ["BENCH_LOG"], isolation_level=None)
    log.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
        "CREATE TABLE events (id TEXT, at REAL, action TEXT, probability REAL, body BLOB)"
    )

    @app.post(f"{load.PROJECT}/ask")
    async def ask(request: Request):
        asked = json.loads(body := await request.body())
        lines = _lines(asked["context"], asked.get("actions", {}))
        lines += [] if "actions" in asked else usual_lines
        chances = model.predict(lines)
        pick = choices(range(len(chances)), chances)[0]
        id, action, chance = uuid4().hex, list(asked.get("actions", usual))[pick], chances[pick]
        waiting[id] = lines, pick, chance
        log.execute(
            "INSERT INTO events VALUES (?,?,?,?,?)", (id, time.time(), action, chance, body)
        )
        return Response(json.dumps({"id": id, "action": action, "probability": chance}))

    @app.post(f"{load.PROJECT}/tell")
    async def tell(request: Request):
        told = json.loads(body := await request.body())
        lines, pick, chance = waiting.pop(told["id"])
        lines[pick + 1] = f"0:{-told['outcome']}:{chance} {lines[pick + 1]}"
        model.learn(lines)
        log.execute("INSERT INTO events VALUES (?,?,NULL,NULL,?)", (told["id"], time.time(), body))
        return Response("{}")

    return app


def _start(folder: str, port: int) -> subprocess.Popen:
    options = ["--factory", "--no-access-log", "--log-level", "warning", "--port", str(port)]
    command = [sys.executable, "-m", "uvicorn", f"{__name__}:make_app", *options]
    return subprocess.Popen(command, env=os.environ | {"BENCH_LOG": f"{folder}/log.db"})


def decisions(features: bool, told: float) -> dict:
    with load.serving(_start) as (port, _):
        return load.measure(port, features, told)
