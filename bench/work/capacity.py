"""What a busy project holds: python -m bench.work.capacity"""

import tempfile
import time
from pathlib import Path

import nextbest as nb
from bench.measure import peak_megabytes
from bench.work import bandits_traffic as traffic
from bench.work import service
from bench.work import service_load as load


def log_bytes(features: bool, asks: int = 20_000) -> float:
    """Bytes of SQLite for each ask, with one in twenty told."""
    with tempfile.TemporaryDirectory() as folder:
        with load.serving(service.start, folder) as (port, process):
            service.create(port)
            load.drive(
                port, [load.visitor(load.bodies(features), 0.05, 1_000)], requests=asks // 500
            )
            process.terminate()
            process.wait()
        return (Path(folder) / "nextbest.db").stat().st_size / asks


def open_asks(count: int = 1_000_000) -> dict[str, float]:
    bandit, requests = nb.Bandit(max_open=count), traffic.requests(21, "numeric")
    for at in range(count):
        bandit.ask(*requests[at % len(requests)][:2])
    start = time.process_time()
    size = len(bandit.to_bytes())
    return {"save s": time.process_time() - start, "MB": size / 1e6, "peak MB": peak_megabytes()}


def saving(count: int) -> float:
    """The ms for which a server would stop if it encoded its open asks itself."""
    return 1_000 * open_asks(count)["save s"]


if __name__ == "__main__":
    print({"open asks": open_asks(), "bytes an ask": [log_bytes(each) for each in (True, False)]})
