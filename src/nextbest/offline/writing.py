"""Write logs that `Log` reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import msgspec

from nextbest.bandits import Slate
from nextbest.core.choice import Choice, to_plain
from nextbest.core.errors import unknown
from nextbest.core.files import PathLike, as_path, replacing
from nextbest.tables import write_parquet

JSON_LINES_EXTENSIONS = (".jsonl", ".ndjson", ".json")
_FORMATS = (*JSON_LINES_EXTENSIONS, ".parquet")
encode_json = msgspec.json.Encoder(enc_hook=to_plain, decimal_format="number").encode


def log_rows(
    choice: Choice,
    context: Any,
    actions: Any,
    reward: Any,
    *,
    at: float | None = None,
    floor: float = 0.0,
) -> list[dict[str, Any]]:
    """The row for a choice, or one for each item of a slate. `floor` is the share spread evenly."""
    shown = [(choice.action, choice.probability, reward)]
    if isinstance(choice, Slate):
        share = 1 if choice.ordered else 1 / len(choice.action)  # That of one place in the set.
        shown = list(
            zip(choice.action, (share * each for each in choice.probabilities), reward, strict=True)
        )
    return [
        {
            "id": choice.id,
            "at": at,
            "context": context,
            "actions": actions,
            "action": action,
            "probability": probability,
            "least_probability": floor / len(actions),
            "reward": earned,
        }
        for action, probability, earned in shown
    ]


def write_log(path: PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as JSON Lines or Parquet, atomically. In Parquet, nested values are JSON text."""
    suffix = as_path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise unknown(f"log format of {path}", suffix, _FORMATS)
    with replacing(path) as file:
        if suffix in JSON_LINES_EXTENSIONS:
            file.writelines(encode_json(row) + b"\n" for row in rows)
        else:
            write_table(file, rows, ("ask_status", "ask_key"))


def write_table(
    file: BinaryIO, rows: Iterable[Mapping[str, Any]], extra_columns: Sequence[str] = ()
) -> None:
    """Write rows as Parquet, to an open file. `extra_columns` hold text, and may be absent."""
    texts = dict.fromkeys(("id", "context", "actions", "action"), str)
    floats = dict.fromkeys(("at", "probability", "least_probability", "reward"), float)
    flat = (
        {
            **row,
            "action": str(row["action"]),
            **{field: encode_json(row.get(field)).decode() for field in ("context", "actions")},
        }
        for row in rows
    )
    write_parquet(file, {**texts, **floats, **dict.fromkeys(extra_columns, str)}, flat)
