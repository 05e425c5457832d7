"""Exploring first costs regret of order T^(2/3), where T^(1/2) is possible."""

from itertools import product

import numpy as np

from nextbest.bandits import EXP3, UCB1, Bandit, EpsilonFirst
from nextbest.studies.claims import Claim, exponents, less, within
from nextbest.studies.job import Findings, Job, Panel, generator, run_seed

METHODS = ("epsilon-first", "EXP3", "UCB1")
SLACK = 1 / 12  # Half the way from one exponent to the other.


def trial(setting: tuple[str, int], seed: int, run: int) -> list[float]:
    """The regret on two coins, at each of three gaps between them."""
    name, rounds = setting
    methods = EpsilonFirst(round(rounds ** (2 / 3))), EXP3(rounds), UCB1()
    regrets = []
    for gap in (0.8, rounds ** (-1 / 3), 8 * rounds**-0.5):
        method = methods[METHODS.index(name)]
        bandit = Bandit([0, 1], method=method, floor=0, seed=run_seed(seed, run))
        rates, worse = (0.5 + gap / 2, 0.5 - gap / 2), 0
        for luck in generator(seed, 1, run, rounds).random(rounds).tolist():
            choice = bandit.ask()
            bandit.tell(choice, float(luck < rates[choice.action]))
            worse += choice.action
        regrets.append(gap * worse)
    return regrets


def run(job: Job) -> Findings:
    rounds = job.by_size((100, 400), (250, 1_000, 4_000), (500, 2_000, 8_000, 32_000))
    runs = job.by_size(2, 8, 30)
    found = job.repeat(trial, product(METHODS, rounds), runs)
    worst = {key: each[:, each.mean(axis=0).argmax()] for key, each in found.items()}
    regrets = {name: np.column_stack([worst[name, each] for each in rounds]) for name in METHODS}
    slopes = {name: exponents(rounds, each) for name, each in regrets.items()}

    def grows(name: str, stated: str, power: float) -> Claim:
        return Claim(
            f"The regret of {name} grows as {stated}: its exponent is within 1/12 of that.",
            f"exponent {power:.3g}, from theory",
            f"exponent {slopes[name].mean():.3f}",
            within(slopes[name], power - SLACK, power + SLACK),
        )

    claims = [
        grows("epsilon-first", "T^(2/3)", 2 / 3),
        grows("EXP3", "T^(1/2)", 1 / 2),
        less(
            "EXP3 and UCB1 have lower exponents than epsilon-first.",
            "1/2 against 2/3, from theory",
            slopes,
            ("EXP3", "UCB1"),
            "epsilon-first",
        ),
    ]
    setup = [
        "Rewards are simulated coin flips from two arms. The slides give these rates from theory, "
        "with no experiment.",
        "The rates are for the worst case, so each point is the worst of three gaps between the "
        "arms: 0.8, T^(-1/3) and 8 / T^(1/2).",
        "Epsilon-first explores for T^(2/3) rounds, and goes on counting rewards after that. EXP3 "
        "is told T. There is no exploration floor.",
        f"Each point has {runs} runs. An exponent is the slope of a line fitted to the points.",
    ]
    panel = Panel("Worst-case regret", "regret", regrets, "rounds", rounds, log="xy")
    return Findings(claims, [panel], setup)
