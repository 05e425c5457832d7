"""One way in for every log of a bandit's choices."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np

from nextbest.bandits.batches import Logged, row_number
from nextbest.bandits.frames import read_items
from nextbest.bandits.packing import candidates
from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, listing, show
from nextbest.core.files import as_path
from nextbest.offline import records, vowpal, vowpal_json
from nextbest.offline.fields import Fields
from nextbest.offline.formats import FORMATS, detect_format
from nextbest.offline.partitions import partitions
from nextbest.offline.records import Menu
from nextbest.offline.table_events import TableReader
from nextbest.runner import Runner
from nextbest.tables import Source, Table, read_batches, read_table

_READ_WHOLE = 2**22  # A file this small may have been typed or saved from a spreadsheet.


def _make_menu(items: Any, fields: Fields) -> Menu:
    """Return the candidates as given, or from a table with a row for each."""
    if not isinstance(items, (str, PathLike)) and not hasattr(items, "columns"):
        return Menu(items)
    table = read_table(items, expect=fields.action)
    name_column = table.column(*fields.action, "id", "name")
    return Menu(*read_items(table, name_column, set(map(table.find, fields.ignore))))


class Log:
    """A log that is read a batch at a time, as often as needed.

    Args:
        source: A file, a folder of Parquet or JSON Lines files, a frame, or a list of rows.
        format: One of `FORMATS`. By default the file's name and first lines decide.
        items: The candidates, where the log does not list them: names, a mapping of features, or a
            table with a row for each. By default, all actions in the log.
        action, reward, probability: The names of these columns, if they are unusual.
        timestamp: The name of the column with the time of each ask, if it is unusual.
        ignore: Columns that are no features, such as those only known after the choice.
    """

    def __init__(
        self,
        source: Source,
        *,
        format: str | None = None,
        items: Any = None,
        action: str | None = None,
        reward: str | None = None,
        probability: str | None = None,
        timestamp: str | None = None,
        ignore: Sequence[str] = (),
    ) -> None:
        self._source, self._ignored = source, [ignore] if isinstance(ignore, str) else list(ignore)
        folder = isinstance(source, (str, PathLike)) and source != "" and as_path(source).is_dir()
        self._partitions = partitions(as_path(source)) if folder else []
        if self._partitions:
            format = format or detect_format(self._partitions[0].path)
        known = {each: each for each in FORMATS}
        self.format = values.pick("format", format or detect_format(source), known)
        self._fields = Fields.from_options((action, reward, probability, timestamp), self._ignored)
        self._menu = _make_menu(items, self._fields)

    @classmethod
    def of_arrays(
        cls, contexts: Any, actions: Any, rewards: Any, probabilities: Any = None, *, items: Any
    ) -> "Log":
        """A log in memory, with the arguments of `Bandit.fit`."""
        logged = Logged.of_arrays(contexts, candidates(items), actions, rewards, probabilities)
        return cls(logged)

    def parts(self) -> list["Log"]:
        """A log for each file of a folder, with the candidates so far; or else itself."""
        parts = []
        for partition in self._partitions:
            parts.append(part := copy.copy(self))
            part._partitions, part._menu = [partition], self._menu.copy()
        return parts or [self]

    def runner(self, given: Runner | None) -> Runner:
        """Where the parts are read. A log of one part stays in this process."""
        if self._partitions:
            return given or Runner()
        if given and (given.cluster or given.resume):
            raise InputError("only a folder of files can go to a cluster or be resumed")
        return Runner(workers=1)

    def get_actions(self) -> list[Name]:
        """Return the candidates of the events that list none: those given, or those read so far."""
        return list(self._menu.actions)

    def add_actions(self, names: Iterable[Name]) -> None:
        """Add the candidates that were found in one of `parts`."""
        for name in names:
            self._menu.place(name)

    def _get_name(self) -> str:
        return str(self._source) if isinstance(self._source, (str, PathLike)) else "the log"

    def make_empty_error(self) -> InputError:
        """Return the error for a log without events."""
        return InputError(f"{self._get_name()} has no events with a reward")

    def require_probabilities(self, logged: Logged) -> None:
        """Raise `InputError` if a batch of this log has no logged probabilities."""
        if not logged.has_probabilities and not isinstance(self._source, Logged):
            raise InputError(
                f"{self._get_name()} has no probability column, without which it can train a "
                f"bandit but not evaluate one: name it with --probability, or call it one of "
                f"{listing(self._fields.probability[:4])}"
            )

    def __iter__(self) -> Iterator[Logged]:
        """Yield the rows as `batches` does, and raise `InputError` if there are none."""
        empty = True
        for logged in self.batches():
            empty = False
            yield logged
        if empty:
            raise self.make_empty_error()

    def batches(self) -> Iterator[Logged]:
        """Yield the rows in file order, revisions included. `survey` puts them in ask order.

        Where the log does not list candidates, they are complete from the second reading on.
        """
        if isinstance(self._source, Logged):
            return iter([self._source] if len(self._source) else [])
        if not self._partitions:
            batches = self._read_source(self._source, self._tables)
        else:
            batches = chain.from_iterable(
                self._read_source(each.path, each.tables) for each in self._partitions
            )
        return (
            map(self._require_timestamps, batches) if self._fields.has_named_timestamp else batches
        )

    def _require_timestamps(self, logged: Logged) -> Logged:
        is_unknown = np.ones(1, bool) if logged.timestamps is None else np.isnan(logged.timestamps)
        if is_unknown.any():
            raise InputError(
                f"{logged.where(int(is_unknown.argmax()))}: {show(self._fields.timestamp[0])} must "
                "be a number or an unambiguous time, such as 2027-01-31 09:30:00"
            )
        return logged

    def _read_source(
        self, source: Source, read_tables: Callable[[], Iterable[Table]]
    ) -> Iterator[Logged]:
        menu = self._menu
        if self.format == "table":
            reader = TableReader(self._fields, self._ignored, menu)
            return chain.from_iterable(map(reader.read_events, read_tables()))
        if self.format in ("cb", "cb-adf"):
            return vowpal.read(source, self.format == "cb-adf", menu)
        in_memory = isinstance(source, (list, tuple))
        rows, where = (enumerate(source), row_number) if in_memory else records.json_lines(source)
        if self.format == "dsjson":
            return vowpal_json.read_events(rows, where, menu)
        read_event = records.plain_events(self._fields, menu)
        return records.batches(rows, where, read_event, menu, menu.schema)

    def _tables(self) -> Iterable[Table]:
        source, fields = self._source, self._fields
        expect = [*fields.action, *fields.reward, *fields.probability]
        path = as_path(source) if isinstance(source, (str, PathLike)) else None
        large = path is not None and path.is_file() and path.stat().st_size > _READ_WHOLE
        return read_batches(source, expect=expect) if large else [read_table(source, expect=expect)]


def as_log(source: Any) -> Log:
    """A `Log`, from one or from its source."""
    return source if isinstance(source, Log) else Log(source)
