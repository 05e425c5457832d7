"""Active detection and non-maximum suppression on the BCCD images, from the same Hough circles."""

import tempfile

import numpy as np
from PIL import Image, ImageDraw

import nextbest as nb
from bench.measure import DATA
from nextbest.coverage import detection
from nextbest.coverage.detection.scoring import best_passive_curve

FOLDER = DATA / "coverage/bccd"
RADII = ((40, 65), (40, 110), (45, 60), (35, 80))


def _curve(method, folder, images, truth, radii):
    boxes = detection.hough_circles(images, *radii)
    if method == "suppression":
        return best_passive_curve(boxes, truth)[1]
    graph = nb.VoteGraph.from_boxes(boxes, folder)
    return detection.active_curve(nb.Detection(graph, method=method, budget=5 * len(truth)), truth)


def precision(method, first):
    """In percent at each recall, averaged over four ranges of radii. Never reached counts as 0."""
    images = dict(list(detection.find_images(FOLDER).items())[first:])
    truth = [box for box in detection.read_boxes(FOLDER) if box.image in images]
    curves = [_curve(method, FOLDER, images, truth, radii) for radii in RADII]
    return {
        str(recall): 100 * np.mean([curve.precision_at(recall / 100) or 0 for curve in curves])
        for recall in (20, 40, 60, 80)
    }


def simulated_precision(method, count=12):
    """At 80% recall, on noisy images of overlapping brown discs, among blue decoys."""
    generator, truth = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for name in (f"{at}.png" for at in range(count)):
            image = Image.new("RGB", (480, 360), (205, 205, 195))
            for real in generator.random(24) < 0.65:
                side = generator.uniform(40, 64)
                x, y = generator.uniform(0, np.subtract(image.size, side))
                colour = generator.normal((160, 125, 105) if real else (110, 125, 170), 14)
                ImageDraw.Draw(image).ellipse((x, y, x + side, y + side), tuple(map(int, colour)))
                truth += [detection.Box(name, x, y, side, side)] if real else []
            noisy = generator.normal(np.asarray(image), 12).clip(0, 255).astype(np.uint8)
            Image.fromarray(noisy).save(f"{folder}/{name}")
        curve = _curve(method, folder, detection.find_images(folder), truth, (18, 34))
    return 100 * (curve.precision_at(0.8) or 0)
