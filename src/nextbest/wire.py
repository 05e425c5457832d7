"""The JSON that the service takes and gives for asking and telling. The client shares it."""

import os
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from nextbest.core.errors import ConflictError

BATCH_SIZE = 1_000
MAX_CASE_NAME_LENGTH = 256
MAX_CASE_ID_LENGTH = MAX_CASE_NAME_LENGTH + 1 + 32  # With "~" and a token.
_CASE_ID_WITH_TOKEN = re.compile(r"(.+)~([0-9a-f]{32})", re.DOTALL)

Name = str | int
Id = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]
PathSafeId = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f/]*$")]
CaseId = Annotated[
    str, Meta(min_length=1, max_length=MAX_CASE_ID_LENGTH, pattern=r"^[^\x00-\x1f/]*$")
]
Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Outcome = bool | float | list[int | float | str] | dict[str, bool | float | list[Name]]


def new_id(at: float) -> str:
    """An id that nobody can guess. Ids rise with the time, which keeps the log's index compact."""
    return f"{int(1000 * at):011x}{os.urandom(10).hex()}"


def join_case_id(name: str, token: str) -> str:
    """Return the id with which a client key reaches a case."""
    return f"{name}~{token}"


def split_case_id(id: str) -> tuple[str, str | None]:
    """Return a case's name, and its token if the id ends in "~" and 32 hexadecimal digits."""
    match = _CASE_ID_WITH_TOKEN.fullmatch(id)
    return (match[1], match[2]) if match else (id, None)


class Request(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelled field is an error, not a default."""


class Ask(Request):
    """`context`, `actions` and `size` are for a bandit, `user` an experiment, `bids` an auction,
    and `context` and `section` a front page. Only the admin key may send `bids`."""

    id: Id | Number | None = None
    context: Any = None
    actions: list[Name] | dict[str, Any] | None = None
    size: int | None = None
    ordered: bool = True
    user: Name | None = None
    bids: dict[str, float] | None = None
    section: str | None = None


class Decision(Struct, omit_defaults=True):
    """A slate also has `probabilities`, one for each position, and an auction a `price`. A front
    page is a slate with `articles`, and perhaps an `ad`. Only the admin key receives prices."""

    id: str
    action: Name | tuple[Name, ...] | None
    probability: float
    model: int
    probabilities: tuple[float, ...] | None = None
    price: float | None = None
    articles: tuple[dict[str, Any], ...] | None = None
    ad: dict[str, Any] | None = None


class Tell(Request):
    """A slate takes a list of rewards, or a mapping by name. A front page takes the ids that were
    clicked, or {"articles": ids, "ad": true}."""

    id: Id | Number
    outcome: Outcome
    guardrail: bool | float | None = None


class Withdraw(Request):
    """An ask whose action was never shown."""

    id: Id | Number


class Receipt(Struct):
    """A late outcome is logged but not learned from."""

    id: str
    status: Literal["recorded", "duplicate", "late", "withdrawn"]


class ExpiredIdError(ConflictError):
    """A retry came after its ask was withdrawn, or deleted from the log."""


class Problem(Struct, omit_defaults=True):
    """What went wrong. A conflict has `id_expired` if the ask was withdrawn or has left the log."""

    code: str
    message: str
    id_expired: bool = False


class Failure(Struct):
    """The body of every error, and a refused item of a batch."""

    error: Problem


class Asks(Request):
    """Several asks, committed together and answered one by one."""

    requests: Annotated[list[Ask], Meta(max_length=BATCH_SIZE)]


class Tells(Request):
    """Several tells, committed together and answered one by one."""

    requests: Annotated[list[Tell], Meta(max_length=BATCH_SIZE)]


class OpenCase(Request):
    """What is left out comes from the project. `answers` are volunteered, by test.

    `id` is a name, optionally followed by "~" and a random token of 32 hexadecimal digits. With
    a token, a client key can always retry."""

    id: CaseId | None = None
    answers: dict[str, Any] | None = None
    target_confidence: float | None = None
    budget: float | None = None


class Step(Request):
    """With an `id`, a retry is safe."""

    id: Id | None = None


class Answer(Request):
    """The answer to the question with this id. Null is "don't know"."""

    id: Id
    outcome: Any


class Resolve(Request):
    """The true cause."""

    cause: Any
