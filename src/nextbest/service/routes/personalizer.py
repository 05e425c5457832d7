"""Azure Personalizer's rank, reward and activate routes. The client key names the project."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from litestar import Router, post
from litestar.exceptions import PermissionDeniedException
from msgspec import Meta

from nextbest.bandits.vowpal_features import merge_objects
from nextbest.core.errors import ConflictError, InputError, UnknownIdError
from nextbest.service import decisions, limits
from nextbest.service.events import Asked
from nextbest.service.gate import caller_of, client_or_admin
from nextbest.service.jobs import BanditJob
from nextbest.service.project import Turn
from nextbest.service.routes import FAILURES, Call, PathId, hub
from nextbest.wire import Ask, Name, PathSafeId, Tell, new_id

Features = list[dict[str, Any]]


class RankableAction(msgspec.Struct):
    id: str
    features: Features | None = None


class RankRequest(msgspec.Struct, rename="camel"):
    actions: Annotated[list[RankableAction], Meta(min_length=1, max_length=limits.CANDIDATES.most)]
    context_features: Features | None = None
    excluded_actions: list[str] | None = None
    event_id: PathSafeId | None = None
    defer_activation: bool | None = None


class RankedAction(msgspec.Struct):
    id: Name
    probability: float


class RankResponse(msgspec.Struct, rename="camel"):
    ranking: list[RankedAction]
    event_id: str
    reward_action_id: Any


class RewardRequest(msgspec.Struct):
    value: float


def _project(request: Call) -> str:
    project = caller_of(request).project
    if project is None:
        raise PermissionDeniedException("use a client key here, since it names the project")
    return project


def _rank(turn: Turn, data: RankRequest, key_id: str) -> Asked:
    turn.job_as(BanditJob)
    every = {action.id: merge_objects(action.features) for action in data.actions}
    if len(every) < len(data.actions):
        raise InputError("two actions have the same id")
    excluded = set(data.excluded_actions or ())
    actions = {id: features for id, features in every.items() if id not in excluded}
    id = data.event_id or new_id(turn.now)
    request = Ask(id, merge_objects(data.context_features), actions)
    if data.event_id and (
        asked := decisions.find_retried_ask(
            turn,
            request,
            key_id,
            ranked_actions=set(every),
            is_deferred=bool(data.defer_activation),
        )
    ):
        return asked
    chances = turn.job.engine.probabilities(request.context, actions)
    decision = turn.job.ask(request, id, turn.now, turn.figures.version)
    order = sorted(every, key=lambda each: (each != decision.action, -chances.get(each, 0.0)))
    asked = Asked(request, decision, [(each, chances.get(each, 0.0)) for each in order], key_id)
    if data.defer_activation:
        turn.job.withdraw(id)
    turn.record("deferred" if data.defer_activation else "ask", id, asked)
    return asked


@post("/rank", responses=FAILURES)
async def rank(request: Call, data: RankRequest) -> RankResponse:
    """Rank the actions. The first is the one to show."""
    keys = [data.event_id] if data.event_id else []
    key_id = caller_of(request).key_id
    asked = await hub(request).run(_project(request), lambda turn: _rank(turn, data, key_id), keys)
    ranking = [RankedAction(*each) for each in asked.ranking or ()]
    return RankResponse(ranking, asked.decision.id, asked.decision.action)


@post("/events/{event:str}/reward", status_code=204, responses=FAILURES)
async def reward(request: Call, event: PathId, data: RewardRequest) -> None:
    """The earliest reward counts. Later ones, and those of unknown events, are only counted."""

    def work(turn: Turn) -> None:
        with suppress(ConflictError, UnknownIdError):
            decisions.tell(turn, Tell(event, data.value))

    await hub(request).run(_project(request), work, [event])


@post("/events/{event:str}/activate", status_code=204, responses=FAILURES)
async def activate(request: Call, event: PathId) -> None:
    """Say that a deferred event was shown. Only then is it learned from."""
    await hub(request).run(_project(request), lambda t: decisions.activate(t, event), [event])


router = Router(
    "/personalizer/v1.0",
    route_handlers=[rank, reward, activate],
    guards=[client_or_admin],
    tags=["Personalizer"],
)
