"""Seeded random streams that kernels draw from.

A stream is the four words of a xoshiro256** generator (Blackman and Vigna) in an array. Passing an
array into a kernel is some forty times cheaper than passing a NumPy `Generator`, and it is saved
like any other array.
"""

import math
from numbers import Integral

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints, Stream, kernel

_SMALL = 16  # Counts below this are drawn one event at a time.


def new_stream(seed: int | None, *key: int) -> Stream:
    """The stream for a seed, or a fresh one for None. Each `key` gives an independent stream."""
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise InputError(f"seed must be None or an integer of at least 0, not {show(seed)}")
    return np.random.SeedSequence(seed, spawn_key=key).generate_state(4, np.uint64)  # type: ignore[return-value]


@kernel
def _rotate(word: np.uint64, by: int) -> np.uint64:
    return (word << np.uint64(by)) | (word >> np.uint64(64 - by))


@kernel
def bits(stream: Stream) -> np.uint64:
    """The next 64 random bits."""
    a, b = stream[0], stream[1]
    c, d = stream[2] ^ a, stream[3] ^ b
    stream[0], stream[1] = a ^ d, b ^ c
    stream[2], stream[3] = c ^ (b << np.uint64(17)), _rotate(d, 45)
    return _rotate(b * np.uint64(5), 7) * np.uint64(9)


@kernel
def uniform(stream: Stream) -> float:
    """Uniform on [0, 1)."""
    return float(bits(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def integer(stream: Stream, count: int) -> int:
    """Uniform on 0 .. count - 1."""
    return int(uniform(stream) * count)


@kernel
def categorical(stream: Stream, weights: Floats) -> int:
    """An index drawn in proportion to `weights`, never one whose weight is 0."""
    left = uniform(stream) * weights.sum()
    drawn = 0
    for index in range(len(weights)):
        if weights[index] > 0.0:
            drawn = index
            left -= weights[index]
            if left < 0.0:
                break
    return drawn


@kernel
def permutation(stream: Stream, count: int) -> Ints:
    """0 .. count - 1 in random order."""
    order = np.arange(count)
    for last in range(count - 1, 0, -1):
        other = integer(stream, last + 1)
        order[last], order[other] = order[other], order[last]
    return order


@kernel
def exponential(stream: Stream) -> float:
    """Exponential with mean 1."""
    return -math.log(1.0 - uniform(stream))


@kernel
def normal(stream: Stream) -> float:
    """Standard normal, by the polar method."""
    while True:
        x, y = 2.0 * uniform(stream) - 1.0, 2.0 * uniform(stream) - 1.0
        radius = x * x + y * y
        if 0.0 < radius < 1.0:
            return x * math.sqrt(-2.0 * math.log(radius) / radius)


@kernel
def _log_gamma_draw(stream: Stream, shape: float) -> tuple[float, float]:
    """A gamma draw as (x, log factor), by Marsaglia and Tsang. The factor may underflow."""
    factor = 0.0
    if shape < 1.0:
        factor = -exponential(stream) / shape
        shape += 1.0
    centre = shape - 1.0 / 3.0
    spread = 1.0 / math.sqrt(9.0 * centre)
    while True:
        z = normal(stream)
        cube = (1.0 + spread * z) ** 3
        if cube > 0.0:
            u = 1.0 - uniform(stream)
            if u < 1.0 - 0.0331 * z**4 or math.log(u) < 0.5 * z * z + centre * (
                1.0 - cube + math.log(cube)
            ):
                return centre * cube, factor


@kernel
def gamma(stream: Stream, shape: float) -> float:
    """Gamma with scale 1."""
    x, factor = _log_gamma_draw(stream, shape)
    return x if factor == 0.0 else x * math.exp(factor)


@kernel
def beta(stream: Stream, a: float, b: float) -> float:
    """Beta(a, b)."""
    x, x_factor = _log_gamma_draw(stream, a)
    y, y_factor = _log_gamma_draw(stream, b)
    return x / (x + (y if x_factor == y_factor else y * np.exp(y_factor - x_factor)))


@kernel
def binomial(stream: Stream, trials: int, chance: float) -> int:
    """Binomial, exactly and in log(trials) steps: the median of the uniforms halves them."""
    successes = 0
    while trials > _SMALL:
        rank = (trials + 1) // 2
        median = beta(stream, float(rank), float(trials + 1 - rank))
        if median < chance:
            successes += rank
            trials, chance = trials - rank, (chance - median) / (1.0 - median)
        else:
            trials, chance = rank - 1, chance / median
    for _ in range(trials):
        successes += uniform(stream) < chance
    return successes


@kernel
def poisson(stream: Stream, mean: float) -> int:
    """Poisson, exactly and in log(mean) steps, by skipping ahead along the arrival times."""
    arrivals = 0
    while mean > _SMALL:
        ahead = int(0.875 * mean)
        time = gamma(stream, float(ahead))
        if time > mean:
            return arrivals + binomial(stream, ahead - 1, mean / time)
        arrivals += ahead
        mean -= time
    floor, product = math.exp(-mean), uniform(stream)
    while product > floor:
        arrivals += 1
        product *= uniform(stream)
    return arrivals
