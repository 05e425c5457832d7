"""Estimates how late rewards arrive, and whether an unanswered ask means the default reward.

Time is counted in asks, so no clock is needed: the age of an ask is the number of later asks. A
delivery is a run of tells with no ask between them.
"""

from collections.abc import Iterable
from typing import Annotated

import msgspec

STRATUM_COUNT = 8
_SAMPLE_COUNT = 256  # Estimates use this many of the latest delays.
MIN_SAMPLE_COUNT = 4
MIN_ASK_COUNT = 100  # After this many asks, one reward is enough.
_MIN_OVERDUE_SPAN, _MAX_OVERDUE_SPAN = 32, 1_024  # The asks over which silence is measured.
_MAX_MISSING_FRACTION = 0.1  # Heavy-tailed delays alone leave up to about this many asks overdue.
_MIN_MISSING_FRACTION = 0.01
_MAX_SPARSE_RATE = 0.15
_MAX_REWARD_RATE = 0.95

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class DelaySample(msgspec.Struct, array_like=True, gc=False):
    """One reward that differs from the default."""

    sequence_number: Count
    delay: Count
    censored_delay: Count
    """the least age that no earlier delivery rules out; 0 if the first delivery brought it"""


class Schedule(msgspec.Struct, frozen=True):
    """The ages at which an unanswered ask is imputed, by stratum, and is confirmed."""

    imputation_ages: Annotated[
        tuple[Count, ...], msgspec.Meta(min_length=STRATUM_COUNT, max_length=STRATUM_COUNT)
    ]
    horizon: Count


class DelayModel(msgspec.Struct):
    """The delays of the latest tells."""

    rewards: list[DelaySample] = []
    default_delays: list[Count] = []
    """those of default rewards that were told"""
    rewards_since_default: Count = 0
    last_reward: float | None = None
    has_graded_rewards: bool = False
    delivery_time: Count = 0
    """the number of asks before the latest delivery"""
    previous_delivery_time: Count = 0
    delivery_size: Count = 0
    """the number of tells in the latest delivery"""
    peak_horizon: Count = 0
    """the largest recent horizon among samples that were dropped"""
    peak_time: Count = 0

    def record_tell(self, sequence_number: int, ask_count: int, reward: float | None) -> None:
        """Record a tell that follows `ask_count` asks. `reward` is None for the default."""
        if ask_count != self.delivery_time:
            self.previous_delivery_time = self.delivery_time
            self.delivery_time = ask_count
            self.delivery_size = 0
        self.delivery_size += 1
        delay = ask_count - 1 - sequence_number
        samples: list[int] | list[DelaySample]
        if reward is None:
            samples = self.default_delays
            samples.append(delay)
            self.rewards_since_default = 0
        else:
            samples = self.rewards
            censored_delay = max(self.previous_delivery_time - sequence_number, 0)
            samples.append(DelaySample(sequence_number, delay, censored_delay))
            self.rewards_since_default += 1
            if reward != self.last_reward:
                self.has_graded_rewards = self.last_reward is not None
                self.last_reward = reward
        if len(samples) >= 2 * _SAMPLE_COUNT:
            if reward is not None:
                self._update_peak_horizon(self.rewards[:_SAMPLE_COUNT])
            del samples[:_SAMPLE_COUNT]

    def _update_peak_horizon(self, samples: list[DelaySample]) -> None:
        """Remember long delays, since a large batch in ask order ends with its shortest ones."""
        horizon = _compute_horizon(sorted(sample.delay for sample in samples))
        if horizon >= self._get_peak_horizon():
            self.peak_horizon = horizon
            self.peak_time = self.delivery_time

    def _get_peak_horizon(self) -> int:
        is_recent = self.delivery_time - self.peak_time <= self.peak_horizon
        return self.peak_horizon if is_recent else 0

    @property
    def receives_defaults(self) -> bool:
        """Whether the caller has lately told the default reward."""
        return bool(self.default_delays) and self.rewards_since_default < _SAMPLE_COUNT

    @property
    def has_one_reward_value(self) -> bool:
        """Whether every outcome told so far is the same, as when only clicks are told."""
        return not (self.default_delays or self.has_graded_rewards)

    def is_up_to_date(self, since: int) -> bool:
        """Whether there are many samples, of which the latest followed at least `since` asks."""
        sample_count = len(self.rewards) + len(self.default_delays)
        return sample_count >= _SAMPLE_COUNT and self.delivery_time > since

    def has_enough_samples(self, pending_count: int) -> bool:
        """Whether `compute_schedule` and `is_default_omitted` can be acted on."""
        if len(self.rewards) >= MIN_SAMPLE_COUNT:
            return True
        return bool(self.rewards) and not self.default_delays and pending_count >= MIN_ASK_COUNT

    def _estimate_reward_rate(self) -> float:
        """Return the number of rewards other than the default that arrive for each ask."""
        samples = self.rewards[-_SAMPLE_COUNT:]
        start = min(samples[0].sequence_number + samples[0].delay, self.previous_delivery_time)
        return len(samples) / max(self.delivery_time - start, 1)

    def compute_schedule(self) -> Schedule:
        """Return the ages that keep each item's observed mean reward unbiased.

        With reward rate p and delay distribution F, an ask of age a has shown its reward with
        probability p F(a). Imputing a fraction G = F (1 - p) / (1 - p F) of the others makes
        rewards / (rewards + imputations) equal p. Stratum j is imputed where G = (j + 1/2) / 8.
        """
        samples = self.rewards[-_SAMPLE_COUNT:]
        rate = min(self._estimate_reward_rate(), _MAX_REWARD_RATE)
        censored_delays = sorted(sample.censored_delay for sample in samples)
        fractions = ((stratum + 0.5) / STRATUM_COUNT for stratum in range(STRATUM_COUNT))
        ages = tuple(
            _get_quantile(censored_delays, fraction / (1 - rate + rate * fraction))
            for fraction in fractions
        )
        horizon = _compute_horizon(sorted(sample.delay for sample in self.rewards))
        return Schedule(ages, max(horizon, self._get_peak_horizon()))

    def is_default_omitted(
        self, horizon: int, pending_sequence_numbers: Iterable[int], expired_fraction: float
    ) -> bool:
        """Whether default rewards go untold, or are told much later than the other rewards.

        Args:
            horizon: The age by which nearly every reward has arrived.
            pending_sequence_numbers: Those of the unanswered asks, newest first.
            expired_fraction: The fraction of recent asks that expired unanswered.
        """
        if self.receives_defaults:
            default_delays = sorted(self.default_delays[-_SAMPLE_COUNT:])
            if _get_quantile(default_delays, 0.5) <= horizon:
                horizon = max(horizon, _compute_horizon(default_delays))
        elif not self.has_graded_rewards:
            # Rewards that are all equal say nothing without the asks that lack one, however few.
            is_earlier = (number < self.delivery_time for number in pending_sequence_numbers)
            return expired_fraction > 0 or any(is_earlier)
        end = self.delivery_time - horizon
        start = max(end - _MAX_OVERDUE_SPAN, 0)
        if end - start < _MIN_OVERDUE_SPAN:
            return not self.receives_defaults and self._estimate_reward_rate() < _MAX_SPARSE_RATE
        overdue_count = 0
        for sequence_number in pending_sequence_numbers:
            if sequence_number < start:
                break
            overdue_count += sequence_number < end
        tolerance = _MAX_MISSING_FRACTION
        if start >= 2 * horizon:  # Enough time has passed for the delays' tail to show.
            tail_count = sum(sample.delay > horizon for sample in self.rewards)
            tolerance = min(tolerance, _MIN_MISSING_FRACTION + 2 * tail_count / len(self.rewards))
        return overdue_count / (end - start) + expired_fraction > tolerance


def _get_quantile(sorted_values: list[int], fraction: float) -> int:
    return sorted_values[int(fraction * len(sorted_values))]


def _compute_horizon(sorted_delays: list[int]) -> int:
    """Return an age that 99% of exponentially distributed delays stay within."""
    return 2 * _get_quantile(sorted_delays, 0.9)
