"""Starting, housekeeping and stopping."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from granian.constants import HTTPModes, Interfaces
from granian.server.embed.asyncio import Server

from nextbest.core.errors import InputError
from nextbest.core.files import replacing
from nextbest.service import keys, samples, upkeep, warming
from nextbest.service.app import make_app
from nextbest.service.hub import Hub
from nextbest.service.monitoring import JsonLines
from nextbest.store import Database, UnavailableError

_GRACE_SECONDS = 20
_CONNECTIONS = 4_096

logger = logging.getLogger("nextbest")


def serve(
    folder: Path,
    host: str,
    port: int,
    database: str | None,
    *,
    examples: bool = False,
    access_log: bool = False,
    announce: Callable[[str, Path | None], None] = lambda address, key_file: None,
) -> None:
    """Serve until SIGINT or SIGTERM. `announce` gets the address, and any file with the key."""
    admin = os.environ.get("NEXTBEST_ADMIN_KEY", "").strip() or None
    _check_port(host, port)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not database:
            (folder / "nextbest.db").touch(0o600)
        # With a database elsewhere, the folder may be read-only.
        scratch = Path(tempfile.gettempdir()) if database else folder
        hub = Hub(Database(database or folder / "nextbest.db"), scratch)
        key_file = None if admin else _admin_key_file(hub, folder)
        if examples:
            asyncio.run(samples.load(hub))
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from error
    except UnavailableError as error:
        raise InputError(f"cannot use the database: {error}") from error
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logger.setLevel(logging.INFO)
    server = Server(
        make_app(hub, admin, access_log),
        address=socket.getaddrinfo(host, port)[0][4][0],  # type: ignore[arg-type]
        port=port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=_CONNECTIONS,
        log_enabled=False,
    )
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    asyncio.run(_run(server, hub, lambda: announce(address, key_file)))
    hub.database.close()


def _check_port(host: str, port: int) -> None:
    """The web server would silently share a port that another server is already on."""
    try:
        family, *_, place = socket.getaddrinfo(host, port)[0]
        socket.create_server(place, family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host} port {port}: {error}") from error


def _admin_key_file(hub: Hub, folder: Path) -> Path | None:
    """The file with the key that the first start made, if it is still in this folder."""
    path = folder / "admin-key"
    with hub.open(write=True) as log:
        if not keys.has_admin(log):
            key = keys.new_key("nba")
            keys.store_admin(log, key)
            path.touch(0o600)
            with replacing(path) as file:
                file.write(f"{key}\n".encode())
    return path if path.exists() else None


async def _run(server: Server, hub: Hub, ready: Callable[[], None]) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    loop = asyncio.get_running_loop()
    await upkeep.load(hub)
    for project in hub.projects.values():
        warming.warm_up(project.job.spec, project.job.engine)
    # Millions of long-lived objects are no garbage: looking through them stalls every request.
    gc.freeze()
    gc.set_threshold(10_000, 4, 2_000)
    # While a thread compiles, the loop waits this long after each call that lets go of the lock.
    sys.setswitchinterval(0.0005)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stopping.set())
    while not (stopping.is_set() or await _is_listening(server)):
        await asyncio.sleep(0.005)
    logger.info("started")
    ready()
    keeping = asyncio.create_task(upkeep.keep(hub))
    await stopping.wait()
    keeping.cancel()
    server.stop()  # type: ignore[no-untyped-call]
    with suppress(TimeoutError):
        await asyncio.wait_for(serving, _GRACE_SECONDS)
    hub.workers.close()
    await upkeep.save(hub)
    logger.info("stopped")


async def _is_listening(server: Server) -> bool:
    """The web server opens its port a moment after it starts, and does not say when."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(server.bind_addr, server.bind_addr)
    try:
        (await asyncio.open_connection(host, server.bind_port))[1].close()
    except OSError:
        return False
    return True
