"""The query parameters of an uploaded experiment table."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from litestar.params import Parameter

from nextbest.experiments.records import Columns
from nextbest.experiments.table_input.options import parse_split, parse_where
from nextbest.service.specs import DAY

_FLAGS = {
    "--cumulative": "cumulative=true",
    "--per-period": "cumulative=false",
    "--independent": "independent=true",
}


@dataclass
class ExperimentUpload:
    """Each field means what the option of that name does in `nextbest experiment status`."""

    margin: Annotated[float, Parameter(description="an experiment's margin")] = 0.0
    control: Annotated[str | None, Parameter(description="by default, an arm named control")] = None
    split: Annotated[
        list[str] | None, Parameter(description="even, observed, or ARM=SHARE for each arm")
    ] = None
    burn_in_days: Annotated[float | None, Parameter(ge=0)] = None
    outcome_type: str = "binary"
    cap: float | None = None
    where: Annotated[list[str] | None, Parameter(description="COLUMN=VALUE")] = None
    period_column: str | None = None
    arm_column: str | None = None
    visitors_column: str | None = None
    outcomes_column: str | None = None
    user_column: str | None = None
    segment_column: list[str] | None = None
    cumulative: Annotated[bool | None, Parameter(description="rows are running totals")] = None
    outcome_format: Annotated[str | None, Parameter(description="sum, fraction or percent")] = None
    independent: Annotated[bool, Parameter(description="sessions were randomised singly")] = False
    keep: Annotated[list[str] | None, Parameter(description="labels that are data")] = None

    def get_replay_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `replay`."""
        columns = Columns(
            period=self.period_column,
            arm=self.arm_column,
            visitors=self.visitors_column,
            outcomes=self.outcomes_column,
            user=self.user_column,
            segments=tuple(self.segment_column or ()),
            cumulative=self.cumulative,
            outcome_format=self.outcome_format,
            independent=self.independent,
            keep=tuple(self.keep or ()),
        )
        return {
            "columns": columns,
            "where": parse_where(self.where),
            "margin": self.margin,
            "control": self.control,
            "split": parse_split(self.split),
            "burn_in": None if self.burn_in_days is None else DAY * self.burn_in_days,
            "outcome_type": self.outcome_type,
            "cap": self.cap,
        }


def rename_options(message: str) -> str:
    """Replace the command-line options in an error message with the upload's parameters."""
    return re.sub(
        r"(?<= )--[a-z][a-z-]+|^--[a-z][a-z-]+",
        lambda match: _FLAGS.get(match[0], match[0][2:].replace("-", "_")),
        message,
    )
