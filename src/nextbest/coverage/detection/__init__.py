"""Which of a detector's candidates a person should look at next."""

from nextbest.coverage.detection.box_files import read_boxes, write_boxes
from nextbest.coverage.detection.boxes import Box
from nextbest.coverage.detection.engine import METHODS, Detection, DetectionResult
from nextbest.coverage.detection.graph import VoteGraph
from nextbest.coverage.detection.hough import hough_circles
from nextbest.coverage.detection.images import find_images
from nextbest.coverage.detection.scoring import Curve, Judge, active_curve, passive_curve

__all__ = [
    "METHODS",
    "Box",
    "Curve",
    "Detection",
    "DetectionResult",
    "Judge",
    "VoteGraph",
    "active_curve",
    "find_images",
    "hough_circles",
    "passive_curve",
    "read_boxes",
    "write_boxes",
]
