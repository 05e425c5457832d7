"""`nextbest news`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from nextbest.cli.locking import changing
from nextbest.cli.output import Json, progress, say, say_json, say_table
from nextbest.core.errors import InputError, show

if TYPE_CHECKING:
    from nextbest.news import FrontPage, Problem

app = App(
    name="news",
    help_format="markdown",
    help="Group articles into stories, and fill a front page. Start with: add FILES, then page.",
)

State = Annotated[Path, Parameter(help="The file that keeps the front page between runs.")]
_STATE = Path("news.nextbest")
_DAY = 86_400
_PROBLEMS_LISTED = 50


def _open(state: Path) -> "FrontPage":
    from nextbest.news import FrontPage

    if not state.expanduser().exists():
        raise InputError(f"there is no {state} yet: start with nextbest news add FILES")
    front = FrontPage.load(state)
    front.advance(time.time())
    return front


def _pairs(option: str, texts: tuple[str, ...]) -> dict[str, Any]:
    """NAME=VALUE options, with numbers as numbers."""
    pairs: dict[str, Any] = {}
    for text in texts:
        name, mark, value = (part.strip() for part in text.rpartition("="))
        if not (name and mark):
            raise InputError(f"{option} takes NAME=VALUE, not {show(text)}")
        pairs[name] = value
        with suppress(ValueError):
            pairs[name] = float(value) if not value.isalpha() else value
    return pairs


def _spelled(rule: Any) -> str:
    parts = [f"{name}={value:g}" for name, value in rule.items()] if type(rule) is dict else rule
    return (", ".join(parts) if isinstance(parts, list) else str(rule or "")) or "-"


def _warn(word: str, problems: "list[Problem]") -> None:
    for problem in problems[:_PROBLEMS_LISTED]:
        say(f"{word}: {problem}", stderr=True)
    if len(problems) > _PROBLEMS_LISTED:
        say(f"and {len(problems) - _PROBLEMS_LISTED:,} more: --json lists all", stderr=True)


@app.command(sort_key=0)
@changing("state")
def add(
    *files: str,
    example: bool = False,
    section: str | None = None,
    sections: str | None = None,
    days: float | None = None,
    capacity: int | None = None,
    similarity: float | None = None,
    seed: int | None = None,
    state: State = _STATE,
    json: Json = False,
) -> None:
    """Take articles, and group them into stories and sections. Adding one again does nothing.

    Args:
        files: CSV, Excel, Parquet, JSON Lines, saved RSS or Atom feeds, or folders of them.
        example: Take the shipped example of invented articles.
        section: The section of every article in these files.
        sections: On the first run: the only sections there are, with commas between.
        days: On the first run: drop articles this much older than the newest. The default is 7.
        capacity: On the first run: the most articles to keep. The default is 20,000.
        similarity: On the first run: from 0 to 1, where higher makes narrower stories.
        seed: On the first run: fixes the draws.
    """
    from nextbest import examples
    from nextbest.core.values import number
    from nextbest.news import FrontPage, read_articles

    sources = [*files, *([str(examples.path("articles-simulated"))] if example else [])]
    if not sources:
        raise InputError("name some files of articles, or try --example")
    given: dict[str, Any] = {
        "sections": sections and [each.strip() for each in sections.split(",")],
        "lifetime": None if days is None else number("days", days, 0.001, 1e6) * _DAY,
        "capacity": capacity,
        "similarity": similarity,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if state.expanduser().exists():
        front = _open(state)
        for key in given:
            if front.settings[key] != given[key]:
                raise InputError(f"{state} was made with other {key}: delete it, or use --state")
    else:
        front = FrontPage(window=_DAY, seed=seed, **given)
    reading = read_articles(*sources)
    articles = [each | {"section": section} if section else each for each in reading.articles]
    report = front.add(articles, at=time.time())
    skipped = reading.problems + report.skipped
    if not (report.added or report.known):
        _warn("skipped", skipped)
        raise InputError("no article could be read")
    front.save(state)
    if json:
        say_json(report.to_dict() | {"skipped": skipped, "result": front.result()})
        return
    _warn("skipped", skipped)
    _warn("kept", report.notes)
    say(f"Added {len(report.added):,} articles to {state}; {report.known:,} were known.")
    if report.faded:
        days, most = front.settings["lifetime"] / _DAY, front.settings["capacity"]
        say(
            f"{report.faded:,} faded: it keeps {most:,} articles at most (--capacity), from the "
            f"{days:g} days up to the newest (--days)."
        )
    say(result := front.result())
    say("\nNext: nextbest news page" + ", or wanted to start on sections" * (not result.sections))


@app.command(sort_key=1)
@changing("state")
def page(
    *,
    reader: tuple[str, ...] = (),
    section: str | None = None,
    html: Path | None = None,
    preview: bool = False,
    state: State = _STATE,
    json: Json = False,
) -> None:
    """Fill a front page for one reader. With no clicks in a day, it counts as ignored.

    Args:
        reader: Something known about the reader, as NAME=VALUE. May be repeated.
        section: Show only this section.
        html: Also write the page to this HTML file.
        preview: Only look: the page is not recorded, and teaches nothing.
    """
    from nextbest.core.files import replacing
    from nextbest.news import to_html
    from nextbest.news.webpage import byline

    front = _open(state)
    id = "preview" if preview else front.result().asked + 1
    shown = front.ask(_pairs("--reader", reader) or None, section=section, id=id, at=time.time())
    if html:
        with replacing(html) as file:
            file.write(to_html(shown, front.candidates(section)).encode())
    if not preview:
        front.save(state)
    if json:
        say_json(shown)
        return
    for at, (each, chance) in enumerate(zip(shown.articles, shown.probabilities, strict=True), 1):
        say(f"{at:2}. {each.title}", "bold")
        say(f"    {byline(each)} (id {each.id}, chance {chance:.2g})", "dim")
    if shown.ad:
        say(f"Ad: {shown.ad.name}, at {shown.ad.price:g} a click")
    if html:
        say(f"Wrote {html}.")
    if not preview:
        say(f"This is page {shown.id}. To record clicks: nextbest news click {shown.id} POSITIONS")


@app.command(sort_key=2)
@changing("state")
def click(
    page: str, /, *positions: int, ad: bool = False, state: State = _STATE, json: Json = False
) -> None:
    """Record all the clicks on a page, or that there were none, and learn from them.

    Args:
        page: The page's number.
        positions: Those that were clicked, counted from 1.
        ad: The ad was clicked.
    """
    from nextbest.core.values import whole

    front = _open(state)
    ids = front.recall(page).action
    clicked = [ids[whole("position", each, 1, len(ids)) - 1] for each in dict.fromkeys(positions)]
    front.tell(page, {"articles": clicked, "ad": ad})
    front.save(state)
    if json:
        say_json({"page": page, "articles": clicked, "ad": ad})
    else:
        say(f"Page {page}: recorded clicks on {len(clicked)} of its articles{' and its ad' * ad}.")


@app.command(sort_key=3)
def stories(
    *, top: int = 20, csv: Path | None = None, state: State = _STATE, json: Json = False
) -> None:
    """List the top stories with their articles.

    Args:
        top: How many stories.
        csv: Also write every article, with its story and section, to this file.
    """
    from nextbest.tables import write_csv

    front = _open(state)
    headlines, reports = {each.id: each for each in front.headlines()}, front.stories(top)
    if csv:
        fields = ("id", "story", "section", "title", "source", "url")
        write_csv(csv, fields, ([getattr(h, key) for key in fields] for h in headlines.values()))
    if json:
        say_json([r.to_dict() | {"articles": [headlines[i] for i in r.articles]} for r in reports])
        return
    for report in reports:
        notes = [f"Story {report.story}", report.section, "blocked" * report.blocked]
        say(", ".join(filter(None, notes)), "bold")
        for id in report.articles[:-6:-1]:
            say(f"  {headlines[id].title} (id {id})")
        if len(report.articles) > 5:
            say(f"  and {len(report.articles) - 5:,} more")


@app.command(sort_key=4)
def wanted(
    count: int = 10, *, sheet: Path | None = None, state: State = _STATE, json: Json = False
) -> None:
    """List the articles whose sections it most needs to be told.

    Args:
        count: How many.
        sheet: Write them to this new CSV file, to fill in and give to label --sheet.
    """
    from nextbest.news.sheets import write_sheet

    articles = _open(state).wanted(count)
    if sheet and articles:
        if sheet.expanduser().exists():
            raise InputError(f"{sheet} exists, and may hold labels: name a new file")
        write_sheet(sheet, articles)
    if json:
        say_json(articles)
    elif not articles:
        say("Every article has its section.")
    elif sheet:
        say(f"Fill in the first column of {sheet}, then: nextbest news label --sheet {sheet}")
    else:
        rows = [(a.id, a.title, a.guess or "", "--check" * a.check) for a in articles]
        say_table(("id", "title", "guess", "label with"), rows, 4)
        say("To give one: nextbest news label ID SECTION")


@app.command(sort_key=5)
@changing("state")
def label(
    article: str | None = None,
    section: str | None = None,
    /,
    *,
    check: bool = False,
    sheet: str | None = None,
    state: State = _STATE,
    json: Json = False,
) -> None:
    """Give an article its section, or correct it.

    Args:
        article: The article's id.
        section: Its section.
        check: The article was drawn at random, so count it towards accuracy.
        sheet: A table of ids and sections, in place of one article.
    """
    from nextbest.news.sheets import read_sheet

    front = _open(state)
    problems: list[Problem] = []
    if sheet and article is None:
        used, problems = read_sheet(front, sheet)
        if not used:
            _warn("skipped", problems)
            raise InputError(f"{sheet} has no label that could be used")
    elif article and section and not sheet:
        front.label(article, section, check=check)
        used = 1
    else:
        raise InputError("give an article's id and its section, or else --sheet")
    front.save(state)
    accuracy = front.result().accuracy
    if json:
        say_json({"labelled": used, "skipped": problems, "accuracy": accuracy})
    else:
        _warn("skipped", problems)
        say(f"Labelled {used:,}. {accuracy}")


@app.command(sort_key=6)
@changing("state")
def rules(
    *,
    size: int | None = None,
    per_source: int | None = None,
    block: tuple[str, ...] = (),
    unblock: tuple[str, ...] = (),
    trust: tuple[str, ...] = (),
    remove: tuple[str, ...] = (),
    ad: tuple[str, ...] = (),
    reserve: float | None = None,
    no_ads: bool = False,
    state: State = _STATE,
    json: Json = False,
) -> None:
    """Show or change what may stand on a page.

    Args:
        size: The articles on a page.
        per_source: The most from one source, or 0 for a third of the page where that fills it.
        block: A source, site, word or phrase never to show. May be repeated.
        unblock: One to allow again.
        trust: SOURCE=LEVEL, from 0 to 1. The source * is all others. May be repeated.
        remove: The id of an article to take down.
        ad: NAME=BID, once for each ad. This starts a new auction.
        reserve: With --ad, the least bid that can win.
        no_ads: End the auction.
    """
    from nextbest.core.errors import unknown

    front = _open(state)
    now = front.settings
    for entry in unblock:
        if entry not in now["blocked"]:
            raise unknown("blocked entry", entry, now["blocked"])
    changes = {
        "size": now["size"] if size is None else size,
        "per_source": now["per_source"] if per_source is None else per_source or None,
        "blocked": [e for e in dict.fromkeys([*now["blocked"], *block]) if e not in unblock],
        "trust": now["trust"] | _pairs("--trust", trust),
    }
    selling: dict[str, Any] = {"ads": _pairs("--ad", ad)} if ad or no_ads else {}
    front.configure(**changes, **selling, auction=None if reserve is None else {"reserve": reserve})
    for id in remove:
        front.remove(id)
    front.save(state)
    auction = front.result().auction
    changes["ads"] = {each.ad: each.bid for each in auction.ads} if auction else {}
    if json:
        say_json(changes)
    else:
        say_table(("rule", "value"), [(key, _spelled(value)) for key, value in changes.items()], 2)


@app.command(sort_key=7)
def status(*, state: State = _STATE, json: Json = False) -> None:
    """Show the stories, the sections and their accuracy, and the clicks."""
    (say_json if json else say)(_open(state).result())


@app.command(sort_key=8)
def simulate(
    *, visits: int = 10_000, seed: int = 0, state: Path | None = None, json: Json = False
) -> None:
    """Compare the clicks of simulated readers with those on a random page. Nothing is saved.

    Args:
        visits: How many readers.
        seed: Fixes the readers and the draws.
        state: Use this front page's articles and rules, in place of simulated articles.
    """
    from nextbest.simulation import news

    with progress("Reading") as show:
        front = _open(state) if state else None
        trial = news.simulate(front, visits=visits, seed=seed, progress=show)
    (say_json if json else say)(trial)
