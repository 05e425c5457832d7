"""Users' tables, from files or frames, through one reader."""

from nextbest.tables.reader import Source, read_batches, read_table
from nextbest.tables.table import Table
from nextbest.tables.text import extension, read_text, stream_lines
from nextbest.tables.writer import unguarded, write_csv, write_parquet

__all__ = [
    "Source",
    "Table",
    "extension",
    "read_batches",
    "read_table",
    "read_text",
    "stream_lines",
    "unguarded",
    "write_csv",
    "write_parquet",
]
