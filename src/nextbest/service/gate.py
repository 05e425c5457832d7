"""What every request passes: its key is looked up, its origin checked and its time measured."""

import logging
import time
from typing import Any

from litestar.connection import ASGIConnection
from litestar.exceptions import (
    NotAuthorizedException,
    PermissionDeniedException,
    TooManyRequestsException,
)

from nextbest.service.events import encode
from nextbest.service.keys import Caller, Keyring
from nextbest.service.monitoring import Metrics
from nextbest.service.problems import failure
from nextbest.store import UnavailableError

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_PAGES = [*_ALWAYS, (b"content-security-policy", _POLICY), (b"referrer-policy", b"no-referrer")]
_PREFLIGHT = [
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"authorization, content-type, ocp-apim-subscription-key"),
    (b"access-control-max-age", b"600"),
]

logger = logging.getLogger("nextbest")


class Gate:
    """Wraps the application. Routes decide what a caller may do, with the guards below."""

    def __init__(self, app: Any, keyring: Keyring, metrics: Metrics, access_log: bool) -> None:
        self._app, self._keyring, self._metrics = app, keyring, metrics
        self._access_log = access_log
        self._timers: dict[tuple[str, int], Any] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status, method = time.perf_counter(), 0, scope["method"]
        headers = dict(scope["headers"])
        origin, extra = headers.get(b"origin", b""), _ALWAYS if method == "POST" else _PAGES

        async def reply(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *extra]
            await send(message)

        try:
            scope["caller"] = caller = self._caller(headers)
            scope["origin"] = place = origin.decode("latin-1")
            asking = method == "OPTIONS" and bool(origin) and self._keyring.allows(place)
        except UnavailableError as error:
            await _answer(reply, *failure(error))
        else:
            if asking or (caller and place in caller.terms.origins):
                extra = [*extra, (b"access-control-allow-origin", origin), *_PREFLIGHT * asking]
            await (_answer(reply, 204, None) if asking else self._app(scope, receive, reply))
        self._note(scope, status, time.perf_counter() - start)

    def _caller(self, headers: dict[bytes, bytes]) -> Caller | None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            key = headers.get(b"ocp-apim-subscription-key", b"")
        return self._keyring.find(key.strip()) if key else None

    def _note(self, scope: Any, status: int, seconds: float) -> None:
        handler = scope.get("route_handler")
        route = handler.handler_name if handler else "none"
        if (route, status) not in self._timers:
            self._timers[route, status] = self._metrics.requests.labels(route, status)
        self._timers[route, status].observe(seconds)
        if self._access_log or (scope.get("admin") and scope["method"] != "GET"):
            project = scope.get("path_params", {}).get("name")
            fields = {"route": route, "project": project, "status": status}
            logger.info("request", extra=fields | {"seconds": round(seconds, 4)})


async def _answer(send: Any, status: int, body: Any) -> None:
    headers = [(b"content-type", b"application/json"), (b"retry-after", b"1")] if body else []
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": encode(body) if body else b""})


def caller_of(connection: ASGIConnection[Any, Any, Any, Any]) -> Caller:
    """The holder of the request's key."""
    caller: Caller | None = connection.scope.get("caller")  # type: ignore[assignment]
    if caller is None:
        raise NotAuthorizedException(
            "a valid key is needed, as Authorization: Bearer KEY",
            headers={"www-authenticate": "Bearer"},
        )
    return caller


async def admin_only(connection: ASGIConnection[Any, Any, Any, Any], _: Any) -> None:
    """The guard of everything but asking and telling."""
    if caller_of(connection).project is not None:
        raise PermissionDeniedException("this needs the admin key")
    connection.scope["admin"] = True  # type: ignore[typeddict-unknown-key]


async def client_or_admin(connection: ASGIConnection[Any, Any, Any, Any], _: Any) -> None:
    """The guard of asking and telling."""
    caller, origin = caller_of(connection), connection.scope.get("origin")
    if caller.project is not None:
        if connection.path_params.get("name", caller.project) != caller.project:
            raise PermissionDeniedException("this key is for another project")
        if origin and origin not in caller.terms.origins:
            raise PermissionDeniedException("this key may not be used from this origin")
        if not caller.admit():
            raise TooManyRequestsException(f"this key may make {caller.terms.rate:,.0f} a second")
