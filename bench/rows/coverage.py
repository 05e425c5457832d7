"""Labelling, influence and detection."""

from bench.model import Row, Side
from bench.work.coverage_tables import FILES

TUNED = ["wdbc", "australian", "digits-0123456789", "digits-3589", "letters-EF", "letters-ABCDE"]
UNSEEN = [
    "wine",
    "mushroom",
    "simulated",
    "digits-17",
    "letters-OQ",
    "letters-HKRX",
    "letters-MNUVWY",
]
TABLE_FILES = tuple(FILES.values())
WIKI_VOTE, BCCD = ("coverage/wiki-Vote.txt.gz",), ("coverage/bccd",)


def _activeml(function, method, **arguments):
    label = f"scikit-activeml {method}"
    return Side(
        label, f"coverage_activeml.{function}", "scikit-activeml", {"method": method, **arguments}
    )


def _ours(function, **arguments):
    return Side("nextbest", f"coverage_{function}", arguments=arguments)


def _error(name, tables, key, target=1.0):
    arguments = {"tables": tables, "repeats": 30}
    ours = _ours("labelling.errors", method="auto", **arguments)
    peers = tuple(_activeml("errors", method, **arguments) for method in ("margin", "badge"))
    return Row(f"labelling: {name}", "% wrong", ours, peers, "lower", target, key, TABLE_FILES, 1)


def _batch(method, peer, target, samples=5_000):
    name = f"labelling: 10 of 15,000 x 10 with {samples:,} separators, {method} against {peer}"
    ours = _ours("labelling.batch_milliseconds", method=method, samples=samples)
    return Row(name, "ms", ours, (_activeml("batch_milliseconds", peer),), "lower", target)


def _wiki_vote(name, probability, key, better, target):
    arguments = {"probability": probability}
    peer = Side("cynetdiff, CELF", "coverage_cynetdiff.wiki_vote", "cynetdiff", arguments)
    ours, unit = _ours("influence.wiki_vote", **arguments), "s" if key == "seconds" else "nodes"
    name = f"influence: {name} 50 seeds on wiki-Vote at p = {probability}"
    return Row(name, unit, ours, (peer,), better, target, key, WIKI_VOTE, 1)


def _precision(method, first, recall, target=None):
    ours = _ours("detection.precision", method=method, first=first)
    arguments = {"method": "suppression", "first": first}
    peer = Side("best non-maximum suppression", "coverage_detection.precision", None, arguments)
    images = "5 BCCD images not tuned on" if first else "all BCCD images"
    name = f"detection: precision at {recall}% recall, {method}, {images}"
    return Row(name, "%", ours, (peer,), "higher", target, str(recall), BCCD, 1)


def _simulated(method):
    ours = _ours("detection.simulated_precision", method=method)
    function, arguments = "coverage_detection.simulated_precision", {"method": "suppression"}
    peer = Side("best non-maximum suppression", function, None, arguments)
    name = f"detection: precision at 80% recall, {method}, simulated images"
    return Row(name, "%", ours, (peer,), "higher", repeats=1)


ROWS = [
    _error("WDBC, mean of 20, 40 and 60 labels", TUNED, "wdbc", None),
    _error("Australian, mean of 20, 40 and 60 labels", TUNED, "australian", None),
    *(_error(f"{n} labels, 6 tables tuned on", TUNED, n, None) for n in ("20", "40", "60")),
    _error("mean of 20, 40 and 60 labels, 6 tables tuned on", TUNED, "all"),
    *(_error(f"{n} labels, 7 tables not tuned on", UNSEEN, n) for n in ("20", "40", "60")),
    _batch("auto", "batchbald", 2),
    _batch("batch-greedy", "batchbald", 2),
    _batch("auto", "margin", None),
    _batch("auto", "margin", 1, samples=1_000),  # The default.
    _batch("margin", "margin", None),
    _wiki_vote("time for", 0.05, "seconds", "lower", 20),
    _wiki_vote("spread of", 0.05, "spread", "higher", None),
    _wiki_vote("time for", 0.02, "seconds", "lower", None),
    _wiki_vote("spread of", 0.02, "spread", "higher", None),
    Row(
        "influence: memory for 50 seeds among 5M simulated edges",
        "MB",
        _ours("influence.large_megabytes"),
        (Side("the stated bound", "coverage_influence.stated", None, {"value": 4_000}),),
        "lower",
        1,
        repeats=1,
    ),
    Row(
        "influence: seeds for 99% of wiki-Vote's core, in batches of 10",
        "seeds",
        _ours("influence.seeds_needed", size=10),
        (Side("one at a time", "coverage_influence.seeds_needed", None, {"size": 1}),),
        "lower",
        1 / 1.1,
        data=WIKI_VOTE,
        repeats=1,
    ),
    *(_precision("auto", 0, recall) for recall in (20, 40, 60)),
    _precision("auto", 0, 80, 1),
    _precision("auto", 5, 80, 1),
    _precision("actdet", 0, 80),
    *(_simulated(method) for method in ("auto", "actdet")),
]
