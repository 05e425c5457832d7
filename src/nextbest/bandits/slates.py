"""Slates with given chances for each item and position (Kale, Reyzin and Schapire, "Non-Stochastic
Bandit Slate Problems")."""

import numpy as np

from nextbest.core.kernels import Floats, Ints, kernel

TINY = 1e-13


@kernel
def capped(weights: Floats, caps: Floats, total: float) -> Floats:
    """min(cap, c * weight) with c set to give `total`: the projection in relative entropy."""
    shares, free = caps.copy(), np.ones(len(weights), np.bool_)
    while True:
        left, mass, settled = total, 0.0, True
        for at in range(len(weights)):
            if free[at]:
                mass += weights[at]
            else:
                left -= caps[at]
        for at in range(len(weights)):
            if free[at]:
                shares[at] = max(left, 0.0) * (weights[at] / mass)
                if shares[at] >= caps[at]:
                    shares[at], free[at], settled = caps[at], False, False
        if settled:
            return shares


@kernel
def in_turn(weights: Floats) -> Floats:
    """Each position's chances: in proportion to its row, within what the earlier ones leave."""
    chances, room = np.empty_like(weights), np.ones(weights.shape[1])
    for position in range(len(weights)):
        for at, share in enumerate(capped(weights[position], room, 1.0)):
            chances[position, at], room[at] = share, max(room[at] - share, 0.0)
    return chances


def fill_positions(weights: Floats, scores: Floats, size: int, ordered: bool) -> Floats:
    """Fill each position in turn in proportion to the weights, showing no item more than once.

    `weights` may have a row for each position. Candidates without any come last, by score.
    """
    chances = np.empty((size, len(scores)))
    np.divide(weights, weights.sum(-1, keepdims=True), out=chances)
    if chances.min() < 1e-80:
        chances += 1e-100 * (1.0 + np.searchsorted(np.sort(-scores), -scores)) ** -30.0
    if ordered:
        return in_turn(chances)
    return capped(chances[-1], np.ones(len(scores)), float(size))[None]


def draw_set(chances: Floats, size: int, point: float) -> tuple[Ints, float]:
    """Systematic sampling at a uniform `point`: the items, and the chance of that very set."""
    edges = np.concatenate([[0.0], np.cumsum(chances)])
    steps = np.arange(size)
    picks = np.searchsorted(edges, point + steps, side="right") - 1
    # Rounding must not repeat an item or run past the last.
    picks = np.minimum(np.maximum.accumulate(picks - steps), len(chances) - size) + steps
    width = min((edges[picks + 1] - steps).min(), 1.0) - max((edges[picks] - steps).max(), 0.0)
    return picks, max(float(width), TINY)
