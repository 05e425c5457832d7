"""Teach a bandit from a log, or replay a log to it (Li, Chu, Langford and Wang, "Unbiased Offline
Evaluation of Contextual-bandit-based News Article Recommendation Algorithms")."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from nextbest.bandits import Bandit
from nextbest.bandits.batches import Logged
from nextbest.bandits.custom import Custom
from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.errors import InputError
from nextbest.core.streams import new_stream
from nextbest.offline.bandit_input import BanditInput
from nextbest.offline.item_catalog import ItemCatalog
from nextbest.offline.logs import as_log
from nextbest.offline.survey import (
    RewardRange,
    Survey,
    SurveyRequiredError,
    compute_logging_probabilities,
    consume_in_ask_order,
    find_usual_range,
)


def train(log: Any, bandit: Bandit | None = None, **options: Any) -> Bandit:
    """Teach `bandit` every event of a log in ask order, or none if any is bad.

    Without one, make a `Bandit(**options)` whose usual candidates are all items that the log
    offers, and whose range of rewards fits the log. A log without probabilities counts as uniform.
    """
    if bandit is not None and options:
        raise InputError("options are for a new bandit: pass them or a bandit, not both")

    def learn(batches: Iterable[Logged], survey: Survey | None) -> Bandit:
        if bandit is None:
            return _train_new_bandit(batches, survey, options)
        with bandit._lock:
            bandit.learner.learn(map(BanditInput(bandit).convert, batches))
        return bandit

    return consume_in_ask_order(as_log(log), learn)


def _train_new_bandit(
    batches: Iterable[Logged], survey: Survey | None, options: dict[str, Any]
) -> Bandit:
    reward_range = options.get("reward_range")
    if reward_range is None:
        reward_range, batches = (survey.reward_range, batches) if survey else _guess_range(batches)
    bandit = Bandit(**{**options, "reward_range": reward_range})
    if bandit.actions:
        bandit.learner.learn(map(BanditInput(bandit).convert, batches))
        return bandit
    catalog = ItemCatalog()
    bandit.learner.learn(map(catalog.add_events, batches))
    return bandit.copy(actions=catalog.get_actions(), seed=options.get("seed"))


def _guess_range(batches: Iterable[Logged]) -> tuple[RewardRange, Iterator[Logged]]:
    """Return the first batch's reward range, and batches that require a survey if they leave it."""
    remaining = iter(batches)
    first = next(remaining)
    low, high = float(first.rewards.min()), float(first.rewards.max())
    if low == high or (reward_range := find_usual_range(low, high)) is None:
        raise SurveyRequiredError

    def require_range(logged: Logged) -> Logged:
        if logged.rewards.min() < reward_range[0] or logged.rewards.max() > reward_range[1]:
            raise SurveyRequiredError
        return logged

    return reward_range, map(require_range, chain([first], remaining))


class Replay(Report, frozen=True, kw_only=True):
    """How a learner did on the events where it chose as the log did."""

    rows: int
    matched: int
    mean_reward: float | None
    logged_reward: float

    def __str__(self) -> str:
        earned = (
            "" if self.mean_reward is None else f", with a mean reward of {self.mean_reward:.4g}"
        )
        return (
            f"{self.matched:,} of {self.rows:,} events matched{earned}. "
            f"The log earned {self.logged_reward:.4g}."
        )


def replay(
    log: Any, bandit: Bandit, *, least_probability: float | None = None, seed: int | None = 0
) -> Replay:
    """Let `bandit` learn as if live, from the events on which it draws the logged action.

    Events are thinned in inverse proportion to their probability, so any logger looks uniform.
    Giving the log's `least_probability` saves a pass over it. A bad event undoes all learning.
    """
    if least_probability is not None:
        least_probability = values.number("least_probability", least_probability, 1e-300, 1)
    learner = bandit.learner

    def play(batches: Iterable[Logged], survey: Survey | None) -> Any:
        if survey is None and (least_probability is None or isinstance(learner.method, Custom)):
            raise SurveyRequiredError  # A caller's method may have no undo.
        least = least_probability or (survey.min_probability if survey else 1.0)
        random, sums = np.random.default_rng(new_stream(seed, 2)), np.zeros(4)
        with bandit._lock, learner.undoing():
            for logged in map(BanditInput(bandit).convert, _checked(batches, least)):
                gates = random.random(len(logged))
                gates *= compute_logging_probabilities(logged) / least
                scaled = learner.adopt_schema(logged).scaled(learner.low, learner.high)
                kept = learner.method.replay(scaled, gates, learner.floor)
                sums += len(logged), len(kept), logged.rewards.sum(), logged.rewards[kept].sum()
        return sums

    sums = consume_in_ask_order(as_log(log), play, needs_probabilities=True)
    rows, matched, total, earned = sums.tolist()
    return Replay(
        rows=int(rows),
        matched=int(matched),
        mean_reward=earned / matched if matched else None,
        logged_reward=total / rows,
    )


def _checked(log: Iterable[Logged], least: float) -> Iterator[Logged]:
    for logged in log:
        probabilities = compute_logging_probabilities(logged)
        if probabilities.min() < least * (1 - 1e-6):
            place = logged.where(int(probabilities.argmin()))
            raise InputError(f"{place}: the probability is below least_probability, {least:.6g}")
        yield logged
