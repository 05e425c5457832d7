"""Whom to target so that word spreads, in one stage or several."""

from nextbest.coverage.influence.campaign import Campaign, CampaignResult
from nextbest.coverage.influence.diffusion import MODELS, Spread
from nextbest.coverage.influence.network import Network

__all__ = ["MODELS", "Campaign", "CampaignResult", "Network", "Spread"]
