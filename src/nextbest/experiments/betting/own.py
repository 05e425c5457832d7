"""Allocations of a user's own, under the betting rule."""

import math
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Flags, Floats
from nextbest.experiments.betting.bets import COUNT, SCORE
from nextbest.experiments.betting.book import Book
from nextbest.experiments.rule import CONTENDING, RULED_OUT


class Standings(NamedTuple):
    """What an allocation may use. Each array has an entry for each arm, in the arms' order."""

    visitors: Floats
    scores: Floats
    """estimated means on a scale of 0 to 1, where higher is better, with drift taken out"""
    contending: Flags


@runtime_checkable
class Allocation(Protocol):
    """A method of your own. The drift-safe guarantee holds whatever shares it gives."""

    def shares(self, standings: Standings, /) -> Any:
        """A weight for each arm, for the next period. They need not sum to 1."""


def ask_own(method: Allocation, book: Book) -> Floats:
    """A method's shares, checked. Blocked and retired arms get none."""
    tally, contending = book.tally.T.copy(), book.standing == CONTENDING
    given = method.shares(Standings(tally[COUNT], tally[SCORE], contending))
    try:
        weights: Floats = np.array(given, np.float64).reshape(contending.shape)
    except (TypeError, ValueError):
        weights = np.full(len(contending), np.nan)
    weights[book.standing > RULED_OUT] = 0.0
    if not (weights.min() >= 0 and 0 < weights.sum() < math.inf):
        raise InputError(f"a method must give each arm a weight, not all 0: got {show(given)}")
    return weights / float(weights.sum())
