"""A bandit's result, from its asks and its items' counts."""

import numpy as np

from nextbest.bandits.learner import Learner
from nextbest.bandits.observation import Observation, Outcome
from nextbest.bandits.pending_asks import PendingAsks
from nextbest.bandits.results import BanditResult, Figures
from nextbest.core.choice import Name


def _make_figures(learner: Learner, name: Name, count: float, scaled_total: float) -> Figures:
    mean = learner.low + (learner.high - learner.low) * scaled_total / count if count else None
    return Figures(name=name, count=int(count), mean_reward=mean)


def _summarize_items(
    learner: Learner, unlearned: list[tuple[Observation, Outcome]]
) -> tuple[Name | None, tuple[Figures, ...]]:
    """Return the item with the highest lower bound on its mean, and all items, most shown first."""
    keys = learner.tally.keys
    counts = learner.tally.counts(np.array(list(keys.values()), np.int64))[:, :2]
    totals = dict(zip(keys, counts.tolist(), strict=True))
    for observation, outcome in unlearned:
        for name, reward in observation.pair_rewards(outcome):
            total = totals.setdefault(name, [0.0, 0.0])
            total[0] += 1.0
            total[1] += reward
    if not totals:
        return None, ()
    names = list(totals)
    shown, earned = np.array(list(totals.values())).T
    bound = (earned - np.sqrt(earned * (1 - earned / (shown + 1)))) / (shown + 1)
    items = tuple(
        _make_figures(learner, names[index], shown[index].item(), earned[index].item())
        for index in np.argsort(-shown, kind="stable").tolist()
    )
    return names[int(bound.argmax())], items


def summarize_asks(
    asks: PendingAsks, fallback_best: Name | None, *, has_deployment_bucket: bool
) -> BanditResult:
    """Return the result. Where default rewards go untold, unanswered asks count as the default."""
    learner = asks.learner
    default_reward = learner.scale_outcome(asks.default_reward)
    learning = list(asks.learning_totals)
    deployment = list(asks.deployment_totals)
    unlearned: list[tuple[Observation, Outcome]] = []
    if asks.feedback.counts_unanswered_as_default():
        deployment_count = 0
        if has_deployment_bucket:
            deployment_count = sum(not ask.learning_probability for _, ask in asks.pending.values())
        unlearned = asks.feedback.list_unlearned()
        learning_count = len(asks.pending) - deployment_count
        for totals, count in ((learning, learning_count), (deployment, deployment_count)):
            totals[0] += count
            totals[1] += count * default_reward
    best, items = _summarize_items(learner, unlearned)
    overall = _make_figures(learner, "", learning[0] + deployment[0], learning[1] + deployment[1])
    return BanditResult(
        status="running",
        best=fallback_best if best is None else best,
        method=learner.method.name,
        asked=asks.asked_count,
        told=asks.asked_count - asks.expired_count - len(asks.pending),
        expired=asks.expired_count,
        open=len(asks.pending),
        mean_reward=overall.mean_reward,
        buckets=(
            _make_figures(learner, "learning", *learning),
            _make_figures(learner, "deployment", *deployment),
        ),
        items=items,
    )
