"""Articles from a saved RSS or Atom feed. Nothing is fetched."""

import io
import re
from calendar import timegm
from html.parser import HTMLParser
from typing import Any

from nextbest.core.errors import InputError
from nextbest.news.articles import digest
from nextbest.news.limits import FEED_BYTES, TEXT_LENGTH

_ENTRY_END = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>")
_INLINE = {"a", "abbr", "b", "em", "i", "span", "strong", "sub", "sup", "u"}


class _Text(HTMLParser):
    """The text that a browser would show."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.feed(markup.replace("<![", "&lt;!["))  # The parser raises on an unknown section.
        self.close()

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        self.parts.append("" if tag in _INLINE else " ")


def _plain(detail: Any) -> str:
    text = detail.get("value", "")[: 20 * TEXT_LENGTH] if detail else ""
    if text and "html" in detail.get("type", ""):
        text = "".join(_Text(text).parts)
    return " ".join(text.split())


def _article(entry: Any, publisher: str) -> dict[str, Any]:
    # As a plain mapping, since feedparser warns when one kind of date stands in for another.
    fields = dict(entry)
    when = fields.get("published_parsed") or fields.get("updated_parsed")
    links = (each.get("href") for each in entry.get("links", ()) if each["rel"] == "alternate")
    permalink = entry.get("link") if entry.get("link", "").startswith("http") else None
    return {
        # An entry's id is unique only within its feed.
        "id": digest(f"{publisher}\n{entry['id']}", 6).hex() if entry.get("id") else None,
        "title": _plain(entry.get("title_detail")),
        "text": _plain(entry.get("summary_detail") or next(iter(entry.get("content", ())), None)),
        "source": entry.get("source", {}).get("title") or publisher,
        "url": next(links, permalink),
        "section": next((tag.get("label") or tag["term"] for tag in entry.get("tags", ())), None),
        "published": timegm(when) if when else fields.get("published"),
    }


def read_feed(data: bytes, name: str) -> tuple[list[dict[str, Any]], str | None]:
    """A feed's whole entries, and what is wrong with it if anything."""
    import feedparser

    FEED_BYTES.check(len(data), name)
    try:
        # A stream, since feedparser would try text as an address, and even bytes as a path.
        feed = feedparser.parse(io.BytesIO(data.lstrip()), resolve_relative_uris=False)
    except (ValueError, LookupError, OverflowError, AssertionError, RecursionError) as error:
        raise InputError(f"{name} is a broken feed ({error})") from error
    if not feed.get("version") and not feed.entries:
        raise InputError(f"{name} is not an RSS or Atom feed")
    entries, problem, flaw = feed.entries, None, feed.get("bozo_exception")
    if flaw and not isinstance(flaw, feedparser.ThingsNobodyCaresAboutButMe):
        entries = entries[: len(_ENTRY_END.findall(data.replace(b"\0", b"")))]
        cause = str(flaw).replace("<unknown>:", "at ")
        problem = f"the feed is broken ({cause}); whole entries kept: {len(entries):,}"
    publisher = _plain(feed.feed.get("title_detail"))
    return [
        _article(entry, publisher) | {"origin": f"{name}, entry {number}"}
        for number, entry in enumerate(entries, start=1)
    ], problem
