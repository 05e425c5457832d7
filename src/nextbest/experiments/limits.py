"""How large an experiment may be."""

from nextbest.core.limits import Limit

ARMS = Limit(100_000, "arms")
WAITING = Limit(3_000_000, "visitors whose outcomes are awaited")
USERS = Limit(10_000_000, "users")
PERIOD_CELLS = Limit(10_000_000, "arms times periods")
PERIODS = Limit(1_000_000, "periods")
FEATURES = Limit(500, "features")
ANSWERS = Limit(2_000, "answers")
RUNS = Limit(500_000, "simulated runs")

# The size of any outcome, deviation or count, so that squares stay finite and counts exact.
LARGEST = 10**15
