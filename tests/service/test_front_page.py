"""A front page over HTTP."""

import time

import nextbest as nb
from nextbest import examples, news
from tests.service.running import KEY, Server

FILE = examples.path("articles-simulated")
FEED = b"""<rss version="2.0"><channel><title>Wire</title>
<item><title>Comet seen over the harbour</title><guid>https://wire.example/1</guid></item>
<item><description>This one has no title.</description><guid>untitled</guid></item>
</channel></rss>"""


def started(server, **settings):
    project = server.create("front-page", seed=0, **settings)
    project.call("POST", "/articles/upload", FILE.read_bytes(), params={"format": "csv"})
    return project


def test_pages_are_the_librarys(server):
    settings = {"size": 4, "ads": {"a": 1.0, "b": 2.0}}
    project, front = started(server, **settings), nb.FrontPage(seed=0, **settings)
    front.add(news.read_articles(FILE).articles, at=time.time())
    for _ in range(20):
        served, page = project.post("ask", context={"age": 31}), front.ask({"age": 31})
        assert served["probabilities"] == list(page.probabilities)
        assert [each["title"] for each in served["articles"]] == [a.title for a in page.articles]
        assert served["ad"]["name"] == page.ad.name
        project.post("tell", id=served["id"], outcome=served["action"][1:2])
        front.tell(page, page.action[1:2])
    assert project.get()["result"]["clicks_by_position"] == [0, 20, 0, 0]


def test_clicks_add_up_until_the_page_is_told(server):
    project = started(server)
    first, second, *_ = project.post("ask", id="p")["action"]
    statuses = [project.post("click", id="p", outcome=[first])["status"] for _ in range(2)]
    assert statuses == ["recorded", "duplicate"]
    project.post("click", 400, id="p", outcome=["not on the page"])
    project.post("click", 400, id="p", outcome={"ad": True})
    project.post("tell", 409, id="p", outcome=[second])
    project.post("tell", id="p", outcome=[second, first])
    assert project.post("tell", id="p", outcome=[first, second])["status"] == "duplicate"
    assert project.post("click", id="p", outcome=[second])["status"] == "late"
    assert project.get()["result"]["clicks"] == 2


def test_a_feed_is_kept_apart_from_what_is_broken(plain):
    project = plain.create("front-page")
    project.post("ask", 400)
    report = project.call("POST", "/articles/upload", FEED, params={"format": "rss"})
    assert (len(report["added"]), len(report["skipped"])) == (1, 1)
    assert project.call("POST", "/articles/upload", FEED, params={"format": "rss"})["known"] == 1
    project.call("DELETE", "/articles", None, 204, params={"id": report["added"][0]})
    assert project.get()["result"]["articles"] == 0


def test_every_edit_survives_a_kill(tmp_path):
    with Server(tmp_path / "data") as server, nb.Client(server.url, KEY, timeout=120) as client:
        raw = started(server)
        project = client.project(raw.name)
        assert project.add([{"title": "Comet seen", "id": "c"}, {}])["added"] == ["c"]
        (wanted,) = raw.get("labels/wanted", count=1)
        raw.post("labels", 204, article=wanted["id"], section="Space", check=wanted["check"])
        raw.post("rules", 204, size=3, blocked=["comet"], ads={"a": 1})
        raw.post("rules", 400, size=0)
        raw.call("DELETE", "/articles", None, 204, params={"id": "a1"})
        page = project.ask({"age": 31})
        assert (len(page.articles), project.click(page, page.action[:1])) == (3, "recorded")
        before = raw.get("model")
        server.kill()
        server.start()
        assert raw.get("model") == before
        copy = server.upload(before, format="nextbest")
        assert copy.get()["result"] == raw.get()["result"]


def test_articles_may_be_numbered(plain):
    project = plain.create("front-page")
    project.post("articles", articles=[{"id": 7, "title": "Cup final"}])
    assert project.post("tell", id=project.post("ask")["id"], outcome=[7])["status"] == "recorded"
