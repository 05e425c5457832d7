"""Explore, then second price (Babaioff, Sharma and Slivkins; Devanur and Kakade).

Click rates come only from free trials that ignore the bids. No bid can therefore move them, and
each other slot is an ordinary second-price auction, weighted by those rates.

Every ad has the same quota of trials, and a slot is sold only if every ad in it has used its
quota. An ad that joins late is thus explored before it can win, and gets no more free slots than
the others. Staying out only postpones its trials, so the slots that it can then buy are a subset of
those it could have bought, provided that no rival leaves part-way through its own trials.
"""

import math

from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.core.streams import uniform


def exploration(ads: int, horizon: int) -> int:
    """The number of trials that balances their cost against wrong rates, at most half of all."""
    return min(horizon // 2, math.ceil((ads * horizon**2 * math.log(horizon)) ** (1 / 3)))


def compute_trial_quota(trial_count: int, ad_count: int) -> int:
    """Return each ad's equal part of `trial_count`. It is 0 only if `trial_count` is."""
    return max(trial_count // ad_count, min(trial_count, 1))


@kernel
def draw_trial(bids: Floats, trials: Floats, quota: int, stream: Stream) -> tuple[int, float]:
    """Draw uniformly among the ads below `quota` that take part, which have a bid of at least 0.

    Returns the ad and its probability, or (-1, 1) if there is none.
    """
    eligible_count = 0
    for ad in range(len(bids)):
        eligible_count += (bids[ad] >= 0.0) & (trials[ad] < quota)
    if eligible_count:
        rank = int(uniform(stream) * eligible_count)
        for ad in range(len(bids)):
            rank -= (bids[ad] >= 0.0) & (trials[ad] < quota)
            if rank < 0:
                return ad, 1.0 / eligible_count
    return -1, 1.0


@kernel
def sell(bids: Floats, trials: Floats, clicks: Floats, reserve: float) -> tuple[int, float]:
    """The winner or -1, and the least bid with which it would still have won."""
    winner, first, second, its_rate = -1, 0.0, 0.0, 1.0
    for ad in range(len(bids)):
        if bids[ad] >= reserve:
            rate = (clicks[ad] + 0.5) / (trials[ad] + 1.0)
            score = bids[ad] * rate
            second = max(second, min(first, score))
            if score > first:
                winner, first, its_rate = ad, score, rate
    return winner, min(bids[winner], max(reserve, second / its_rate)) if winner >= 0 else 0.0
