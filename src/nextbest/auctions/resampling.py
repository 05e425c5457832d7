"""Truthful in expectation by resampling bids (Babaioff, Kleinberg and Slivkins, "Truthful
Mechanisms with Implicit Payment Computation").

A few bids are lowered at random, once, and their owners get a rebate on each click. For any rule
under which a higher bid never loses clicks, the mean payment is then Myerson's.
"""

import math

from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.core.streams import uniform


@kernel
def lower(bids: Floats, chance: float, stream: Stream) -> Floats:
    """Each bid, multiplied by a uniform draw again and again for as long as `chance` comes up."""
    lowered = bids.copy()
    for ad in range(len(bids)):
        while uniform(stream) < chance:
            lowered[ad] *= uniform(stream)
    return lowered


@kernel
def price(bid: float, lowered: float, chance: float) -> float:
    """What a click costs: the bid, or less than nothing if the bid was lowered."""
    return bid * (1.0 - 1.0 / chance) if lowered < bid else bid


@kernel
def winner(bids: Floats, trials: Floats, clicks: Floats, reserve: float, horizon: int) -> int:
    """The ad with the highest bid times an optimistic click rate, or -1.

    That rate depends on the ad's own record alone, so raising a bid only moves its turns forward.
    """
    best, most, doubt = -1, 0.0, math.log(horizon)
    for ad in range(len(bids)):
        if bids[ad] >= reserve:
            hopeful = clicks[ad] + math.sqrt(2.0 * clicks[ad] * doubt) + doubt
            score = bids[ad] * min(1.0, hopeful / trials[ad])
            if score > most:
                best, most = ad, score
    return best
