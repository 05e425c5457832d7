"""An external merge sort of a log's events, in bounded memory."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import SEEK_END
from itertools import count, islice, pairwise
from typing import IO, Any

import msgspec
import numpy as np

from nextbest.bandits.batches import Batch, Logged, Where
from nextbest.bandits.feature_schema import FeatureSchema, merge_schemas
from nextbest.core.kernels import Ints
from nextbest.offline.ordering import AskOrder

RUN_BYTES = 2**26  # A run is sorted in memory, and written to a temporary file at this size.
_ROW_OVERHEAD_BYTES = 400
_CHUNK_ROWS = 256  # The merge holds one chunk of each run.
_BATCH_ROWS = 4_096

# Time, tie-break, position, context, menu, pick, probability, reward, and the rate of logging.
Row = tuple[float, float, int, bytes, bytes, int, float, float, float]
_MENU = 4


def _split_rows(
    logged: Logged, positions: Ints, order: AskOrder, menus: dict[bytes, bytes]
) -> tuple[Iterator[Row], int]:
    """Return a batch's rows, and their size in memory. Equal menus share one object in `menus`."""
    data, spans = logged.batch.data, logged.batch.spans
    size = int((spans[:, 1] - spans[:, 0]).sum()) + _ROW_OVERHEAD_BYTES * len(logged)
    menu_by_offset = {}
    for start, end in dict(spans[:, 2:].tolist()).items():
        if (menu := data[start:end]) not in menus:
            menus[menu] = menu
            size += len(menu)
        menu_by_offset[start] = menus[menu]
    keys = order.compute_keys(logged.timestamps, positions)
    kept = np.ones(len(logged)) if logged.kept is None else logged.kept
    rows = zip(
        *(column.tolist() for column in (keys.real, keys.imag, positions)),
        [data[start:end] for start, end in spans[:, :2].tolist()],
        [menu_by_offset[start] for start in spans[:, 2].tolist()],
        *(column.tolist() for column in (logged.picks, logged.probabilities, logged.rewards, kept)),
        strict=True,
    )
    return rows, size


def _write_run(file: IO[bytes], rows: list[Row]) -> Iterator[Row]:
    """Write sorted rows to `file`, and return an iterator that reads them back."""
    offsets = [file.seek(0, SEEK_END)]
    for start in range(0, len(rows), _CHUNK_ROWS):
        columns = list(zip(*rows[start : start + _CHUNK_ROWS], strict=True))
        indices = dict(zip(dict.fromkeys(columns[_MENU]), count()))
        columns[_MENU] = tuple(map(indices.__getitem__, columns[_MENU]))
        offsets.append(offsets[-1] + file.write(msgspec.msgpack.encode((columns, list(indices)))))
    return _read_run(file, offsets)


def _read_run(file: IO[bytes], offsets: list[int]) -> Iterator[Any]:
    for start, end in pairwise(offsets):
        file.seek(start)
        columns, menus = msgspec.msgpack.decode(file.read(end - start))
        columns[_MENU] = map(menus.__getitem__, columns[_MENU])
        yield from zip(*columns, strict=True)


def _join_rows(rows: list[Row], schema: FeatureSchema | None, locate: Where) -> Logged:
    _, _, positions, contexts, menus, picks, probabilities, rewards, kept = zip(*rows, strict=True)
    logged = Logged.build(
        replace(Batch.join(contexts, menus), schema=schema),
        np.array(picks),
        np.array(probabilities),
        np.array(rewards),
        lambda row: locate(positions[row]),
    )
    return replace(logged, kept=np.array(kept))


def sort_events(
    batches: Iterable[tuple[Logged, Ints]], order: AskOrder, locate: Where
) -> Iterator[Logged]:
    """Yield the events in `order`, given with their positions, which `locate` names in errors."""
    if order.is_file_order:
        yield from (logged for logged, _ in batches)
        return
    with tempfile.TemporaryFile(prefix="nextbest-") as file:
        runs: list[Iterator[Row]] = []
        rows: list[Row] = []
        menus: dict[bytes, bytes] = {}
        run_size, schema = 0, None
        for logged, positions in batches:
            schema = merge_schemas(schema, logged.batch.schema)
            converted = logged.apply_schema(schema)
            for start in range(0, len(logged), _BATCH_ROWS):
                piece = slice(start, start + _BATCH_ROWS)
                new_rows, size = _split_rows(converted.take(piece), positions[piece], order, menus)
                rows.extend(new_rows)
                if (run_size := run_size + size) > RUN_BYTES:
                    rows.sort()
                    runs.append(_write_run(file, rows))
                    rows, menus, run_size = [], {}, 0
        rows.sort()
        merged = heapq.merge(*runs, rows)
        while batch_rows := list(islice(merged, _BATCH_ROWS)):
            yield _join_rows(batch_rows, schema, locate)
