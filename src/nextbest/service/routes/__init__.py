"""The HTTP routes. A handler checks and passes on; the work is done in the folder above."""

from typing import TYPE_CHECKING, Annotated, Any

from litestar import Request
from litestar.openapi import ResponseSpec
from litestar.params import Parameter

from nextbest.wire import MAX_CASE_ID_LENGTH, Failure

if TYPE_CHECKING:
    from nextbest.service.hub import Hub
    from nextbest.service.keys import Keyring

    Call = Request[Any, Any, Any]
else:
    Call = Request

PROJECT = "/v1/projects/{name:str}"
ProjectName = Annotated[str, Parameter(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=64)]
PathId = Annotated[str, Parameter(pattern=r"^[^\x00-\x1f]+$", max_length=256)]
PathCaseId = Annotated[str, Parameter(pattern=r"^[^\x00-\x1f]+$", max_length=MAX_CASE_ID_LENGTH)]

FAILURES = {
    status: ResponseSpec(Failure, generate_examples=False, description=description)
    for status, description in {
        400: "Bad input. Nothing has changed.",
        401: "No valid key.",
        403: "The key may not do this.",
        404: "No such project, id or version.",
        409: "Already asked, told or created, with other values or by another key.",
        413: "Past a limit of size or nesting.",
        429: "Past the key's rate.",
        503: "The database is unavailable. Retry with the same id.",
    }.items()
}


def hub(request: Call) -> "Hub":
    """The server's projects."""
    found: Hub = request.app.state["hub"]
    return found


def keyring(request: Call) -> "Keyring":
    """The server's keys."""
    found: Keyring = request.app.state["keyring"]
    return found
