"""The peers' side of the experiment rows. This runs in their environments, without nextbest."""

import numpy as np

from bench.measure import seconds_each
from bench.work.experiments_cases import CONFIDENCE, FIVE_ARMS, MARGIN, cases, period_of


def best_arm_steps() -> float:
    """Steps a second of best-arm's fastest Top Two, with its fastest stopping check."""
    from best_arm.algorithms.top_two import TopTwoBAI
    from best_arm.environment import BaseEnvironment
    from best_arm.stopping_conditions import TopTwoStoppingCondition

    steps = 3_000
    rates = FIVE_ARMS

    class World(BaseEnvironment):
        probs = rates

        def sample(self, arm: int) -> float:
            return float(np.random.random() < rates[arm])  # noqa: NPY002 (as the peer draws)

    class Stop(TopTwoStoppingCondition):
        def should_stop(self, counts, *others):
            return super().should_stop(counts, *others) or counts.sum() >= steps

    def run() -> int:
        parts = {"beta": 0.5, "leader_type": "EB", "challenger_type": "TCI"}
        method = TopTwoBAI(World(len(rates)), 1 - CONFIDENCE, stopping_condition=Stop(), **parts)
        return int(method.run()[1].sum())

    return 1 / seconds_each(run)


def _half_width(variance, count, risk):
    """gbstats' sequential interval at its default tuning, for whole arrays of looks at once."""
    rho2 = (-2 * np.log(risk) + np.log(-2 * np.log(risk) + 1)) / 5000
    grown = count * rho2 + 1
    return np.sqrt(variance * count * 2 * grown * np.log(np.sqrt(grown) / risk) / (count**2 * rho2))


def _check_against_gbstats(risk: float) -> None:
    from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
    from gbstats.models.statistics import ProportionStatistic

    a, b = ProportionStatistic(n=4000, sum=200), ProportionStatistic(n=4000, sum=170)
    test = SequentialTwoSidedTTest(a, b, SequentialConfig(alpha=risk, difference_type="absolute"))
    low, high = test.confidence_interval
    ours = _half_width((0.05 * 0.95 + 0.0425 * 0.9575) / 4000, 8000, risk)
    np.testing.assert_allclose(ours, (high - low) / 2, rtol=1e-9)


def _even_split(rates, period: int, random) -> int:
    """Visitors until the best mean's interval against each other arm is above minus the margin."""
    each, risk = period // len(rates), (1 - CONFIDENCE) / (len(rates) - 1)
    sums, looks, block = np.zeros(len(rates)), 0, np.arange(512)
    while True:
        sums = sums + random.binomial(each, rates, (len(block), len(rates))).cumsum(axis=0)
        counts = each * (looks + 1.0 + block)[:, None]
        means = sums / counts
        best = means.argmax(axis=1)
        top = means[block, best][:, None]
        variance = (top * (1 - top) + means * (1 - means)) / counts
        clear = (top - means - _half_width(variance, 2 * counts, risk) > -MARGIN) & (variance > 0)
        clear[block, best] = True
        if (stops := clear.all(axis=1)).any():
            return int(counts[stops.argmax(), 0]) * len(rates)
        sums, looks = sums[-1], looks + len(block)


def gbstats_visitors(case: str, runs: int) -> float:
    """Mean visitors of an even split under gbstats' sequential test, with Bonferroni."""
    _check_against_gbstats(0.01)
    random = np.random.default_rng(0)
    tests = [rates for rates, _ in cases(case) for _ in range(runs)]
    return np.mean([_even_split(rates, period_of(case, rates), random) for rates in tests])


def _loss(rates, budget: int, thompson: bool, random) -> float:
    counts, sums = np.zeros((2, len(rates)))
    size = period_of("upworthy", rates)
    for used in range(0, budget, size):
        visitors = min(size, budget - used)
        if thompson:
            draws = random.beta(1 + sums, 1 + counts - sums, (visitors, len(rates)))
            served = np.bincount(draws.argmax(axis=1), minlength=len(rates))
        else:
            served = np.bincount((used + np.arange(visitors)) % len(rates), minlength=len(rates))
        counts, sums = counts + served, sums + random.binomial(served, rates)
    # Thompson sampling names its most served arm or its best mean: the better choice is reported.
    return rates.max() - rates[[(sums / np.maximum(counts, 1)).argmax(), counts.argmax()]]


def budget_loss(thompson: bool, runs: int) -> float:
    """Clicks lost in a million by the arm chosen when an Upworthy test's traffic is spent."""
    random = np.random.default_rng(0)
    losses = [_loss(*case, thompson, random) for case in cases("upworthy") for _ in range(runs)]
    return 1e6 * np.mean(losses, axis=0).min()
