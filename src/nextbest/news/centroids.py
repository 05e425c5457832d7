"""The centroids of stories, and the search for the one nearest to an article.

A centroid lives in a slot. Ties go to the story with the lowest number, so that no result depends
on which slot that is.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints, Singles, kernel, vector_kernel
from nextbest.core.saving import stored
from nextbest.news.words import COLUMNS

WIDTH = 128  # A centroid keeps its heaviest words, this many.
DAMPING = 0.7  # The power of a centroid's weights, so that one word cannot stand for a story.
PULL = 0.4  # A story of n articles counts as 1 + PULL ln n times as near.
SHORT = 8  # An article with more words than this says more for itself, and is pulled less.
PRIOR = 100.0  # Made-up articles, so that the first words are not all thought common.
_COMMON = 1_000  # A word in more stories than this is not looked up.
_HALVING = 50_000  # Word counts halve after this many articles.
_NEXT, _BEFORE = _FIRST, _LENGTH = 0, 1


class Index(NamedTuple):
    """For each word, a linked list of the cells that hold it. Cell numbers start at 1."""

    lists: Codes
    links: Codes
    words: Codes
    sums: Singles
    units: Singles
    """`sums`, damped and scaled to length 1"""
    lengths: Ints
    scores: Floats
    """all 0 between calls"""


@kernel
def _link(index: Index, slot: int, at: int, word: int) -> None:
    cell, first = slot * WIDTH + at + 1, index.lists[word, _FIRST]
    index.words[slot, at] = word
    index.links[cell, _NEXT], index.links[cell, _BEFORE] = first, 0
    index.links[first, _BEFORE] = index.lists[word, _FIRST] = cell
    index.lists[word, _LENGTH] += 1


@kernel
def _unlink(index: Index, slot: int, at: int) -> None:
    cell, word = slot * WIDTH + at + 1, index.words[slot, at]
    after, before = index.links[cell, _NEXT], index.links[cell, _BEFORE]
    if before:
        index.links[before, _NEXT] = after
    else:
        index.lists[word, _FIRST] = after
    index.links[after, _BEFORE] = before
    index.lists[word, _LENGTH] -= 1


@kernel
def _scale(index: Index, slot: int) -> None:
    length, squares = index.lengths[slot], 1e-30
    for at in range(length):
        index.units[slot, at] = index.sums[slot, at] ** np.float32(DAMPING)
        squares += index.units[slot, at] ** 2
    for at in range(length):
        index.units[slot, at] /= math.sqrt(squares)


@kernel
def _weigh(counts: Singles, total: float, columns: Codes) -> tuple[Codes, Floats]:
    """Count an article's words, and give them TF-IDF weights of length 1."""
    words, weights, size = np.empty_like(columns), np.zeros(len(columns)), 0
    for column in columns:
        if not size or words[size - 1] != column:
            words[size] = column
            size += 1
        weights[size - 1] += 1.0
    squares = 1e-30
    for at in range(size):
        counts[words[at]] += 1.0
        weights[at] *= math.log((total + PRIOR) / (counts[words[at]] + 0.5))
        squares += weights[at] ** 2
    return words[:size], weights[:size] / math.sqrt(squares)


@kernel
def _nearest(
    index: Index, words: Codes, weights: Floats, sizes: Ints, numbers: Ints, least: float
) -> int:
    scores, met, count = index.scores, np.empty(len(words) * _COMMON, np.int64), 0
    for at in range(len(words)):
        cell = index.lists[words[at], _FIRST] if index.lists[words[at], _LENGTH] <= _COMMON else 0
        while cell:
            slot, place = divmod(cell - 1, WIDTH)
            if scores[slot] == 0.0:
                met[count] = slot
                count += 1
            scores[slot] += weights[at] * index.units[slot, place]
            cell = index.links[cell, _NEXT]
    best, pull = -1, PULL * min(1.0, SHORT / max(len(words), 1))
    for slot in met[:count]:
        score, scores[slot] = scores[slot] * (1.0 + pull * math.log(sizes[slot])), 0.0
        if score > least or (score == least and (best < 0 or numbers[slot] < numbers[best])):
            best, least = slot, score
    return best


@kernel
def _join(
    index: Index,
    counts: Singles,
    total: float,
    columns: Codes,
    sizes: Ints,
    numbers: Ints,
    least: float,
    free: int,
) -> int:
    words, weights = _weigh(counts, total, columns)
    slot = _nearest(index, words, weights, sizes, numbers, least)
    slot = free if slot < 0 else slot
    for each in range(len(words)):
        length, at = index.lengths[slot], 0
        while at < length and index.words[slot, at] != words[each]:
            at += 1
        if at == length:
            if length == WIDTH:
                at = int(index.sums[slot].argmin())
                _unlink(index, slot, at)
            else:
                index.lengths[slot] += 1
            _link(index, slot, at, words[each])
            index.sums[slot, at] = 0.0
        index.sums[slot, at] += weights[each]
    _scale(index, slot)
    return slot


@kernel
def _clear(index: Index, slot: int) -> None:
    for at in range(index.lengths[slot]):
        _unlink(index, slot, at)
    index.lengths[slot] = 0


@kernel
def _fill(index: Index, lengths: Ints, words: Codes, sums: Singles) -> None:
    taken = 0
    for slot in range(len(lengths)):
        index.lengths[slot] = lengths[slot]
        for at in range(lengths[slot]):
            _link(index, slot, at, words[taken])
            index.sums[slot, at] = sums[taken]
            taken += 1
        _scale(index, slot)


def lengthened(array: np.ndarray, rows: int) -> np.ndarray:
    """A copy with rows of zeros added, up to `rows`."""
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class WordCentroids:
    """Sparse TF-IDF centroids behind an inverted index."""

    similarity = 0.19

    def __init__(self) -> None:
        self._counts, self._added, self._total = np.zeros(COLUMNS, np.float32), 0, 0.0
        self._index = Index(
            np.zeros((COLUMNS, 2), np.int32),
            np.zeros((1, 2), np.int32),
            np.zeros((0, WIDTH), np.int32),
            np.zeros((0, WIDTH), np.float32),
            np.zeros((0, WIDTH), np.float32),
            np.zeros(0, np.int64),
            np.zeros(0),
        )

    def grow(self, slots: int) -> None:
        """Make room for this many centroids."""
        rows: list[Any]
        lists, links, *rows = self._index
        links = lengthened(links, slots * WIDTH + 1)
        self._index = Index(lists, links, *(lengthened(each, slots) for each in rows))

    def join(self, point: np.ndarray, sizes: Ints, numbers: Ints, least: float, free: int) -> int:
        """Add an article to the nearest centroid or, if none is near enough, to the `free` slot."""
        self._added += 1
        if self._added % _HALVING == 0:
            self._counts *= np.where(self._counts < 0.2, 0, 0.5)
            self._total /= 2
        self._total += 1
        return _join(self._index, self._counts, self._total, point, sizes, numbers, least, free)

    def clear(self, slot: int) -> None:
        """Empty a slot."""
        _clear(self._index, slot)

    def state(self, slots: list[int]) -> dict[str, np.ndarray]:
        """The centroids in these slots."""
        index, counted = self._index, np.flatnonzero(self._counts > 0)
        used = np.arange(WIDTH) < index.lengths[slots, None]
        return {
            "totals": np.array([self._added, self._total]),
            "counted": counted,
            "counts": self._counts[counted],
            "lengths": index.lengths[slots],
            "words": index.words[slots][used],
            "sums": index.sums[slots][used],
        }

    def resume(self, arrays: dict[str, np.ndarray], count: int) -> None:
        """Put `count` saved centroids in the first slots."""
        added, self._total = stored("totals", arrays["totals"], np.float64, (2,), 0, 2**53).tolist()
        counted = stored("counted", arrays["counted"], np.int64, (None,), 0, COLUMNS - 1)
        self._added = int(added)
        self._counts[counted] = stored(
            "counts", arrays["counts"], np.float32, counted.shape, 0, 1e9
        )
        lengths = stored("lengths", arrays["lengths"], np.int64, (count,), 0, WIDTH)
        shape = (int(lengths.sum()),)
        words = stored("words", arrays["words"], np.int32, shape, 0, COLUMNS - 1)
        _fill(self._index, lengths, words, stored("sums", arrays["sums"], np.float32, shape, 0))


@vector_kernel
def _join_dense(
    sums: Singles, point: Singles, sizes: Ints, numbers: Ints, least: float, free: int
) -> int:
    best = -1
    for slot in range(len(sums)):
        if sizes[slot]:
            dot = squares = np.float32(0)
            for at in range(len(point)):
                dot += sums[slot, at] * point[at]
                squares += sums[slot, at] * sums[slot, at]
            score = float(dot) / math.sqrt(squares)
            if score > least or (score == least and (best < 0 or numbers[slot] < numbers[best])):
                best, least = slot, score
    best = free if best < 0 else best
    sums[best] += point
    return best


class DenseCentroids:
    """Sums of a user's embeddings, each of length 1."""

    similarity = 0.4

    def __init__(self, dimensions: int) -> None:
        self._sums = np.zeros((0, dimensions), np.float32)

    def grow(self, slots: int) -> None:
        """Make room for this many centroids."""
        self._sums = lengthened(self._sums, slots)

    def join(self, point: np.ndarray, sizes: Ints, numbers: Ints, least: float, free: int) -> int:
        """Add an article to the nearest centroid or, if none is near enough, to the `free` slot."""
        return _join_dense(self._sums, point, sizes, numbers, least, free)

    def clear(self, slot: int) -> None:
        """Empty a slot."""
        self._sums[slot] = 0

    def state(self, slots: list[int]) -> dict[str, np.ndarray]:
        """The centroids in these slots."""
        return {"sums": self._sums[slots]}

    def resume(self, arrays: dict[str, np.ndarray], count: int) -> None:
        """Put `count` saved centroids in the first slots."""
        shape = count, self._sums.shape[1]
        self._sums[:count] = stored("sums", arrays["sums"], np.float32, shape, -1e15, 1e15)
