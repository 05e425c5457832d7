"""The errors a caller can cause, and the wording they share."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
_LISTED = 12


class InputError(ValueError):
    """Bad input. The message names the field, row or value, and no state has changed."""


class ConflictError(InputError):
    """Something already told was told again with another value."""


class UnknownIdError(InputError):
    """No remembered ask has this id."""


class LimitError(InputError):
    """The input is past a stated limit."""


def show(value: object) -> str:
    """A user's value, quoted and cut short for a message."""
    try:
        return _SHORT.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"an enormous {type(value).__name__}"


def listing(values: Iterable[object]) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(show, items[:_LISTED])) + more


def unknown(what: str, value: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not one of `known`, with the nearest spelling if any."""
    options = list(known)
    texts = [option for option in options if isinstance(option, str)]
    close = get_close_matches(value[:200], texts, n=1) if isinstance(value, str) else []
    hint = f" (did you mean {show(close[0])}?)" if close else ""
    return InputError(f"unknown {what}: {show(value)}{hint}; expected one of {listing(options)}")


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the '{extra}' extra: in the project's folder, run pip install '.[{extra}]'"
        ) from error
