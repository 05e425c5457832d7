"""Prefix sums that find, in constant time, the run of rows that a subtotal adds up."""

from typing import NamedTuple


class Run(NamedTuple):
    """Consecutive rows."""

    outcome_sum: float
    length: int
    first_row: int


class RunIndex:
    """The rows seen so far, indexed by their cumulative visitors."""

    def __init__(self, rounding_error: float) -> None:
        self._rounding_error = rounding_error
        self._rows: list[int] = []
        self._visitor_prefixes = [0.0]
        self._sum_prefixes = [0.0]
        self._lengths = {0.0: 0}  # From cumulative visitors to the length of that prefix.
        self._previous_end = 0

    def append(self, row: int, visitors: float, outcome_sum: float) -> None:
        """Add a row of data."""
        self._rows.append(row)
        self._visitor_prefixes.append(self._visitor_prefixes[-1] + visitors)
        self._sum_prefixes.append(self._sum_prefixes[-1] + outcome_sum)
        self._lengths.setdefault(self._visitor_prefixes[-1], len(self._rows))

    def find_run(self, visitors: float, outcome_sum: float, min_length: int) -> Run | None:
        """Find a run with these totals that ends at the last row, or follows the previous run.

        The second is for subtotals that are listed together after all of the data.
        """
        prefixes = self._visitor_prefixes
        for start, end in (
            (self._lengths.get(prefixes[-1] - visitors), len(self._rows)),
            (self._previous_end, self._lengths.get(prefixes[self._previous_end] + visitors)),
        ):
            if start is not None and end is not None and end - start >= min_length:
                run_sum = self._sum_prefixes[end] - self._sum_prefixes[start]
                if abs(run_sum - outcome_sum) <= self._rounding_error * (end - start + 1):
                    self._previous_end = end
                    return Run(run_sum, end - start, self._rows[start])
        return None
