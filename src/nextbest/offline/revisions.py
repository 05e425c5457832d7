"""Rows that a recording writes before their reward is known, and the rows that revise them.

`ask_key` is "FINGERPRINT-RECORDING" in hexadecimal. The fingerprint identifies an ask in any
process. The recording tells apart identical asks of separate runs, and is 0 in a revision of an ask
that an earlier recording wrote.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from nextbest.bandits.batches import Logged
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Floats, Ints

# A resumed ask was pending when its recording started, so an earlier one may have written it too.
FINAL, PENDING, RESUMED, UPDATE, WITHDRAWN = range(5)
STATUS_NAMES = {PENDING: "pending", RESUMED: "resumed", UPDATE: "update", WITHDRAWN: "withdrawn"}
_STATUSES = {name: status for status, name in STATUS_NAMES.items()}
KEY_BITS = 60
NO_REVISION = (FINAL, 0, 0)


def format_revision(status: int, fingerprint: int, recording: int) -> dict[str, str]:
    """Return the fields that mark a row as revisable, or as a revision."""
    return {"ask_status": STATUS_NAMES[status], "ask_key": f"{fingerprint:x}-{recording:x}"}


def parse_revision(status: Any, key: Any) -> tuple[int, int, int]:
    """Return the status, fingerprint and recording in a row's `ask_status` and `ask_key`."""
    if not isinstance(status, str) or status not in _STATUSES:
        raise unknown("ask_status", status, _STATUSES)
    try:
        fingerprint, recording = (int(part, 16) for part in str(key).split("-"))
    except ValueError:
        fingerprint = recording = 1 << KEY_BITS
    if (fingerprint | recording) >> KEY_BITS:
        raise InputError(f"ask_key must be as offline.recording wrote it, not {show(key)}")
    return _STATUSES[status], fingerprint, recording


def drop_revision_rows(logged: Logged) -> Logged:
    """Return the rows that are events, without those that revise another row."""
    if logged.revisions is None:
        return logged
    return logged.take(np.flatnonzero(logged.revisions[:, 0] < UPDATE))


def _keep_last(keys: Ints, values: Any) -> tuple[Ints, Any]:
    distinct, indices = np.unique(keys[::-1], return_index=True)
    return distinct, values[::-1][indices]


def _look_up(sorted_keys: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """Return the indices in `keys` of those that are in `sorted_keys`, and their indices there."""
    indices = np.searchsorted(sorted_keys, keys)
    rows = np.flatnonzero(indices < len(sorted_keys))
    rows = rows[sorted_keys[indices[rows]] == keys[rows]]
    return rows, indices[rows]


class Revisions(NamedTuple):
    """A log's revisions, in 16 bytes each."""

    update_keys: Ints
    rewards: Floats
    """for each update key, the new reward, or NaN if the ask was withdrawn"""
    resumed_fingerprints: Ints
    resumed_positions: Ints

    @classmethod
    def collect(cls, logged: Logged, start: int) -> Self:
        """Return the revisions in a batch whose first event has the position `start`."""
        assert logged.revisions is not None
        status, fingerprints, recordings = logged.revisions.T
        is_revision, is_resumed = status >= UPDATE, status == RESUMED
        return cls(
            (fingerprints ^ recordings)[is_revision],
            np.where(status == WITHDRAWN, np.nan, logged.rewards)[is_revision],
            fingerprints[is_resumed],
            (start - 1 + np.cumsum(~is_revision))[is_resumed],
        )

    @classmethod
    def join(cls, groups: Sequence["Revisions"]) -> Self | None:
        """Return the last revision for each key, sorted by key, or None if there are none."""
        if not any(len(group.update_keys) + len(group.resumed_positions) for group in groups):
            return None
        keys, rewards, fingerprints, positions = map(np.concatenate, zip(*groups, strict=True))
        return cls(*_keep_last(keys, rewards), *_keep_last(fingerprints, positions))

    def apply(self, logged: Logged, positions: Ints) -> tuple[Logged, Ints]:
        """Return the events with their final rewards, without withdrawn or superseded ones."""
        if logged.revisions is None:
            return logged, positions
        status, fingerprints, recordings = logged.revisions.T
        rewards = logged.rewards.copy()
        for keys in (fingerprints ^ recordings, fingerprints):
            rows, indices = _look_up(self.update_keys, keys)
            rewards[rows] = self.rewards[indices]
        rows, indices = _look_up(self.resumed_fingerprints, fingerprints)
        rewards[rows[self.resumed_positions[indices] != positions[rows]]] = np.nan
        rewards = np.where(status == FINAL, logged.rewards, rewards)
        kept = np.flatnonzero(~np.isnan(rewards))
        return replace(logged, rewards=rewards).take(kept), positions[kept]
