"""What the admin key may do to a project."""

import asyncio
from functools import partial
from typing import Annotated, Any

import msgspec
from litestar import Response, Router, delete, get, post, put
from litestar.di import Provide
from litestar.params import Body, Parameter

from nextbest.service import building, lifecycle, limits, status, upkeep, warming
from nextbest.service.cases import Case, CaseState
from nextbest.service.events import Arms, Period
from nextbest.service.experiment_upload import ExperimentUpload
from nextbest.service.gate import admin_only
from nextbest.service.jobs import ExperimentJob
from nextbest.service.keys import KeyInfo, Terms
from nextbest.service.project import Turn, read_spec
from nextbest.service.routes import (
    FAILURES,
    PROJECT,
    Call,
    PathCaseId,
    PathId,
    ProjectName,
    hub,
    keyring,
)
from nextbest.service.routes.asking import run_case_step
from nextbest.service.specs import Days, DiagnosisSpec, Spec, kind_of
from nextbest.service.status import Status
from nextbest.wire import Request, Resolve

BYTES = "application/octet-stream"

read = partial(get, responses=FAILURES)
change = partial(post, status_code=200, responses=FAILURES)


class Listed(msgspec.Struct):
    """A project in the list of all."""

    name: str
    kind: str


class UploadStatus(Status, kw_only=True):
    """A new project's status, with notes on the rows that were left out, summed or converted."""

    notes: list[str]


class Retention(Request):
    """How long events are kept."""

    days: Days | None


@read("/v1/projects")
async def list_projects(request: Call) -> list[Listed]:
    """Every project."""
    with hub(request).open() as log:
        return [Listed(h.name, kind_of(read_spec(log, h.id))) for h in log.heads()]


async def _create(request: Call, name: str, made: building.Made) -> Response[Status]:
    await asyncio.to_thread(warming.warm_up_new, made)
    with hub(request).open(write=True) as log:
        if new := not lifecycle.exists(log, name, made.spec):
            lifecycle.create(log, name, made)
        elif made.spec.retention_days:
            lifecycle.retain(log, name, made.spec.retention_days)
    return Response(await hub(request).run(name, status.of), status_code=201 if new else 200)


@put(PROJECT, responses=FAILURES, request_max_body_size=limits.BATCH_BYTES)
async def put_project(request: Call, name: ProjectName, data: Spec) -> Response[Status]:
    """Create a project. The same settings again change nothing but a given `retention_days`."""
    lifecycle.check_retention(data)
    # Only a diagnosis has a model to fit. Starting a worker would take longer than the others do.
    run: Any = hub(request).workers.run if isinstance(data, DiagnosisSpec) else asyncio.to_thread
    return await _create(request, name, await run(building.from_spec, data))


@put(
    f"{PROJECT}/upload",
    responses=FAILURES,
    request_max_body_size=limits.UPLOAD_BYTES,
    dependencies={"experiment": Provide(ExperimentUpload, sync_to_thread=False)},
)
async def upload_project(
    request: Call,
    name: ProjectName,
    body: Annotated[bytes, Body(media_type=BYTES)],
    format: building.Format,
    experiment: ExperimentUpload,
    kind: building.Kind | None = None,
    target: Annotated[str, Parameter(description="a diagnosis's column of causes")] = "class",
) -> Response[UploadStatus]:
    """Create a project from the file in the body: a saved model, a YAML model or a table."""
    with hub(request).open(write=True) as log:
        lifecycle.exists(log, name, None)
    made = await hub(request).workers.run(
        building.from_upload, body, format, kind, target, experiment
    )
    response = await _create(request, name, made)
    content = UploadStatus(**msgspec.structs.asdict(response.content), notes=made.notes)
    return Response(content, status_code=response.status_code)


@read(PROJECT)
async def get_project(request: Call, name: ProjectName) -> Status:
    """A project's counts and result."""
    return await hub(request).run(name, status.of)


@put(f"{PROJECT}/retention", status_code=204, responses=FAILURES)
async def put_retention(request: Call, name: ProjectName, data: Retention) -> None:
    """Keep events for this many days or, with null, for ever."""
    with hub(request).open(write=True) as log:
        lifecycle.retain(log, name, data.days)


@delete(PROJECT, responses=FAILURES)
async def delete_project(request: Call, name: ProjectName) -> None:
    """Delete a project, with its events, models and keys."""
    with hub(request).open(write=True) as log:
        log.delete(lifecycle.lock(log, name).id)
    hub(request).projects.pop(name, None)
    keyring(request).forget()
    await upkeep.sweep(hub(request))


@read(f"{PROJECT}/keys")
async def list_keys(request: Call, name: ProjectName) -> list[KeyInfo]:
    """A project's client keys, without the keys themselves."""
    return keyring(request).of(name)


@post(f"{PROJECT}/keys", responses=FAILURES)
async def add_key(request: Call, name: ProjectName, data: Terms | None = None) -> KeyInfo:
    """Make a client key, which can only ask and tell. It is shown this once."""
    return keyring(request).add(name, data or Terms())


@delete(PROJECT + "/keys/{id:str}", responses=FAILURES)
async def revoke_key(request: Call, name: ProjectName, id: PathId) -> None:
    """Revoke a client key."""
    keyring(request).revoke(name, id)


@read(PROJECT + "/cases/{case:str}")
async def get_case(request: Call, name: ProjectName, case: PathCaseId) -> CaseState:
    """Where a case stands."""
    return await run_case_step(request, name, case, Case.state)


@change(PROJECT + "/cases/{case:str}/resolve")
async def resolve_case(
    request: Call, name: ProjectName, case: PathCaseId, data: Resolve
) -> CaseState:
    """Give a case's true cause. The model learns from it."""
    return await run_case_step(request, name, case, partial(Case.resolve, cause=data.cause))


@change(f"{PROJECT}/shares")
async def take_shares(request: Call, name: ProjectName) -> dict[str, float]:
    """An experiment's shares for the next period, which its traffic is then checked against."""

    def work(turn: Turn) -> dict[str, float]:
        shares = turn.job_as(ExperimentJob).engine.shares()
        turn.record("shares")
        return {str(arm): share for arm, share in shares.items()}

    return await hub(request).run(name, work)


@change(f"{PROJECT}/periods")
async def tell_period(request: Call, name: ProjectName, data: Period) -> Status:
    """Tell an experiment a whole period."""

    def work(turn: Turn) -> Status:
        if turn.job_as(ExperimentJob).tell_period(data, turn.now):
            turn.record("period", None, data)
        else:
            turn.record("duplicate", None, data.period)
        return status.of(turn)

    return await hub(request).run(name, work)


@change(f"{PROJECT}/arms")
async def change_arms(request: Call, name: ProjectName, data: Arms) -> Status:
    """Add an arm to an experiment, or retire one."""

    def work(turn: Turn) -> Status:
        turn.job_as(ExperimentJob).change_arms(data)
        turn.record("arms", None, data)
        return status.of(turn)

    return await hub(request).run(name, work)


router = Router(
    "/",
    route_handlers=[
        *(list_projects, put_project, upload_project, get_project, put_retention, delete_project),
        *(list_keys, add_key, revoke_key, get_case, resolve_case),
        *(take_shares, tell_period, change_arms),
    ],
    guards=[admin_only],
    tags=["projects"],
)
