"""Collect every item that a log offers, with its latest features."""

from typing import Any

import numpy as np

from nextbest.bandits.batches import Logged
from nextbest.bandits.hashing import is_described, new_bags, read_item, read_menu_header, skip_value
from nextbest.bandits.limits import CANDIDATES, REQUEST_BYTES
from nextbest.bandits.packing import NOTHING, decode
from nextbest.bandits.store import KEY, find
from nextbest.core.kernels import Floats, Ints, kernel

_MAX_ITEM_COUNT = CANDIDATES.most
_MAX_BYTES = REQUEST_BYTES.most // 2  # A request's context needs the rest.
_TABLE_SIZE = 2**18
_INDEX = KEY + 1


@kernel
def _find_latest_items(data: bytes, spans: Ints, table: Floats, items: Ints, count: int) -> int:
    """Set each offered item's row of `items` to (start, end, whether it has features).

    `table` maps the keys of the `count` items so far to their rows. Return the new count, or -1 if
    there are too many.
    """
    bags, previous_menu = new_bags(0), -1
    for row in range(len(spans)):
        if spans[row, 2] == previous_menu:
            continue
        previous_menu = spans[row, 2]
        has_features = is_described(data, previous_menu)
        start, size = read_menu_header(data, previous_menu)
        for _ in range(size):
            end = read_item(data, start, False, bags, 0)[0]
            if has_features:
                end = skip_value(data, end)
            slot = find(table, bags.keys[0])
            if table[slot, KEY] == 0.0:
                if count == _MAX_ITEM_COUNT:
                    return -1
                table[slot, KEY], table[slot, _INDEX] = bags.keys[0], count
                count += 1
            index = int(table[slot, _INDEX])
            items[index, 0], items[index, 1], items[index, 2] = start, end, has_features
            start = end
    return count


class ItemCatalog:
    """The items of a log, in order of first appearance."""

    def __init__(self) -> None:
        self._table = np.zeros((_TABLE_SIZE + 1, 2))
        self._spans = np.zeros((_MAX_ITEM_COUNT, 3), np.int64)
        self._items: dict[int, bytes] = {}  # By index, the packed mapping from name to features.
        self._byte_count = 0
        self._has_features = False
        self._is_full = False
        self._last_menu = b""

    def add_events(self, logged: Logged) -> Logged:
        """Add the candidates of a batch, and return the batch."""
        batch = logged.batch
        self._last_menu = batch.request(-1).packed_menu
        if self._is_full:
            return logged
        spans = self._spans
        spans[: len(self._items)] = 0
        count = _find_latest_items(batch.data, batch.spans, self._table, spans, len(self._items))
        indices = np.flatnonzero(spans[: max(count, 0), 1])
        for index, (start, end, has_features) in zip(
            indices.tolist(), spans[indices].tolist(), strict=True
        ):
            item = b"\x81" + batch.data[start:end] + (b"" if has_features else NOTHING)
            self._byte_count += len(item) - len(self._items.get(index, b""))
            self._items[index] = item
            self._has_features |= bool(has_features)
        self._is_full = count < 0 or self._byte_count > _MAX_BYTES
        return logged

    def get_actions(self) -> Any:
        """Return all items or, if one request cannot hold them, the last event's candidates."""
        if self._is_full:
            return decode(self._last_menu)
        actions = dict(decode(item).popitem() for item in self._items.values())
        return actions if self._has_features else list(actions)
