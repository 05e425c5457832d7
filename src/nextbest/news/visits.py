"""Pages that await their clicks, and the bandit and the auction that learn from them."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextbest.auctions import Auction, Placement
from nextbest.bandits.auto import Auto
from nextbest.bandits.feedback import FeedbackScheduler, SavedFeedback
from nextbest.bandits.holdings import Menu
from nextbest.bandits.learner import Learner
from nextbest.bandits.limits import OPEN_BYTES
from nextbest.bandits.observation import Observation
from nextbest.bandits.packing import Request, pack, repack
from nextbest.bandits.results import Slate
from nextbest.core import values
from nextbest.core.choice import Choice
from nextbest.core.decision_tracker import (
    TimedDecisionTracker,
    get_decision_id,
    make_reused_id_error,
)
from nextbest.core.errors import ConflictError, InputError, UnknownIdError, show, unknown
from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.news.limits import PAGE_SIZE
from nextbest.news.results import Ad, Headline, Page

_MOST_OPEN = 1_000_000


class Clicks(NamedTuple):
    """What was clicked on a page."""

    articles: tuple[str, ...] = ()
    ad: bool = False


_NO_CLICKS = Clicks()


class PendingPage(Observation, gc=False):
    """A page as an ordered slate of stories. Its sequence number is its id in the auction."""

    clicks: Clicks = _NO_CLICKS


class _SavedPendingPage(msgspec.Struct, array_like=True, gc=False):
    request: Request
    """the context, and the features of the stories shown, in order"""
    timestamp: float | None
    sequence_number: int
    clicks: Clicks


class SavedVisits(msgspec.Struct):
    """What `Visits` saves. Pages share their headlines, and the told ones come first."""

    learned: dict[str, Floats]
    auction: bytes | None
    counts: tuple[int, int, int, int]
    by_position: Ints
    headlines: list[Headline]
    pages: list[tuple[str, float, Ad | None]]
    lengths: Ints
    shown: Ints
    chances: Floats
    told: list[Clicks]
    open: list[_SavedPendingPage]
    feedback: SavedFeedback | None = None
    """None in formats 1 and 2"""


def read_clicks(page: Page, given: Any) -> Clicks:
    """Clicks in one form, from a list of articles' ids or {"articles": ids, "ad": flag}."""
    ad = False
    if isinstance(given, Mapping):
        for key in given:
            if key not in Clicks._fields:
                raise unknown("key of clicks", key, Clicks._fields)
        given, ad = given.get("articles", ()), values.flag("ad", given.get("ad", False))
    if ad and page.ad is None:
        raise InputError(f"page {show(page.id)} showed no ad, so none was clicked")
    if not isinstance(given, (list, tuple, set, frozenset)):
        raise InputError(f"clicks must be a list of the ids that were clicked, not {show(given)}")
    ids = list(map(str, values.names("clicks", given, 0)))
    for id in ids:
        if id not in page.action:
            raise unknown("article of this page", id, page.action)
    return Clicks(tuple(id for id in page.action if id in ids), ad)


def _joined(page: Page, first: Clicks, second: Clicks) -> Clicks:
    both = first.articles + second.articles
    return Clicks(tuple(id for id in page.action if id in both), first.ad or second.ad)


def _make_payload(
    page: Page, request: Request, timestamp: float | None, sequence_number: int
) -> PendingPage:
    """Return the payload of a page whose stories are all the candidates of `request`."""
    stories = tuple(headline.story for headline in page.articles)
    return PendingPage(
        choice=Slate(page.id, stories, page.probability, page.probabilities, True),
        context=request.packed_context,
        menu=Menu(request.packed_menu),
        action_index=np.arange(len(stories)),
        learning_probability=1.0,
        action_offset=0,
        timestamp=timestamp,
        sequence_number=sequence_number,
    )


def _count_bytes(payload: PendingPage) -> int:
    return len(payload.context) + len(payload.menu.packed)


def _add_clicks(clicks_by_position: Ints, page: Page, clicks: Clicks) -> None:
    for id in clicks.articles:
        clicks_by_position[page.action.index(id)] += 1


def _compute_rewards(page: Page, clicks: Clicks) -> tuple[float, ...]:
    return tuple(float(id in clicks.articles) for id in page.action)


class Visits(TimedDecisionTracker[Page, PendingPage]):
    """Joins clicks to pages, and passes them to the bandit and the auction."""

    def __init__(self, window: float | timedelta | None, max_open: int) -> None:
        super().__init__(window, values.whole("max_open", max_open, 1, _MOST_OPEN - 1))
        self.learner = Learner(Auto(), 1.0, (0, 1))
        self._feedback = FeedbackScheduler(self.learner, 0.0, self.pending)
        self.auction: Auction | None = None
        self.told_count = 0
        self._page_count = 0  # Withdrawn pages included.
        self._first_sale = 0
        self._held_bytes = 0
        self._clicks_by_position = np.zeros(PAGE_SIZE.most, np.int64)

    def sell_by(self, auction: Auction | None) -> None:
        """Use another auction. Pages that the last one sold are no longer charged."""
        self.auction, self._first_sale = auction, self._page_count

    def add_page(self, page: Page, request: Request, timestamp: float | None) -> Page:
        """Sell a page's ad slot, and await its clicks."""
        if self.auction and (slot := self.auction.ask(id=self._page_count)).action is not None:
            page = msgspec.structs.replace(page, ad=Ad(slot.action, slot.price, slot.probability))
        payload = _make_payload(page, request, timestamp, self._page_count)
        self._page_count += 1
        self._held_bytes += _count_bytes(payload)
        self.add(page, payload)
        while self._held_bytes > OPEN_BYTES:
            self.expire_oldest()
        self._feedback.record_ask(payload)
        return page

    def repeat_page(self, id: str, context: Any) -> Page:
        """Return a remembered page. A `context` other than None must be that of a pending page."""
        entry = self.pending.get(id)
        if entry and context is not None and entry[1].request.context != pack(context, [0]).context:
            raise make_reused_id_error(id, "context")
        return self.shown(id)

    def _get_seller(self, payload: PendingPage) -> Auction | None:
        """Return the auction that sold a page's ad slot, if it is still running."""
        return self.auction if payload.sequence_number >= self._first_sale else None

    def shown(self, page: Choice | str | int) -> Page:
        """A remembered page."""
        found = self.recall(id := get_decision_id(page))
        if found is None:
            raise UnknownIdError(f"no page has the id {show(id)}: never made, or too old")
        return found

    def tell(self, choice: Choice | str | int, given: Any) -> None:
        """Close a page with all its clicks."""
        page = self.shown(choice)
        clicks = read_clicks(page, given)
        if entry := self.find(page, clicks):
            payload = entry[1]
            if _joined(page, clicks, payload.clicks) != clicks:
                raise ConflictError(f"page {show(page.id)} already has {show(payload.clicks)}")
            rewards = _compute_rewards(page, clicks)
            self._feedback.record_outcome(payload, rewards, self._page_count)
            self._complete_page(page, payload, clicks)
            self.told_count += 1

    def click(self, choice: Choice | str | int, given: Any) -> None:
        """Learn some of a page's clicks, and leave it pending."""
        page = self.shown(choice)
        clicks = read_clicks(page, given)
        if entry := self.pending.get(page.id):
            payload = entry[1]
            earlier, payload.clicks = payload.clicks, _joined(page, clicks, payload.clicks)
            if payload.clicks.articles != earlier.articles:
                rewards = _compute_rewards(page, payload.clicks)
                self._feedback.record_outcome(payload, rewards, self._page_count, is_final=False)
            if payload.clicks.ad:
                self._charge_ad(payload, True)
        elif _joined(page, clicks, told := self.completed[page.id][1]) != told:
            raise ConflictError(
                f"page {show(page.id)} was told or expired, so takes no more clicks"
            )

    def _charge_ad(self, payload: PendingPage, is_clicked: bool) -> None:
        if auction := self._get_seller(payload):
            with suppress(UnknownIdError):  # It was charged at the click, and is long forgotten.
                auction.tell(payload.sequence_number, is_clicked)

    def _complete_page(self, page: Page, payload: PendingPage, clicks: Clicks) -> None:
        _add_clicks(self._clicks_by_position, page, clicks)
        self._held_bytes -= _count_bytes(payload)
        self._charge_ad(payload, clicks.ad)
        self.complete(page.id, clicks)

    def complete_unanswered(self, choice: Page, payload: PendingPage) -> None:
        self._feedback.record_expiry(payload, _compute_rewards(choice, payload.clicks))
        self._complete_page(choice, payload, payload.clicks)

    def _get_unclicked(self, choice: Choice | str | int) -> tuple[Page, PendingPage]:
        page, payload = self.get_pending(choice)
        if payload.clicks != _NO_CLICKS:
            raise ConflictError(f"page {show(page.id)} has clicks, so it was shown")
        return page, payload

    def withdraw(self, choice: Choice | str | int) -> None:
        """Forget an open page."""
        page, payload = self._get_unclicked(choice)
        del self.pending[page.id]
        self._held_bytes -= _count_bytes(payload)
        self._feedback.discard(payload)
        if auction := self._get_seller(payload):
            auction.withdraw(payload.sequence_number)

    def overrule(self, page: Page, menu: bytes) -> None:
        """Put a logged page, with these features, in the place of the open one."""
        payload, ad = self._get_unclicked(page)[1], page.ad
        if auction := self._get_seller(payload):
            sold = (ad.name, ad.probability, ad.price) if ad else (None, 1.0, 0.0)
            auction.overrule(Placement(str(payload.sequence_number), *sold))
        self.learner.retract_outcome(payload)
        self._held_bytes += len(menu) - len(payload.menu.packed)
        logged = _make_payload(page, Request(payload.context, menu), None, 0)
        payload.choice = logged.choice
        payload.menu = logged.menu
        payload.action_index = logged.action_index
        self.pending[page.id] = page, payload

    def count_clicks(self) -> tuple[Ints, int]:
        """Return the clicks by position, and the number of pages that they are counted over.

        Where pages without a click go untold, pending pages count with the clicks they have.
        """
        clicks_by_position = self._clicks_by_position.copy()
        page_count = self.told_count + self.expired_count
        if self._feedback.counts_unanswered_as_default():
            page_count += len(self.pending)
            for page, payload in self.pending.values():
                _add_clicks(clicks_by_position, page, payload.clicks)
        return clicks_by_position, page_count

    def state(self) -> SavedVisits:
        """Everything needed to resume."""
        told, waiting = self.completed.values(), self.pending.values()
        pages = [page for page, _ in told] + [page for page, _ in waiting]
        places: dict[Headline, int] = {}
        shown = [places.setdefault(each, len(places)) for page in pages for each in page.articles]
        return SavedVisits(
            dict(self.learner.method.state()),
            self.auction.to_bytes() if self.auction else None,
            (self.told_count, self.expired_count, self._page_count, self._first_sale),
            self._clicks_by_position,
            list(places),
            [(page.id, page.probability, page.ad) for page in pages],
            np.array([len(page.action) for page in pages], np.int64),
            np.array(shown, np.int64),
            np.array([chance for page in pages for chance in page.probabilities], float),
            [clicks for _, clicks in told],
            [
                _SavedPendingPage(each.request, each.timestamp, each.sequence_number, each.clicks)
                for _, each in waiting
            ],
            self._feedback.get_state(self._page_count),
        )

    def resume(self, saved: SavedVisits) -> None:
        """Take up a `state`."""
        self.learner.method.restore(saved.learned)
        self.auction = Auction.from_bytes(saved.auction) if saved.auction else None
        self.told_count, self.expired_count, self._page_count, self._first_sale = saved.counts
        self._clicks_by_position = stored(
            "clicks", saved.by_position, np.int64, self._clicks_by_position.shape, 0
        )
        lengths = stored("lengths", saved.lengths, np.int64, (None,), 1, PAGE_SIZE.most)
        edges = [0, *np.cumsum(lengths).tolist()]
        places = stored("shown", saved.shown, np.int64, (edges[-1],), 0).tolist()
        shown = tuple(saved.headlines[at] for at in places)
        ids = tuple(each.id for each in shown)
        chances = tuple(stored("chances", saved.chances, np.float64, (edges[-1],), 0, 1).tolist())
        pages = [
            Page(id, ids[start:end], chance, chances[start:end], shown[start:end], ad)
            for (id, chance, ad), (start, end) in zip(saved.pages, pairwise(edges), strict=True)
        ]
        for page, clicks in zip(pages, saved.told, strict=False):
            self.completed[page.id] = page, clicks
        for page, entry in zip(pages[len(saved.told) :], saved.open, strict=True):
            request = repack(entry.request)
            if len(request.keys) != len(page.action):
                raise InputError("its open pages are damaged")
            payload = _make_payload(page, request, entry.timestamp, entry.sequence_number)
            payload.clicks = read_clicks(page, entry.clicks._asdict())
            self.pending[page.id] = page, payload
            self._held_bytes += _count_bytes(payload)
        if saved.feedback is not None:
            self._feedback.restore_state(saved.feedback)
