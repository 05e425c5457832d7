"""What the admin key may do to a front page."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from litestar import Router, delete
from litestar.params import Body, Parameter

from nextbest.news import Added, Wanted, read_upload
from nextbest.service import limits
from nextbest.service.events import Articles, Label, Rules, encode
from nextbest.service.gate import admin_only
from nextbest.service.jobs import FrontPageJob
from nextbest.service.project import Turn
from nextbest.service.routes import FAILURES, PROJECT, Call, PathId, ProjectName, hub
from nextbest.service.routes.projects import BYTES, change, read

Format = Literal["rss", "atom", "xml", "jsonl", "json", "csv", "tsv", "xlsx", "parquet"]

_STEP = 200  # Articles taken in one transaction, so that visitors do not wait long.


def _edit(turn: Turn, kind: str, body: Any) -> Any:
    reply = turn.job_as(FrontPageJob).edit(kind, None, turn.now, body)
    if kind != "articles" or reply.added:
        turn.record(kind, None, body)
    return reply


async def _add(request: Call, name: str, articles: list[dict[str, Any]]) -> Added:
    total = msgspec.structs.asdict(
        Added(added=[], known=0, new_stories=0, faded=0, skipped=[], notes=[])
    )
    for start in range(0, len(articles) or 1, _STEP):
        # The engine must be given exactly what a replay will read.
        body = msgspec.json.decode(encode(Articles(articles[start : start + _STEP])), type=Articles)
        part = await hub(request).run(name, partial(_edit, kind="articles", body=body))
        for field in total:
            total[field] += getattr(part, field)
    return Added(**total)


@change("/articles", request_max_body_size=limits.BATCH_BYTES)
async def add_articles(request: Call, name: ProjectName, data: Articles) -> Added:
    """Add articles. One that cannot be used is reported by name, and a repeat does nothing."""
    named = [{"origin": f"article {at}"} | each for at, each in enumerate(data.articles, 1)]
    return await _add(request, name, named)


@change("/articles/upload", request_max_body_size=limits.UPLOAD_BYTES)
async def upload_articles(
    request: Call, name: ProjectName, body: Annotated[bytes, Body(media_type=BYTES)], format: Format
) -> Added:
    """Add the articles of the feed or table in the body."""
    reading = await hub(request).workers.run(read_upload, body, f"file.{format}")
    report = await _add(request, name, reading.articles)
    return msgspec.structs.replace(report, skipped=reading.problems + report.skipped)


@delete("/articles", responses=FAILURES)
async def remove_article(request: Call, name: ProjectName, id: PathId) -> None:
    """Take an article down."""
    await hub(request).run(name, partial(_edit, kind="remove", body=id))


@read("/labels/wanted")
async def wanted_labels(
    request: Call, name: ProjectName, count: Annotated[int, Parameter(ge=1, le=100)] = 10
) -> list[Wanted]:
    """The articles whose labels would help most."""

    def work(turn: Turn) -> list[Wanted]:
        return list(turn.job_as(FrontPageJob).engine.wanted(count))

    return await hub(request).run(name, work)


@change("/labels", status_code=204)
async def add_label(request: Call, name: ProjectName, data: Label) -> None:
    """Give an article its section, or correct it."""
    await hub(request).run(name, partial(_edit, kind="label", body=data))


@change("/rules", status_code=204)
async def change_rules(request: Call, name: ProjectName, data: Rules) -> None:
    """Change the rules for later pages. `ads` starts a new auction, or ends it if empty."""
    await hub(request).run(name, partial(_edit, kind="rules", body=data))


router = Router(
    PROJECT,
    route_handlers=[
        *(add_articles, upload_articles, remove_article, wanted_labels, add_label, change_rules)
    ],
    guards=[admin_only],
    tags=["front pages"],
)
