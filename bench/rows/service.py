"""The service beside FastAPI, Vowpal Wabbit and SQLite: 21 items, 64 connections, all durable."""

from bench.model import Row, Side

_TRAFFIC = {
    "candidates in each request, clicks told": {"features": True, "told": 0.05},
    "usual candidates, every outcome told": {"features": False, "told": 1.0},
}


def _row(title: str, traffic: dict, key: str, target: float, batch: int = 1) -> Row:
    ours = Side("nextbest", "service.decisions", None, traffic | {"batch": batch})
    peer = Side("FastAPI + Vowpal Wabbit", "service_peers.decisions", "fastapi", traffic)
    unit, better = ("decisions/s", "higher") if key == "rate" else ("ms", "lower")
    return Row(f"service: {title}", unit, ours, (peer,), better, target, key)


def _growth(title: str, unit: str, key: str) -> Row:
    ours, shorter = (
        Side(f"nextbest after {events:,}", "service.after", None, {"events": events})
        for events in (1_025_000, 325_000)
    )
    name = f"service: {title} after 1,025,000 events (1x is flat)"
    return Row(name, unit, ours, (shorter,), "lower", 0.9, key, repeats=1)


ROWS = [
    *(
        row
        for title, traffic in _TRAFFIC.items()
        for row in (
            _row(title, traffic, "rate", 2),
            _row(f"{title}, p99", traffic, "p99", 1),
            _row(f"{title}, batches of 100", traffic, "rate", 10, 100),
        )
    ),
    Row(
        "service: longest wait while a million asks open and are saved",
        "ms",
        Side("nextbest", "service.longest_wait", None, {"open_asks": 1_000_000}),
        (Side("saving them in the server", "capacity.saving", None, {"count": 1_000_000}),),
        "lower",
        10,
        repeats=1,
    ),
    _growth("memory", "MB", "memory"),
    _growth("restart", "s", "restart"),
]
