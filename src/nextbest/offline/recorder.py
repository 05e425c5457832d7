"""Record a live bandit's asks in a JSON Lines file that is a complete log at every moment.

Rewards arrive late, and clicks before the asks that expire, so a file in order of completion would
hold clicks alone after a crash. When an ask completes ahead of earlier ones, the pending asks are
therefore written with the default reward, and a later reward is appended as a revision.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import SEEK_END, FileIO
from itertools import islice
from operator import attrgetter
from typing import Any

from nextbest.bandits import Bandit
from nextbest.bandits.packing import decode, encode
from nextbest.bandits.pending_asks import AskRecord
from nextbest.core.concurrency import Synchronized
from nextbest.core.errors import InputError, unknown
from nextbest.core.files import PathLike, as_path
from nextbest.offline import revisions
from nextbest.offline.revisions import FINAL, PENDING, RESUMED, UPDATE, WITHDRAWN
from nextbest.offline.writing import JSON_LINES_EXTENSIONS, encode_json, log_rows

_ROWS_PER_WRITE = 1_024
_MIN_RECONCILE_SIZE = 1_024
_UNKNOWN_RECORDING = 0
Rows = Iterable[dict[str, Any]]


def _compute_fingerprint(record: AskRecord, position: int, row: dict[str, Any]) -> int:
    identity = (row["id"], record.sequence_number, position, row["action"], row["probability"])
    digest = hashlib.blake2b(encode(identity) + record.request.packed_context, digest_size=8)
    return int.from_bytes(digest.digest()) >> (64 - revisions.KEY_BITS)


class _Recorder(Synchronized):
    """The listener of a recording. The bandit's lock is held during every call."""

    def __init__(self, bandit: Bandit, file: FileIO) -> None:
        self._bandit = bandit
        self._file = file
        self._floor = bandit.floor
        self._previous_listener = bandit.listener
        self._recording_id = secrets.randbits(revisions.KEY_BITS)
        self._first_new_sequence_number = bandit.next_sequence_number
        self._reconcile_size = _MIN_RECONCILE_SIZE
        # An ask that was pending at the start is logged only if every later ask is too. Otherwise
        # the log would have the unanswered asks of a period and not the answered ones.
        inherited = bandit.get_pending_records()
        self._next_sequence_number = bandit.next_sequence_number
        while inherited and inherited[-1].sequence_number == self._next_sequence_number - 1:
            self._next_sequence_number = inherited.pop().sequence_number
        # By sequence number, the pending asks that a log may hold, and the recording of each.
        self._provisional: dict[int, tuple[AskRecord, int]] = {}
        self._inherit(inherited)

    def _inherit(self, records: list[AskRecord]) -> None:
        for record in records:
            self._provisional[record.sequence_number] = record, _UNKNOWN_RECORDING

    def _reset_after_fork(self) -> None:
        """Leave the asks made before the fork to the parent, and only revise them."""
        with suppress(RuntimeError, AttributeError):  # Another thread was inside a call.
            if not self._file.closed:
                self._inherit(self._bandit.get_pending_records(self._next_sequence_number))
                self._next_sequence_number = self._bandit.next_sequence_number
                self._recording_id = secrets.randbits(revisions.KEY_BITS)

    def __call__(self, record: AskRecord) -> None:
        if record.sequence_number == self._next_sequence_number:
            self._next_sequence_number += 1
            self._write(self._make_event_rows(record, is_pending=False))
        elif record.sequence_number > self._next_sequence_number:
            self._write_unlogged_asks(record)
            if len(self._provisional) > self._reconcile_size:
                self._reconcile()
        else:
            self._write(self._make_revision_rows(record))
        if self._previous_listener:
            self._previous_listener(record)

    def _finish(self) -> None:
        self._bandit.listener = self._previous_listener
        self._write_unlogged_asks(None)
        self._reconcile()

    def _write_unlogged_asks(self, completed: AskRecord | None) -> None:
        records = self._bandit.get_pending_records(self._next_sequence_number)
        if completed:
            records = sorted([*records, completed], key=attrgetter("sequence_number"))
        self._next_sequence_number = self._bandit.next_sequence_number
        self._write(
            row
            for record in records
            for row in self._make_event_rows(record, is_pending=record is not completed)
        )

    def _reconcile(self) -> None:
        """Revise the provisional rows of asks that were withdrawn or overruled meanwhile."""
        pending = {each.sequence_number: each for each in self._bandit.get_pending_records()}
        for sequence_number, (written, recording_id) in list(self._provisional.items()):
            current = pending.get(sequence_number)
            if current is None or current.choice != written.choice:
                del self._provisional[sequence_number]
                self._write(self._make_rows(written, WITHDRAWN, recording_id))
                if current is not None:
                    self._write(self._make_event_rows(current, is_pending=True))
        self._reconcile_size = 2 * len(self._provisional) + _MIN_RECONCILE_SIZE

    def _make_event_rows(self, record: AskRecord, *, is_pending: bool) -> Rows:
        if is_pending:
            self._provisional[record.sequence_number] = record, self._recording_id
        status = PENDING if is_pending else FINAL
        is_resumed = record.sequence_number < self._first_new_sequence_number
        return self._make_rows(record, RESUMED if is_resumed else status, self._recording_id)

    def _make_revision_rows(self, record: AskRecord) -> Rows:
        written, recording_id = self._provisional.pop(record.sequence_number)
        if record.choice != written.choice:
            withdrawal = self._make_rows(written, WITHDRAWN, recording_id)
            return [*withdrawal, *self._make_event_rows(record, is_pending=False)]
        if record.reward == written.reward:
            return ()
        return self._make_rows(record, UPDATE, recording_id)

    def _make_rows(self, record: AskRecord, status: int, recording_id: int) -> Rows:
        context, actions = record.request.context, decode(record.request.packed_menu)
        rows = log_rows(
            record.choice, context, actions, record.reward, at=record.timestamp, floor=self._floor
        )
        if status != FINAL:
            for position, row in enumerate(rows):
                fingerprint = _compute_fingerprint(record, position, row)
                row |= revisions.format_revision(status, fingerprint, recording_id)
        return rows

    def _write(self, rows: Rows) -> None:
        """Append whole lines in each system call, so that processes can share the file."""
        lines = (encode_json(row) + b"\n" for row in rows)
        while data := b"".join(islice(lines, _ROWS_PER_WRITE)):
            while data := data[self._file.write(data) :]:
                pass


def _open_for_appending(path: PathLike) -> FileIO:
    try:
        file = FileIO(as_path(path), "a+")
        if file.seekable() and file.seek(0, SEEK_END):
            file.seek(-1, SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return file


@contextmanager
def recording(bandit: Bandit, path: PathLike) -> Iterator[None]:
    """Append the bandit's asks and their rewards to a JSON Lines file, in ask order.

    An unanswered ask is logged with the default reward, and a later reward revises it, also from a
    later recording. Threads and processes may share the file.
    """
    if (suffix := as_path(path).suffix.lower()) not in JSON_LINES_EXTENSIONS:
        raise unknown(f"log format of {path}", suffix, JSON_LINES_EXTENSIONS)
    with _open_for_appending(path) as file:
        with bandit._lock:
            bandit.listener = recorder = _Recorder(bandit, file)
        try:
            yield
        finally:
            with bandit._lock:
                recorder._finish()
