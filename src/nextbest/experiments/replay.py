"""Where an experiment stands, from a table of what has happened so far."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.experiments.betting.pieces import seed_from
from nextbest.experiments.experiment import Experiment
from nextbest.experiments.outcomes import Scale
from nextbest.experiments.records import Columns, RecordReader, Records
from nextbest.experiments.settings import Settings, find_default_control
from nextbest.experiments.table_input.timeline import Timeline
from nextbest.tables import Source

_FIRST_PIECE = 200


class Replay(NamedTuple):
    """An experiment that has been told a table, and can go on from there."""

    experiment: Experiment
    periods: list[Name]
    visitors: Floats
    """for each period and arm, like `sums`"""
    sums: Floats
    left_out: int
    """periods whose window has not passed"""
    notes: list[str]
    """which rows of the table were left out, summed or converted"""

    def absent(self) -> list[Name]:
        """The arms that a verdict needs more of, and that had no visitors in the last period."""
        shares = self.experiment.shares().items()
        last = self.visitors[-1] if len(self.visitors) else np.ones(len(shares))
        return [arm for (arm, share), seen in zip(shares, last, strict=True) if share and not seen]


def replay(
    source: Source,
    *,
    columns: Columns | None = None,
    where: Mapping[str, Any] | None = None,
    retired: Sequence[Name] = (),
    complete: bool = False,
    seed: int | None = 0,
    **settings: Any,
) -> Replay:
    """Tell a new `Experiment` with these `settings` every period of a table, in order.

    `where` maps a column to the value that chosen rows have. An arm that first appears in a later
    period is added then, and a `retired` one is retired after its last.
    With a `window`, periods within it of the latest date are left out, unless all are `complete`.
    """
    split = settings.get("split")
    known_arms = [*retired, *(split if isinstance(split, Mapping) else ())]
    if settings.get("control") is not None:
        known_arms.append(values.name("control", settings["control"]))
    reader = RecordReader(source, columns, where, known_arms)
    records = reader.read_records(*_get_scales(settings))
    reader.check_unit()
    timeline, numbers = records.timeline, records.numbers
    test = _create_experiment(records, seed, settings)
    window, times = None if complete else test.settings.window, timeline.times
    if times is None and (window or test.settings.min_duration or test.settings.burn_in):
        raise InputError(f"{records.source}: a window, a minimum duration or a burn-in needs dates")
    kept = (
        int((times <= times[-1] - window).sum())
        if window and times is not None
        else len(timeline.labels)
    )
    rows = _sort_entries(records)
    cut = records.is_per_visitor and test.settings.outcome_type in ("bounded", "revenue")
    leaving = {records.find_arm(values.name("retired", arm)) for arm in retired}
    lasts = np.full(len(records.arms), -1)
    served = rows[numbers["visitors"][rows] > 0]
    np.maximum.at(lasts, records.arm_codes[served], timeline.order[served])
    past = np.zeros((2, kept, len(records.arms)))
    for period, label, chosen in _periods(timeline, rows, kept, numbers["sums"] if cut else None):
        codes, local = np.unique(records.arm_codes[chosen], return_inverse=True)
        present = [records.arms[code] for code in codes]
        totals: dict[str, Any] = {
            key: np.bincount(local, each[chosen]) for key, each in numbers.items()
        }
        if "shares" in totals:
            totals["shares"] = totals["shares"] / np.bincount(local)
        known = set(test.arms)
        try:
            for arm in present:
                if arm not in known:
                    test.add_arm(arm)
            told: Any = {k: dict(zip(present, v.tolist(), strict=True)) for k, v in totals.items()}
            test.tell_period(label, **told, at=None if times is None else times[period])
        except InputError as error:
            place = f"{records.source}, period {show(timeline.labels[period])}"
            raise InputError(f"{place}: {error}") from None
        if label == timeline.labels[period]:
            for code in codes[lasts[codes] == period]:
                if records.arms[code] in leaving:
                    test.retire_arm(records.arms[code])
        past[:, period, codes] += (totals["visitors"], totals["sums"])
    code_of = {arm: code for code, arm in enumerate(records.arms)}
    visitors, sums = past[:, :, [code_of[arm] for arm in test.arms]]
    left_out = len(timeline.labels) - kept
    return Replay(test, timeline.labels[:kept], visitors, sums, left_out, records.notes)


def _get_scales(settings: Mapping[str, Any]) -> tuple[Scale, Scale | None]:
    """Validate and return the scales of the outcome and the guardrail, before arms are known."""
    names = settings.keys() & {"outcome_type", "outcome_range", "cap", "guardrail"}
    validated = Settings(control=0, **{name: settings[name] for name in names}).checked([0])
    return validated.scale(), validated.guardrail.scale() if validated.guardrail else None


def _create_experiment(records: Records, seed: int | None, settings: dict[str, Any]) -> Experiment:
    """Create the experiment with its first arms, and with arms in `settings` as the table's."""
    if settings.get("control") is not None:
        settings["control"] = records.find_arm(settings["control"])
    if isinstance(split := settings.get("split"), Mapping):
        settings["split"] = {records.find_arm(arm): share for arm, share in split.items()}
    arrivals = np.full(len(records.arms), len(records.timeline.labels))
    np.minimum.at(arrivals, records.arm_codes, records.timeline.order)
    start = np.sort(arrivals)[1]
    control = settings.get("control")
    control = find_default_control(records.arms) if control is None else control
    first_arms = [
        arm
        for arm, arrival in zip(records.arms, arrivals, strict=True)
        if arrival <= start or arm == control
    ]
    return Experiment(first_arms, seed=seed, **settings)


def _sort_entries(records: Records) -> NDArray[np.intp]:
    """Return the entries' indices in an order that does not depend on the table's."""
    if not records.is_per_visitor:
        return np.arange(len(records.arm_codes))
    if np.bincount(records.timeline.order).max() <= len(records.arms):
        raise InputError(
            f"{records.source} has too few rows in a period for each to be one visitor: name "
            "its column of visitors with --visitors-column, or give it longer periods"
        )
    return np.lexsort([*records.numbers.values(), records.arm_codes.astype(np.float64)])


def _periods(
    timeline: Timeline, rows: Any, kept: int, outcomes: Floats | None
) -> Iterator[tuple[int, Name, Any]]:
    """(period, label, rows) in order.

    Bets learn only from earlier periods. `tell_period` can cut a large period of 0s and 1s into
    pieces for that; other `outcomes` need their rows, so their first period is cut here.
    """
    order = timeline.order[rows]
    groups = np.split(rows[order.argsort(kind="stable")], np.bincount(order).cumsum()[:-1])
    for period, group in enumerate(groups[:kept]):
        if outcomes is not None and not period:
            group = np.random.default_rng(seed_from(outcomes[group])).permutation(group)
            size = _FIRST_PIECE
            while 2 * size <= len(group):
                yield period, f"{timeline.labels[0]}, a piece of {size}", group[:size]
                group, size = group[size:], 2 * size
        yield period, timeline.labels[period], group
