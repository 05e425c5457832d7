"""One picture of an experiment: its traffic and means over time, and its intervals now."""

import textwrap
from typing import Any

import numpy as np

from nextbest import charts
from nextbest.experiments.replay import Replay

_ARMS, _PERIODS = 10, 400  # More than this cannot be told apart.


def chart(past: Replay) -> Any:
    """An Altair chart of the leading arms."""
    alt, test = charts.altair(), past.experiment
    result = test.result()
    shown = result.arms[:_ARMS]
    names = [str(arm.arm) for arm in shown]
    starts = np.arange(0, len(past.periods), max(-(-len(past.periods) // _PERIODS), 1))
    visitors, sums = (np.add.reduceat(each, starts) for each in (past.visitors, past.sums))
    rows = [
        {
            "period": str(past.periods[start]),
            "arm": str(arm.arm),
            "share": float(visitors[at, code] / visitors[at].sum()),
            "mean": float(sums[at, code] / visitors[at, code]),
        }
        for arm in shown
        for code in [test.arms.index(arm.arm)]
        for at, start in enumerate(starts)
        if visitors[at, code]
    ]
    figures = alt.Axis(format="~%" if result.outcome_type == "binary" else "~g", tickCount=6)
    colour = alt.Color("arm:N", scale=alt.Scale(domain=names))
    labels = [str(past.periods[start]) for start in starts]
    ticks = alt.Axis(values=labels[:: len(labels) // 12 + 1], labelAngle=-40)
    period = alt.X("period:O", scale=alt.Scale(domain=labels), axis=ticks, title=None)
    traffic = charts.new(rows, "Share of traffic").mark_bar()
    traffic = traffic.encode(
        period, alt.Y("share:Q", axis=alt.Axis(format="%"), title=None), colour
    )
    means = charts.new(rows, "Mean in each period").mark_line(point=True)
    means = means.encode(
        period, alt.Y("mean:Q", axis=figures, title=None).scale(zero=False), colour
    )
    gaps = [arm.to_dict() | {"arm": str(arm.arm)} for arm in shown]
    title = f"Difference from {result.reference}, at {result.target_confidence * 100:g}%"
    base = charts.new(gaps, title).encode(alt.Y("arm:N", sort=names, title=None))
    ranges = base.mark_rule(size=3).encode(
        alt.X("low:Q", axis=figures, title=None), x2="high:Q", color=colour
    )
    points = base.mark_point(filled=True, size=90, opacity=1).encode(x="difference:Q", color=colour)
    zero = (
        charts.new([{"at": 0}], title).mark_rule(color="grey", strokeDash=[3, 3]).encode(x="at:Q")
    )
    panels = [(ranges + points + zero).properties(height=26 * len(shown))]
    panels += [each.properties(height=170) for each in (means, traffic)]
    return alt.vconcat(*panels, title=textwrap.wrap(result.verdict(), 70))
