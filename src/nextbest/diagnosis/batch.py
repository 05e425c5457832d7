"""Several tests at once: each adds the most to those before it, over their likely outcomes.

This is BatchGreedy (Chen and Krause, "Near-optimal batch mode active learning"), with the outcomes
of the batch so far stood in for by an evenly spread sample of them.
"""

import numpy as np

from nextbest.diagnosis.belief import Belief
from nextbest.diagnosis.inquiry import Inquiry

_SAMPLES = 32
Worlds = list[tuple[Belief, float]]


def _branched(worlds: Worlds, part: int) -> Worlds:
    """The worlds after each outcome of a part, thinned by systematic sampling if too many."""
    chances = np.array([weight * belief.predicted(part) for belief, weight in worlds])
    weights = chances.ravel() / chances.sum()
    if np.count_nonzero(weights) > _SAMPLES:
        order, marks = np.argsort(-weights, kind="stable"), (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        drawn = order[np.searchsorted(weights[order].cumsum(), marks)]
        weights = np.bincount(drawn, minlength=len(weights)) / _SAMPLES
    places = [divmod(int(at), chances.shape[1]) for at in np.flatnonzero(weights)]
    beliefs = [worlds[world][0].after(part, outcome) for world, outcome in places]
    return [(b, w) for b, w in zip(beliefs, weights[weights > 0], strict=True) if b]


def batch(inquiry: Inquiry, size: int) -> dict[int, float]:
    """Up to `size` tests that can all be asked now and paid for together, with their prices."""
    policy, tests, test = inquiry.policy, inquiry.policy.problem.tests, inquiry.next()
    worlds: Worlds = [(inquiry.chooser(), 1.0)]
    chosen: dict[int, float] = {}
    planned = inquiry  # As if each had gone unanswered: paid for, and unlocking nothing.
    while test >= 0:
        chosen[test] = float(planned.offer().prices[test])
        if len(chosen) == size:
            break
        planned = planned.after(test, None)
        for part in tests.parts(test):
            worlds = _branched(worlds, part)
        gains = sum((w * policy.gains(b) for b, w in worlds), np.zeros(len(tests)))
        scores = policy.scores(inquiry.belief, gains, planned.offer())
        test = int(scores.argmax()) if scores.max() > 0 else -1
    return chosen
