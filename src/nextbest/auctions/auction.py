"""The ask and tell loop of one ad slot."""

import math
import zlib
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.auctions import book, second_price
from nextbest.auctions.resampling import lower
from nextbest.core import values
from nextbest.core.choice import Choice, Name, Report, Result
from nextbest.core.concurrency import acquires_lock
from nextbest.core.decision_tracker import (
    TimedDecisionTracker,
    get_decision_id,
    given_id,
    make_reused_id_error,
    new_id,
)
from nextbest.core.display import aligned
from nextbest.core.engine import Time, TimedEngine
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Floats, Stream
from nextbest.core.limits import Limit
from nextbest.core.saving import stored

METHODS = {"second-price": False, "resampling": True}  # Whether bids are resampled.
ADS = Limit(100_000, "ads")
MOST_OPEN = 1_000_000  # Past this, the oldest unanswered ask counts as no click.
_DEAREST = 1e15
_PLAIN_NUMBERS = (bool, int, float)  # On hot paths, a valid value of these types skips validation.


class PendingSlot(msgspec.Struct, array_like=True, gc=False):
    """The payload of a placement that awaits its click."""

    is_trial: bool
    timestamp: float | None


class Placement(Choice, frozen=True, gc=False):
    """`action` is the ad to show, or None if no bid reaches the reserve."""

    price: float
    """what a click will cost; never more than the bid"""


class _SlotTracker(TimedDecisionTracker[Placement, PendingSlot]):
    __slots__ = ()

    def complete_unanswered(self, choice: Placement, payload: PendingSlot) -> None:
        self.complete(choice.id, 0)


class AdResult(Report, frozen=True, kw_only=True):
    """One ad's account."""

    ad: Name
    bid: float
    shown: int
    clicks: int
    spend: float


class AuctionResult(Result, frozen=True, kw_only=True):
    """`best` is the ad with the highest bid times observed click rate. It is never "sure"."""

    revenue: float
    exploring: bool
    """whether any ad has free trials left"""
    ads: list[AdResult]

    def __str__(self) -> str:
        rows = [(a.ad, f"{a.bid:g}", a.shown, a.clicks, f"{a.spend:,.2f}") for a in self.ads]
        head = f"Revenue {self.revenue:,.2f}{', still in free trials' * self.exploring}."
        return "\n".join([head, *aligned([("ad", "bid", "shown", "clicks", "spend"), *rows])])


class _State(msgspec.Struct):
    bids: list[tuple[Name, float]]
    method: str
    reserve: float
    horizon: int
    exploration: int
    resampling: float
    window: float | None
    lowered: Floats
    accounts: Floats
    stream: Stream
    open: list[tuple[Placement, PendingSlot]]
    told: list[tuple[Placement, int]]
    bid_checksums: dict[str, int | None] | None = None
    """absent before format 3"""


class Auction(TimedEngine):
    """Sells one slot again and again, by the click, while it learns each ad's click rate.

    Args:
        bids: The most that each ad pays for a click.
        horizon: About how many slots will be sold.
        reserve: The least bid that can win a sale.
        method: "second-price", or "resampling", which needs no free trials but pays rebates.
        exploration: With "second-price", how many slots are free trials, split equally by ad.
        resampling: With "resampling", the chance that a bid is lowered.
        window: How long after its ask a click counts, where asks give their time as `at`.
    """

    _kind = "auction"
    _state_type = _State

    def __init__(
        self,
        bids: Mapping[Any, float],
        *,
        horizon: int = 100_000,
        reserve: float = 0.0,
        method: str = "second-price",
        exploration: int | None = None,
        resampling: float = 0.1,
        window: float | timedelta | None = None,
        seed: int | None = None,
    ) -> None:
        self.ads = values.names("the ads in bids", _mapping(bids))
        ADS.check(len(self.ads))
        self._index = {ad: at for at, ad in enumerate(self.ads)}
        self._bids, self._default_checksum = self._read_bids(bids)
        # By id, for asks with other bids than the default. None means that the bids are unknown.
        self._bid_checksums: dict[str, int | None] = {}
        horizon = values.whole("horizon", horizon, 2)
        if exploration is None:
            exploration = second_price.exploration(len(self.ads), horizon)
        self._exploration = values.whole("exploration", exploration)
        self._rules = rules = book.Rules(
            values.pick("method", method, METHODS),
            values.number("reserve", reserve, 0, _DEAREST),
            horizon,
            second_price.compute_trial_quota(self._exploration, len(self.ads)),
            values.number("resampling", resampling, 0.001, 0.9),
        )
        self._terms: book.Terms = rules[:]
        self._tracker = _SlotTracker(window, MOST_OPEN)
        self._initialize_rng(seed)
        self._lowered = lower(self._bids, rules.resampling * rules.resample, self._stream)
        self._accounts = np.zeros((book.ROWS, len(self.ads)))

    @property
    def window(self) -> float | None:
        """The seconds for which an ask awaits its click."""
        return self._tracker.window

    def _get_tracker(self) -> _SlotTracker:
        return self._tracker

    @acquires_lock
    def ask(
        self,
        bids: Mapping[Any, float] | None = None,
        *,
        id: str | int | None = None,
        at: Time | None = None,
    ) -> Placement:
        """The ad for a slot. With `bids`, only those ads take part in it, at those bids."""
        self._lock.acquire()
        try:
            tracker = self._tracker
            if bids is None:
                offers, checksum = self._bids, self._default_checksum
            else:
                offers, checksum = self._read_bids(bids)
            if id is None:
                id = new_id()
            elif earlier := tracker.recall(id := given_id(id)):
                if self._bid_checksums.get(id, self._default_checksum) not in (checksum, None):
                    raise make_reused_id_error(id, "bids")
                return earlier
            if bids is not None and self._rules.resample:
                raise InputError("under resampling, bids are fixed at the start")
            if at is not None and not (type(at) is float and math.isfinite(at)):
                at = values.moment("at", at)
            ad, chance, price, trial = book.place(
                self._accounts, self._terms, offers, self._lowered, self._stream
            )
            placement = Placement(id, self.ads[ad] if ad >= 0 else None, chance, price)
            # `tracker.add`, inlined for speed.
            if at is not None:
                tracker.advance(at)
            tracker.pending[id] = placement, PendingSlot(trial, at)
            if len(tracker.pending) > tracker.capacity:
                tracker.expire_oldest()
            if checksum != self._default_checksum:
                self._bid_checksums[id] = checksum
                if len(self._bid_checksums) > 2 * (len(tracker.pending) + len(tracker.completed)):
                    self._bid_checksums = self._get_remembered_checksums()
            elif id in self._bid_checksums:
                del self._bid_checksums[id]
            return placement
        finally:
            self._lock.release()

    def _get_remembered_checksums(self) -> dict[str, int | None]:
        recall = self._tracker.recall
        return {id: checksum for id, checksum in self._bid_checksums.items() if recall(id)}

    @acquires_lock
    def tell(
        self, choice: Choice | str | int, clicked: float, /, *, at: Time | None = None
    ) -> None:
        """Whether the ad was clicked. Silence is no click, so telling only clicks is enough."""
        if type(clicked) in _PLAIN_NUMBERS and clicked in (0, 1):
            click = int(clicked)
        else:
            click = values.whole("clicked", clicked, 0, 1)
        timestamp = None if at is None else values.moment("at", at)
        self._lock.acquire()
        try:
            tracker = self._tracker
            if entry := tracker.find(choice, click):
                placement, slot = entry
                if click:
                    if placement.action is None:
                        raise InputError(
                            f"ask {show(placement.id)} showed no ad, so none was clicked"
                        )
                    ad = self._index[placement.action]
                    book.charge(self._accounts, ad, placement.price, slot.is_trial)
                tracker.complete(placement.id, click)
            if timestamp is not None:
                tracker.advance(timestamp)
        finally:
            self._lock.release()

    def advance(self, at: Time) -> None:
        """Let time pass, so that asks whose window has closed count as no click."""
        self._tracker.advance(values.moment("at", at))

    def withdraw(self, choice: Choice | str | int) -> None:
        """Forget an open ask whose ad was never shown."""
        id = get_decision_id(choice)
        self._count(id, -1)
        del self._tracker.pending[id]

    def overrule(self, placement: Placement) -> None:
        """Make an open ask stand as it was logged."""
        if placement.action is not None and placement.action not in self._index:
            raise unknown("ad", placement.action, self.ads)
        self._count(placement.id, -1)
        _, slot = self._tracker.pending[placement.id]
        if placement.action is not None and not self._rules.resample:
            trial_count = self._accounts[book.TRIALS, self._index[placement.action]]
            slot.is_trial = bool(placement.price == 0 and trial_count < self._rules.trial_quota)
        self._tracker.pending[placement.id] = placement, slot
        self._count(placement.id, 1)

    def _count(self, id: str, times: int) -> None:
        placement, slot = self._tracker.get_pending(id)
        if placement.action is not None:
            book.count(self._accounts, self._index[placement.action], slot.is_trial, times)

    def result(self) -> AuctionResult:
        """Each ad's account, and the revenue."""
        shown, clicks, spend = self._accounts[[book.SHOWN, book.CLICKS, book.SPEND]]
        columns = zip(self.ads, self._bids.tolist(), shown, clicks, spend.tolist(), strict=True)
        fewest_trials = self._accounts[book.TRIALS].min()
        return AuctionResult(
            status="running",
            best=self.ads[int((self._bids * clicks / np.maximum(shown, 1)).argmax())],
            revenue=float(spend.sum()),
            exploring=not self._rules.resample and bool(fewest_trials < self._rules.trial_quota),
            ads=[
                AdResult(ad=ad, bid=bid, shown=int(times), clicks=int(hits), spend=paid)
                for ad, bid, times, hits, paid in columns
            ],
        )

    def _read_bids(self, bids: Mapping[Any, float]) -> tuple[Floats, int]:
        """Return a bid for each ad, and a checksum that does not depend on the order of `bids`."""
        offers, pairs = np.empty(len(self.ads)), []
        offers.fill(book.ABSENT)  # Faster than np.full for a few ads.
        for ad, raw_bid in _mapping(bids).items():
            if (index := self._index.get(ad)) is None:
                raise unknown("ad", ad, self.ads)
            if type(raw_bid) in _PLAIN_NUMBERS and 0 <= raw_bid <= _DEAREST:
                bid = float(raw_bid)
            else:
                bid = values.number(f"the bid of {ad!r}", raw_bid, 0, _DEAREST)
            offers[index] = bid
            pairs.append((index, bid))
        pairs.sort()
        return offers, zlib.crc32(msgspec.msgpack.encode(pairs))

    def _state(self) -> _State:
        rules = self._rules
        return _State(
            bids=list(zip(self.ads, self._bids.tolist(), strict=True)),
            method=next(name for name, each in METHODS.items() if each == rules.resample),
            reserve=rules.reserve,
            horizon=rules.horizon,
            exploration=self._exploration,
            resampling=rules.resampling,
            window=self.window,
            lowered=self._lowered,
            accounts=self._accounts,
            stream=self._stream,
            open=list(self._tracker.pending.values()),
            told=list(self._tracker.completed.values()),
            bid_checksums=self._get_remembered_checksums(),
        )

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        fields = ("method", "window", "reserve", "horizon", "exploration", "resampling")
        auction = cls(dict(state.bids), **{field: getattr(state, field) for field in fields})
        auction._lowered = stored("lowered", state.lowered, np.float64, auction._bids.shape, 0)
        auction._accounts = stored("accounts", state.accounts, np.float64, auction._accounts.shape)
        auction._stream = stored("stream", state.stream, np.uint64, (4,))
        if not {each.action for each, _ in state.open} <= {None, *auction.ads}:
            raise InputError("its open asks are damaged")
        tracker = auction._tracker
        tracker.restore_entries(state.open, state.told)
        if state.bid_checksums is None:
            auction._bid_checksums = dict.fromkeys([*tracker.pending, *tracker.completed])
        else:
            auction._bid_checksums = state.bid_checksums
        return auction


def _mapping(bids: Any) -> Mapping[Any, float]:
    if not isinstance(bids, Mapping):
        raise InputError(f"bids must map each ad to its bid, not {show(bids)}")
    return bids
