"""Periods that are told whole: their numbers, checked, and whether traffic followed the shares."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import ConflictError, InputError, show, unknown
from nextbest.core.kernels import Floats
from nextbest.experiments.limits import LARGEST
from nextbest.experiments.sample_ratio import SampleRatioCheck, pad_arms
from nextbest.experiments.settings import Settings


def per_arm(field: str, given: Any, index: Mapping[Name, int], counts: Floats | None) -> Floats:
    """A mapping from arms to numbers as an array. Each arm with a count must be in it."""
    if not hasattr(given, "items"):
        raise InputError(f"{field} must map each arm to a number, not {show(given)}")
    found = np.full(len(index), np.nan)
    for arm, value in given.items():
        if arm not in index:
            raise unknown(f"arm in {field}", arm, index)
        where = f"{field} of arm {show(arm)}"
        found[index[arm]] = (
            values.whole(where, value, 0, LARGEST)
            if counts is None
            else values.number(where, value)
        )
    absent = np.isnan(found)
    if counts is not None and counts[absent].any():
        arm = list(index)[int((absent & (counts > 0)).argmax())]
        raise InputError(f"arm {show(arm)} has visitors but is missing from {field}")
    return np.where(absent, 0.0, found)


def read_totals(
    settings: Settings,
    index: Mapping[Name, int],
    visitors: Any,
    sums: Any,
    squares: Any,
    guardrail_sums: Any,
) -> Floats:
    """Validate the arguments of `tell_period`, and return them as (metrics, arms, 3) totals."""
    arms, counts = list(index), per_arm("visitors", visitors, index, None)
    if squares is None and settings.outcome_type == "gaussian" and not settings.sd:
        raise InputError("gaussian outcomes without a known sd need squares")
    if (guardrail_sums is None) != (settings.guardrail is None):
        raise InputError("guardrail_sums go with a guardrail, and a guardrail needs them")
    spread = None if squares is None else per_arm("squares", squares, index, counts)
    metrics = [settings.scale().totals(arms, counts, per_arm("sums", sums, index, counts), spread)]
    if settings.guardrail:
        second = per_arm("guardrail_sums", guardrail_sums, index, counts)
        metrics.append(settings.guardrail.scale().totals(arms, counts, second, None))
    return np.array(metrics)


def shares_of(given: Any, index: Mapping[Name, int]) -> Floats:
    """Stated shares, scaled to sum to 1."""
    shares = per_arm("shares", given, index, np.zeros(len(index)))
    if shares.min() < 0 or not 0 < shares.max() <= LARGEST:
        raise InputError(f"shares must be at least 0, and not all 0: {show(given)}")
    return shares / float(shares.sum())


class Periods(msgspec.Struct):
    """What is remembered of the told periods."""

    digests: dict[str, str] = {}
    promised: list[float] = []
    """the method's recommendation when shares were last handed out"""
    is_promise_new: bool = False
    """whether no period was told since then"""
    followed: bool | None = None
    """whether traffic has always passed the check; None while there is nothing to check"""
    sample_ratio: SampleRatioCheck | None = None
    """None in formats 1 and 2"""

    def unseen(self, label: object, totals: Floats) -> tuple[str, str] | None:
        """A new period's key and digest, or None for an identical repeat. Changes nothing."""
        key = label.isoformat() if isinstance(label, date) else str(values.name("period", label))
        served = np.flatnonzero(totals[0, :, 0])
        digest = hashlib.sha256(repr([served.tolist(), totals[:, served].tolist()]).encode())
        if key not in self.digests:
            return key, digest.hexdigest()[:24]
        if self.digests[key] != digest.hexdigest()[:24]:
            raise ConflictError(f"period {show(key)} was already told, with other numbers")
        return None

    def check(self, arms: int) -> None:
        """Refuse loaded counts that do not fit the arms."""
        if len(self.promised) > arms or (self.is_promise_new and not self.promised):
            raise InputError("its traffic counts are damaged")
        if self.sample_ratio:
            self.sample_ratio.validate(arms)

    def check_sample_ratio(
        self,
        label: str,
        arms: Sequence[Name],
        counts: Floats,
        split: object,
        stated: Floats | None,
        recommend_shares: Callable[[], Floats],
    ) -> SampleRatioCheck | None:
        """Return the check with one more period, or None if it does not apply. Changes nothing."""
        if self.sample_ratio is None or self.sample_ratio.mismatch or split == "observed":
            return None
        promised = pad_arms(np.array(self.promised), len(arms))
        recommended = promised if self.is_promise_new else recommend_shares()
        return self.sample_ratio.add_period(
            label,
            arms,
            counts,
            recommended=recommended,
            promised=promised if promised.any() else recommended,
            declared=get_declared_shares(split, arms),
            stated=stated,
        )


def get_declared_shares(split: object, arms: Sequence[Name]) -> Floats | None:
    """Return the weight that `split` gives each arm, or None if it declares no split."""
    if isinstance(split, dict):
        return np.array([split[str(arm)] for arm in arms])
    return np.ones(len(arms)) if split == "even" else None
