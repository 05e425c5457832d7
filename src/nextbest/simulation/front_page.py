"""A simulated front page: readers with tastes, and articles that come and go."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_TOPICS = ("world", "business", "sport", "science", "culture", "health", "travel", "politics")
_REGIONS = ("north", "south", "east", "west", "abroad")
_DEVICES = ("phone", "desktop", "tablet")


class Visit(NamedTuple):
    """One request, and each candidate's true click rate."""

    context: dict[str, Any]
    actions: dict[str, dict[str, Any]]
    rates: dict[str, float]


def visits(
    count: int, *, articles: int = 21, lifetime: int = 20_000, seed: int = 0
) -> Iterator[Visit]:
    """Visits with click rates from 1% to 5%. An article stays for about `lifetime` visits.

    A rate depends on the article's own appeal, on how its topic suits the reader's region and age,
    and on how its length suits their device. The hour means nothing.
    """
    random = np.random.default_rng(seed)
    by_region = random.normal(size=(len(_REGIONS), len(_TOPICS)))
    by_age, by_device = random.normal(size=len(_TOPICS)), random.normal(size=len(_DEVICES)) / 2
    topics, lengths, appeal = np.zeros(articles, np.int64), np.zeros(articles), np.zeros(articles)
    live: list[tuple[str, dict[str, Any]]] = [("", {})] * articles
    published, gap = 0, max(lifetime // articles, 1)
    for visit in range(count):
        while published < articles + visit // gap:
            place, published = published % articles, published + 1
            topics[place] = random.integers(len(_TOPICS))
            lengths[place], appeal[place] = random.normal(size=2)
            features = {"topic": _TOPICS[topics[place]], "words": int(700 * 1.5 ** lengths[place])}
            live[place] = (f"article-{published}", features)
        region, device, age, hour = random.integers([5, 3, 62, 24]).tolist()
        liking = by_region[region, topics] + by_age[topics] * (age - 31) / 25
        rates = 0.01 + 0.04 / (1 + np.exp(1 - appeal - liking - by_device[device] * lengths))
        context = {
            "region": _REGIONS[region],
            "device": _DEVICES[device],
            "age": 18 + age,
            "hour": hour,
        }
        actions = dict(live)
        yield Visit(context, actions, dict(zip(actions, rates.tolist(), strict=True)))
