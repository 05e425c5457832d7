"""Auctions that must learn click rates and still reward true bids."""

from itertools import product

import numpy as np

from nextbest.simulation.auction import simulate
from nextbest.studies.claims import WORDS, Claim, exponents, figure, together, within
from nextbest.studies.job import Findings, Job, Panel, by_method, run_seed

METHODS = ("second-price", "resampling")
VALUES = {"a": 1.0, "b": 1.2, "c": 0.8, "d": 1.5}
RATES = {"a": 0.30, "b": 0.20, "c": 0.20, "d": 0.05}
BIDS = (0.5, 0.75, 0.9, 1.0, 1.25, 2.0)
SLOTS, TOLERANCE = 10_000, 0.05


def profit(setting: tuple[str, float], seed: int, run: int) -> float:
    """What the best ad's owner, to whom a click is worth 1, makes by a bid."""
    method, bid = setting
    sold = simulate(VALUES | {"a": bid}, RATES, SLOTS, method=method, seed=run_seed(seed, run))
    own = next(ad for ad in sold.ads if ad.ad == "a")
    return own.clicks * VALUES["a"] - own.spend


def regret(setting: tuple[str, int], seed: int, run: int) -> float:
    """The worth of the clicks that were lost by not always showing the best ad."""
    method, slots = setting
    sold = simulate(VALUES, RATES, slots, method=method, seed=run_seed(seed, run))
    worth = {ad: VALUES[ad] * RATES[ad] for ad in VALUES}
    return slots * max(worth.values()) - sum(worth[str(ad.ad)] * ad.shown for ad in sold.ads)


def run(job: Job) -> Findings:
    slots = job.by_size((10**3, 10**4), (10**3, 10**4, 10**5), (10**3, 10**4, 10**5, 10**6))
    bidders, runs = job.by_size((4, 2), (500, 40), (8_000, 200))
    profits = by_method(job.repeat(profit, product(METHODS, BIDS), bidders))
    regrets = by_method(job.repeat(regret, product(METHODS, slots), runs))
    claims = []
    for method, each in profits.items():
        true, false = each[:, BIDS.index(1.0)], np.delete(each, BIDS.index(1.0), axis=1)
        best = false.mean(axis=0).max()
        claims.append(
            Claim(
                f"Under {method}, no false bid earns {TOLERANCE:.0%} more than the true one.",
                WORDS,
                f"true bid {figure(true.mean())}; best false bid {figure(best)}",
                together(within(other - (1 + TOLERANCE) * true, high=0) for other in false.T),
            )
        )
    slopes = exponents(slots, regrets["second-price"])
    claims.append(
        Claim(
            "Free trials cost regret of about T^(2/3): the exponent is within 1/12 of that.",
            "exponent 0.667, from theory",
            f"exponent {slopes.mean():.3f}",
            within(slopes, 2 / 3 - 1 / 12, 2 / 3 + 1 / 12),
        )
    )
    setup = [
        "Clicks on four ads are simulated. The slides ask for a truthful auction that learns, with "
        "no experiment. The rate T^(2/3) is that of Devanur and Kakade, who state it for revenue; "
        "here it is measured on the worth of the clicks.",
        f"One owner tries {len(BIDS)} bids in {bidders:,} auctions of {SLOTS:,} slots each, while "
        f"the others bid their values. Each point of regret has {runs} runs.",
        "Resampling lowers one bid in ten for a whole auction, so its regret grows in proportion "
        "to the slots once the rates are known.",
    ]
    panels = [
        Panel("Profit by bid", "profit", profits, "bid, where a click is worth 1", BIDS),
        Panel("Cost of learning", "regret", regrets, "slots", slots, log="xy"),
    ]
    return Findings(claims, panels, setup)
