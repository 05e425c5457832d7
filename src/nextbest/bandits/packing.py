"""Copy a caller's context and candidates into bytes, and say what is wrong with bad ones."""

import re
from collections.abc import Mapping, Sized
from datetime import datetime, timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec
import numpy as np

from nextbest.bandits.hashing import menu_keys
from nextbest.bandits.limits import CANDIDATES, FEATURES, NESTING, REQUEST_BYTES
from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Ints
from nextbest.core.limits import NAME_LENGTH

if TYPE_CHECKING:
    from nextbest.bandits.feature_schema import FeatureSchema


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufUO":
        return value.astype(float).tolist() if value.dtype.kind == "f" else value.tolist()
    if isinstance(value, np.datetime64):
        return (value if value.dtype == "M8[D]" else value.astype("M8[us]")).item()
    if isinstance(value, datetime):  # A pandas timestamp, or its missing value.
        if value != value:
            return None
        return msgspec.to_builtins(datetime.combine(value.date(), value.timetz()))
    if isinstance(value, timedelta):  # A pandas duration.
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Real):
        return float(value)
    if hasattr(value, "items"):  # Any mapping, or a pandas row.
        return dict(value.items())
    if hasattr(value, "tolist") and not isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_plain, decimal_format="number")
encode, encode_into = _ENCODER.encode, _ENCODER.encode_into
decode = msgspec.msgpack.Decoder().decode
UNPACKABLE = (TypeError, ValueError, OverflowError, RecursionError)
NOTHING = encode(None)
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


def _count_features(field: str, value: Any, depth: int = 0) -> int:
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufUO":
        value = _plain(value)
    if hasattr(value, "items"):
        parts = [(values.name(f"a key of {field}", key), each) for key, each in value.items()]
    elif isinstance(value, (list, tuple, set, frozenset)):
        parts = list(enumerate(value))
    else:
        if isinstance(value, Real):
            values.number(field, value)
        elif value is not None and not _is_readable(value):
            raise InputError(f"{field} must be text, a number or a mapping, not {show(value)}")
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise InputError(f"{field} is too large an integer: pass it as a float or as text")
        return 1
    NESTING.check(depth + 1, field[:80])
    return sum(_count_features(f"{field}[{show(key)}]", each, depth + 1) for key, each in parts)


def _is_readable(value: Any) -> bool:
    try:
        return len(menu_keys(encode(value), encode([0]))[0]) > 0
    except UNPACKABLE:
        return False


def refuse(context: Any, actions: Any = (0,)) -> NoReturn:
    """Raise the error for a request that could not be packed or read."""
    FEATURES.check(_count_features("context", context), "context")
    CANDIDATES.check(len(actions), "actions")
    for name in values.names("actions", actions):
        NAME_LENGTH.check(len(str(name).encode()), "actions")
        if isinstance(name, int) and abs(name) >= 2**62:
            raise InputError(f"the action {show(name)} is too large an integer: pass it as text")
        if isinstance(actions, Mapping):
            field = f"actions[{show(name)}]"
            FEATURES.check(_count_features(field, actions[name]), field)
    raise InputError(f"cannot read the features in {show(context)} and {show(actions)}")


def candidates(actions: Any, known: Mapping[Name, Any] | None = None) -> Any:
    """Candidates as a dict of features or a list of names. A name brings its `known` features."""
    if isinstance(actions, Mapping):
        return dict(actions)
    if type(actions) is list and set(map(type, actions)) <= {str, int}:
        if len(set(actions)) < len(actions):
            values.names("actions", actions)
    else:
        if isinstance(actions, Sized):
            CANDIDATES.check(len(actions), "actions")
        actions = list(values.names("actions", actions))
    if not known:
        return actions
    return {name: known[name] if name in known else find_features(known, name) for name in actions}


def find_features(known: Mapping[Name, Any], name: Name) -> Any:
    """Return the features of an item, or None. The names 7 and "7" are one item."""
    if name in known:
        return known[name]
    if isinstance(name, int):
        return known.get(str(name))
    return known.get(int(name)) if _INTEGER.fullmatch(name) else None


class Request(msgspec.Struct, frozen=True, gc=False):
    """One context and its candidates, packed."""

    packed_context: bytes
    packed_menu: bytes

    @property
    def context(self) -> Any:
        """A fresh copy of the context."""
        return decode(self.packed_context)

    @property
    def actions(self) -> dict[Name, Any]:
        """A fresh copy of each candidate's features, by name."""
        menu = decode(self.packed_menu)
        return menu if isinstance(menu, dict) else dict.fromkeys(menu)

    @property
    def keys(self) -> Ints:
        """The key of each candidate."""
        return menu_keys(NOTHING, self.packed_menu)[0]


def pack(context: Any, actions: Any, schema: "FeatureSchema | None" = None) -> Request:
    """A checked request, from what `candidates` returned, converted by `schema` if given."""
    try:
        request = Request(encode(context), encode(actions))
    except UNPACKABLE:
        refuse(context, actions)
    if schema is not None:
        packed_context = schema.convert_context(request.packed_context)
        request = Request(packed_context, schema.convert_menu(request.packed_menu))
    REQUEST_BYTES.check(len(request.packed_context) + len(request.packed_menu))
    if not len(menu_keys(request.packed_context, request.packed_menu)[0]):
        refuse(context, actions)
    return request


def repack(request: Request) -> Request:
    """A loaded request that kernels may trust."""
    return pack(request.context, candidates(decode(request.packed_menu)))
