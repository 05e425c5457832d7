"""What each kind of event holds. Bodies are JSON, and part of the stored format."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from nextbest.core.choice import to_plain
from nextbest.wire import BATCH_SIZE, Ask, Decision, Name, Outcome, Request

encode = msgspec.json.Encoder(enc_hook=to_plain).encode


class Asked(msgspec.Struct, omit_defaults=True):
    """A request with no `actions` had the usual candidates of the decision's model version."""

    request: Ask
    decision: Decision
    ranking: list[tuple[Name, float]] | None = None
    key_id: str | None = None
    """the API key that asked; None in events from before format 3"""


class Told(msgspec.Struct, omit_defaults=True):
    """`ask` is the number of the event that it answers."""

    ask: int
    outcome: Outcome
    guardrail: bool | float | None = None


class Withdrawn(msgspec.Struct):
    """`ask` is None if the ask had not arrived."""

    ask: int | None


class Period(Request):
    """The arguments of `Experiment.tell_period`."""

    period: Name
    visitors: dict[str, float]
    sums: dict[str, float]
    squares: dict[str, float] | None = None
    guardrail_sums: dict[str, float] | None = None
    shares: dict[str, float] | None = None


class Arms(Request):
    """An arm to add, or one to retire."""

    add: Name | None = None
    retire: Name | None = None


class Articles(Request):
    """Each has a title, and any of id, text, source, url, section, published and embedding."""

    articles: Annotated[list[dict[str, Any]], msgspec.Meta(max_length=BATCH_SIZE)]


class Label(Request):
    """An article's section. Pass on the `check` of an article that was wanted."""

    article: str
    section: str
    check: bool = False


class Rules(Request):
    """The arguments of `FrontPage.configure`. What is left out stays as it is."""

    size: int | UnsetType = UNSET
    per_source: int | UnsetType | None = UNSET
    blocked: list[str] | UnsetType = UNSET
    trust: dict[str, float] | UnsetType = UNSET
    candidates: int | UnsetType = UNSET
    floor: float | UnsetType = UNSET
    ads: dict[str, float] | UnsetType = UNSET
    auction: dict[str, Any] | UnsetType = UNSET


class Opener(msgspec.Struct):
    """The client key that opened a case, and the SHA-256 digest of the case's token."""

    key_id: str
    token_digest: str
    is_token_generated: bool
    """whether the server made the token, so that it is lost if the reply is lost"""


class Opened(msgspec.Struct):
    """A case, with all that is needed to open it again."""

    model: int
    target_confidence: float
    budget: float | None
    answers: dict[str, Any]
    opener: Opener | None = None
    """None if only the admin may reach the case"""


class Stepped(msgspec.Struct):
    """A question and its test, an answer, or an undo."""

    id: str | None
    value: Any = None


class Resolved(msgspec.Struct):
    """A solved case, whole, since the model learns from it."""

    cause: Any
    answers: list[tuple[Any, Any]]


_BODIES: dict[str, Any] = {
    "ask": Asked,
    "deferred": Asked,
    "tell": Told,
    "held": Told,
    "late": Told,
    "withdraw": Withdrawn,
    "period": Period,
    "arms": Arms,
    "click": Told,
    "articles": Articles,
    "label": Label,
    "rules": Rules,
    "case": Opened,
    "question": Stepped,
    "answer": Stepped,
    "undo": Stepped,
    "resolve": Resolved,
}
# The others are "duplicate", "conflict", "unknown" and "remove", which hold an id; "version" and
# "deploy", which hold a version; "token" and "claim", which hold the digest of a case's token;
# and "shares", "tick" and "noise", which hold nothing.
_DECODERS = {kind: msgspec.json.Decoder(body).decode for kind, body in _BODIES.items()}

RELOADS = ("deploy", "noise")  # These cannot be replayed, so a snapshot is committed with them.


class _Shown(msgspec.Struct):
    decision: Decision


_decode_shown = msgspec.json.Decoder(_Shown).decode


def decision(body: bytes) -> Decision:
    """The decision of an ask, without the cost of reading its request."""
    return _decode_shown(body).decision


def decode(kind: str, body: bytes) -> Any:
    """An event's body."""
    return _DECODERS.get(kind, msgspec.json.decode)(body)
