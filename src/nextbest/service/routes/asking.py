"""What a client key may do: ask and tell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from litestar import Router, post

from nextbest.service import decisions, limits
from nextbest.service.case_history import get_history_keys
from nextbest.service.cases import Case, CaseState, Posed
from nextbest.service.gate import caller_of, client_or_admin
from nextbest.service.routes import FAILURES, PROJECT, Call, PathCaseId, ProjectName, hub
from nextbest.wire import (
    Answer,
    Ask,
    Asks,
    Decision,
    Failure,
    OpenCase,
    Receipt,
    Step,
    Tell,
    Tells,
    Withdraw,
)

T = TypeVar("T")

route = partial(post, status_code=200, responses=FAILURES)


@dataclass
class Decisions:
    """One for each request, in order."""

    results: list[Decision | Failure]


@dataclass
class Receipts:
    """One for each request, in order."""

    results: list[Receipt | Failure]


def _asking(request: Call) -> Callable[..., Decision]:
    return partial(decisions.ask, key_id=caller_of(request).key_id)


@route("/ask")
async def ask(request: Call, name: ProjectName, data: Ask | None = None) -> Decision:
    """What to show. A retry gives the same decision. Another request with its id is a conflict."""
    asked = data or Ask()
    work = partial(_asking(request), request=asked)
    return await hub(request).run(name, work, decisions.ids([asked]))


@route("/tell")
async def tell(request: Call, name: ProjectName, data: Tell) -> Receipt:
    """What happened. An identical repeat is a duplicate, and a different one is refused."""
    return await hub(request).run(name, partial(decisions.tell, request=data), [str(data.id)])


@route("/click")
async def click(request: Call, name: ProjectName, data: Tell) -> Receipt:
    """Some of a front page's clicks. It stays open for more, and teaches when its window closes."""
    return await hub(request).run(name, partial(decisions.click, request=data), [str(data.id)])


@route("/withdraw")
async def withdraw(request: Call, name: ProjectName, data: Withdraw) -> Receipt:
    """Leave out an ask whose action was never shown."""
    id = str(data.id)
    return await hub(request).run(name, partial(decisions.withdraw, id=id), [id])


@route("/ask-batch", request_max_body_size=limits.BATCH_BYTES)
async def ask_batch(request: Call, name: ProjectName, data: Asks) -> Decisions:
    """Several asks. A refused one has its error in its place, and the others stand."""
    caller_of(request).owe(len(data.requests) - 1)
    work = partial(decisions.each, step=_asking(request), requests=data.requests)
    return Decisions(await hub(request).run(name, work, decisions.ids(data.requests)))


@route("/tell-batch", request_max_body_size=limits.BATCH_BYTES)
async def tell_batch(request: Call, name: ProjectName, data: Tells) -> Receipts:
    """Several tells. A refused one has its error in its place, and the others stand."""
    caller_of(request).owe(len(data.requests) - 1)
    work = partial(decisions.each, step=decisions.tell, requests=data.requests)
    return Receipts(await hub(request).run(name, work, decisions.ids(data.requests)))


async def run_case_step(request: Call, name: str, id: str, step: Callable[[Case], T]) -> T:
    """Apply `step` to a case, if the request's key may reach it."""
    key_id = caller_of(request).key_id
    return await hub(request).run(
        name, lambda turn: step(Case(turn, id, key_id)), get_history_keys(id)
    )


@route("/cases")
async def open_case(request: Call, name: ProjectName, data: OpenCase | None = None) -> CaseState:
    """Open a diagnosis. It keeps the model version that it opened with.

    Use the reply's `case` as the id in later requests.
    """
    opening, key_id = data or OpenCase(), caller_of(request).key_id
    return await hub(request).run(
        name, lambda turn: Case.open(turn, opening, key_id).state(), get_history_keys(opening.id)
    )


@route("/cases/{case:str}/ask")
async def ask_case(
    request: Call, name: ProjectName, case: PathCaseId, data: Step | None = None
) -> Posed:
    """The next question, while the case is not done."""
    return await run_case_step(request, name, case, partial(Case.ask, id=data.id if data else None))


@route("/cases/{case:str}/tell")
async def tell_case(request: Call, name: ProjectName, case: PathCaseId, data: Answer) -> CaseState:
    """The answer to a question."""
    return await run_case_step(request, name, case, partial(Case.tell, answer=data))


@route("/cases/{case:str}/undo")
async def undo_case(
    request: Call, name: ProjectName, case: PathCaseId, data: Step | None = None
) -> CaseState:
    """Take back the last answer."""
    id = data.id if data else None
    return await run_case_step(request, name, case, partial(Case.undo, id=id))


router = Router(
    PROJECT,
    route_handlers=[
        *(ask, tell, click, withdraw, ask_batch, tell_batch),
        *(open_case, ask_case, tell_case, undo_case),
    ],
    guards=[client_or_admin],
    tags=["ask and tell"],
)
