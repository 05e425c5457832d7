"""What a request may hold, and how much a bandit keeps."""

from nextbest.core.limits import Limit

CANDIDATES = Limit(100_000, "candidates")
FEATURES = Limit(16_384, "features in one context or item")
NESTING = Limit(32, "levels of nesting")
REQUEST_BYTES = Limit(2**25, "bytes of features in one request")
SLATE_SIZE = Limit(100, "items in a slate")

# Past each of these, whatever has gone unused for longest is dropped.
KEPT_ITEMS = 160_000
KEPT_FEATURES = 80_000
KEPT_WEIGHTS = 340_000
OPEN_BYTES = 2**28
