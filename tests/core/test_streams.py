import numpy as np
import pytest
from scipy import stats

from nextbest import InputError
from nextbest.core import streams
from nextbest.core.streams import new_stream

DRAWS = 20_000
FALSE_ALARM = 1e-4  # for each test below


def draws(function, *arguments):
    stream = new_stream(0)
    return np.array([function(stream, *arguments) for _ in range(DRAWS)])


def test_bits_match_the_published_xoshiro_sequence():
    stream = np.array([1, 2, 3, 4], np.uint64)
    expected = [11520, 0, 1509978240, 1215971899390074240, 1216172134540287360]
    assert [streams.bits(stream) for _ in expected] == expected


def test_seeds_and_keys_fix_independent_streams():
    made = [new_stream(1), new_stream(2), new_stream(1, 0), new_stream(None), new_stream(None)]
    assert len({stream.tobytes() for stream in made}) == len(made)
    assert (new_stream(np.int64(1), 0) == made[2]).all()


@pytest.mark.parametrize("seed", [-1, 1.5, "a"])
def test_bad_seed(seed):
    with pytest.raises(InputError, match="seed"):
        new_stream(seed)


@pytest.mark.parametrize(
    ("function", "arguments", "truth"),
    [
        (streams.uniform, (), stats.uniform()),
        (streams.exponential, (), stats.expon()),
        (streams.normal, (), stats.norm()),
        (streams.gamma, (0.2,), stats.gamma(0.2)),
        (streams.gamma, (7.5,), stats.gamma(7.5)),
        (streams.beta, (0.5, 0.7), stats.beta(0.5, 0.7)),
        (streams.beta, (40.0, 900.0), stats.beta(40, 900)),
    ],
)
def test_continuous_draws(function, arguments, truth):
    assert stats.kstest(draws(function, *arguments), truth.cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("function", "arguments", "truth"),
    [
        (streams.integer, (7,), stats.randint(0, 7)),
        (streams.binomial, (9, 0.3), stats.binom(9, 0.3)),
        (streams.binomial, (500, 0.01), stats.binom(500, 0.01)),
        (streams.binomial, (10**9, 0.6), stats.binom(10**9, 0.6)),
        (streams.poisson, (2.5,), stats.poisson(2.5)),
        (streams.poisson, (17.0,), stats.poisson(17)),
        (streams.poisson, (1e6,), stats.poisson(1e6)),
    ],
)
def test_discrete_draws(function, arguments, truth):
    values = draws(function, *arguments)
    spread = truth.cdf(values) - np.random.default_rng(0).random(DRAWS) * truth.pmf(values)
    assert stats.kstest(spread, "uniform").pvalue > FALSE_ALARM


def test_extreme_parameters():
    assert set(draws(streams.binomial, 1000, 0.0)) == {0}
    assert set(draws(streams.binomial, 1000, 1.0)) == {1000}
    assert draws(streams.beta, 1e-4, 1e-4).mean() == pytest.approx(0.5, abs=0.02)


def test_categorical_follows_the_weights_and_skips_zeros():
    counts = np.bincount(draws(streams.categorical, np.array([0, 1, 0, 3.0, 0])), minlength=5)
    assert counts[[0, 2, 4]].sum() == 0
    assert stats.binomtest(counts[1], DRAWS, 0.25).pvalue > FALSE_ALARM


def test_every_permutation_is_as_likely():
    orders, counts = np.unique(draws(streams.permutation, 3), axis=0, return_counts=True)
    assert len(orders) == 6
    assert stats.chisquare(counts).pvalue > FALSE_ALARM
