"""An experiment's settings, checked once."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show, unknown
from nextbest.experiments.limits import LARGEST
from nextbest.experiments.outcomes import TYPES, Scale

_STOPPING = {name: name for name in ("proven", "heuristic", "never")}
_SPLITS = {name: name for name in ("even", "observed")}


class Guardrail(msgspec.Struct, frozen=True):
    """A second metric, on which the winner may trail the control by at most `tolerance`.

    It is binary unless `outcome_range` is given. As with errors or refunds, lower is better
    unless you say otherwise.
    """

    tolerance: float
    lower_is_better: bool = True
    outcome_range: tuple[float, float] | None = None

    def scale(self) -> Scale:
        kind, ends = ("bounded", self.outcome_range) if self.outcome_range else ("binary", (0, 1))
        return Scale("guardrail value", kind, ends, self.lower_is_better)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The keywords of `Experiment`, which describes them."""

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
    window: float | None = None
    min_duration: float | None = None
    burn_in: float | None = None
    split: str | dict[str, float] | None = None
    """declared shares are keyed by `str(arm)`, since JSON keys are text"""
    period_size: int | None = None
    stopping: str = "proven"

    def scale(self) -> Scale:
        ends = {"binary": (0.0, 1.0), "revenue": (0.0, self.cap or 1.0)}.get(self.outcome_type)
        return Scale("outcome", self.outcome_type, ends or self.outcome_range, self.lower_is_better)

    def checked(self, arms: Sequence[Name]) -> "Settings":
        """These settings as plain values, or an error that names the one at fault."""
        kind = values.pick("outcome_type", self.outcome_type, TYPES)
        for field, owner in (("outcome_range", "bounded"), ("cap", "revenue"), ("sd", "gaussian")):
            if getattr(self, field) is not None and kind != owner:
                raise InputError(f"{field} goes with outcome_type {owner!r}, not {kind!r}")
        if kind == "revenue" and self.cap is None:
            raise InputError("revenue needs a cap: the most that one visitor's outcome counts for")
        ends = (0, 1) if self.outcome_range is None else self.outcome_range
        control = None if self.control is None else values.name("control", self.control)
        if control is not None and control not in arms:
            raise unknown("control", control, arms)
        settings = Settings(
            outcome_type=kind,
            outcome_range=_ends("outcome_range", ends) if kind == "bounded" else None,
            cap=_positive("cap", self.cap),
            sd=_positive("sd", self.sd),
            lower_is_better=values.flag("lower_is_better", self.lower_is_better),
            margin=values.number("margin", self.margin, 0, LARGEST),
            relative_margin=values.number("relative_margin", self.relative_margin, 0, 0.99),
            target_confidence=values.number(
                "target_confidence", self.target_confidence, 0.5, 1, open=True
            ),
            control=control,
            guardrail=_guardrail(self.guardrail, control),
            budget=_count("budget", self.budget),
            window=_duration("window", self.window),
            min_duration=_duration("min_duration", self.min_duration),
            burn_in=_duration("burn_in", self.burn_in),
            split=validate_split(self.split, arms),
            period_size=_count("period_size", self.period_size),
            stopping=values.pick("stopping", self.stopping, _STOPPING),
        )
        scale = settings.scale()
        if settings.margin and settings.relative_margin:
            raise InputError("give margin or relative_margin, not both")
        if settings.relative_margin and scale.low < 0:
            raise InputError("relative_margin needs outcomes that are never negative")
        if scale.bounded:
            _within("margin", settings.margin, scale)
        return settings


def find_default_control(arms: Sequence[Name]) -> Name | None:
    """Return the arm named "control" in any letter case, if there is one."""
    matches = [arm for arm in arms if isinstance(arm, str) and values.fold(arm) == "control"]
    if len(matches) > 1:
        raise InputError(f"arms {show(matches)} could each be the control: name one with control=")
    return matches[0] if matches else None


def _within(field: str, gap: float, scale: Scale) -> None:
    if gap >= abs(scale.unit):
        raise InputError(
            f"{field} is in the outcome's units (0.01 is one point of a rate), so it must be "
            f"below {abs(scale.unit):,.15g}, not {gap:.15g}"
        )


def _positive(field: str, value: object) -> float | None:
    return None if value is None else values.number(field, value, 1 / LARGEST, LARGEST)


def _count(field: str, value: object) -> int | None:
    return None if value is None else values.whole(field, value, 1, LARGEST)


def _duration(field: str, value: object) -> float | None:
    return None if value is None else values.duration(field, value)


def validate_split(split: object, arms: Sequence[Name]) -> str | dict[str, float] | None:
    """Validate `split`. A mapping must cover `arms`, and may include arms that are added later."""
    if split is None:
        return None
    if isinstance(split, str):
        return values.pick("split", split, _SPLITS)
    if not isinstance(split, Mapping):
        raise InputError(
            f"split must be 'even', 'observed' or a mapping from arm to share, not {show(split)}"
        )
    shares = {
        str(values.name("each arm in split", arm)): values.number(
            f"the share of arm {show(arm)} in split", share, 0, LARGEST, open=True
        )
        for arm, share in split.items()
    }
    for arm in arms:
        if str(arm) not in shares:
            raise InputError(f"split has no share for arm {show(arm)}: got {show(split)}")
    return shares


def _ends(field: str, ends: Any) -> tuple[float, float]:
    if not isinstance(ends, (tuple, list)) or len(ends) != 2:
        raise InputError(f"{field} must be (lowest, highest), not {show(ends)}")
    low = values.number(f"the start of {field}", ends[0], -LARGEST, LARGEST)
    return low, values.number(f"the end of {field}", ends[1], low, LARGEST, open=True)


def _guardrail(given: object, control: Name | None) -> Guardrail | None:
    if given is None:
        return None
    if not isinstance(given, Guardrail):
        raise InputError(f"guardrail must be a Guardrail, not {show(given)}")
    if control is None:
        raise InputError("a guardrail is measured against the control: name one with control=")
    ends = given.outcome_range
    guardrail = Guardrail(
        values.number("the guardrail's tolerance", given.tolerance, 0, open=True),
        values.flag("the guardrail's lower_is_better", given.lower_is_better),
        None if ends is None else _ends("the guardrail's outcome_range", ends),
    )
    _within("the guardrail's tolerance", guardrail.tolerance, guardrail.scale())
    return guardrail
