"""The betting rule's formulas, against plain references."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, hypergeom

from nextbest.experiments import binomial
from nextbest.experiments.betting import bets, pieces

unit = st.floats(0, 1)


def totals_of(*arms):
    return np.array([[len(x), sum(x), sum(v * v for v in x)] for x in arms], float)


def tally_of(totals):
    tally = np.zeros((len(totals), bets.TALLY_COLUMNS))
    bets.absorb(tally, totals)
    return tally


def bet(tally, weights, totals, give=(0.0, 0.0)):
    out = np.empty((3, 5))
    bets.bet(tally, np.array(weights, float), totals, 0, 1, 0.01, give, out)
    return out


@given(st.lists(unit, min_size=1, max_size=20), st.floats(0.1, 1), st.floats(0, 20))
def test_growth_from_totals_never_overstates(outcomes, floor, slope):
    exact = sum(math.log(floor + slope * x) for x in outcomes)
    count, total, squares = totals_of(outcomes)[0]
    sharp = bets.least_growth(count, total, squares, floor, slope)
    assert bets.least_growth(count, total, total, floor, slope) - 1e-9 <= sharp <= exact + 1e-9


@pytest.mark.parametrize("outcomes", [[0, 1, 1, 0, 0], [0.3] * 4, [0, 0.6, 0.6], [0, 0], [1]])
def test_growth_is_exact_for_zero_and_one_other_value(outcomes):
    exact = sum(math.log(0.8 + 0.7 * x) for x in outcomes)
    assert bets.least_growth(*totals_of(outcomes)[0], 0.8, 0.7) == pytest.approx(exact)


@given(unit, unit, st.integers(0, 100), st.integers(1, 3), st.integers(1, 3))
def test_a_bet_on_counts_gains_no_more_than_its_stake_times_the_gap(mine, theirs, hits, n, m):
    tally, mean = tally_of(np.array([[100.0, hits, hits]] * 2)), np.zeros(5)
    for x in itertools.product((0, 1), repeat=n + m):
        rates = [mine] * n + [theirs] * m
        chance = math.prod(p if v else 1 - p for v, p in zip(x, rates, strict=True))
        out = bet(tally, [n, m], totals_of(x[:n], x[n:]))
        mean += chance * np.exp(out[bets.GROWTH])
    assert (mean <= np.exp(out[bets.STAKE] * (mine - theirs)) + 1e-9).all()


@given(unit, unit, st.floats(0.01, 0.99), st.floats(0.01, 0.5), st.booleans())
def test_a_bet_on_shares_is_fair_visitor_by_visitor(mine, theirs, share, relative, lower):
    give = (relative, -relative) if lower else (0.0, relative)
    tally, plain, eased = tally_of(np.array([[100.0, 20, 20]] * 2)), np.zeros(5), np.zeros(5)
    for arm, x in itertools.product((0, 1), repeat=2):
        rate = (mine, theirs)[arm]
        chance = (share, 1 - share)[arm] * (rate if x else 1 - rate)
        out = bet(tally, [share, 1 - share], totals_of([x] * (1 - arm), [x] * arm), give)
        plain += chance * np.exp(out[bets.GROWTH])
        eased += chance * np.exp(out[bets.GROWTH] + out[bets.BONUS])
    allowance = give[0] + give[1] * theirs
    assert plain == pytest.approx(1 + out[bets.STAKE] * (mine - theirs))
    assert eased == pytest.approx(1 + out[bets.STAKE] * (mine - theirs + allowance))


def test_scores_ignore_a_shared_shift_that_misleads_pooled_means():
    tally = tally_of(np.array([[900, 900 * 0.11, 0], [100, 100 * 0.10, 0]]))
    bets.absorb(tally, np.array([[100, 100 * 0.51, 0], [900, 900 * 0.50, 0]]))
    assert tally[0, bets.TOTAL] < tally[1, bets.TOTAL]
    assert tally[0, bets.SCORE] - tally[1, bets.SCORE] == pytest.approx(0.01)


def round_to_bin(successes, size):
    scale = 4 * math.sqrt(size)
    angle = (int(scale * math.asin(math.sqrt(successes / size))) + 0.5) / scale
    return math.sin(min(angle, math.pi / 2)) ** 2


def enumerate_later_pieces(totals, piece_count, give):
    """Sum the bets over every combination of the arms' successes before and within each piece."""
    arm_count = len(totals)
    sums = np.zeros((arm_count, arm_count, 3, 5))
    visitors, successes = totals[:, 0].astype(int), totals[:, 1].astype(int)
    for piece in range(1, piece_count):
        prefix = visitors // 2 ** (piece_count - piece)
        sizes = visitors // 2 ** (piece_count - piece - 1) - prefix
        pmfs = [
            hypergeom.pmf(range(m + 1), n, s, m)
            for n, s, m in zip(visitors, successes, prefix, strict=True)
        ]
        for counts in itertools.product(*map(np.flatnonzero, pmfs)):
            probability = math.prod(pmf[count] for pmf, count in zip(pmfs, counts, strict=True))
            rates = list(map(round_to_bin, counts, prefix))
            hits = sizes * (successes - counts) / (visitors - prefix)
            rows = [(float(n), float(n), s, s) for n, s in zip(sizes, hits, strict=True)]
            for arm, opponent in itertools.permutations(range(arm_count), 2):
                others = [rates[k] for k in range(arm_count) if k not in (arm, opponent)]
                weight = math.prod((np.sign(rates[opponent] - rate) + 1) / 2 for rate in others)
                mean = (rates[opponent] * prefix[opponent] + 0.5) / (prefix[opponent] + 1)
                arguments = ((mean, mean * (1 - mean)), rows[opponent], rows[arm], 0.01, give)
                bets.add_bet(*arguments, probability * weight, sums[arm, opponent])
    return sums


@pytest.mark.parametrize("give", [(0.0, 0.0), (0.0, 0.1)])
def test_the_average_over_orders_matches_an_enumeration(give):
    totals = np.array([[24.0, 9, 9], [24, 7, 7], [17, 3, 3]])
    sums = pieces.sum_later_pieces(totals, np.ones(3, bool), 3, 0.01, give, 5)
    assert sums == pytest.approx(enumerate_later_pieces(totals, 3, give))


@pytest.mark.parametrize(("visitors", "successes"), [(90_000, 17_000), (4_000, 3), (600, 600)])
def test_a_prefix_table_matches_the_hypergeometric_distribution(visitors, successes):
    size, table = visitors // 4, np.empty((3, 48))
    pieces.tabulate_prefix(float(visitors), float(successes), float(size), table)
    counts = np.arange(size + 1)
    pmf = np.exp(hypergeom.logpmf(counts, visitors, successes, size))
    rates = np.array([round_to_bin(count, size) for count in counts])
    probabilities = table[pieces.PROBABILITY]
    assert probabilities @ table[pieces.RATE] ** 2 == pytest.approx(pmf @ rates**2)
    assert probabilities @ table[pieces.REMAINING_RATE] == pytest.approx(successes / visitors)


def test_an_averaged_bet_is_fair_at_every_pair_of_rates():
    sizes, tally = np.array([40.0, 32.0]), np.zeros((2, bets.TALLY_COLUMNS))
    outcomes = np.array(list(itertools.product(range(41), range(33))))
    rows = np.empty((len(outcomes), 3, 8))
    for successes, out in zip(outcomes, rows, strict=True):
        totals = np.column_stack([sizes, successes, successes])
        pieces.bet_on_pair(tally, sizes, totals, 3, 0, 1, 0.0, out)
    for rates in itertools.product((0.02, 0.2, 0.5, 0.9), repeat=2):
        probabilities = binom.pmf(outcomes, sizes, rates).prod(axis=1)
        wealth = np.exp(rows[:, bets.GROWTH] - rows[:, bets.STAKE] * (rates[0] - rates[1]))
        assert (probabilities @ wealth <= 1 + 1e-9).all()


@pytest.mark.parametrize(("total", "trials"), [(0.0, 50.0), (130.0, 1000.0), (7.5, 9.0)])
def test_the_binomial_e_value_and_its_interval_match_the_formula(total, trials):
    def compute_e_value(mean):
        tilts = binomial.TILTS
        return np.mean(np.exp(tilts * total - trials * np.log(1 - mean + mean * np.exp(tilts))))

    evidence = binomial.compute_log_e_value(np.array([total]), np.array([0.2 * trials]), trials)
    assert evidence == pytest.approx(math.log(compute_e_value(0.2)))
    low, high = binomial.bound_mean(total, trials, 0.01)
    assert low <= total / trials <= high
    for end in {low, high} - {0.0, 1.0}:
        assert compute_e_value(end) == pytest.approx(100)
