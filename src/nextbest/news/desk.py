"""The half of a front page that takes articles and labels."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from nextbest.core import values
from nextbest.core.errors import InputError, show
from nextbest.news import limits, words
from nextbest.news.articles import Article, Incoming, checked, place
from nextbest.news.results import Accuracy, Added, Drop, Problem, SectionReport, Wanted
from nextbest.news.sections import Sections
from nextbest.news.stories import Stories

_BATCH = 2_048
_CHECK_EVERY = 4  # One in this many wanted labels is drawn at random.


class Desk:
    """Stories and sections together."""

    def __init__(self, stories: Stories, sections: Sections) -> None:
        self.stories, self.sections = stories, sections
        self._guesses: dict[str, tuple[str | None, float]] = {}

    def add(self, given: Any, at: float | None) -> Added:
        """Take articles, the oldest first. Each bad one is skipped by name."""
        if hasattr(given, "columns"):
            raise InputError("articles must be a list of mappings: read a frame with read_articles")
        if isinstance(given, (str, bytes, Mapping)) or not isinstance(given, Iterable):
            raise InputError(f"articles must be a list of mappings, not {show(given)}")
        rows = list(islice(given, limits.ARTICLES.most + 1))
        limits.ARTICLES.check(len(rows))
        fresh, skipped = _screened(rows, at)
        times = [each.article.time for each in fresh.values() if each.article.time is not None]
        newest = max(times, default=at)
        for each in fresh.values():
            each.article.time = newest if each.article.time is None else each.article.time
        order = sorted(fresh, key=lambda number: fresh[number].article.time or 0.0)
        live, stories = len(self.stories.articles), max(self.stories.stories, default=0)
        added, known = [], 0
        self._guesses.clear()
        for start in range(0, len(order), _BATCH):
            numbers = order[start : start + _BATCH]
            texts = [(fresh[each].article.title, fresh[each].article.text) for each in numbers]
            for number, (point, columns) in zip(numbers, words.features(texts), strict=True):
                fresh[number].article.features = columns
                try:
                    is_new = self._take(fresh[number], point)
                except InputError as error:
                    skipped[number] = Problem(name=place(rows[number], number), reason=str(error))
                else:
                    added += [number] * is_new
                    known += not is_new
        added.sort()
        return Added(
            added=[fresh[number].article.id for number in added],
            known=known,
            new_stories=sum(number > stories for number in self.stories.stories),
            faded=live + len(added) - len(self.stories.articles),
            skipped=[skipped[number] for number in sorted(skipped)],
            notes=[
                Problem(name=place(rows[number], number), reason=note)
                for number in added
                for note in fresh[number].notes
            ],
        )

    def _take(self, incoming: Incoming, point: np.ndarray) -> bool:
        article, embedding = incoming.article, incoming.embedding
        if not self.stories.is_new(article):
            return False
        self.stories.admit(0 if embedding is None else len(embedding))
        if article.section is not None:
            try:
                article.section = self.sections.named(article.section)
            except InputError as error:
                article.section = None
                incoming.notes.append(str(error))
            else:
                self.sections.learn(article.features, article.section, check=True)
        self.stories.add(article, point if embedding is None else embedding)
        return True

    def label(self, id: object, section: object, check: bool) -> None:
        """Give a live article its section, or another one."""
        article, name = self.stories.find(id), self.sections.named(section)
        check = values.flag("check", check)
        if name != article.section:
            if article.section is not None:
                self.sections.unlearn(article.features, article.section)
            self.sections.learn(article.features, name, check and article.section is None)
            article.section = name
            self._guesses.clear()

    def _guess(self, article: Article) -> tuple[str | None, float]:
        if article.id not in self._guesses:
            self._guesses[article.id] = self.sections.predict(article.features)
        return self._guesses[article.id]

    def section(self, article: Article) -> str | None:
        """An article's label, or else what the classifier now predicts."""
        return article.section or self._guess(article)[0]

    def wanted(self, count: int) -> list[Wanted]:
        """The closest calls, from different stories first, with some articles drawn at random."""
        blank = [each for each in self.stories.articles.values() if each.section is None]
        count, done = min(values.whole("n", count), len(blank)), self.sections.labels
        shuffled = [blank[at] for at in np.random.default_rng(done).permutation(len(blank))]
        is_check = [(done + at + 1) % _CHECK_EVERY == 0 for at in range(count)]
        drawn, rest = shuffled[: sum(is_check)], shuffled[sum(is_check) :]
        turns: Counter[int] = Counter()
        ranked = []
        for article in sorted(rest, key=lambda each: self._guess(each)[1]):
            ranked.append((turns[article.story], article))
            turns[article.story] += 1
        hard = (article for _, article in sorted(ranked, key=lambda pair: pair[0]))
        picks = [(drawn.pop() if check else next(hard), check) for check in is_check]
        return [
            Wanted(id=a.id, title=a.title, text=a.text, guess=self.section(a), check=check)
            for a, check in picks
        ]

    def report(self) -> list[SectionReport]:
        """How many live articles each section has."""
        articles = self.stories.articles.values()
        placed = Counter(map(self.section, articles))
        labelled = Counter(article.section for article in articles)
        return [
            SectionReport(name=name, articles=placed[name], labelled=labelled[name])
            for name in self.sections.names
        ]

    def accuracy(self) -> Accuracy:
        """The classifier's latest record."""
        watch, interval, drop = self.sections.watch, None, None
        right, count = watch.accuracy()
        if count:
            z = 1.959964
            reach = z * math.sqrt(right * (count - right) / count + z * z / 4)
            low, high = ((right + z * z / 2 + side) / (count + z * z) for side in (-reach, reach))
            interval = max(low, 0.0), min(high, 1.0)
        if watch.drop:
            when, before, after = watch.drop
            drop = Drop(checks_ago=watch.checks - when, before=before, after=after)
        return Accuracy(
            checks=count,
            value=right / count if count else None,
            interval=interval,
            drops=watch.alarms,
            last_drop=drop,
        )


def _screened(rows: list[Any], at: float | None) -> tuple[dict[int, Incoming], dict[int, Problem]]:
    """The sound articles and the problems of the others, each by its place in the list."""
    fresh, skipped = {}, {}
    for number, row in enumerate(rows):
        try:
            fresh[number] = checked(row, at)
        except InputError as error:
            skipped[number] = Problem(name=place(row, number), reason=str(error))
    return fresh, skipped
