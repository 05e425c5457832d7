"""A study's panels as rows of a table, and as one chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest import charts
from nextbest.core.choice import Report
from nextbest.studies.claims import standard_error
from nextbest.studies.job import Panel


class Row(Report, frozen=True):
    """One method's mean at one setting."""

    panel: str
    measure: str
    method: str
    axis: str
    setting: Any
    mean: float
    standard_error: float
    runs: int
    published: float | None


def rows(panel: Panel) -> list[Row]:
    """The panel's figures, without those that were not run."""
    return [
        Row(
            panel.title,
            panel.measure,
            method,
            panel.axis,
            setting,
            float(column.mean()),
            standard_error(column),
            len(column),
            panel.published.get((method, setting)),
        )
        for method, samples in panel.samples.items()
        for setting, column in zip(panel.settings, samples.reshape(len(samples), -1).T, strict=True)
        if not np.isnan(column).any()
    ]


def _points(panel: Panel) -> list[dict[str, Any]]:
    points = []
    for row in rows(panel):
        low, high = row.mean - row.standard_error, row.mean + row.standard_error
        if "y" not in panel.log or row.mean > 0:
            low = row.mean if "y" in panel.log and low <= 0 else low
            label = f"{row.method}, {row.setting}" if row.setting else row.method
            points.append(row.to_dict() | {"low": low, "high": high, "label": label})
    return points


def _lines(panel: Panel) -> Any:
    alt = charts.altair()

    def scale(axis: str) -> Any:
        return alt.Scale(type="log", nice=False) if axis in panel.log else alt.Scale(zero=False)

    marks = alt.Axis(values=list(panel.settings)[:: -(-len(panel.settings) // 10)], format=",.8~r")
    colour = alt.Color("method:N", sort=list(panel.samples), title=None)
    base = charts.new(_points(panel), panel.title).encode(
        x=alt.X("setting:Q", title=panel.axis, scale=scale("x"), axis=marks),
        color=colour.legend(labelLimit=260),
    )
    lines = base.mark_line(point=True).encode(
        y=alt.Y("mean:Q", title=panel.measure, scale=scale("y"))
    )
    return lines + base.mark_rule().encode(y="low:Q", y2="high:Q")


def _bars(panel: Panel) -> Any:
    alt, points = charts.altair(), _points(panel)
    title = alt.Title(panel.title, subtitle="Diamonds are published." if panel.published else "")
    order = [point["label"] for point in points]
    base = (
        charts.new(points, title)
        .encode(y=alt.Y("label:N", sort=order, title=None, axis=alt.Axis(labelLimit=260)))
        .properties(height=28 * len(points))
    )
    bars = base.mark_bar(color="#9ecae9").encode(x=alt.X("mean:Q", title=panel.measure))
    theirs = base.mark_point(shape="diamond", filled=True, size=110, color="#b3261e", opacity=1)
    return bars + base.mark_rule().encode(x="low:Q", x2="high:Q") + theirs.encode(x="published:Q")


def chart(panels: Sequence[Panel]) -> Any:
    """Lines where the settings are numbers, and bars otherwise. Rules are standard errors."""
    drawn = [_bars(each) if isinstance(each.settings[0], str) else _lines(each) for each in panels]
    return charts.altair().vconcat(*drawn, spacing=36).resolve_scale(color="independent")
