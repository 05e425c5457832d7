"""The ways to choose rows, by name."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from nextbest.core.streams import integer
from nextbest.coverage.labelling.fisher import Fisher
from nextbest.coverage.labelling.pool import Pool
from nextbest.coverage.labelling.version_space import BatchGreedy
from nextbest.greedy.batch import Batch, Pick


class Method(Protocol):
    """A way to choose rows. It keeps no state between batches."""

    def picks(self, pool: Pool, batch: Batch) -> Iterator[Pick]:
        """Rows where `batch.free` is true, best first. It is resumed only while there is one."""


class Margin:
    """The rows nearest the classifier's boundary."""

    def picks(self, pool: Pool, batch: Batch) -> Iterator[Pick]:
        """By rising margin."""
        while True:
            nearest = pool.nearest(np.flatnonzero(batch.free), batch.size)
            yield from (Pick(int(row)) for row in nearest if batch.free[row])


class Random:
    """Any row, with equal chances."""

    def picks(self, pool: Pool, batch: Batch) -> Iterator[Pick]:
        """Without replacement."""
        while True:
            free = np.flatnonzero(batch.free)
            yield Pick(int(free[integer(pool.stream, len(free))]), probability=1 / len(free))


METHODS: dict[str, Method] = {
    "auto": BatchGreedy(focused=True),
    "batch-greedy": BatchGreedy(focused=False),
    "margin": Margin(),
    "fisher": Fisher(),
    "random": Random(),
}
