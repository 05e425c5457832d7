import csv
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import nextbest as nb
from nextbest.simulation.news import simulate


@pytest.fixture
def news(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code, text, errors = cli("news", *arguments, "--json")
        assert code == 0, errors
        return json.loads(text)

    return run


def test_from_files_to_clicks(news):
    first = news("add", "--example")
    assert news("add", "--example")["known"] == len(first["added"]) > first["result"]["stories"]
    news("rules", "--size", 4, "--block", "comet", "--ad", "boots=1", "--trust", "City Wire=0")
    assert news("page", "--preview")["id"] == "preview"
    page = news("page", "--reader", "age=31", "--reader", "region=north")
    assert (page["id"], len(page["action"]), page["ad"]["name"]) == ("1", 4, "boots")
    assert news("click", 1, 2, 4, "--ad")["articles"] == page["action"][1::2]
    status = news("status")
    assert (status["asked"], status["clicks_by_position"]) == (1, [0, 1, 0, 1])
    assert {s["blocked"] for s in news("stories", "--top", 99) if "comet" in s["title"]} == {True}
    assert news("rules", "--unblock", "comet")["blocked"] == []
    assert news("simulate", "--state", "news.nextbest", "--visits", 50)["visits"] == 50
    assert news("status") | {"top_stories": 0, "best": 0} == status | {"top_stories": 0, "best": 0}


def test_labels_through_a_sheet(news):
    Path("a.csv").write_text(
        "id,title\n007,=Goal scored\n-x,Chip made\n3,Goal saved\n4,Chip sold\n"
    )
    news("add", "a.csv", "--sections", "sport, tech")
    news("wanted", 4, "--sheet", "sheet.csv")
    header, *rows = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines())
    assert "'=Goal scored" in [row[1] for row in rows]
    answers = {"#007": "Sport", "#-x": "tech", "#3": "sprot", "#4": ""}
    with Path("sheet.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *([answers[row[3]], *row[1:]] for row in rows)])
    report = news("label", "--sheet", "sheet.csv")
    assert report["labelled"] == 2
    assert "did you mean 'sport'" in report["skipped"][0]["reason"]
    news("label", 3, "sport")
    assert [(each["id"], each["guess"]) for each in news("wanted")] == [("4", "tech")]


def test_text_stays_text_and_only_web_links_are_links(news, cli):
    nasty = "<script>x()</script><img src=x>\x1b[2J"
    urls = ["javascript:x()", " JAVASCRIPT:x()", "data:text/html,x", 'https://a.example/"><b>']
    rows = [
        {"title": f"a{at} {nasty}", "url": url, "source": f"{at}{nasty}", "section": nasty}
        for at, url in enumerate(urls)
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    news("add", "a.jsonl", "--similarity", 0.99)
    news("rules", "--size", 2, "--ad", f"{nasty}=1")
    for command in (["page", "--html", "page.html"], ["status"], ["stories"], ["rules"]):
        code, text, _ = cli("news", *command)
        assert (code, "\x1b" in text, "<script>" in text) == (0, False, True)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(Path("page.html").read_text())
    assert not {"script", "img", "b"} & {tag for tag, _ in tags}
    assert [each["href"] for tag, each in tags if tag == "a"] == urls[-1:]
    assert sum(tag == "li" for tag, _ in tags) == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("add", "name some files"),
        ("add absent.csv", "absent.csv"),
        ("add --example --days 3", "made with other"),
        ("page --state absent", "start with"),
        ("page --reader age", "NAME=VALUE"),
        ("page --html absent/page.html", "cannot write"),
        ("click 9", "no page"),
        ("click 1 7", "position"),
        ("label a1", "section"),
        ("rules --trust a=high", "must be a number"),
        ("rules --size 2 --remove absent", "no article"),
        ("wanted --sheet news.nextbest", "exists"),
    ],
)
def test_bad_input_exits_with_2_and_saves_nothing(news, cli, arguments, cause):
    news("add", "--example")
    news("page")
    before = Path("news.nextbest").read_bytes()
    code, _, errors = cli("news", *arguments.split())
    assert (code, cause in errors) == (2, True)
    assert Path("news.nextbest").read_bytes() == before


def test_the_page_earns_half_as_much_again_as_a_random_one():
    assert simulate(visits=6_000, seed=7).ratio >= 1.5


def test_two_random_pages_earn_the_same():
    assert simulate(nb.FrontPage(floor=1), visits=300).ratio == 1


def test_commands_at_once_lose_nothing(cli, tmp_path):
    state = tmp_path / "news.nextbest"
    cli("news", "add", "--example", "--state", state)
    page = [sys.executable, "-m", "nextbest", "news", "page", "--state", state]
    running = [subprocess.Popen(page, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert nb.load(state).result().asked == 3
