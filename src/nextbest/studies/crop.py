"""Which of four planting dates gives the best yield, when yields are only known to be bounded."""

import math
from functools import cache
from typing import Any

import numpy as np

from nextbest.experiments import TopTwo, characteristic_time
from nextbest.studies.claims import PLOT, WORDS, Claim, figure, less, rarer, together, within
from nextbest.studies.job import Findings, Job, Panel
from nextbest.studies.top_two import NO_FIGURES, one_run

RISK, BUDGET = 0.01, 200_000
BOUNDED: dict[str, Any] = {"outcome_type": "bounded", "outcome_range": (0, 1)}
METHODS = {
    "EB-TC": TopTwo("eb", "tc"),
    "EB-TCI": TopTwo("eb", "tci"),
    "TS-TC": TopTwo("ts", "tc"),
    "TS-TCI": TopTwo("ts", "tci"),
    "Kinf-DKM": "dkm",
    "Kinf-LUCB": "lucb",
    "optimal shares": "oracle",
    "uniform": "uniform",
}
EXPLORING = ("EB-TCI", "TS-TC", "TS-TCI")


@cache
def yields() -> list[dict[float, float]]:
    """Each date's yields: a bad season with some chance, and otherwise one about a usual level."""
    levels, arms = np.linspace(0, 1, 41), []
    for bad, usual in ((0.15, 0.62), (0.2, 0.58), (0.3, 0.6), (0.3, 0.48)):
        poor, good = (np.exp(-0.5 * ((levels - at) / 0.12) ** 2) for at in (0.1, usual))
        chances = bad * poor / poor.sum() + (1 - bad) * good / good.sum()
        arms.append(dict(zip(levels.tolist(), chances.tolist(), strict=True)))
    return arms


def trial(method: str, seed: int, run: int) -> tuple[float, float, float]:
    settings = {"method": METHODS[method], "target_confidence": 1 - RISK, "budget": BUDGET}
    played = one_run(yields(), seed, run, **settings, **BOUNDED)
    return played.visitors, played.wrong, played.sure


def run(job: Job) -> Findings:
    runs = job.by_size(2, 20, 300)
    found = job.repeat(trial, METHODS, runs)
    times = {method: each[:, 0] for method, each in found.items()}
    wrong, sure = np.concatenate(list(found.values()))[:, 1:].T
    bound = characteristic_time(yields(), **BOUNDED).time * math.log(1 / RISK)
    claims = [
        less("Top Two stops sooner than uniform sampling.", PLOT, times, EXPLORING, "uniform"),
        less(
            "Top Two is competitive: at most 10% later than DKM and LUCB.",
            WORDS,
            times,
            EXPLORING,
            ("Kinf-DKM", "Kinf-LUCB"),
            1.1,
        ),
        less(
            "With no margin, EB-TC is too greedy: it stops later than EB-TCI.",
            WORDS,
            times,
            "EB-TCI",
            "EB-TC",
        ),
        Claim(
            "No method stops sooner than the lower bound.",
            "T log(1/δ), as δ goes to 0",
            f"bound {figure(bound)}; soonest {figure(min(each.mean() for each in times.values()))}",
            together(within(each, low=bound) for each in times.values()),
        ),
        Claim(
            "The answer is wrong with a chance of at most δ.",
            f"δ = {RISK}",
            f"{wrong.sum():.0f} wrong in {len(wrong):,} runs",
            rarer(wrong, RISK),
        ),
    ]
    setup = [
        "Yields are simulated from four two-peaked distributions on [0, 1], in place of the "
        "talk's samples from the DSSAT crop simulator.",
        NO_FIGURES,
        f"As in the talk, the margin is 0, δ is {RISK} and the leader's share is a half. Stopping "
        "uses this library's proven threshold.",
        f"Each method had {runs} runs. Of them all, {len(sure) - sure.sum():.0f} were cut off at "
        f"{BUDGET:,} samples, and count as that many.",
    ]
    return Findings(claims, [Panel("Stopping time", "samples", times)], setup)
