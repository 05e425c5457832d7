"""An auction among ads whose click rates are known."""

import heapq
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nextbest.auctions import Auction, AuctionResult, book
from nextbest.core import values
from nextbest.core.errors import InputError, listing, show, unknown
from nextbest.core.kernels import Floats, Ints, Stream, kernel
from nextbest.core.streams import new_stream, uniform


@kernel
def _play(
    accounts: Floats,
    rules: book.Terms,
    bids: Floats,
    lowered: Floats,
    stream: Stream,
    rates: Floats,
    absences: Ints,
    slots: int,
    mean_delay: float,
    click_stream: Stream,
    delay_stream: Stream,
) -> None:
    """Sell the slots. `absences` has shape (ads, 2): the start and stop of each ad's absence."""
    offers = bids.copy()
    # A heap of (arrival, ad, price, is_trial). Its sentinel gives Numba the type and is never due.
    delayed_clicks = [(math.inf, 0, 0.0, False)]
    for slot in range(slots):
        for index in range(len(bids)):
            is_absent = absences[index, 0] <= slot < absences[index, 1]
            offers[index] = book.ABSENT if is_absent else bids[index]
        ad, _, price, is_trial = book.place(accounts, rules, offers, lowered, stream)
        if uniform(click_stream) < (rates[ad] if ad >= 0 else 0.0):
            arrival = slot - mean_delay * math.log1p(-uniform(delay_stream))
            heapq.heappush(delayed_clicks, (arrival, ad, price, is_trial))
        while delayed_clicks[0][0] < slot + 1:
            _, ad, price, is_trial = heapq.heappop(delayed_clicks)
            book.charge(accounts, ad, price, is_trial)
    while len(delayed_clicks) > 1:
        _, ad, price, is_trial = heapq.heappop(delayed_clicks)
        book.charge(accounts, ad, price, is_trial)


def _read_absences(auction: Auction, absences: Mapping[Any, range], slots: int) -> Ints:
    if not isinstance(absences, Mapping):
        raise InputError(f"absences must map ads to ranges of slots, not {show(absences)}")
    if absences and auction._rules.resample:
        raise InputError("absences needs second-price: under resampling, bids are fixed")
    bounds = np.zeros((len(auction.ads), 2), np.int64)
    for ad, absence in absences.items():
        if ad not in auction._index:
            raise unknown("ad in absences", ad, auction.ads)
        if not isinstance(absence, range) or absence.step != 1:
            raise InputError(f"absences[{show(ad)}] must be a range of step 1, not {show(absence)}")
        bounds[auction._index[ad]] = [min(max(x, 0), slots) for x in (absence.start, absence.stop)]
    return bounds


def simulate(
    bids: Mapping[Any, float],
    click_rates: Mapping[Any, float],
    slots: int,
    *,
    mean_delay: float = 0.0,
    absences: Mapping[Any, range] | None = None,
    seed: int | None = 0,
    **settings: Any,
) -> AuctionResult:
    """Sell `slots` slots to simulated visitors, and report once every click has arrived.

    Args:
        mean_delay: The mean of each click's exponential delay, in slots.
        absences: For any ad, the range of slots in which it takes no part.
        settings: Arguments of `Auction`.
    """
    slots = values.whole("slots", slots, 2)
    mean_delay = values.number("mean_delay", mean_delay, 0, 1e15)
    auction = Auction(bids, seed=seed, **{"horizon": slots, **settings})
    if set(click_rates) != set(auction.ads):
        raise InputError(f"click_rates must have the ads in bids: {listing(auction.ads)}")
    rates = [values.number(f"the rate of {ad!r}", click_rates[ad], 0, 1) for ad in auction.ads]
    bounds = _read_absences(auction, {} if absences is None else absences, slots)
    state = auction._accounts, auction._terms, auction._bids, auction._lowered, auction._stream
    streams = new_stream(seed, 1), new_stream(seed, 2)
    _play(*state, np.array(rates), bounds, slots, mean_delay, *streams)
    return auction.result()
