import json
import os
import subprocess
import sys
from collections import Counter

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import nextbest as nb
from nextbest.core import checks


def articles(stories=9, copies=2, sources=3):
    return [
        {
            "id": f"{story}-{copy}",
            "title": f"a{story} b{story} c{story} d{story}x{copy}",
            "source": f"source {(story * story + copy) % sources}",
            "section": ("sport", "tech")[story % 2],
        }
        for story in range(stories)
        for copy in range(copies)
    ]


def filled(rows=None, **settings):
    front = nb.FrontPage(**{"size": 3, "seed": 0, **settings})
    front.add(articles() if rows is None else rows)
    return front


def train(front, visits, likes):
    for _ in range(visits):
        page = front.ask()
        front.tell(page, [each.id for each in page.articles if likes(each)])


def test_the_battery():
    def clicks(page, step):
        return [id for id in page.action if (int(id[0]) + step) % 3 == 0]

    checks.run(
        checks.Subject(
            make=lambda seed: filled(seed=seed, floor=0.3, per_source=2, ads={"x": 1, "y": 2}),
            outcome=clicks,
            rival_outcome=lambda page, step: {"articles": clicks(page, step), "ad": True},
            bad_outcomes=[None, 1, "0-0", [0, 1, 0], ["nowhere"], {"ad": "yes"}, {"0-0": 1}, [[1]]],
            arguments=lambda step: {"context": {"group": f"g{step % 3}"}},
            steps=30,
        )
    )


def test_positions_are_filled_as_often_as_stated():
    """A correct page fails this once in a million."""
    rules = {"size": 4, "per_source": 2, "trust": {"source 1": 0.4}, "blocked": ["a3"]}
    front, draws = filled(articles(14, 2, 4), floor=0.2, **rules), 6_000
    train(front, 60, lambda each: each.section == "tech")
    stated, seen = front.probabilities(), Counter()
    for _ in range(draws):
        page = front.ask()
        assert page.probabilities == tuple(stated[id][at] for at, id in enumerate(page.action))
        seen.update(enumerate(page.action))
    chances = np.array(list(stated.values()))
    counts = np.array([[seen[at, id] for at in range(4)] for id in stated])
    tails = np.minimum(binom.cdf(counts, draws, chances), binom.sf(counts - 1, draws, chances))
    assert chances.max() > 5 * chances.min()
    assert tails.min() > 1e-6 / (2 * chances.size)


@given(
    size=st.integers(1, 8),
    most=st.none() | st.integers(1, 3),
    sources=st.integers(1, 6),
    trust=st.floats(0.01, 1),
    visits=st.integers(0, 25),
)
def test_every_page_keeps_the_rules(size, most, sources, trust, visits):
    rules = {"size": size, "per_source": most, "trust": {"source 0": trust}, "blocked": ["A1 b1"]}
    front = filled(articles(12, 3, sources), **rules)
    train(front, visits, lambda each: each.source == "source 0")
    chances = np.array(list(front.probabilities().values()))
    assert chances.sum(axis=0) == pytest.approx(1)
    assert 0 < chances.min() <= chances.sum(axis=1).max() <= 1 + 1e-9
    for page in (front.ask() for _ in range(10)):
        assert len({each.story for each in page.articles}) == len(page.action)
        assert max(Counter(each.source for each in page.articles).values()) <= (most or size)
        assert most or len(page.action) == size
        assert not any(id.startswith("1-") for id in page.action)


def test_trust_caps_a_source_however_much_it_is_clicked():
    rows = [{"title": f"a{at} b{at}", "id": at, "source": f"s{at % 5}"} for at in range(30)]
    shares = []
    for trust in (1, 0.25):
        front = filled(rows, size=4, per_source=2, trust={"S0": trust})
        train(front, 200, lambda each: each.source == "s0")
        shares.append(sum(sum(p) for id, p in front.probabilities().items() if int(id) % 5 == 0))
    assert shares == pytest.approx([2, 0.5], abs=0.03)


def test_other_sources_are_sought_below_the_top_stories():
    rows = [{"title": f"a{at} b{at}", "source": "big" if at > 1 else f"s{at}"} for at in range(30)]
    page = filled(rows, candidates=5).ask()
    assert sorted(each.source for each in page.articles) == ["big", "s0", "s1"]


@pytest.mark.parametrize(
    ("entry", "hidden"),
    [
        ("CASINO", "a"),
        ("prize draw", "b"),
        ("tabloid.example", "c"),
        ("https://www.tabloid.example/", "c"),
        ("the  daily", "d"),
        ("赌场", "e"),
        ("cas", ""),
    ],
)
def test_the_block_list(entry, hidden):
    rows = [
        {"id": "a", "title": "Casino's licence renewed"},
        {"id": "b", "title": "Winners named", "text": "A prize-draw ended."},
        {"id": "c", "title": "Rain due", "url": "https://m.tabloid.example/1", "source": "T"},
        {"id": "d", "title": "Prize marrow grown", "source": "The Daily"},
        {"id": "e", "title": "新赌场开业"},
    ]
    assert set("abcde") - set(filled(rows, blocked=[entry]).probabilities()) == set(hidden)


def test_rules_change_and_articles_come_down():
    front = filled(articles(4, 1))
    earlier = front.ask()
    front.configure(size=2, blocked=["a0"])
    front.remove("1-0")
    front.add(articles(4, 1))
    assert sorted(front.ask().action) == ["2-0", "3-0"]
    assert front.ask(section="Tech").action == ("3-0",)
    front.tell(earlier, list(earlier.action))
    assert front.result().clicks_by_position == [1, 1, 1]


def test_clicks_one_at_a_time_count_when_the_page_expires():
    front = filled(window=60, ads={"x": 2, "y": 1}, auction={"exploration": 0, "reserve": 0.5})
    page = front.ask(at=0)
    front.click(page, [page.action[1]])
    front.click(page.id, {"ad": True})
    with pytest.raises(nb.ConflictError):
        front.tell(page, [])
    front.advance(60)
    assert front.result().open == 1
    front.advance(61)
    front.click(page, [page.action[1]])
    with pytest.raises(nb.ConflictError):
        front.click(page, [page.action[0]])
    result = front.result()
    assert (result.expired, result.clicks_by_position) == (1, [0, 1, 0])
    assert result.auction.revenue == page.ad.price > 0


def test_an_overruled_page_teaches_and_is_charged_as_it_was_logged():
    first, second = (
        filled(seed=seed, ads={"a": 1, "b": 2}, auction={"exploration": 9}) for seed in (0, 1)
    )
    differed = 0
    for step in range(60):
        page = first.ask({"x": step % 3}, id=step)
        differed += second.ask({"x": step % 3}, id=step).action != page.action
        second.overrule(page)
        for each in (first, second):
            each.tell(step, {"articles": page.action[step % 3 :], "ad": True})
    assert differed > 20
    assert second.result() == first.result()
    assert second.probabilities({"x": 1}) == first.probabilities({"x": 1})
    with pytest.raises(nb.UnknownIdError):
        second.overrule(page)


def test_a_withdrawn_page_counts_for_nothing_and_open_pages_are_bounded():
    front = filled(max_open=5, ads={"x": 1})
    front.withdraw(front.ask(id=1))
    assert (front.result().asked, front.result().auction.ads[0].shown) == (0, 0)
    pages = [front.ask() for _ in range(8)]
    assert (front.result().open, front.result().expired) == (5, 3)
    front.configure(ads={"z": 1})
    front.tell(pages[-1], {"ad": True})
    assert (front.ask().ad.name, front.result().auction.ads[0].clicks) == ("z", 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda front: front.add({"title": "not in a list"}),
        lambda front: front.add([{"title": "new"}], at="noon"),
        lambda front: front.ask({"age": float("nan")}),
        lambda front: front.ask(at="noon"),
        lambda front: front.ask(section="nowhere"),
        lambda front: front.label("nothing", "sport"),
        lambda front: front.label("0-0", " "),
        lambda front: front.label("0-0", "new", check="yes"),
        lambda front: front.remove("nothing"),
        lambda front: front.withdraw("nothing"),
        lambda front: front.wanted(-1),
        lambda front: front.configure(size=2, trust={"a": 2}),
        lambda front: front.configure(size=2, ads={"a": -1}),
        lambda front: front.configure(ads={"a": 1}, auction={"seed": 1}),
        lambda front: front.configure(blocked="casino"),
        lambda front: front.configure(lifetime=5),
    ],
)
def test_bad_input_changes_nothing(call):
    front = filled()
    before = front.to_bytes()
    with pytest.raises(nb.InputError):
        call(front)
    assert front.to_bytes() == before


def test_an_empty_page_is_refused():
    with pytest.raises(nb.InputError, match="no articles"):
        nb.FrontPage().ask()
    assert nb.FrontPage.from_bytes(nb.FrontPage().to_bytes()).result().articles == 0


def test_pages_and_results_are_plain_json(tmp_path):
    front = filled(ads={"x": 1})
    page = front.ask(id="p")
    assert msgspec.json.decode(msgspec.json.encode(page), type=type(page)) == page
    assert json.loads(json.dumps(front.result().to_dict()))["stories"] == 9
    front.save(tmp_path / "front.nb")
    assert nb.load(tmp_path / "front.nb").recall("p") == page


def run(front, start, stop):
    """Every kind of call, with stories fading and sections changing on the way."""
    for step in range(start, stop):
        random = np.random.default_rng(step)
        front.add(
            [
                {
                    "title": " ".join(f"w{word}" for word in random.integers(step, step + 60, 5)),
                    "text": " ".join(f"w{word}" for word in random.integers(0, 400, 40)),
                    "source": f"s{random.integers(4)}",
                    "section": f"c{random.integers(1 + step // 8)}" if copy else None,
                }
                for copy in range(3)
            ],
            at=100.0 * step,
        )
        front.label(front.wanted(1)[0].id, "c0")
        page = front.ask({"tags": ["a", f"t{step % 3}"]}, id=step, at=100.0 * step)
        (front.tell if step % 3 else front.click)(page, set(page.action[step % 2 :: 2]))
    return front


def new():
    return nb.FrontPage(lifetime=1_500, capacity=40, window=250, ads={"x": 1, "y": 2}, seed=3)


def test_another_process_resumes_to_the_same_bytes(tmp_path):
    run(new(), 0, 30).save(tmp_path / "front.nb")
    code = (
        "import runpy, sys, nextbest as nb; run = runpy.run_path(sys.argv[1])['run'];"
        "run(nb.load(sys.argv[2]), 30, 60).save(sys.argv[2])"
    )
    command = [sys.executable, "-c", code, __file__, tmp_path / "front.nb"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert (tmp_path / "front.nb").read_bytes() == run(new(), 0, 60).to_bytes()


def test_sources_that_differ_in_width_are_different():
    rows = [{"id": 0, "title": "a b", "source": "\uff2e"}, {"id": 1, "title": "c", "source": "N"}]
    assert len(filled(rows, trust={"n": 0}).probabilities()) == 1
