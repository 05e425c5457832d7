"""Where a project stands."""

from contextlib import suppress
from typing import Any

import msgspec

from nextbest.core.errors import InputError
from nextbest.service.jobs import DiagnosisJob, ExperimentJob, FrontPageJob
from nextbest.service.project import Turn
from nextbest.service.specs import kind_of


class Status(msgspec.Struct, kw_only=True):
    """Counts of events, and the library's result. A private experiment gives only `asked`."""

    name: str
    kind: str
    model: int
    asked: int
    told: int | None = None
    late: int | None = None
    duplicate: int | None = None
    conflict: int | None = None
    unknown: int | None = None
    withdrawn: int | None = None
    result: dict[str, Any]
    verdict: str | None = None
    shares: dict[str, float] | None = None


_COUNTED = {"told": "tell", "withdrawn": "withdraw"} | {
    kind: kind for kind in ("late", "duplicate", "conflict", "unknown")
}


def of(turn: Turn) -> Status:
    """The status, with every window that has closed taken into account."""
    turn.tick()
    job, counts = turn.job, turn.figures.counts
    fields: dict[str, Any] = {"asked": counts.get("ask", 0)}
    if not job.private:
        fields |= {field: counts.get(kind, 0) for field, kind in _COUNTED.items()}
    if isinstance(job, DiagnosisJob):
        fields |= {"asked": counts.get("question", 0), "told": counts.get("answer", 0)}
        model = job.engine
        figures = {"cases": counts.get("case", 0), "solved": model.solved}
        result = {"causes": model.causes, "tests": len(model.tests), "left_out": model.left_out}
        result |= figures
    else:
        found = job.engine.result()
        result = found.to_dict()
    if isinstance(job, FrontPageJob):
        result["settings"] = job.engine.settings
    if isinstance(job, ExperimentJob):
        fields["verdict"] = found.verdict()
        with suppress(InputError):  # Some methods work one visitor at a time.
            shares = () if job.engine.done else job.engine.rule.shares().tolist()
            fields["shares"] = dict(zip(map(str, job.engine.arms), shares, strict=False)) or None
    kind, version = kind_of(job.spec), turn.figures.version
    return Status(name=turn.name, kind=kind, model=version, result=result, **fields)
