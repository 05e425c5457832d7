"""Determine the order in which a log's events were asked.

Training and the split into halves need an order that does not depend on the outcomes. A log's
timestamps give one. A log without them that is sorted by outcome or by action gets a random one.
"""

import math
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from nextbest.bandits.batches import Logged
from nextbest.core.kernels import Ints

_LOG_IMPROBABLE = math.log(1e-9)
_MIN_EXPECTED_CHANGES = 20.0
_GROUPED_CHANGE_RATIO = 0.1

# A sort key is a complex number, which NumPy orders by its real part and then its imaginary part.
SortKeys = Any


class AskOrder(NamedTuple):
    """How to compute sort keys from timestamps and positions in the file."""

    uses_timestamps: bool = False
    is_shuffled: bool = False
    """whether ties are broken by a hash of the position, not by the position"""

    @property
    def is_file_order(self) -> bool:
        """Whether the events need no sorting."""
        return not (self.uses_timestamps or self.is_shuffled)

    def compute_keys(self, timestamps: Any, positions: Ints) -> SortKeys:
        """Return the sort key of each event."""
        keys = np.empty(len(positions), np.complex128)
        keys.real = timestamps if self.uses_timestamps else 0.0
        keys.imag = _hash_positions(positions) if self.is_shuffled else positions
        return keys


def _hash_positions(positions: Ints) -> Any:
    """Return 53 bits of the SplitMix64 hash of each position."""
    bits = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(multiplier)
    return bits >> np.uint64(11)


class OrderSummary(msgspec.Struct, frozen=True):
    """Statistics of consecutive events that reveal their order. Adjacent summaries can be added."""

    row_count: int
    min_timestamp: float
    """NaN, as is `max_timestamp`, if any event has none"""
    max_timestamp: float
    has_sorted_timestamps: bool
    first_reward: float
    last_reward: float
    has_reward_increase: bool
    has_reward_decrease: bool
    nonzero_count: int
    leading_nonzero_count: int
    leading_zero_count: int
    trailing_zero_count: int
    longest_zero_run: int
    action_change_count: int
    expected_action_change_count: float

    @classmethod
    def from_events(cls, logged: Logged) -> Self:
        """Summarize a batch that is not empty."""
        rewards, size = logged.rewards, len(logged)
        timestamps = np.full(1, np.nan) if logged.timestamps is None else logged.timestamps
        nonzero_rows = np.flatnonzero(rewards != 0)
        zero_runs = np.diff(nonzero_rows, prepend=-1, append=size) - 1
        action_keys = logged.found[:, 0]
        return cls(
            row_count=size,
            min_timestamp=float(timestamps.min()),
            max_timestamp=float(timestamps.max()),
            has_sorted_timestamps=not (timestamps[1:] < timestamps[:-1]).any(),
            first_reward=float(rewards[0]),
            last_reward=float(rewards[-1]),
            has_reward_increase=bool((rewards[1:] > rewards[:-1]).any()),
            has_reward_decrease=bool((rewards[1:] < rewards[:-1]).any()),
            nonzero_count=len(nonzero_rows),
            leading_nonzero_count=int((zero_runs > 0).argmax()) if zero_runs.any() else size,
            leading_zero_count=int(zero_runs[0]),
            trailing_zero_count=int(zero_runs[-1]),
            longest_zero_run=int(zero_runs.max()),
            action_change_count=int(np.count_nonzero(action_keys[1:] != action_keys[:-1])),
            expected_action_change_count=size - float(logged.probabilities.sum()),
        )

    def __add__(self, later: "OrderSummary") -> "OrderSummary":
        def extend_run(run: int, summary: OrderSummary, continuation: int) -> int:
            return run + continuation if run == summary.row_count else run

        return OrderSummary(
            row_count=self.row_count + later.row_count,
            min_timestamp=float(np.minimum(self.min_timestamp, later.min_timestamp)),
            max_timestamp=float(np.maximum(self.max_timestamp, later.max_timestamp)),
            has_sorted_timestamps=self.has_sorted_timestamps
            and later.has_sorted_timestamps
            and not later.min_timestamp < self.max_timestamp,
            first_reward=self.first_reward,
            last_reward=later.last_reward,
            has_reward_increase=self.has_reward_increase
            or later.has_reward_increase
            or later.first_reward > self.last_reward,
            has_reward_decrease=self.has_reward_decrease
            or later.has_reward_decrease
            or later.first_reward < self.last_reward,
            nonzero_count=self.nonzero_count + later.nonzero_count,
            leading_nonzero_count=extend_run(
                self.leading_nonzero_count, self, later.leading_nonzero_count
            ),
            leading_zero_count=extend_run(self.leading_zero_count, self, later.leading_zero_count),
            trailing_zero_count=extend_run(
                later.trailing_zero_count, later, self.trailing_zero_count
            ),
            longest_zero_run=max(
                self.longest_zero_run,
                later.longest_zero_run,
                self.trailing_zero_count + later.leading_zero_count,
            ),
            action_change_count=self.action_change_count + later.action_change_count,
            expected_action_change_count=self.expected_action_change_count
            + later.expected_action_change_count,
        )

    def _is_ordered_by_reward(self) -> bool:
        """Whether rewards are sorted, or clicks open the log and a run of zeros comes later."""
        rate = self.nonzero_count / self.row_count
        is_monotone = self.has_reward_increase != self.has_reward_decrease
        if rate in (0, 1):
            return is_monotone and self.row_count >= _MIN_EXPECTED_CHANGES
        if is_monotone and 2 * rate * (1 - rate) * self.row_count >= _MIN_EXPECTED_CHANGES:
            return True
        leading_run = self.leading_nonzero_count * math.log(rate)
        zero_run = math.log(self.row_count) + self.longest_zero_run * math.log1p(-rate)
        return max(leading_run, zero_run) < _LOG_IMPROBABLE

    def _is_grouped_by_action(self) -> bool:
        expected = self.expected_action_change_count
        return (
            expected >= _MIN_EXPECTED_CHANGES
            and 0 < self.action_change_count < _GROUPED_CHANGE_RATIO * expected
        )

    def choose_order(self) -> AskOrder:
        """Return the order in which to take the summarized events."""
        has_timestamps = not math.isnan(self.min_timestamp)
        if self._is_ordered_by_reward():
            # Timestamps that ascend along such a log are those of the rewards, not of the asks.
            return AskOrder(has_timestamps and not self.has_sorted_timestamps, is_shuffled=True)
        if self._is_grouped_by_action():
            return AskOrder(has_timestamps, is_shuffled=True)
        return AskOrder(uses_timestamps=has_timestamps and not self.has_sorted_timestamps)
