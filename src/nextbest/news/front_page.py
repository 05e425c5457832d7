"""The ask and tell loop of a news front page."""

import copy
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from nextbest.auctions import Auction
from nextbest.bandits.packing import Request, encode, pack
from nextbest.core import values
from nextbest.core.choice import Choice
from nextbest.core.decision_tracker import given_id, new_id
from nextbest.core.engine import Time, TimedEngine
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Stream
from nextbest.core.saving import stored
from nextbest.core.streams import bits
from nextbest.news.articles import Article
from nextbest.news.desk import Desk
from nextbest.news.layout import Layout
from nextbest.news.limits import PAGE_SIZE
from nextbest.news.results import Added, FrontPageResult, Headline, Page, StoryReport, Wanted
from nextbest.news.rules import Rules, Shortlist
from nextbest.news.sections import SavedSections, Sections
from nextbest.news.stories import SavedStories, Stories
from nextbest.news.visits import SavedVisits, Visits

_TOP_STORIES = 50
_AUCTION = ("horizon", "reserve", "method", "exploration", "resampling")


class _State(msgspec.Struct):
    options: dict[str, Any]
    stream: Stream
    stories: SavedStories
    sections: SavedSections
    visits: SavedVisits


class _Menu(NamedTuple):
    """A shortlist as the bandit and a visitor see it. It holds until the articles change."""

    shortlist: Shortlist
    headlines: list[Headline]
    items: list[tuple[int, dict[str, Any]]]
    packed: bytes


def _mapping(field: str, value: Any) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{field} must be a mapping, not {show(value)}")
    return value or {}


class FrontPage(TimedEngine):
    """Groups articles into stories and sections, and learns which to show to whom.

    Args:
        size: The articles on a page.
        sections: The only sections there are. By default each new label makes one.
        blocked: Sources, sites, words and phrases that are never shown.
        trust: From 0 to 1 for a source or site, or "*" for all others. The default is 1.
        per_source: The most articles from one source. By default a third of the page, or as
            many as it takes to fill it.
        candidates: How many of the top stories a page is drawn from.
        ads: The bid of each ad, for a page with an ad slot.
        auction: Settings for `Auction`, such as the reserve.
        floor: The share of chance that is spread evenly. At 1 the page is random.
        window: How long a page awaits its clicks, where asks give their time as `at`.
        max_open: The oldest unanswered page expires when there are more than this.
        lifetime: An article is dropped once the newest is this much later.
        capacity: The oldest article is dropped when there are more than this.
        similarity: How near to a story an article must be to join it.
        seed: Fixes the draws.
    """

    _kind = "front-page"
    _state_type = _State

    def __init__(
        self,
        *,
        size: int = 6,
        sections: Iterable[str] | None = None,
        blocked: Iterable[str] | None = None,
        trust: Mapping[str, float] | None = None,
        per_source: int | None = None,
        candidates: int = 50,
        ads: Mapping[Any, float] | None = None,
        auction: Mapping[str, Any] | None = None,
        floor: float = 0.01,
        window: float | timedelta | None = 1_800,
        max_open: int = 20_000,
        lifetime: float | timedelta = 7 * 86_400,
        capacity: int = 20_000,
        similarity: float | None = None,
        seed: int | None = None,
    ) -> None:
        self._rules = Rules(size, per_source, blocked, trust, candidates)
        self._desk = Desk(Stories(lifetime, capacity, similarity), Sections(sections))
        self._visits = Visits(window, max_open)
        self._initialize_rng(seed)
        self._menus: dict[str | None, _Menu] = {}
        self.configure(floor=floor, ads=ads, auction=auction)

    @property
    def window(self) -> float | None:
        """The seconds for which a page awaits its clicks."""
        return self._visits.window

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the settings, apart from the auction's and the seed."""
        stories, sections, visits = self._desk.stories, self._desk.sections, self._visits
        return copy.deepcopy(self._rules.settings()) | {
            "sections": list(sections.names) if sections.fixed else None,
            "floor": visits.learner.floor,
            "window": visits.window,
            "max_open": visits.capacity,
            "lifetime": stories.lifetime,
            "capacity": stories.capacity,
            "similarity": stories.similarity,
        }

    def configure(self, **changes: Any) -> None:
        """Replace any of size, per_source, blocked, trust, candidates and floor, for later pages.

        `ads`, with or without `auction`, starts a new auction, or ends it if empty.
        """
        settings = self._rules.settings()
        changeable = [*settings, "floor", "ads", "auction"]
        for key in sorted(changes.keys() - changeable):
            raise unknown("setting that can be changed", key, changeable)
        floor = values.number("floor", changes.get("floor", self._visits.learner.floor), 0.001, 1)
        rules = Rules(**{key: changes.get(key, value) for key, value in settings.items()})
        ads, options = (_mapping(key, changes.get(key)) for key in ("ads", "auction"))
        if options and not ads:
            raise InputError("the auction's settings must come with ads")
        for key in options:
            if key not in _AUCTION:
                raise unknown("setting of the auction", key, _AUCTION)
        if ads:
            stream = self._stream.copy()
            self._visits.sell_by(Auction(ads, **options, seed=int(bits(stream))))
            self._stream = stream
        elif "ads" in changes:
            self._visits.sell_by(None)
        self._rules, self._visits.learner.floor = rules, floor
        self._menus.clear()

    def add(self, articles: Iterable[Mapping[str, Any]], *, at: Time | None = None) -> Added:
        """Take articles, and report by name those that cannot be used. A repeat does nothing.

        Each is a mapping with a title, and any of id, text, source, url, section, published,
        embedding, and origin, which is what to call it in the report.
        """
        report = self._desk.add(articles, None if at is None else values.moment("at", at))
        if report.added:
            self._menus.clear()
        return report

    def remove(self, article: str | int) -> None:
        """Take an article down. Adding it again does not bring it back."""
        self._desk.stories.remove(self._desk.stories.find(article).id)
        self._menus.clear()

    def label(self, article: str | int, section: str, *, check: bool = False) -> None:
        """Give an article its section, or correct it. With `check`, it counts towards accuracy."""
        self._desk.label(article, section, check)
        self._menus.clear()

    def wanted(self, n: int = 10) -> list[Wanted]:
        """The articles whose labels would help most. Asking changes nothing."""
        return self._desk.wanted(n)

    def _headline(self, article: Article) -> Headline:
        related = len(self._desk.stories.stories[article.story].articles) - 1
        fields = article.id, article.title, article.source, article.url
        return Headline(*fields, self._desk.section(article), article.story, related)

    def headlines(self) -> list[Headline]:
        """Every live article with its story and section, in the order they were taken."""
        return list(map(self._headline, self._desk.stories.articles.values()))

    def stories(self, n: int | None = None) -> list[StoryReport]:
        """The top `n` stories, or all of them."""
        reports = []
        for story in self._desk.stories.ranked()[: None if n is None else values.whole("n", n)]:
            articles = list(story.articles.values())
            allowed = [each for each in articles if self._rules.judge(each)[1]]
            votes = Counter(filter(None, map(self._desk.section, articles)))
            reports.append(
                StoryReport(
                    story=story.number,
                    title=(allowed or articles)[-1].title,
                    section=max(votes, key=votes.__getitem__, default=None),
                    articles=list(story.articles),
                    sources=len({values.caseless(each.source) for each in articles if each.source}),
                    blocked=not allowed,
                )
            )
        return reports

    def _menu(self, section: str | None) -> _Menu:
        desk = self._desk
        if section is not None:
            section = desk.sections.named(section)
            if section not in desk.sections.names:
                raise unknown("section", section, desk.sections.names)
        if section not in self._menus:
            shortlist = self._rules.shortlist(
                desk.stories.ranked(), lambda each: not section or desk.section(each) == section
            )
            if not shortlist.articles:
                cause = (
                    "all are blocked or in other sections" if desk.stories.articles else "add some"
                )
                raise InputError(f"there are no articles to show: {cause}")
            headlines = list(map(self._headline, shortlist.articles))
            items = [
                (headline.story, self._features(headline, article))
                for headline, article in zip(headlines, shortlist.articles, strict=True)
            ]
            self._menus[section] = _Menu(shortlist, headlines, items, encode(dict(items)))
        return self._menus[section]

    def _features(self, headline: Headline, article: Article) -> dict[str, Any]:
        """What the bandit knows of a story, apart from its number."""
        stories = self._desk.stories
        return {
            "section": headline.section,
            "source": headline.source and values.caseless(headline.source),
            "coverage": math.log1p(headline.related),
            "age": math.sqrt(((stories.clock or 0) - (article.time or 0)) / stories.lifetime),
        }

    def _layout(self, context: Any, section: str | None) -> tuple[_Menu, bytes, Layout]:
        packed, menu = pack(context, [0]).packed_context, self._menu(section)
        learner = self._visits.learner
        wishes = learner.method.slate(Request(packed, menu.packed), menu.shortlist.size, True)
        return menu, packed, Layout(menu.shortlist, wishes, learner.floor)

    def candidates(self, section: str | None = None) -> list[Headline]:
        """The articles that a page is now drawn from, one to a story, the top story first."""
        return list(self._menu(section).headlines)

    def probabilities(
        self, context: Any = None, *, section: str | None = None
    ) -> dict[str, list[float]]:
        """The chance that `ask` would put each candidate in each position, by article id."""
        menu, _, layout = self._layout(context, section)
        ids = [headline.id for headline in menu.headlines]
        return dict(zip(ids, layout.chances.T.tolist(), strict=True))

    def ask(
        self,
        context: Any = None,
        *,
        section: str | None = None,
        id: str | int | None = None,
        at: Time | None = None,
    ) -> Page:
        """A page for one visitor, from all sections or from one."""
        id = new_id() if id is None else given_id(id)
        if self._visits.recall(id):
            return self._visits.repeat_page(id, context)
        now = None if at is None else values.moment("at", at)
        menu, packed, layout = self._layout(context, section)
        picks, probability = layout.draw(self._stream)
        chances = np.minimum(layout.chances[np.arange(len(picks)), picks], 1.0).tolist()
        shown = tuple(menu.headlines[pick] for pick in picks.tolist())
        page = Page(id, tuple(each.id for each in shown), probability, tuple(chances), shown, None)
        request = Request(packed, encode(dict(menu.items[pick] for pick in picks.tolist())))
        return self._visits.add_page(page, request, now)

    def tell(self, page: Choice | str | int, clicks: Any, /, *, at: Time | None = None) -> None:
        """All of a page's clicks: a list of articles' ids, or {"articles": ids, "ad": True}."""
        now = None if at is None else values.moment("at", at)
        self._visits.tell(page, clicks)
        if now is not None:
            self._visits.advance(now)

    def click(self, page: Choice | str | int, clicks: Any, /) -> None:
        """Some of a page's clicks, as for `tell`. The page stays open for more."""
        self._visits.click(page, clicks)

    def advance(self, at: Time) -> None:
        """Let time pass, so that pages whose window has closed expire with the clicks they have."""
        self._visits.advance(values.moment("at", at))

    def _get_tracker(self) -> Visits:
        return self._visits

    def withdraw(self, page: Choice | str | int) -> None:
        """Forget an open page that was never shown. Its id may be asked again."""
        self._visits.withdraw(page)

    def overrule(self, page: Page) -> None:
        """Make the open page with this id stand as a logged one, when a replay drew otherwise."""
        if not 0 < len(page.action) == len(page.articles) == len(page.probabilities):
            raise InputError("a page needs a headline and a probability for each of its articles")
        PAGE_SIZE.check(len(page.action))
        known, items = self._desk.stories.articles, {}
        for each in page.articles:
            items[each.story] = self._features(each, known[each.id]) if each.id in known else None
        if len(items) < len(page.articles):
            raise InputError("a page shows each story only once")
        self._visits.overrule(page, pack(None, items).packed_menu)

    def recall(self, id: str | int) -> Page:
        """The page that was made under an id."""
        return self._visits.shown(id)

    def reseed(self, seed: int | None = None) -> None:
        super().reseed(seed)
        if self._visits.auction:
            self._visits.auction.reseed(int(bits(self._stream)))

    def result(self) -> FrontPageResult:
        """The stories, the sections and their accuracy, and the clicks."""
        desk, visits, top = self._desk, self._visits, self.stories(_TOP_STORIES)
        sections, closed = desk.report(), visits.told_count + visits.expired_count
        clicks_by_position, page_count = visits.count_clicks()
        clicks = int(clicks_by_position.sum())
        positions = max(self._rules.size, len(np.trim_zeros(clicks_by_position, "b")))
        return FrontPageResult(
            status="running",
            best=next((story.title for story in top if not story.blocked), None),
            articles=len(desk.stories.articles),
            stories=len(desk.stories.stories),
            top_stories=top,
            sections=sections,
            unsorted=len(desk.stories.articles) - sum(each.articles for each in sections),
            labels=desk.sections.labels,
            accuracy=desk.accuracy(),
            asked=closed + len(visits.pending),
            told=visits.told_count,
            expired=visits.expired_count,
            open=len(visits.pending),
            clicks=clicks,
            clicks_per_page=clicks / page_count if page_count else None,
            clicks_by_position=clicks_by_position[:positions].tolist(),
            auction=visits.auction.result() if visits.auction else None,
        )

    def _state(self) -> _State:
        parts = self._desk.stories.state(), self._desk.sections.state(), self._visits.state()
        return _State(self.settings, self._stream, *parts)

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        front = cls(**state.options)
        front._stream = stored("stream", state.stream, np.uint64, (4,))
        front._desk.stories.resume(state.stories)
        front._desk.sections.resume(state.sections)
        front._visits.resume(state.visits)
        return front
