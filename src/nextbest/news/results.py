"""What a front page returns. Every field is a plain value."""

import msgspec

from nextbest.auctions import AuctionResult
from nextbest.core.choice import Choice, Name, Report, Result
from nextbest.core.display import aligned

_LISTED = 10


class Headline(msgspec.Struct, frozen=True, gc=False):
    """An article as a page shows it. `url` is an http or https address, or None."""

    id: str
    title: str
    source: str | None
    url: str | None
    section: str | None
    """its label, or else the predicted one"""
    story: int
    related: int
    """how many other articles its story has"""


class Ad(msgspec.Struct, frozen=True, gc=False):
    """The ad that won a page's slot."""

    name: Name
    price: float
    """what a click will cost"""
    probability: float


class Page(Choice, frozen=True, gc=False):
    """`action` has the articles' ids in order, and `probability` is the chance of all of that."""

    action: tuple[str, ...]
    probabilities: tuple[float, ...]
    """each article's chance of standing in its position, after every rule"""
    articles: tuple[Headline, ...]
    ad: Ad | None


class Problem(Report, frozen=True, kw_only=True):
    """What was wrong with an article or a file."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Added(Report, frozen=True, kw_only=True):
    """What `add` did."""

    added: list[str]
    """the ids of the new articles, in the order given"""
    known: int
    """how many had been added before"""
    new_stories: int
    faded: int
    """how many articles, new or earlier, were dropped as too old or too many"""
    skipped: list[Problem]
    notes: list[Problem]
    """articles that were kept without one of their fields"""


class Wanted(Report, frozen=True, kw_only=True):
    """An article whose label would help. Pass `check` on to `label`."""

    id: str
    title: str
    text: str
    guess: str | None
    check: bool
    """whether it was drawn at random, to measure accuracy"""


class StoryReport(Report, frozen=True, kw_only=True):
    """A story, under the title of its newest article that may be shown."""

    story: int
    title: str
    section: str | None
    articles: list[str]
    sources: int
    blocked: bool
    """whether none of its articles may be shown"""


class SectionReport(Report, frozen=True, kw_only=True):
    """The live articles of a section."""

    name: str
    articles: int
    labelled: int


class Drop(Report, frozen=True, kw_only=True):
    """A fall in accuracy that chance does not explain."""

    checks_ago: int
    before: float
    after: float


class Accuracy(Report, frozen=True, kw_only=True):
    """How often the section was predicted right before its label was learned."""

    checks: int
    """how many of the latest checks, since any drop, `value` is over"""
    value: float | None
    interval: tuple[float, float] | None
    """Wilson's, at 95%"""
    drops: int
    last_drop: Drop | None

    def __str__(self) -> str:
        text = "Accuracy is not measured yet."
        if self.value is not None and self.interval is not None:
            low, high = self.interval
            text = f"Accuracy {self.value:.0%} ({low:.0%} to {high:.0%}) on {self.checks:,} checks."
        if drop := self.last_drop:
            text += (
                f" It dropped from {drop.before:.0%} to {drop.after:.0%},"
                f" {drop.checks_ago:,} checks ago."
            )
        return text


class FrontPageResult(Result, frozen=True, kw_only=True):
    """A front page never stops. `best` is the title of the top story."""

    articles: int
    stories: int
    top_stories: list[StoryReport]
    sections: list[SectionReport]
    unsorted: int
    """articles with neither a label nor a predicted section"""
    labels: int
    accuracy: Accuracy
    asked: int
    told: int
    expired: int
    open: int
    clicks: int
    clicks_per_page: float | None
    clicks_by_position: list[int]
    auction: AuctionResult | None

    def __str__(self) -> str:
        lines = [f"{self.articles:,} articles in {self.stories:,} stories."]
        top = [
            (each.title[:70] + " (blocked)" * each.blocked, each.section or "", len(each.articles))
            for each in self.top_stories[:_LISTED]
        ]
        lines += aligned([("top stories", "section", "articles"), *top], 2) if top else []
        if self.sections:
            rows = [(each.name, each.articles, each.labelled) for each in self.sections]
            rows += [("(unsorted)", self.unsorted, 0)] * bool(self.unsorted)
            lines += [
                "",
                str(self.accuracy),
                *aligned([("section", "articles", "labelled"), *rows]),
            ]
        if self.asked:
            pages = f"{self.asked:,} pages: {self.told:,} told, {self.expired:,} expired"
            lines += ["", f"{pages}, {self.open:,} open. {self.clicks:,} clicks on closed pages."]
        return "\n".join([*lines, *(["", str(self.auction)] if self.auction else [])])
