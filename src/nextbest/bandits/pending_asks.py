"""A bandit's asks, from the choice until a reward or expiry completes them."""

from collections.abc import Callable
from datetime import timedelta
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from nextbest.bandits.batches import naming, row_number
from nextbest.bandits.feedback import FeedbackScheduler
from nextbest.bandits.holdings import Holdings
from nextbest.bandits.learner import Learner
from nextbest.bandits.limits import OPEN_BYTES
from nextbest.bandits.observation import (
    Observation,
    Outcome,
    SavedChoice,
    find_action_indices,
    restore_observations,
    save_observations,
)
from nextbest.bandits.packing import Request, decode, pack
from nextbest.bandits.results import Slate
from nextbest.bandits.rewards import validate_outcome
from nextbest.bandits.state import Asks
from nextbest.core import values
from nextbest.core.choice import Choice
from nextbest.core.decision_tracker import (
    TimedDecisionTracker,
    get_decision_id,
    make_reused_id_error,
)
from nextbest.core.errors import ConflictError, InputError, show
from nextbest.core.limits import REMEMBERED_TELLS


class AskRecord(NamedTuple):
    """One ask with its reward, as a log needs it."""

    choice: Choice
    request: Request
    reward: Outcome
    timestamp: float | None
    sequence_number: int
    """the number of earlier asks of this bandit, withdrawn ones included"""


Listener = Callable[[AskRecord], None]


class PendingAsks(TimedDecisionTracker[Choice, Observation]):
    """Joins rewards to asks, passes them to the learner, and keeps each bucket's totals."""

    __slots__ = (
        "default_reward",
        "deployment_totals",
        "feedback",
        "learner",
        "learning_totals",
        "listener",
        "next_sequence_number",
        "requests",
        "withdrawn_count",
    )

    def __init__(
        self,
        learner: Learner,
        usual_menu: bytes,
        default_reward: float | None,
        window: float | timedelta | None,
        max_open: int,
    ) -> None:
        super().__init__(window, values.whole("max_open", max_open, 1))
        self.learner = learner
        self.listener: Listener | None = None
        self.default_reward = min(max(0.0, learner.low), learner.high)
        if default_reward is not None:
            self.default_reward = values.number(
                "default_reward", default_reward, learner.low, learner.high
            )
        self.feedback = FeedbackScheduler(
            learner, learner.scale_outcome(self.default_reward), self.pending
        )
        self.next_sequence_number = 0
        self.withdrawn_count = 0
        self.requests = Holdings(usual_menu)
        # A count of completed asks, and the sum of their rewards scaled to [0, 1].
        self.learning_totals = [0, 0.0]
        self.deployment_totals = [0, 0.0]

    @property
    def asked_count(self) -> int:
        """The number of asks that were not withdrawn."""
        return self.next_sequence_number - self.withdrawn_count

    def add_ask(
        self,
        choice: Choice,
        context: bytes,
        packed_menu: bytes,
        action_index: Any,
        learning_probability: float,
        action_offset: int,
        timestamp: float | None,
    ) -> None:
        """Track a new ask. This inlines `add`, since it runs in every decision."""
        pending, requests = self.pending, self.requests
        if timestamp is not None:
            self.advance(timestamp)
        menu = requests.last
        if packed_menu != menu.packed:  # Comparing is far quicker than hashing.
            menu = requests.turn_to(packed_menu)
        menu.holders += 1
        requests.size += len(context)
        sequence_number = self.next_sequence_number
        self.next_sequence_number = sequence_number + 1
        ask = Observation(
            choice,
            context,
            menu,
            action_index,
            learning_probability,
            action_offset,
            timestamp,
            sequence_number,
        )
        pending[choice.id] = (choice, ask)
        while len(pending) > self.capacity or requests.size > OPEN_BYTES:
            self.expire_oldest()
        if sequence_number >= self.feedback.next_step_time:
            self.feedback.record_ask(ask)

    def repeat_ask(
        self, id: str, context: Any, actions: Any, slate_shape: tuple[int, bool] | None = None
    ) -> Choice:
        """Return a remembered ask's choice, or raise `ConflictError` if the request differs.

        A `context` or `actions` of None is not compared. `slate_shape` is (size, ordered). The
        request of a completed ask is not kept, so only its action is checked against `actions`.
        """
        choice = (self.pending.get(id) or self.completed[id])[0]
        shown = choice.action if isinstance(choice, Slate) else (choice.action,)
        if slate_shape != ((len(shown), choice.ordered) if isinstance(choice, Slate) else None):
            raise make_reused_id_error(id, "size or ordered")
        request = pack(context, list(shown) if actions is None else actions, self.learner.schema)
        if not set(shown) <= request.actions.keys():
            raise make_reused_id_error(id, "actions")
        if id in self.pending:
            earlier = self.pending[id][1].request
            if actions is not None and earlier.actions != request.actions:
                raise make_reused_id_error(id, "actions")
            if context is not None and earlier.context != request.context:
                raise make_reused_id_error(id, "context")
        return choice

    def complete_unanswered(self, choice: Choice, payload: Observation) -> None:
        self.complete_ask(payload, payload.fill_outcome(self.default_reward), True)

    def withdraw(self, choice: Choice | str | int) -> None:
        """Remove a pending ask that was never shown."""
        found, ask = self.get_pending(choice)
        del self.pending[found.id]
        self.withdrawn_count += 1
        self.requests.release(ask.context, ask.menu)
        self.feedback.discard(ask)

    def overrule(self, choice: Choice) -> None:
        """Replace the choice of the pending ask with this id."""
        drawn, ask = self.get_pending(choice)
        action_index = find_action_indices(choice, list(decode(ask.menu.packed)))
        self.learner.retract_outcome(ask)
        ask.choice = choice
        ask.action_index = action_index
        ask.action_offset = 0
        if ask.learning_probability == drawn.probability and not isinstance(choice, Slate):
            ask.learning_probability = choice.probability
        self.pending[choice.id] = (choice, ask)

    def match_reward(
        self, choice: Any, reward: Any
    ) -> tuple[tuple[Choice, Observation] | None, Outcome]:
        """Return the pending ask that `reward` answers (None for a repeat), and the outcome."""
        id, learner = get_decision_id(choice), self.learner
        outcome = validate_outcome(
            self.recall(id), reward, learner.low, learner.high, self.default_reward
        )
        try:
            return self.find(id, outcome), outcome
        except ConflictError as error:
            if self.expired_count and np.all(np.equal(self.completed[id][1], self.default_reward)):
                raise ConflictError(f"{error} (an ask that expires is told the default)") from None
            raise

    def complete_asks(self, choices: Any, rewards: Any) -> None:
        """Complete each ask with its reward, in ask order, or none if any row is invalid."""
        if not all(np.iterable(each) and not isinstance(each, str) for each in (choices, rewards)):
            raise InputError("choices and rewards must be lists")
        choices, rewards = list(choices), list(rewards)
        if len(choices) != len(rewards):
            raise InputError(f"there are {len(choices):,} choices but {len(rewards):,} rewards")
        matches: dict[int, tuple[Observation, Outcome]] = {}
        for row, pair in enumerate(zip(choices, rewards, strict=True)):
            try:
                entry, outcome = self.match_reward(*pair)
                if (
                    entry
                    and matches.setdefault(entry[1].sequence_number, (entry[1], outcome))[1]
                    != outcome
                ):
                    raise ConflictError(f"ask {show(entry[0].id)} has two different rewards")
            except InputError:
                with naming(row_number(row)):
                    raise
        for sequence_number in sorted(matches):
            self.complete_ask(*matches[sequence_number])
        self.finish_delivery()

    def finish_delivery(self) -> None:
        """Learn every outcome that has been told."""
        self.feedback.finish_delivery(self.next_sequence_number)

    def complete_ask(self, ask: Observation, outcome: Any, is_expired: bool = False) -> None:
        """Learn a validated outcome, and complete its ask."""
        learner, feedback, pending = self.learner, self.feedback, self.pending
        if type(outcome) is float:
            low = learner.low
            scaled = reward = (outcome - low) / (learner.high - low)
        else:
            scaled = learner.scale_outcome(outcome)
            reward = sum(scaled) / len(scaled)
        if is_expired:
            feedback.record_expiry(ask, scaled)
        elif (
            feedback.schedule
            or ask.learned_outcome is not None
            or (len(pending) > 1 and self.next_sequence_number >= feedback.recording_start)
        ):
            feedback.record_outcome(ask, scaled, self.next_sequence_number)
        elif ask.action_offset < 0:  # Its delay is not needed, and only the counts learn.
            learner.tally.add(ask.choice.action, scaled)
        elif ask.learning_probability:
            learner.learn_outcome(ask, scaled)
        totals = self.learning_totals if ask.learning_probability else self.deployment_totals
        totals[0] += 1
        totals[1] += reward
        if (menu := ask.menu).holders > 1:  # `release` and `complete`, inlined for speed.
            menu.holders -= 1
            self.requests.size -= len(ask.context)
        else:
            self.requests.release(ask.context, menu)
        choice, completed = ask.choice, self.completed
        del pending[choice.id]
        completed[choice.id] = (choice, outcome)
        if len(completed) > REMEMBERED_TELLS:
            completed.popitem(False)
        if self.listener is not None:
            self.listener(_make_record(ask, outcome))

    def get_pending_records(self, start: int) -> list[AskRecord]:
        """Return a record for each pending ask from sequence number `start`, oldest first."""
        newest_first = (ask for _, ask in reversed(self.pending.values()))
        asks = takewhile(lambda ask: ask.sequence_number >= start, newest_first)
        return [_make_record(ask, ask.fill_outcome(self.default_reward)) for ask in asks][::-1]

    def get_state(self) -> Asks:
        """Return the state to save."""
        observations, requests = save_observations(ask for _, ask in self.pending.values())
        return Asks(
            asked=self.asked_count,
            expired=self.expired_count,
            learning=(int(self.learning_totals[0]), self.learning_totals[1]),
            deployed=(int(self.deployment_totals[0]), self.deployment_totals[1]),
            open=observations,
            requests=requests,
            told=[(SavedChoice.of(choice), outcome) for choice, outcome in self.completed.values()],
            withdrawn=self.withdrawn_count,
            feedback=self.feedback.get_state(self.next_sequence_number),
        )

    def restore_state(self, state: Asks) -> None:
        """Resume from `get_state`, validating whatever a kernel will read."""
        self.withdrawn_count = state.withdrawn
        self.next_sequence_number = state.asked + state.withdrawn
        self.expired_count = state.expired
        self.learning_totals = list(state.learning)
        self.deployment_totals = list(state.deployed)
        asks = restore_observations(state.open, state.requests, state.asked)
        for ask in asks:
            ask.menu = self.requests.turn_to(ask.menu.packed)
            ask.menu.holders += 1
            self.requests.size += len(ask.context)
        self.restore_entries(
            ((ask.choice, ask) for ask in asks),
            ((saved.choice(), outcome) for saved, outcome in state.told),
        )
        if state.feedback is not None:
            self.feedback.restore_state(state.feedback)


def _make_record(ask: Observation, outcome: Outcome) -> AskRecord:
    return AskRecord(ask.choice, ask.request, outcome, ask.timestamp, ask.sequence_number)
