"""Damaged files are read or refused, and never crash anything.

For a deeper search: FUZZ_ROUNDS=2000 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=/some/other/folder.
"""

import io
import json
import os
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import nextbest as nb
from nextbest import examples, news, offline
from nextbest.coverage.detection import read_boxes
from nextbest.experiments.replay import replay
from tests import specimens

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))
TOKENS = [
    *"\"'|:;,.-#%{}[]<>&*!=?\\/ \t\r\n\0é",
    "\n\n",
    "1e999",
    "nan",
    "-1",
    "0",
    "9" * 30,
    "shared",
]
NUMBERS = [-1, 0, 1, 2, 3, 0.5, 70, 10**4, -(10**4), 2**31 - 1, 1e18, 1e300]
CASES = "a,b,n,class\n" + "y,n,1.5,u\nn,y,2,v\ny,y,?,u\nn,n,7,v\nn,y,3,u\n" * 3
EVENT = '{"context": {"a": 1, "b": ["x"]}, "action": "x", "probability": 0.5, "reward": 1}\n'
DECISION = (
    '{"_label_cost": -1, "_label_probability": 0.5, "_labelIndex": 0, "a": [1, 2], "p": [0.5, 0.5],'
    ' "c": {"u": {"a": 1}, "_multi": [{"_tag": "x", "i": {"b": "c"}}, {"_tag": "y"}]}}\n'
)
VOC = (
    "<annotation><filename>a</filename><size><width>90</width><height>90</height></size><object>"
    "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>"
)
FEED = (
    '<rss version="2.0"><channel><item><title>Cup &amp; final</title><link>https://a.example/1</link>'
    "<pubDate>Mon, 04 Jan 2027 10:00:00 GMT</pubDate></item></channel></rss>"
)


def head(name, lines):
    return "".join(examples.path(name).read_text().splitlines(keepends=True)[:lines])


def diagnose(read):
    return lambda path: specimens.use(read(path), 2)


def add_articles(path):
    nb.FrontPage().add(news.read_articles(path).articles)


READERS = {
    "cases.csv": (CASES, diagnose(lambda path: nb.DiagnosisModel.fit(path, "class"))),
    "cases.arff": (
        "@relation r\n@attribute a {x,y}\n@attribute n real\n@data\nx,1\ny,?\n",
        nb.read_table,
    ),
    "symptoms.csv": (
        "cause,symptom,probability,prior\nflu,fever,0.9,3\n,cough,0.5,\ncold,cough,,10\n",
        diagnose(nb.DiagnosisModel.from_symptoms),
    ),
    "model.yaml": (
        "noise: 0.02\nquestions:\n  a: {answers: [x, y, z], usually: {x: 0.8}, cost: 2}\n"
        "  b: {requires: {a: [x]}, group: g, shared_cost: 1, multiple: no}\n"
        "causes:\n  u: {prior: 2, fix: [f], answers: {a: y}}\n  v: {answers: {b: 90%}}\n",
        diagnose(nb.DiagnosisModel.from_yaml),
    ),
    "network.bif": (specimens.NETWORK, diagnose(nb.DiagnosisModel.from_bif)),
    "periods.csv": (head("signup-simulated", 11), lambda path: replay(path).experiment.result()),
    "log.csv": ("a,action,probability,reward\n1,x,0.5,1\n2,y,0.5,0\n", offline.train),
    "log.jsonl": (EVENT * 2, offline.train),
    "log.dsjson": (DECISION * 2, offline.train),
    "cb.vw": ("1:-1:0.5 |u a:1.5 b=c\n2:0:0.5 'tag|u:2 a:3e1 d\n", offline.train),
    "adf.vw": ("shared |u a:1\n0:-1:0.5 |i x b:2\n|i y\n\n" * 2, offline.train),
    "edges.txt": ("# net\n1 2 0.5\n2 3 0.1\n3 1 1\n", nb.Network),
    "edges.csv": (head("referrals-simulated", 6), nb.Network),
    "boxes.csv": ("image,x,y,width,height,score\na,1,2,30,40,0.5\n", read_boxes),
    "boxes.json": ('[{"image_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}]', read_boxes),
    "boxes.xml": (VOC, read_boxes),
    "feed.rss": (FEED, add_articles),
    "articles.csv": (head("articles-simulated", 4), add_articles),
    "articles.jsonl": (
        '{"title": "Cup", "published": 1800000000, "embedding": [1, 2]}\n',
        add_articles,
    ),
}


def garbled(text, dice):
    for _ in range(dice.choice([1, 1, 2, 5])):
        at, other = dice.randrange(len(text) + 1), dice.randrange(len(text) + 1)
        insert = dice.choice([dice.choice(TOKENS), text[other : other + dice.randrange(30)], ""])
        text = text[:at] + insert + text[at + dice.choice([0, 0, 1, 1, 4, 20, 10**6]) :]
    return text


@pytest.mark.parametrize("name", READERS)
def test_garbled_text_is_read_or_refused(name, tmp_path):
    (sample, read), path, dice = READERS[name], tmp_path / name, random.Random(0)
    path.write_text(sample)
    read(path)
    for _ in range(ROUNDS):
        path.write_bytes(garbled(sample, dice).encode())
        with suppress(nb.InputError):
            read(path)


def places(value):
    """Each (container, key) within a JSON value."""
    for key in value if isinstance(value, dict) else range(min(len(value), 4)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


def tampered(data, dice):
    """A saved file that is whole, with one value or array changed. Also says which."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = dice.choice(["state.json", dice.choice(list(members)[1:])])
    if name == "state.json":
        holder, key = dice.choice(list(places(state := json.loads(members[name]))))
        old = holder[key]
        others = [old[:-1], old + old] if isinstance(old, (list, str)) else NUMBERS
        holder[key] = change = dice.choice(others)
        members[name] = json.dumps(state).encode()
    else:
        array, change = np.load(io.BytesIO(members[name])), dice.choice([*NUMBERS, "cut", "all"])
        filled = np.flatnonzero(array).tolist() or range(array.size)
        key = (
            dice.choice([dice.choice(filled), dice.randrange(min(array.size, 40))])
            if array.size
            else None
        )
        if change == "cut" or key is None:
            array = array[..., :-1]
        else:
            with np.errstate(all="ignore"):
                value = np.array(dice.choice(NUMBERS) if change == "all" else change).astype(
                    array.dtype
                )
            array.flat[slice(None) if change == "all" else key] = value
        np.save(written := io.BytesIO(), array)
        members[name] = written.getvalue()
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for each, content in members.items():
            archive.writestr(each, content)
    return result.getvalue(), f"{name}[{key!r}] = {change!r:.80}"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", specimens.MAKERS)
def test_a_tampered_file_is_refused_or_stays_within_its_arrays(name):
    engine, dice, faults = specimens.specimen(name), random.Random(0), []
    for _ in range(ROUNDS):
        data, change = tampered(engine.to_bytes(), dice)
        try:
            specimens.use(type(engine).from_bytes(data, **specimens.PARTS), 3)
        except (IndexError, MemoryError) as error:  # The first is what a bounds check raises.
            faults.append(f"{change}: {error!r}")
        except (
            ArithmeticError,
            LookupError,
            ValueError,
        ):  # Nonsense may fail, if it does so safely.
            pass
    assert faults == []
