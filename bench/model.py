"""What a row of the benchmark table is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Side:
    """One measurement, made in a process of its own."""

    label: str
    function: str
    """"module.function" under bench.work; it returns a number, or a mapping of named numbers"""
    environment: str | None = None
    """the name of a requirements file in bench/peers; None is the product's environment"""
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    """nextbest against the best of its peers on one piece of work."""

    name: str
    unit: str
    ours: Side
    peers: tuple[Side, ...]
    better: Literal["higher", "lower"]
    target: float | None = None
    """the least ratio wanted; a ratio above 1 always favours nextbest"""
    key: str | None = None
    """which number to take, where the functions return a mapping"""
    data: tuple[str, ...] = ()
    """the real data files that the row needs; it is skipped without them"""
    repeats: int = 3
    """sides take turns this many times and the median counts; use 1 for seeded figures"""
