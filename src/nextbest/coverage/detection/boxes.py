"""Boxes and how they overlap."""

import unicodedata
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats

_FARTHEST = 1e9
_OVERHANG = 1.0  # Pixels: formats differ by one on where an image ends.


class Box(msgspec.Struct, frozen=True):
    """A box in pixels, from its top left corner. An `image` is a file name or an id."""

    image: Name
    x: float
    y: float
    width: float
    height: float
    score: float = 1.0
    category: Name | None = None

    @property
    def name(self) -> str:
        """The name of the box as a candidate."""
        place = ",".join(f"{each:.9g}" for each in (self.x, self.y, self.width, self.height))
        return f"{self.image} at {place}" + (
            "" if self.category is None else f" as {self.category}"
        )


def checked(box: object, where: str = "", size: tuple[float, float] | None = None) -> Box:
    """A box of plain, finite values that lies in its image, of (width, height) `size` if known."""
    if not isinstance(box, Box):
        raise InputError(f"expected a Box, not {show(box)}")
    try:
        box = Box(
            values.name("image", box.image),
            values.number("x", box.x, -_FARTHEST, _FARTHEST),
            values.number("y", box.y, -_FARTHEST, _FARTHEST),
            values.number("width", box.width, 1e-6, _FARTHEST),
            values.number("height", box.height, 1e-6, _FARTHEST),
            values.number("score", box.score),
            None if box.category is None else values.name("category", box.category),
        )
        right, bottom = size or (np.inf, np.inf)
        if max(-box.x, -box.y, box.x + box.width - right, box.y + box.height - bottom) > _OVERHANG:
            extent = f" of {right:g} x {bottom:g} pixels" if size else ""
            raise InputError(f"the box {show(box.name)} is outside its image{extent}")
    except InputError as error:
        raise InputError(f"{where or f'a box in {show(box.image)}'}: {error}") from None
    return box


def corners(boxes: Iterable[Box]) -> Floats:
    """Left, top, right and bottom of each box."""
    return np.array([(b.x, b.y, b.x + b.width, b.y + b.height) for b in boxes], float).reshape(
        -1, 4
    )


def overlaps(some: Sequence[Box], others: Sequence[Box]) -> Floats:
    """Intersection over union, as some x others."""
    a, b = corners(some)[:, None], corners(others)[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=2)
    areas = [(each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b)]
    ratios: Floats = shared / (areas[0] + areas[1] - shared)
    return ratios


def image_key(name: object) -> str:
    """An image's name, however its accents are stored: macOS parts them from their letters."""
    return unicodedata.normalize("NFC", str(name))
