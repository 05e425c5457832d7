"""Showing three of ten items at once, against the best fixed slate."""

import math
from itertools import product

import numpy as np

from nextbest.bandits import Bandit, SlateWeights
from nextbest.core.kernels import Floats
from nextbest.studies.claims import Claim, exponents, figure, together, within
from nextbest.studies.job import Findings, Job, Panel, by_method, generator, run_seed

ITEMS, SIZE = 10, 3
PROMINENCE = {"unordered": np.ones(SIZE), "ordered": np.array([1.0, 0.7, 0.5])}


def bound(kind: str, rounds: int) -> float:
    """Of Kale, Reyzin and Schapire, "Non-Stochastic Bandit Slate Problems"."""
    if kind == "ordered":
        return 4 * SIZE * math.sqrt(ITEMS * rounds * math.log(ITEMS))
    return 4 * math.sqrt(SIZE * ITEMS * rounds * math.log(ITEMS / SIZE))


def trial(setting: tuple[str, int], seed: int, run: int) -> tuple[float, float]:
    """The method's regret, and that of random slates."""
    kind, rounds = setting
    random, seen = generator(seed, 1, run, rounds), PROMINENCE[kind]
    rates: Floats = random.permutation(np.linspace(0.05, 0.95, ITEMS))
    method = SlateWeights(positions=SIZE, horizon=rounds)
    bandit, earned = Bandit(range(ITEMS), method=method, floor=0, seed=run_seed(seed, run)), 0.0
    for luck in random.random((rounds, SIZE)):
        slate = bandit.ask_slate(size=SIZE, ordered=kind == "ordered")
        chances = rates[np.array(slate.action)] * seen
        bandit.tell(slate, (luck < chances).astype(float).tolist())
        earned += chances.sum()
    best = rounds * np.sort(rates)[::-1][:SIZE] @ seen
    return best - earned, best - rounds * rates.mean() * seen.sum()


def run(job: Job) -> Findings:
    rounds = job.by_size((50, 200), (250, 1_000, 4_000), (1_000, 4_000, 16_000))
    runs = job.by_size(2, 3, 12)
    found = job.repeat(trial, product(PROMINENCE, rounds), runs)
    regrets, blind = (by_method({key: found[key][:, at] for key in found}) for at in range(2))
    claims, panels = [], []
    for kind, regret in regrets.items():
        limits = [bound(kind, each) for each in rounds]
        slopes = exponents(rounds, regret)
        claims += [
            Claim(
                f"The regret of {kind} slates is within its bound.",
                f"at most {figure(limits[-1])} after {rounds[-1]:,} rounds, from theory",
                f"{figure(regret[:, -1].mean())}; random slates {figure(blind[kind][0, -1])}",
                together(
                    within(each, high=most) for each, most in zip(regret.T, limits, strict=True)
                ),
            ),
            Claim(
                "It grows more slowly than T^(2/3).",
                "exponent 0.5, from theory",
                f"exponent {slopes.mean():.3f}",
                within(slopes, high=2 / 3),
            ),
        ]
        lines = {
            "slate weights": regret,
            "random": blind[kind],
            "bound": np.tile(limits, (runs, 1)),
        }
        panels.append(
            Panel(f"Regret of {kind} slates", "regret", lines, "rounds", rounds, log="xy")
        )
    setup = [
        "Clicks are simulated. The slides pose the problem with no experiment, so the figures "
        "beside ours are the bounds of Kale, Reyzin and Schapire, as restated by others.",
        f"A slate has {SIZE} of {ITEMS} items, whose steady click rates run from 5% to 95%. In an "
        "ordered slate, the second and third places get 70% and 50% of an item's rate. The bounds "
        "also cover rewards that an adversary sets, which are not tried here.",
        f"Each point has {runs} runs, and the method is told the number of rounds.",
    ]
    return Findings(claims, panels, setup)
