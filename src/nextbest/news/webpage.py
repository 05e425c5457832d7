"""A page as HTML with no script, in which users' text stays text."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape

from nextbest.core.errors import InputError
from nextbest.news.articles import link
from nextbest.news.results import Headline, Page

_HEAD = """<!doctype html>
<html><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Front page</title>
<style>
:root { color-scheme: light dark; font: 17px/1.4 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1, main li { font-family: Georgia, serif }
h1 { border-bottom: 3px double; padding-bottom: .4rem }
h2 { font-size: 1rem; border-bottom: 1px solid; padding-bottom: .2rem }
main li { font-size: 1.25rem; margin-bottom: 1rem }
main li:first-child { font-size: 1.8rem }
small { display: block; font: .8rem system-ui, sans-serif; opacity: .75 }
a { color: inherit }
aside { border: 1px dashed; padding: .6rem 1rem; margin: 1.5rem 0 }
nav { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: 0 2rem }
nav ul { list-style: none; padding: 0 }
nav li { margin-bottom: .7rem }
</style></head><body><h1>Front page</h1>
"""


def byline(headline: Headline) -> str:
    """An article's source, its section and the size of its story."""
    related = f"{headline.related:,} related" if headline.related else None
    return ", ".join(filter(None, (headline.source, headline.section, related)))


def _item(headline: Headline) -> str:
    title = escape(headline.title)
    with suppress(InputError):
        if url := link(headline.url):
            title = f'<a href="{escape(url)}" rel="noopener noreferrer">{title}</a>'
    return f'<li dir="auto">{title}<small>{escape(byline(headline))}</small></li>\n'


def to_html(page: Page, more: Sequence[Headline] = ()) -> str:
    """A whole document: the page's articles and its ad, and then the rest of `more` by section."""
    parts = [_HEAD, "<main><ol>\n", *map(_item, page.articles), "</ol></main>\n"]
    if page.ad:
        parts.append(f"<aside><small>Advertisement</small>{escape(str(page.ad.name))}</aside>\n")
    sections: dict[str, list[Headline]] = {}
    for headline in more:
        if headline.id not in page.action:
            sections.setdefault(headline.section or "More stories", []).append(headline)
    parts.append("<nav>\n")
    for name, headlines in sections.items():
        items = "".join(map(_item, headlines))
        parts.append(f"<section><h2>{escape(name)}</h2><ul>\n{items}</ul></section>\n")
    parts.append(f"</nav><footer><small>Page {escape(page.id)}</small></footer></body></html>\n")
    return "".join(parts)
