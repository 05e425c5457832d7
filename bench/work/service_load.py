"""A server in another process, and connections that each await a reply before sending again."""

import asyncio
import json
import posixpath
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import cycle
from random import random

import numpy as np

from bench.work import bandits_traffic as traffic

KEY = "a-key-for-the-benchmark"
PROJECT = "/v1/projects/bench"
Visitor = Generator[tuple[str, bytes], bytes, None]  # Sends (route, body), and gets the reply.


def _message(path: str, body: bytes) -> bytes:
    head = (
        f"POST {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {KEY}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


@contextmanager
def serving(
    start: Callable[[str, int], subprocess.Popen], folder: str | None = None
) -> Iterator[tuple[int, subprocess.Popen]]:
    """The port and process of a server that is listening. It is killed afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, start(folder or scratch, port) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.01)
            yield port, process
        finally:
            process.kill()


def bodies(features: bool) -> Iterator[bytes]:
    """Asks with 6 numbers of context and, if `features`, 21 candidates with 6 numbers each."""

    def short(numbers: dict) -> dict:
        return {name: round(value, 4) for name, value in numbers.items()}

    requests = [
        {"context": short(context)}
        | ({"actions": {name: short(each) for name, each in actions.items()}} if features else {})
        for context, actions, _ in traffic.requests(21, "numeric")
    ]
    return cycle([json.dumps(each, separators=(",", ":")).encode() for each in requests])


def visitor(asks: Iterator[bytes], told: float, batch: int = 1) -> Visitor:
    """Asks, and tells the outcomes of a share `told` of them. One in twenty is a click."""
    suffix = "-batch" * (batch > 1)

    def joined(requests: list[bytes]) -> bytes:
        return b'{"requests":[%b]}' % b",".join(requests) if suffix else requests[0]

    while True:
        reply = json.loads((yield f"ask{suffix}", joined([next(asks) for _ in range(batch)])))
        tells = [
            b'{"id":"%b","outcome":%d}' % (each["id"].encode(), draw < 0.05)
            for each in reply.get("results", [reply])
            if (draw := random()) < told
        ]
        if tells:
            yield f"tell{suffix}", joined(tells)


class _Connection(asyncio.Protocol):
    def __init__(self, visits: Visitor, note: Callable[[str, float], bool], end) -> None:
        self._visits, self._note, self._end, self._buffer = visits, note, end, b""

    def connection_made(self, transport) -> None:
        self._transport = transport
        self._send(*next(self._visits))

    def _send(self, route: str, body: bytes) -> None:
        self._route, self._sent = route, time.perf_counter()
        self._transport.write(_message(posixpath.join(PROJECT, route), body))

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        head, found, body = self._buffer.partition(b"\r\n\r\n")
        if found and len(body) >= int(head.partition(b"content-length:")[2].split()[0]):
            self._buffer = b""
            if not head.startswith(b"HTTP/1.1 200") or b'"error"' in body:
                self._end.set_exception(RuntimeError(body[:300]))
            elif self._note(self._route, time.perf_counter() - self._sent):
                self._send(*self._visits.send(body))
            else:
                self._end.set_result(None)


def drive(port: int, visitors: list[Visitor], seconds: float = 1e9, requests: float = 1e18) -> dict:
    """Keep a connection busy for each visitor. Returns asks a second, and latencies in ms."""
    latencies, asks, start = [], [], time.perf_counter()

    def note(route: str, latency: float) -> bool:
        latencies.append(1_000 * latency)
        asks.append(route.rpartition("/")[2].startswith("ask"))
        return time.perf_counter() - start < seconds and len(asks) < requests

    async def run(visits: Visitor) -> None:
        loop = asyncio.get_running_loop()
        end = loop.create_future()
        made = await loop.create_connection(
            lambda: _Connection(visits, note, end), "127.0.0.1", port
        )
        await end
        made[0].close()

    async def run_all() -> None:
        await asyncio.gather(*map(run, visitors))

    asyncio.run(run_all())
    rate = sum(asks) / (time.perf_counter() - start)
    return {"rate": rate, "p99": float(np.quantile(latencies, 0.99)), "worst": max(latencies)}


def measure(port: int, features: bool, told: float, batch: int = 1, seconds: float = 15) -> dict:
    """Decisions a second over 64 connections, after a warm-up."""
    asks = bodies(features)
    for length in (1, seconds):
        found = drive(port, [visitor(asks, told, batch) for _ in range(64)], length)
    return found | {"rate": found["rate"] * batch}
