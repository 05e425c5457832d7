"""How large a table may be. A table read in batches has no limit on its rows."""

from nextbest.core.limits import Limit

COLUMNS = Limit(50_000, "columns")
CELLS = Limit(500_000_000, "cells in a table that is read whole")
SHEET_CELLS = Limit(50_000_000, "cells between the corners of a sheet")
LINE_LENGTH = Limit(2**24, "characters on a line")
