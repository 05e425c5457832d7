"""Charts of an evaluation."""

from typing import Any

from nextbest import charts
from nextbest.simulation.diagnosis import Evaluation, Score


def _colour(evaluation: Evaluation, scores: list[Score]) -> Any:
    order = [score.name for score in evaluation.methods]
    legend = {"values": [score.name for score in scores]}
    return charts.altair().Color("method:N", title=None, scale={"domain": order}, legend=legend)


def cost_chart(evaluation: Evaluation) -> Any:
    """Accuracy against mean cost. A method's line runs through rising targets of confidence."""
    alt, scores = charts.altair(), list(evaluation.methods)
    rows = [
        {"method": score.name, "cost": point.mean_cost, "accuracy": point.accuracy}
        for score in scores
        for point in score.curve or [score]
    ]
    return (
        charts.new(rows, "Accuracy against cost, on held-out cases")
        .mark_line(point={"size": 60})
        .encode(
            x=alt.X("cost:Q", title="mean cost of a case", scale={"type": "sqrt"}),
            y=alt.Y("accuracy:Q", axis={"format": "%"}, scale={"zero": False}),
            color=_colour(evaluation, scores),
        )
    )


def reliability_chart(evaluation: Evaluation) -> Any:
    """How often the best guess was right, against the confidence stated for it."""
    alt, scores = charts.altair(), [score for score in evaluation.methods if score.reliability]
    rows = [{"method": s.name, **band.to_dict()} for s in scores for band in s.reliability]
    share = {"axis": {"format": "%"}, "scale": {"domain": [0, 1]}}
    axes = {
        "x": alt.X("confidence:Q", title="stated confidence", **share),
        "y": alt.Y("accuracy:Q", title="share that were right", **share),
    }
    ideal = charts.new([{"confidence": end, "accuracy": end} for end in (0, 1)])
    points = charts.new(rows, "Reliability: points below the line claim too much").mark_circle()
    size = alt.Size("cases:Q", scale={"range": [20, 500]})
    return ideal.mark_line(color="gray", strokeDash=[4, 4]).encode(**axes) + points.encode(
        **axes, color=_colour(evaluation, scores), size=size
    )
