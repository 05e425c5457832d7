import gzip
import json
from datetime import datetime

import polars as pl
import pytest

import nextbest as nb
from nextbest.news import read_articles, read_upload

NOON = 1_798_977_600.0  # 2027-01-03
RSS = """<?xml version="1.0" encoding="{}"?>
<rss version="2.0"><channel><title>Gazette</title>
<item><title>Café &amp; bar</title><link>https://a.example/1?a=1&amp;b=2</link><guid>1</guid>
<description><![CDATA[<p>It <b>open</b>s.</p><p>Soon.</p><script>x()</script>]]></description>
<category>Local</category><pubDate>Sun, 03 Jan 2027 13:00:00 +0100</pubDate></item>
<item><description>No headline</description><link>https://a.example/2</link></item>
<item><title>Tram delayed</title><link>https://a.example/3</link></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Gazette</title><entry><id>urn:1</id>
<title type="html">Caf&amp;eacute; &amp;amp; &lt;i&gt;bar&lt;/i&gt;</title>
<link rel="enclosure" href="https://a.example/x.mp3"/><link href="https://a.example/1?a=1&amp;b=2"/>
<content>It opens. Soon.</content><category term="Local"/><updated>2027-01-03T12:00:00Z</updated>
</entry></feed>"""
FIRST = {
    "title": "Café & bar",
    "text": "It opens. Soon.",
    "source": "Gazette",
    "url": "https://a.example/1?a=1&b=2",
    "section": "Local",
    "published": NOON,
}
CSV = "Headline;Summary;Publisher;Link;Category;Date\n" + ";".join(list(FIRST.values())[:5]) + ";"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.rss", RSS.format("utf-8").encode()),
        ("a.xml", RSS.format("utf-16").encode("utf-16")),
        ("feed", b"\n" + RSS.format("iso-8859-1").encode("latin-1")),
        ("a.atom.gz", gzip.compress(ATOM.encode())),
        ("a.csv", f"{CSV}03.01.2027 12:00".encode("cp1252")),
        ("../a.CSV", f"{CSV}{NOON * 1000:.0f}".encode()),
        ("a.jsonl", json.dumps(FIRST | {"published": "3 Jan 2027 12:00"}).encode()),
        ("a.json", json.dumps({"articles": [FIRST | {"source": {"name": "Gazette"}}]}).encode()),
    ],
)
def test_every_format_gives_the_same_article(name, data):
    reading = read_upload(data, name)
    assert reading.problems == []
    assert {key: reading.articles[0][key] for key in FIRST} == FIRST
    assert reading.articles[0]["origin"].startswith(f"{name}, ")
    assert json.loads(json.dumps(reading.articles)) == reading.articles


def test_frames_and_embeddings(tmp_path):
    frame = pl.DataFrame(
        {"title": ["a", "b"], "date": [datetime(2027, 1, 3, 12), None], "embedding": [[1.0], [2.0]]}
    )
    frame.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text('title,date,embedding\na,2027-01-03 12:00,[1]\nb,,"[2]"\n')
    found = [(a["published"], a["embedding"]) for a in read_articles(frame, tmp_path).articles]
    assert found == [(NOON, [1.0]), (None, [2.0])] * 3


def test_what_is_broken_is_named_and_the_rest_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feed = RSS.format("utf-8")
    files = {
        "cut.rss": feed[: feed.index("https://a.example/3") + 12],
        "error.xml": "<html><body>Not found</body></html>",
        "empty.atom": "",
        "lines.jsonl": '{"title": "Comet seen"}\n{"title": \n[1]\n{"text": "untitled"}\n',
        "rows.csv": "title,url\nBakery opens,\n,https://b.example/\n",
        "other.csv": "name,age\na,1\n",
        "dates.csv": "title,date\nRain,01/02/2027\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    reading, front = read_articles(*files, "absent.csv"), nb.FrontPage()
    assert [each.name for each in reading.problems] == [
        *("cut.rss", "error.xml", "empty.atom", "lines.jsonl, line 2", "lines.jsonl, line 3"),
        *("other.csv", "dates.csv", "absent.csv"),
    ]
    assert list(map(str, front.add(reading.articles).skipped)) == [
        "cut.rss, entry 2 (url 'https://a.example/2'): it has no title",
        "lines.jsonl, line 4: it has no title",
        "rows.csv, line 3 (url 'https://b.example/'): it has no title",
    ]
    assert [each.title for each in front.headlines()] == [
        "Café & bar",
        "Comet seen",
        "Bakery opens",
    ]


def test_a_feed_cut_anywhere_gives_only_whole_entries():
    data = RSS.format("utf-8").encode()
    whole = read_upload(data, "a.rss").articles
    for end in range(0, len(data), 3):
        reading = read_upload(data[:end], "a.rss")
        assert reading.problems
        assert reading.articles == whole[: data[:end].count(b"</item>")]


def test_broken_markup_in_an_entry_stays_text():
    data = RSS.format("utf-8").replace("Soon.", "<![ Soon.").encode()
    assert len(read_upload(data, "a.rss").articles) == 3


def test_a_feed_is_never_taken_for_a_path(tmp_path):
    (tmp_path / "real.rss").write_text(RSS.format("utf-8"))
    reading = read_upload(bytes(tmp_path / "real.rss"), str(tmp_path / "real.rss"))
    assert (reading.articles, len(reading.problems)) == ([], 1)
