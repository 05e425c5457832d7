"""From any detector's scored boxes to votes: patches of an image vote for the boxes they lie in."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from nextbest.core.choice import Name
from nextbest.core.kernels import Floats, Ints
from nextbest.coverage import limits
from nextbest.coverage.detection.boxes import Box, checked, corners
from nextbest.coverage.detection.images import open_image

_CORE = 0.7  # Only an ellipse of this share of a box's sides votes: its rim is often a neighbour's.
_PATCHES = 8  # Along a box's side, roughly.
_SLIMMEST = 16
_MOST_KINDS = 100


def numbered(keys: Iterable[Hashable]) -> Ints:
    """Equal keys as equal numbers, from 0."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def strengths(boxes: Sequence[Box]) -> Floats:
    """Scores above 0 and up to 1. If any is negative, they are taken to be log odds."""
    scores = np.array([box.score for box in boxes])
    scores = (1 + np.tanh(scores / 2)) / 2 if scores.min() < 0 else scores / max(scores.max(), 1)
    floored: Floats = np.maximum(scores, 1e-9)
    return floored


def patch_votes(boxes: Sequence[Box]) -> tuple[Ints, Ints, Floats]:
    """Voters, candidates and weights. The votes for a box add up to its strength.

    Patch sizes are powers of two, and a box shares its weight between the two that suit it best.
    """
    limits.VOTES.check(len(boxes) * _PATCHES**2, "the boxes")
    edges, scenes = corners(boxes), numbered((box.image, box.category) for box in boxes)
    centres, sides = (edges[:, :2] + edges[:, 2:]) / 2, edges[:, 2:] - edges[:, :2]
    sides = np.maximum(sides, sides.max(axis=1, keepdims=True) / _SLIMMEST).clip(1e-6)
    scale = np.log2(sides.prod(axis=1) ** 0.5 / _PATCHES)
    keys, candidates, weights = [], [], []
    for level in (np.floor(scale), np.floor(scale) + 1):
        centre, reach = centres / 2 ** level[:, None], _CORE / 2 * sides / 2 ** level[:, None]
        reach = np.maximum(reach, 0.75)  # Wide enough to hold the middle of some patch.
        first = np.ceil(centre - reach - 0.5).astype(np.int64)
        spans = np.floor(centre + reach - 0.5).astype(np.int64) - first + 1
        counts = spans.prod(axis=1)
        box = np.repeat(np.arange(len(boxes)), counts)
        within = np.arange(len(box)) - (np.cumsum(counts) - counts)[box]
        patches = first[box] + np.column_stack(np.divmod(within, spans[box, 1]))
        inside = (((patches + 0.5 - centre[box]) / reach[box]) ** 2).sum(axis=1) < 1
        box, patches = box[inside], patches[inside]
        keys.append(np.column_stack([scenes[box], level[box].astype(np.int64), patches]))
        candidates.append(box)
        weights.append((strengths(boxes) * (1 - np.abs(scale - level)) / np.bincount(box))[box])
    every = np.vstack(keys)
    order = np.lexsort(every.T)
    voters = np.cumsum(np.r_[False, np.diff(every[order], axis=0).any(axis=1)])
    return voters, np.concatenate(candidates)[order], np.concatenate(weights)[order]


def look_alikes(boxes: Sequence[Box], files: dict[Name, Path] | None) -> Ints:
    """Groups of boxes of one category, by k-means on their size and, given the files, colours."""
    from scipy.cluster.vq import kmeans, vq

    looks = np.log([(box.width, box.height) for box in boxes])
    if files is not None:
        looks = np.column_stack([looks, _colours(boxes, files)])
    looks = (looks - looks.mean(axis=0)) / np.maximum(looks.std(axis=0), 0.01)
    generator = np.random.default_rng(0)
    sample = generator.permutation(looks)[:5_000]
    count = min(_MOST_KINDS, int(np.ceil(len(boxes) ** 0.5 / 2)))
    groups = vq(looks, kmeans(sample, count, iter=1, seed=generator)[0])[0]
    return numbered(zip((box.category for box in boxes), groups.tolist(), strict=True))


def _colours(boxes: Sequence[Box], files: dict[Name, Path]) -> Floats:
    """The mean colour of each box's middle, and the mean and spread of the whole box's."""
    pixels, name = np.empty((len(boxes), 8, 8, 3)), None
    for at in np.argsort(numbered(box.image for box in boxes), kind="stable"):
        if boxes[at].image != name:
            name = boxes[at].image
            image = open_image(files[name])
        edges = corners([checked(boxes[at], size=image.size)])[0].clip(0, image.size * 2)
        pixels[at] = image.resize((8, 8), resample=4, box=edges.tolist())
    pixels /= 255
    return np.hstack(
        [pixels[:, 2:6, 2:6].mean(axis=(1, 2)), pixels.mean(axis=(1, 2)), pixels.std(axis=(1, 2))]
    )
