"""Boxes in COCO JSON, in tables and in Pascal VOC XML."""

from collections.abc import Sequence
from os import PathLike as OsPath
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
import numpy as np

from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike, as_path, read_bytes, replacing
from nextbest.coverage.detection.boxes import Box, checked

_IMAGE = ("image", "image_id", "file_name", "filename", "file", "image_path", "image_name", "path")
_COLUMNS = ("image", "x", "y", "width", "height", "score", "category")


class _Annotation(msgspec.Struct):
    image_id: Name
    bbox: tuple[float, float, float, float]
    score: float = 1.0
    category_id: Name | None = None


class _Image(msgspec.Struct):
    id: Name
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Name
    name: Name


class _Coco(msgspec.Struct):
    annotations: list[_Annotation]
    images: list[_Image] = []
    categories: list[_Category] = []


def read_boxes(source: Any) -> list[Box]:
    """Boxes from COCO JSON, a table or frame, or a Pascal VOC XML file or folder of them."""
    from nextbest.tables import extension

    if isinstance(source, (str, OsPath)):
        path = as_path(source)
        if path.is_dir() or extension(path) == ".xml":
            files = sorted(path.glob("[!.]*.[xX][mM][lL]")) if path.is_dir() else [path]
            if not files:
                raise InputError(f"{source} holds no Pascal VOC XML file")
            return [box for file in files for box in _voc(file)]
        if extension(path) == ".json":
            return _coco(path)
    return _table(source)


def write_boxes(path: PathLike, boxes: Sequence[Box]) -> None:
    """Write COCO results to a .json file, or else CSV."""
    from nextbest.tables import write_csv

    if as_path(path).suffix.lower() != ".json":
        write_csv(path, _COLUMNS, map(msgspec.structs.astuple, boxes))
        return
    found = [
        _Annotation(b.image, (b.x, b.y, b.width, b.height), b.score, b.category) for b in boxes
    ]
    with replacing(path) as file:
        file.write(msgspec.json.encode(found))


def _coco(path: Path) -> list[Box]:
    from nextbest.tables import read_text

    try:
        content: Any = msgspec.json.decode(read_text(path), type=_Coco | list[_Annotation])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not COCO JSON: {error}") from error
    coco = _Coco(content) if isinstance(content, list) else content
    images, names = {each.id: each for each in coco.images}, {c.id: c.name for c in coco.categories}
    boxes = []
    for at, each in enumerate(coco.annotations):
        where = f"{path}, annotation {at + 1}"
        if images and each.image_id not in images:
            raise InputError(f"{where}: no image has the id {show(each.image_id)}")
        image = images.get(each.image_id, _Image(each.image_id))
        category = (
            None if each.category_id is None else names.get(each.category_id, each.category_id)
        )
        x, y, width, height = each.bbox
        box = Box(image.file_name or image.id, x, y, width, height, each.score, category)
        size = (image.width, image.height) if image.width and image.height else None
        boxes.append(checked(box, where, size))
    return boxes


def _table(source: Any) -> list[Box]:
    from nextbest.tables import read_table, unguarded

    table = read_table(source, expect=(*_IMAGE, "score", "x", "xmin"))
    x, y = (table.numbers(table.column(a, f"{a}min", f"{a}_min", f"{a}1")) for a in "xy")
    # Beside corners, "width" and "height" are by custom those of the image.
    if table.find("xmax", "x_max", "x2"):
        right, bottom = (table.numbers(table.column(f"{a}max", f"{a}_max", f"{a}2")) for a in "xy")
        width, height = right - x, bottom - y
    else:
        width, height = (table.numbers(table.column(side, side[0])) for side in ("width", "height"))
    score, kind = (
        table.find("score", "confidence", "conf"),
        table.find("category", "category_id", "class", "label"),
    )
    scores = table.numbers(score) if score else np.ones(len(table))
    kinds = table.texts(kind) if kind else [None] * len(table)
    images = [name and unguarded(name) for name in table.texts(table.column(*_IMAGE))]
    rows: Any = zip(images, x, y, width, height, scores, kinds, strict=True)
    return [checked(Box(*row), table.where(at)) for at, row in enumerate(rows)]


def _voc(path: Path) -> list[Box]:
    try:
        root = ElementTree.fromstring(read_bytes(path))
        image, boxes = (root.findtext("filename") or "").strip() or path.stem, []
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        for each in root.findall("object"):
            x, y, right, bottom = (
                float(each.findtext(f"bndbox/{edge}", ""))
                for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            kind = " ".join(each.findtext("name", "").split()) or None
            boxes.append(Box(image, x, y, right - x, bottom - y, category=kind))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not Pascal VOC XML: {error}") from error
    return [checked(box, str(path), (width, height) if width and height else None) for box in boxes]
