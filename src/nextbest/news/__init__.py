"""A news front page: stories, sections, and a slate for each visitor."""

from nextbest.news.front_page import FrontPage
from nextbest.news.reading import Reading, read_articles, read_upload
from nextbest.news.results import Ad, Added, FrontPageResult, Headline, Page, Problem, Wanted
from nextbest.news.webpage import to_html

__all__ = [
    "Ad",
    "Added",
    "FrontPage",
    "FrontPageResult",
    "Headline",
    "Page",
    "Problem",
    "Reading",
    "Wanted",
    "read_articles",
    "read_upload",
    "to_html",
]
