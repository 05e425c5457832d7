"""Options that the command line and the service's upload both take as text."""

from collections.abc import Sequence

from nextbest.core.errors import InputError, show


def parse_where(conditions: Sequence[str] | None) -> dict[str, str]:
    """Parse COLUMN=VALUE conditions."""
    where: dict[str, str] = {}
    for condition in conditions or ():
        column, separator, value = condition.partition("=")
        if not separator or column in where:
            raise InputError(f"--where takes COLUMN=VALUE, once a column, not {show(condition)}")
        where[column] = value
    return where


def parse_split(words: Sequence[str] | None) -> str | dict[str, float] | None:
    """Parse "even", "observed" or ARM=SHARE words into the `split` of an experiment.

    Shares are on any one scale, so 0.9 and 0.1, 90% and 10%, and 9 and 1 are the same.
    """
    if not words:
        return None
    if len(words) == 1 and "=" not in words[0]:
        return words[0]
    shares: dict[str, float] = {}
    for word in words:
        arm, _, text = word.rpartition("=")
        try:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            arm = ""
        if not arm or arm in shares:
            raise InputError(
                f"--split takes even, observed, or ARM=SHARE once for each arm, not {show(word)}"
            )
        shares[arm] = share
    return shares
