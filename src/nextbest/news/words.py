"""Text as words, and words as the columns of scikit-learn's hashed features."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from nextbest.core.kernels import Codes

COLUMNS = 2**20

# Scripts written without spaces count a character as a word. Python's \w leaves out vowel signs.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_SIGNS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[{_SIGNS}])+")
_PLAIN = bytes(ord(chr(at).lower()) if chr(at).isalnum() else 32 for at in range(128)).ljust(256)
_STEM = 7  # Words that start with the same letters, this many, are one word.
_LEAD = 30  # The words of the text that count towards a story.


def split(text: str) -> list[str]:
    """The words of a text, without letter case."""
    if text.isascii():
        return text.encode().translate(_PLAIN).decode().split()
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


@cache
def _tools() -> tuple[Any, frozenset[str]]:
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    # The list has some words that tell one story from another.
    telling = {"bill", "fire", "interest", "system", "mill", "cry", "front", "full", "top"}
    idle = (ENGLISH_STOP_WORDS - telling) | set("abcdefghijklmnopqrstuvwxyz")
    return FeatureHasher(COLUMNS, input_type="string", alternate_sign=False), idle


def _hashed(rows: Sequence[list[str]]) -> list[Codes]:
    matrix = _tools()[0].transform(rows)
    counts = matrix.data.astype(np.int64)
    columns = np.repeat(matrix.indices.astype(np.int32), counts)
    edges = np.concatenate([[0], np.cumsum(counts)])[matrix.indptr]
    return [columns[start:end].copy() for start, end in pairwise(edges.tolist())]


def features(articles: Sequence[tuple[str, str]]) -> list[tuple[Codes, Codes]]:
    """For each (title, text), sorted columns for its story and for its section.

    A word of the title stands twice. Sections also see the whole text, and pairs of words.
    """
    idle, for_story, for_section = _tools()[1], [], []
    for article in articles:
        title, text = (
            [word[:_STEM].removesuffix("s") for word in split(part) if word not in idle]
            for part in article
        )
        head, both = set(title), title + text
        for_story.append([*head, *head.union(text[:_LEAD])])
        for_section.append([*head, *set(both), *set(map(" ".join, pairwise(both)))])
    return list(zip(_hashed(for_story), _hashed(for_section), strict=True))
