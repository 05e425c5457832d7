"""Pay-per-click auctions that learn click rates, and in which bidding one's value is best."""

from nextbest.auctions.auction import METHODS, AdResult, Auction, AuctionResult, Placement
from nextbest.auctions.checks import check

__all__ = ["METHODS", "AdResult", "Auction", "AuctionResult", "Placement", "check"]
