"""Logs: training, estimating and replay."""

from bench.model import Row, Side

_ESTIMATE = (
    Side("nextbest", "offline.doubly_robust"),
    (Side("obp", "offline.obp_doubly_robust", "obp"),),
)
_REPLAY = (
    Side("nextbest", "offline.exp4p_replay", None, {"visits": 41_000_000}),
    (Side("NumPy loop, on 200,000 visits", "offline.numpy_replay", None, {"visits": 200_000}),),
)


def _training(title: str, format: str, target: float, among: int = 0) -> Row:
    ours = Side("nextbest", "offline.train", None, {"format": format, "among": among})
    peer = Side(
        "Vowpal Wabbit, from cb_adf text", "offline.vowpal_train", "vowpalwabbit", {"among": among}
    )
    items = f"a new 21 of {among} items each time" if among else "21 items"
    return Row(f"offline: train from {title}, {items}", "events/s", ours, (peer,), "higher", target)


ROWS = [
    _training("Parquet", "parquet", 5),
    *(
        _training(title, format, 2, among)
        for title, format in (("cb_adf text", "vw"), ("the service's export", "export.parquet"))
        for among in (0, 250)
    ),
    Row(
        "offline: doubly robust estimate and interval, 1M rows",
        "s",
        *_ESTIMATE,
        "lower",
        10,
        "seconds",
    ),
    Row("offline: memory for that estimate", "MB", *_ESTIMATE, "lower", 5, "megabytes"),
    Row(
        "offline: EXP4.P replay, 41M simulated visits",
        "visits/s",
        *_REPLAY,
        "higher",
        100,
        "rate",
        repeats=1,
    ),
    Row("offline: memory for that replay", "MB", *_REPLAY, "lower", None, "megabytes", repeats=1),
]
