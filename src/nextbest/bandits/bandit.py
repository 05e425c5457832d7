"""The ask and tell loop of a contextual bandit."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self, cast

import numpy as np

from nextbest.bandits import catalogue
from nextbest.bandits.batches import Logged, pack_many
from nextbest.bandits.buckets import compute_probabilities, draw_from_buckets
from nextbest.bandits.hashing import BAD
from nextbest.bandits.learner import Learner
from nextbest.bandits.limits import REQUEST_BYTES, SLATE_SIZE
from nextbest.bandits.observation import Outcome
from nextbest.bandits.packing import (
    NOTHING,
    UNPACKABLE,
    Request,
    candidates,
    decode,
    encode,
    encode_into,
    pack,
    refuse,
)
from nextbest.bandits.pending_asks import AskRecord, Listener, PendingAsks
from nextbest.bandits.rankings import draw_ranking
from nextbest.bandits.results import BanditResult, Slate
from nextbest.bandits.slates import draw_set
from nextbest.bandits.state import State
from nextbest.bandits.summary import summarize_asks
from nextbest.core import values
from nextbest.core.choice import Choice, Name
from nextbest.core.concurrency import acquires_lock
from nextbest.core.decision_tracker import given_id, new_id
from nextbest.core.engine import Time, TimedEngine
from nextbest.core.errors import InputError
from nextbest.core.saving import stored
from nextbest.core.streams import uniform

Actions = Mapping[Any, Any] | Iterable[Name]
_PLAIN_NUMBER_TYPES = frozenset((float, int, bool))
_MOST_BYTES = REQUEST_BYTES.most
_KEPT_BYTES = 2**16  # A buffer that has grown past this is given back.


class Bandit(TimedEngine):
    """Learns which item to show in which context.

    Args:
        actions: The usual candidates: names, or a mapping from each name to its features.
        method: A name from `METHODS`, a method with settings, or an object of your own.
        reward_range: The lowest and the highest reward.
        floor: The share of choices spread evenly, which keeps every probability above 0.
        deployment: The share of asks that get the best-looking item and teach nothing.
        default_reward: What an untold ask has earned. By default 0, or the nearest in range.
        window: The time after which an ask expires, where asks give their time as `at`.
        max_open: The oldest unanswered ask expires when there are more than this.
        seed: Fixes the draws.
    """

    __slots__ = (
        "_actions",
        "_asks",
        "_buffer",
        "_deployment",
        "_known",
        "_menu",
        "_names",
        "learner",
    )

    _kind = "bandit"
    _state_type = State

    def __init__(
        self,
        actions: Actions | None = None,
        *,
        method: Any = "auto",
        reward_range: tuple[float, float] = (0, 1),
        floor: float = 0.01,
        deployment: float = 0.0,
        default_reward: float | None = None,
        window: float | timedelta | None = None,
        max_open: int = 100_000,
        seed: int | None = None,
    ) -> None:
        self.learner = Learner(catalogue.find(method), floor, reward_range)
        self._menu = b"" if actions is None else pack(None, candidates(actions)).packed_menu
        self._asks = PendingAsks(self.learner, self._menu, default_reward, window, max_open)
        self._deployment = values.number("deployment", deployment, 0, 1)
        self._initialize_rng(seed)
        self._buffer = bytearray()
        self._actions = decode(self._menu) if self._menu else None
        self._names: list[Name] = list(self._actions or ())
        self._known = self._actions if isinstance(self._actions, dict) else None

    @property
    def actions(self) -> dict[Name, Any]:
        """A copy of the usual candidates: each name with its features, or None."""
        return Request(NOTHING, self._menu).actions if self._menu else {}

    @property
    def floor(self) -> float:
        """The share of all choices that is spread evenly over the candidates."""
        return self.learner.floor * (1 - self._deployment)

    @property
    def window(self) -> float | None:
        """The seconds for which an ask awaits its reward."""
        return self._asks.window

    @property
    def default_reward(self) -> float:
        """The reward of an ask that is never told."""
        return self._asks.default_reward

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and the highest reward."""
        return self.learner.low, self.learner.high

    @property
    def listener(self) -> Listener | None:
        """A function that receives an `AskRecord`, under the lock, as each ask completes."""
        return self._asks.listener

    @listener.setter
    def listener(self, listener: Listener | None) -> None:
        self._asks.listener = listener

    @property
    def next_sequence_number(self) -> int:
        """The `sequence_number` that the next ask's record will have."""
        return self._asks.next_sequence_number

    def get_pending_records(self, start: int = 0) -> list[AskRecord]:
        """Return the unanswered asks from sequence number `start`, with the default reward."""
        return self._asks.get_pending_records(start)

    def _get_tracker(self) -> PendingAsks:
        return self._asks

    def _options(self) -> dict[str, Any]:
        return {
            "reward_range": self.reward_range,
            "floor": self.learner.floor,
            "deployment": self._deployment,
            "default_reward": self._asks.default_reward,
            "window": self._asks.window,
            "max_open": self._asks.capacity,
        }

    def copy(self, **options: Any) -> Self:
        """A bandit that knows what this one has learned, with no asks. Options replace its own."""
        for fixed in {"method", "reward_range"} & options.keys():
            raise InputError(f"a copy keeps its {fixed}")
        options = {"actions": self._actions, **self._options(), **options}
        bandit = type(self)(method=self.learner.method, **options)
        self._asks.finish_delivery()
        bandit.learner.resume(*self.learner.state())
        bandit.learner.tally.confirm_all()
        return bandit

    def _candidates(self, actions: Actions | None) -> Any:
        if actions is not None:
            return candidates(actions, self._known)
        if self._actions is None:
            raise InputError("there are no candidates: pass actions= here or to Bandit")
        return self._actions

    @acquires_lock
    def ask(
        self,
        context: Any = None,
        actions: Actions | None = None,
        *,
        id: str | int | None = None,
        at: Time | None = None,
    ) -> Choice:
        """The item to show. `actions` are this request's candidates, in place of the usual ones."""
        self._lock.acquire()
        try:
            if id is None:
                id = new_id()
            elif self._asks.recall(id := given_id(id)):
                return self._repeat_ask(id, context, actions)
            if at is not None:
                at = values.moment("at", at)
            try:
                packed = NOTHING if context is None else encode(context)
                if actions is None and self._menu:
                    actions, menu = self._names, self._menu
                else:
                    if type(actions) is not dict:
                        actions = self._candidates(actions)
                    encode_into(actions, self._buffer)
                    if self._buffer != (menu := self._asks.requests.last.packed):
                        menu = bytes(self._buffer)
                        if len(menu) > _KEPT_BYTES:
                            self._buffer = bytearray()
            except InputError:
                raise
            except UNPACKABLE:
                self._buffer = bytearray()
                refuse(context, actions)
            learner = self.learner
            if (schema := learner.schema) is not None:
                packed = schema.convert_context(packed)
                menu = schema.convert_menu(menu) if schema.converts_menus else menu
            if len(packed) + len(menu) > _MOST_BYTES:
                REQUEST_BYTES.check(len(packed) + len(menu))
            if self._deployment:
                pick, probability, learning, hint = self._choose(packed, menu)
            else:  # `_choose`, inlined for speed.
                pick, probability, hint = learner.method.choose(
                    packed, menu, self._stream, learner.floor
                )
                learning = probability
            if pick == BAD:
                refuse(context, actions)
            action = (actions if type(actions) is list else list(actions))[pick]
            if type(action) is not str and type(action) is not int:
                action = values.name("action", action)
            choice = Choice(id, action, probability)
            self._asks.add_ask(choice, packed, menu, pick, learning, hint, at)
            return choice
        finally:
            self._lock.release()

    def _repeat_ask(
        self,
        id: str,
        context: Any,
        actions: Actions | None,
        slate_shape: tuple[int, bool] | None = None,
    ) -> Choice:
        actions = None if actions is None else self._candidates(actions)
        return self._asks.repeat_ask(id, context, actions, slate_shape)

    def _choose(self, context: bytes, menu: bytes) -> tuple[int, float, float, int]:
        """Return `draw_from_buckets`' values, and the action offset of `Method.choose`."""
        learner = self.learner
        if self._deployment:
            request = Request(context, menu)
            return *draw_from_buckets(learner, request, self._deployment, self._stream), 0
        index, probability, offset = learner.method.choose(
            context, menu, self._stream, learner.floor
        )
        return index, probability, probability, offset

    def probabilities(
        self, context: Any = None, actions: Actions | None = None
    ) -> dict[Name, float]:
        """The chance that `ask` would give each candidate."""
        request = pack(context, self._candidates(actions), self.learner.schema)
        self._asks.finish_delivery()
        overall = compute_probabilities(self.learner, request, self._deployment)[0]
        return dict(zip(request.actions, overall.tolist(), strict=True))

    def ask_many(
        self,
        contexts: Any,
        actions: Actions | None = None,
        *,
        ids: Sequence[str | int] | None = None,
        at: Time | None = None,
    ) -> list[Choice]:
        """A choice for each context of a list, matrix or frame. One bad row refuses them all."""
        actions = None if actions is None else self._candidates(actions)
        batch = pack_many(contexts, self._candidates(actions)).apply_schema(self.learner.schema)
        at = None if at is None else values.moment("at", at)
        if len(batch) > self._asks.capacity:
            raise InputError(
                f"{len(batch):,} asks would be more than max_open, {self._asks.capacity:,}"
            )
        keys = None if ids is None else [given_id(id) for id in values.names("ids", ids, 0)]
        if keys is not None and len(keys) != len(batch):
            raise InputError(f"there are {len(batch):,} contexts but {len(keys):,} ids")
        if not len(batch):
            return []
        first = batch.request(0)
        menu, names, choices = first.packed_menu, list(first.actions), []
        retries = {
            id: self._repeat_ask(id, batch.request(row).context, actions)
            for row, id in enumerate(keys or ())
            if self._asks.recall(id)
        }
        for row, (start, end) in enumerate(batch.spans[:, :2].tolist()):
            id, packed = new_id() if keys is None else keys[row], batch.data[start:end]
            if (choice := retries.get(id)) is None:
                pick, probability, learning, hint = self._choose(packed, menu)
                choice = Choice(id, names[pick], probability)
                self._asks.add_ask(choice, packed, menu, pick, learning, hint, at)
            choices.append(choice)
        return choices

    def ask_slate(
        self,
        context: Any = None,
        actions: Actions | None = None,
        *,
        size: int,
        ordered: bool = True,
        id: str | int | None = None,
        at: Time | None = None,
    ) -> Slate:
        """`size` different items, for positions that differ in prominence if `ordered`."""
        id = new_id() if id is None else given_id(id)
        if self._asks.recall(id):
            return cast(Slate, self._repeat_ask(id, context, actions, (size, ordered)))
        request, at = (
            pack(context, self._candidates(actions), self.learner.schema),
            None if at is None else values.moment("at", at),
        )
        names, floor = list(request.actions), self.learner.floor
        ordered = values.flag("ordered", ordered)
        SLATE_SIZE.check(size := values.whole("size", size, 1))
        if size > len(names):
            raise InputError(f"size is {size}, but there are only {len(names)} candidates")
        if self._deployment:
            raise InputError("slates have no deployment bucket: make the bandit without one")
        chances = (1 - floor) * self.learner.method.slate(request, size, ordered)
        chances += floor * (1 if ordered else size) / len(names)
        if ordered:
            picks, probability = draw_ranking(chances, self._stream)
        else:
            picks, probability = draw_set(chances[0], size, uniform(self._stream))
        each = np.minimum(chances[np.arange(len(chances)), picks], 1.0).tolist()
        shown = tuple(names[pick] for pick in picks.tolist())
        slate = Slate(id, shown, min(probability, 1.0), tuple(each), ordered)
        self._asks.add_ask(slate, request.packed_context, request.packed_menu, picks, 1.0, 0, at)
        return slate

    @acquires_lock
    def tell(self, choice: Choice | str | int, reward: Any, /, *, at: Time | None = None) -> None:
        """The reward of a choice, or of its id. A slate takes a list, or a mapping by name."""
        self._lock.acquire()
        try:
            asks, learner = self._asks, self.learner
            if at is not None:
                at = values.moment("at", at)
            entry = asks.pending.get(choice.id) if type(choice) is Choice else None
            if (
                entry is not None
                and type(reward) in _PLAIN_NUMBER_TYPES
                and learner.low <= reward <= learner.high
            ):
                outcome: Outcome = float(reward)
            else:
                entry, outcome = asks.match_reward(choice, reward)
            if entry is not None:
                asks.complete_ask(entry[1], outcome)
            if at is not None:
                asks.advance(at)
        finally:
            self._lock.release()

    def tell_many(self, choices: Any, rewards: Any) -> None:
        """A reward for each choice or id. One bad row refuses them all."""
        self._asks.complete_asks(choices, rewards)

    def advance(self, at: Time) -> None:
        """Let time pass, so that asks whose window has closed get the default reward."""
        self._asks.advance(values.moment("at", at))

    def expire(self) -> None:
        """Give every open ask the default reward."""
        self._asks.finish_delivery()
        while self._asks.pending:
            self._asks.expire_oldest()

    def withdraw(self, choice: Choice | str | int) -> None:
        """Forget an open ask that was never shown. Its id may be asked again."""
        self._asks.withdraw(choice)

    def overrule(self, choice: Choice) -> None:
        """Make the open ask with this id stand as a logged choice."""
        self._asks.overrule(choice)

    def fit(self, contexts: Any, actions: Any, rewards: Any, probabilities: Any = None) -> Self:
        """Also learn from past choices among the usual candidates, by default uniform ones."""
        menu = self._candidates(None)
        self.learner.learn([Logged.of_arrays(contexts, menu, actions, rewards, probabilities)])
        return self

    def predict(self, contexts: Any, actions: Actions | None = None) -> list[Name]:
        """The best-looking item for each context, with no exploration and no reward to come."""
        menu = self._candidates(actions)
        batch = pack_many(contexts, menu)
        self._asks.finish_delivery()
        picks = self.learner.best(batch)
        return np.array(values.names("actions", menu), object)[picks].tolist()  # type: ignore[no-any-return]

    def result(self) -> BanditResult:
        """The counts of asks, and the mean reward overall, by bucket and by item."""
        return summarize_asks(
            self._asks, next(iter(self._names), None), has_deployment_bucket=self._deployment > 0
        )

    def _state(self) -> State:
        learner = self.learner
        learned, tally, names = learner.state()
        settings, needs = catalogue.describe(learner.method)
        return State(
            menu=self._menu or None,
            method=learner.method.name,
            settings=settings,
            needs=needs,
            options=self._options(),
            stream=self._stream,
            learned=dict(learned),
            tally=dict(tally),
            names=names,
            asks=self._asks.get_state(),
        )

    @classmethod
    def _restore(cls, state: State, parts: Mapping[str, Any]) -> Self:
        method = catalogue.rebuild(state.method, state.settings, state.needs, parts)
        bandit = cls(decode(state.menu) if state.menu else None, method=method, **state.options)
        bandit._stream = stored("stream", state.stream, np.uint64, (4,))
        bandit.learner.resume(state.learned, state.tally, state.names)
        bandit._asks.restore_state(state.asks)
        return bandit
