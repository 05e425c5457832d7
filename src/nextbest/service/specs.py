"""A project's settings, as `PUT /v1/projects/NAME` takes them. None names a file or code."""

from typing import Annotated, Any

from msgspec import Meta

from nextbest.experiments import Guardrail
from nextbest.wire import Name, Request

DAY = 86_400.0
Seconds = Annotated[float, Meta(gt=0, le=366 * DAY)]
Days = Annotated[float, Meta(gt=0, le=36_600)]


class _Spec(Request, tag_field="kind", kw_only=True, omit_defaults=False):
    retention_days: Days | None = None
    """how long events are kept; by default, for ever"""


class BanditSpec(_Spec, tag="bandit", kw_only=True):
    """The arguments of `Bandit`. An outcome counts for `window` seconds after its ask."""

    actions: list[Name] | dict[str, Any] | None = None
    method: str = "auto"
    reward_range: tuple[float, float] = (0.0, 1.0)
    floor: float = 0.01
    deployment: float = 0.0
    default_reward: float | None = None
    window: Seconds = 600.0
    max_open: int = 1_000_000
    seed: int | None = None


class ExperimentSpec(_Spec, tag="experiment", kw_only=True):
    """The arguments of `Experiment`, whose arms may also be given as `actions`."""

    arms: list[Name] | None = None
    actions: list[Name] | None = None
    outcome_type: str = "binary"
    outcome_range: tuple[float, float] | None = None
    cap: float | None = None
    sd: float | None = None
    lower_is_better: bool = False
    margin: float = 0.0
    relative_margin: float = 0.0
    target_confidence: float = 0.95
    control: Name | None = None
    guardrail: Guardrail | None = None
    budget: int | None = None
    window: Seconds | None = DAY
    min_duration: float | None = None
    burn_in: float | None = None
    split: str | dict[str, float] | None = None
    period_size: int | None = None
    method: str = "auto"
    seed: int | None = None


class AuctionSpec(_Spec, tag="auction", kw_only=True):
    """The arguments of `Auction`."""

    bids: dict[str, float]
    horizon: int = 100_000
    reserve: float = 0.0
    method: str = "second-price"
    exploration: int | None = None
    resampling: float = 0.1
    window: Seconds = 3_600.0
    seed: int | None = None


class DiagnosisSpec(_Spec, tag="diagnosis", kw_only=True):
    """A model is the text of a YAML file, or `cases` to fit. A case lasts `window` seconds."""

    yaml: str | None = None
    cases: list[dict[str, Any]] | None = None
    target: str = "class"
    method: str = "auto"
    target_confidence: float = 0.95
    budget: float | None = None
    window: Seconds = 30 * DAY


class FrontPageSpec(_Spec, tag="front-page", kw_only=True):
    """The arguments of `FrontPage`."""

    size: int = 6
    sections: list[str] | None = None
    blocked: list[str] | None = None
    trust: dict[str, float] | None = None
    per_source: int | None = None
    candidates: int = 50
    ads: dict[str, float] | None = None
    auction: dict[str, Any] | None = None
    floor: float = 0.01
    window: Seconds = 1_800.0
    max_open: int = 200_000
    lifetime: Seconds = 7 * DAY
    capacity: int = 20_000
    similarity: float | None = None
    seed: int | None = None


Spec = BanditSpec | ExperimentSpec | AuctionSpec | DiagnosisSpec | FrontPageSpec


def kind_of(spec: Spec) -> str:
    """The kind's name, such as "bandit"."""
    return str(spec.__struct_config__.tag)
