"""The state of the betting rule: a few numbers for each arm."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.kernels import Flags, Floats, Ints, helper_kernel
from nextbest.experiments.betting.bets import FULL_GRID, TALLY_COLUMNS, grid_size
from nextbest.experiments.settings import Settings

# How the risk is shared out: the first arms, all later additions and restarts, and a spare.
FIRST, LATER, SPARE = 0.9, 0.08, 0.02
# How many opponents an arm remembers. Forgetting one costs evidence, never validity.
OPPONENTS = 8
LEADER, WINNER = range(2)


class Terms(NamedTuple):
    """The settings on the scale of [0, 1]."""

    margin: float
    give: tuple[float, float]
    """a relative margin, as an allowance of give[0] + give[1] * y on an outcome y"""
    bar: float
    """the log wealth that settles a bet"""
    control: int
    """-1 for none"""
    tolerance: float
    """the guardrail's"""
    interval_bar: float
    """the negative log of the risk that the intervals share"""


class Book(NamedTuple):
    """Every array but `marks` has a row for each arm. Wealths are logarithms."""

    tally: Floats
    wealth: Floats
    """of the bet that the arm is not the best, for each size of stake"""
    opponents: Ints
    stakes: Floats
    """the total staked on each opponent"""
    bonuses: Floats
    """what the margin adds to the wealth, for each opponent"""
    beaten: Flags
    """whether each opponent is shown to be at most the margin behind"""
    standing: Ints
    cleared: Flags
    """whether the arm is shown to pass the guardrail"""
    guard_tally: Floats
    guard_wealth: Floats
    """of the bets that the arm passes the guardrail, and that it fails"""
    lift_wealth: Floats
    """of the bet that the arm is ahead of the control, which sets the lower end of its interval"""
    review_wealth: Floats
    """of the bet, on the data since the verdict, that the arm refutes it"""
    review_tally: Floats
    """of the periods since the verdict"""
    marks: Ints
    """the leader, and the winner or -1"""


def terms_of(settings: Settings, arms: Sequence[Name]) -> Terms:
    scale, guardrail = settings.scale(), settings.guardrail
    margin, relative = settings.margin / abs(scale.unit), settings.relative_margin
    give = (relative * scale.origin / abs(scale.unit), math.copysign(relative, scale.unit))
    risk = (1 - settings.target_confidence) / (2 if guardrail else 1)
    return Terms(
        margin=margin,
        give=give,
        bar=math.inf if settings.stopping == "never" else -math.log(risk),
        control=-1 if settings.control is None else arms.index(settings.control),
        tolerance=guardrail.tolerance / abs(guardrail.scale().unit) if guardrail else 0.0,
        interval_bar=-math.log(1 - settings.target_confidence),
    )


@helper_kernel
def portion(later: int) -> float:
    """The share of the risk for the first arms (0), or for the nth addition or restart."""
    return LATER / (later * (later + 1)) if later else FIRST


def get_interval_portion(arm: int, reference: int, first_count: int, is_control: bool) -> float:
    """Return the portion of the intervals' risk for one end of `arm` less `reference`.

    The risk is shared among all pairs, or among the reference's if it is the control.
    `first_count` arms were there from the start.
    """
    last = max(arm, reference)
    if last < first_count:
        return portion(0) / ((first_count - 1) * (2 if is_control else first_count))
    return portion(last - first_count + 1) / (2 if is_control else 2 * last)


def get_initial_lift_wealth(arms: range, terms: Terms, first_count: int) -> Floats:
    """Return the rows of `Book.lift_wealth` for `arms`, before any bet."""
    portions = [get_interval_portion(arm, terms.control, first_count, True) for arm in arms]
    return np.log(portions)[:, None] + np.zeros(FULL_GRID)


def new_book(arms: range, terms: Terms, first_count: int, later: int = 0) -> Book:
    """The book of `arms` at the start, or at the nth addition or restart."""
    count = len(arms)
    grid = grid_size(terms.margin + abs(terms.give[1]) / 10)
    cleared = np.full(count, not terms.tolerance)
    if terms.tolerance and terms.control in arms:
        cleared[terms.control] = True
    return Book(
        tally=np.zeros((count, TALLY_COLUMNS)),
        wealth=np.full((count, grid), math.log(portion(later))),
        opponents=np.full((count, OPPONENTS), -1),
        stakes=np.zeros((count, OPPONENTS, grid)),
        bonuses=np.zeros((count, OPPONENTS, grid)),
        beaten=np.zeros((count, OPPONENTS), np.bool_),
        standing=np.zeros(count, np.int64),
        cleared=cleared,
        guard_tally=np.zeros((count, TALLY_COLUMNS)),
        guard_wealth=np.full(
            (count, 2, FULL_GRID), math.log(portion(later) / (2 * max(count - 1, 1)))
        ),
        lift_wealth=get_initial_lift_wealth(arms, terms, first_count),
        review_wealth=np.zeros((count, FULL_GRID)),
        review_tally=np.zeros((count, TALLY_COLUMNS)),
        marks=np.array([max(terms.control, 0), -1]),
    )
