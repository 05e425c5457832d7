"""How often each item was shown and what it earned, in all and since it last changed."""

import math

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.batches import Logged
from nextbest.bandits.hashing import menu_keys
from nextbest.bandits.inner import Direct, inner_kernel
from nextbest.bandits.limits import KEPT_ITEMS
from nextbest.bandits.packing import NOTHING, encode
from nextbest.bandits.store import FIRST, KEY, USED, Store, claim, find, gather, has_room
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints, bare_kernel, kernel

SHOWN, EARNED, FRESH_SHOWN, FRESH_EARNED, _RECENT = range(FIRST, FIRST + 5)
_WINDOWS = (16.0, 128.0, 1024.0)
# The part of the fresh counts that is not yet confirmed, and that change detection leaves out.
_PROVISIONAL_SHOWN = _RECENT + len(_WINDOWS)
_PROVISIONAL_EARNED = _PROVISIONAL_SHOWN + 1
_SURPRISE = 9.0  # The log likelihood ratio at which an item is taken to have changed.
COUNT, TOTAL, SQUARES = range(3, 6)  # Sums over all items, in the header row.


@inner_kernel
def divergence(mean: float, other: float) -> float:
    """The relative entropy between two Bernoulli distributions."""
    mean, other = min(max(mean, 1e-12), 1 - 1e-12), min(max(other, 1e-12), 1 - 1e-12)
    return mean * math.log(mean / other) + (1 - mean) * math.log((1 - mean) / (1 - other))


@inner_kernel
def dispersion(count: float, total: float, squares: float) -> float:
    """The variance of rewards as a share of that of clicks with the same mean."""
    widest = total - total * total / max(count, 1.0)
    if widest <= total - squares or widest < 1e-12:
        return 1.0 if total == squares else 1.0 / count
    return max(1.0 - (total - squares) / widest, 1.0 / count)


@inner_kernel
def _detect_change(table: Floats, row: np.uint64, reward: float) -> None:
    """Take an item's next confirmed reward. Drop old counts if recent rewards contradict them."""
    provisional_shown = table[row, _PROVISIONAL_SHOWN]
    provisional_earned = table[row, _PROVISIONAL_EARNED]
    for index, window in enumerate(_WINDOWS):
        shown, recent = table[row, FRESH_SHOWN] - provisional_shown, table[row, _RECENT + index]
        recent += (reward - recent) / max(min(window, shown), 1.0)
        table[row, _RECENT + index] = recent
        if shown > 2 * window and int(shown) & (int(window) // 8 - 1) == 0:
            noise = dispersion(table[-1, COUNT], table[-1, TOTAL], table[-1, SQUARES])
            mean = (table[row, FRESH_EARNED] - provisional_earned) / shown
            if 2 * window * divergence(recent, mean) > _SURPRISE * noise:
                table[row, FRESH_SHOWN] = window / 2 + provisional_shown
                table[row, FRESH_EARNED] = recent * window / 2 + provisional_earned


@inner_kernel
def _count_reward(table: Floats, key: int, reward: float) -> np.uint64:
    """Add a reward to the totals and to its item's counts. Returns the item's row."""
    row = claim(table, key)
    table[-1, COUNT] += 1.0
    table[-1, TOTAL] += reward
    table[-1, SQUARES] += reward * reward
    table[row, USED] = table[-1, COUNT]
    for column in (SHOWN, FRESH_SHOWN):
        table[row, column] += 1.0
        table[row, column + 1] += reward
    return row


@bare_kernel
def add(table: Floats, key: int, reward: float) -> bool:
    """Count a final reward. Returns False, and changes nothing, if the table is full."""
    if not has_room(table, 1):
        return False
    _detect_change(table, _count_reward(table, key, reward), reward)
    return True


@bare_kernel
def _add_provisional(table: Floats, key: int, reward: float) -> bool:
    """Like `add`, for a reward that change detection sees only once it is confirmed."""
    if not has_room(table, 1):
        return False
    _shift_counts(table, _count_reward(table, key, reward), _PROVISIONAL_SHOWN, 1.0, reward)
    return True


@inner_kernel
def _shift_counts(table: Floats, row: np.uint64, column: int, count: float, total: float) -> None:
    """Add to a count and to its sum of rewards, which stays between 0 and the count."""
    table[row, column] = max(table[row, column] + count, 0.0)
    table[row, column + 1] = min(max(table[row, column + 1] + total, 0.0), table[row, column])


@bare_kernel
def _adjust(
    table: Floats, key: int, previous: float, reward: float, count: float, is_provisional: bool
) -> None:
    """Replace a counted reward, and change the count by `count`."""
    row = find(table, key)
    _shift_counts(table, np.uint64(len(table) - 1), COUNT, count, reward - previous)
    table[-1, SQUARES] = max(table[-1, SQUARES] + reward * reward - previous * previous, 0.0)
    if table[row, KEY]:
        for column in (SHOWN, FRESH_SHOWN):
            _shift_counts(table, row, column, count, reward - previous)
        if is_provisional:
            _shift_counts(table, row, _PROVISIONAL_SHOWN, count, reward - previous)


@bare_kernel
def _confirm(table: Floats, key: int, reward: float, detects_change: bool) -> None:
    """Confirm a provisional reward. Without `detects_change`, reset the recent means."""
    row = find(table, key)
    if not table[row, _PROVISIONAL_SHOWN]:
        return
    _shift_counts(table, row, _PROVISIONAL_SHOWN, -1.0, -reward)
    if detects_change:
        _detect_change(table, row, reward)
    else:
        shown = max(table[row, FRESH_SHOWN] - table[row, _PROVISIONAL_SHOWN], 1.0)
        earned = max(table[row, FRESH_EARNED] - table[row, _PROVISIONAL_EARNED], 0.0)
        for index in range(len(_WINDOWS)):
            table[row, _RECENT + index] = earned / shown


@kernel
def _add_many(
    table: Floats, found: Ints, rewards: Floats, start: int, new: Ints
) -> tuple[int, int]:
    """Count rows while there is room. Returns where it stopped, and lists rows of new items."""
    count = 0
    for row in range(start, len(rewards)):
        items = table[-1, 0]
        if not add(table, found[row, 0], rewards[row]):
            return row, count
        if table[-1, 0] > items:
            new[count] = row
            count += 1
    return len(rewards), count


_ADD, _ADD_PROVISIONAL = Direct(add), Direct(_add_provisional)
_ADJUST, _CONFIRM = Direct(_adjust), Direct(_confirm)


def key_of(name: Name) -> int:
    """The key of an item."""
    return int(menu_keys(NOTHING, encode([name]))[0][0])


class Tally(Store):
    """Rewards here run from 0 to 1."""

    __slots__ = ("keys",)

    def __init__(self) -> None:
        super().__init__(_PROVISIONAL_EARNED + 1 - FIRST, KEPT_ITEMS)
        self.keys: dict[Name, int] = {}

    @property
    def count(self) -> float:
        """How many rewards have been counted."""
        return float(self.table[-1, COUNT])

    def counts(self, keys: Ints) -> Floats:
        """A row for each item, which starts with how often it was shown and what it earned."""
        return gather(self.table, keys)

    def count_confirmed(self, name: Name) -> float:
        """Return how many of an item's rewards are final or confirmed."""
        row = self.counts(np.array([key_of(name)]))[0]
        return float(row[SHOWN - FIRST] - row[_PROVISIONAL_SHOWN - FIRST])

    def make_room(self) -> bool:
        sums = self.table[-1, COUNT:].copy()
        if dropped := super().make_room():
            kept = set(self.table[:-1, KEY].tolist())
            self.keys = {name: key for name, key in self.keys.items() if key in kept}
        self.table[-1, COUNT:] = sums
        return dropped

    def add(self, name: Name, reward: float) -> None:
        """Count a final reward."""
        key = self.keys.get(name)
        if key is None or not _ADD.call(self.table, key, reward):
            self._grow_and_add(_ADD, name, reward)

    def add_provisional(self, name: Name, reward: float) -> None:
        """Count a reward that change detection sees only after `confirm`."""
        key = self.keys.get(name)
        if key is None or not _ADD_PROVISIONAL.call(self.table, key, reward):
            self._grow_and_add(_ADD_PROVISIONAL, name, reward)

    def _grow_and_add(self, add_kernel: Direct, name: Name, reward: float) -> None:
        key = key_of(name)
        while not add_kernel.call(self.table, key, reward):
            self.make_room()
        self.keys[name] = key

    def revise(self, name: Name, previous: float, reward: float, is_provisional: bool) -> None:
        """Replace a counted reward."""
        if (key := self.keys.get(name)) is not None:
            _ADJUST.call(self.table, key, previous, reward, 0.0, is_provisional)

    def remove(self, name: Name, reward: float, is_provisional: bool) -> None:
        """Remove a counted reward."""
        if (key := self.keys.get(name)) is not None:
            _ADJUST.call(self.table, key, reward, 0.0, -1.0, is_provisional)

    def confirm(self, name: Name, reward: float, detects_change: bool) -> None:
        """Confirm a provisional reward."""
        if (key := self.keys.get(name)) is not None:
            _CONFIRM.call(self.table, key, reward, detects_change)

    def confirm_all(self) -> None:
        """Confirm every provisional reward, without change detection."""
        self.table[:-1, _PROVISIONAL_SHOWN:] = 0.0

    def add_many(self, logged: Logged) -> None:
        """Count the rewards of a log."""
        done, new = 0, np.empty(len(logged), np.int64)
        while done < len(logged):
            done, count = _add_many(self.table, logged.found, logged.rewards, done, new)
            self.keys.update((logged.action(row), int(logged.found[row, 0])) for row in new[:count])
            self.make_room()

    def state(self) -> Arrays:
        """The arrays to save beside the names."""
        return {"items": self.rows(), "sums": self.table[-1, COUNT : SQUARES + 1].copy()}

    def resume(self, arrays: Arrays, names: list[Name]) -> None:
        """Resume from `state`."""
        rows = loaded(arrays, "items", None, None, low=0)
        if rows.shape[1] == _PROVISIONAL_SHOWN:  # Formats 1 and 2 have no provisional counts.
            rows = np.pad(rows, ((0, 0), (0, 2)))
        self.restore("items", rows)
        self.table[-1, COUNT : SQUARES + 1] = loaded(arrays, "sums", 3, low=0)
        self.keys = {name: key_of(name) for name in names}
        if (self.table[:-1, EARNED] > self.table[:-1, SHOWN]).any():
            raise InputError("its items array is damaged")
