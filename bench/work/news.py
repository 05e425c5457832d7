"""nextbest on the news rows."""

import time

from bench.measure import seconds_each
from bench.work.news_data import headlines, nmi, second_half, sectioned
from nextbest.news import FrontPage
from nextbest.news.sections import Sections
from nextbest.news.words import features
from nextbest.simulation.news import simulate
from nextbest.simulation.news_wire import Wire


def stories():
    titles, truth = headlines()
    front, articles = FrontPage(), [{"id": at, "title": title} for at, title in enumerate(titles)]
    front.add(articles)
    found = [each.story for each in front.headlines()]
    rate = 1 / seconds_each(lambda: len(FrontPage().add(articles).added))
    return {"nmi": nmi(truth, found), "stories": len(set(found)), "rate": rate}


def sections():
    front, rows, right = FrontPage(capacity=1), sectioned(), []
    articles = [{"id": at, "title": row[1], "text": row[2]} for at, row in enumerate(rows)]
    for article, (section, *_) in zip(articles, rows, strict=True):
        front.add([article])
        right.append(front.headlines()[0].section == section)
        front.label(article["id"], section, check=True)
    return {"accuracy": second_half(right), "rate": 1 / seconds_each(lambda: _classify(rows))}


def _classify(rows):
    """The classifier alone, as the peer is: from text to a prediction, and then learning."""
    model = Sections(None)
    for row, (_, columns) in zip(rows, features([row[1:] for row in rows]), strict=True):
        model.learn(columns, row[0], check=True)
    return len(rows)


def microseconds(count):
    """For each of `count` simulated articles."""
    wire = Wire(0)
    articles = [wire.next() for _ in range(count)]
    FrontPage().add(articles[:1_000])
    start = time.process_time()
    FrontPage().add(articles)
    return 1e6 * (time.process_time() - start) / count


def clicks(field):
    """For 1,000 pages, over four worlds of 20,000 simulated readers."""
    return sum(getattr(simulate(visits=20_000, seed=seed), field) for seed in range(10, 14)) / 80
