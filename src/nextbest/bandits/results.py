"""What a bandit returns."""

from nextbest.core.choice import Choice, Name, Report, Result
from nextbest.core.display import aligned

_LISTED = 10


class Slate(Choice, frozen=True, gc=False):
    """Several items: `action` is a tuple of names, and `probability` the chance of all of it."""

    action: tuple[Name, ...]
    probabilities: tuple[float, ...]
    """each item's chance of standing in its position or, if not `ordered`, of being shown"""
    ordered: bool


class Figures(Report, frozen=True, kw_only=True):
    """The rewards of one item or bucket."""

    name: Name
    count: int
    mean_reward: float | None


class BanditResult(Result, frozen=True, kw_only=True):
    """A bandit never stops. `best` is the item that has most surely done well on average."""

    method: str
    asked: int
    told: int
    expired: int
    open: int
    mean_reward: float | None
    buckets: tuple[Figures, ...]
    """learning, then deployment"""
    items: tuple[Figures, ...]
    """what the method has learned from, the most shown first"""

    def __str__(self) -> str:
        lines = [f"{self.asked:,} asked, {self.told:,} told, {self.expired:,} expired."]
        if self.mean_reward is not None:
            lines[0] += f" Mean reward {self.mean_reward:.4g}."
        shown = (self.buckets if self.buckets[1].count else ()) + self.items[:_LISTED]
        rows = [
            (each.name, f"{each.count:,}", f"{each.mean_reward:.4g}")
            for each in shown
            if each.count
        ]
        lines += aligned([("", "rewards", "mean"), *rows]) if rows else []
        if len(self.items) > _LISTED:
            lines.append(f"  and {len(self.items) - _LISTED:,} more items")
        return "\n".join(lines)
