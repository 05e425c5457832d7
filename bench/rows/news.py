"""The front page: stories, sections and clicks."""

from bench.model import Row, Side
from bench.work.news_data import HEADLINES, SECTIONS

# Of those tried, River's most accurate settings, and its fastest that come near them.
_STORIES = (
    Side("nextbest", "news.stories"),
    (
        Side("River TextClust", "news_river.stories", "river", {"radius": 0.8}),
        Side(
            "River TextClust, no term fading",
            "news_river.stories",
            "river",
            {"radius": 0.8, "term_fading": False},
        ),
    ),
)
_SECTIONS = (
    Side("nextbest", "news.sections"),
    tuple(
        Side(f"River naive Bayes, {label}", "news_river.sections", "river", settings)
        for label, settings in (
            ("words", {"alpha": 1, "longest": 1}),
            ("word pairs", {"alpha": 0.3, "longest": 2}),
        )
    ),
)

ROWS = [
    *(
        Row(f"news: {name}", unit, *sides, "higher", target, key, data, repeats)
        for name, unit, sides, target, key, data, repeats in (
            ("stories in Google News", "NMI", _STORIES, 1, "nmi", HEADLINES, 1),
            ("grouping those headlines", "articles/s", _STORIES, 2, "rate", HEADLINES, 1),
            ("sections in AG News, second half", "% right", _SECTIONS, 1, "accuracy", SECTIONS, 1),
            ("predicting and learning them", "articles/s", _SECTIONS, 2, "rate", SECTIONS, 3),
        )
    ),
    Row(
        "news: time for each of 400,000 simulated articles",
        "us",
        Side("nextbest", "news.microseconds", None, {"count": 400_000}),
        (Side("nextbest on 50,000", "news.microseconds", None, {"count": 50_000}),),
        "lower",
        repeats=1,
    ),
    Row(
        "news: clicks of simulated readers",
        "clicks/1,000 pages",
        Side("nextbest", "news.clicks", None, {"field": "clicks"}),
        (Side("a random page, same rules", "news.clicks", None, {"field": "random_clicks"}),),
        "higher",
        1.5,
        repeats=1,
    ),
]
