"""Precision and recall against true boxes, by Hungarian matching."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nextbest import charts
from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.errors import InputError, listing
from nextbest.coverage.detection.boxes import Box, checked, image_key, overlaps
from nextbest.coverage.detection.engine import Detection

_SUPPRESSIONS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


class Judge:
    """Answers from true boxes. A proposal is real if one more true box can be matched with it.

    Earlier proposals may be matched anew to make room, so a second box on one object is false. A
    proposal without a category may match any.
    """

    def __init__(self, truth: Iterable[Box], overlap: float = 0.5) -> None:
        self._overlap = values.number("overlap", overlap, 0, 1, open=True)
        self._truth: dict[str, list[Box]] = defaultdict(list)
        for box in map(checked, truth):
            self._truth[image_key(box.image)].append(box)
        self._fits: dict[str, list[np.ndarray]] = defaultdict(list)

    def __call__(self, box: Box) -> bool:
        from scipy.optimize import linear_sum_assignment

        truth, earlier = self._truth[image_key(box.image)], self._fits[image_key(box.image)]
        alike = [
            box.category is None or each.category is None or str(each.category) == str(box.category)
            for each in truth
        ]
        fits = np.array(
            [*earlier, (overlaps([box], truth)[0] >= self._overlap) & np.array(alike, bool)]
        )
        if real := bool(fits[linear_sum_assignment(fits, maximize=True)].sum() == len(fits)):
            earlier.append(fits[-1])
        return real


class Curve(Report, frozen=True, kw_only=True):
    """Precision and recall after each proposal."""

    precision: list[float]
    recall: list[float]

    def precision_at(self, recall: float) -> float | None:
        """The precision when this recall is first reached, or None if it never is."""
        return next(
            (p for p, r in zip(self.precision, self.recall, strict=True) if r >= recall), None
        )

    def __str__(self) -> str:
        return f"{len(self.recall):,} proposals reach {max(self.recall, default=0):.0%} recall"


def _curve(answers: Sequence[bool], truth: Sequence[Box]) -> Curve:
    found = np.cumsum(answers)
    precision = found / np.arange(1, len(found) + 1)
    return Curve(precision=precision.tolist(), recall=(found / len(truth)).tolist())


def _check_images(boxes: Iterable[Box], truth: Sequence[Box]) -> None:
    ours, theirs = (sorted({image_key(box.image) for box in each}) for each in (boxes, truth))
    if set(ours).isdisjoint(theirs):
        raise InputError(
            f"the true boxes are in {listing(theirs) or 'no image'}, and none of those is among "
            f"the candidates' images: {listing(ours) or 'they have none'}"
        )


def active_curve(job: Detection, truth: Sequence[Box], overlap: float = 0.5) -> Curve:
    """Run a detection to its end, with answers taken from the true boxes."""
    _check_images(job.graph.boxes.values(), truth)
    judge, answers = Judge(truth, overlap), []
    while not job.done:
        choice = job.ask()
        answers.append(judge(job.graph.boxes[choice.action]))
        job.tell(choice, answers[-1])
    return _curve(answers, truth)


def passive_curve(
    boxes: Sequence[Box], truth: Sequence[Box], suppress: float, overlap: float = 0.5
) -> Curve:
    """Boxes by falling score, less those that overlap a better one by more than `suppress`."""
    _check_images(boxes, truth)
    judge, answers = Judge(truth, overlap), []
    kept: dict[object, list[Box]] = defaultdict(list)
    for box in sorted(boxes, key=lambda box: -box.score):
        rivals = kept[box.image, box.category]
        if overlaps([box], rivals).max(initial=0) <= suppress:
            rivals.append(box)
            answers.append(judge(box))
    return _curve(answers, truth)


def best_passive_curve(boxes: Sequence[Box], truth: Sequence[Box]) -> tuple[float, Curve]:
    """The suppression threshold that does best at 80% recall, with hindsight, and its curve."""
    curves = {suppress: passive_curve(boxes, truth, suppress) for suppress in _SUPPRESSIONS}
    return max(
        curves.items(), key=lambda each: (each[1].precision_at(0.8) or 0, each[1].recall[-1])
    )


def chart(curves: Mapping[str, Curve]) -> Any:
    """Precision against recall, at each object found."""
    rows = [
        {"method": name, "recall": recall, "precision": precision}
        for name, curve in curves.items()
        for recall, precision, before in zip(
            curve.recall, curve.precision, [0, *curve.recall], strict=False
        )
        if recall > before
    ]
    unit = {"scale": {"domain": [0, 1]}, "type": "quantitative"}
    drawing = charts.new(rows, "Precision and recall").mark_line()
    return drawing.encode(
        x={"field": "recall", **unit}, y={"field": "precision", **unit}, color="method:N"
    )
