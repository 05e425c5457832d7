"""The live articles, grouped into stories as they arrive.

Stories fade by the time of the newest article, so a page does not empty when its feeds go quiet.
"""

import heapq
import math
from collections import OrderedDict
from datetime import timedelta

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.decision_tracker import given_id
from nextbest.core.errors import InputError, UnknownIdError, show
from nextbest.core.kernels import Codes, Floats, Ints
from nextbest.core.saving import stored
from nextbest.news import limits
from nextbest.news.articles import Article, digest
from nextbest.news.centroids import DenseCentroids, WordCentroids, lengthened
from nextbest.news.words import COLUMNS

_HALF_LIVES = 7  # An article's weight halves this many times in its lifetime.
_MOST_NUMBERS = 2**28  # In all centroids of embeddings together.


class Story(msgspec.Struct, gc=False):
    """Articles about one thing."""

    number: int
    slot: int
    heat: float
    """log2 of the sum of its articles' weights, which rise with their time"""
    articles: dict[str, Article]


class SavedStories(msgspec.Struct):
    """What `Stories` saves."""

    clock: float | None
    started: int
    dimensions: int | None
    articles: list[Article]
    lengths: Ints
    features: Codes
    heats: list[tuple[int, float]]
    centroids: dict[str, Floats]
    seen: Ints


def _marks(article: Article) -> tuple[int, int]:
    return int.from_bytes(digest(article.id, 7)), int.from_bytes(digest(article.title, 4))


class Stories:
    """One pass of cosine similarity to centroids, with no preset count."""

    def __init__(
        self, lifetime: float | timedelta, capacity: int, similarity: float | None
    ) -> None:
        self.lifetime = values.number("lifetime", values.duration("lifetime", lifetime), 1, 1e12)
        self.capacity = values.whole("capacity", capacity, 1)
        limits.CAPACITY.check(self.capacity, "capacity")
        self.similarity = similarity
        if similarity is not None:
            self.similarity = values.number("similarity", similarity, 0, 1, open=True)
        self.articles: dict[str, Article] = {}
        self.stories: dict[int, Story] = {}
        self.clock: float | None = None
        self.dimensions: int | None = None  # 0 for words, and None before the first article.
        self._centroids: WordCentroids | DenseCentroids = WordCentroids()
        self._started = self._arrived = 0
        self._sizes, self._numbers = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._free: list[int] = []
        self._queue: list[tuple[float, int, str]] = []
        self._seen: OrderedDict[int, int] = OrderedDict()

    def find(self, id: object) -> Article:
        """A live article."""
        article = self.articles.get(given_id(id))
        if article is None:
            raise UnknownIdError(f"no article has the id {show(id)}: it was never added, or faded")
        return article

    def is_new(self, article: Article) -> bool:
        """Whether an article's id was never seen. It is an error if another title had it."""
        key, title = _marks(article)
        if self._seen.get(key, title) != title:
            raise InputError("an article with another title already has this id")
        return key not in self._seen and article.id not in self.articles

    def admit(self, dimensions: int) -> None:
        """Refuse an article that cannot be compared with the others. The first sets the kind."""
        if self.dimensions is None:
            if dimensions * self.capacity > _MOST_NUMBERS:
                most = _MOST_NUMBERS // dimensions
                raise InputError(f"embeddings this long need a capacity of at most {most:,}")
            self.dimensions = dimensions
            if dimensions:
                self._centroids = DenseCentroids(dimensions)
        if dimensions != self.dimensions:
            mine, theirs = (
                f"an embedding of {each:,} numbers" if each else "no embedding"
                for each in (dimensions, self.dimensions)
            )
            raise InputError(f"it has {mine}, but the first article had {theirs}")

    def add(self, article: Article, point: np.ndarray) -> None:
        """Put an article in its story, and drop those that are then too old or too many."""
        key, title = _marks(article)
        self._seen[key] = title
        if len(self._seen) > limits.REMEMBERED_ARTICLES:
            self._seen.popitem(last=False)
        if article.time is None:
            article.time = self.clock
        elif self.clock is None:
            self._start_clock(article.time)
        elif article.time > self.clock:
            self.clock = article.time
            while self._queue and self._queue[0][0] < self.clock - self.lifetime:
                self._drop_oldest()
        elif article.time < self.clock - self.lifetime:
            return
        if not self._free:
            self._grow(max(64, len(self._sizes) * 3 // 2))
        least = self.similarity or self._centroids.similarity
        slot = self._centroids.join(point, self._sizes, self._numbers, least, self._free[-1])
        heat = self._weight(article.time or 0.0)
        if slot == self._free[-1]:
            self._started += 1
            story = self._open(self._started, heat)
        else:
            story = self.stories[self._numbers.item(slot)]
            story.heat = max(heat, story.heat) + math.log2(1 + 2 ** -abs(heat - story.heat))
        article.story = story.number
        self._keep(article)
        if len(self.articles) > self.capacity:
            self._drop_oldest()

    def _weight(self, time: float) -> float:
        return time * _HALF_LIVES / self.lifetime

    def _start_clock(self, time: float) -> None:
        """The articles so far had no time, and take the first that is known."""
        self.clock = time
        for article in self.articles.values():
            article.time = time
        for story in self.stories.values():
            story.heat += self._weight(time)
        self._queue = sorted((time, arrived, id) for _, arrived, id in self._queue)

    def _grow(self, slots: int) -> None:
        self._free = list(range(slots - 1, len(self._sizes) - 1, -1))
        self._sizes, self._numbers = (lengthened(a, slots) for a in (self._sizes, self._numbers))
        self._centroids.grow(slots)

    def _open(self, number: int, heat: float) -> Story:
        story = self.stories[number] = Story(number, self._free.pop(), heat, {})
        self._numbers[story.slot] = number
        return story

    def _keep(self, article: Article) -> None:
        story = self.stories[article.story]
        story.articles[article.id] = self.articles[article.id] = article
        self._sizes[story.slot] += 1
        self._arrived += 1
        heapq.heappush(self._queue, (article.time or 0.0, self._arrived, article.id))

    def _drop_oldest(self) -> None:
        self._drop(heapq.heappop(self._queue)[2])

    def _drop(self, id: str) -> None:
        story = self.stories[self.articles.pop(id).story]
        del story.articles[id]
        self._sizes[story.slot] -= 1
        if not story.articles:
            del self.stories[story.number]
            self._centroids.clear(story.slot)
            self._free.append(story.slot)

    def remove(self, id: str) -> None:
        """Drop a live article before its time."""
        self._queue = sorted(entry for entry in self._queue if entry[2] != id)
        self._drop(id)

    def ranked(self) -> list[Story]:
        """The stories, those with the most and the newest articles first."""
        return sorted(self.stories.values(), key=lambda story: (-story.heat, -story.number))

    def state(self) -> SavedStories:
        """Everything needed to resume."""
        articles = list(self.articles.values())
        features = [article.features for article in articles]
        return SavedStories(
            self.clock,
            self._started,
            self.dimensions,
            [msgspec.structs.replace(article, features=None) for article in articles],
            np.array(list(map(len, features)), np.int64),
            np.concatenate([np.zeros(0, np.int32), *features]),
            [(story.number, story.heat) for story in self.stories.values()],
            self._centroids.state([story.slot for story in self.stories.values()]),
            np.array([list(self._seen), list(self._seen.values())], np.int64),
        )

    def resume(self, saved: SavedStories) -> None:
        """Take up a `state`."""
        self.clock, self._started = saved.clock, saved.started
        if saved.dimensions is not None:
            self.admit(values.whole("dimensions", saved.dimensions, 0, limits.DIMENSIONS.most))
        if saved.heats:
            self._grow(len(saved.heats))
        self._centroids.resume(saved.centroids, len(saved.heats))
        for number, heat in saved.heats:
            self._open(values.whole("story", number, 1, saved.started), heat)
        lengths = stored("lengths", saved.lengths, np.int64, (len(saved.articles),), 0, 2**20)
        stored("features", saved.features, np.int32, (int(lengths.sum()),), 0, COLUMNS - 1)
        ends = np.cumsum(lengths).tolist()
        for article, length, end in zip(saved.articles, lengths.tolist(), ends, strict=True):
            article.features = saved.features[end - length : end]
            self._keep(article)
        if not self._sizes.all() or len(self.articles) < len(saved.articles):
            raise InputError("its stories are damaged")
        self._seen.update(
            zip(*stored("seen", saved.seen, np.int64, (2, None)).tolist(), strict=True)
        )
