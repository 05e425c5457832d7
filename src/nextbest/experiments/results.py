"""Where an experiment stands, in the user's own units."""

from nextbest.core.choice import Name, Report, Result
from nextbest.core.display import aligned
from nextbest.experiments.sample_ratio import SampleRatioMismatch

_LISTED = 12


class ArmResult(Report, frozen=True, kw_only=True):
    """One arm. A figure that is not known yet is None."""

    arm: Name
    standing: str
    """contending; tied with `best`; beaten by it, to within the margin; ruled out; blocked; or
    retired"""
    visitors: int
    mean: float | None
    """as observed; under drift, compare arms by `difference` and not by this"""
    difference: float | None
    """this arm's mean less that of the result's `reference`"""
    low: float | None
    high: float | None
    relative_lift: float | None
    """`difference` as a fraction of the reference's mean"""
    relative_low: float | None
    relative_high: float | None


class RefutedVerdict(Report, frozen=True, kw_only=True):
    """A verdict that was withdrawn because later data refutes it."""

    best: Name | None
    visitors: int
    """how many were counted when it was reached"""
    period: str | None
    """the told period in which it was reached"""


class ExperimentResult(Result, frozen=True, kw_only=True):
    """Here "sure" means that `best` is within the margin of the best, at `target_confidence`."""

    lift: ArmResult | None
    """the control's leading challenger, which is `best` unless that is the control"""
    target_confidence: float
    outcome_type: str
    margin: float
    relative_margin: float
    visitors: int
    """those whose outcomes are counted"""
    contenders: list[Name]
    """the arms not ruled out"""
    loss: float | None
    """the most that choosing `best` now could cost a visitor, at `target_confidence`"""
    reported_loss: float | None
    """`loss`, raised to the largest lead that an interval in `arms` allows a rival"""
    beats_control: bool | None
    """whether `best` is shown to be better than the control; None without one"""
    reference: Name
    arms: list[ArmResult]
    """`best` first, then the others from better to worse"""
    traffic_ok: bool | None
    """whether told periods passed the sample ratio check; None if there was nothing to check"""
    mismatch: SampleRatioMismatch | None
    """why they did not pass, in which case there is no verdict and no interval"""
    refuted: RefutedVerdict | None
    burn_in_visitors: int
    """visitors assigned during `burn_in`, who are not counted"""
    discarded_visitors: int
    """visitors whose outcomes were discarded from the evidence"""
    waiting: int
    """visitors who are assigned and not yet counted"""
    silent: int | None
    """visitors counted as 0 because nothing was told; None in private mode, like the next two"""
    late: int | None
    """outcomes told after their window or timeout, which were not counted"""
    repeats: int | None
    """further outcomes of a user who already had one, which were not counted"""
    assumes: str
    level: float | None = None
    """with `GoodArm`, what `best` must reach; it need not then be the best"""

    def __str__(self) -> str:
        rows = [("arm", "visitors", "mean", f"against {self.reference}", "standing")]
        for arm in self.arms[:_LISTED]:
            has_interval = arm.arm != self.reference and (arm.low, arm.high) != (None, None)
            gap = self._format_interval(arm) if has_interval else ""
            figures = (f"{arm.visitors:,}", figure(arm.mean, self.outcome_type == "binary"), gap)
            rows.append((str(arm.arm), *figures, arm.standing))
        more = [f"  and {len(self.arms) - _LISTED:,} more"] if len(self.arms) > _LISTED else []
        lift = [self.format_lift()] if self.lift else []
        return "\n".join([self.verdict(), *lift, *aligned(rows), *more, *self._remarks()])

    def verdict(self) -> str:
        """The headline: the answer, or why there is none."""
        answer = "no arm reaches the level" if self.best is None else str(self.best)
        after = f"after {self.visitors:,} visitor{'s' * (self.visitors != 1)}"
        if self.mismatch:
            return f"No verdict {after}: {_format_mismatch(self.mismatch)}"
        if self.refuted:
            return f"No verdict {after}: {_format_refutation(self.refuted)} Best guess: {answer}."
        if self.status == "sure":
            confidence = f"{self.target_confidence * 100:g}%"
            return f"Sure at {confidence} {after}: {answer}{self._claim()}.{self._format_tie()}"
        start = "No verdict yet" if self.status == "running" else "Ended unsure"
        loss = self.reported_loss if self.level is None else None
        risk = f" Choosing it now loses at most {self._gap(loss)}." if loss else ""
        return f"{start} {after}. Best guess: {answer}.{risk}"

    def format_lift(self) -> str:
        """Return the lift over the control as a sentence, or "" if there is no `lift`."""
        if (lift := self.lift) is None:
            return ""
        text = f"Lift of {lift.arm} over {self.reference}{' in all the data' * bool(self.refuted)}"
        text += f": {self._gap(lift.difference, '+')} ({self._format_interval(lift)})"
        if lift.relative_lift is not None:
            relative = (lift.relative_lift, lift.relative_low, lift.relative_high)
            estimate, low, high = (figure(value, True, "+") for value in relative)
            text += f", or {estimate} ({low} to {high})"
        return f"{text}."

    def _format_interval(self, arm: ArmResult) -> str:
        return f"{self._gap(arm.low, '+').split()[0]} to {self._gap(arm.high, '+')}"

    def _format_tie(self) -> str:
        tied = [str(arm.arm) for arm in self.arms if arm.standing == "tied"]
        if not tied:
            return ""
        rivals = " and ".join(tied) if len(tied) < 3 else f"{len(tied):,} other arms"
        is_control = self.beats_control is not None and self.best == self.reference
        return f" It is a tie with {rivals}{', and the control wins ties' * is_control}."

    def _claim(self) -> str:
        if self.level is not None:
            return "" if self.best is None else " reaches the level"
        out = [
            kind for kind in ("blocked", "retired") if any(a.standing == kind for a in self.arms)
        ]
        best = " is the best" + f" that is not {' or '.join(out)}" * bool(out)
        if self.contenders == [self.best] or not (self.margin or self.relative_margin):
            return best
        gap = self._gap(self.margin) if self.margin else f"{self.relative_margin * 100:g}%"
        return f"{best}, or within {gap} of it"

    def _gap(self, value: float | None, sign: str = "") -> str:
        return figure(value, self.outcome_type == "binary", sign).replace("%", " points")

    def _remarks(self) -> list[str]:
        remarks = (
            (self.beats_control, f"{self.best} beats the control."),
            (
                self.beats_control is False and self.best != self.reference,
                f"{self.best} is not shown to beat the control.",
            ),
            (
                self.traffic_ok is False and not self.mismatch,
                "Traffic did not follow the shares: check the split.",
            ),
            (self.burn_in_visitors, f"{self.burn_in_visitors:,} burn-in visitors do not count."),
            (
                self.discarded_visitors,
                f"{self.discarded_visitors:,} visitors were discarded, because an outcome came "
                "after it was presumed 0 or their arm was retired.",
            ),
            (self.waiting, f"{self.waiting:,} visitors are not counted until outcomes are in."),
            (self.silent, f"{self.silent or 0:,} visitors had no outcome told, and count as 0."),
            (
                self.late,
                f"{self.late or 0:,} outcomes came after being presumed 0 and do not count.",
            ),
            (self.repeats, f"{self.repeats or 0:,} outcomes of returning users do not count."),
            (True, f"This assumes that {self.assumes}."),
        )
        return [text for applies, text in remarks if applies]


def figure(value: float | None, rate: bool, sign: str = "") -> str:
    """A mean or a difference for a person to read."""
    if value is None:
        return "?"
    sign = sign if value else ""
    if rate:
        return f"{value * 100:{sign}{'.3g' if abs(value) < 9.99 else ',.0f'}}%"
    return f"{value:{sign},.0f}" if 999 < abs(value) < 1e15 else f"{value:{sign},.4g}"


def _format_mismatch(mismatch: SampleRatioMismatch) -> str:
    return (
        f"sample ratio mismatch. Arm {mismatch.arm} has {mismatch.visitors:,} visitors where "
        f"{mismatch.expected:,.0f} were expected (period {mismatch.period}), so assignment or "
        "logging may be faulty. If the split was intended, declare it with --split (split= in "
        'Python): "observed", or each arm\'s share.'
    )


def _format_refutation(refuted: RefutedVerdict) -> str:
    subject = "that no arm reaches the level" if refuted.best is None else f"for {refuted.best}"
    period = "" if refuted.period is None else f" (period {refuted.period})"
    return (
        f"a verdict {subject} was reached after {refuted.visitors:,} visitors{period}, but later "
        "data refutes it."
    )
