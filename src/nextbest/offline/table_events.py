"""Events from the rows of a table: CSV, Excel, Parquet or a frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nextbest.bandits.batches import Logged, naming
from nextbest.bandits.feature_schema import merge_schemas
from nextbest.bandits.frames import Columns, read_names
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats
from nextbest.offline import records
from nextbest.offline.fields import Fields, is_time_label, parse_timestamps
from nextbest.offline.records import Event, Menu
from nextbest.offline.revisions import parse_revision
from nextbest.tables import Table
from nextbest.tables.distinct import factorized


def _get_first_value(table: Table, title: str) -> Any:
    return next(iter(table.frame[title].drop_nulls().head(1)), None)


def _find_nested_column(table: Table, name: str) -> str | None:
    """Return the title of the column `name` if it holds nested values or their JSON text."""
    if (title := table.find(name)) is None or table.frame[title].dtype.is_nested():
        return title
    first = _get_first_value(table, title)
    return title if isinstance(first, str) and first.startswith(("{", "[")) else None


def _get_values(table: Table, title: str) -> Any:
    """Return a column as a polars series or, for a pandas column of objects, as a list."""
    original = table.original_columns.get(title)
    if original is None or isinstance(original.values, pl.Series):
        return table.frame[title]
    is_missing = table.frame[title].is_null()
    pairs = zip(original.values, is_missing, strict=True)
    return [None if missing else value for value, missing in pairs]


def _read_candidates(table: Table, title: str) -> Iterable[Any]:
    """Return each row's candidates, as JSON in bytes or as Python values."""
    column = _get_values(table, title)
    if isinstance(column, list):
        return [value.encode() if isinstance(value, str) else value for value in column]
    if column.dtype in (pl.String, pl.Categorical):
        distinct, indices = factorized(column.cast(pl.String))
        texts = [*distinct.cast(pl.Binary), None]  # Equal ones are one object, hashed once.
        return map(texts.__getitem__, indices.tolist())
    if column.dtype != pl.Struct:
        return column.to_list()  # type: ignore[no-any-return]
    # A struct has a field for every item of any row, which is null where it was not offered.
    optional = {field.name for field in column.dtype.fields if field.dtype != pl.Null}
    return (
        row
        and {name: each for name, each in row.items() if each is not None or name not in optional}
        for row in column.to_list()
    )


class TableReader:
    """Reads the consecutive tables of one log."""

    def __init__(self, fields: Fields, ignored: Sequence[str], menu: Menu) -> None:
        self._fields = fields
        self._ignored = ignored
        self._menu = menu
        self._columns: Columns | None = None
        self._read_offer = records.remembering(menu.read_offer)

    def _find_time_columns(self, table: Table) -> list[str]:
        if self._fields.has_named_timestamp:
            return [table.column(*self._fields.timestamp)]
        titles = filter(None, map(table.find, self._fields.timestamp))
        return [
            title
            for title in titles
            if not self._fields.is_ambiguous_time(title)
            or not is_time_label(_get_first_value(table, title))
        ]

    def _read_timestamps(self, table: Table, title: str) -> Floats:
        timestamps = parse_timestamps(table.frame[title])
        return np.where(timestamps < self._fields.get_min_timestamp(title), np.nan, timestamps)

    def read_events(self, table: Table) -> Iterator[Logged]:
        """Yield the events of one table."""
        fields, menu = self._fields, self._menu
        action, reward = table.column(*fields.action), table.column(*fields.reward)
        find_probability = table.column if fields.has_named_probability else table.find
        probability = find_probability(*fields.probability)
        probabilities = table.numbers(probability) if probability else None
        rewards = table.numbers(reward)
        least = table.find("least_probability")
        floors = np.nan_to_num(table.numbers(least, blanks=True)) if least else None
        times = self._find_time_columns(table)
        timestamps = self._read_timestamps(table, times[0]) if times else None
        codes, names = read_names(table, action)
        actions, context = (_find_nested_column(table, name) for name in ("actions", "context"))
        if table.find("actions") and table.find("context"):
            actions, context = table.find("actions"), table.find("context")
        if self._columns is None:
            skipped = {action, reward, probability, actions, *times}
            skipped |= {*map(table.column, self._ignored), *map(table.find, fields.ignore)}
            titles = [title for title in table.columns if title not in skipped]
            self._columns = Columns([] if context else titles)
        if actions or context:
            numbers = probabilities, rewards, floors, timestamps
            yield from self._read_nested_events(table, action, context, actions, numbers)
            return
        picks = np.array([menu.place(name) for name in names])[codes]
        batch = self._columns.pack(table, menu.actions)
        batch = replace(batch, schema=merge_schemas(batch.schema, menu.schema))
        logged = Logged.build(batch, picks, probabilities, rewards, table.where, floors)
        yield replace(logged, timestamps=timestamps)

    def _read_nested_events(
        self,
        table: Table,
        action: str,
        context: str | None,
        actions: str | None,
        numbers: Sequence[Floats | None],
    ) -> Iterator[Logged]:
        """Yield the events of rows whose context or candidates are JSON text or nested values."""
        assert self._columns is not None
        schema = self._menu.schema
        if context:
            contexts = _get_values(table, context)
            contexts = contexts if isinstance(contexts, list) else contexts.to_list()
        else:
            batch = self._columns.pack(table, [0])
            schema = merge_schemas(batch.schema, schema)
            spans = batch.spans[:, :2].tolist()
            contexts = [msgspec.Raw(batch.data[start:end]) for start, end in spans]
        id_title = table.find("least_probability") and table.find("id")
        labels = id_title, table.find("ask_status"), table.find("ask_key")
        rows = zip(
            contexts,
            _read_candidates(table, actions) if actions else repeat(None),
            table.frame[action].to_list(),
            *(repeat(None) if column is None else column.tolist() for column in numbers),
            *(table.frame[title].to_list() if title else repeat(None) for title in labels),
            strict=False,
        )
        return records.batches(enumerate(rows), table.where, self._make_event, self._menu, schema)

    def _make_event(self, row: tuple[Any, ...]) -> Event:
        context, actions, name, probability, reward, floor, timestamp, id, status, key = row
        column = "context"
        try:
            context = records.parse(context) if isinstance(context, str) else context
            column = "actions"
            offer = self._read_offer(actions)
        except InputError:
            with naming(f"column {column!r}"):
                raise
        return Event(
            *self._menu.request(context, offer, name),
            probability,
            reward,
            floor=records.least_probability(floor),
            timestamp=timestamp,
            id=id,
            revision=None if key is None else parse_revision(status, key),
        )
