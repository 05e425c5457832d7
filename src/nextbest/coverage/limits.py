"""How large a pool, a network or a vote graph may be."""

from nextbest.core.limits import Limit

CLASSES = Limit(200, "classes")
SEPARATORS = Limit(50_000, "sampled separators")
SEPARATOR_WEIGHTS = Limit(500_000_000, "weights in the sampled separators (lower samples)")
EDGES = Limit(50_000_000, "edges in a network")
SIMULATIONS = Limit(10_000_000, "simulations")
VOTES = Limit(50_000_000, "votes in a vote graph")
PIXELS = Limit(50_000_000, "pixels in an image")
