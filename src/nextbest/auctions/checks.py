"""The battery, for an auction."""

from nextbest.auctions.auction import Auction
from nextbest.core import checks


def check(method: str) -> None:
    """Raise `CheckError` unless a method keeps the promises of the ask and tell loop."""
    bids = {"a": 2.0, "b": 1.0, "c": 1.5}
    checks.run(
        checks.Subject(
            make=lambda seed: Auction(bids, method=method, seed=seed),
            outcome=lambda choice, step: step % 2,
            rival_outcome=lambda choice, step: 1 - step % 2,
            bad_outcomes=[float("nan"), 0.5, 2, "yes"],
        )
    )
