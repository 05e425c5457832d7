"""Finding and opening images. Pillow comes with the `images` extra."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from nextbest.core.choice import Name
from nextbest.core.errors import InputError, require, show
from nextbest.core.files import PathLike, as_path
from nextbest.coverage import limits
from nextbest.coverage.detection.boxes import Box, image_key

_KINDS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


def find_images(path: PathLike) -> dict[Name, Path]:
    """One image, or all in and below a folder, by their paths from that folder."""
    path = as_path(path)
    if path.is_file():
        return {path.name: path}
    files = (each for each in sorted(path.rglob("[!.]*")) if each.suffix.lower() in _KINDS)
    found: dict[Name, Path] = {each.relative_to(path).as_posix(): each for each in files}
    if not found:
        raise InputError(f"{path} is not an image or a folder that holds any")
    return found


def locate(names: Iterable[Name], folder: PathLike) -> dict[Name, Path]:
    """The file for each image that boxes name, by path, file name, stem or number."""
    images = find_images(folder)
    spellings: dict[str, set[Path]] = {}
    for file in images.values():
        number = [str(int(file.stem))] if file.stem.isdecimal() else []
        for spelling in (file.name, file.stem, *number):
            spellings.setdefault(image_key(spelling), set()).add(file)
    found = {}
    for name in dict.fromkeys(names):
        files = (
            {images[name]}
            if name in images
            else spellings.get(PureWindowsPath(image_key(name)).name, set())
        )
        if len(files) != 1:
            raise InputError(f"{folder} has {len(files) or 'no'} images named {show(name)}")
        found[name] = min(files)
    return found


def open_image(path: PathLike) -> Any:
    """A Pillow image in RGB, with its pixels as they are stored."""
    pillow = require("PIL.Image", "images")
    try:
        with pillow.open(as_path(path)) as image:
            limits.PIXELS.check(image.width * image.height, str(path))
            if image.mode.startswith(("I", "F")):  # Converting would clip 16-bit values at 255.
                wide = image.convert("F")
                scale = 255 / (wide.getextrema()[1] or 1)
                return wide.point(lambda value: value * scale).convert("RGB")
            return image.convert("RGB")
    except (OSError, pillow.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def crop(path: PathLike, box: Box) -> Any:
    """The box, outlined, with some of its surroundings."""
    image, margin = open_image(path), max(box.width, box.height) / 3
    edges = (box.x, box.y, box.x + box.width, box.y + box.height)
    pen = require("PIL.ImageDraw", "images").Draw(image)
    pen.rectangle(edges, outline=(0, 255, 0), width=max(1, round(margin / 10)))
    left, top, right, bottom = edges
    return image.crop(
        (
            max(0, left - margin),
            max(0, top - margin),
            min(image.width, right + margin + 1),
            min(image.height, bottom + margin + 1),
        )
    )
