"""Plain text for the `__str__` of results."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Rows as indented lines, with the first `left` columns as text and the others as figures."""
    columns = [list(map(str, column)) for column in zip(*rows, strict=True)]
    for at, column in enumerate(columns):
        pad, width = str.ljust if at < left else str.rjust, max(map(len, column))
        column[:] = [pad(cell, width) for cell in column]
    return ["  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)]
