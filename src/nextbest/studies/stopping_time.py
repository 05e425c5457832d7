"""How the time to a verdict grows with the number of Gaussian arms."""

from itertools import product

import numpy as np

from nextbest.experiments import EbTc
from nextbest.studies.claims import PLOT, WORDS, Claim, less, rarer
from nextbest.studies.job import Findings, Job, Panel, by_method
from nextbest.studies.top_two import GAUSSIAN, NO_FIGURES, one_run

RISK, MARGIN = 0.01, 0.1
METHODS = {
    "EB-TC": EbTc(),
    "T3C": "t3c",
    "EB-TCI": "eb-tci",
    "TTUCB": "ttucb",
    "LUCB": "lucb",
    "uniform": "uniform",
}


def trial(setting: tuple[str, int], seed: int, run: int) -> tuple[float, float]:
    method, arms = setting
    means = 1 - np.linspace(0, 1, arms) ** 0.6
    settings = {"method": METHODS[method], "margin": MARGIN, "target_confidence": 1 - RISK}
    played = one_run(means, seed, run, **settings, **GAUSSIAN)
    return played.visitors, played.wrong


def run(job: Job) -> Findings:
    arms = job.by_size((4, 8), (10, 20, 50), (10, 20, 50, 100, 200))
    runs = job.by_size(2, 25, 100)
    found = job.repeat(trial, product(METHODS, arms), runs)
    times = by_method({key: each[:, 0] for key, each in found.items()})
    most = {method: each[:, -1] for method, each in times.items()}
    wrong = np.concatenate([each[:, 1] for each in found.values()])
    claims = [
        less(
            f"With {arms[-1]} arms, EB-TC stops sooner than LUCB and uniform sampling.",
            PLOT,
            most,
            "EB-TC",
            ("LUCB", "uniform"),
        ),
        less(
            "There it is competitive: at most 10% later than the other Top Two rules.",
            WORDS,
            most,
            "EB-TC",
            ("T3C", "EB-TCI", "TTUCB"),
            1.1,
        ),
        Claim(
            "The answer is beyond the margin with a chance of at most δ.",
            f"δ = {RISK}",
            f"{wrong.sum():.0f} wrong in {len(wrong):,} runs",
            rarer(wrong, RISK),
        ),
    ]
    setup = [
        "Outcomes are simulated, as in the talk: of K unit Gaussian arms, arm i has the mean "
        f"1 - ((i - 1) / (K - 1))^0.6. The margin is {MARGIN} and δ is {RISK}.",
        NO_FIGURES,
        "Stopping uses this library's proven threshold, which is slower than the heuristic one of "
        "most published experiments. EB-TC adapts the leader's share; the others use a half.",
        f"Each point has {runs} runs, and the arms stop at {arms[-1]} to save time.",
    ]
    return Findings(
        claims, [Panel("Stopping time", "samples", times, "arms", arms, log="xy")], setup
    )
