"""Contextual bandits: which item to show to whom."""

from nextbest.bandits.auto import Auto
from nextbest.bandits.bandit import Bandit
from nextbest.bandits.catalogue import METHODS
from nextbest.bandits.checks import check
from nextbest.bandits.methods.cover import OnlineCover
from nextbest.bandits.methods.epsilon import EpsilonFirst, EpsilonGreedy
from nextbest.bandits.methods.exp3 import EXP3, EXP3P
from nextbest.bandits.methods.exp4 import EXP4, EXP4P
from nextbest.bandits.methods.linear import LinearThompson, LinUCB, LogisticThompson
from nextbest.bandits.methods.monster import ILoveToConBandits
from nextbest.bandits.methods.slate_weights import SlateWeights
from nextbest.bandits.methods.squarecb import SquareCB
from nextbest.bandits.methods.thompson import Thompson
from nextbest.bandits.methods.ucb import KLUCB, UCB1
from nextbest.bandits.results import BanditResult, Slate

__all__ = [
    "EXP3",
    "EXP3P",
    "EXP4",
    "EXP4P",
    "KLUCB",
    "METHODS",
    "UCB1",
    "Auto",
    "Bandit",
    "BanditResult",
    "EpsilonFirst",
    "EpsilonGreedy",
    "ILoveToConBandits",
    "LinUCB",
    "LinearThompson",
    "LogisticThompson",
    "OnlineCover",
    "Slate",
    "SlateWeights",
    "SquareCB",
    "Thompson",
    "check",
]
