"""Decides when each ask is learned, so that late and missing outcomes do not bias a learner.

While every outcome is told, each is learned when it arrives. When default rewards go untold, an
unanswered ask is imputed the default at an age distributed like the rewards' delays, and a later
reward revises it. Learning is then out of ask order, so change detection waits for a separate
confirmation, which is in ask order. The rewards of a large delivery are deferred, and learned in
ask order among the imputed defaults: a run of either kind alone would mislead an online model.
"""

from collections import deque
from collections.abc import Iterable
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from nextbest.bandits.delay_model import (
    MIN_ASK_COUNT,
    MIN_SAMPLE_COUNT,
    STRATUM_COUNT,
    Count,
    DelayModel,
    Schedule,
)
from nextbest.bandits.holdings import SavedRequests
from nextbest.bandits.learner import Learner
from nextbest.bandits.observation import (
    Observation,
    Outcome,
    SavedObservation,
    restore_observations,
    save_observations,
    split_outcome,
)
from nextbest.core import values
from nextbest.core.errors import InputError, show

_MAX_REVIEW_INTERVAL = 1_024  # In asks, unless delays are far longer.
_MAX_UNDEFERRED_TELLS = 4  # In one delivery.
_get_sequence_number = attrgetter("sequence_number")
_MIN_EXPLORED_COUNT = 10


class _SavedProgress(msgspec.Struct, array_like=True, gc=False):
    sequence_number: int
    learned_outcome: Outcome
    receipt: bytes
    is_provisional: bool


class SavedFeedback(msgspec.Struct):
    """The state of a `FeedbackScheduler`, apart from its pending observations."""

    delays: DelayModel
    schedule: Schedule | None
    has_new_delivery: bool
    backlog_end: Count
    unconfirmed_start: Count
    last_review_time: Count
    next_review_time: Count
    recording_start: Count
    expired_count: Count
    progress: list[_SavedProgress]
    deferred: list[tuple[int, Outcome]]
    unconfirmed: list[SavedObservation]
    """the completed observations that await confirmation"""
    requests: SavedRequests


class FeedbackScheduler:
    """Passes outcomes, scaled to [0, 1], to a learner.

    Args:
        learner: Receives the outcomes.
        default_reward: The scaled reward of an ask that is never told.
        pending: The owner's mapping of ids to (choice, observation), oldest first.
    """

    __slots__ = (
        "_backlog_end",
        "_default_reward",
        "_deferred",
        "_delays",
        "_expired_count",
        "_has_new_delivery",
        "_last_review_time",
        "_learner",
        "_next_review_time",
        "_pending",
        "_strata",
        "_unconfirmed",
        "next_step_time",
        "recording_start",
        "schedule",
    )

    def __init__(self, learner: Learner, default_reward: float, pending: Any) -> None:
        self._learner = learner
        self._default_reward = default_reward
        self._pending = pending
        self._delays = DelayModel()
        self.schedule: Schedule | None = None
        """None unless unanswered asks are being imputed"""
        self.recording_start = 0
        """with fewer asks than this, an unlearned outcome may bypass `record_outcome`"""
        self._unconfirmed: deque[Observation] = deque()
        self._strata: list[deque[Observation]] = [deque() for _ in range(STRATUM_COUNT)]
        self._has_new_delivery = False
        self._backlog_end = 0  # Asks before this one were made before imputation started.
        self._deferred: list[Observation] = []
        self._last_review_time = 0
        self._expired_count = 0  # Since the last review.
        self._next_review_time = MIN_ASK_COUNT
        self.next_step_time = MIN_ASK_COUNT
        """`record_ask` may be skipped for asks with a lower sequence number"""

    def record_ask(self, observation: Observation) -> None:
        """Take a new pending ask, and learn from the earlier ones that have become due."""
        if self.schedule is not None:
            self._enqueue(observation)
        self._process_due_asks(observation.sequence_number)

    def record_outcome(
        self, observation: Observation, outcome: Outcome, ask_count: int, *, is_final: bool = True
    ) -> None:
        """Take an outcome that the caller told after `ask_count` asks."""
        delays = self._delays
        reward: float | None
        if isinstance(outcome, tuple):
            reward = next((each for each in outcome if each != self._default_reward), None)
        else:
            reward = None if outcome == self._default_reward else outcome
        if reward is None:
            delays.record_tell(observation.sequence_number, ask_count, None)
            if self._deferred and len(delays.default_delays) == 1:
                self._review_delays(ask_count)  # The first default refutes what started deferral.
        elif outcome != observation.learned_outcome:
            delays.record_tell(observation.sequence_number, ask_count, reward)
            if len(delays.rewards) <= MIN_SAMPLE_COUNT:
                self._next_review_time = self.next_step_time = 0
            if len(delays.rewards) == MIN_SAMPLE_COUNT and delays.has_one_reward_value:
                self._review_delays(ask_count)  # In time to defer the rest of a first delivery.
        if self.schedule is not None:
            self._has_new_delivery = True
            if delays.delivery_size > _MAX_UNDEFERRED_TELLS and _is_unlearned(observation):
                if observation.deferred_outcome is None:
                    self._deferred.append(observation)
                observation.deferred_outcome = outcome
        self._learn(observation, outcome, is_final)

    def record_expiry(self, observation: Observation, outcome: Outcome) -> None:
        """Take the final outcome of an ask that expired."""
        self._expired_count += 1
        if observation.is_provisional or outcome != observation.learned_outcome:
            self._learn(observation, outcome, True)

    def finish_delivery(self, ask_count: int) -> None:
        """Learn the deferred outcomes now, and not at the next ask."""
        if self._deferred:
            self._process_due_asks(ask_count)

    def discard(self, observation: Observation) -> None:
        """Learn nothing more from a withdrawn ask, and remove it from the items' counts."""
        self._learner.retract_outcome(observation)
        observation.learning_probability = 0.0
        observation.is_completed = True

    def counts_unanswered_as_default(self) -> bool:
        """Whether the evidence so far says that an unanswered ask has earned the default."""
        if self.schedule is not None:
            return True
        if not self._delays.rewards:
            return False
        horizon = self._delays.compute_schedule().horizon
        return self._is_default_omitted(horizon, self._delays.delivery_time)

    def list_unlearned(self) -> list[tuple[Observation, Outcome]]:
        """Return the asks that are still to be learned, each with its outcome or the default."""
        candidates: Iterable[Observation] = self._unconfirmed
        if self.schedule is None:
            candidates = (observation for _, observation in self._pending.values())
        return [(each, self._get_known_outcome(each)) for each in candidates if _is_unlearned(each)]

    def _get_known_outcome(self, observation: Observation) -> Outcome:
        outcome: Outcome | None = observation.deferred_outcome
        return observation.fill_outcome(self._default_reward) if outcome is None else outcome

    def _learn(self, observation: Observation, outcome: Outcome, is_final: bool) -> None:
        """Learn an outcome, or revise the one that was learned or deferred."""
        is_confirmed = is_final and self.schedule is None
        if observation.deferred_outcome is not None:
            observation.deferred_outcome = outcome
        elif observation.learned_outcome is not None:
            if outcome != observation.learned_outcome:
                self._learner.revise_outcome(observation, outcome)
            if is_confirmed:
                self._confirm(observation)
        elif observation.learning_probability and is_confirmed:
            self._learner.learn_outcome(observation, outcome)
        elif observation.learning_probability:
            self._learner.learn_provisional_outcome(observation, outcome)
        observation.is_completed = is_final

    def _process_due_asks(self, ask_count: int) -> None:
        """Review the delays if that is due, then impute and confirm among `ask_count` asks."""
        if ask_count >= self._next_review_time:
            self._review_delays(ask_count)
        if (schedule := self.schedule) is None:
            return
        if self._has_new_delivery:
            self._has_new_delivery = False
            self._learn_in_order(self._pop_due_asks(schedule))
        unconfirmed, end = self._unconfirmed, ask_count - schedule.horizon
        while unconfirmed and (unconfirmed[0].sequence_number < end or unconfirmed[0].is_completed):
            observation = unconfirmed.popleft()
            stratum = self._strata[observation.sequence_number % STRATUM_COUNT]
            if stratum and stratum[0] is observation:
                stratum.popleft()
            if observation.learned_outcome is None:
                self._learn_known_outcome(observation)
            self._confirm(observation)

    def _is_default_omitted(self, horizon: int, ask_count: int) -> bool:
        return self._delays.is_default_omitted(
            horizon,
            (observation.sequence_number for _, observation in reversed(self._pending.values())),
            self._expired_count / max(ask_count - self._last_review_time, 1),
        )

    def _review_delays(self, ask_count: int) -> None:
        """Recompute the schedule, and start or stop imputing."""
        if not self._delays.has_enough_samples(len(self._pending)):
            if len(self._pending) > ask_count and self._learner.tally.count:
                self._impute_unexplored_items()
            self._next_review_time = ask_count + 1 + ask_count // 16
            self.next_step_time = self._next_review_time if self.schedule is None else 0
            return
        schedule = self._delays.compute_schedule()
        if self._is_default_omitted(schedule.horizon, ask_count):
            if self.schedule is None:
                self._backlog_end = ask_count
                self._has_new_delivery = True
                for _, observation in self._pending.values():
                    self._enqueue(observation)
            self.schedule = schedule
        else:
            self.schedule = None
            self._learn_in_order([])
            for stratum in self._strata:
                stratum.clear()
            while self._unconfirmed:
                self._confirm(self._unconfirmed.popleft())
        interval = min(ask_count // 16, max(_MAX_REVIEW_INTERVAL, schedule.horizon // 4))
        # While every outcome is told, the end of each interval samples the delays well enough.
        is_settled = self.schedule is None and ask_count > 3 * schedule.horizon
        is_sampling = is_settled and self._delays.is_up_to_date(self._last_review_time)
        self.recording_start = ask_count + interval - interval // 16 if is_sampling else 0
        self._last_review_time = ask_count
        self._expired_count = 0
        self._next_review_time = ask_count + 1 + interval
        self.next_step_time = self._next_review_time if self.schedule is None else 0

    def _impute_unexplored_items(self) -> None:
        """Impute the asks of items that a pre-trained learner has barely seen, before any tell.

        Such an item takes nearly every ask. If it never earns a reward, no delay is ever measured.
        """
        count_confirmed = cache(self._learner.tally.count_confirmed)
        for observation, outcome in self.list_unlearned():
            counts = (count_confirmed(name) for name, _ in observation.pair_rewards(outcome))
            if max(counts) < _MIN_EXPLORED_COUNT:
                self._learn_known_outcome(observation)

    def _enqueue(self, observation: Observation) -> None:
        self._unconfirmed.append(observation)
        self._strata[observation.sequence_number % STRATUM_COUNT].append(observation)

    def _pop_due_asks(self, schedule: Schedule) -> list[Observation]:
        """Return the asks that had reached their imputation age at the latest delivery."""
        due = []
        for stratum, age in zip(self._strata, schedule.imputation_ages, strict=True):
            end = self._delays.delivery_time - age
            while stratum and stratum[0].sequence_number < end:
                due.append(stratum.popleft())
        return due

    def _learn_in_order(self, due: list[Observation]) -> None:
        """Learn the deferred asks and those that are `due`, in ask order."""
        observations = sorted(due + self._deferred, key=_get_sequence_number)
        self._deferred = []
        for observation in observations:
            self._learn_known_outcome(observation)

    def _learn_known_outcome(self, observation: Observation) -> None:
        if observation.learned_outcome is None and observation.learning_probability:
            outcome = self._get_known_outcome(observation)
            observation.deferred_outcome = None
            self._learner.learn_provisional_outcome(observation, outcome)

    def _confirm(self, observation: Observation) -> None:
        if observation.is_provisional:
            # The backlog lacks the rewards that were confirmed earlier, so it resembles drift.
            is_in_order = observation.sequence_number >= self._backlog_end
            self._learner.confirm_outcome(observation, is_in_order)

    def get_state(self, ask_count: int) -> SavedFeedback:
        """Return the state to save."""
        completed = [each for each in self._unconfirmed if each.is_completed]
        observations = [observation for _, observation in self._pending.values()] + completed
        return SavedFeedback(
            self._delays,
            self.schedule,
            self._has_new_delivery,
            self._backlog_end,
            self._unconfirmed[0].sequence_number if self._unconfirmed else ask_count,
            self._last_review_time,
            self._next_review_time,
            self.recording_start,
            self._expired_count,
            [
                _SavedProgress(
                    each.sequence_number, each.learned_outcome, each.receipt, each.is_provisional
                )
                for each in observations
                if each.learned_outcome is not None
            ],
            [(each.sequence_number, each.deferred_outcome) for each in self._deferred],
            *save_observations(completed),
        )

    def restore_state(self, state: SavedFeedback) -> None:
        """Resume from `get_state`, after the owner has restored the pending observations."""
        self._delays = state.delays
        self.recording_start = state.recording_start
        self.schedule = state.schedule
        self._has_new_delivery = state.has_new_delivery
        self._backlog_end = state.backlog_end
        self._last_review_time = state.last_review_time
        self._expired_count = state.expired_count
        self._next_review_time = state.next_review_time
        self.next_step_time = self._next_review_time if self.schedule is None else 0
        observations = {}
        for observation in restore_observations(state.unconfirmed, state.requests, 0):
            observation.is_completed = True
            observations[observation.sequence_number] = observation
        observations.update((each.sequence_number, each) for _, each in self._pending.values())
        for progress in state.progress:
            observation = observations[progress.sequence_number]
            _restore_progress(
                observation, progress, self._learner.method.get_receipt_size(observation)
            )
        for sequence_number, outcome in state.deferred:
            observation = observations[sequence_number]
            observation.deferred_outcome = _validate_saved_outcome(observation, outcome)
            self._deferred.append(observation)
        if self.schedule is not None:
            for sequence_number in sorted(observations):
                if sequence_number >= state.unconfirmed_start:
                    self._enqueue(observations[sequence_number])


def _is_unlearned(observation: Observation) -> bool:
    return observation.learned_outcome is None and observation.learning_probability > 0


def _validate_saved_outcome(observation: Observation, outcome: Outcome) -> Outcome:
    if np.shape(outcome) != (expected_shape := np.shape(observation.action_index)):
        raise InputError(
            f"the saved outcome of ask {show(observation.choice.id)} has shape "
            f"{np.shape(outcome)}; expected {expected_shape}"
        )
    for reward in split_outcome(outcome):
        values.number("a saved reward", reward, 0, 1)
    return outcome


def _restore_progress(
    observation: Observation, progress: _SavedProgress, receipt_size: int
) -> None:
    receipt = np.frombuffer(progress.receipt)
    if receipt.nbytes != receipt_size or not (np.abs(receipt) <= 2**53).all():
        raise InputError(
            f"the receipt of ask {show(observation.choice.id)} must hold {receipt_size // 8} "
            "finite numbers"
        )
    observation.learned_outcome = _validate_saved_outcome(observation, progress.learned_outcome)
    observation.receipt = progress.receipt
    observation.is_provisional = progress.is_provisional
