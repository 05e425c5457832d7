"""For each limit, ordinary use of simulated input that has a given size."""

import math
import os
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import nextbest as nb
from bench.limits import served
from bench.measure import peak_megabytes
from nextbest import diagnosis
from nextbest.runner import Runner

RANDOM = np.random.default_rng(0)
EVENT = {"action": "x", "probability": 0.5, "reward": 1}


def _rows(size: int, width: int) -> int:
    return -(-size // width)


def _file(name: str, text: str) -> Path:
    Path(name).write_text(text)
    return Path(name)


def _saved_file(size: int) -> None:
    from nextbest.core.files import read_bytes

    with Path("large").open("wb") as file:
        file.truncate(size)
    read_bytes("large")


def _cells(size: int) -> None:
    rows = pl.int_range(_rows(size, 100)) % 977
    pl.select(**{f"c{at}": rows for at in range(100)}, eager=False).sink_parquet("a.parquet")
    nb.read_table("a.parquet").numbers("c0")


def _sheet(size: int) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [f"c{at}" for at in range(100)])
        sheet.write_row(_rows(size, 100) - 1, 0, range(100))
    nb.read_table("a.xlsx")


def _log_line(size: int) -> None:
    from nextbest.offline import train

    line = '{"action": "x", "probability": 0.5, "reward": 1, "text": "%s"}\n'
    train(_file("a.jsonl", line % ("a" * (size - len(line) + 2))))


def _decide(context=None, actions=("x", "y")) -> None:
    bandit = nb.Bandit()
    for _ in range(3):
        bandit.tell(bandit.ask(context, actions), 1)
    nb.Bandit.from_bytes(bandit.to_bytes())


def _nested(depth: int):
    return {"a": _nested(depth - 1)} if depth else 1.0


def _parquet_files(size: int) -> None:
    from nextbest.offline import evaluate

    pl.DataFrame([EVENT, EVENT | {"action": "y"}]).write_parquet("first")
    Path("log").mkdir()
    for at in range(size):
        Path(f"log/{at}.parquet").write_bytes(Path("first").read_bytes())
    evaluate("log", {}, runner=Runner(workers=1))


def _label(size: int = 400, width: int = 5, classes: int = 2, samples: int = 1_000) -> None:
    job = nb.Labelling(RANDOM.normal(size=(size, width)), samples=samples)
    for row in range(2 * classes):
        job.observe(row, row % classes)
    job.ask_batch(2)


def _edges(size: int) -> None:
    ends = RANDOM.integers(size // 10, size=(2, size), dtype=np.int32)
    nb.Campaign(nb.Network(pl.DataFrame({"source": ends[0], "target": ends[1]}), 0.01)).ask()


def _votes(size: int) -> None:
    from nextbest.coverage.detection import Box

    corners = RANDOM.uniform(0, 500, (_rows(size, 64), 3)).tolist()
    boxes = [Box(at // 200, x, y, 40, 40, s / 500) for at, (x, y, s) in enumerate(corners)]
    nb.Detection(nb.VoteGraph.from_boxes(boxes)).ask()


def _pixels(size: int) -> None:
    from PIL import Image

    from nextbest.coverage.detection import find_images, hough_circles

    Image.new("L", (5_000, _rows(size, 5_000)), 255).save("a.png")
    hough_circles(find_images("a.png"), 40, 42)


def _titles(count: int):
    for at in range(count):
        words = np.random.default_rng(at // 5).integers(30_000, size=8)
        yield {"id": at, "title": " ".join(f"w{word}" for word in words) + f" n{at % 5}"}


def _front(articles=None, **settings) -> None:
    front = nb.FrontPage(**settings)
    report = front.add(_titles(6_000) if articles is None else articles)
    if report.skipped or report.notes:
        raise nb.InputError(str((report.skipped + report.notes)[0]))
    front.tell(front.ask({"age": 31}), [])
    nb.FrontPage.from_bytes(front.to_bytes())


def _feed(size: int) -> None:
    from nextbest.news import read_upload

    item = f"<item><title>Cup final</title><description>{'word ' * 200}</description></item>"
    text = f"<rss><channel>{item * (size // len(item) - 1)}</channel></rss>"
    if problems := read_upload(text.ljust(size).encode(), "a.rss").problems:
        raise nb.InputError(str(problems[0]))


def _visit(test, visitors: int, told: bool, users: bool = False) -> None:
    for at in range(visitors):
        choice = test.ask(at if users else None, at=0)
        if told:
            test.tell(choice, at % 2)
    test.result()
    nb.Experiment.from_bytes(test.to_bytes())


def _periods(count: int, arms: int) -> None:
    from nextbest.experiments.replay import replay

    period, arm = np.divmod(np.arange(count * arms), arms)
    sums = RANDOM.binomial(1, 0.05, count * arms)
    rows = {"period": period, "arm": arm, "visitors": np.ones_like(arm), "sums": sums}
    replay(pl.DataFrame(rows)).experiment.result()


def _linear(features: int, answers: int) -> None:
    from nextbest.experiments import LinearTopTwo

    vectors = RANDOM.normal(size=(answers, features)).tolist()
    method = LinearTopTwo(np.eye(features), {f"a{at}": each for at, each in enumerate(vectors)})
    _visit(nb.Experiment(range(features), "gaussian", sd=1, method=method), features + 5, True)


def _simulate(runs: int) -> None:
    from nextbest.simulation.experiment import simulate

    simulate([0.2, 0.8], runs=runs, runner=Runner(workers=1))


def _play(runs: int) -> None:
    from nextbest.simulation.bandit import play_table

    play_table({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "y", runs=runs, runner=Runner(workers=1))


def _stated(causes: int, tests: int, **options):
    return nb.DiagnosisModel.from_arrays(RANDOM.uniform(0.1, 0.9, (causes, tests)), **options)


def _diagnose(model, method="auto") -> None:
    case = nb.Diagnosis(model, method)
    if not case.done:
        case.tell(question := case.ask(), question.options[0])
    case.result()


def _regions(size: int) -> None:
    decisions = [[at % 1_000, (at + 1) % 1_000] for at in range(_rows(size, 1_000))]
    _diagnose(_stated(len(decisions), 10, decisions=decisions))


def _classes(size: int) -> None:
    answers = RANDOM.integers(2, size=(size, 20)).repeat(3, axis=0)
    cases = pl.DataFrame(answers).with_columns(pl.Series("class", np.arange(size).repeat(3)))
    _diagnose(nb.DiagnosisModel.fit(cases))


def _function(size: int) -> None:
    def heard(thresholds, volumes):
        return 1 / (1 + np.exp(thresholds[:, None] - volumes))

    _diagnose(nb.DiagnosisModel.from_function(heard, range(10), np.linspace(0, 10, size)))


def _network(size: int) -> None:
    """A ring of nodes that a child of each pair makes one clique, as large as the size allows."""
    count = int(math.log2(size)) - 1 + size % 2
    pairs = [(a, b) for a, b in product(range(count), repeat=2) if a < b]
    names = [*(f"n{at}" for at in range(count)), *(f"t{a}_{b}" for a, b in pairs)]
    given = "(x, x) 0.9, 0.1; (x, y) 0.2, 0.8; (y, x) 0.3, 0.7; (y, y) 0.1, 0.9;"
    lines = [
        "network n {}",
        *(f"variable {name} {{ type discrete [2] {{x, y}}; }}" for name in names),
        *(f"probability (n{at}) {{ table 0.5, 0.5; }}" for at in range(count)),
        *(f"probability (t{a}_{b} | n{a}, n{b}) {{ {given} }}" for a, b in pairs),
    ]
    _diagnose(nb.DiagnosisModel.from_bif(_file("a.bif", "\n".join(lines)), target="n0"))


def _handwritten(size: int) -> None:
    text = "questions:\n" + "".join(f"  q{at}:\n" for at in range(200)) + "causes:\n"
    line = "  c{0:06}: {{answers: {{q{1:<3}: yes, q{2:<3}: 0.5}}}}\n"
    count = (size - len(text)) // len(line.format(0, 0, 0))
    text += "".join(line.format(at, at % 100, 100 + at // 100 % 100) for at in range(count))
    _diagnose(nb.DiagnosisModel.from_yaml(_file("a.yaml", text.ljust(size))))


def _enumerate(size: int) -> None:
    _diagnose(_stated(20, 30), diagnosis.EC2(size=size))


def _optimal(tests: int) -> None:
    diagnosis.optimal_tree(nb.DiagnosisModel.from_arrays(RANDOM.integers(2, size=(5, tests))))


def _overlapping(causes: int, tests: int, regions: int, share: float) -> None:
    inside = RANDOM.random((causes, regions)) < share
    answers = RANDOM.integers(2, size=(causes, tests))
    _diagnose(nb.DiagnosisModel.from_arrays(answers, decisions=inside), "hec")


def _asks(size: int) -> None:
    case = nb.Diagnosis(_stated(5, 5))
    for id in range(size):
        case.ask(id=id)


def _auction(ads: int) -> None:
    auction = nb.Auction(dict.fromkeys(range(ads), 1.0), exploration=2)
    for _ in range(5):
        auction.tell(auction.ask(), True)
    auction.result()


TRIALS = {
    "core.NAME_LENGTH": lambda n: nb.Bandit(["x"]).ask(id="a" * n),
    "core.FILE_BYTES": _saved_file,
    "tables.COLUMNS": lambda n: nb.read_table(
        _file("a.csv", ",".join(f"c{at}" for at in range(n)) + f"\n{','.join('1' * n)}" * 20)
    ),
    "tables.CELLS": _cells,
    "tables.SHEET_CELLS": _sheet,
    "tables.LINE_LENGTH": _log_line,
    "runner.WORKERS": lambda n: Runner(workers=n),
    "bandits.CANDIDATES": lambda n: _decide({"age": 31}, range(n)),
    "bandits.FEATURES": lambda n: _decide(RANDOM.normal(size=n)),
    "bandits.NESTING": lambda n: _decide(_nested(n)),
    "bandits.REQUEST_BYTES": lambda n: _decide("a" * (n - 10)),
    "bandits.SLATE_SIZE": lambda n: nb.Bandit(range(100_000)).ask_slate({"age": 31}, size=n),
    "auctions.ADS": _auction,
    "offline.FILES": _parquet_files,
    "coverage.CLASSES": lambda n: _label(size=1_000, classes=n),
    "coverage.SEPARATORS": lambda n: _label(samples=n),
    "coverage.SEPARATOR_WEIGHTS": lambda n: _label(width=999, classes=10, samples=_rows(n, 10**4)),
    "coverage.EDGES": _edges,
    "coverage.SIMULATIONS": lambda n: nb.Campaign(nb.Network([(1, 2)], 0.5)).spread([1], runs=n),
    "coverage.VOTES": _votes,
    "coverage.PIXELS": _pixels,
    "news.ARTICLES": lambda n: _front(_titles(n)),
    "news.CAPACITY": lambda n: _front(_titles(n), capacity=n),
    "news.DIMENSIONS": lambda n: _front(
        each | {"embedding": RANDOM.normal(size=n)} for each in _titles(2_000)
    ),
    "news.PAGE_SIZE": lambda n: _front(size=n, candidates=100),
    "news.CANDIDATES": lambda n: _front(candidates=n),
    "news.SECTIONS": lambda n: _front(
        each | {"section": f"s{each['id'] % n}"} for each in _titles(600)
    ),
    "news.RULES": lambda n: _front(blocked=[f"b{at} c{at}" for at in range(n)]),
    "news.PHRASE": lambda n: _front(blocked=[" ".join(["word"] * n)]),
    "news.URL_LENGTH": lambda n: _front(
        [{"title": "Cup", "url": "https://a.example/".ljust(n, "a")}]
    ),
    "news.LABEL_LENGTH": lambda n: _front([{"title": "Cup", "source": "a" * n}]),
    "news.FEED_BYTES": _feed,
    "experiments.ARMS": lambda n: _visit(nb.Experiment(range(n)), 10_000, True),
    "experiments.WAITING": lambda n: _visit(nb.Experiment([0, 1], window=1), n, False),
    "experiments.USERS": lambda n: _visit(nb.Experiment([0, 1], stopping="never"), n, True, True),
    "experiments.PERIODS": lambda n: _periods(n, 2),
    "experiments.PERIOD_CELLS": lambda n: _periods(_rows(n, 1_000), 1_000),
    "experiments.FEATURES": lambda n: _linear(n, 10),
    "experiments.ANSWERS": lambda n: _linear(10, n),
    "experiments.RUNS": _simulate,
    "simulation.RUNS": _play,
    "diagnosis.TABLE_CELLS": lambda n: _diagnose(_stated(_rows(n, 10_000), 10_000)),
    "diagnosis.REGION_CELLS": _regions,
    "diagnosis.OPTIONS": lambda n: _diagnose(
        nb.DiagnosisModel.from_arrays(RANDOM.dirichlet(np.ones(n), (50, 20)))
    ),
    "diagnosis.CLASSES": _classes,
    "diagnosis.FUNCTION_TESTS": _function,
    "diagnosis.ITEMS": lambda n: _diagnose(
        nb.DiagnosisModel.from_comparisons(RANDOM.normal(size=(n, 3)))
    ),
    "diagnosis.NETWORK_CELLS": _network,
    "diagnosis.MODEL_CHARACTERS": _handwritten,
    "diagnosis.HYPOTHESES": _enumerate,
    "diagnosis.OPTIMAL_TESTS": _optimal,
    "diagnosis.BATCH": lambda n: nb.Diagnosis(_stated(300, 400)).ask_many(n),
    "diagnosis.ASKS": _asks,
    "service.CANDIDATES": served.candidates,
    "service.CASE_EVENTS": served.steps,
    "service.CLICKS": served.clicks,
    "service.KEYS": served.keys,
}
# These bound a search, so their size cannot be chosen. Each trial would go far past its limit.
SEARCHES = {
    "diagnosis.HEC_TERMS": lambda _: _overlapping(200, 20, regions=60, share=0.5),
    "diagnosis.HEC_WORK": lambda _: _overlapping(20_000, 400, regions=11, share=0.5),
    "diagnosis.OPTIMAL_STATES": lambda _: diagnosis.optimal_tree(_stated(30, 20)),
    "diagnosis.TREE_NODES": lambda _: diagnosis.policy_tree(
        _stated(2_000, 60), depth=40, least_chance=0
    ),
}


def attempt(name: str, size: int, limit: int, folder: str, replies) -> None:
    """Run one trial in this process, and reply with how it ended."""
    os.chdir(folder)
    try:
        (TRIALS | SEARCHES)[name](size)
        ending = "ran"
    except nb.InputError as error:
        ending = "refused" if f"{limit:,}" in str(error) else f"FAILED ({error})"
    replies.put(f"{ending}, {sum(os.times()[:4]):.1f} s, {peak_megabytes():,.0f} MB")
