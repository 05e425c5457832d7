"""Experiments, beside an even split under gbstats' sequential test and beside best-arm."""

from bench.model import Row, Side
from bench.work.experiments_cases import CAPTIONS, UPWORTHY

_BEST_ARM = Side("best-arm", "experiments_peers.best_arm_steps", "best-arm")


def _ours(function: str, **arguments: object) -> Side:
    return Side("nextbest", f"experiments.{function}", arguments=arguments)


def _speed(name: str, function: str, method: str, target: float) -> Row:
    ours = _ours(function, method=method)
    return Row(f"experiment: {name}, {method}", "visitors/s", ours, (_BEST_ARM,), "higher", target)


def _traffic(name: str, case: str, runs: int, target: float | None) -> Row:
    arguments = {"case": case, "runs": runs}
    peer = Side("even split, gbstats", "experiments_peers.gbstats_visitors", "gbstats", arguments)
    return Row(
        f"experiment: a verdict on {name}",
        "visitors",
        _ours("visitors", **arguments),
        (peer,),
        "lower",
        target,
        data=(UPWORTHY,) if case == "upworthy" else (),
        repeats=1,
    )


def _loss(label: str, thompson: bool, runs: int) -> Row:
    peer = Side(label, "experiments_peers.budget_loss", None, {"thompson": thompson, "runs": runs})
    name = f"experiment: loss on 200 Upworthy tests at their real traffic, against {label}"
    ours = _ours("budget_loss", runs=100)
    return Row(name, "clicks per million", ours, (peer,), "lower", data=(UPWORTHY,), repeats=1)


ROWS = [
    _traffic("10 arms from 5% to 2%", "10 arms", 2000, 4.5),
    _traffic("20 arms from 5% to 2%", "20 arms", 1000, 7),
    _traffic("2 arms at 5% and 4%", "2 arms", 10_000, 1),
    _traffic("200 Upworthy tests", "upworthy", 10, None),
    _loss("uniform", False, 100),
    _loss("Thompson sampling", True, 25),
    _speed("ask + tell on 5 arms", "live_steps", "drift-safe", 20),
    _speed("ask + tell on 5 arms", "live_steps", "eb-tc", 20),
    _speed("simulation on 5 arms", "simulated_steps", "drift-safe", 1000),
    _speed("simulation on 5 arms", "simulated_steps", "eb-tc", 1000),
    Row(
        "experiment: memory on the 6,198-caption contest (1x is linear)",
        "bytes an arm",
        _ours("contest_bytes", share=1.0),
        (Side("nextbest on an eighth", "experiments.contest_bytes", None, {"share": 0.125}),),
        "lower",
        0.9,
        data=(CAPTIONS,),
        repeats=1,
    ),
]
