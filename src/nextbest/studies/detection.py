"""Confirming a detector's candidates one by one, against taking them in order of score."""

import tempfile
from pathlib import Path

import numpy as np

from nextbest.core.errors import require
from nextbest.core.kernels import Floats
from nextbest.coverage import detection
from nextbest.coverage.detection.scoring import best_passive_curve
from nextbest.studies.claims import less
from nextbest.studies.job import Findings, Job, Panel, generator

METHODS = ("ActDet", "library default", "passive")
RECALLS, KEPT = (0.2, 0.4, 0.6, 0.8), 200
PUBLISHED = {("ActDet", 0.8): 0.27, ("passive", 0.8): 0.15}


def paint(path: Path, random: np.random.Generator) -> list[detection.Box]:
    """Save a noisy image of brown nests among green crowns of the same shape. Returns the nests."""
    images, drawing = require("PIL.Image", "images"), require("PIL.ImageDraw", "images")
    image, nests = images.new("RGB", (400, 300), (170, 190, 150)), []
    for at in range(14):
        side, real = random.uniform(28, 44), at >= 12
        x, y = random.uniform(0, np.subtract(image.size, side))
        colour = random.normal((135, 105, 75) if real else (85, 130, 85), 14)
        drawing.Draw(image).ellipse((x, y, x + side, y + side), tuple(map(int, colour)))
        nests += [detection.Box(path.name, x, y, side, side)] * real
    images.fromarray(random.normal(np.asarray(image), 12).clip(0, 255).astype(np.uint8)).save(path)
    return nests


def trial(images: int, seed: int, run: int) -> Floats:
    """Methods x recalls: the precision, or 0 where that recall is never reached."""
    random = generator(seed, 1, run)
    with tempfile.TemporaryDirectory() as folder:
        truth = [box for at in range(images) for box in paint(Path(folder, f"{at}.png"), random)]
        boxes = []
        for name, path in detection.find_images(folder).items():
            circles = detection.hough_circles({name: path}, 13, 23)
            boxes += sorted(circles, key=lambda box: -box.score)[:KEPT]
        graph = detection.VoteGraph.from_boxes(boxes, folder)
    curves = [
        detection.active_curve(detection.Detection(graph, method=method, discount=0.5), truth)
        for method in ("actdet", "auto")
    ]
    curves.append(best_passive_curve(boxes, truth)[1])
    return np.array([[curve.precision_at(each) or 0 for each in RECALLS] for curve in curves])


def run(job: Job) -> Findings:
    require("skimage", "images")
    images, runs = job.by_size((2, 2), (8, 3), (37, 8))
    found = job.repeat(trial, [images], runs)[images]
    curves = {method: found[:, at] for at, method in enumerate(METHODS)}
    last = {method: each[:, -1] for method, each in curves.items()}
    theirs = "passive 0.15; ActDet 0.27"
    claims = [
        less(
            "At 80% recall, ActDet is more precise than passive detection.",
            theirs,
            last,
            "passive",
            "ActDet",
        ),
        less(
            "It is almost twice as precise: over 1.7 times.",
            "1.8 times",
            last,
            "passive",
            "ActDet",
            1 / 1.7,
        ),
        less(
            "The library's default is more precise than passive detection.",
            "not in the thesis",
            last,
            "passive",
            "library default",
        ),
    ]
    setup = [
        f"Each of {runs} runs has {images} simulated images, in place of the thesis's 37 drone "
        "photographs of orangutan nests. Precision depends on the images, so compare only the "
        "methods' order and ratio.",
        "An image has two brown discs among twelve green ones. The built-in circle detector, which "
        "is blind to colour, replaces the thesis's classifier, and candidates of like size and "
        "colour replace its clusters of votes. The setup thus favours learning from rejections.",
        f"Every method gets the {KEPT} best circles of each image, which overlap a great deal.",
        "The discount is 0.5, as in the thesis. Passive detection is non-maximum suppression at "
        "its best threshold, chosen with hindsight.",
        "The thesis's pedestrian and PASCAL VOC experiments are not rerun.",
    ]
    panel = Panel("Precision by recall", "precision", curves, "recall", RECALLS, PUBLISHED)
    return Findings(claims, [panel], setup)
