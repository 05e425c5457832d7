"""Errors as HTTP replies."""

from litestar.exceptions import HTTPException

from nextbest.core.errors import ConflictError, InputError, LimitError, UnknownIdError
from nextbest.store import UnavailableError
from nextbest.wire import ExpiredIdError, Failure, Problem

_CODES = {
    400: "bad_input",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "bad_method",
    409: "conflict",
    413: "too_large",
    429: "too_fast",
    503: "unavailable",
}


class ForbiddenError(InputError):
    """A request has a field that only the admin key may send."""


_STATUSES = (
    (ForbiddenError, 403),
    (ConflictError, 409),
    (UnknownIdError, 404),
    (LimitError, 413),
    (InputError, 400),
)


def _fault(field: dict[str, str]) -> str:
    """Bodies are read by `TypedRequest`, so Litestar finds fault only with one that is missing."""
    key = field.get("key")
    return "this request needs a JSON body" if key == "data" else f"{key}: {field.get('message')}"


def failure(error: BaseException) -> tuple[int, Failure]:
    """The status and body for an error. A fault's own text is for the server's log alone."""
    if isinstance(error, InputError):
        status, message = next(s for kind, s in _STATUSES if isinstance(error, kind)), str(error)
    elif isinstance(error, UnavailableError):
        status, message = 503, "the database is unavailable: retry with the same id"
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, message = error.status_code, error.detail
        if isinstance(error.extra, list):
            message = "; ".join(map(_fault, error.extra))
        elif status == 404:
            message = "there is no such route: /v1/openapi.json lists them"
        elif allowed := (error.headers or {}).get("allow"):
            message = f"this route takes only {allowed}"
    else:
        status, message = 500, "the server failed: its log has the cause"
    code, id_expired = _CODES.get(status, "failed"), isinstance(error, ExpiredIdError)
    return status, Failure(Problem(code, message[:1_000], id_expired))
