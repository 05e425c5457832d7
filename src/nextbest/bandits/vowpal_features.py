"""Features in Vowpal Wabbit's JSON conventions, which Azure Personalizer shares, as mappings.

Logs and the requests of a bandit that was trained on them pass through the same functions.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_WORD = re.compile(r"[^ \t]+")
# MessagePack keys that normalization changes: "_...", "FromUrl", and an action's "i" and "j".
RESERVED_CONTEXT_KEY = re.compile(rb"_(?<=[\xa1-\xbf]_)|FromUrl")
RESERVED_ITEM_KEY = re.compile(rb"[\xa1-\xbf]_|\xa1[ij]")


def merge_objects(objects: Iterable[Mapping[str, Any]] | None) -> dict[str, Any]:
    """Merge feature objects into one. A key that occurs in several gets a list of its values."""
    values: dict[str, list[Any]] = {}
    for features in objects or ():
        for key, value in features.items():
            values.setdefault(key, []).append(value)
    return {key: items if len(items) > 1 else items[0] for key, items in values.items()}


def normalize_context(context: Any) -> Any:
    """Return the features of a context. Personalizer logs `contextFeatures` under "FromUrl"."""
    return _apply_reserved_keys(_unwrap_objects(context, "FromUrl"))


def normalize_item(item: Any) -> Any:
    """Return the features of an action. Personalizer logs them under "j", and its id under "i"."""
    if get_personalizer_id(item) is not None:
        item = {key: value for key, value in item.items() if key != "i"}
    return _apply_reserved_keys(_unwrap_objects(item, "j"))


def get_personalizer_id(item: Any) -> Any:
    """Return the id in an action's {"i": {"constant": 1, "id": ...}}, or None."""
    identity = item.get("i") if isinstance(item, dict) else None
    if isinstance(identity, dict) and identity.keys() == {"constant", "id"}:
        return identity["id"]
    return None


def _unwrap_objects(features: Any, wrapper_key: str) -> Any:
    objects = features.get(wrapper_key) if isinstance(features, dict) else None
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        return features
    others = {key: value for key, value in features.items() if key != wrapper_key}
    return merge_objects([*objects, others])


def _apply_reserved_keys(value: Any) -> Any:
    """Replace "_text" by a count for each word, and drop other keys that start with "_"."""
    if isinstance(value, list):
        return [_apply_reserved_keys(element) for element in value]
    if not isinstance(value, dict):
        return value
    features = {
        key: _apply_reserved_keys(child) if isinstance(child, (dict, list)) else child
        for key, child in value.items()
        if type(key) is not str or key[:1] != "_"
    }
    if "_text" in value:
        texts = value["_text"]
        for text in texts if isinstance(texts, list) else [texts]:
            if isinstance(text, str):
                _count_words(text, features)
    return features


def _count_words(text: str, features: dict[str, Any]) -> None:
    for word in _WORD.findall(text.replace(":", "_").replace("|", "_")):
        previous = features.get(word, 0)
        features[word] = previous + 1 if isinstance(previous, (int, float)) else [previous, 1]
