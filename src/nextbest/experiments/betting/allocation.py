"""A period's shares: Top Two's proportions, spread smoothly over every open rival.

This is a heuristic. The guarantee holds for any shares that are fixed before the period.
"""

import math

import numpy as np

from nextbest.core.kernels import Floats, helper_kernel, kernel
from nextbest.experiments.betting.bets import COUNT, SCORE, centre
from nextbest.experiments.betting.book import LEADER, Book, Terms
from nextbest.experiments.betting.wealth import allowance, has_beaten
from nextbest.experiments.rule import CONTENDING


@helper_kernel
def effort(tally: Floats, one: int, other: int, gap: float) -> float:
    """About how many visitors resolve an estimated gap, allowing for its noise."""
    variance = centre(tally, one, other)[1]
    mine, theirs = tally[one, COUNT] + 1.0, tally[other, COUNT] + 1.0
    # An arm that is new, or was unlucky early, gets the benefit of the doubt until it catches up.
    doubt = math.sqrt(variance * max(1.0 / theirs - 4.0 / mine, 0.0))
    gap = max(abs(gap) - doubt, 0.0) if theirs > 1.0 else 0.0
    noise: float = variance * (1.0 / mine + 1.0 / max(theirs, mine / 4.0))
    return variance / (gap * gap + 4.0 * noise)


@kernel
def allocate(book: Book, terms: Terms) -> Floats:
    """Each open rival's weight is its effort, and the leader's the root of their sum of squares."""
    leader, control, tally = book.marks[LEADER], terms.control, book.tally
    margin = allowance(book, terms, leader)
    shares = np.zeros(len(tally))
    squares = guarded = 0.0
    for arm in range(len(tally)):
        if arm == leader or book.standing[arm] != CONTENDING:
            continue
        gap = tally[leader, SCORE] - tally[arm, SCORE]
        if not book.cleared[arm] and gap < 0.0:  # It could win, if it passes the guardrail.
            gap = book.guard_tally[arm, SCORE] - book.guard_tally[control, SCORE]
            shares[arm] = effort(book.guard_tally, control, arm, gap + terms.tolerance)
            guarded += shares[arm] ** 2
        elif arm == control or not has_beaten(book, leader, arm):
            shares[arm] = effort(tally, leader, arm, gap if arm == control else gap + margin)
            squares += shares[arm] ** 2
    shares[leader] = math.sqrt(max(squares, guarded)) if squares + guarded > 0.0 else 1.0
    if tally[leader, COUNT] == 0.0:  # Nothing is known yet, so the split is even.
        shares[leader] = 0.0
        shares[leader] = shares.max() or 1.0
    if guarded > 0.0:
        shares[control] = max(shares[control], math.sqrt(guarded))
    total = shares.sum()
    for arm in range(len(shares)):
        shares[arm] /= total
    return shares


def forecast(book: Book, terms: Terms) -> float:
    """About how many more visitors a verdict needs, if the scores are the true means."""
    leader, tally = int(book.marks[LEADER]), book.tally
    efforts = []  # For each open rival, the harmonic sum of its visitors and the leader's.
    for arm in np.flatnonzero(book.standing == CONTENDING).tolist():
        if arm == leader or (arm != terms.control and has_beaten(book, leader, arm)):
            continue
        gap, wealth = tally[leader, SCORE] - tally[arm, SCORE], book.wealth[arm]
        if arm != terms.control:
            gap += allowance(book, terms, leader)
            wealth = wealth + book.bonuses[arm, book.opponents[arm] == leader].sum(axis=0)
        if gap <= 0 or not tally[arm, COUNT]:
            return math.inf
        short = terms.bar + math.log(len(wealth)) - np.logaddexp.reduce(wealth)
        if arm == terms.control:
            lift = book.lift_wealth[leader]
            short = max(short, terms.interval_bar + math.log(len(lift)) - np.logaddexp.reduce(lift))
        efforts.append(2 * max(short, 0.1) * centre(tally, leader, arm)[1] / gap**2)
    if not math.isfinite(sum(efforts)):
        return math.inf
    own = max(efforts, default=0.0) + math.hypot(*efforts)
    return float(own + sum(each * own / (own - each) for each in efforts))
