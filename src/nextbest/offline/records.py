"""Logs whose events are mappings: JSON Lines, and rows in memory."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count, groupby
from operator import attrgetter, eq
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextbest.bandits.batches import Batch, Logged, Where, naming
from nextbest.bandits.feature_schema import FeatureSchema
from nextbest.bandits.limits import REQUEST_BYTES, SLATE_SIZE
from nextbest.bandits.packing import UNPACKABLE, candidates, encode, pack
from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.files import PathLike
from nextbest.offline.fields import Fields, is_time_label, parse_timestamps
from nextbest.offline.revisions import NO_REVISION, parse_revision
from nextbest.tables import read_text, stream_lines
from nextbest.tables.table import title_key

_BATCH = 4_096
_MAX_REQUEST_BYTES = REQUEST_BYTES.most
_KEPT = 256  # Lists of candidates, or of keys, that are remembered.
_undecoded = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
Records = Iterable[tuple[int, Any]]


class Event(msgspec.Struct, gc=False):
    """One row of a log. An empty menu stands for the log's `Menu`, and a floor of 0 is unknown."""

    context: bytes
    menu: bytes
    pick: int
    probability: float | None
    reward: float
    floor: float = 0.0
    kept: float = 1.0
    timestamp: Any = None
    id: Any = None
    """set in the library's own logs, where the rows of a slate share it"""
    revision: tuple[int, int, int] | None = None


class Offer(NamedTuple):
    """An event's candidates, checked and packed, and the place of each name as text."""

    packed: bytes
    places: dict[str, int]

    @classmethod
    def of(cls, actions: Any) -> "Offer":
        """From what `candidates` returned."""
        return cls(pack(None, actions).packed_menu, dict(zip(map(str, actions), count())))

    def encode_context(self, context: Any) -> bytes:
        """Pack a context for these candidates. It is validated later, with its batch."""
        try:
            packed = encode(context)
        except UNPACKABLE:
            packed = pack(context, [0]).packed_context
        if len(packed) + len(self.packed) > _MAX_REQUEST_BYTES:
            REQUEST_BYTES.check(len(packed) + len(self.packed))
        return packed


Reader = Callable[[Any], Offer | None]


_UNLISTED = Offer(b"", {})


def remembering(read: Reader) -> Reader:
    """`read`, which also takes JSON. Events mostly repeat that, so it is read only once."""
    from_json = lru_cache(_KEPT)(lambda text: read(parse(text)))
    return lambda value: from_json(value) if type(value) is bytes else read(value)


class Menu:
    """The candidates of a log that does not list them: those given, or all seen so far."""

    def __init__(self, items: Any = None, schema: FeatureSchema | None = None) -> None:
        self._fixed = items is not None
        self.actions = candidates(items) if self._fixed else []
        self.schema = schema
        self._places = {str(name): at for at, name in enumerate(self.actions)}
        self._folded = {values.fold(name): at for name, at in self._places.items()}

    def copy(self) -> "Menu":
        """One that grows apart from this."""
        return self if self._fixed else copy.deepcopy(self)

    def place(self, name: Name) -> int:
        """The place of a logged action in any case or spacing, or -1 if it is not a given item."""
        if (text := str(name)) not in self._places:
            folded = values.fold(text)
            if not self._fixed and folded not in self._folded:
                self._folded[folded] = len(self.actions)
                self.actions.append(name)
            self._places[text] = self._folded.get(folded, -1)
        return self._places[text]

    def request(self, context: Any, listed: Offer | None, action: Any) -> tuple[bytes, bytes, int]:
        """An event's packed context and menu, and its action's index in `listed` or else these."""
        name = values.name("action", action)
        if listed:
            return listed.encode_context(context), listed.packed, listed.places.get(str(name), -1)
        return _UNLISTED.encode_context(context), b"", self.place(name)

    def add_numbered_actions(self, action_count: int) -> None:
        """Add the actions 1 to `action_count`, unless the candidates were given."""
        for name in range(len(self.actions) + 1, 0 if self._fixed else action_count + 1):
            self.place(name)

    def read_offer(self, actions: Any) -> Offer | None:
        """Return the candidates that an event lists. A name brings the given item's features."""
        known = self.actions if isinstance(self.actions, dict) else None
        return None if actions is None else Offer.of(candidates(actions, known))


def parse(text: str | bytes | msgspec.Raw) -> Any:
    """The value that JSON text stands for."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not valid JSON ({error})") from None


def _sparing(text: str | msgspec.Raw, key: str, *deeper: str) -> Any:
    """As `parse`, but the value under these keys stays JSON, in bytes."""
    try:
        fields = _undecoded(text)
    except (msgspec.DecodeError, RecursionError):
        return parse(text)
    return parse_fields(fields, key, *deeper)


def parse_fields(fields: dict[str, msgspec.Raw], key: str, *deeper: str) -> dict[str, Any]:
    """Parse the values of an object, except the one under the path of keys, which stays JSON."""
    return {
        name: parse(raw) if name != key else _sparing(raw, *deeper) if deeper else bytes(raw)
        for name, raw in fields.items()
    }


def parse_record(record: Any, *spared: str) -> Mapping[str, Any]:
    """Return a line or a row as a mapping. The value under the keys `spared` stays JSON."""
    if isinstance(record, str):
        record = _sparing(record, *spared) if f'"{spared[-1]}"' in record else parse(record)
    if not isinstance(record, (dict, Mapping)):
        raise InputError(f"expected an object with named fields, not {show(record)}")
    return record


def _is_json_array(path: PathLike) -> bool:
    """Whether a file is one array, and not lines that start with a Personalizer checkpoint."""
    lines = (line.strip() for line in stream_lines(path) if line.strip())
    first = next(lines, "")
    return first.startswith("[") and not (first.endswith("]") and next(lines, "")[:1] in ("{", "["))


def json_lines(path: PathLike) -> tuple[Records, Where]:
    """The numbered lines that are not blank, and their places. One array is read whole."""
    if _is_json_array(path):
        with naming(str(path)):
            return enumerate(parse(read_text(path)), 1), lambda at: f"{path}, entry {at}"
    lines = (each for each in enumerate(stream_lines(path), 1) if not each[1].isspace())
    return lines, lambda at: f"{path}, line {at}"


class _Layout(NamedTuple):
    """The keys under which a record holds each field, or None, and the keys of its features."""

    action: Any
    reward: Any
    probability: Any
    floor: Any
    timestamp: Any
    min_timestamp: float
    time_keys: list[Any]
    """the features that are kept only where `is_time_label` holds"""
    features: list[Any]


def _layout(fields: Fields, keys: tuple[Any, ...]) -> _Layout:
    """Keys match as a table's columns do."""
    loose = {title_key(key): key for key in reversed(keys)}

    def find(*spellings: str) -> Any:
        found = (each if each in keys else loose.get(title_key(each)) for each in spellings)
        return next((key for key in found if key is not None), None)

    action, reward, probability, timestamp = named = [find(*each) for each in fields[:4]]
    required = (True, True, fields.has_named_probability, fields.has_named_timestamp)
    for key, spellings, is_required in zip(named, fields, required, strict=False):
        if key is None and is_required:
            raise unknown("field", spellings[0], keys)
    ignored = {action, reward, probability, "actions", *map(find, fields.ignore)}
    time_keys = {*map(find, fields.timestamp)} - ignored
    ignored |= {key for key in time_keys if not fields.is_ambiguous_time(key)}
    return _Layout(
        action,
        reward,
        probability,
        floor=find("least_probability"),
        timestamp=timestamp,
        min_timestamp=fields.get_min_timestamp(timestamp),
        time_keys=[key for key in keys if key in time_keys - ignored],
        features=[key for key in keys if key not in ignored],
    )


def _get_context(record: Mapping[str, Any], keys: _Layout) -> Any:
    """Return the field "context" or, where that is absent or an ordinary feature, all features."""
    context = record.get("context")
    is_scalar = context is None or isinstance(context, (str, int, float))
    if not is_scalar or ("context" in record and "actions" in record):
        return context
    context = {key: record[key] for key in keys.features}
    for key in keys.time_keys:
        if not is_time_label(context[key]):
            del context[key]
    return context


def plain_events(fields: Fields, menu: Menu) -> Callable[[Any], Event]:
    """Makes events from action, reward, probability, and `context` or else all other fields."""
    layout = lru_cache(_KEPT)(partial(_layout, fields))
    return partial(_plain_event, layout, menu, remembering(menu.read_offer))


def _plain_event(layout: Callable[[Any], _Layout], menu: Menu, offer: Reader, record: Any) -> Event:
    record = parse_record(record, "actions")
    keys = layout(tuple(record))
    context, timestamp = _get_context(record, keys), record.get(keys.timestamp)
    if type(timestamp) in (int, float):
        timestamp = float(timestamp) if keys.min_timestamp <= timestamp < 1e300 else None
    event = Event(
        *menu.request(context, offer(record.get("actions")), record[keys.action]),
        None,
        values.number("reward", record[keys.reward]),
        timestamp=timestamp,
    )
    if keys.probability is not None:
        event.probability = values.number("probability", record[keys.probability])
    if keys.floor is not None:
        event.floor, event.id = least_probability(record[keys.floor]), record.get("id")
    if (key := record.get("ask_key")) is not None:
        event.revision = parse_revision(record.get("ask_status"), key)
    return event


def least_probability(value: Any) -> float:
    """An event's floor."""
    return values.number("least_probability", value, 0, 1) if value else 0.0


def batches(
    records: Records,
    where: Where,
    convert: Callable[[Any], Event | None],
    menu: Menu,
    schema: FeatureSchema | None,
) -> Iterator[Logged]:
    """Checked batches from numbered records. `where` gives the place that a number stands for."""
    numbers, events = list[int](), list[Event]()
    has_probabilities = None
    for number, record in records:
        try:
            if (event := convert(record)) is None:
                continue
            if has_probabilities is not (event.probability is not None):
                if has_probabilities is not None:
                    raise InputError("either every event or none must have a probability")
                has_probabilities = event.probability is not None
        except InputError:
            with naming(where(number)):
                raise
        numbers.append(number)
        events.append(event)
        if len(events) == _BATCH:
            yield _logged(events, numbers, where, menu, schema)
            numbers, events = [], []
    if events:
        yield _logged(events, numbers, where, menu, schema)


def _find_max_slate_size(events: list[Event]) -> int:
    """Return the most consecutive rows with one id and distinct actions."""
    ids = [event.id for event in events if event.id is not None]
    if not any(map(eq, ids, ids[1:])):
        return 1
    groups = (list(group) for id, group in groupby(events, attrgetter("id")) if id is not None)
    sizes = (len(group) for group in groups if len({each.pick for each in group}) == len(group))
    return min(max(sizes, default=1), SLATE_SIZE.most)


def _logged(
    events: list[Event], numbers: list[int], where: Where, menu: Menu, schema: FeatureSchema | None
) -> Logged:
    picks, probabilities, rewards, floors, kept = (
        np.array([*map(attrgetter(field), events)])
        for field in ("pick", "probability", "reward", "floor", "kept")
    )
    contexts = [event.context for event in events]
    menus = [event.menu for event in events]
    if not all(menus):
        usual_menu = pack(None, menu.actions).packed_menu
        menus = [each or usual_menu for each in menus]
    logged = Logged.build(
        replace(Batch.join(contexts, menus), schema=schema),
        picks,
        None if events[0].probability is None else probabilities,
        rewards,
        lambda row: where(numbers[row]),
        floors,
        check_contexts=True,
    )
    revisions = [event.revision for event in events]
    return replace(
        logged,
        kept=kept,
        timestamps=parse_timestamps([event.timestamp for event in events]),
        revisions=np.array([each or NO_REVISION for each in revisions]) if any(revisions) else None,
        max_slate_size=_find_max_slate_size(events),
    )
