"""The default learner."""

from nextbest.bandits.auto.method import Auto

__all__ = ["Auto"]
