"""Asks and their outcomes. What is a retry, a duplicate or late is decided from the log."""

from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from nextbest.core.decision_tracker import make_reused_id_error
from nextbest.core.errors import ConflictError, InputError, UnknownIdError, show
from nextbest.service import events, limits
from nextbest.service.events import Asked, Told, Withdrawn
from nextbest.service.jobs import NO_ASK, FrontPageJob
from nextbest.service.keys import ADMIN_KEY_ID
from nextbest.service.problems import ForbiddenError, failure
from nextbest.service.project import Turn
from nextbest.service.retries import find_changed_ask_field
from nextbest.store import Event
from nextbest.wire import Ask, Decision, ExpiredIdError, Failure, Name, Receipt, Tell, new_id

R = TypeVar("R")
T = TypeVar("T")

_WHILE_OPEN = {"deferred", "ask", "click"}


def ids(requests: Iterable[Ask | Tell]) -> list[str]:
    """The ids whose history these requests need."""
    return [str(request.id) for request in requests if request.id is not None]


def story(turn: Turn, id: str) -> dict[str, Event]:
    """What has happened under an id, by kind. Retention may have left the end of an older story."""
    found: dict[str, Event] = {}
    for event in turn.history[id]:
        if event.kind == "ask" and "deferred" not in found:
            found.clear()
        found[event.kind] = event
    return found


def find_retried_ask(
    turn: Turn,
    request: Ask,
    key_id: str,
    *,
    ranked_actions: Set[Name] = frozenset(),
    is_deferred: bool = False,
) -> Asked | None:
    """Return the logged ask that `request` retries, or None if its id is new.

    `ranked_actions` (which include the excluded ones) and `is_deferred` are for Personalizer.

    Raises:
        ConflictError: The id was used by another key, or for another request.
    """
    past = story(turn, id := str(request.id))
    first = past.get("ask") or past.get("deferred")
    asked: Asked | None = events.decode(first.kind, first.body) if first else None
    if asked is not None:
        # The key is checked first, so that another key cannot test guesses of the request.
        if key_id != ADMIN_KEY_ID and asked.key_id not in (key_id, None):
            raise ConflictError(f"ask {show(id)} was made with another key: use a new id")
        field = find_changed_ask_field(asked.request, request)
        if field is None and {action for action, _ in asked.ranking or ()} != ranked_actions:
            field = "actions"
        if field is None and ("deferred" in past) != is_deferred:
            field = "deferActivation"
        if field is not None:
            raise make_reused_id_error(id, field)
    if "withdraw" in past:
        raise ExpiredIdError(f"ask {show(id)} was withdrawn: use a new id")
    if asked is None and turn.job.knows(id):
        raise ExpiredIdError(f"ask {show(id)} is older than the log goes back: use a new id")
    return asked


def ask(turn: Turn, request: Ask, key_id: str = ADMIN_KEY_ID) -> Decision:
    """Choose, or give the earlier choice again."""
    is_admin = key_id == ADMIN_KEY_ID
    if request.bids is not None and not is_admin:
        # Any bound on a client's bids would reveal the stored bid, by a refusal or by the winner.
        raise ForbiddenError("bids needs the admin key: a client key asks at the stored bids")
    asked = None if request.id is None else find_retried_ask(turn, request, key_id)
    if asked is None:
        id = new_id(turn.now) if request.id is None else str(request.id)
        decision = turn.job.ask(request, id, turn.now, turn.figures.version)
        turn.record("ask", id, asked := Asked(request, decision, key_id=key_id))
    return asked.decision if is_admin else _remove_prices(asked.decision)


def _remove_prices(decision: Decision) -> Decision:
    """Return a decision without the price of a click, which is computed from the bids."""
    if decision.price is None and decision.ad is None:
        return decision
    ad = decision.ad and {field: value for field, value in decision.ad.items() if field != "price"}
    return replace(decision, price=None, ad=ad)


def is_late(turn: Turn, event: Event) -> bool:
    """Whether the window of an event has closed."""
    return turn.job.window is not None and turn.now - event.at > turn.job.window


def _is_open(turn: Turn, past: dict[str, Event]) -> bool:
    return "ask" in past and past.keys() <= _WHILE_OPEN and not is_late(turn, past["ask"])


def click(turn: Turn, request: Tell) -> Receipt:
    """Add to the clicks of a front page that is still open."""
    job, past = turn.job_as(FrontPageJob), story(turn, id := str(request.id))
    if "ask" not in past:
        turn.record("unknown", None, id)
        raise UnknownIdError(f"no page has the id {show(id)}")
    told = Told(past["ask"].seq, job.outcome(request.outcome, events.decision(past["ask"].body)))
    if "withdraw" in past:
        return Receipt(id, "withdrawn")
    if (last := past.get("click")) and events.decode("click", last.body) == told:
        turn.record("duplicate", None, id)
        return Receipt(id, "duplicate")
    if _is_open(turn, past):
        limits.CLICKS.check(len(turn.history[id]))
        with suppress(UnknownIdError, ConflictError):  # The engine had no room to keep it open.
            job.edit("click", id, turn.now, told)
            turn.record("click", id, told)
            return Receipt(id, "recorded")
    turn.record("late", None, told)
    return Receipt(id, "late")


def tell(turn: Turn, request: Tell) -> Receipt:
    """Join an outcome to its ask.

    A private experiment's receipt does not depend on an earlier outcome, or on whether one exists.
    """
    if not turn.job.private:
        return _join_outcome(turn, request)
    with suppress(ConflictError):
        _join_outcome(turn, request)
    past = story(turn, id := str(request.id))
    if "withdraw" in past:
        return Receipt(id, "withdrawn")
    return Receipt(id, "late" if is_late(turn, past["ask"]) else "recorded")


def _join_outcome(turn: Turn, request: Tell) -> Receipt:
    id, job = str(request.id), turn.job
    past = story(turn, id)
    first = past.get("ask") or past.get("deferred")
    outcome = job.outcome(request.outcome, events.decision(first.body) if first else None)
    told = Told(first.seq if first else 0, outcome, request.guardrail)
    before = past.get("tell") or past.get("late") or past.get("held")
    if _is_open(turn, past):
        return _learn(turn, id, told)
    with suppress(UnknownIdError):
        job.tell(NO_ASK, told)
    if "withdraw" in past:
        return Receipt(id, "withdrawn")
    if first is None:
        turn.record("unknown", None, id)
        raise UnknownIdError(f"no ask has the id {show(id)}")
    if before is not None:
        known: Told = events.decode(before.kind, before.body)
        if (known.outcome, known.guardrail) == (told.outcome, told.guardrail):
            turn.record("duplicate", None, id)
            return Receipt(id, "duplicate")
        turn.record("conflict", None, id)
        raise ConflictError(f"ask {show(id)} was already told another outcome")
    late = is_late(turn, first)
    turn.record("late" if late else "held", id, told)
    return Receipt(id, "late" if late else "recorded")


def _learn(turn: Turn, id: str, told: Told) -> Receipt:
    """Log an outcome that came within its window."""
    try:
        turn.job.tell(id, told)
    except (UnknownIdError, ConflictError) as error:
        if isinstance(error, ConflictError) and "click" in story(turn, id):
            raise
        # The engine had no room to keep the ask open, or else a deploy has replaced the engine.
        if events.decision(story(turn, id)["ask"].body).model == turn.figures.version:
            turn.record("late", id, told)
            return Receipt(id, "late")
    turn.record("tell", id, told)
    return Receipt(id, "recorded")


def withdraw(turn: Turn, id: str) -> Receipt:
    """Leave out an ask that was never shown, even one that has yet to arrive."""
    past = story(turn, id)
    if "withdraw" not in past:
        # A private experiment keeps the outcome but gives the same reply with or without one.
        if past.keys() & {"tell", "late", "held", "click"} and not turn.job.private:
            raise ConflictError(f"ask {show(id)} has an outcome, so it cannot be withdrawn")
        turn.job.withdraw(id)
        turn.record("withdraw", id, Withdrawn(past["ask"].seq if "ask" in past else None))
    return Receipt(id, "withdrawn")


def activate(turn: Turn, id: str) -> None:
    """Make a deferred ask count from now on, with any reward that has waited for it."""
    past = story(turn, id)
    if not past.keys() & {"deferred", "ask"}:
        turn.record("unknown", None, id)
    elif not past.keys() & {"ask", "withdraw"} and not is_late(turn, past["deferred"]):
        asked: Asked = events.decode("deferred", past["deferred"].body)
        turn.job.repeat(asked, turn.now)
        turn.record("ask", id, asked)
        if "held" in past:
            held: Told = events.decode("held", past["held"].body)
            _learn(turn, id, Told(turn.project.seq, held.outcome))


def each(turn: Turn, step: Callable[[Turn, R], T], requests: list[R]) -> list[T | Failure]:
    """A batch. A refused request gets its error in its place, and the others stand."""
    results: list[T | Failure] = []
    for request in requests:
        try:
            results.append(step(turn, request))
        except InputError as error:
            results.append(failure(error)[1])
    return results
