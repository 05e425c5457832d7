"""Real servers on loopback, each in a process of its own."""

import io
import os
import subprocess
import sys
import uuid

import httpx
import polars as pl

from tests.postgres import free_port

KEY = "an-admin-key-for-tests"


class Server:
    def __init__(self, folder, database=None, *options, key=KEY):
        self.folder, self._key, self.port = folder, key, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder.with_suffix(".log")
        self._options = [*(("--database", database) if database else ()), *options]
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False)

    def start(self):
        command = [sys.executable, "-u", "-m", "nextbest", "serve", "--data", self.folder]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port), *self._options],
                env=os.environ | {"NEXTBEST_ADMIN_KEY": self._key},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert self.url.encode() in self.process.stdout.readline(), self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def create(self, kind="bandit", **settings):
        project = Project(self, f"p{uuid.uuid4().hex[:8]}")
        project.call("PUT", "", {"kind": kind, **settings}, 201)
        return project

    def upload(self, data, **query):
        project = Project(self, f"p{uuid.uuid4().hex[:8]}")
        project.call("PUT", "/upload", data, 201, params=query)
        return project


class Project:
    def __init__(self, server, name):
        self.server, self.name, self.path = server, name, f"/v1/projects/{name}"

    def call(self, method, route, body=None, status=200, **options):
        options["content" if isinstance(body, bytes) else "json"] = body
        reply = self.server.http.request(method, self.path + route, **options)
        assert reply.status_code == status, reply.text
        return reply.json() if "json" in reply.headers.get("content-type", "") else reply.content

    def post(self, route, status=200, **body):
        return self.call("POST", f"/{route}", body, status)

    def create_key_holder(self):
        """Return a function like `post` that sends a new client key."""
        headers = self.key()

        def post(route, status=200, **body):
            return self.call("POST", f"/{route}", body, status, headers=headers)

        return post

    def get(self, route="", status=200, **query):
        return self.call("GET", route and f"/{route}", None, status, params=query)

    def export(self, **query):
        return pl.read_parquet(io.BytesIO(self.get("export", **query)))

    def key(self, **terms):
        return {"authorization": f"Bearer {self.post('keys', 201, **terms)['key']}"}
