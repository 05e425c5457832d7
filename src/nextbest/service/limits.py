"""What one request may hold."""

from nextbest.core.limits import Limit

BODY_BYTES = 2**20
BATCH_BYTES = 2**24
UPLOAD_BYTES = 2**28
CANDIDATES = Limit(5_000, "candidates in a request")
CASE_EVENTS = Limit(1_000, "steps in one case")
CLICKS = Limit(500, "clicks on one page")
KEYS = Limit(2_000, "keys")
RATE = 100_000  # Asks and tells a second for each client key and server, unless the key says.
