"""Starting up, and reading a file."""

from bench.model import Row, Side

_NUMPY = Side("import numpy", "interfaces.start", None, {"arguments": ["-c", "import numpy"]})


def _start(title: str, *arguments: str) -> Row:
    ours = Side("nextbest", "interfaces.start", None, {"arguments": arguments})
    return Row(f"start: {title}", "ms", ours, (_NUMPY,), "lower", 0.5, repeats=1)


def _reading(rows: int, width: int, cells: str) -> Row:
    ours, peer = (
        Side(reader, f"interfaces.read_{cells}", None, {"reader": reader, "shape": [rows, width]})
        for reader in ("nextbest", "pandas")
    )
    name = f"start: reading a CSV file of {rows:,} x {width} {cells}"
    return Row(name, "s", ours, (peer,), "lower", 2)


ROWS = [
    _start("import nextbest", "-c", "import nextbest"),
    _start("nextbest --help", "-m", "nextbest", "--help"),
    _reading(1_000_000, 10, "numbers"),
    _reading(10_000, 768, "numbers"),
    _reading(200_000, 30, "words"),
]
