"""The default method: it holds the models' arrays, grows them, and calls the kernels."""

import struct
from typing import Any, TypeVar

import numpy as np

from nextbest.bandits.arrays import Arrays, loaded
from nextbest.bandits.auto import dense, learning, many, plain, scoring, sparse
from nextbest.bandits.auto.desk import Desk
from nextbest.bandits.auto.learning import FINAL, PROVISIONAL, REVISION
from nextbest.bandits.auto.model import (
    BLENDED_PREDICTION,
    COLUMNS_USED,
    LEARNED_REWARD,
    NOW,
    OWNERS,
    RECEIPT_SIZE,
    RELEVANCE,
    REMEMBERED,
    SEAT,
    SEATS_TAKEN,
    SHAKEN,
    SHOWN,
    Model,
)
from nextbest.bandits.auto.neighbours import BLOCK, MEMORY
from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.drawing import soften_places
from nextbest.bandits.hashing import BAD, locate, menu_keys
from nextbest.bandits.inner import Direct
from nextbest.bandits.limits import KEPT_ITEMS, KEPT_WEIGHTS
from nextbest.bandits.method import Method
from nextbest.bandits.observation import Observation, Outcome, split_outcome
from nextbest.bandits.packing import NOTHING, Request
from nextbest.bandits.results import Slate
from nextbest.bandits.scaling import COLUMNS, Scales
from nextbest.bandits.slates import fill_positions
from nextbest.bandits.store import Store
from nextbest.core import values
from nextbest.core.kernels import Floats, Ints, Singles, Stream
from nextbest.core.saving import stored

A = TypeVar("A", Floats, Singles)
Chosen = tuple[int, float, int]

_SURVEYS = 4  # The first rewards set the scales from every candidate, not only the one shown.
_SLATE_SOFTNESS = 0.25  # Items must trade places before their worth can be told from the place's.
_CHOOSE, _RATE, _LEARN = Direct(scoring.choose), Direct(scoring.rate), Direct(learning.learn_one)
_read_prediction = struct.Struct("d").unpack_from
_COUNT, _CONFIRM = Direct(plain.choose), Direct(learning.confirm_one)

# What a file of format 1 lacks. Its weights keep the priors under which they were learned.
_FORMAT_1 = {
    "spreads": np.array(
        [
            [[3.0, 0.3], [0.4, 0.15], [0.3, 0.5], [0.3, 0.5]],
            [[3.0, 0.5], [1.5, 4.0], [2.0, 5.0], [2.0, 5.0]],
            [[3.0, 0.3], [0.6, 0.7], [0.3, 0.5], [0.3, 0.5]],
        ]
    ),
    "scatter": np.zeros(COLUMNS),
    "bends": np.zeros(COLUMNS),
}


def _padded(array: A, shape: tuple[int, ...]) -> A:
    if array.shape == shape:
        return array
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


class Auto(Method):
    """Blends three models of the reward, each as far as it has predicted well, and explores the
    candidates that could be best. A request without features is decided from counts alone."""

    name = "auto"

    def start(self) -> None:
        self._scales = Scales()
        self._weights, self._seating = Store(sparse.WIDTH, KEPT_WEIGHTS), Store(2, KEPT_ITEMS)
        numbers = np.zeros(OWNERS + dense.SEATS)
        numbers[COLUMNS_USED] = numbers[RELEVANCE:OWNERS] = 1.0
        self._desk = Desk()
        empty = np.zeros((0, dense.REMOVED, 0)), np.zeros((0, 0, BLOCK), np.float32)
        rest = np.zeros((0, 2)), sparse.SPREADS.copy(), np.zeros(COLUMNS), np.zeros(COLUMNS)
        self._assemble(Model(numbers, *self._tables(), *empty, *rest), 0)

    def _tables(self) -> tuple[Floats, Floats, Floats]:
        return self._scales.table, self._weights.table, self._seating.table

    def _assemble(self, model: Model, spare: int) -> None:
        """Take a model, with the present tables, a free seat and `spare` free columns."""
        numbers, seats = model.numbers, model.seats
        columns = max(seats.shape[2], min(COLUMNS, (int(numbers[COLUMNS_USED]) + spare + 7) & -8))
        count = max(len(seats), min(dense.SEATS, 1 << int(numbers[SEATS_TAKEN]).bit_length()))
        self._model = Model(
            numbers,
            *self._tables(),
            _padded(seats, (count, dense.REMOVED + columns, columns)),
            _padded(model.points, (MEMORY // BLOCK, columns, BLOCK)),
            _padded(model.outcomes, (MEMORY, 2)),
            model.spreads,
            model.scatter,
            model.bends,
        )
        self._young = bool(numbers[NOW] < _SURVEYS)
        self._desk.wipe()

    def _grow(self, spare: int) -> None:
        for store in (self._scales, self._weights, self._seating):
            store.make_room()
        self._assemble(self._model, spare)

    def choose(self, context: bytes, menu: bytes, stream: Stream, floor: float) -> Chosen:
        desk = self._desk
        if menu != desk.menu or len(context) > desk.spare:
            desk.lay(context, menu)
        if desk.size == BAD:
            return self._refuse()
        if desk.described or context != NOTHING:
            chosen: Chosen = _CHOOSE.call(
                self._model, desk.space, desk.size, context, stream, floor
            )
            if chosen[0] >= 0:
                return chosen
            if chosen[0] != scoring.FEATURELESS:
                return self._refuse()
        return _COUNT.call(self.tally.table, desk.counted, stream, floor)  # type: ignore[no-any-return]

    def _refuse(self) -> Chosen:
        self._desk = Desk()  # It may have grown past any request that is allowed.
        return BAD, 0.0, 0

    def _rate(self, request: Request, mode: int, modelled: bool = False) -> tuple[Floats, Floats]:
        """Scores and their widths: from counts alone, unless `modelled` or there are features."""
        desk, context, menu = self._desk, request.packed_context, request.packed_menu
        if menu != desk.menu or len(context) > desk.spare:
            desk.lay(context, menu)
        if not (modelled or desk.described or menu_keys(context, menu)[1]):
            return self._count(request, mode)
        _RATE.call(self._model, desk.space, desk.size, context, mode)
        scratch = desk.space[2]
        return scratch.scores[: desk.size].copy(), scratch.widths[: desk.size].copy()

    def _count(self, request: Request, mode: int) -> tuple[Floats, Floats]:
        explore, softened = mode >= scoring.BOUNDS, mode == scoring.WEIGHTS
        return plain.score(self.tally.table, request.keys, explore, softened)

    def _table(self, batch: Batch, width: int, mode: int) -> Floats:
        table = np.empty((len(batch), width))
        featureless = many.score_many(self._model, batch.data, batch.spans, mode, table)
        for row in np.flatnonzero(featureless).tolist():
            scores = self._count(batch.request(row), mode)[0]
            table[row, : len(scores)] = scores
        return table

    def tables(self, batch: Batch, width: int, scores: bool) -> Floats:
        return self._table(batch, width, scoring.RANKS if scores else scoring.WEIGHTS)

    def means(self, batch: Batch, width: int) -> Floats:
        """The expected reward of each row's candidates, padded to `width` with NaN."""
        return self._table(batch, width, scoring.MEANS)

    def weights(self, request: Request) -> Floats:
        return self._rate(request, scoring.WEIGHTS)[0]

    def scores(self, request: Request) -> Floats:
        return self._rate(request, scoring.RANKS)[0]

    def slate(self, request: Request, size: int, ordered: bool) -> Floats:
        # Counts cannot tell an item from its position, so a ranking always uses the models.
        mode = scoring.SLATE_BOUNDS if ordered else scoring.BOUNDS
        weights = soften_places(*self._rate(request, mode, ordered), size, _SLATE_SOFTNESS)
        return fill_positions(weights, weights[0], size, ordered)

    def _learn_item(
        self, context: bytes, menu: bytes, offset: int, position: int, reward: float, mode: int
    ) -> None:
        """Pass `learning.learn_one` the reward of the item at `offset`."""
        desk = self._desk
        if self._young:
            while not learning.survey(self._scales.table, menu):
                self._grow(0)
        if len(context) + len(menu) > desk.taken:
            desk.take(len(context) + len(menu))
        while spare := _LEARN.call(
            self._model, desk.lesson, context, menu, offset, position, reward, mode
        ):
            self._grow(spare)
        if self._young:
            self._young = bool(self._model.numbers[NOW] < _SURVEYS)

    @staticmethod
    def _locate_items(request: Request, picks: Ints, ordered: bool) -> list[tuple[int, int]]:
        """Return each pick's offset and position, or nothing if the counts alone learn."""
        context, menu = request.packed_context, request.packed_menu
        if not (ordered or menu_keys(context, menu)[1]):
            return []
        spans = np.array([[0, 0, 0, len(menu)]]).repeat(len(picks), axis=0)
        offsets = locate(menu, spans, picks, False)[0][:, 1].tolist()
        return [(offset, position * ordered) for position, offset in enumerate(offsets)]

    def _locate_observation(self, observation: Observation) -> list[tuple[int, int]]:
        if observation.action_offset:
            return [(observation.action_offset, 0)]
        choice, picks = observation.choice, np.atleast_1d(observation.action_index)
        return self._locate_items(
            observation.request, picks, isinstance(choice, Slate) and choice.ordered
        )

    def learn(self, request: Request, pick: int, probability: float, reward: float) -> None:
        context, menu = request.packed_context, request.packed_menu
        for offset, _ in self._locate_items(request, np.array([pick]), False):
            self._learn_item(context, menu, offset, 0, float(reward), FINAL)

    def learn_observation(self, observation: Observation, outcome: Any) -> None:
        context, menu = observation.context, observation.menu.packed
        if offset := observation.action_offset:
            self._learn_item(context, menu, offset, 0, outcome, FINAL)
            return
        for item, reward in zip(
            self._locate_observation(observation), split_outcome(outcome), strict=False
        ):
            self._learn_item(context, menu, *item, reward, FINAL)

    def learn_provisional(self, observation: Observation, outcome: Outcome) -> bytes:
        context, menu, receipts = observation.context, observation.menu.packed, b""
        if (offset := observation.action_offset) and type(outcome) is float:
            self._learn_item(context, menu, offset, 0, outcome, PROVISIONAL)
            return self._desk.lesson[2].receipt.tobytes()
        for item, reward in zip(
            self._locate_observation(observation), split_outcome(outcome), strict=False
        ):
            self._learn_item(context, menu, *item, reward, PROVISIONAL)
            receipts += self._desk.lesson[2].receipt.tobytes()
        return receipts

    def revise_observation(self, observation: Observation, outcome: Outcome) -> None:
        context, menu = observation.context, observation.menu.packed
        receipts = np.frombuffer(observation.receipt).reshape(-1, RECEIPT_SIZE)
        items = self._locate_observation(observation)
        for revision in observation.list_revisions(outcome) if items else ():
            if len(context) + len(menu) > self._desk.taken:
                self._desk.take(len(context) + len(menu))
            receipt = self._desk.lesson[2].receipt
            receipt[:] = receipts[revision.position]
            receipt[LEARNED_REWARD] = revision.previous_reward
            self._learn_item(context, menu, *items[revision.position], revision.reward, REVISION)

    def confirm_observation(self, observation: Observation, detects_change: bool) -> None:
        if detects_change and (receipt := observation.receipt):
            numbers, seats, offset = self._model.numbers, self._model.seats, 8 * BLENDED_PREDICTION
            for reward in split_outcome(observation.learned_outcome):
                _CONFIRM.call(numbers, seats, _read_prediction(receipt, offset)[0], reward)
                offset += 8 * RECEIPT_SIZE

    def get_receipt_size(self, observation: Observation) -> int:
        return 8 * RECEIPT_SIZE * len(self._locate_observation(observation))

    def learn_many(self, logged: Logged) -> None:
        done, batch = 0, logged.batch
        if self._young:
            done = min(len(logged), _SURVEYS)
            super().learn_many(logged.take(slice(done)))
        while done < len(logged):
            last = min(len(logged), done + 16_384)
            done, spare = learning.learn_many(
                self._model, batch.data, batch.spans, logged.found, logged.rewards, done, last
            )
            if spare:
                self._grow(spare)
        self._young = bool(self._model.numbers[NOW] < _SURVEYS)
        self._desk.wipe()

    def state(self) -> Arrays:
        model = self._model
        columns, taken = int(model.numbers[COLUMNS_USED]), int(model.numbers[SEATS_TAKEN])
        kept = int(min(model.numbers[REMEMBERED], MEMORY))
        return {
            "numbers": model.numbers.copy(),
            "scales": self._scales.rows(),
            "weights": self._weights.rows(),
            "seating": self._seating.rows(),
            "seats": model.seats[:taken, : dense.REMOVED + columns, :columns].copy(),
            "points": model.points[: -(-kept // BLOCK), :columns].copy(),
            "outcomes": model.outcomes[:kept].copy(),
            "spreads": model.spreads.copy(),
            "scatter": model.scatter.copy(),
            "bends": model.bends.copy(),
        }

    def restore(self, arrays: Arrays) -> None:
        arrays = {**_FORMAT_1, **arrays}
        numbers = loaded(arrays, "numbers", OWNERS + dense.SEATS)
        columns = values.whole("columns", numbers[COLUMNS_USED], 1, COLUMNS)
        taken = values.whole("seats", numbers[SEATS_TAKEN], 0, dense.SEATS)
        kept = min(values.whole("remembered", numbers[REMEMBERED]), MEMORY)
        values.whole("shaken", numbers[SHAKEN], 0, values.whole("now", numbers[NOW]))
        self._scales.resume(arrays, columns)
        self._weights.restore("weights", arrays["weights"])
        self._seating.restore("seating", arrays["seating"])
        stored("seating", self._seating.rows()[:, SEAT].copy(), np.float64, (None,), 0, taken)
        stored("seating", self._seating.rows()[:, SHOWN].copy(), np.float64, (None,), 0)
        shape = (-(-kept // BLOCK), columns, BLOCK)
        model = Model(
            numbers,
            *self._tables(),
            loaded(arrays, "seats", taken, dense.REMOVED + columns, columns),
            stored("points", arrays["points"], np.float32, shape, -1e9, 1e9).copy(),
            loaded(arrays, "outcomes", kept, 2, low=0, high=2**52),
            loaded(arrays, "spreads", *sparse.SPREADS.shape, low=0, high=100),
            loaded(arrays, "scatter", COLUMNS, low=0),
            loaded(arrays, "bends", COLUMNS, low=0, high=columns - 1),
        )
        self._assemble(model, 0)
