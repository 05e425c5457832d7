"""Compare policies on a log, and say so when it cannot tell them apart."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from nextbest import charts
from nextbest.bandits import Bandit
from nextbest.bandits.learner import checked_range
from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.display import aligned
from nextbest.core.errors import InputError, listing, show
from nextbest.offline.estimates import Estimate, Estimator
from nextbest.offline.judging import LEARNED, LOGGED, UNIFORM, Judge, learn
from nextbest.offline.logs import as_log
from nextbest.offline.survey import survey_log
from nextbest.runner import Progress, Runner

LEARNED_ROWS = 1_000_000  # Of each half. Learning goes row by row, so it cannot be shared out.
_SECONDS_A_ROW = 1e-5


class Comparison(Report, frozen=True, kw_only=True):
    """`best` is None unless one policy's interval lies above all the others'."""

    rows: int
    confidence: float
    """the chance that all the intervals hold together"""
    reward_range: tuple[float, float]
    estimates: tuple[Estimate, ...]
    best: str | None
    beats: tuple[tuple[str, str], ...]
    """each pair whose intervals are apart, the better first"""
    verdict: str

    def __str__(self) -> str:
        head = ("policy", "reward", f"{self.confidence:.4g} interval", "effective rows")
        rows = [
            (
                each.name,
                "too few rows" if each.value is None else f"{each.value:.4g}",
                f"{each.low:.4g} to {each.high:.4g}",
                f"{each.effective_rows:,.0f}",
            )
            for each in self.estimates
        ]
        low, high = self.reward_range
        title = f"{self.rows:,} events, with rewards taken to lie from {low:g} to {high:g}."
        return "\n".join([title, *aligned([head, *rows]), self.verdict])

    def chart(self) -> Any:
        """Each policy's estimate and interval."""
        alt = charts.altair()
        title = alt.Title(
            f"Mean reward, with {100 * self.confidence:.4g}% intervals",
            subtitle=self.verdict.split(". "),
        )
        base = charts.new([each.to_dict() for each in self.estimates], title)
        base = base.encode(y=alt.Y("name:N", sort=None, title=None)).properties(
            height=40 * len(self.estimates)
        )
        bars = base.mark_rule(strokeWidth=3, color="#4c78a8").encode(
            x=alt.X("low:Q", title="mean reward"), x2="high:Q"
        )
        points = base.transform_filter("isValid(datum.value)")
        return bars + points.mark_point(filled=True, size=110, opacity=1).encode(x="value:Q")


def _merge_totals(totals: Sequence[Any], reward_range: tuple[float, float]) -> Estimator:
    estimator = Estimator(reward_range)
    for each in totals:
        estimator.merge(each)
    return estimator


def _hide_unsupported(estimate: Estimate) -> Estimate:
    """Return an estimate that has no `value` without its other point estimates."""
    if estimate.value is not None:
        return estimate
    return replace(estimate, ips=None, self_normalised=None, doubly_robust=None)


def _choose_baseline(learned: Estimate, whole: Estimate, second_half: Estimate) -> Estimate:
    """Return a baseline's estimate from the whole log, unless drift would decide the ranking.

    The learned policy is evaluated on the second half alone. If rewards rose or fell between the
    halves, it would differ from the whole log's baseline for that reason.
    """
    is_ranked = learned.low > whole.high or whole.low > learned.high
    value = second_half.value
    has_drifted = value is not None and not whole.low <= value <= whole.high
    return second_half if is_ranked and has_drifted else whole


def _verdict(estimates: list[Estimate]) -> tuple[str | None, list[tuple[str, str]], str]:
    beats = [
        (one.name, other.name) for one in estimates for other in estimates if one.low > other.high
    ]
    lead = estimates[0].name
    unsupported = listing(each.name for each in estimates if each.value is None)
    rivals = [each.name for each in estimates[1:] if (lead, each.name) not in beats]
    if not rivals:
        return lead, beats, f"{lead!r} is best."
    known = "".join(f" It does show that {one!r} beats {other!r}." for one, other in beats[:3])
    if any(each.value is None for each in estimates):
        known += f" Too few of its rows bear on {unsupported} for a point estimate."
    overlap = f"the intervals of {lead!r} and {rivals[0]!r} overlap"
    return None, beats, f"This log cannot rank the policies: {overlap}.{known}"


def evaluate(
    log: Any,
    policies: Mapping[str, Any] | None = None,
    *,
    greedy: bool = False,
    confidence: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    least_probability: float | None = None,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Estimate each policy's mean reward, beside the logger's own and that of uniform play.

    Args:
        log: A `Log`, or its source.
        policies: By name, bandits that were not trained on this log, or functions of (context,
            actions). By default, one that learns from the first half and is judged on the second.
        greedy: Judge the bandits without their exploration.
        confidence: The chance that all the intervals hold together.
        reward_range: The lowest and highest possible reward. By default it is fitted to the log.
        least_probability: The least chance that the logger gave any candidate, if known.
        runner: Where the files of a folder are read. By default, long work takes all cores.
    """
    risk = 1 - values.number("confidence", confidence, 0, 1, open=True)
    if least_probability is not None:
        least_probability = values.number("least_probability", least_probability, 1e-100, 1)
    if not isinstance(policies or {}, Mapping) or {LOGGED, UNIFORM} & set(policies or ()):
        raise InputError(
            f"policies must map names other than {LOGGED!r} and {UNIFORM!r} to policies"
        )
    named = {str(name): given for name, given in (policies or {}).items()}
    for name, given in named.items():
        if not (isinstance(given, Bandit) or callable(given)):
            raise InputError(
                f"policy {show(name)} must be a Bandit or a function, not {show(given)}"
            )
    runner = (log := as_log(log)).runner(runner)
    survey = survey_log(log, runner, progress, needs_probabilities=True)
    low, high = checked_range(survey.reward_range if reward_range is None else reward_range)
    parts, middle = survey.parts, survey.row_count // 2
    keys = [survey.estimate_key(middle + offset) for offset in (-LEARNED_ROWS, 0, LEARNED_ROWS)]
    models = runner.map(
        partial(learn, (low, high)),
        [([part for part in parts if part.overlaps(*span)], *span) for span in pairwise(keys)],
        seconds=_SECONDS_A_ROW * min(middle, LEARNED_ROWS),
        progress=progress,
    )
    judged = runner.map(
        Judge(named, greedy, least_probability, (low, high), keys[1], models),
        parts,
        seconds=_SECONDS_A_ROW * survey.row_count / len(parts),
        progress=progress,
    )
    if len({rate for _, kept in judged for rate in kept}) > 1:
        raise InputError("this log dropped events at differing rates, which biases estimates")
    names = list(judged[0][0])
    interval_count = len(names) if named else 2 * len(names) - 1

    def estimate(name: str, first_half: int) -> Estimate:
        totals = [half for by_name, _ in judged for half in by_name[name][first_half:]]
        return _merge_totals(totals, (low, high)).estimate(
            1 - risk / interval_count, name, slate_size=survey.max_slate_size
        )

    by_name = {name: estimate(name, 0) for name in names}
    rows = by_name[LOGGED].rows
    for name in () if named else (LOGGED, UNIFORM):
        by_name[name] = _choose_baseline(by_name[LEARNED], by_name[name], estimate(name, 1))
    estimates = [_hide_unsupported(each) for each in by_name.values()]
    estimates.sort(key=lambda each: -(each.low if each.value is None else each.value))
    best, beats, verdict = _verdict(estimates)
    return Comparison(
        rows=rows,
        confidence=1 - risk,
        reward_range=(low, high),
        estimates=tuple(estimates),
        best=best,
        beats=tuple(beats),
        verdict=verdict,
    )
