"""One period's bet that one arm is ahead of another, on outcomes in [0, 1].

In the manner of Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
A period's `totals` hold a row of (count, sum, sum of squares) for each arm. Its `weights` are the
counts, or the counts that were expected where each visitor was drawn with known shares.
"""

import math

from nextbest.core.kernels import Floats, helper_kernel, kernel

# The columns of a tally, which sums up the earlier periods.
COUNT, TOTAL, SCORE, RECENT_COUNT, RECENT_TOTAL, RECENT_SQUARES = range(6)
TALLY_COLUMNS = 6
# The rows of a bet, with a column for each size of stake.
GROWTH, STAKE, BONUS = range(3)

# Stakes suit gaps from TIMID to BOLD standard deviations.
TIMID, BOLD = 0.0005, 0.32
FULL_GRID = 8
_AT_RISK = 0.9  # The most of its wealth that a bet may lose on one visitor.
_MEMORY = 200.0  # How many visitors count as recent, times their variance.


def grid_size(gap: float) -> int:
    """How many sizes of stake cover the gaps from `gap` up."""
    return max(5, 1 + math.ceil(math.log(BOLD / max(2 * gap, TIMID)) / math.log(2.9)))


@kernel
def centre(tally: Floats, one: int, other: int) -> tuple[float, float]:
    """The recent mean and variance of two arms, with one made-up visitor to keep them sane."""
    count = tally[one, RECENT_COUNT] + tally[other, RECENT_COUNT] + 1.0
    mean = (tally[one, RECENT_TOTAL] + tally[other, RECENT_TOTAL] + 0.5) / count
    square = (tally[one, RECENT_SQUARES] + tally[other, RECENT_SQUARES] + 0.5) / count
    return mean, max(square - mean * mean, 1e-12)


@kernel
def absorb(tally: Floats, totals: Floats) -> None:
    """Add a period. Scores are a running fit of arm + period, so a shared shift moves none."""
    shift = overlap = 0.0
    for arm in range(len(tally)):
        count, before = totals[arm, 0], tally[arm, COUNT]
        if count > 0.0:
            weight = count * before / (count + before)
            shift += weight * (totals[arm, 1] / count - tally[arm, SCORE])
            overlap += weight
    shift = shift / overlap if overlap > 0.0 else 0.0
    for arm in range(len(tally)):
        count = totals[arm, 0]
        if count > 0.0:
            keep = min(1.0, _MEMORY / (centre(tally, arm, arm)[1] * tally[arm, RECENT_COUNT]))
            for column in range(3):
                at = RECENT_COUNT + column
                tally[arm, at] = keep * tally[arm, at] + totals[arm, column]
            tally[arm, COUNT] += count
            tally[arm, TOTAL] += totals[arm, 1]
            surprise = totals[arm, 1] - count * (shift + tally[arm, SCORE])
            tally[arm, SCORE] += surprise / tally[arm, COUNT]


@kernel
def least_growth(count: float, total: float, squares: float, floor: float, slope: float) -> float:
    """The least sum of log(floor + slope * x) over outcomes with these totals; exact for 0s and 1s.

    The logarithm's third derivative is positive, so the worst case puts every outcome at 0 or at
    one other point.
    """
    if total <= 0.0:
        return count * math.log(floor)
    point = min(max(squares / total, total / count), 1.0)
    return count * math.log(floor) + total / point * math.log1p(slope * point / floor)


@helper_kernel
def add_bet(
    moments: tuple[float, float],
    backed: tuple[float, float, float, float],
    against: tuple[float, float, float, float],
    gap: float,
    give: tuple[float, float],
    probability: float,
    out: Floats,
) -> None:
    """Add `probability` times the rows of a bet to `out` (3, grid size).

    `moments` are the predicted mean and variance. Each arm is (weight, count, sum, sum of squares).
    """
    mean, variance = moments
    sd = math.sqrt(variance)
    up, down = backed[0], against[0]
    most = _AT_RISK * min(up / mean, down / (1.0 - mean))
    size = min(max((gap + give[0] + give[1] * mean) / sd, TIMID), BOLD)
    ratio = (BOLD / size) ** (1.0 / (out.shape[1] - 1))
    _, count, total, squares = against
    total, squares = count - total, count - 2.0 * total + squares  # Of 1 - y, as the bet is short.
    for step in range(out.shape[1]):
        stake = min(size * up * down / ((up + down) * sd), most)
        size *= ratio
        long, short = stake / up, stake / down
        floor = 1.0 - short * (1.0 - mean)
        plain = least_growth(count, total, squares, floor, short)
        growth = plain + least_growth(backed[1], backed[2], backed[3], 1.0 - long * mean, long)
        out[GROWTH, step] += probability * growth
        out[STAKE, step] += probability * stake
        if give[1] != 0.0:
            floor += short * (give[0] + give[1])
            eased = least_growth(count, total, squares, floor, short * (1.0 - give[1]))
            out[BONUS, step] += probability * max(eased - plain, 0.0)


@kernel
def bet(
    tally: Floats,
    weights: Floats,
    totals: Floats,
    backed: int,
    against: int,
    gap: float,
    give: tuple[float, float],
    out: Floats,
) -> None:
    """Fill `out` with the log growth and the stake of a bet that `backed` is ahead.

    The mean of exp(growth) is at most exp(stake * (mean of backed - mean of against)). `gap` is the
    smallest difference worth betting on. The bonus is what the growth would gain if each outcome y
    of `against` were lower by give[0] + give[1] * y.
    """
    out.fill(0.0)
    add_bet(
        centre(tally, backed, against),
        (weights[backed], totals[backed, 0], totals[backed, 1], totals[backed, 2]),
        (weights[against], totals[against, 0], totals[against, 1], totals[against, 2]),
        gap,
        give,
        1.0,
        out,
    )


@kernel
def reaches(wealth: Floats, extra: Floats, times: float, bar: float) -> bool:
    """Whether the mean of exp(wealth + times * extra) is at least exp(bar)."""
    total = 0.0
    for step in range(len(wealth)):
        total += math.exp(wealth[step] + times * extra[step] - bar)
    return total >= len(wealth)


@kernel
def least_gap(wealth: Floats, stakes: Floats, bar: float) -> float:
    """The most by which the backed arm may be behind: any more, and the wealth passes the bar."""
    low, high = -1.0, 1.0
    for _ in range(40):
        middle = 0.5 * (low + high)
        if reaches(wealth, stakes, middle, bar):
            high = middle
        else:
            low = middle
    return high
