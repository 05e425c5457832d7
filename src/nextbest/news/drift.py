"""Progressive accuracy, and an alarm for when it drops."""

from collections import deque
from functools import lru_cache
from itertools import islice

import msgspec

_WINDOWS = (32, 64, 128, 256)
_KEPT = 1_280  # The latest checks, whose earlier part is what a window is compared with.
_EVERY = 8
_LEVEL = 2e-5  # With four windows every eight checks, at most 1 false alarm in 100,000 checks.


class SavedWatch(msgspec.Struct):
    """What a `Watch` saves."""

    checks: int
    alarms: int
    drop: tuple[int, float, float] | None
    latest: list[bool]


@lru_cache(maxsize=4_096)
def _tail(checks: int, errors: int, window: int, recent: int) -> float:
    """Fisher's exact test: the chance of `recent` or more of the errors falling in the window."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(recent - 1, checks, errors, window))


class Watch:
    """Whether each prediction was right, judged before its label was learned."""

    def __init__(self, saved: SavedWatch | None = None) -> None:
        saved = saved or SavedWatch(0, 0, None, [])
        self.checks, self.alarms = saved.checks, saved.alarms
        self.drop = saved.drop
        """the check at which accuracy last dropped, and what it fell from and to"""
        self.latest = deque(saved.latest, _KEPT)

    def record(self, right: bool) -> bool:
        """Note a check. Returns whether accuracy has dropped."""
        self.latest.append(right)
        self.checks += 1
        if self.checks % _EVERY:
            return False
        count, errors = len(self.latest), self.latest.count(False)
        for window in _WINDOWS:
            recent = window - sum(islice(reversed(self.latest), window))
            expected = errors * window / count
            # Errors within two deviations of the usual are far from the level, so need no test.
            spread = expected * (1 - errors / count) * (1 - window / count)
            unusual = count >= 2 * window and recent > expected + 2 * spread**0.5
            if unusual and _tail(count, errors, window, recent) < _LEVEL:
                before = 1 - (errors - recent) / (count - window)
                self.alarms, self.drop = self.alarms + 1, (self.checks, before, 1 - recent / window)
                self.latest.clear()
                return True
        return False

    def accuracy(self) -> tuple[int, int]:
        """How many of the latest checks since any drop were right, and of how many."""
        return self.latest.count(True), len(self.latest)

    def state(self) -> SavedWatch:
        """Everything needed to resume."""
        return SavedWatch(self.checks, self.alarms, self.drop, list(self.latest))
