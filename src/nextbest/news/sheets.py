"""A spreadsheet of articles to label, and reading it back once it is filled in."""

from collections.abc import Sequence

from nextbest.core.errors import InputError
from nextbest.core.files import PathLike
from nextbest.news.front_page import FrontPage
from nextbest.news.results import Problem, Wanted
from nextbest.tables import Source, read_table, unguarded, write_csv

_COLUMNS = ("section", "title", "text", "id", "check")


def write_sheet(path: PathLike, wanted: Sequence[Wanted]) -> None:
    """Write a CSV file whose first column is to be filled in. Guesses would sway the checks."""
    # The mark keeps a spreadsheet from turning an id such as 007 or 12e4 into a number.
    rows = (("", w.title, w.text, f"#{w.id}", "yes" if w.check else "no") for w in wanted)
    write_csv(path, _COLUMNS, rows)


def read_sheet(front: FrontPage, sheet: Source) -> tuple[int, list[Problem]]:
    """Label from a table of ids and sections: how many rows were used, and those that were not."""
    table = read_table(sheet, expect=_COLUMNS)
    ids, sections = table.texts("id"), table.texts(table.column("section", "label"))
    written = table.find("check") is not None
    checks = table.numbers("check", blanks=True) == 1 if written else [False] * len(table)
    used, problems = 0, []
    for row, (id, section, check) in enumerate(zip(ids, sections, checks, strict=True)):
        if section is not None:
            id = unguarded(id or "").removeprefix("#" if written else "")
            try:
                front.label(id, section, check=check)
                used += 1
            except InputError as error:
                problems.append(Problem(name=table.where(row), reason=str(error)))
    return used, problems
