"""Stated limits. Each job declares its own with the same class."""

from typing import NamedTuple

from nextbest.core.errors import LimitError


class Limit(NamedTuple):
    """The most there may be of something, set above real use."""

    most: int
    what: str

    def check(self, amount: float, where: str = "") -> None:
        """Refuse an amount past the limit. `where` names the file or field."""
        if amount > self.most:
            prefix = f"{where}: " if where else ""
            raise LimitError(f"{prefix}too many {self.what}: the limit is {self.most:,}")


NAME_LENGTH = Limit(4_096, "characters in a name or id")
FILE_BYTES = Limit(2 * 2**30, "bytes in a file that is read whole")

# How many answered asks an engine remembers, in order to recognise retries.
REMEMBERED_TELLS = 100_000
