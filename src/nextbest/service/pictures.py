"""A project's history as a chart."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

from nextbest import charts
from nextbest.core.errors import InputError
from nextbest.service.figures import Span
from nextbest.service.jobs import BanditJob, ExperimentJob
from nextbest.service.project import Turn

_MOST_ARMS = 8
_POINTS = 30
_COLOURS = "#3b4fd8 #2aa6a0 #f0a530 #d9577a #8a63d2 #6aa84f #4aa3e8 #b5835a #b8bdcc".split()  # noqa: SIM905


def over_time(turn: Turn) -> Callable[[int], bytes]:
    """What draws the chart at a width. It is slow, so it is for a worker."""
    spans = [span for span in turn.figures.spans if span.asks > 0]
    while len(spans) > 2 * _POINTS:
        spans = [*map(Span.joined, spans[::2], spans[1::2]), *spans[len(spans) & ~1 :]]
    ends = list(accumulate(span.asks for span in spans))
    if isinstance(turn.job, BanditJob):
        default = turn.job.engine.default_reward
        rows = [
            {"asks": end, "mean": (span.reward + default * (span.asks - span.told)) / span.asks}
            for span, end in zip(spans, ends, strict=True)
        ]
        return partial(_rewards, rows)
    if isinstance(turn.job, ExperimentJob):
        shares = _shares(spans, ends, [str(arm) for arm in turn.job.engine.arms])
        return partial(_stacked, *shares)
    raise InputError("only a bandit or an experiment has a chart")


def _rewards(rows: list[dict[str, float]], width: int) -> bytes:
    alt = charts.altair()
    line = charts.new(rows).mark_line(color=_COLOURS[0], strokeWidth=2.5, point=len(rows) < 3)
    chart = line.encode(
        alt.X("asks:Q", title="asks so far", axis=alt.Axis(grid=False)),
        alt.Y("mean:Q", title="mean reward, with silence as the default"),
    )
    return _drawn(chart, width)


def _shares(spans: list[Span], ends: list[int], arms: list[str]) -> tuple[list[Any], list[str]]:
    totals = sum((Counter(span.actions) for span in spans), Counter[str]())
    leading = {arm for arm, _ in totals.most_common(_MOST_ARMS)}
    names, rows = [arm for arm in arms if arm in leading], []
    for span, end in zip(spans, ends, strict=True):
        counts, floor = [span.actions.get(arm, 0) for arm in names], 0.0
        total = max(span.asks, sum(counts))
        for arm, count in zip([*names, "all others"], [*counts, total - sum(counts)], strict=True):
            if count:
                edges = {"low": floor, "high": (floor := floor + count / total)}
                rows.append({"arm": arm, "start": end - span.asks, "end": end, **edges})
    return rows, names + ["all others"] * (len(totals) > len(names))


def _stacked(rows: list[Any], names: list[str], width: int) -> bytes:
    alt = charts.altair()
    legend = alt.Legend(orient="bottom", title=None, columns=max(1, width // 170))
    colour = alt.Color("arm:N", scale=alt.Scale(domain=names, range=_COLOURS), legend=legend)
    chart = (
        charts.new(rows)
        .mark_rect(stroke="white", strokeWidth=0.5)
        .encode(
            alt.X("start:Q", title="visitors so far", scale=alt.Scale(nice=False)),
            alt.X2("end:Q"),
            alt.Y("low:Q", title="share of traffic", axis=alt.Axis(format="%")),
            alt.Y2("high:Q"),
            colour,
        )
    )
    return _drawn(chart, width)


def _drawn(chart: Any, width: int) -> bytes:
    text = {"labelColor": "#59617a", "labelFontSize": 12}
    lines = {"gridColor": "#eceef5", "domain": False, "ticks": False, "labelPadding": 8}
    titles = {"titleColor": "#59617a", "titleFontWeight": "normal", "titleFontSize": 12}
    sized = chart.properties(width=width, height=230, autosize={"type": "fit-x"})
    styled = sized.configure_axis(tickCount=5, **text, **lines, **titles).configure_legend(**text)
    return charts.svg(styled.configure_view(stroke=None)).encode()
