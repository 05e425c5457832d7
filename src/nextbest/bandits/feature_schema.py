"""The decisions that a reader made about ambiguous values, applied again to every later request.

A CSV cell does not say whether 10115 is a quantity or a category. The reader infers a type for each
column, the bandit saves it, and requests are converted to it, so "10115" and 10115 are one feature.
"""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from nextbest.bandits import vowpal_features
from nextbest.bandits.hashing import (
    BAD,
    hash_context,
    is_described,
    read_entry,
    read_menu_header,
    read_text_span,
    skip_value,
)
from nextbest.bandits.inner import Direct, inner_kernel
from nextbest.bandits.limits import FEATURES
from nextbest.bandits.packing import decode, encode
from nextbest.core.errors import InputError
from nextbest.core.kernels import Ints, bare_kernel
from nextbest.core.limits import NAME_LENGTH
from nextbest.core.values import MISSING_MARKERS, MISSING_NUMBER_MARKERS

# An integer is the width of a numeric code such as a postcode, which is text padded with zeros.
CodeWidth = Annotated[int, msgspec.Meta(ge=1, le=NAME_LENGTH.most)]
FeatureType = Literal["number", "boolean", "text", "timestamp"] | CodeWidth
FeatureTypes = Annotated[dict[str, FeatureType], msgspec.Meta(max_length=FEATURES.most)]

TIMESTAMP = re.compile(r"^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.(\d{1,6})0*)?$")
BOOLEANS = {"true": True, "false": False}
_NUMERIC_TYPES = ("number", "boolean")
_MARKER_FIRST_BYTES = tuple(ord(marker[0]) for marker in MISSING_MARKERS if marker)
_NUMERIC, _ALWAYS = 2**62, 2**61  # No text is this long, so any text is converted.
_UNREADABLE = (msgspec.DecodeError, RecursionError, TypeError, ValueError, OverflowError)


def convert_value(value: Any, feature_type: FeatureType) -> Any:
    """Return `value` as `feature_type`, None if it marks a missing value, or else unchanged."""
    if isinstance(value, str):
        text = value.strip()
        if text in MISSING_MARKERS:
            return None
        if feature_type == "text":
            return value
        if feature_type == "timestamp":
            return _normalize_timestamp(text)
        if isinstance(feature_type, int):
            return text.zfill(feature_type) if text.isdigit() else value
        return None if text.lower() in MISSING_NUMBER_MARKERS else _parse_number(text)
    is_number = isinstance(value, (int, float)) and math.isfinite(value)
    if feature_type in _NUMERIC_TYPES or not is_number:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return convert_value(str(int(value) if value == int(value) else value), feature_type)


def _parse_number(text: str) -> float | str:
    try:
        number = float(text)
    except ValueError:
        return BOOLEANS.get(text.lower(), text)
    return number if math.isfinite(number) else text


def _normalize_timestamp(text: str) -> str:
    """Return a timestamp as the text that a naive `datetime` is encoded to."""
    if not (match := TIMESTAMP.match(text)):
        return text
    day, clock, fraction = match.groups("0")
    return f"{day}T{clock}" + (f".{fraction:0<6}" if int(fraction) else "")


@inner_kernel
def _check_features(data: bytes, offset: int, rules: Ints) -> int:
    """Return the offset after packed features, or BAD if any of them may need conversion.

    `rules` has shape (2, n): the sorted keys of the names, and for each the minimum length of its
    text, or `_NUMERIC` or `_ALWAYS`.
    """
    if not is_described(data, offset):
        return skip_value(data, offset)
    offset, size = read_menu_header(data, offset)
    for _ in range(size):
        key, start, offset = read_entry(data, offset)
        if key == 0 or offset == BAD:
            return BAD
        low, high = 0, rules.shape[1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rules[0, middle] < key else (low, middle)
        if rules[0, low] != key:
            continue
        is_number, start, length = read_text_span(data, start)
        if is_number:
            if rules[1, low] != _NUMERIC:
                return BAD
        elif length >= 0 and (length < rules[1, low] or data[start] in _MARKER_FIRST_BYTES):
            return BAD
    return offset


@bare_kernel
def _needs_conversion(data: bytes, is_menu: bool, rules: Ints) -> bool:
    if not is_menu:
        return _check_features(data, 0, rules) == BAD
    if not is_described(data, 0):
        return False
    offset, size = read_menu_header(data, 0)
    for _ in range(size):
        offset = skip_value(data, offset)
        if offset != BAD:
            offset = _check_features(data, offset, rules)
        if offset == BAD:
            return True
    return False


_NEEDS_CONVERSION = Direct(_needs_conversion)


def _make_rules(types: dict[str, FeatureType]) -> Ints:
    by_type = {"number": _NUMERIC, "boolean": _NUMERIC, "timestamp": _ALWAYS, "text": 1}
    rules = sorted(
        (int(hash_context(encode({name: 0}))[0]), by_type[each] if isinstance(each, str) else each)
        for name, each in types.items()
    )
    return np.array(rules, np.int64).T.copy()


class _Converter:
    """Converts packed contexts or menus. A kernel first skips those that need no change."""

    def __init__(
        self,
        types: dict[str, FeatureType],
        *,
        is_menu: bool,
        normalize: Callable[[Any], Any] | None,
        reserved_key: re.Pattern[bytes],
    ) -> None:
        self._types = types
        self._rules = _make_rules(types) if types else None
        self._is_menu = is_menu
        self._normalize = normalize
        self._find_reserved_key = reserved_key.search if normalize else None

    def convert(self, packed: bytes) -> bytes:
        """Return `packed` converted, or itself if it needs no conversion or cannot be decoded."""
        if (
            self._rules is not None and _NEEDS_CONVERSION.call(packed, self._is_menu, self._rules)
        ) or (self._find_reserved_key and self._find_reserved_key(packed)):
            return self._rewrite(packed)
        return packed

    def _rewrite(self, packed: bytes) -> bytes:
        try:
            value = decode(packed)
            if not self._is_menu:
                value = self._convert_features(value)
            elif isinstance(value, dict):
                value = {name: self._convert_features(item) for name, item in value.items()}
            return encode(value)
        except _UNREADABLE:
            return packed

    def _convert_features(self, features: Any) -> Any:
        if self._normalize:
            features = self._normalize(features)
        if isinstance(features, dict):
            for name, value in features.items():
                if feature_type := self._types.get(str(name)):
                    features[name] = convert_value(value, feature_type)
        return features


class FeatureSchema:
    """An immutable description of how the training data's features were read.

    Args:
        context_types: The inferred type of each top-level context feature.
        item_types: The inferred type of each top-level item feature.
        is_vowpal_json: Whether features follow the conventions in `vowpal_features`.
    """

    def __init__(
        self,
        context_types: dict[str, FeatureType],
        item_types: dict[str, FeatureType],
        is_vowpal_json: bool = False,
    ) -> None:
        self.context_types = context_types
        self.item_types = item_types
        self.is_vowpal_json = is_vowpal_json
        self.convert_context = _Converter(
            context_types,
            is_menu=False,
            normalize=vowpal_features.normalize_context if is_vowpal_json else None,
            reserved_key=vowpal_features.RESERVED_CONTEXT_KEY,
        ).convert
        self._menu_converter = _Converter(
            item_types,
            is_menu=True,
            normalize=vowpal_features.normalize_item if is_vowpal_json else None,
            reserved_key=vowpal_features.RESERVED_ITEM_KEY,
        )
        self._last_menu = (b"", b"")
        self.converts_menus = bool(item_types) or is_vowpal_json

    def _get_arguments(self) -> tuple[Any, ...]:
        return self.context_types, self.item_types, self.is_vowpal_json

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return FeatureSchema, self._get_arguments()

    def convert_menu(self, menu: bytes) -> bytes:
        """Return packed candidates with their features converted."""
        original, converted = self._last_menu
        if menu != original:
            converted = self._menu_converter.convert(menu)
            self._last_menu = menu, converted
        return converted

    def includes(self, other: "FeatureSchema") -> bool:
        """Whether a request converted by this schema needs no conversion by `other`."""
        return (
            other.context_types.items() <= self.context_types.items()
            and other.item_types.items() <= self.item_types.items()
            and other.is_vowpal_json <= self.is_vowpal_json
        )

    def to_array(self) -> np.ndarray:
        """Return the schema as an array of bytes, to be saved with a model's arrays."""
        return np.frombuffer(msgspec.json.encode(self._get_arguments()), np.uint8)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """Restore a schema from `to_array`."""
        saved_type = tuple[FeatureTypes, FeatureTypes, bool]
        try:
            return cls(*msgspec.json.decode(array.tobytes(), type=saved_type))
        except msgspec.DecodeError as error:
            raise InputError(f"saved array 'feature_schema' is invalid: {error}") from None


def merge_schemas(
    primary: FeatureSchema | None, secondary: FeatureSchema | None
) -> FeatureSchema | None:
    """Return a schema with the features of both. Where types conflict, `primary` decides."""
    if primary is None or secondary is None or primary.includes(secondary):
        return primary or secondary
    context_types = secondary.context_types | primary.context_types
    item_types = secondary.item_types | primary.item_types
    FEATURES.check(max(len(context_types), len(item_types)), "columns")
    is_vowpal_json = primary.is_vowpal_json or secondary.is_vowpal_json
    return FeatureSchema(context_types, item_types, is_vowpal_json)
