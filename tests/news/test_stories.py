import gzip
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import nextbest as nb
from nextbest.news import centroids, limits
from nextbest.simulation.news_wire import Wire

DAY = 86_400


def stories_of(front):
    return [each.story for each in front.headlines()]


def plain_stories(titles):
    """The rule with dictionaries, and with no index."""
    counts, sums, sizes, found = Counter(), [], [], []
    for total, words in enumerate(map(set, titles), start=1):
        counts.update(words)
        point = {w: math.log((total + centroids.PRIOR) / (counts[w] + 0.5)) for w in words}
        point = {w: value / math.hypot(*point.values()) for w, value in point.items()}
        pull, scores = centroids.PULL * min(1, centroids.SHORT / len(words)), []
        for story, size in zip(sums, sizes, strict=True):
            damped = Counter({w: value**centroids.DAMPING for w, value in story.items()})
            cosine = sum(point[w] * damped[w] for w in words) / math.hypot(*damped.values())
            scores.append(cosine * (1 + pull * math.log(size)))
        if max(scores, default=0) < 0.3:
            scores, sums, sizes = [*scores, 1], [*sums, Counter()], [*sizes, 0]
        best = scores.index(max(scores))
        sums[best].update(point)
        sizes[best] += 1
        found.append(best + 1)
    return found


def test_the_index_agrees_with_a_plain_search():
    random = np.random.default_rng(0)
    titles = [[f"w{w}" for w in random.integers(120, size=3 + at % 9)] for at in range(300)]
    front = nb.FrontPage(similarity=0.3)
    front.add({"id": at, "title": " ".join(words)} for at, words in enumerate(titles))
    assert 10 < front.result().stories < 200
    assert stories_of(front) == plain_stories(titles)


def test_google_news(data):
    titles, truth = (
        gzip.decompress(data(f"news/GoogleNews{part}.txt.gz").read_bytes()).decode().splitlines()
        for part in ("", "_LABEL")
    )
    front = nb.FrontPage()
    front.add({"id": at, "title": title} for at, title in enumerate(titles))
    assert normalized_mutual_info_score(truth, stories_of(front)) >= 0.86
    assert front.result().stories <= 400


def test_batches_do_not_matter_and_memory_is_bounded():
    wire = Wire(0)
    articles = [wire.next() for _ in range(3_000)]
    whole, split = (nb.FrontPage(capacity=300, seed=0) for _ in range(2))
    assert whole.add(articles).faded == 2_700
    for start in range(0, 3_000, 7):
        split.add(articles[start : start + 7])
    assert whole.to_bytes() == split.to_bytes()
    truth = [wire.truth(each.id)[0] for each in whole.headlines()]
    assert len(truth) == 300
    assert adjusted_rand_score(truth, stories_of(whole)) > 0.9


def test_old_stories_fade():
    front = nb.FrontPage(lifetime=7 * DAY)
    old = [{"id": f"old{at}", "title": "Comet seen at dawn", "published": 0} for at in range(3)]
    front.add([*old, {"id": "b", "title": "Bakery opens", "published": DAY}])
    assert front.result().best == "Comet seen at dawn"
    front.add([{"id": "c", "title": "Tram delayed", "published": 2 * DAY}])
    assert front.result().best == "Tram delayed"  # One article outweighs three, two days older.
    report = front.add([*old, {"id": "d", "title": "Comet seen at dawn"}], at=7.5 * DAY)
    assert (report.known, report.faded) == (3, 0)  # It is as old as the others in its batch.
    report = front.add([{"id": "e", "title": "Comet seen at dawn"}], at=7.5 * DAY)
    assert (report.faded, report.new_stories) == (4, 1)
    assert [each.id for each in front.headlines()] == ["b", "c", "e"]


def test_neither_a_first_date_nor_a_future_one_empties_the_page():
    front = nb.FrontPage()
    front.add([{"title": "Comet seen"}])
    front.add([{"title": "Tram delayed", "published": "Mon, 04 Jan 2027 10:00:00 GMT"}])
    report = front.add([{"title": "Bakery opens", "published": "2072-01-04"}], at=1_799_060_000)
    assert "future" in report.notes[0].reason
    assert front.result().articles == 3


def test_embeddings_replace_words():
    random = np.random.default_rng(0)
    centres, truth = random.normal(size=(10, 64)), random.integers(10, size=200)
    points = 1e200 * (centres[truth] + 0.5 * random.normal(size=(200, 64)))
    rows = [{"id": at, "title": "Same", "embedding": list(row)} for at, row in enumerate(points)]
    front = nb.FrontPage()
    front.add(rows[:100])
    front = nb.FrontPage.from_bytes(front.to_bytes())
    bad = [None, [1.0], [0] * 64, [math.nan] * 64, "text", [[1], [1, 2]]]
    report = front.add(rows + [{"title": "Odd", "embedding": each} for each in bad])
    assert (report.known, len(report.skipped)) == (100, 6)
    assert adjusted_rand_score(truth, stories_of(front)) == 1


def test_other_scripts():
    titles = [
        "東京で大雪の予報",
        "Снегопад в городе",
        "大雪で東京の電車が遅れる",
        "Снегопады: городе пробки",
    ]
    front = nb.FrontPage()
    front.add({"title": title} for title in [*titles, "!!!", "The"])
    assert stories_of(front) == [1, 2, 1, 2, 3, 4]


def test_bad_articles_are_named_and_the_rest_kept():
    front = nb.FrontPage(sections=["Sport"])
    report = front.add(
        [
            {"id": 7, "title": "Kept", "section": "SPORT"},
            {"id": "blank", "title": " \n"},
            "text",
            {"id": "7", "title": "Another"},
            {"title": "\ud800"},
            {"title": "x" * 10**6, "url": "ftp://a.example", "published": "soon", "section": "Art"},
        ]
    )
    assert [each.name for each in report.skipped] == [
        *("article 2 (id 'blank')", "article 3", "article 4 (id '7')", "article 5"),
    ]
    assert len(report.notes) == 3
    assert [(len(each.title), each.url, each.section) for each in front.headlines()] == [
        *((4, None, "Sport"), (limits.TITLE_LENGTH, None, None)),
    ]
    before = front.to_bytes()
    assert front.add([{"id": 7, "title": "Kept"}, {}], at=5).known == 1
    assert front.to_bytes() == before


def test_an_endless_list_is_refused():
    from itertools import repeat

    with pytest.raises(nb.LimitError):
        nb.FrontPage().add(repeat({"title": "Again"}))


def test_a_frame_is_not_taken_for_a_list_of_its_columns():
    with pytest.raises(nb.InputError, match="read_articles"):
        nb.FrontPage().add(pl.DataFrame({"title": ["Ferry is late"]}))
