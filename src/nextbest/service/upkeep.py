"""What the server does between requests. No step is long, however large a project is."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from uuid import uuid4

from nextbest.core.errors import UnknownIdError
from nextbest.service import apart, events, lifecycle
from nextbest.service.hub import Hub
from nextbest.service.project import Project
from nextbest.store import Draft, Head, Log, UnavailableError

_PART_BYTES = 2**20
_TIDY_SECONDS = 600
_RETRY_SECONDS = 10  # After a snapshot has failed.
_BEAT_SECONDS = 0.25
_SHARE = 0.25  # Of the time that requests take, which keeps the work going under any load.

logger = logging.getLogger("nextbest")


async def _in_steps(hub: Hub, step: Callable[[Log], bool]) -> None:
    """Take steps, each in a transaction, for as long as they return True."""
    until = 0.0
    while True:
        with hub.open(write=True) as log:
            if not step(log):
                return
        if (start := time.monotonic()) >= until:
            await asyncio.sleep(0.003)
            until = time.monotonic() + _SHARE * (time.monotonic() - start)


async def snapshot(hub: Hub, name: str) -> None:
    """Store a project as it stands. The old snapshot holds until the new one is whole."""
    async with hub.saving:
        project = hub.projects.get(name)
        if project is not None and project.seq > project.covered:
            await _write(hub, name, project)
            await sweep(hub)


async def _write(hub: Hub, name: str, project: Project) -> None:
    draft, figures = Draft(project.id, uuid4().hex, project.seq), events.encode(project.figures)
    with await apart.saved(project.job.engine, hub.folder) as file:
        numbers = count()

        def write(log: Log) -> bool:
            head = log.lock(name)
            if head is None or head.id != draft.project or log.covered(head.id) >= draft.seq:
                return False  # It was deleted, or a deploy or another server has gone further.
            if part := file.read(_PART_BYTES):
                log.add_part(draft, next(numbers), part)
            else:
                log.finish_snapshot(draft, figures)
            return bool(part)

        await _in_steps(hub, write)
        if project.covered < draft.seq:
            project.covered, project.size = draft.seq, file.seek(0, os.SEEK_END)


async def sweep(hub: Hub) -> None:
    """Delete what is left of deleted projects and of earlier snapshots."""
    await _in_steps(hub, Log.sweep)


@contextmanager
def _logged(failure: str, name: str | None = None) -> Iterator[None]:
    """A fault in one chore must not end the others."""
    try:
        yield
    except (UnavailableError, UnknownIdError):  # The hub has logged it, or the project is gone.
        pass
    except Exception:
        logger.exception(failure, extra={"project": name})


def _heads(hub: Hub) -> dict[str, Head]:
    with hub.open() as log:
        heads = {head.name: head for head in log.heads()}
    for name in hub.projects.keys() - heads.keys():
        del hub.projects[name]
    return heads


async def _catch_up(hub: Hub, name: str) -> None:
    """Any turn loads a project, follows its log and lets its time pass."""
    with _logged("a project is out of order", name):
        await hub.run(name, lambda turn: None)


async def load(hub: Hub) -> None:
    """Bring every project into memory."""
    with _logged("the projects cannot be listed"):
        for name in _heads(hub):
            await _catch_up(hub, name)


async def save(hub: Hub) -> None:
    """With a last snapshot, the next start has nothing to replay, whichever release it is."""
    for name in list(hub.projects):
        await _catch_up(hub, name)
        with _logged("a snapshot failed", name):
            await snapshot(hub, name)


async def keep(hub: Hub) -> None:
    """Do the chores until cancelled."""
    await asyncio.gather(_keep_snapshots(hub), _keep_time(hub), _keep_tidy(hub))


async def _keep_snapshots(hub: Hub) -> None:
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        for name in [name for name, project in hub.projects.items() if project.wants_snapshot]:
            with _logged("a snapshot failed", name):
                await snapshot(hub, name)
                continue
            await asyncio.sleep(_RETRY_SECONDS)


async def _keep_time(hub: Hub) -> None:
    """Let asks expire as their windows close, and not all at the first request after a lull."""
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        hub.workers.rest()
        with _logged("keeping time failed"):
            behind = {name: each for name, each in hub.projects.items() if each.is_behind()}
            for name, head in (_heads(hub) if behind else {}).items():
                # It is not worth replaying a project whose traffic goes to other servers.
                if (project := behind.get(name)) and (
                    project.asked_here or project.seq == head.seq
                ):
                    await _catch_up(hub, name)


async def _keep_tidy(hub: Hub) -> None:
    while True:
        with _logged("tidying failed"):
            for name in _heads(hub):
                with _logged("a project is out of order", name):
                    await _retain(hub, name)
            await sweep(hub)
        await asyncio.sleep(_TIDY_SECONDS)


async def _retain(hub: Hub, name: str) -> None:
    with hub.open(write=True) as log:
        head = lifecycle.lock(log, name)
        before = lifecycle.tidy(log, head)
        uncovered = log.first_after(head.id, log.covered(head.id))

    def trim(log: Log) -> bool:
        return lifecycle.lock(log, name).id == head.id and log.trim(head.id, before) > 0

    if uncovered is not None and uncovered < before:  # It can go only once a snapshot covers it.
        await _catch_up(hub, name)
        await snapshot(hub, name)
    await _in_steps(hub, trim)
    await asyncio.sleep(0)
