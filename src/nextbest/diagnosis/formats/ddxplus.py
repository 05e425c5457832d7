"""DDXPlus: Fansi Tchango and others, "DDXPlus: a new dataset for automatic medical diagnosis"."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike
from nextbest.diagnosis.details import Details
from nextbest.tables import Table, read_table, read_text

TARGET = "diagnosis"
_FINDING = re.compile(r"""['"]([^'"]+?)(?:_@_([^'"]+))?['"]""")


class _Evidence(msgspec.Struct):
    code_question: str
    question_en: str
    data_type: str
    default_value: str | int
    value_meaning: dict[str, dict[str, str]] = {}

    def meaning(self, value: object) -> Any:
        text = str(value)
        return int(text) if text.isdecimal() else self.value_meaning.get(text, {}).get("en", text)


def read_ddxplus(evidences: PathLike, patients: Any) -> tuple[Table, Details]:
    """The patients as a case table whose target is "diagnosis", and its questions' details."""
    try:
        known = msgspec.json.decode(read_text(evidences), type=dict[str, _Evidence])
    except msgspec.DecodeError as error:
        raise InputError(f"{evidences} is not a DDXPlus evidence file: {error}") from error
    table = read_table(patients, expect=["pathology", TARGET])
    columns: dict[str, list[Any]] = {name: [] for name in known}
    for row, text in enumerate(table.texts(table.column("evidences", "features"))):
        found = defaultdict(list)
        for name, value in _FINDING.findall(text or ""):
            if name not in known:
                raise InputError(f"{table.where(row)}: {show(name)} is not in {evidences}")
            found[name].append(known[name].meaning(value))
        for name, evidence in known.items():
            parent, default = evidence.code_question, evidence.meaning(evidence.default_value)
            if parent != name and parent in known and parent not in found:
                columns[name].append(None)
            elif evidence.data_type == "M":
                columns[name].append([str(each) for each in found.get(name, ()) if each != default])
            else:
                value = found.get(name, [default])[0]
                columns[name].append(name in found if evidence.data_type == "B" else value)
    details: Details = {"age": {"text": "How old are you?"}, "sex": {"text": "What is your sex?"}}
    for name, evidence in known.items():
        details[name] = {"text": evidence.question_en}
        if evidence.code_question != name and evidence.code_question in known:
            details[name]["requires"] = {evidence.code_question: True}
    frame = pl.DataFrame(columns, strict=False).with_columns(
        age=table.numbers("age", blanks=True),
        sex=table.frame[table.column("sex")],
        **{TARGET: table.frame[table.column("pathology", TARGET)]},
    )
    return replace(
        read_table(frame), source=table.source, unit=table.unit, lines=table.lines
    ), details
