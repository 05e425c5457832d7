"""A rule made of a method's two kernels."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream
from nextbest.core.saving import stored
from nextbest.experiments.iid import glr, layout
from nextbest.experiments.iid.layout import (
    ASKED,
    CHANCE,
    COUNT,
    FAMILY,
    FIRST,
    GUESS,
    HISTOGRAM,
    MARGIN,
    MEAN,
    OPTIONS,
    SECOND,
    STOPPED,
    TOTAL,
    WINNER,
)
from nextbest.experiments.rule import CONTENDING, RULED_OUT, Arrays, Findings, Rule, Verdict, fill
from nextbest.experiments.settings import Settings

Step = Callable[[Floats, Floats, Floats, Stream], None]

_LOOK_AHEAD = 200  # How many asks are imagined, to turn a sampler into a period's shares.


def refuse_extras(settings: Settings) -> None:
    for field in ("control", "guardrail", "relative_margin", "min_duration", "period_size"):
        if getattr(settings, field) != getattr(Settings(), field):
            raise InputError(f"{field} needs a drift-safe method, and so bounded outcomes")


class Sampler(Rule):
    """The next draw is planned ahead, so a choice's probability is exact given the saved state."""

    by_period = True

    def __init__(
        self,
        arms: Sequence[Name],
        settings: Settings,
        stream: Stream,
        plan: Step,
        judge: Step = glr.judge,
        options: Sequence[float] = (),
        columns: int = 1,
    ) -> None:
        refuse_extras(settings)
        self.plan, self.judge = plan, glr.never if settings.stopping == "never" else judge
        self.state = layout.new_state(settings)
        self.state[OPTIONS : OPTIONS + len(options)] = options
        self.state[CHANCE] = 1.0
        self.arms = layout.new_arms(len(arms), self.state)
        self.memo = np.zeros((len(arms) + 1, columns))
        self._stream, self._proven = stream, settings.stopping == "proven"
        self._used = False  # Whether the plan has been drawn from.
        self._waiting = 0

    def assign(self) -> tuple[int, float]:
        drawn = layout.take(self.arms, self.state, self._stream)
        self._waiting += 1
        if self._used:
            self.plan(self.arms, self.memo, self.state, self._stream)
        self._used = not self._used
        return drawn

    def observe(self, arm: int, outcome: float, guard: float, ripe: bool) -> None:
        layout.observe(self.arms, self.state, self._stream, arm, outcome)
        self._waiting -= 1
        self._step()

    def withdraw(self, place: int, arm: int) -> None:
        self.arms[arm, ASKED] -= 1
        self._waiting -= 1

    def overrule(self, place: int, old: int, new: int, probability: float) -> None:
        self.arms[old, ASKED] -= 1
        self.arms[new, ASKED] += 1

    def remaining(self) -> float:
        return glr.remaining(self.arms, self.state) if self.judge is glr.judge else math.inf

    def shares(self) -> Floats:
        if not self.by_period:
            return super().shares()
        arms, memo, state = self.arms.copy(), self.memo.copy(), self.state.copy()
        stream = self._stream.copy()
        if not arms[:, COUNT].all():
            return np.full(len(arms), 1 / len(arms))
        # Imagine a tenth more visitors, whose outcomes leave every estimate as it is.
        shares, step = np.zeros(len(arms)), arms[:, COUNT].sum() / (10 * _LOOK_AHEAD)
        for _ in range(_LOOK_AHEAD):
            self.plan(arms, memo, state, stream)
            arm, _ = layout.take(arms, state, stream)
            shares[arm] += 1 / _LOOK_AHEAD
            arms[arm, HISTOGRAM:] *= 1 + step / arms[arm, COUNT]
            arms[arm, [COUNT, ASKED]] += (step, step - 1)
        return shares

    def enter(self, totals: Floats, ripe: bool) -> None:
        if not self.by_period:
            super().shares()
        if self._waiting:
            raise InputError("tell the outcomes of the open asks before a period")
        for arm in np.flatnonzero(totals[0, :, 0]).tolist():
            count, total, squares = totals[0, arm]
            if self.state[FAMILY] == layout.BOUNDED:  # Only 0s and 1s is the weakest evidence.
                self.arms[arm, [HISTOGRAM, -1]] += (count - total, total)
                squares = total
            spread = max(squares / count - (total / count) ** 2, 0.0)
            layout.merge(self.arms, self.state, arm, count, total / count, spread)
            self.arms[arm, [TOTAL, ASKED]] += (total, count)
        layout.warming(self.arms, self.state)
        self._used = True
        self._step()

    def favourite(self) -> int:
        named = [int(arm) for arm in self.state[[WINNER, GUESS]] if arm >= 0]
        return named[0] if named else layout.best_mean(self.arms)

    def best(self) -> int | None:
        """The answer so far."""
        return self.favourite()

    def findings(self) -> Findings:
        best, count = self.favourite(), len(self.arms)
        others = [arm for arm in range(count) if arm != best]
        leads, gaps = np.zeros(count), np.zeros((count, 3))
        pairs, means = count * (count - 1) / 2, self._means()
        for arm in others:
            leads[arm] = self._lead(best, arm, count - 1)
            gaps[arm, 1:] = -self._lead(arm, best, pairs), self._lead(best, arm, pairs)
        gaps[:, 0] = means - means[best]
        return Findings(
            best=self.best(),
            visitors=self.arms[:, COUNT],
            means=means,
            standing=np.where(leads < 0, RULED_OUT, CONTENDING),
            reference=best,
            differences=gaps,
            loss=min(leads.max(), self.state[MARGIN] if self.status == "sure" else math.inf),
        )

    def arrays(self) -> Arrays:
        return {
            "arms": self.arms,
            "memo": self.memo,
            "state": self.state[:FAMILY],
            "flags": np.array([self._used, self.status == "unsure"]),
        }

    def restore(self, saved: Mapping[str, Any], waiting: int) -> None:
        arrays = self.arrays()
        fill(arrays, saved)
        for part, low in (
            (self.state[[FIRST, SECOND, layout.RIVAL]], 0),
            (self.state[:CHANCE], -1),
        ):
            stored("state", part, np.float64, (None,), low, len(self.arms) - 1)
        stored(
            "arms", np.delete(self.arms, [TOTAL, MEAN], axis=1).copy(), np.float64, (None, None), 0
        )
        if not self.private:
            low, high = self.state[[layout.LOW, layout.HIGH]] * (1 + 1e-9) + (-1e-9, 1e-9)
            stored("means", self.arms[:, MEAN].copy(), np.float64, (None,), low, high)
        self._used, gave_up = arrays["flags"].tolist()
        self._waiting = waiting
        self.note_status()
        if gave_up:
            self.status = "unsure"
        self._review_verdict()

    def suspend(self) -> None:
        super().suspend()
        self.state[[WINNER, STOPPED]] = -1, 0

    def note_status(self) -> None:
        if self.state[STOPPED]:
            self.status = "sure" if self._proven else "unsure"

    def _step(self) -> None:
        if self.status == "running":
            if self._used:
                self.plan(self.arms, self.memo, self.state, self._stream)
                self._used = False
            if not self.is_suspended:
                self.judge(self.arms, self.memo, self.state, self._stream)
                self.note_status()
        if self.status == "sure":
            self._review_verdict()

    def _review_verdict(self) -> None:
        """Record a new verdict, and withdraw one that the estimates contradict."""
        if self.status == "sure":
            self.verdict = self.verdict or Verdict(self.best(), int(self.arms[:, COUNT].sum()))
            if self._is_contradicted():
                self.state[[WINNER, GUESS, STOPPED]] = -1, -1, 0
                self.refute_verdict()

    def _is_contradicted(self) -> bool:
        means = self.arms[:, MEAN]
        return bool(means.max() - means[self.favourite()] > self.state[MARGIN])

    def _means(self) -> Floats:
        counts = self.arms[:, COUNT]
        return np.where(counts > 0, self.arms[:, TOTAL] / np.maximum(counts, 1), np.nan)

    def _lead(self, one: int, other: int, pairs: float) -> float:
        return glr.largest_lead(self.arms, self.state, one, other, float(pairs))
