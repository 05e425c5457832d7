"""Checking the articles that a caller passes in."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from hashlib import blake2b
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.decision_tracker import given_id
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Singles
from nextbest.news import limits

T = TypeVar("T")

_SLACK = 86_400  # A date may be this far ahead of the caller's time, as with a wrong time zone.
_LATEST = 32_503_680_000  # The year 3000, in seconds.
_LINK = re.compile(r"https?://[^\x00-\x20\x7f]+", re.IGNORECASE)


class Article(msgspec.Struct, array_like=True, gc=False):
    """An article as it is kept."""

    id: str
    title: str
    text: str
    source: str | None
    url: str | None
    section: str | None
    """its label, never a prediction"""
    time: float | None
    story: int = 0
    features: Any = None
    """the classifier's columns, which are saved apart"""


class Incoming(msgspec.Struct, gc=False):
    """A checked article on its way in."""

    article: Article
    embedding: Singles | None
    notes: list[str]
    """why a field was left out"""


def digest(text: str, size: int) -> bytes:
    """A hash that is the same in every process."""
    return blake2b(text.encode(), digest_size=size).digest()


def _text(field: str, value: object, most: int) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if not isinstance(value, str):
        return str(values.name(field, value))
    return str(values.name(field, " ".join(value[: 20 * most].split())[:most]))


def label(field: str, value: object) -> str | None:
    """A source or a section, or None for a blank."""
    text = _text(field, value, limits.LABEL_LENGTH.most + 1)
    limits.LABEL_LENGTH.check(len(text), field)
    return text or None


def link(value: object) -> str | None:
    """An http or https address, or None for a blank."""
    text = _text("url", value, limits.URL_LENGTH.most + 1).replace(" ", "%20")
    limits.URL_LENGTH.check(len(text), "url")
    if text and not (_LINK.fullmatch(text) and host(text)):
        raise InputError(f"url must start with http:// or https://, not {show(text)}")
    return text or None


def host(url: str | None) -> str | None:
    """The site that an address is on, without "www."."""
    with suppress(ValueError):
        return (urlsplit(url or "").hostname or "").removeprefix("www.") or None
    return None


def _published(value: Any) -> float | None:
    if isinstance(value, str):
        if not value.strip():
            return None
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError, OverflowError):
                return _published(parse(value.strip()[:100]))
        raise InputError(f"published must be a date such as 2027-01-31, not {show(value)}")
    if value is None:
        return None
    time = values.moment("published", value)
    if not 0 <= time <= _LATEST:
        raise InputError(f"published must be a date or seconds since 1970, not {show(value)}")
    return time


def _embedding(value: Any) -> Singles | None:
    if value is None:
        return None
    array = np.zeros(0)
    if isinstance(value, (list, tuple, np.ndarray)):
        with suppress(ValueError):
            array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim != 1 or not array.size:
        raise InputError(f"embedding must be a list of numbers, not {show(value)}")
    limits.DIMENSIONS.check(len(array), "embedding")
    array = array.astype(float)
    if not 0 < (largest := np.abs(array).max()) < np.inf:
        raise InputError("embedding must be finite, and not all 0")
    array /= largest
    unit: Singles = (array / np.sqrt((array * array).sum())).astype(np.float32)
    return unit


def place(given: Any, index: int) -> str:
    """What to call an article in a report: where it came from, or its place in the list."""
    given = given if isinstance(given, Mapping) else {}
    origin = given.get("origin")
    where = origin[:500] if isinstance(origin, str) and origin else f"article {index + 1}"
    names = (f" ({key} {show(given[key])})" for key in ("id", "url") if _filled(given.get(key)))
    return (where + next(names, "")).encode(errors="replace").decode()


def _filled(value: object) -> bool:
    return isinstance(value, (str, int)) and value != ""


def checked(given: Any, at: float | None) -> Incoming:
    """One article. A bad link, date, source or section is left out, and anything else refused."""
    if not isinstance(given, Mapping):
        raise InputError(f"an article must be a mapping with a title, not {show(given)}")
    title = _text("title", given.get("title"), limits.TITLE_LENGTH)
    if not title:
        raise InputError("it has no title")
    notes: list[str] = []

    def optional(read: Callable[..., T], *arguments: object) -> T | None:
        try:
            return read(*arguments)
        except InputError as error:
            notes.append(str(error))
            return None

    url = optional(link, given.get("url"))
    source = optional(label, "source", given.get("source")) or host(url)
    time = optional(_published, given.get("published"))
    id = given.get("id")
    if id is None or (isinstance(id, str) and not id):
        id = digest(f"{title}\n{url or (source, time)}", 6).hex()
    if time is not None and at is not None and time > at:
        if time > at + _SLACK:
            notes.append(f"published is in the future: {show(given['published'])}")
        time = None if time > at + _SLACK else at
    text = _text("text", given.get("text"), limits.TEXT_LENGTH)
    section = optional(label, "section", given.get("section"))
    article = Article(given_id(id), title, text, source, url, section, time)
    return Incoming(article, _embedding(given.get("embedding")), notes)
