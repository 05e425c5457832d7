"""A base detector: the circular Hough transform, with each edge pixel voting along its gradient."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import require
from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats, Ints
from nextbest.coverage.detection.boxes import Box
from nextbest.coverage.detection.images import open_image

SHADES = {"dark": (1,), "light": (-1,), "any": (1, -1)}

_RADIUS = 14  # Pixels: images shrink until the smallest circle has this radius.
_BLUR, _RIM, _RADIUS_STEP = 1.2, 0.12, 0.1
_WEAKEST = 0.25  # Of the image's best score.


def hough_circles(
    images: Mapping[Name, PathLike], smallest: float, largest: float, *, shade: str = "dark"
) -> list[Box]:
    """Scored boxes round the circles with radii from `smallest` to `largest` pixels.

    Overlapping ones are all kept. `shade` is how objects differ from their background.
    """
    smallest = values.number("the smallest radius", smallest, 3, 10_000)
    largest = values.number("the largest radius", largest, smallest, 10 * smallest)
    signs, scale = values.pick("shade", shade, SHADES), min(1.0, _RADIUS / smallest)
    count = 1 + int(np.ceil(np.log(largest / smallest) / _RADIUS_STEP))
    boxes = []
    for name, path in images.items():
        image = open_image(path)
        size = [max(3, round(side * scale)) for side in image.size]
        grey = np.asarray(image.convert("F").resize(size, resample=1), float) / 255
        found = _circles(grey, np.geomspace(smallest, largest, count) * scale, signs)
        for row, column, radius, score in found[
            found[:, 3] > _WEAKEST * found[:, 3].max(initial=0)
        ]:
            x, y = (max(0, round((at + 0.5 - radius) / scale)) for at in (column, row))
            right = min(image.width, round((column + 0.5 + radius) / scale))
            bottom = min(image.height, round((row + 0.5 + radius) / scale))
            if right > x and bottom > y:
                boxes.append(Box(name, x, y, right - x, bottom - y, round(float(score), 4)))
    return boxes


def _circles(grey: Floats, radii: Floats, signs: tuple[int, ...]) -> Floats:
    """Row, column, radius and score of each peak of the votes."""
    feature = require("skimage.feature", "images")
    from scipy.ndimage import gaussian_filter
    from scipy.spatial import KDTree

    edges = feature.canny(grey, _BLUR, 0.5, 0.7, use_quantiles=True, mode="nearest")
    slopes = np.stack([gaussian_filter(grey, _BLUR, order) for order in ((1, 0), (0, 1))], axis=-1)
    steepness = np.linalg.norm(slopes, axis=-1)
    edges &= steepness > 1e-3
    points, normals = np.argwhere(edges), slopes[edges] / steepness[edges, None]
    tree, found = KDTree(points), []
    for radius in radii:
        votes = np.zeros(grey.shape)
        for sign in signs:
            cells = np.rint(points - sign * radius * normals).astype(int)
            np.add.at(votes, tuple(cells[((cells >= 0) & (cells < grey.shape)).all(axis=1)].T), 1)
        smooth = gaussian_filter(votes, radius * _RIM)
        centres = feature.peak_local_max(smooth, 2, threshold_rel=0.1, exclude_border=False)
        near = KDTree(centres).sparse_distance_matrix(
            tree, radius * (1 + 2.5 * _RIM), output_type="ndarray"
        )
        scores = _rim_scores(near, centres, points, normals, radius, signs)
        found.append(np.column_stack([centres, np.full(len(centres), radius), scores]))
    return np.vstack(found)


def _rim_scores(
    near: Any,
    centres: Floats,
    points: Ints,
    normals: Floats,
    radius: float,
    signs: tuple[int, ...],
) -> Floats:
    """The share of each circle's rim that has an edge on it, facing the right way."""
    circle, point, distance = near["i"], near["j"], np.maximum(near["v"], 1e-9)
    facing = ((points[point] - centres[circle]) * normals[point]).sum(axis=1) / distance
    facing = np.max([sign * facing for sign in signs], axis=0).clip(0)
    weights = facing**4 * np.exp(-0.5 * ((distance / radius - 1) / _RIM) ** 2)
    return np.bincount(circle, weights * (weights > 0.2), len(centres)) / (2 * np.pi * radius)
