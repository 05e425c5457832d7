"""Whether a request that repeats an id is a retry of the logged request."""

from collections.abc import Iterable
from typing import Any

from nextbest.service.bodies import candidates
from nextbest.wire import Ask


def is_same_json(first: Any, second: Any) -> bool:
    """Compare decoded JSON. The order of keys is ignored, and 1 equals 1.0 but not true."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            is_same_json(value, second[key]) for key, value in first.items()
        )
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same_json, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def find_changed_field(logged: Any, received: Any, fields: Iterable[str]) -> str | None:
    """Return the first of `fields` in which two requests differ, if any."""
    for field in fields:
        if not is_same_json(getattr(logged, field), getattr(received, field)):
            return field
    return None


def find_changed_ask_field(logged: Ask, received: Ask) -> str | None:
    """Return a field in which two asks differ, if any. The order of candidates is ignored."""
    if not is_same_json(_get_sorted_candidates(logged), _get_sorted_candidates(received)):
        return "actions"
    fields = (field for field in Ask.__struct_fields__ if field not in ("id", "actions"))
    return find_changed_field(logged, received, fields)


def _get_sorted_candidates(request: Ask) -> Any:
    actions = candidates(request)
    return sorted(actions, key=repr) if isinstance(actions, list) else actions
