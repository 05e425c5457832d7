"""What a front page takes, and how much it keeps."""

from nextbest.core.limits import Limit

ARTICLES = Limit(1_000_000, "articles in one call")
CAPACITY = Limit(200_000, "articles kept")
DIMENSIONS = Limit(4_096, "numbers in an embedding")
PAGE_SIZE = Limit(50, "articles on a page")
CANDIDATES = Limit(1_000, "candidates")
SECTIONS = Limit(32, "sections")
RULES = Limit(100_000, "entries in a list of rules")
PHRASE = Limit(16, "words in a blocked phrase")
URL_LENGTH = Limit(2_048, "characters in a link")
LABEL_LENGTH = Limit(200, "characters in a source or section")
FEED_BYTES = Limit(2**26, "bytes in a feed")

# Longer text is cut.
TITLE_LENGTH = 500
TEXT_LENGTH = 1_000

# How many articles are remembered after they fade, so that a feed cannot bring them back.
REMEMBERED_ARTICLES = 400_000
