"""`nextbest detect`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nextbest.cli.output import PERCENT, Json, say, say_json, say_table
from nextbest.core.errors import InputError

if TYPE_CHECKING:
    from nextbest.coverage.detection import Box, Detection

_RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9)
_PREVIEW = 44  # Characters across.


def detect(
    images: Path | None = None,
    *,
    radius: tuple[float, float] | None = None,
    shade: str = "dark",
    boxes: Path | None = None,
    out: Path | None = None,
    budget: int | None = None,
    method: str = "auto",
    floor: Annotated[float | None, PERCENT] = None,
    truth: Path | None = None,
    chart: Path | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Go through a detector's candidates, answering yes or no. Run it again to resume.

    Args:
        images: An image, or a folder of them.
        radius: Find circles with radii from this many pixels to that many.
        shade: Whether those circles are dark, light or any, against their background.
        boxes: Your own detector's scored boxes, as COCO JSON or a table, in place of --radius.
        out: Where confirmed boxes go, as .csv or COCO .json. The default is confirmed.csv.
        budget: The most questions, those of earlier runs included.
        method: auto or actdet.
        floor: Stop when no candidate has this share of the best first gain (0.1; actdet 0.01).
        truth: Take answers from these true boxes, and compare with non-maximum suppression.
        chart: With --truth, draw both curves to a .png, .svg or .html file.
        seed: Fixes the random numbers.
    """
    from nextbest import charts
    from nextbest.coverage import detection

    if (chart and not truth) or (out and truth):
        raise InputError("--chart needs --truth, and --out is for a person's answers, without it")
    if chart:
        charts.check_path(chart)
    if boxes and not radius:
        found = detection.read_boxes(boxes)
    elif images and radius and not boxes:
        found = detection.hough_circles(detection.find_images(images), *radius, shade=shade)
    else:
        raise InputError("give either images and --radius SMALLEST LARGEST, or --boxes FILE")
    graph = detection.VoteGraph.from_boxes(found, images)
    job = detection.Detection(graph, method=method, floor=floor, budget=budget, seed=seed)
    if truth:
        _score(job, detection.read_boxes(truth), chart, json)
    else:
        _review(job, images, out or Path("confirmed.csv"), json)


def _review(job: "Detection", images: Path | None, out: Path, json: bool) -> None:
    from nextbest.coverage.detection.images import crop, locate
    from nextbest.coverage.detection.review import ANSWERS, Review

    review = Review(job, out)
    files = locate((box.image for box in job.graph.boxes.values()), images) if images else {}
    say("Say no to a second box on an object that you have confirmed.", stderr=True)
    with tempfile.TemporaryDirectory(prefix="nextbest-") as folder:
        while not job.done:
            choice = job.ask()
            box = job.graph.boxes[choice.action]
            if files:
                _show(crop(files[box.image], box), Path(folder) / "crop.png")
            say(f"{box.name}: a new object? [y]es, [n]o, [s]kip, [q]uit", "bold", stderr=True)
            word = (sys.stdin.readline() or "q").strip().lower()
            if word in ("q", "quit"):
                break
            if word in ANSWERS:
                review.tell(choice, ANSWERS[word])
    result = job.result()
    if json:
        say_json(result.to_dict() | {"boxes": job.boxes(), "out": str(out)})
    else:
        say(result)
        if review.log.exists():
            say(f"The confirmed boxes are in {out}, and all answers in {review.log}.")


def _show(picture: Any, path: Path) -> None:
    """Save the crop, and draw it on a colour terminal, two pixels to a character."""
    from rich.console import Console
    from rich.text import Text

    picture.save(path)
    console = Console(stderr=True)
    if console.color_system:
        scale = _PREVIEW / max(picture.size)
        width, lines = (
            max(1, round(picture.width * scale)),
            max(1, round(picture.height * scale / 2)),
        )
        small, text = picture.resize((width, 2 * lines)), Text()
        for line in range(lines):
            for x in range(width):
                upper, lower = (bytes(small.getpixel((x, 2 * line + at))).hex() for at in (0, 1))
                text.append("▀", f"#{upper} on #{lower}")
            text.append("\n")
        console.print(text, end="")
    say(f"The crop is in {path}", "dim", stderr=True)


def _score(job: "Detection", truth: "list[Box]", chart: Path | None, json: bool) -> None:
    from nextbest import charts
    from nextbest.coverage.detection import scoring

    suppress, passive = scoring.best_passive_curve(list(job.graph.boxes.values()), truth)
    active = scoring.active_curve(job, truth)
    curves = {"active": active, f"suppression at {suppress}": passive}
    if chart:
        charts.save(scoring.chart(curves), chart)
    if json:
        at_80 = {"active": active.precision_at(0.8), "passive": passive.precision_at(0.8)}
        say_json(
            {"precision_at_80": at_80, "suppress": suppress, "active": active, "passive": passive}
        )
        return
    say(f"Precision against {len(truth):,} true boxes:")
    found = ([curve.precision_at(recall) for curve in curves.values()] for recall in _RECALLS)
    cells = (["not reached" if p is None else f"{p:.1%}" for p in row] for row in found)
    say_table(
        ["recall", *curves], ([f"{r:.0%}", *row] for r, row in zip(_RECALLS, cells, strict=True))
    )
