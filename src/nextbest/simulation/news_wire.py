"""A simulated news wire: articles of made-up words, whose true stories and sections are known."""

from typing import Any

import numpy as np

SECTIONS = ("world", "business", "sport", "science", "culture", "health")
_SOURCES = 8
_RUNNING = 30  # The stories that are being written about at any time.
_ARTICLES_A_STORY = 4


class Wire:
    """An article a minute. A title has words of its story, of its section, and of no meaning."""

    def __init__(self, seed: int, labelled: float = 1 / 3) -> None:
        self._random, self._labelled, self._count = np.random.default_rng([seed, 1]), labelled, 0
        self._sections: list[int] = []

    def next(self) -> dict[str, Any]:
        """The next article."""
        random, self._count = self._random, self._count + 1
        story = self._count // _ARTICLES_A_STORY + int(random.integers(_RUNNING))
        while len(self._sections) <= story:
            self._sections.append(int(random.integers(len(SECTIONS))))
        section = self._sections[story]
        words = [
            *(f"{letter}{story:x}" for letter in random.permutation(list("abcdef"))[:4]),
            *(f"t{section}x{word}" for word in random.integers(40, size=2)),
            *(f"w{word}" for word in random.integers(500, size=2)),
        ]
        return {
            "id": f"{story}-{self._count}",
            "title": " ".join(words),
            "source": f"source {random.integers(_SOURCES)}",
            "section": SECTIONS[section] if random.random() < self._labelled else None,
            "published": 60.0 * self._count,
        }

    def truth(self, id: str) -> tuple[int, str]:
        """The story and the section of one of this wire's articles."""
        story = int(id.partition("-")[0])
        return story, SECTIONS[self._sections[story]]
