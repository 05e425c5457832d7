"""Diagnosis."""

from bench.model import Row, Side
from bench.work.diagnosis_quality import FILES

TUNED = ["soybean", "audiology", "zoo", "mushroom", "heart", "australian"]
UNTUNED = ["digits", "letters", "pathfinder", "alarm", "win95pts"]
_BOUNDS = {"sure": 70, "right if sure": 95, "least p-value": 0.05, "cost": 108, "megabytes": 500}
_STATED = Side("the stated bound", "diagnosis_cases.stated", arguments=_BOUNDS)


def _ours(function, **arguments):
    return Side("nextbest", f"diagnosis.{function}", arguments=arguments)


def _numpy(label, function, **arguments):
    return Side(label, f"diagnosis_numpy.{function}", arguments=arguments)


def _speed(name, ours, peers, target, unit="ms", **more):
    return Row(f"diagnosis speed: {name}", unit, ours, tuple(peers), "lower", target, **more)


def _table(kind):
    name = f"a question at 1,100 x 950, {kind} simulated table, over whole cases"
    peer = _numpy("float32 NumPy", "table_question", kind=kind)
    return _speed(name, _ours("table_question", kind=kind), [peer], 1)


def _network(name):
    function = "diagnosis_networks.pyagrum_network"
    peers = [
        Side(f"pyAgrum, {style}", function, "pyagrum", {"name": name, "style": style})
        for style in ("joint", "clamp")
    ]
    peers.append(Side("pgmpy", "diagnosis_networks.pgmpy_network", "pgmpy", {"name": name}))
    ours = _ours("network_question", name=name)
    return _speed(f"a question on {name}", ours, peers, 10, data=(FILES[name],), repeats=1)


def _quality(title, names, repeats):
    arguments = {"names": names, "repeats": repeats}
    ours = Side("nextbest", "diagnosis_quality.ours", arguments=arguments)
    rival = Side("scikit-learn", "diagnosis_quality.rivals", arguments=arguments)
    files = tuple(FILES[name] for name in names if name in FILES)
    rows = [
        ("accuracy against a forest's less 1 point", "%", rival, "higher", 1, "accuracy"),
        ("questions against an entropy tree's", "a case", rival, "lower", 1 / 0.9, "questions"),
        ("all cases that end sure", "%", _STATED, "higher", 1, "sure"),
        ("sure cases that are right", "%", _STATED, "higher", 1, "right if sure"),
        ("worst table's chance of so few right", "p", _STATED, "higher", 1, "least p-value"),
    ]
    return [
        Row(f"diagnosis on {title}: {name}", unit, ours, (peer,), better, target, key, files, 1)
        for name, unit, peer, better, target, key in rows
    ]


def _heart(name, unit, peer, better, key):
    ours = Side("nextbest", "diagnosis_quality.heart", arguments={"confidence": 0.8})
    name = f"diagnosis on heart with Turney's costs, at 80% confidence: {name}"
    return Row(name, unit, ours, (peer,), better, 1, key, (FILES["heart"],), 1)


def _every_test(learner):
    function = "diagnosis_quality.heart_with_every_test"
    peer = Side(learner, function, arguments={"learner": learner})
    return _heart("accuracy against every test's less 2 points", "%", peer, "higher", "accuracy")


_PAIRS = "all 1.41M pairs of 1,682 simulated items"
ROWS = [
    _table("dense"),
    _table("sparse"),
    _speed(
        "a question at 1,100 x 950, against a network library",
        _ours("table_question", kind="dense"),
        [Side("pyAgrum", "diagnosis_networks.pyagrum_table", "pyagrum")],
        1000,
        repeats=1,
    ),
    _network("win95pts"),
    _network("pathfinder"),
    _speed(_PAIRS, _ours("pairs"), [_numpy("chunked NumPy", "pairs")], 10, "s", key="seconds"),
    _speed(f"memory for {_PAIRS}", _ours("pairs"), [_STATED], 1, "MB", key="megabytes"),
    _speed(
        "a DiRECt question at 20,000 x 250 x 1,000 regions, simulated",
        _ours("direct_question"),
        [_numpy("vectorised NumPy", "direct_question")],
        10,
    ),
    *_quality("6 tables tuned on", TUNED, 3),
    *_quality("2 real and 3 simulated tables not tuned on", UNTUNED, 1),
    _every_test("nextbest"),
    _every_test("forest"),
    _heart("mean cost", "dollars", _STATED, "lower", "cost"),
]
