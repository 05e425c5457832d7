"""An auction's accounts, and the two steps that a live call and a simulation share."""

from typing import NamedTuple

from nextbest.auctions import resampling, second_price
from nextbest.core.kernels import Floats, Stream, kernel

# The rows of the accounts, which have a column for each ad. Rates are learned from trials alone.
SHOWN, CLICKS, SPEND, TRIALS, TRIAL_CLICKS = range(5)
ROWS = 5
ABSENT = -1.0  # The bid of an ad that takes no part.


class Rules(NamedTuple):
    """What is fixed for the whole auction."""

    resample: bool
    reserve: float
    horizon: int
    trial_quota: int
    resampling: float


Terms = tuple[bool, float, int, int, float]  # `Rules` as a plain tuple, which is faster to pass.


@kernel
def count(accounts: Floats, ad: int, trial: bool, times: int) -> None:
    """Record that an ad was shown or, with `times` of -1, that it was not after all."""
    accounts[SHOWN, ad] += times
    accounts[TRIALS, ad] += times * trial


@kernel
def place(
    accounts: Floats, rules: Terms, bids: Floats, lowered: Floats, stream: Stream
) -> tuple[int, float, float, bool]:
    """Fill a slot: the ad or -1, its chance, its price for a click, and whether it is a trial."""
    resample, reserve, horizon, trial_quota, lowering = rules
    trials, clicks = accounts[TRIALS], accounts[TRIAL_CLICKS]
    chance, price, trial = 1.0, 0.0, True
    if resample:
        ad = resampling.winner(lowered, trials, clicks, reserve, horizon)
        if ad >= 0:
            price = resampling.price(bids[ad], lowered[ad], lowering)
    else:
        ad, chance = second_price.draw_trial(bids, trials, trial_quota, stream)
        if ad < 0:
            (ad, price), trial = second_price.sell(bids, trials, clicks, reserve), False
    if ad >= 0:
        count(accounts, ad, trial, 1)
    return ad, chance, price, trial


@kernel
def charge(accounts: Floats, ad: int, price: float, trial: bool) -> None:
    """Record a click."""
    accounts[CLICKS, ad] += 1.0
    accounts[SPEND, ad] += price
    accounts[TRIAL_CLICKS, ad] += trial
