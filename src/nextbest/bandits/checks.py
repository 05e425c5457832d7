"""The battery of checks, for a bandit method."""

import copy
import math
from collections import defaultdict
from typing import Any

import numpy as np

from nextbest.bandits.bandit import Bandit
from nextbest.core import checks
from nextbest.core.choice import Choice

_CLICK_RATES = {"a": 0.1, "b": 0.5, "c": 0.2}
_UNIFORM_RATE = sum(_CLICK_RATES.values()) / len(_CLICK_RATES)
_ASK_COUNT, _MEAN_DELAY = 1_500, 10
_SEED_COUNT = 5
_RATE_TOLERANCE = 0.02


def _compute_late_gain(subject: checks.Subject, seed: int, *, tells_zeros: bool) -> float:
    """Return the gain in click rate over uniform play, in the last third of a delayed run."""
    bandit, random = subject.make(seed), np.random.default_rng(seed)
    delays = random.exponential(_MEAN_DELAY, _ASK_COUNT).astype(int).tolist()
    deliveries: defaultdict[int, list[tuple[Choice, bool]]] = defaultdict(list)
    rates = []
    for step, draw in enumerate(random.random(_ASK_COUNT).tolist()):
        choice = subject.ask(bandit, step)
        rates.append(_CLICK_RATES[choice.action])
        if (is_clicked := draw < rates[-1]) or tells_zeros:
            deliveries[step + delays[step]].append((choice, is_clicked))
        for delivery in deliveries.pop(step, ()):
            bandit.tell(*delivery)
    return float(np.mean(rates[-_ASK_COUNT // 3 :])) - _UNIFORM_RATE


def learns_from_clicks_alone(subject: checks.Subject) -> None:
    """Without its zeros, a method must keep two thirds of its gain over uniform play."""
    gains = np.zeros(2)
    for seed in range(_SEED_COUNT):  # Later seeds only give an unlucky method more evidence.
        gains += [_compute_late_gain(subject, seed, tells_zeros=each) for each in (True, False)]
        expected, actual = gains / (seed + 1)
        if actual >= min(expected * 2 / 3, expected) - _RATE_TOLERANCE:
            return
    raise checks.CheckError(
        f"the click rate was {_UNIFORM_RATE + actual:.3f} with only clicks told, and "
        f"{_UNIFORM_RATE + expected:.3f} with every outcome told"
    )


def check(method: Any) -> None:
    """Raise `CheckError` if a method breaks a promise of the loop. Each run gets its own copy."""

    def reward(choice: Any, step: int) -> float:
        return float((ord(choice.action) + step % 3 + (step % 7 == 0)) % 3 == 0)

    checks.run(
        checks.Subject(
            make=lambda seed: Bandit(
                ["a", "b", "c"], method=copy.deepcopy(method), floor=0.05, seed=seed
            ),
            outcome=reward,
            rival_outcome=lambda choice, step: 1 - reward(choice, step),
            bad_outcomes=[math.nan, math.inf, -0.1, 2, "1", None, [1]],
            arguments=lambda step: {
                "context": {"group": f"g{step % 3}", "size": 100.0 * (step % 5)}
            },
            parts=lambda: {"method": copy.deepcopy(method)},
        ),
        (*checks.CHECKS, learns_from_clicks_alone),
    )
