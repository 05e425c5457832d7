"""Simulated readers of a front page, and the clicks it earns beside a random page."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Report
from nextbest.core.display import aligned
from nextbest.core.kernels import Floats
from nextbest.news import FrontPage, Headline
from nextbest.news.articles import digest
from nextbest.simulation.news_wire import Wire

_REGIONS = ("north", "south", "east", "west", "abroad")
_DEVICES = ("phone", "desktop", "tablet")
_BASE = -3.3  # The logit of a click on a middling article at the top: 3.6%.
_STORY, _SOURCE, _REGION, _AGE = 0.6, 0.3, 0.7, 0.4  # The spread of each effect, in logits.
_AD_RATE = 0.01
_BETWEEN_ARTICLES = 50  # The visits that pass before another article comes.


class Readers:
    """Each story and source has its appeal, and taste in sections goes by region and age.

    The device means nothing. Position k, from 1, is noticed with chance 1 / sqrt(k).
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._random = seed, np.random.default_rng([seed, 0])
        self._effects: dict[tuple[object, ...], float] = {}

    def next(self) -> dict[str, Any]:
        """A visitor's context."""
        region, device, age = self._random.integers([len(_REGIONS), len(_DEVICES), 62]).tolist()
        return {"region": _REGIONS[region], "device": _DEVICES[device], "age": 18 + age}

    def luck(self, size: int) -> Floats:
        """Uniform numbers that decide a visitor's clicks, on whichever page they are shown."""
        return self._random.random(size)

    def _effect(self, *key: object) -> float:
        if key not in self._effects:
            entropy = self._seed, int.from_bytes(digest(repr(key), 8))
            self._effects[key] = np.random.default_rng(entropy).normal()
        return self._effects[key]

    def rate(self, reader: dict[str, Any], about: tuple[object, ...], position: int) -> float:
        """The chance of a click on an article, given as (story, section, source)."""
        story, section, source = about
        logit = (
            _BASE
            + _STORY * self._effect("story", story)
            + _SOURCE * self._effect("source", source)
            + _REGION * self._effect(reader["region"], section)
            + _AGE * self._effect("age", section) * (reader["age"] - 48.5) / 18
        )
        return 1 / (1 + math.exp(-logit)) / math.sqrt(position + 1)


class Trial(Report, frozen=True, kw_only=True):
    """Clicks of the same simulated readers on two pages that keep the same rules."""

    visits: int
    clicks: int
    random_clicks: int
    ratio: float | None
    """over all the visits, learning included"""
    late_ratio: float | None
    """over the second half"""

    def __str__(self) -> str:
        rows = [
            (name, f"{clicks:,}", f"{clicks / self.visits:.3f}")
            for name, clicks in (
                ("learning page", self.clicks),
                ("random page", self.random_clicks),
            )
        ]
        lines = [f"{self.visits:,} simulated readers.", *aligned([("", "clicks", "a page"), *rows])]
        if self.ratio and self.late_ratio:
            late = f"{self.late_ratio:.2f}x in the second half"
            lines.append(f"That is {self.ratio:.2f}x the clicks of a random page, and {late}.")
        return "\n".join(lines)


def simulate(
    front: FrontPage | None = None,
    *,
    visits: int = 20_000,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Trial:
    """Show simulated readers a copy of `front`, and another copy that draws at random.

    A page with no articles gets simulated ones, which keep coming, a third with their section.
    """
    visits, seed = values.whole("visits", visits, 2, 10**9), values.whole("seed", seed)
    data = (front or FrontPage(lifetime=6 * 3_600, seed=seed)).to_bytes()
    pages = [FrontPage.from_bytes(data) for _ in range(2)]
    pages[1].configure(floor=1)
    readers, size = Readers(seed), pages[0].settings["size"]
    wire = None if pages[0].result().articles else Wire(seed)
    clicks = np.zeros((2, 2), np.int64)

    def about(headline: Headline) -> tuple[object, ...]:
        story, section = wire.truth(headline.id) if wire else (headline.story, headline.section)
        return story, section, headline.source

    for page in pages:
        page.reseed(seed)
    for visit in range(visits):
        if wire and visit % _BETWEEN_ARTICLES == 0:
            articles = [wire.next() for _ in range(1 if visit else 200)]
            for page in pages:
                page.add(articles)
        reader, (ad_luck, *luck) = readers.next(), readers.luck(size + 1).tolist()
        for which, page in enumerate(pages):
            shown = page.ask(reader)
            clicked = [
                each.id
                for position, each in enumerate(shown.articles)
                if luck[position] < readers.rate(reader, about(each), position)
            ]
            page.tell(shown, {"articles": clicked, "ad": bool(shown.ad) and ad_luck < _AD_RATE})
            clicks[which, 2 * visit // visits] += len(clicked)
        if progress and visit % 100 == 0:
            progress(visit, visits)
    (ours, theirs), (late, random_late) = clicks.sum(axis=1).tolist(), clicks[:, 1].tolist()
    return Trial(
        visits=visits,
        clicks=ours,
        random_clicks=theirs,
        ratio=ours / theirs if theirs else None,
        late_ratio=late / random_late if random_late else None,
    )
