"""The news data and their scores, in the standard library alone so that peers can import them."""

import csv
import gzip
import math
from collections import Counter

from bench.measure import DATA

HEADLINES = ("news/GoogleNews.txt.gz", "news/GoogleNews_LABEL.txt.gz")
SECTIONS = ("news/ag_news_test.csv.gz",)


def _lines(name):
    return gzip.decompress((DATA / name).read_bytes()).decode().splitlines()


def headlines():
    """The Google News headlines, and the story of each."""
    return tuple(map(_lines, HEADLINES))


def sectioned():
    """AG News in file order, as (section, title, text)."""
    return list(csv.reader(_lines(SECTIONS[0])))


def nmi(truth, found):
    """Mutual information over the mean of the two entropies."""

    def entropy(labels):
        return -sum(n * math.log(n / len(truth)) for n in Counter(labels).values())

    return 2 - 2 * entropy(zip(truth, found, strict=True)) / (entropy(truth) + entropy(found))


def second_half(right):
    """Percent right over the second half."""
    half = right[len(right) // 2 :]
    return 100 * sum(half) / len(half)
