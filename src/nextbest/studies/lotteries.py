"""Six theories of risky choice, each of which says what a lottery is worth as a sure sum.

A lottery is a row of payoffs, in rising order from -1 to 1, and a row of their chances.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from nextbest.core.kernels import Floats

_WEALTH = 1.5


def _mean(payoffs: Floats, chances: Floats) -> Any:
    return (payoffs * chances).sum(axis=1)


def _relative_risk(payoffs: Floats, chances: Floats, aversion: float) -> Any:
    power = 1 - aversion
    return _mean((_WEALTH + payoffs) ** power, chances) ** (1 / power) - _WEALTH


def _felt(chances: Floats, distortion: float) -> Any:
    """Prelec's weighting, which makes rare events loom larger."""
    return np.exp(-((-np.log(chances.clip(1e-300, 1))) ** distortion))


def _sure_sum(payoffs: Floats, weights: Floats, curve: float, loss: float) -> Any:
    value = _mean(np.where(payoffs < 0, -loss, 1) * np.abs(payoffs) ** curve, weights)
    return np.sign(value) * np.abs(value / np.where(value < 0, loss, 1)) ** (1 / curve)


def _prospect(payoffs: Floats, chances: Floats, curve: float, loss: float, bias: float) -> Any:
    return _sure_sum(payoffs, _felt(chances, bias), curve, loss)


def _cumulative(payoffs: Floats, chances: Floats, curve: float, loss: float, bias: float) -> Any:
    """Tversky and Kahneman weigh the chance of a loss this bad, or of a gain this good."""
    below = chances.cumsum(axis=1)
    tail = np.where(payoffs < 0, below, 1 - below + chances)
    return _sure_sum(payoffs, _felt(tail, bias) - _felt(tail - chances, bias), curve, loss)


def _central(payoffs: Floats, chances: Floats) -> tuple[Any, Any, Any]:
    mean = _mean(payoffs, chances)
    apart = payoffs - mean[:, None]
    return mean, _mean(apart**2, chances), _mean(apart**3, chances)


def _moments(payoffs: Floats, chances: Floats, spread: float, skew: float) -> Any:
    mean, second, third = _central(payoffs, chances)
    return mean - spread * second + skew * third


def _standardised(payoffs: Floats, chances: Floats, spread: float, skew: float) -> Any:
    mean, second, third = _central(payoffs, chances)
    return mean - spread * second**0.5 + skew * third / second**1.5


_PROSPECTS = ((0.6, 0.75, 0.9), (1.5, 2.25, 3.0), (0.5, 0.65, 0.8))
THEORIES: dict[str, tuple[Callable[..., Any], tuple[tuple[float, ...], ...]]] = {
    "expected value": (_mean, ()),
    "constant relative risk aversion": (_relative_risk, ((0.4, 0.8, 1.2, 1.6, 2.0, 3.0),)),
    "prospect theory": (_prospect, _PROSPECTS),
    "cumulative prospect theory": (_cumulative, _PROSPECTS),
    "weighted moments": (_moments, ((0.2, 0.4, 0.6, 0.8), (0.1, 0.3, 0.5))),
    "weighted standardised moments": (_standardised, ((0.1, 0.2, 0.4, 0.6), (0.02, 0.05, 0.1))),
}


def worths(payoffs: Floats, chances: Floats) -> Iterator[tuple[str, Floats]]:
    """For each theory and each point of its grid of parameters, every lottery's worth."""
    for theory, (worth, grid) in THEORIES.items():
        for parameters in product(*grid):
            yield theory, worth(payoffs, chances, *parameters)


def draw(random: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """Lotteries of three payoffs in tenths, with chances in tenths."""

    def three(steps: Any, size: int) -> Any:
        return np.sort(random.permuted(np.tile(steps, (count, 1)), axis=1)[:, :size])

    cuts = three(np.arange(1, 10), 2)
    return three(np.arange(-10, 11), 3) / 10, np.diff(cuts, prepend=0, append=10) / 10


def in_words(payoffs: Floats, chances: Floats) -> str:
    """One lottery, with 100 as the largest sum."""
    return ", ".join(
        f"{chance:.0%} {'lose' if payoff < 0 else 'win'} {abs(payoff) * 100:.0f}"
        for payoff, chance in zip(payoffs, chances, strict=True)
    )
