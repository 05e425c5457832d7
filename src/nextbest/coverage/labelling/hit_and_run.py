"""The noisy hit-and-run sampler for linear separators (Chen, Algorithm 8).

A separator has one weight vector for each class and predicts the class with the highest score.
Under a standard normal prior, `w cos t + u sin t` for a normal `u` runs round a random great circle
of directions. The angle is found by shrinking a slice (Murray, Adams and MacKay, "Elliptical slice
sampling"), which keeps the same distribution as weighing every arc and needs no sort.
"""

import math

import numpy as np

from nextbest.core.kernels import Ints, Singles, Stream, bare_kernel, kernel
from nextbest.core.streams import exponential, uniform

_BLOCK = 2**20  # Random numbers drawn at a time.
_SHRINKS = 40  # After this many, the angle is below what float32 can tell from 0.


@bare_kernel
def _mistakes(
    leads: Singles, turns: Singles, cos: np.float32, sin: np.float32, low: Singles
) -> int:
    """How many labels lose to some rival class. The arrays are rivals x labels."""
    for label in range(len(low)):
        low[label] = 1.0
    for rival in range(len(leads)):
        for label in range(len(low)):
            low[label] = min(low[label], leads[rival, label] * cos + turns[rival, label] * sin)
    count = 0
    for label in range(len(low)):
        count += low[label] <= 0.0
    return count


@bare_kernel
def _leads(scores: Singles, labels: Ints, leads: Singles) -> None:
    """By how much each label's class outscores each other class."""
    for rival in range(len(leads)):
        for at in range(len(labels)):
            leads[rival, at] = scores[labels[at], at] - scores[rival + (rival >= labels[at]), at]


@kernel
def _walk(
    stream: Stream,
    weights: Singles,
    scores: Singles,
    directions: Singles,
    direction_scores: Singles,
    labels: Ints,
    penalty: float,
) -> None:
    """Take one step along each direction, and overwrite it with the point reached."""
    leads = np.empty((len(scores) - 1, len(labels)), np.float32)
    turns, low = np.empty_like(leads), np.empty(len(labels), np.float32)
    _leads(scores, labels, leads)
    wrong = _mistakes(leads, leads, np.float32(1.0), np.float32(0.0), low)
    for step in range(len(directions)):
        _leads(direction_scores[step], labels, turns)
        allowed = wrong + exponential(stream) / penalty
        angle = 2.0 * math.pi * uniform(stream)
        left, right = angle - 2.0 * math.pi, angle
        for _ in range(_SHRINKS):
            cos, sin = np.cos(np.float32(angle)), np.sin(np.float32(angle))
            count = _mistakes(leads, turns, cos, sin, low)
            if count <= allowed:
                wrong = count
                break
            left, right = (angle, right) if angle < 0.0 else (left, angle)
            angle = left + (right - left) * uniform(stream)
        else:
            cos, sin = np.float32(1.0), np.float32(0.0)
        for rival in range(len(leads)):
            for at in range(len(labels)):
                leads[rival, at] = leads[rival, at] * cos + turns[rival, at] * sin
        for at in range(len(weights)):
            weights[at] = weights[at] * cos + directions[step, at] * sin
            directions[step, at] = weights[at]


def _prior(generator: np.random.Generator, count: int, classes: int, width: int) -> Singles:
    """Weights whose differences between classes are those of standard normal ones.

    Only differences decide a vote, so the first class needs no random numbers of its own.
    """
    drawn = generator.standard_normal((classes - 1, count, width), np.float32)
    first = drawn.sum(axis=0) * np.float32((1 - math.sqrt(classes)) / (classes - 1))
    return np.stack([first, *drawn], axis=1)


def sample_separators(
    rows: Singles,
    labels: Ints,
    start: Singles,
    count: int,
    noise: float,
    steps: int,
    generator: np.random.Generator,
) -> Singles:
    """`count` x classes x features weights, `steps` apart, given labels wrong with chance `noise`.

    The labels say nothing about directions outside the span of their rows, so the walk stays in
    that span and the rest is drawn exactly. Wide features therefore mix as fast as narrow ones.
    """
    classes, width = start.shape
    if not len(rows):
        return _prior(generator, count, classes, width)
    basis = np.linalg.qr(rows.T)[0]
    spanned, rank = np.ascontiguousarray((rows @ basis).T), basis.shape[1]
    weights = (start - start.mean(axis=0)) @ basis
    if not weights.any():
        weights = _prior(generator, 1, classes, rank)[0]
    weights = (weights * np.float32(math.sqrt(weights.size) / np.linalg.norm(weights))).ravel()
    penalty = math.log((1 - noise) * (classes - 1) / noise) if noise else math.inf
    stream = generator.integers(1, 2**64, 4, np.uint64)
    block = max(1, _BLOCK // (steps * classes * max(rank, len(rows))))
    samples = np.empty((count, classes, width), np.float32)
    for first in range(0, count, block):
        size = min(block, count - first)
        path = _prior(generator, size * steps, classes, rank).reshape(-1, rank)
        turns = (path @ spanned).reshape(-1, classes, len(rows))
        scores = weights.reshape(classes, rank) @ spanned
        _walk(stream, weights, scores, path.reshape(len(turns), -1), turns, labels, penalty)
        kept = path.reshape(-1, steps, classes, rank)[:, -1].reshape(-1, rank)
        part = samples[first : first + size].reshape(-1, width)
        if rank == width:
            part[:] = kept @ basis.T
        else:
            free = _prior(generator, size, classes, width).reshape(-1, width)
            part[:] = free + (kept - free @ basis) @ basis.T
    return samples
