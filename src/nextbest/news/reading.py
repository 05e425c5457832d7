"""Articles from users' files, as the mappings that `FrontPage.add` takes."""

import io
import tempfile
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from nextbest.core.choice import Report
from nextbest.core.errors import InputError, listing, show
from nextbest.core.files import as_path, replacing
from nextbest.core.limits import FILE_BYTES
from nextbest.core.values import fold
from nextbest.news.feeds import read_feed
from nextbest.news.limits import ARTICLES
from nextbest.news.results import Problem

if TYPE_CHECKING:
    from nextbest.tables import Table

Articles = list[dict[str, Any]]

# Each field, and the columns or keys that may hold it.
FIELDS = {
    "title": ("title", "headline"),
    "id": ("id", "article id", "guid"),
    "text": ("text", "description", "summary", "body", "content"),
    "source": ("source", "publisher", "outlet"),
    "url": ("url", "link"),
    "section": ("section", "category", "topic"),
    "published": ("published", "published at", "pubdate", "date", "timestamp"),
    "embedding": ("embedding",),
}
_FEEDS = (".xml", ".rss", ".atom", ".rdf")
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".arff")


class Reading(Report, frozen=True, kw_only=True):
    """What some files held. An article's `origin` names its file and line."""

    articles: Articles
    problems: list[Problem]


def read_articles(*sources: Any) -> Reading:
    """Read tables, JSON Lines, RSS or Atom files, folders of them, or frames.

    A file that cannot be read is a problem in the report, and the others are kept.
    """
    from nextbest.tables import extension

    reading = Reading(articles=[], problems=[])
    for source in sources:
        if not isinstance(source, (str, PathLike)):
            reading.articles.extend(_from_table(source))
            continue
        files: list[Any] = [source]
        with suppress(OSError):
            known = (*_FEEDS, *_JSON, *_TABLES)
            listed = sorted(as_path(source).iterdir())
            files = [each for each in listed if extension(each) in known and each.name[0] != "."]
        if not files:
            reading.problems.append(
                Problem(name=str(source), reason="it holds no files of articles")
            )
        for file in files:
            _read_into(reading, str(as_path(file)), str(file))
    return reading


def read_upload(data: bytes, name: str) -> Reading:
    """Read the bytes of one file. `name` gives its kind and goes in reports; it is not opened."""
    from nextbest.tables import extension

    if not isinstance(data, bytes) or not isinstance(name, str):
        raise InputError("an upload is bytes, with its file name as text")
    FILE_BYTES.check(len(data), name)
    kind, reading = extension(name), Reading(articles=[], problems=[])
    kind = (kind if kind in (*_FEEDS, *_JSON, *_TABLES) else "") + ".gz" * name.lower().endswith(
        ".gz"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"upload{kind}"
        with replacing(path) as file:
            file.write(data)
        _read_into(reading, str(path), name)
    return reading


def _read_into(reading: Reading, path: str, name: str) -> None:
    from nextbest.tables import extension
    from nextbest.tables.text import read_unpacked

    kind, name = extension(path), name.encode(errors="replace").decode()
    try:
        if kind in _JSON:
            articles = _from_json(path, name, reading.problems)
        elif kind.partition("#")[0] not in _TABLES and (
            (data := read_unpacked(path)).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"<"
            or kind in _FEEDS
        ):
            articles, flaw = read_feed(data, name)
            reading.problems.extend([Problem(name=name, reason=flaw)] if flaw else [])
        else:
            articles = _from_table(path)
            for article in articles:
                article["origin"] = article["origin"].replace(path, name)
        ARTICLES.check(len(reading.articles) + len(articles))
    except InputError as error:
        reason = str(error).replace(path, name)
        for start, other in ((f"{name}, ", ""), (f"{name}: ", ""), (f"{name} ", "it ")):
            reason = other + reason.removeprefix(start) if reason.startswith(start) else reason
        reading.problems.append(Problem(name=name, reason=reason))
    else:
        reading.articles.extend(articles)


def _from_table(source: Any) -> Articles:
    from nextbest.tables import read_table

    table = read_table(source, expect=[each for names in FIELDS.values() for each in names])
    ARTICLES.check(len(table), table.source)
    if table.find(*FIELDS["title"]) is None:
        raise InputError(f"{table.source} has no 'title' column, only {listing(table.columns)}")
    columns: dict[str, list[Any]] = {"origin": list(map(table.where, range(len(table))))}
    for field, spellings in FIELDS.items():
        if title := table.find(*spellings):
            read = {"published": _times, "embedding": _embeddings}.get(field, type(table).texts)
            columns[field] = read(table, title)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _embeddings(table: "Table", title: str) -> list[Any]:
    cells = table.frame[title].to_list()
    for at, cell in enumerate(cells):
        if isinstance(cell, str):
            with suppress(msgspec.DecodeError):
                cells[at] = msgspec.json.decode(cell, type=list[float])
    return cells


def _times(table: "Table", title: str) -> list[Any]:
    """Seconds where a cell is a date, and otherwise the cell, for `add` to read or to report."""
    from nextbest.tables.times import read_times

    cells: list[Any] = table.texts(title)
    column = table.frame[title]
    if column.dtype.is_temporal():
        readable = column.is_not_null().to_numpy()
    else:
        readable = ~np.isnan(read_times(column.cast(str))[0])
    if readable.any():
        times = table.take(readable).times(title).tolist()
        for row, time in zip(np.flatnonzero(readable).tolist(), times, strict=True):
            cells[row] = time
    return [_epoch(cell) if isinstance(cell, str) else cell for cell in cells]


def _epoch(cell: Any) -> Any:
    """Seconds from seconds or milliseconds since 1970. A small number is a day's, so stays text."""
    with suppress(TypeError, ValueError, OverflowError):
        number = float(cell)
        return str(cell) if number < 1e8 else number / 1000 if number > 1e11 else number
    return cell


def _from_json(path: str, name: str, problems: list[Problem]) -> Articles:
    import polars as pl

    from nextbest.tables import Table, read_text

    text, rows = read_text(path), []
    if not text.strip():
        raise InputError(f"{name} is empty")
    try:
        whole = msgspec.json.decode(text)
        whole = whole.get("articles", [whole]) if isinstance(whole, dict) else whole
        entries = whole if isinstance(whole, list) else [whole]
        rows = [(f"{name}, entry {at}", row) for at, row in enumerate(entries, start=1)]
    except (msgspec.DecodeError, RecursionError) as error:
        if text.lstrip()[0] == "[" or text.lstrip()[1:2] in ("\r", "\n"):
            raise InputError(f"{name} is not valid JSON ({error})") from error
        for at, line in enumerate(io.StringIO(text, newline=None), start=1):
            ARTICLES.check(len(rows) + len(problems), name)
            try:
                rows += [(f"{name}, line {at}", msgspec.json.decode(line))] if line.strip() else []
            except (msgspec.DecodeError, RecursionError) as flaw:
                problems.append(Problem(name=f"{name}, line {at}", reason=str(flaw)))
    articles = []
    for origin, row in rows:
        if isinstance(row, dict):
            articles.append(_renamed(row) | {"origin": origin})
        else:
            problems.append(Problem(name=origin, reason=f"{show(row)} is not a JSON object"))
    # Dates that are written as text are read as those of a table are.
    dated = [article for article in articles if isinstance(article["published"], str)]
    if dated:
        cells = pl.Series([article["published"] for article in dated])
        lines = np.array([int(article["origin"].rpartition(" ")[2]) for article in dated])
        table = Table.build(["published"], [cells], name, "entry", lines, typed=False)
        for article, time in zip(dated, _times(table, "published"), strict=True):
            article["published"] = time
    return articles


def _renamed(row: dict[str, Any]) -> dict[str, Any]:
    keys = {fold(key).replace("_", "").replace(" ", ""): value for key, value in row.items()}
    article = {}
    for field, spellings in FIELDS.items():
        found = (keys.get(spelling.replace(" ", "")) for spelling in spellings)
        article[field] = next((value for value in found if value is not None), None)
    if isinstance(article["source"], dict):
        article["source"] = article["source"].get("name")
    return article | {"published": _epoch(article["published"])}
