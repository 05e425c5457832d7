"""The web application: the routes, the console's files and the OpenAPI description."""

import logging
from pathlib import Path
from typing import Any

from litestar import Litestar, Response, get
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.static_files import create_static_files_router

from nextbest import __version__
from nextbest.service import limits
from nextbest.service.bodies import TypedRequest
from nextbest.service.gate import Gate
from nextbest.service.hub import Hub
from nextbest.service.keys import Keyring
from nextbest.service.problems import failure
from nextbest.service.routes import FAILURES, Call, asking, data, hub, news, personalizer, projects

_CONSOLE = Path(__file__).with_name("console")

logger = logging.getLogger("nextbest")


@get("/health", responses={503: FAILURES[503]}, security=[{}])
async def health(request: Call) -> dict[str, str]:
    """Whether the server can reach its database. No key is needed."""
    with hub(request).open() as log:
        log.heads()
    return {"status": "ok", "version": __version__}


@get("/", media_type="text/html", include_in_schema=False)
async def console() -> bytes:
    return (_CONSOLE / "index.html").read_bytes()


def _refuse(request: Call, error: Exception) -> Response[Any]:
    status, body = failure(error)
    if status == 500:
        logger.error("a request failed", exc_info=error)
    headers = dict(getattr(error, "headers", None) or {})
    if status in (429, 503):
        headers["retry-after"] = "1"
    if status in (401, 403, 413):  # The body may be unread, which ends the connection.
        headers["connection"] = "close"
    return Response(body, status_code=status, headers=headers, media_type="application/json")


def make_app(hub: Hub, admin_key: str | None, access_log: bool = False) -> Gate:
    """The ASGI application. With no `admin_key`, the one that the database holds is used."""
    keyring = Keyring(hub, admin_key)
    app = Litestar(
        [
            *(health, console, create_static_files_router("/console", [_CONSOLE])),
            *(asking.router, projects.router, data.router, news.router, personalizer.router),
        ],
        state=State({"hub": hub, "keyring": keyring}),
        exception_handlers={Exception: _refuse},
        request_class=TypedRequest,
        request_max_body_size=limits.BODY_BYTES,
        logging_config=None,
        debug=False,
        openapi_config=OpenAPIConfig(
            "nextbest",
            __version__,
            path="/v1",
            use_handler_docstrings=True,
            render_plugins=[JsonRenderPlugin(path="/openapi.json")],
            components=Components(
                security_schemes={"key": SecurityScheme("http", scheme="bearer")}
            ),
            security=[{"key": []}],
        ),
    )
    return Gate(app, keyring, hub.metrics, access_log)
