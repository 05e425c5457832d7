import csv
import gzip

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.stats import binomtest
from sklearn.naive_bayes import ComplementNB

import nextbest as nb
from nextbest.news.bayes import SMOOTHING, Bayes
from nextbest.news.drift import Watch
from nextbest.simulation.news_wire import Wire


def wired(count, seed=0):
    wire = Wire(seed, labelled=1)
    return [wire.next() | {"published": None} for _ in range(count)]


def held_out(front, articles):
    front = nb.FrontPage.from_bytes(front.to_bytes())
    front.add(each | {"section": None} for each in articles)
    guesses = {each.id: each.section for each in front.headlines()}
    return np.mean([guesses[str(each["id"])] == each["section"] for each in articles])


@pytest.fixture(scope="module")
def ag_news(data):
    rows = csv.reader(
        gzip.decompress(data("news/ag_news_test.csv.gz").read_bytes()).decode().splitlines()
    )
    return [{"id": at, "section": a, "title": b, "text": c} for at, (a, b, c) in enumerate(rows)]


def test_bayes_agrees_with_scikit_learn():
    random, model = np.random.default_rng(0), Bayes()
    counts, sections = random.poisson(0.5, (200, 30)), random.integers(6, size=200)
    rows = [np.repeat(np.arange(30, dtype=np.int32), row) for row in counts]
    for row, section in zip(rows, sections, strict=True):
        model.learn(row, section, 1.0)
    reference = ComplementNB(alpha=SMOOTHING).fit(csr_matrix(counts), sections)
    for row, scores in zip(rows, reference.predict_joint_log_proba(counts), strict=True):
        lead = np.diff(np.sort(scores))[-1] / len(row) ** 0.5
        assert model.predict(row) == (scores.argmax(), pytest.approx(lead, abs=1e-6))


def test_ag_news(ag_news):
    front, right = nb.FrontPage(capacity=1), 0
    front.add(ag_news[:3_800])
    for article in ag_news[3_800:]:
        front.add([article | {"section": None}])
        right += front.headlines()[0].section == article["section"]
        front.label(article["id"], article["section"], check=True)
    assert right / 3_800 >= 0.89
    assert front.result().accuracy.drops == 0


def test_a_file_sorted_by_section_loses_nothing(ag_news):
    mixed, ordered = nb.FrontPage(), nb.FrontPage()
    mixed.add(ag_news[:3_000])
    ordered.add(sorted(ag_news[:3_000], key=lambda each: each["section"]))
    assert ordered.result().accuracy.drops > 0
    assert held_out(ordered, ag_news[-500:]) == held_out(mixed, ag_news[-500:])


def test_wanted_labels_teach_more_than_random_ones():
    gains = []
    for seed in range(3):
        articles, scores = wired(1_500, seed), []
        truth = {each["id"]: each["section"] for each in articles}
        for wanted in (True, False):
            front = nb.FrontPage()
            front.add(each | {"section": None} for each in articles[:1_000])
            drawn = iter(np.random.default_rng(seed).permutation(list(truth)[:1_000]).tolist())
            for _ in range(15):
                for each in front.wanted(10):
                    id = each.id if wanted else next(drawn)
                    front.label(id, truth[id])
            scores.append(held_out(front, articles[1_000:]))
        gains.append(scores[0] - scores[1])
    assert np.mean(gains) > 0.03


def test_it_reports_and_follows_drift():
    articles, front = wired(3_000), nb.FrontPage()
    front.add(articles[:2_000])
    assert front.result().accuracy.drops == 0
    swap = {"sport": "world", "world": "health", "health": "sport"}
    later = [each | {"section": swap.get(each["section"], each["section"])} for each in articles]
    front.add(later[2_000:2_060])
    drop = front.result().accuracy.last_drop
    assert drop.before > 0.9 > drop.after
    copy = nb.FrontPage.from_bytes(front.to_bytes())
    for each in (front, copy):
        each.add(later[2_060:2_500])
    assert copy.to_bytes() == front.to_bytes()
    assert held_out(front, later[2_500:]) > 0.85


@pytest.mark.parametrize("accuracy", [0.5, 0.9, 0.99])
def test_false_alarms_are_rare(accuracy):
    """At the promised 1 in 100,000 checks, more than 7 here has a chance of 0.1%."""
    watch = Watch()
    for right in (np.random.default_rng(0).random(200_000) < accuracy).tolist():
        watch.record(right)
    assert watch.alarms <= 7


def test_only_checks_count_towards_accuracy():
    articles, front = wired(200), nb.FrontPage()
    truth = {each["id"]: each["section"] for each in articles}
    front.add(articles[:100] + [each | {"section": None} for each in articles[100:]])
    before, saved, wanted = front.result().accuracy.checks, front.to_bytes(), front.wanted(12)
    assert front.to_bytes() == saved
    for each in wanted:
        front.label(each.id, truth[each.id], check=each.check)
    accuracy = front.result().accuracy
    assert accuracy.checks == before + 3
    reference = binomtest(round(accuracy.value * accuracy.checks), accuracy.checks)
    assert accuracy.interval == pytest.approx(reference.proportion_ci(method="wilson"))


def test_a_corrected_label_is_taken_back():
    front = nb.FrontPage()
    front.add({"id": at, "title": t} for at, t in enumerate(["goal", "chip", "goal kick"]))
    front.label(1, "tech")
    front.label(0, "tehc")
    front.label(0, "sport")
    assert front.headlines()[2].section == "sport"
    before = front.to_bytes()
    front.label(0, "Sport")
    assert front.to_bytes() == before
