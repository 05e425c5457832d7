"""nextbest's side of the experiment rows."""

import random
import tracemalloc

import numpy as np

import nextbest as nb
from bench.measure import seconds_each
from bench.work.experiments_cases import CAPTIONS, FIVE_ARMS, MARGIN, cases, grouped, period_of
from nextbest.runner import Runner
from nextbest.simulation.experiment import simulate


def live_steps(method: str) -> float:
    """Asks and tells a second, from Python, over whole experiments."""
    draw, rates = random.Random(0).random, FIVE_ARMS

    def run() -> int:
        test, steps = nb.Experiment(range(len(rates)), method=method, budget=30_000, seed=0), 0
        while not test.done:
            choice = test.ask()
            test.tell(choice, draw() < rates[choice.action])
            steps += 1
        return steps

    return 1 / seconds_each(run)


def simulated_steps(method: str) -> float:
    def run() -> int:
        played = simulate(
            FIVE_ARMS, method=method, runs=5, budget=200_000, runner=Runner(workers=1)
        )
        return round(5 * played.mean_visitors)

    return 1 / seconds_each(run)


def visitors(case: str, runs: int) -> float:
    """Mean visitors to a verdict."""
    played = [
        simulate(rates, margin=MARGIN, period=period_of(case, rates), runs=runs, seed=seed)
        for seed, (rates, _) in enumerate(cases(case))
    ]
    return np.mean([each.mean_visitors for each in played])


def budget_loss(runs: int) -> float:
    """Clicks lost in a million by the arm chosen when an Upworthy test's traffic is spent."""
    losses = []
    for seed, (rates, budget) in enumerate(cases("upworthy")):
        settings = {"margin": MARGIN, "budget": budget, "period": period_of("upworthy", rates)}
        losses.append(simulate(rates, runs=runs, seed=seed, **settings).mean_loss)
    return 1e6 * np.mean(losses)


def contest_bytes(share: float) -> float:
    """Peak bytes for each arm, over 200 votes a caption on a part of the largest contest."""
    rows = max(grouped(CAPTIONS, "source"), key=len)
    votes = np.array(
        [[int(row[k]) for k in ("unfunny", "somewhat_funny", "funny")] for row in rows]
    )
    draws = np.random.default_rng(0)
    chances = draws.permutation(votes / votes.sum(axis=1, keepdims=True))[: int(share * len(rows))]

    def play(arms: int) -> None:
        test = nb.Experiment(range(arms), "bounded", outcome_range=(1, 3), margin=0.05, seed=0)
        for period in range(20):
            counts = draws.multinomial(10 * arms, list(test.shares().values()))
            cast = draws.multinomial(counts, chances[:arms])
            totals = (counts, cast @ [1, 2, 3], cast @ [1, 4, 9])
            test.tell_period(period, *(dict(enumerate(each.tolist())) for each in totals))
        test.result()

    play(5)  # Compiling is not the experiment's memory.
    tracemalloc.start()
    play(len(chances))
    return tracemalloc.get_traced_memory()[1] / len(chances)
