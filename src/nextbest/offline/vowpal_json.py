"""Events in Vowpal Wabbit's JSON and DSJSON, as Azure Personalizer logs. Costs become rewards."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import msgspec

from nextbest.bandits.batches import Logged, Where
from nextbest.bandits.feature_schema import FeatureSchema
from nextbest.bandits.limits import CANDIDATES
from nextbest.bandits.vowpal_features import get_personalizer_id, normalize_context, normalize_item
from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.offline import records
from nextbest.offline.records import Event, Menu, Offer

_SCHEMA = FeatureSchema({}, {}, is_vowpal_json=True)


class _Decision(msgspec.Struct, kw_only=True):
    """A line, with its keys in lower case. `a` ranks the actions; `p` is their probabilities."""

    c: dict[str, Any]
    a: list[int] = []
    p: list[float] = []
    pdrop: float = 0.0
    timestamp: Any = None
    _label_cost: float | None = None
    _label_probability: float | None = None
    _label_action: int | None = None
    _labelindex: int | None = None
    _skiplearn: bool = False


class _UsualDecision(_Decision, kw_only=True):
    """A labelled DSJSON line in the spelling that Vowpal Wabbit and Personalizer write."""

    c: dict[str, msgspec.Raw]
    a: list[int]
    timestamp: Any = msgspec.field(default=None, name="Timestamp")
    _label_cost: float
    _label_probability: float
    _labelindex: int = msgspec.field(name="_labelIndex")
    _label_action: int | None = msgspec.field(default=None, name="_label_Action")
    _skiplearn: bool = msgspec.field(default=False, name="_skipLearn")
    _multi: None = None  # Plain JSON has its candidates here.


_decode_usual_line = msgspec.json.Decoder(_UsualDecision).decode


def _read_candidates(value: Any) -> Offer:
    actions: dict[Name, Any] = {}
    for index, item in enumerate(msgspec.convert(value, list[dict[str, Any]])):
        name = item.get("_tag", get_personalizer_id(item))
        name = str(index if name is None else name)
        actions[f"{name}#{index}" if name in actions else name] = normalize_item(item)
    return Offer.of(actions)


def _parse_label(label: Any) -> dict[str, Any]:
    """Return the label fields of a "_label", which is an object or "action:cost:probability"."""
    if isinstance(label, dict):
        return {f"_label_{key.lower()}": value for key, value in label.items()}
    try:
        action, cost, probability = str(label).split(":")
        numbers = int(action or 0), float(cost), float(probability)
    except ValueError:
        raise InputError(f"_label must be action:cost:probability, not {show(label)}") from None
    return dict(zip(("_label_action", "_label_cost", "_label_probability"), numbers, strict=True))


def _find_inline_label(features: Mapping[str, Any]) -> dict[str, Any]:
    """Return the label fields from a "_label" on the example or on one of its actions."""
    candidates = features.get("_multi")
    candidates = records.parse(candidates) if isinstance(candidates, bytes) else candidates
    for index, item in enumerate(candidates if isinstance(candidates, list) else ()):
        if isinstance(item, dict) and "_label" in item:
            return _parse_label(item["_label"]) | {"_labelindex": index}
    label = features.get("_label")
    return {} if label in (None, "shared") else _parse_label(label)


def _read_decision(record: Mapping[str, Any]) -> _Decision:
    fields = {key.lower(): value for key, value in record.items()}
    if "_multi" in record or "_label" in record or not isinstance(record.get("c"), dict):
        # Plain JSON has its features at the top level, where "a" and "p" are ordinary names.
        fields = {key: value for key, value in fields.items() if key[:1] == "_"} | {"c": record}
    if fields.get("_label_cost") is None:
        fields |= _find_inline_label(fields["c"])
    return msgspec.convert(fields, _Decision)


def _parse_line(line: Any) -> _Decision | None:
    """Return a line's fields, or None for a checkpoint."""
    if isinstance(line, str):
        try:  # Decoding the usual spelling of DSJSON directly is twice as fast.
            decision = _decode_usual_line(line)
        except (msgspec.DecodeError, RecursionError):
            line = records.parse(line) if line.lstrip().startswith("[") else line
        else:
            decision.c = records.parse_fields(decision.c, "_multi")
            return decision
    if isinstance(line, list):
        return None
    return _read_decision(records.parse_record(line, "c", "_multi"))


def _read_event(read_offer: Callable[[Any], Any], menu: Menu, line: Any) -> Event | None:
    """Return a line's event, or None for an unlabelled one, an unmatched reward or a checkpoint."""
    try:
        if (decision := _parse_line(line)) is None:
            return None
        if "_slots" in decision.c:
            raise InputError("decisions with several slots cannot be read")
        if decision._skiplearn or decision._label_cost is None:
            return None
        context = normalize_context(decision.c)
        offer = read_offer(decision.c["_multi"]) if "_multi" in decision.c else None
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"this is not a DSJSON decision ({error})") from None
    action = decision._label_action or next(iter(decision.a), 0)
    if offer is None:
        action = values.whole("_label_Action", action, 1, CANDIDATES.most)
        menu.add_numbered_actions(max(action, len(decision.a)))
        packed_context, packed_menu, pick = menu.request(context, None, action)
        size = len(menu.actions)
    else:
        packed_context, packed_menu = offer.encode_context(context), offer.packed
        size = len(offer.places)
        pick = action - 1 if decision._labelindex is None else decision._labelindex
    return Event(
        packed_context,
        packed_menu,
        pick if 0 <= pick < size else -1,
        values.number("_label_probability", decision._label_probability, 0, 1),
        0 - decision._label_cost,
        floor=max(min(decision.p), 0.0) if len(decision.p) == size else 0.0,
        kept=1 - values.number("pdrop", decision.pdrop, 0, 1 - 1e-9),
        timestamp=decision.timestamp,
    )


def read_events(lines: records.Records, where: Where, menu: Menu) -> Iterator[Logged]:
    """Yield the labelled events of numbered lines, in batches."""
    read_event = partial(_read_event, records.remembering(_read_candidates), menu)
    return records.batches(lines, where, read_event, menu, _SCHEMA)
