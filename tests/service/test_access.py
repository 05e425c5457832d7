"""Keys, origins and limits."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from nextbest import examples
from nextbest.service import limits
from tests.service.running import KEY, Project, Server

FOR_CLIENTS = re.compile(r"/(ask|tell|click|withdraw|ask-batch|tell-batch|cases|undo)$")
NOBODY = {"authorization": ""}


def operations(server, name):
    for path, methods in server.http.get("/v1/openapi.json").json()["paths"].items():
        for method in methods:
            yield method, re.sub(r"\{\w+\}", "x", path.replace("{name}", name))


def test_every_route_but_health_needs_a_key(plain):
    found = {
        path: plain.http.request(method, path, headers=headers).status_code
        for headers in (NOBODY, {"authorization": "Bearer wrong"})
        for method, path in operations(plain, plain.create(actions=["x"]).name)
    }
    assert len(found) > 25
    assert {path: status for path, status in found.items() if status != 401} == {"/health": 200}


def test_a_client_key_reaches_no_other_project_and_no_admin_route(plain):
    mine, other = plain.create(actions=["x"]), plain.create(actions=["x"])
    key = mine.key()
    for project in (mine, other):
        for method, path in operations(plain, project.name):
            allowed = path.startswith(("/health", "/personalizer")) or bool(
                project is mine and FOR_CLIENTS.search(path)
            )
            refused = plain.http.request(method, path, headers=key).status_code == 403
            assert refused != allowed, (method, path)
    assert other.get()["asked"] == 0


def test_a_revoked_key_stops_working(server):
    project = server.create(actions=["x"])
    key = project.key(label="shop")
    project.call("POST", "/ask", {}, headers=key)
    (listed,) = project.get("keys")
    assert (listed["label"], listed["key"]) == ("shop", None)
    server.create(actions=["x"]).call("DELETE", f"/keys/{listed['id']}", None, 404)
    project.call("DELETE", f"/keys/{listed['id']}", None, 204)
    project.call("POST", "/ask", {}, 401, headers=key)


def test_a_browser_may_use_a_key_only_from_its_origins(plain):
    project, origin = plain.create(actions=["x"]), {"origin": "https://shop.example"}
    key, path = project.key(origins=[origin["origin"]]), f"{project.path}/ask"
    for reply in (
        plain.http.options(path, headers=NOBODY | origin),
        plain.http.post(path, headers=key | origin),
    ):
        assert reply.is_success
        assert reply.headers["access-control-allow-origin"] == origin["origin"]
    elsewhere = {"origin": "https://other.example"}
    assert "access-control-allow-origin" not in plain.http.options(path, headers=elsewhere).headers
    project.call("POST", "/ask", {}, 403, headers=key | elsewhere)
    project.call("POST", "/ask", {}, 403, headers=project.key() | origin)


def test_a_key_is_held_to_its_rate(plain):
    project = plain.create(actions=["x"])
    key = project.key(rate=1)
    project.call("POST", "/ask-batch", {"requests": [{}] * 1_000}, headers=key)
    project.call("POST", "/ask", {}, 429, headers=key)
    project.call("POST", "/ask", {}, headers=project.key())


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("/ask", {"context": "x" * limits.BODY_BYTES}, 413),
        ("/ask", {"actions": list(range(limits.CANDIDATES.most + 1))}, 413),
        ("/ask", b'{"context":' + b"[" * 100_000 + b"]" * 100_000 + b"}", 413),
        ("/ask", b'{"context":' + b"[" * 200 + b"]" * 200 + b"}", 413),
        ("/ask", b'{"context": "\xff"}', 400),
        ("/ask", b'{"context": 1e999}', 400),
        ("/ask", b'{"context": 1' + b"0" * 40 + b"}", 400),
        ("/ask-batch", {"requests": [{}] * 1_001}, 400),
    ],
    ids=["body", "candidates", "deep", "nested", "not text", "infinite", "enormous", "batch"],
)
def test_a_request_past_a_limit_is_refused(plain, route, body, status):
    project = plain.create(actions=["x"])
    project.call("POST", route, body, status)
    assert project.get()["asked"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "diagnosis", "yaml": str(examples.path("printer"))},
        {"kind": "diagnosis", "cases": str(examples.path("shop-offers")), "target": "offer_taken"},
        {"kind": "diagnosis", "yaml": "!!python/name:builtins.len"},
        {"kind": "bandit", "actions": str(examples.path("shop-offers"))},
        {"kind": "bandit", "method": "nextbest.bandits:LinUCB"},
    ],
)
def test_no_request_names_a_file_or_code(plain, settings):
    Project(plain, "named").call("PUT", "", settings, 400)


@pytest.mark.parametrize(
    ("method", "route", "status", "says"),
    [
        ("POST", "/tell", 400, "JSON body"),
        ("GET", "/ask", 405, "POST"),
        ("GET", "/x", 404, "openapi"),
    ],
)
def test_a_slip_with_curl_is_explained(plain, method, route, status, says):
    assert says in Project(plain, "any").call(method, route, None, status)["error"]["message"]


def test_text_stays_text_in_exports_and_charts(plain):
    names = ["<script>", "=1+1"]
    bandit, test = plain.create(actions=names[1:]), plain.create("experiment", arms=names)
    bandit.post("ask", id=names[0]), bandit.post("tell", id=names[0], outcome=1)
    assert bandit.export().select("id", "action").rows() == [tuple(names)]
    test.post("ask-batch", requests=[{}] * 50)
    assert b"&lt;script&gt;" in (chart := test.get("chart"))
    assert b"<script" not in chart


def test_schemathesis_finds_no_fault(tmp_path):
    with Server(tmp_path / "data", None, "--examples") as server:
        server.http.put("/v1/projects/ads", json={"kind": "auction", "bids": {"a": 1, "b": 2}})
        server.http.put("/v1/projects/news", json={"kind": "front-page", "ads": {"a": 1}})
        Project(server, "news").post("articles", articles=[{"title": "Cup final", "id": "a"}])
        names = [each["name"] for each in server.http.get("/v1/projects").json()]
        Project(server, "printer").post("cases", id="known")
        (tmp_path / "schemathesis.toml").write_text(
            f"[dictionaries.names]\nvalues = {names}\n[parameters]\n"
            '"path.name" = { dictionary = "names", probability = 0.9 }\n"path.case" = "known"\n'
        )
        options = "--checks not_a_server_error --seed 0 --max-examples 40 --phases coverage,fuzzing"
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", *options.split()),
                *("--exclude-method", "DELETE", "--header", f"Authorization: Bearer {KEY}"),
                f"{server.url}/v1/openapi.json",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[-6_000:] + server.log.read_text()[-3_000:]
        assert Project(server, "shop-offers-simulated").get()["asked"] > 4_000


def test_an_enormous_id_is_refused(server):
    server.create(actions=["x"]).post("ask", 400, id=7**4_000)
