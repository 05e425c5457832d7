"""What commands print. Users' text is never read as markup or as terminal codes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, get_origin

import msgspec
from cyclopts import Parameter, Token
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from nextbest.core.choice import to_plain
from nextbest.core.files import as_path

Json = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]


def _has_folder(kind: object, path: Path | None) -> None:
    if path and not as_path(path).parent.is_dir():
        raise ValueError(f"There is no folder {printable(path.parent)}.")


WRITTEN = Parameter(validator=_has_folder)  # Marks a file to write, which fails before long work.


def fraction(text: str) -> float | None:
    """The number that 0.05 or 5% spells, if any."""
    try:
        if text.endswith("%"):  # In decimal, so that 0.7% is exactly what 0.007 is.
            return float(Decimal(text[:-1]).scaleb(-2))
        return float(text)
    except (ValueError, ArithmeticError):
        return None


def _fractions(kind: Any, tokens: Sequence[Token]) -> float | list[float]:
    numbers = []
    for token in tokens:
        if (number := fraction(token.value)) is None:
            raise ValueError(f"{token.value!r} is not a number such as 0.05 or 5%.")
        numbers.append(number)
    return numbers if get_origin(kind) is list else numbers[0]


PERCENT = Parameter(converter=_fractions)  # Marks a number that may be typed as a percentage.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(value: object) -> str:
    """Text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(value))


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object = "", style: str | None = None, *, stderr: bool = False) -> None:
    """Print a line."""
    _console(stderr).print(printable(text), style=style, soft_wrap=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Print rows, with the first `left` columns as text and the others as figures."""
    table = Table(box=None, padding=(0, 0, 0, 2))
    for at, title in enumerate(header):
        table.add_column(
            printable(title), justify="left" if at < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


def say_json(value: Any) -> None:
    """Print a report or plain values as strict JSON, in which NaN and infinity become null."""
    print(json.dumps(json.loads(msgspec.json.encode(value, enc_hook=to_plain)), indent=2))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar on standard error, if that is a terminal. Call what it yields with (done, total)."""
    console = _console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
