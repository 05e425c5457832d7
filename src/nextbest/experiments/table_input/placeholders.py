"""Rows of visitors who were in no arm, which exports label "(not set)" or the like."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from nextbest.core.errors import show
from nextbest.core.values import fold
from nextbest.tables import Table

# Analytics tools put their placeholder in brackets in every language. "none" is absent, since it
# often names the arm without a treatment.
_BRACKETED = re.compile(r"[(<\[]([^()<>\[\]]*)[)>\]]")
_MISSING_VALUE = re.compile(
    r"not[ _-]?(set|assigned|available)|un(set|assigned|defined|known)"
    r"|null|nan|n/?a|\\n|[-\u2013\u2014]+"
)


def find_placeholder_rows(
    table: Table, arm_column: str, period_column: str | None, kept_labels: Collection[str]
) -> NDArray[np.bool_]:
    """Flag the rows whose arm is a placeholder for "no arm"."""
    codes, labels = table.categories(arm_column)
    keys = [fold(str(label)) for label in labels]
    brackets = [_BRACKETED.fullmatch(key) for key in keys]
    uses_brackets = brackets.count(None) < 2  # As in arms named "(a)" and "(b)".
    is_placeholder = np.zeros(len(keys) + 1, np.bool_)
    for index, (key, match) in enumerate(zip(keys, brackets, strict=True)):
        name = match[1] if match else key
        if key not in kept_labels and name not in kept_labels:
            is_bracketed = bool(match) and not uses_brackets
            is_placeholder[index] = is_bracketed or bool(_MISSING_VALUE.fullmatch(name))
    if (is_blank := codes < 0).any() and 2 * is_blank.sum() < len(codes):
        # A blank beside every arm is a group of its own. One in place of an arm is a typing error.
        periods = np.zeros_like(codes)
        if period_column is not None:
            periods = table.categories(period_column)[0] + 1
        is_named = ~is_blank & ~is_placeholder[codes]
        pairs = np.unique(periods[is_named].astype(np.int64) * len(keys) + codes[is_named])
        arm_counts = np.bincount(pairs // len(keys), minlength=periods.max() + 1)
        is_placeholder[-1] = np.isin(arm_counts[periods[is_blank]], (0, arm_counts.max())).all()
    flags: NDArray[np.bool_] = is_placeholder[codes]
    return flags


def describe_placeholders(table: Table, arm_column: str, visitor_count: float) -> str:
    """Describe the rows of `table`, all of which are placeholders, for a report."""
    labels = dict.fromkeys(table.texts(arm_column))
    names = ", ".join("blank" if label is None else show(label) for label in labels)
    return f"Left out the visitors who have no arm ({names}): {visitor_count:,.0f}."
