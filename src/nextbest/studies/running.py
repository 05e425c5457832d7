"""Run a study by name, and write its table, chart and report."""

from pathlib import Path

import msgspec

from nextbest import charts
from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.errors import InputError, listing
from nextbest.core.files import PathLike, as_path, replacing
from nextbest.runner import Progress, Runner
from nextbest.studies import drawing
from nextbest.studies.catalogue import STUDIES, Study
from nextbest.studies.claims import Claim, figure
from nextbest.studies.job import SIZES, Job
from nextbest.tables import write_csv


class StudyReport(Report, frozen=True, kw_only=True):
    """What a study found, and where it was written."""

    name: str
    title: str
    source: str
    size: str
    seed: int
    claims: list[Claim]
    setup: list[str]
    """what was simulated or substituted"""
    rows: list[drawing.Row]
    files: dict[str, str]

    def __str__(self) -> str:
        lines = [f"{self.title} ({self.size} run, seed {self.seed})"]
        for claim in self.claims:
            lines += ["", f"{claim.verdict.upper()}: {claim.finding}"]
            lines += [f"  published  {claim.published}", f"  ours       {claim.ours}"]
        return "\n".join([*lines, "", self.setup[0], f"The report is {self.files['report']}"])


def find(name: str, **options: object) -> Study:
    """The study of a name, which must take each option that is given."""
    study = values.pick("study", name, STUDIES)
    for option, value in options.items():
        if value is not None and option not in study.takes:
            others = listing(each.name for each in STUDIES.values() if option in each.takes)
            raise InputError(f"the study {study.name!r} takes no --{option}: only {others}")
    if options.get("data") is None and (options.get("titles") or options.get("target")):
        raise InputError("--titles and --target describe a file of your own: name it with --data")
    return study


def _page(report: StudyReport, svg: str) -> str:
    from importlib.metadata import version

    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = figure
    return templates.get_template("report.html").render(
        report=report, svg=svg, version=version("nextbest")
    )


def _folder(out: PathLike) -> Path:
    try:
        as_path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from error
    return as_path(out)


def run(
    name: str,
    out: PathLike,
    *,
    size: str = "full",
    seed: int = 0,
    data: PathLike | None = None,
    titles: PathLike | None = None,
    target: str | None = None,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> StudyReport:
    """Write NAME.csv, NAME.svg and NAME.html in the folder `out`.

    Args:
        size: "full", "quick", or "tiny", which only shows that the study runs.
        data: A file of your own in place of the study's, where it takes one.
        titles: The films' titles, if `data` has only their ids.
        target: The column of labels in `data`.
    """
    study = find(name, data=data, titles=titles, target=target)
    size, seed = (
        values.pick("size", size, {each: each for each in SIZES}),
        values.whole("seed", seed),
    )
    folder = _folder(out)
    found = study.module().run(Job(size, seed, runner or Runner(), progress, data, titles, target))
    suffixes = {"table": "csv", "chart": "svg", "report": "html"}
    report = StudyReport(
        name=study.name,
        title=study.title,
        source=study.source,
        size=size,
        seed=seed,
        claims=list(found.claims),
        setup=list(found.setup),
        rows=[row for panel in found.panels for row in drawing.rows(panel)],
        files={kind: str(folder / f"{study.name}.{end}") for kind, end in suffixes.items()},
    )
    svg = charts.svg(drawing.chart(found.panels))
    header = drawing.Row.__struct_fields__
    write_csv(report.files["table"], header, map(msgspec.structs.astuple, report.rows))
    for kind, text in (("chart", svg), ("report", _page(report, svg))):
        with replacing(report.files[kind]) as file:
            file.write(text.encode())
    return report
