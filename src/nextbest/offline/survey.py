"""The first pass over a log, and reading its events in ask order with their final rewards."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from nextbest.bandits.batches import Logged
from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints
from nextbest.offline.logs import Log
from nextbest.offline.ordering import AskOrder, OrderSummary, SortKeys
from nextbest.offline.revisions import PENDING, Revisions, drop_revision_rows
from nextbest.offline.sorting import sort_events
from nextbest.runner import Progress, Runner

T = TypeVar("T")
RewardRange = tuple[float, float]

_SAMPLE_SIZE = 2**16  # The events, over all parts, from which quantiles of the order are estimated.
_MIN_PART_SAMPLE_SIZE = 32
FIRST_KEY, LAST_KEY = complex(-math.inf, 0), complex(math.inf, 0)


def find_usual_range(low: float, high: float) -> RewardRange | None:
    """Return the range of clicks, or of costs, that contains these rewards, or None."""
    ranges = ((0.0, 1.0), (-1.0, 0.0), (-1.0, 1.0))
    return next(((start, end) for start, end in ranges if start <= low and high <= end), None)


def compute_logging_probabilities(logged: Logged) -> Floats:
    """Return the probability that each event's action was both drawn and logged."""
    return logged.probabilities if logged.kept is None else logged.probabilities * logged.kept


class _PartSurvey(NamedTuple):
    """The result of reading one part, in values that a worker can return."""

    summary: dict[str, Any] | None
    min_reward: float
    max_reward: float
    min_probability: float
    max_slate_size: int
    actions: list[Name]
    revisions: Sequence[Any] | None
    sample_stride: int
    sample_timestamps: Floats
    """those of the events whose positions in the part are multiples of `sample_stride`"""


def _survey_part(sample_size: int, needs_probabilities: bool, part: Log) -> _PartSurvey:
    summary: OrderSummary | None = None
    min_reward, max_reward, min_probability, max_slate_size = 0.0, 0.0, 1.0, 1
    revisions, stride, sample = [], 1, np.empty(0)
    for rows in part.batches():
        if needs_probabilities:
            part.require_probabilities(rows)
        min_reward = min(min_reward, float(rows.rewards.min()))
        max_reward = max(max_reward, float(rows.rewards.max()))
        min_probability = min(min_probability, float(compute_logging_probabilities(rows).min()))
        max_slate_size = max(max_slate_size, rows.max_slate_size)
        start = summary.row_count if summary else 0
        if rows.revisions is not None:
            revisions.append(Revisions.collect(rows, start))
        if not len(events := drop_revision_rows(rows)):
            continue
        batch_summary = OrderSummary.from_events(events)
        summary = summary + batch_summary if summary else batch_summary
        timestamps = np.zeros(len(events)) if events.timestamps is None else events.timestamps
        sample = np.concatenate([sample, timestamps[-start % stride :: stride]])
        while len(sample) > sample_size:
            stride, sample = 2 * stride, sample[::2]
    return _PartSurvey(
        msgspec.structs.asdict(summary) if summary else None,
        min_reward,
        max_reward,
        min_probability,
        max_slate_size,
        part.get_actions(),
        Revisions.join(revisions),
        stride,
        sample.copy(),
    )


class Part(NamedTuple):
    """One file of a log, with the positions of its events in the whole log."""

    log: Log
    start: int
    end: int
    order: AskOrder
    revisions: Revisions | None
    min_timestamp: float
    max_timestamp: float

    def overlaps(self, first_key: complex, last_key: complex) -> bool:
        """Whether the part may hold events whose sort keys lie between these."""
        if self.order.uses_timestamps:
            return first_key.real <= self.max_timestamp and self.min_timestamp <= last_key.real
        if self.order.is_shuffled:
            return True
        starts_before_end = (first_key.real, first_key.imag) < (0, self.end)
        return starts_before_end and (last_key.real, last_key.imag) > (0, self.start)

    def read_events(
        self, first_key: complex = FIRST_KEY, last_key: complex = LAST_KEY
    ) -> Iterator[tuple[Logged, Ints]]:
        """Yield the events whose keys are in a half-open range, in file order, with positions."""
        start = self.start
        for rows in self.log.batches():
            logged = drop_revision_rows(rows)
            logged = logged.take(slice(self.end - start))  # The file may have grown.
            positions = np.arange(start, start := start + len(logged))
            if self.revisions is not None:
                logged, positions = self.revisions.apply(logged, positions)
            is_past_range = False
            if (first_key, last_key) != (FIRST_KEY, LAST_KEY):
                keys = self.order.compute_keys(logged.timestamps, positions)
                indices = np.flatnonzero((keys >= first_key) & (keys < last_key))
                is_past_range = self.order.is_file_order and bool((keys >= last_key).any())
                logged, positions = logged.take(indices), positions[indices]
            if len(logged):
                yield logged, positions
            if is_past_range or start == self.end:
                return
        raise InputError("the log changed while it was being read")


def read_in_ask_order(
    parts: Sequence[Part], first_key: complex = FIRST_KEY, last_key: complex = LAST_KEY
) -> Iterator[Logged]:
    """Yield the events of `parts` whose keys are in a half-open range, in ask order."""

    def locate(position: int) -> str:
        part = next(part for part in parts if part.start <= position < part.end)
        logged, positions = next(each for each in part.read_events() if each[1][-1] >= position)
        return logged.where(int(np.searchsorted(positions, position)))

    batches = (batch for part in parts for batch in part.read_events(first_key, last_key))
    return sort_events(batches, parts[0].order, locate) if parts else iter(())


@dataclass(frozen=True)
class Survey:
    """What one pass over a whole log found."""

    parts: list[Part]
    reward_range: RewardRange
    min_probability: float
    max_slate_size: int
    sample_keys: SortKeys
    """sorted"""
    sample_ranks: Floats
    """the estimated number of events before each of `sample_keys`"""

    @property
    def row_count(self) -> int:
        """The number of events, before withdrawn and superseded ones are removed."""
        return self.parts[-1].end

    def estimate_key(self, rank: int) -> complex:
        """Return a sort key that about `rank` events precede, and exactly so in file order."""
        if not 0 < rank < self.row_count:
            return FIRST_KEY if rank <= 0 else LAST_KEY
        if self.parts[0].order.is_file_order:
            return complex(0, rank)
        return complex(self.sample_keys[np.searchsorted(self.sample_ranks, rank, "right") - 1])


def survey_log(
    log: Log,
    runner: Runner | None = None,
    progress: Progress | None = None,
    *,
    needs_probabilities: bool = False,
) -> Survey:
    """Validate a whole log, complete its candidates, and determine its order and revisions."""
    sample_size = max(_SAMPLE_SIZE // len(log.parts()), _MIN_PART_SAMPLE_SIZE)
    survey_part = partial(_survey_part, sample_size, needs_probabilities)
    returned = (runner or Runner(workers=1)).map(survey_part, log.parts(), progress=progress)
    results = [_PartSurvey(*each) for each in returned]
    for result in results:
        log.add_actions(result.actions)
    summaries = [OrderSummary(**each.summary) if each.summary else None for each in results]
    if not any(summaries):
        raise log.make_empty_error()
    starts = [0, *accumulate(summary.row_count if summary else 0 for summary in summaries)]
    order = reduce(add, filter(None, summaries)).choose_order()
    groups = [
        Revisions(*result.revisions[:3], result.revisions[3] + start)  # type: ignore[call-arg]
        for result, start in zip(results, starts, strict=False)
        if result.revisions
    ]
    revisions = Revisions.join(groups)
    parts, keys, weights = [], [], []
    for part, result, summary, start in zip(log.parts(), results, summaries, starts, strict=False):
        if summary:
            end, timestamps = start + summary.row_count, result.sample_timestamps
            time_range = summary.min_timestamp, summary.max_timestamp
            parts.append(Part(part, start, end, order, revisions, *time_range))
            keys.append(order.compute_keys(timestamps, np.arange(start, end, result.sample_stride)))
            weights.append(np.full(len(timestamps), summary.row_count / len(timestamps)))
    sorted_indices = np.argsort(sample_keys := np.concatenate(keys))
    sorted_weights = np.concatenate(weights)[sorted_indices]
    low = min(result.min_reward for result in results)
    high = max(result.max_reward for result in results)
    return Survey(
        parts=parts,
        reward_range=find_usual_range(low, high) or (low, high),
        min_probability=min(result.min_probability for result in results),
        max_slate_size=max(result.max_slate_size for result in results),
        sample_keys=sample_keys[sorted_indices],
        sample_ranks=np.cumsum(sorted_weights) - sorted_weights,
    )


class SurveyRequiredError(Exception):
    """A single pass over a log has found that it cannot be taken as it is written."""


def _read_if_in_ask_order(log: Log, needs_probabilities: bool) -> Iterator[Logged]:
    summary: OrderSummary | None = None
    for logged in log.batches():
        if needs_probabilities:
            log.require_probabilities(logged)
        if logged.revisions is not None and (logged.revisions[:, 0] > PENDING).any():
            raise SurveyRequiredError
        batch_summary = OrderSummary.from_events(logged)
        summary = summary + batch_summary if summary else batch_summary
        if not summary.has_sorted_timestamps:
            raise SurveyRequiredError
        yield logged
    if summary is None:
        raise log.make_empty_error()
    if not summary.choose_order().is_file_order:
        raise SurveyRequiredError


def consume_in_ask_order(
    log: Log,
    consume: Callable[[Iterable[Logged], Survey | None], T],
    *,
    needs_probabilities: bool = False,
) -> T:
    """Call `consume` with the events in ask order, in a single pass if the log allows it.

    The first call gets no survey. If it raises `SurveyRequiredError`, as its events do when they
    turn out to need sorting or revising, it must undo its effects, and is called again with one.
    """
    try:
        return consume(_read_if_in_ask_order(log, needs_probabilities), None)
    except SurveyRequiredError:
        pass
    survey = survey_log(log, needs_probabilities=needs_probabilities)
    return consume(read_in_ask_order(survey.parts), survey)
