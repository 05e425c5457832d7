"""Altair charts in one style, written to files that open without a network."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from nextbest.core.errors import unknown
from nextbest.core.files import PathLike, as_path, replacing

_FORMATS = (".html", ".svg", ".png")


def altair() -> Any:
    """The Altair module, which is slow to import."""
    return import_module("altair")


def new(rows: Sequence[Mapping[str, Any]], title: str = "") -> Any:
    """A chart over plain rows. Give each encoding its type, as in "cost:Q"."""
    return altair().Chart({"values": list(rows)}, title=title, width=520, height=300)


def check_path(path: PathLike) -> str:
    """The chart format that a path asks for. Call it before long work, to fail early."""
    suffix = as_path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise unknown(f"chart format of {path}", suffix, _FORMATS)
    return suffix


def svg(chart: Any) -> str:
    """A chart as a drawing with no script and no link."""
    convert = import_module("vl_convert")
    return str(convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[]))


def save(chart: Any, path: PathLike) -> None:
    """Write a chart as .html, .svg or .png. The page holds the drawing and no script."""
    suffix = check_path(path)
    if suffix == ".png":
        convert = import_module("vl_convert")
        data = convert.vegalite_to_png(chart.to_dict(), scale=2, allowed_base_urls=[])
    else:
        page = '<!doctype html><meta charset="utf-8"><title>nextbest</title>\n'
        data = ((page if suffix == ".html" else "") + svg(chart)).encode()
    with replacing(path) as file:
        file.write(data)
