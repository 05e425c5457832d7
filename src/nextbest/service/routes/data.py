"""What the admin key may take out or put in: models, the log, charts and metrics."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import msgspec
from litestar import Response, Router, put
from litestar.exceptions import PermissionDeniedException
from litestar.params import Body, Parameter
from litestar.response import Stream
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nextbest.core.errors import InputError
from nextbest.service import apart, building, export, lifecycle, limits, outlook, pictures
from nextbest.service.gate import admin_only
from nextbest.service.project import Turn
from nextbest.service.routes import FAILURES, PROJECT, Call, ProjectName, hub
from nextbest.service.routes.projects import BYTES, read
from nextbest.store import Database

Number = Annotated[int | None, Parameter(ge=1, lt=2**31)]


class Version(msgspec.Struct):
    """A stored model. `origin` is created, learned, deployed or "version N", for a roll-back."""

    version: int
    at: float
    origin: str
    bytes: int


async def _public(request: Call, name: str) -> Turn:
    """The project as it stands, unless it is private."""

    def work(turn: Turn) -> Turn:
        turn.tick()
        return turn

    turn = await hub(request).run(name, work)
    if turn.job.private:
        raise PermissionDeniedException("a private experiment's raw data is not given out")
    return turn


def _download(file: IO[bytes], name: str, extension: str) -> Stream:
    """A reply that sends a file, and closes it."""

    def blocks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(2**20), b"")

    headers = {
        "content-disposition": f'attachment; filename="{name.strip()}.{extension}"',
        "content-length": str(file.seek(0, io.SEEK_END)),
    }
    file.seek(0)
    return Stream(blocks(), media_type=BYTES, headers=headers)


@read(f"{PROJECT}/model", media_type=BYTES)
async def get_model(request: Call, name: ProjectName, version: Number = None) -> Stream:
    """The model as it stands, or a stored version, as a file for `nextbest.load`."""
    turn = await _public(request, name)
    if version:
        data = await hub(request).run(name, lambda turn: lifecycle.stored_version(turn, version))
        return _download(io.BytesIO(data), name, "nextbest")
    async with hub(request).saving:
        while hub(request).projects.get(name) is not turn.project:  # A commit has failed since.
            turn = await _public(request, name)
        file = await apart.saved(turn.job.engine, hub(request).folder)
    return _download(file, name, "nextbest")


@read(f"{PROJECT}/model/versions")
async def list_versions(request: Call, name: ProjectName) -> list[Version]:
    """The versions that can be rolled back to, oldest first."""
    rows = await hub(request).run(name, lambda turn: turn.log.models(turn.project.id))
    return [Version(**row) for row in rows]


@put(f"{PROJECT}/model", responses=FAILURES, request_max_body_size=limits.UPLOAD_BYTES)
async def put_model(
    request: Call,
    name: ProjectName,
    body: Annotated[bytes, Body(media_type=BYTES)],
    version: Number = None,
) -> Version:
    """Deploy the saved model in the body or, with `version` and no body, roll back to that one."""
    if bool(body) == (version is not None):
        raise InputError("send a saved model to deploy, or else give ?version= to roll back to")

    def fetch(turn: Turn) -> tuple[Any, bytes]:
        lifecycle.check_deployable(turn.job.spec)
        return turn.job.spec, lifecycle.stored_version(turn, version) if version else body

    spec, data = await hub(request).run(name, fetch)
    ready = await hub(request).workers.run(building.deployable, spec, data)

    def work(turn: Turn) -> Version:
        lifecycle.deploy(turn, ready, f"version {version}" if version else "deployed")
        return Version(**turn.log.models(turn.project.id)[-1])

    return await hub(request).run(name, work)


@read(f"{PROJECT}/export", media_type=BYTES)
async def export_log(
    request: Call, name: ProjectName, what: Literal["decisions", "events"] | None = None
) -> Stream:
    """Parquet: a bandit's settled decisions, for `nextbest bandit evaluate`, or the raw events."""
    scope, server = export.Scope.of(await _public(request, name)), hub(request)
    file = tempfile.NamedTemporaryFile(dir=server.folder, delete=False)  # noqa: SIM115
    try:
        await server.workers.run(_export, server.database, scope, what, Path(file.name))
    except BaseException:
        file.close()
        Path(file.name).unlink(missing_ok=True)
        raise
    return _download(file, name, "parquet")


def _export(database: Database, scope: export.Scope, what: str | None, path: Path) -> None:
    with path.open("r+b") as file:
        with suppress(PermissionError):  # Windows keeps the name of an open file.
            path.unlink()  # So that no copy of the log outlasts a crash.
        export.write(database, scope, what, file)


@read(f"{PROJECT}/outlook")
async def get_outlook(request: Call, name: ProjectName) -> outlook.Outlook:
    """Estimates that take longer: a bandit's lift over uniform, an experiment's time remaining."""
    estimate = await hub(request).run(name, outlook.prepare)
    if isinstance(estimate, outlook.Outlook):
        return estimate
    return await hub(request).workers.run(estimate, hub(request).database)


@read(f"{PROJECT}/chart", media_type="image/svg+xml")
async def get_chart(
    request: Call, name: ProjectName, width: Annotated[int, Parameter(ge=200, le=2_000)] = 640
) -> Response[bytes]:
    """A bandit's reward or an experiment's shares, over time."""
    draw = await hub(request).run(name, pictures.over_time)
    return Response(await hub(request).workers.run(draw, width), media_type="image/svg+xml")


@read("/metrics", media_type="text/plain")
async def metrics(request: Call) -> Response[bytes]:
    """This server's Prometheus metrics."""
    text = generate_latest(hub(request).metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST.partition("; charset")[0])


router = Router(
    "/",
    route_handlers=[
        *(get_model, list_versions, put_model, export_log, get_outlook, get_chart, metrics)
    ],
    guards=[admin_only],
    tags=["models and data"],
)
