"""The default bandit told only of clicks, beside itself told every outcome."""

from bench.model import Row, Side

_TARGET = 1 / 1.3
_LIBRARY_SEED_COUNT = 48
_SERVICE_SEED_COUNTS = {"no context": 10, "front page": 2}


def _make_reference(workload: str, seed_count: int, delay: int) -> Side:
    delay = delay if delay > 200 else 0
    label = "every outcome, as late" if delay else "every outcome at once"
    arguments = {"workload": workload, "seed_count": seed_count, "delay": delay}
    return Side(label, "feedback.measure_library", None, arguments | {"is_clicks_only": False})


def _make_library_rows(workload: str, delay: int, window: int | None) -> list[Row]:
    arguments = {"workload": workload, "seed_count": _LIBRARY_SEED_COUNT, "delay": delay}
    ours = Side(
        "nextbest",
        "feedback.measure_library",
        None,
        arguments | {"is_clicks_only": True, "window": window},
    )
    peers = (_make_reference(workload, _LIBRARY_SEED_COUNT, delay),)
    name = f"clicks alone: library, {workload}, delay {delay:,}, {'' if window else 'no '}window"
    return [
        Row(f"{name}, {key}", "clicks lost", ours, peers, "lower", target, key=key, repeats=1)
        for key, target in (("mean", _TARGET), ("worst", None))
    ]


def _make_service_row(workload: str, delay: int, window_seconds: int | None) -> Row:
    seed_count = _SERVICE_SEED_COUNTS[workload]
    arguments = {"workload": workload, "seed_count": seed_count, "delay": delay}
    ours = Side(
        "nextbest", "feedback.measure_service", None, arguments | {"window_seconds": window_seconds}
    )
    peers = (_make_reference(workload, seed_count, delay),)
    window = "short" if window_seconds else "default"
    name = f"clicks alone: service, {workload}, delay {delay}, {window} window"
    return Row(name, "clicks lost", ours, peers, "lower", _TARGET, key="mean", repeats=1)


ROWS = [
    *(
        row
        for workload in _SERVICE_SEED_COUNTS
        for delay, window in ((0, None), (0, 5_000), (200, None), (200, 5_000), (3_000, None))
        for row in _make_library_rows(workload, delay, window)
    ),
    *(
        _make_service_row(workload, delay, window_seconds)
        for workload in _SERVICE_SEED_COUNTS
        for delay in (0, 200)
        for window_seconds in (None, 2)
    ),
]
