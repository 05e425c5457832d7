"""A log kept as a folder of Parquet or JSON Lines files, perhaps in folders such as day=4."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import unquote

import polars as pl

from nextbest.core.errors import InputError
from nextbest.core.limits import Limit
from nextbest.offline.formats import JSON_EXTENSIONS
from nextbest.tables import Table, extension, read_batches

FILES = Limit(10_000, "files in a log's folder")
_PARQUET_EXTENSIONS = (".parquet", ".pq")
_HIDDEN = (".", "_")  # Such as the _SUCCESS and _temporary of Spark.
_BLANK = "__HIVE_DEFAULT_PARTITION__"


class Partition(NamedTuple):
    """One file."""

    path: Path
    keys: dict[str, str | int | None]
    """the columns that its folders' names give"""
    version: tuple[int, int]
    """its size and time, by which a resumed run notices a change"""

    def tables(self) -> Iterator[Table]:
        """Its rows in batches, with the keys that it lacks as columns."""
        for table in read_batches(self.path):
            lacking = {key: pl.lit(each) for key, each in self.keys.items() if not table.find(key)}
            yield replace(table, frame=table.frame.with_columns(**lacking))


def _value(text: str) -> str | int | None:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return None if text in (_BLANK, "") else unquote(text)


def _unify_key_types(found: list[Partition]) -> None:
    """Make a key text in every file if it is in any, as in zip=01067 and zip=10115."""
    text_keys = {key for each in found for key, value in each.keys.items() if type(value) is str}
    for partition in found:
        for key in text_keys & partition.keys.keys():
            if partition.keys[key] is not None:
                partition.keys[key] = str(partition.keys[key])


def _natural(name: str) -> list[str | int]:
    """By which part-2 comes before part-10."""
    return [int(each) if at % 2 else each for at, each in enumerate(re.split("([0-9]+)", name))]


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def partitions(folder: Path) -> list[Partition]:
    """The files in order of their paths. Any other visible file is an error, lest rows be lost."""
    root, found = folder.absolute(), []
    for place, folders, files in os.walk(root, onerror=_refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        pairs = (name.partition("=") for name in Path(place).relative_to(root).parts)
        keys = {unquote(key): _value(text) for key, equals, text in pairs if key and equals}
        for path in (Path(place, name) for name in files if not name.startswith(_HIDDEN)):
            if extension(path) not in _PARQUET_EXTENSIONS + JSON_EXTENSIONS:
                raise InputError(
                    f"{path} is not Parquet or JSON Lines: move it, or start its name with _"
                )
            try:
                status = path.stat()
            except OSError as error:
                _refuse(error)
            found.append(Partition(path, keys, (status.st_size, status.st_mtime_ns)))
            FILES.check(len(found), str(folder))
    if not found:
        raise InputError(f"the folder {folder} has no Parquet files and no JSON Lines files")
    if len({extension(each.path) in JSON_EXTENSIONS for each in found}) > 1:
        raise InputError(f"the folder {folder} mixes Parquet and JSON Lines files: keep one kind")
    _unify_key_types(found)
    return sorted(found, key=lambda each: ([*map(_natural, each.path.parts)], each.path))
