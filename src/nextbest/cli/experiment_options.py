"""The options that the experiment commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from nextbest.cli.output import PERCENT, fraction, say
from nextbest.core.errors import InputError, show

EXAMPLE = "signup-simulated"


@Parameter(name="*", group="Experiment")
@dataclass(kw_only=True)
class Design:
    margin: Annotated[float, PERCENT] = 0.0
    """A loss too small to matter, in the outcome's units: 0.0025 or 0.25% is a quarter point."""
    relative_margin: Annotated[float, PERCENT] = 0.0
    """The same as a fraction of the best arm's mean."""
    confidence: Annotated[float, PERCENT] = 0.95
    """How sure "sure" is."""
    control: str | None = None
    """The arm that wins ties. By default, an arm named control."""
    lower_is_better: bool = False
    """Seek the lowest mean."""
    outcome_type: str = "binary"
    """binary, bounded, revenue, gaussian, poisson or exponential."""
    outcome_range: Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)] = (
        None
    )
    """The lowest and highest bounded outcome."""
    cap: float | None = None
    """The most that one visitor's revenue counts for."""
    sd: float | None = None
    """The standard deviation of Gaussian outcomes, if it is known."""
    budget: int | None = None
    """The most visitors to use."""
    method: str = "auto"
    """The method's name."""
    level: Annotated[float | None, PERCENT] = None
    """Seek any arm whose mean is better than this, and not the best one (APGAI)."""
    stopping: str = "proven"
    """proven, never, or heuristic (only to reproduce papers)."""
    seed: int = 0
    """The seed of all random draws."""

    def settings(self) -> dict[str, Any]:
        settings = asdict(self)
        settings["target_confidence"] = settings.pop("confidence")
        if (level := settings.pop("level")) is not None:
            from nextbest.experiments import GoodArm

            if self.method not in ("auto", "apgai"):
                raise InputError("--level has its own method, so leave out --method")
            settings["method"] = GoodArm(level)
        return settings


@Parameter(name="*", group="Table")
@dataclass(kw_only=True)
class Layout:
    where: list[str] | None = None
    """COLUMN=VALUE: use only those rows. It may be repeated."""
    period_column: str | None = None
    """When the visitors were assigned."""
    arm_column: str | None = None
    """Which variant they saw."""
    visitors_column: str | None = None
    """How many they were. Without such a column, each row is one visitor."""
    outcomes_column: str | None = None
    """The sum of their outcomes."""
    squares_column: str | None = None
    """The sum of their squared outcomes."""
    guardrail_column: str | None = None
    """The sum of their guardrail values."""
    share_column: str | None = None
    """The share of traffic that the arm was meant to get."""
    user_column: str | None = None
    """Who the visitor was."""
    segment_column: list[str] | None = None
    """Separate groups of visitors, whose rows are summed. It may be repeated."""
    cumulative: Annotated[bool | None, Parameter(negative="--per-period")] = None
    """Whether each row holds the totals so far. By default, the arithmetic decides."""
    outcome_format: str | None = None
    """What the outcomes column holds: sum, fraction (of the visitors, or a mean) or percent."""
    independent: bool = False
    """Confirm that each session, view or impression was randomised separately."""
    keep: list[str] | None = None
    """A label that is data, although it looks like a total or a placeholder. It may be repeated."""

    def arguments(self) -> dict[str, Any]:
        from nextbest.experiments.records import Columns
        from nextbest.experiments.table_input.options import parse_where

        fields = {key.removesuffix("_column"): value for key, value in asdict(self).items()}
        where = parse_where(fields.pop("where"))
        fields["segments"] = tuple(fields.pop("segment") or ())
        fields["keep"] = tuple(fields["keep"] or ())
        return {"columns": Columns(**fields), "where": where}


def truth_and_settings(
    words: tuple[str, ...], design: Design, layout: Layout
) -> tuple[dict[Any, Any], dict[str, Any]]:
    """Each arm's truth, from words such as 0.05 and new=5.5% or from a file, and the settings."""
    from nextbest import examples
    from nextbest.core.values import fold, names

    settings = design.settings()
    truth: dict[Any, Any]
    if not words or (len(words) == 1 and fraction(words[0].rpartition("=")[2]) is None):
        from nextbest.experiments.records import read_truth
        from nextbest.experiments.settings import Settings

        kind = {key: settings[key] for key in ("outcome_type", "outcome_range", "cap")}
        scale = Settings(**kind).checked(()).scale()
        truth, notes = read_truth(
            words[0] if words else examples.path(EXAMPLE), scale, **layout.arguments()
        )
        for note in notes:
            say(note, stderr=True)
    else:
        parts = [word.rpartition("=") for word in words]
        arms = names("arms", [name or at + 1 for at, (name, _, _) in enumerate(parts)], least=2)
        truth = {arm: fraction(text) for arm, (_, _, text) in zip(arms, parts, strict=True)}
        for word, mean in zip(words, truth.values(), strict=True):
            if mean is None:
                raise InputError(f"{show(word)} is not a mean such as 0.05, 5% or new=5%")
    if design.control is not None:
        same = (arm for arm in truth if fold(str(arm)) == fold(design.control))
        settings["control"] = next(same, design.control)
    return truth, settings
