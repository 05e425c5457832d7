"""One test, and how a person's or a table's value is matched to its answers."""

import math
import sys
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from nextbest.core.errors import InputError, show, unknown
from nextbest.core.values import fold

Label = bool | int | float | str
Answer = tuple[int, ...] | None
"""The positions of the chosen options, or None for "don't know"."""

CHOICE_SEPARATOR = ";"
_BLANKS = ("", "?", "#n/a", "don't know", "dont know")
_NO_NUMBER = ("na", "n/a", "nan", "null", "-")
_TRUTHS: dict[Any, bool] = {
    **dict.fromkeys(("true", "yes", "y", "t", 1), True),
    **dict.fromkeys(("false", "no", "n", "f", 0), False),
}


def key(value: object) -> Any:
    """What is left of a value when its type and letter case are set aside. None if it is blank."""
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, str):
        text = fold(value)
        for kind in (int, float):
            with suppress(ValueError):
                if "_" not in text and abs(number := kind(text)) < math.inf:
                    return number
        return text
    if isinstance(value, (int, np.integer)):
        return int(value)
    if isinstance(value, (Real, Decimal)):
        # A float32 is read as it prints, so that 0.1 is the same answer in either width.
        number = float(str(value)) if isinstance(value, np.float32) else float(value)
        return None if math.isnan(number) else number
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    return fold(str(value))


def truth(value: object) -> bool | None:
    """Whether a value spells yes or no, if either."""
    return _TRUTHS.get(key(value))


def spoken(value: object) -> str:
    """An answer as a person would say it."""
    if isinstance(value, (tuple, list)):
        return f"{CHOICE_SEPARATOR} ".join(map(spoken, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "don't know" if value is None else str(value)


class Names:
    """Finds a name's position, whatever its type or letter case."""

    def __init__(self, what: str, names: Iterable[Any]) -> None:
        self.what, self.names = what, tuple(names)

    @cached_property
    def _exact(self) -> dict[Any, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[Any, int]:
        keys = [key(name) for name in self.names]
        found = {each: at for at, each in reversed(list(enumerate(keys)))}
        said = {_TRUTHS[each]: at for each, at in found.items() if each in _TRUTHS}
        if len(said) == sum(each in _TRUTHS for each in found) >= min(len(found), 2) and (
            len(found) <= 2 or all(isinstance(each, str) for each in found)
        ):
            return {word: said[value] for word, value in _TRUTHS.items() if value in said} | found
        return found

    def find(self, value: object) -> int | None:
        """The position, or None."""
        if type(value) in (str, int, bool) and (at := self._exact.get(value)) is not None:
            return at
        return self._loose.get(key(value))

    def index(self, value: object) -> int:
        """Like `find`, but an unknown name is an error."""
        at = self.find(value)
        if at is None:
            raise unknown(self.what, value, self.names)
        return at


class Test(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """A question or measurement."""

    __test__ = False  # Not one for pytest to collect.

    name: Any
    options: tuple[Label, ...] = (False, True)
    text: str = ""
    cost: float = 1.0
    group: str | None = None
    """tests of one group share a set-up"""
    shared_cost: float = 0.0
    """the cost once another test of the group has been paid for"""
    requires: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """(earlier test, the options of it that unlock this one); all must hold"""
    multiple: bool = False
    """whether any number of options may be chosen"""
    edges: tuple[float, ...] = ()
    """for a number: the least value of each range after the first"""
    answered: float = 1.0
    """the share of past cases that could answer it"""

    @cached_property
    def _names(self) -> Names:
        return Names(f"answer to {show(self.name)}", self.options)

    @property
    def wording(self) -> str:
        """What to show a person."""
        return self.text or (self.name if isinstance(self.name, str) else f"test {self.name}")

    def position(self, option: object) -> int:
        """Where an option is among the options."""
        return self._names.index(option)

    def read(self, value: object) -> Answer:
        """The answer that a value stands for."""
        several = isinstance(value, (list, tuple, set, frozenset, np.ndarray))
        if several and not self.multiple:
            raise InputError(f"{show(self.name)} takes one answer, not {show(value)}")
        if not several and (at := self._names.find(value)) is not None:
            return (at,)
        plain = "several" if several else key(value)
        if plain is None or plain in _BLANKS or (self.edges and plain in _NO_NUMBER):
            return None
        if self.multiple:
            chosen: Any = value if several else str(value).split(CHOICE_SEPARATOR)
            chosen = [] if plain == "none" else [each for each in chosen if key(each) != ""]
            return tuple(sorted(set(map(self.position, chosen))))
        if self.edges:
            return (bisect_right(self.edges, self._number(value, plain)),)
        return (self.position(value),)

    def _number(self, value: object, plain: Any) -> float:
        if isinstance(plain, str):  # Such as "12%" or "1,5", which a table's cell may hold too.
            from nextbest.tables import read_table

            with suppress(InputError):
                plain = read_table({"answer": [plain]}).numbers("answer")[0]
        if isinstance(plain, str) or abs(plain) > sys.float_info.max:
            raise InputError(f"the answer to {show(self.name)} must be a number, not {show(value)}")
        return float(plain)

    def value(self, answer: Answer) -> Any:
        """The option, or for a multiple choice the options, that an answer stands for."""
        if answer is None:
            return None
        return (
            tuple(self.options[at] for at in answer) if self.multiple else self.options[answer[0]]
        )
