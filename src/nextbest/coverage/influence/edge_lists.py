"""Edge lists as people publish them: a table, or bare lines of two names and perhaps a number."""

from dataclasses import replace
from os import PathLike

import numpy as np
import polars as pl

from nextbest.core.choice import Name
from nextbest.core.errors import InputError, listing, show
from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.core.limits import NAME_LENGTH
from nextbest.core.values import fold
from nextbest.tables import Source, Table, extension, read_table, read_text
from nextbest.tables.distinct import factorized

_SOURCES = ("source", "from", "src", "node1", "from node")
_TARGETS = ("target", "to", "dst", "node2", "to node")
_CHANCES = ("probability", "p", "prob", "weight")
_BARE = ("", ".txt", ".edges", ".edgelist", ".el", ".dat", ".mtx")
_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"
_AS_FLOAT = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE]\+[0-9]+)?$"  # As pandas and NumPy save numbers.
_SHEET_ERROR = r"#(N/A|(DIV/0|REF|VALUE|NUM|NULL|SPILL)!|NAME\?)"


def whole_numbers(names: pl.Series) -> pl.Series | None:
    """The integers that names stand for, if all do: 7, 7.0, 7e+00 or in full-width digits."""
    if names.str.contains("[\uff10-\uff19]").any():
        names = names.str.normalize("NFKC")
    if names.str.contains(_INTEGER).all():
        return names.cast(pl.Int64)
    if names.str.contains(_AS_FLOAT).all():
        numbers = names.cast(pl.Float64)
        if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all():
            return numbers.cast(pl.Int64)
    return None


def read_edges(source: Source, chances: bool) -> tuple[list[Name], Codes, Codes, Floats | None]:
    """Node names, each edge's ends, and its probability if that is wanted and present."""
    table, (start, end, chance) = _table(source)
    ends = [table.frame[title].cast(pl.String) for title in (start, end)]
    for column in ends:
        if column.null_count():
            raise InputError(
                f"{table.where(column.is_null().arg_true()[0], column.name)}: a node is missing"
            )
    names, codes = factorized(pl.concat(ends))
    NAME_LENGTH.check(names.str.len_chars().to_numpy().max(), table.source)
    if (faults := names.str.contains(f"^{_SHEET_ERROR}$")).any():
        fault = faults.arg_true()[0]
        end_at, row = divmod(int((codes == fault).argmax()), len(table))
        raise InputError(
            f"{table.where(row, (start, end)[end_at])}: {show(names[fault])} is a spreadsheet's "
            "error, not a node"
        )
    numbered = table.frame[start].dtype.is_integer() or not table.typed
    if numbered and (numbers := whole_numbers(names)) is not None:
        names, places = factorized(numbers)
        codes = places[codes]
    values = None
    if chances and chance is not None:
        values = table.numbers(chance)
        if len(bad := np.flatnonzero((values < 0) | (values > 1))):
            where, value = table.where(bad[0], chance), values[bad[0]]
            raise InputError(
                f"{where}: a probability must be from 0 to 1, not {value:g}. If the column holds "
                'something else, give one probability for all edges, or "degree"'
            )
    return names.to_list(), codes[: len(table)], codes[len(table) :], values


def _table(source: Source) -> tuple[Table, tuple[str, str, str | None]]:
    is_path = isinstance(source, (str, PathLike))
    bare = _bare_lines(str(source)) if is_path and extension(source) in _BARE else None
    if bare is not None:
        return _by_position(bare, bare=True)
    table = read_table(source, expect=(*_SOURCES, *_TARGETS))
    start, end = table.find(*_SOURCES), table.find(*_TARGETS)
    if start and end:
        return table, (start, end, table.find(*_CHANCES))
    return _by_position(table if table.typed else read_table(source, header=False), bare=False)


def _bare_lines(path: str) -> Table | None:
    """Fields parted by tabs or spaces, with comments after # or %. None for a CSV in disguise."""
    lines = pl.Series(read_text(path).splitlines(), dtype=pl.String).str.strip_chars()
    banner = lines[0].lower().lstrip("%").split() if len(lines) else []
    comments = lines.str.contains("^[#%]") & ~lines.str.contains(f"^{_SHEET_ERROR}")
    kept, commented = ~comments & (lines != ""), comments.any()
    lines, numbers = lines.filter(kept), kept.arg_true().to_numpy().astype(np.int64) + 1
    if not len(lines):
        raise InputError(f"{path} has no edges")
    if banner[:1] == ["matrixmarket"]:
        return _matrix_market(path, banner, lines, numbers)
    if extension(path) == ".mtx":
        raise InputError(f"{path} does not start with %%MatrixMarket: name a plain list .txt")
    if lines[0].endswith("}"):  # NetworkX writes each edge's attributes as a dict.
        lines = _attribute_as_field(lines)
    mark = next((mark for mark in "\t,;|" if mark in lines[0]), r"\s")
    if mark in ",;|" and not commented:
        return None
    return _split(path, lines, numbers, mark)


def _matrix_market(path: str, banner: list[str], lines: pl.Series, numbers: Ints) -> Table:
    """An entry is an edge from its row to its column. The first line gives the matrix's size."""
    size = lines[0].split()
    if "coordinate" not in banner or len(size) != 3 or size[0] != size[1] or len(lines) < 2:
        raise InputError(f"{path} must be a square matrix in coordinate format, with an entry")
    if size[2] != str(len(lines) - 1):
        raise InputError(
            f"{path}, line {numbers[0]}: {show(size[2])} entries are promised, but "
            f"{len(lines) - 1:,} follow"
        )
    table = _split(path, lines[1:], numbers[1:], r"\s")
    if "symmetric" not in banner or len(table.columns) < 2:
        return table
    return Table.join([table, replace(table, frame=table.frame.rename({"1": "2", "2": "1"}))])


def _split(path: str, lines: pl.Series, numbers: Ints, mark: str) -> Table:
    fields = lines.str.extract_all(f'"[^"]*"|[^{mark}]+')
    widths = fields.list.len().to_numpy()
    if len(odd := np.flatnonzero(widths != widths[-1])):
        raise InputError(
            f"{path}, line {numbers[odd[0]]}: {show(lines[int(odd[0])])} has {widths[odd[0]]} "
            f"fields, where line {numbers[-1]} has {widths[-1]}"
        )
    columns = [fields.list.get(at).str.strip_chars('"') for at in range(min(widths[0], 3))]
    return Table.build(["1", "2", "3"][: len(columns)], columns, path, "line", numbers, False)


def _attribute_as_field(lines: pl.Series) -> pl.Series:
    for name in _CHANCES:
        lines = lines.str.replace(rf"\{{(.*, )?'{name}': (np.float\d+\()?([^,)}}]+).*\}}$", "$3")
    return lines.str.replace(r".\{('.*)?\}$", "")


def _has_index(table: Table) -> bool:
    """Whether the first row is a header and the first column an index, as pandas and R save one."""
    index, *titles = table.frame.row(0)[:3]
    if index is not None or len(titles) < 2 or None in titles or len(table) < 2:
        return False
    named = titles == ["0", "1"] or not any(title[0].isdigit() for title in titles)
    return named and table.frame.to_series().is_unique().all()


def _by_position(table: Table, bare: bool) -> tuple[Table, tuple[str, str, str | None]]:
    """The first columns, less a first row that is plainly a header."""
    if len(table.columns) < 2:
        raise InputError(
            f"{table.source} needs two columns: the source and the target of each edge"
        )
    indexed = not table.typed and not bare and _has_index(table)
    start, end, chance = [*table.columns[indexed:], None][:3]
    assert start is not None and end is not None
    if table.typed:
        return table, (start, end, table.find(*_CHANCES))
    first, rest = (
        table.frame.row(0)[:2],
        replace(table, frame=table.frame[1:], lines=table.lines[1:]),
    )
    if indexed:
        return rest, (start, end, chance)
    if len(rest) and not any(cell is None or cell.lstrip("-").isdigit() for cell in first):
        others = pl.concat([rest.frame[start], rest.frame[end]])
        if fold(first[0]) in _TARGETS and fold(first[1]) in _SOURCES:
            return rest, (end, start, chance)
        named = fold(first[0]) in _SOURCES and fold(first[1]) in _TARGETS
        if named or (whole_numbers(others) is not None and whole_numbers(pl.Series(first)) is None):
            return rest, (start, end, chance)
        if not bare and not others.is_in(first).any():
            raise InputError(
                f"{table.where(0)}: {listing(first)} could be an edge or a header: "
                "name the columns source and target"
            )
    return table, (start, end, chance)
