"""Batches and coverage: what to label, whom to target and what to inspect."""

from nextbest.coverage.checks import check
from nextbest.coverage.detection import Box, Detection, VoteGraph
from nextbest.coverage.influence import Campaign, Network
from nextbest.coverage.labelling import METHODS, Labelling

__all__ = ["METHODS", "Box", "Campaign", "Detection", "Labelling", "Network", "VoteGraph", "check"]
