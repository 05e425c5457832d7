"""Detect a log's format from its first lines and its file extension."""

import re
from itertools import islice
from os import PathLike

import msgspec

from nextbest.core.files import as_path
from nextbest.offline import vowpal
from nextbest.offline.fields import Fields
from nextbest.tables import Source, stream_lines
from nextbest.tables.table import title_key
from nextbest.tables.text import _unpacked, extension

FORMATS = ("table", "jsonl", "dsjson", "cb", "cb-adf")
JSON_EXTENSIONS = (".json", ".jsonl", ".ndjson", ".dsjson")
_VOWPAL_EXTENSIONS = (".vw", ".ldf", ".cb", ".adf", ".cb_adf")
_TEXT_EXTENSIONS = (".txt", ".dat", "")
_HEAD_BYTES = 2**20
_HEAD_LINE_COUNT = 1_000  # Enough for the first entry of an indented JSON array.
_JSON_START = re.compile(rb'(\[\s*)?\{\s*"')
_LABEL = rb"[0-9]*:[-+.0-9eE]+:[-+.0-9eE]+(?![^\s|])"
_LABELLED_LINE = re.compile(rb"(?m)(?:^|\r)[ \t]*" + _LABEL + rb"[^\n|]*\|")
# A table's header has no feature after a space, and no label.
_VOWPAL_FIRST_LINE = re.compile(rb"shared\s+\||\||" + _LABEL + rb"|[^\s|]*\|[^\n|]* [^\s|]")
_VOWPAL_JSON_KEY = re.compile(r'"(_multi|_label\w*)"\s*:')
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def detect_format(source: Source) -> str:
    """Return the name in `FORMATS` of a source's format."""
    if isinstance(source, (list, tuple)):
        return "jsonl"
    if not isinstance(source, (str, PathLike)):
        return "table"
    head, suffix = b"", extension(source)
    if as_path(source).is_file():
        with _unpacked(source) as file:
            head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    if suffix in JSON_EXTENSIONS or _JSON_START.match(head):
        return _detect_json_format(source)
    if suffix in _TEXT_EXTENSIONS:
        resembles_vowpal = b"|" in head.partition(b"\n")[0]
    else:
        resembles_vowpal = bool(_VOWPAL_FIRST_LINE.match(head) and _LABELLED_LINE.search(head))
    if suffix in _VOWPAL_EXTENSIONS or (resembles_vowpal and not _is_delimited_table(head)):
        return "cb-adf" if vowpal.is_multiline(source) else "cb"
    return "table"


def _is_delimited_table(head: bytes) -> bool:
    """Whether bars separate columns, the first of which is a time of day that resembles a label."""
    header, *rows = head.splitlines()[:-1][:50] or [b"|"]
    return (
        not header.startswith((b"|", b"shared"))
        and b":" not in header
        and all(row.count(b"|") == header.count(b"|") > 1 for row in rows)
    )


def _detect_json_format(path: Source) -> str:
    for line in islice(stream_lines(path), _HEAD_LINE_COUNT):
        try:
            keys = _decode_keys(line)
        except (msgspec.DecodeError, RecursionError):  # Part of an array, or a checkpoint.
            keys = {}
        is_labelled = any(key.startswith("_label") for key in keys)
        if not is_labelled and not {*map(title_key, keys)}.isdisjoint(Fields().reward):
            return "jsonl"
        if _VOWPAL_JSON_KEY.search(line):
            return "dsjson"
    return "jsonl"
