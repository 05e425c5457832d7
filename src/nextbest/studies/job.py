"""What a study is given, and what it hands back."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats
from nextbest.core.streams import new_stream
from nextbest.runner import Progress, Runner
from nextbest.studies.claims import Claim

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

SIZES = ("tiny", "quick", "full")
_PIECES = 10  # Tasks for each setting.


def generator(seed: int, *key: int) -> np.random.Generator:
    """Independent draws for each key."""
    return np.random.default_rng(new_stream(seed, *key))


def run_seed(seed: int, run: int) -> int:
    """The seed of one run's engine."""
    return int(new_stream(seed, 0, run)[0])


def _repeat(trial: Callable[..., Any], seed: int, task: tuple[Any, int, int]) -> Floats:
    setting, first, end = task
    return np.array([trial(setting, seed, run) for run in range(first, end)], float)


@dataclass(frozen=True)
class Job:
    """One run of a study."""

    size: str
    seed: int
    runner: Runner
    progress: Progress | None = None
    data: PathLike | None = None
    titles: PathLike | None = None
    target: str | None = None

    def by_size(self, tiny: T, quick: T, full: T) -> T:
        """The value for this job's size."""
        return (tiny, quick, full)[SIZES.index(self.size)]

    def repeat(
        self, trial: Callable[[K, int, int], Any], settings: Iterable[K], runs: int, **options: int
    ) -> dict[K, Floats]:
        """For each setting, a row for each run of `trial(setting, seed, run)`.

        A trial draws its world from the seed and the run alone, so that settings can be paired.
        """
        settings, step = list(settings), -(-runs // _PIECES)
        firsts = range(0, runs, step)
        tasks = [(each, first, min(first + step, runs)) for each in settings for first in firsts]
        found = self.runner.map(
            partial(_repeat, trial, self.seed),
            tasks,
            seconds=self.by_size(0.0, 0.0, 5.0),
            progress=self.progress,
            **options,
        )
        return {
            each: np.concatenate(found[at * len(firsts) : (at + 1) * len(firsts)])
            for at, each in enumerate(settings)
        }


class Panel(NamedTuple):
    """One chart, and its rows of the table."""

    title: str
    measure: str
    samples: Mapping[str, Floats]
    """for each method, runs x settings, or a value for each run; NaN where it was not run"""
    axis: str = ""
    settings: Sequence[Any] = ("",)
    published: Mapping[tuple[str, Any], float] = {}
    """by (method, setting)"""
    log: str = ""
    """the axes to draw on a log scale: "x", "y" or "xy" """


class Findings(NamedTuple):
    """All that a report says."""

    claims: Sequence[Claim]
    panels: Sequence[Panel]
    setup: Sequence[str]
    """what was simulated or substituted, and how the size differs from the source's"""


def by_method(found: Mapping[Any, Floats]) -> dict[str, Floats]:
    """From values keyed (method, setting), each method's runs x settings."""
    columns: dict[str, list[Floats]] = {}
    for (method, _), column in found.items():
        columns.setdefault(method, []).append(column)
    return {method: np.stack(each, axis=1) for method, each in columns.items()}
