"""Logs in Vowpal Wabbit's text formats. Costs become rewards."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedReader
from itertools import islice
from typing import cast

import numpy as np

from nextbest.bandits.batches import Batch, Logged
from nextbest.bandits.limits import CANDIDATES, REQUEST_BYTES
from nextbest.core.errors import InputError
from nextbest.core.files import PathLike
from nextbest.offline import vowpal_text
from nextbest.offline.records import Menu
from nextbest.tables import stream_lines
from nextbest.tables.text import _unpacked

_BLOCK = 2**20
_LAST_BLANK_LINE = re.compile(rb"(?s).*\n[ \t\r]*\n")
_PROBLEMS = {
    vowpal_text.BAD_NUMBER: "a feature's value after ':' is not a finite number",
    vowpal_text.BAD_LABEL: "expected one action:cost:probability, or a tag, before '|'",
    vowpal_text.NO_BAR: "there is no '|' before the features",
    vowpal_text.TWO_LABELS: "this event has a second label: end each event with a blank line",
    vowpal_text.LATE_SHARED: "'shared' must open an event: end each event with a blank line",
    vowpal_text.NO_CANDIDATES: "the event before this line has no candidates",
}


def is_multiline(path: PathLike) -> bool:
    """Whether text is cb_adf, where events have a shared line or candidates without a label."""
    heads = [
        line.partition("|")[0].strip() if line.strip() else None
        for line in islice(stream_lines(path), 2_000)
    ]
    labelled = sum(":" in head for head in heads if head)
    blanks = heads.count(None)
    return "shared" in heads or (labelled <= blanks + 1 and labelled + blanks < len(heads))


def _whole_events(path: PathLike, multiline: bool) -> Iterator[bytes]:
    with _unpacked(path) as file:
        head = cast(BufferedReader, file).peek(_BLOCK)
        bare_returns = b"\n" not in head and b"\r" in head.rstrip(b"\r")
        rest = file.read(3).removeprefix(b"\xef\xbb\xbf")
        while block := file.read(_BLOCK):
            text = rest + block
            if bare_returns:
                text = text.replace(b"\r", b"\n")
            match = _LAST_BLANK_LINE.match(text) if multiline else None
            end = match.end() if match else 0 if multiline else text.rfind(b"\n") + 1
            REQUEST_BYTES.check(len(rest := text[end:]), str(path))
            yield text[:end]
    yield rest + b"\n\n"


def read(path: PathLike, multiline: bool, menu: Menu) -> Iterator[Logged]:
    """The labelled events, in batches."""
    first = 1
    for text in _whole_events(path, multiline):
        if not text.isascii():
            try:
                text.decode()
            except UnicodeDecodeError:
                raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
        room = len(text) // 2 + 1
        out, spans = np.empty(16 * len(text) + 64, np.uint8), np.empty((room, 4), np.int64)
        labels = np.empty((room, 4))
        problem, lines, count, size = vowpal_text.transcribe(text, multiline, out, spans, labels)
        if problem:
            raise InputError(f"{path}, line {first + lines}: {_PROBLEMS[problem]}")
        actions, costs, probabilities, places = labels[:count].T.copy()
        places, first = places + first, first + lines

        def where(row: int, places: np.ndarray = places) -> str:
            return f"{path}, line {int(places[row])}"

        if not count:
            continue
        if multiline:
            batch, picks = (
                Batch(out[:size].tobytes(), spans[:count].copy()),
                actions.astype(np.int64),
            )
        else:
            good = (actions >= 1) & (actions <= CANDIDATES.most) & (actions == np.floor(actions))
            if not good.all():
                raise InputError(
                    f"{where(int(good.argmin()))}: actions are counted 1, 2, 3 and so on"
                )
            lookup = np.array([menu.place(name) for name in range(1, int(actions.max()) + 1)])
            picks = lookup[actions.astype(np.int64) - 1]
            batch = Batch.with_menu(out[:size], spans[:count, 1], menu.actions)
            batch = replace(batch, schema=menu.schema)
        yield Logged.build(batch, picks, probabilities, 0 - costs, where, check_contexts=True)
