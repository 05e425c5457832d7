"""What may stand on a page, and the shortlist of articles that a page is drawn from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nextbest.bandits.slates import capped
from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Ints
from nextbest.news import limits, words
from nextbest.news.articles import Article, host
from nextbest.news.stories import Story

OTHERS = "*"  # In `trust`, every source that is not named.


class Shortlist(NamedTuple):
    """One article from each of some stories, and the lanes that share them out.

    A page takes at most one article from a lane, and a source has only as many lanes as it may
    have articles on a page.
    """

    articles: list[Article]
    size: int
    sources: Ints
    """each article's source, numbered from 0"""
    lanes: Ints
    """how many lanes each source has"""
    room: Floats
    """the highest chance that each lane may have of being on the page"""


class Rules:
    """The settings that an editor may change at any time."""

    def __init__(
        self, size: int, per_source: int | None, blocked: Any, trust: Any, candidates: int
    ) -> None:
        self.size = values.whole("size", size, 1)
        limits.PAGE_SIZE.check(self.size, "size")
        self.candidates = values.whole("candidates", candidates, self.size)
        limits.CANDIDATES.check(self.candidates, "candidates")
        self.per_source = None if per_source is None else values.whole("per_source", per_source, 1)
        blocked, trust = () if blocked is None else blocked, {} if trust is None else trust
        self.blocked = [str(each) for each in values.names("blocked", blocked, 0)]
        if not isinstance(trust, Mapping):
            raise InputError(f"trust must map sources to numbers from 0 to 1, not {show(trust)}")
        self.trust = {
            str(values.name("a source in trust", source)): values.number(
                f"the trust of {show(source)}", level, 0, 1
            )
            for source, level in trust.items()
        }
        limits.RULES.check(max(len(self.blocked), len(self.trust)), "blocked and trust")
        self._levels = {_key(source): level for source, level in self.trust.items()}
        self._names = set(map(_key, self.blocked))
        self._phrases: dict[int, set[tuple[str, ...]]] = {}
        for entry in self.blocked:
            if not (phrase := tuple(words.split(entry))):
                raise InputError(f"blocked holds {show(entry)}, which has no word in it")
            limits.PHRASE.check(len(phrase), "blocked")
            self._phrases.setdefault(len(phrase), set()).add(phrase)
        self._judged: dict[str, tuple[Article, float, str]] = {}

    def settings(self) -> dict[str, Any]:
        """The arguments that make these rules again."""
        fields = ("size", "per_source", "blocked", "trust", "candidates")
        return {field: getattr(self, field) for field in fields}

    def _level(self, article: Article) -> float:
        site = (host(article.url) or "").rstrip(".").split(".")
        names = [_key(article.source or ""), *(".".join(site[at:]) for at in range(len(site)))]
        if not self._names.isdisjoint(names):
            return 0.0
        for text in map(words.split, (article.title, article.text) if self._phrases else ()):
            for length, phrases in self._phrases.items():
                if not phrases.isdisjoint(zip(*(text[at:] for at in range(length)), strict=False)):
                    return 0.0
        return next((self._levels[name] for name in (*names, OTHERS) if name in self._levels), 1.0)

    def judge(self, article: Article) -> tuple[Article, float, str]:
        """An article, its trust or 0 if it is blocked, and a key that its source alone has."""
        found = self._judged.get(article.id)
        if found is None or found[0] is not article:
            if len(self._judged) > limits.CAPACITY.most:
                self._judged.clear()
            source = _key(article.source) if article.source else f" {article.id}"
            found = self._judged[article.id] = article, self._level(article), source
        return found

    def shortlist(self, stories: Iterable[Story], fits: Callable[[Article], bool]) -> Shortlist:
        """The first stories that have an article which `fits` and may be shown.

        Each story is told by one source. Sources get stories in proportion to their trust.
        """
        most = self.per_source or -(-self.size // 3)
        picked: list[tuple[Article, float, str]] = []
        used: Counter[str] = Counter()
        lanes = 0
        for story in stories:
            full = len(picked) >= self.candidates
            if full and lanes >= self.size:
                break
            options = [
                each
                for each in map(self.judge, reversed(story.articles.values()))
                if each[1] and not (full and used[each[2]] >= most) and fits(each[0])
            ]
            if options:
                picked.append(max(options, key=lambda e: (e[1] / (1 + used[e[2]]), e[0].time or 0)))
                lanes += used[picked[-1][2]] < most
                used[picked[-1][2]] += 1
        counts = np.array(list(used.values()), np.int64)
        while not self.per_source and np.minimum(counts, most).sum() < min(self.size, len(picked)):
            most += 1
        places = {source: at for at, source in enumerate(used)}
        sources = np.array([places[source] for *_, source in picked], np.int64)
        levels, each_has = np.ones(len(used)), np.minimum(counts, most)
        np.minimum.at(levels, sources, [max(level, 1e-6) for _, level, _ in picked])
        room, size = np.repeat(levels, each_has), min(self.size, int(each_has.sum()))
        if room.sum() < size:
            room = capped(room, np.ones(len(room)), float(size))
        return Shortlist([article for article, *_ in picked], size, sources, each_has, room)


def _key(source: str) -> str:
    folded = values.caseless(source)
    return (host(folded) if "://" in folded else None) or folded.removeprefix("www.")
