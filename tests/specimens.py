"""A small, used engine of every saved kind and method, and a way to go on using each."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import nextbest as nb
from nextbest import bandits, examples, experiments, offline
from nextbest.coverage.detection import Box
from nextbest.greedy import Scenarios

NETWORK = """network n {}
variable a { type discrete [2] {x, y}; }
variable b { type discrete [2] {x, y}; }
variable c { type discrete [3] {x, y, z}; }
probability (a) { table 0.6, 0.4; }
probability (b | a) { (x) 0.9, 0.1; (y) 0.2, 0.8; }
probability (c | b) { (x) 0.5, 0.3, 0.2; (y) 0.1, 0.1, 0.8; }
"""
WORLDS = [{"a": a, "b": b, "c": a ^ b} for a in (0, 1) for b in (0, 1)]
POINTS = np.random.default_rng(0).normal(size=(30, 3))
PARTS = {
    "objective": Scenarios(
        lambda seen: sum(not seen.items() <= world.items() for world in WORLDS), WORLDS
    ),
    "likelihood": lambda causes, tests: 1 / (1 + np.exp(causes[:, None] - tests)),
}


def _network():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "n.bif").write_text(NETWORK)
        return nb.DiagnosisModel.from_bif(path, target="a")


def _fitted():
    rows = [{"n": x, "w": "ab"[int(y > 0)], "class": int(x + y + z > 0)} for x, y, z in POINTS]
    return nb.DiagnosisModel.fit(rows, "class")


def _front_page():
    front = nb.FrontPage(size=2, ads={"a": 1, "b": 2}, seed=0)
    titles = ["Cup final tonight", "Cup final is postponed", "Rates rise", "Comet seen", "New play"]
    front.add([{"title": t, "section": "ab"[at % 2]} for at, t in enumerate(titles)], at=0)
    return front


def _detection():
    boxes = [Box("a", 50 * (at // 2) + at, 0, 40, 40, score=1 - at / 20) for at in range(12)]
    return nb.Detection(nb.VoteGraph.from_boxes(boxes))


def _make_clicks_only_bandit():
    """Return a bandit with imputed, revised and deferred rewards."""
    bandit, choices = nb.Bandit(list("abc"), seed=0), []
    for step in range(60):
        choices.append(bandit.ask({"age": step % 7}) if step % 9 else bandit.ask_slate(size=2))
        if step % 9 == 8:
            bandit.tell(choices[step - 1 - step % 5], 1)
    for choice in bandit.ask_many([{"age": 3}] * 8):
        bandit.tell(choice, 1)
    return bandit


def _train_from_csv():
    rows = (f"0{10115 + row % 3},{row},{'abc'[row % 2]},{row % 3 // 2}" for row in range(40))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "log.csv"
        path.write_text("\n".join(["postcode,age,action,reward", *rows]))
        return offline.train(path, seed=0)


def _make_experiment_with_periods():
    experiment = nb.Experiment(["control", "new"], split="even", seed=0)
    experiment.tell_period(1, {"control": 510, "new": 490}, {"control": 50, "new": 54})
    return experiment


_MODELS = {
    "printer": lambda: nb.DiagnosisModel.from_yaml(examples.path("printer")),
    "fitted": _fitted,
    "network": _network,
    "pairs": lambda: nb.DiagnosisModel.from_comparisons(POINTS[:8]),
    "function": lambda: nb.DiagnosisModel.from_function(PARTS["likelihood"], range(6), range(6)),
}
_EXPERIMENTS = {name: {"method": name} for name in experiments.METHODS} | {
    "bounded": {"method": "eb-tci", "outcome_type": "bounded", "outcome_range": (0, 1)},
    "good-arm": {"method": experiments.GoodArm(0.5)},
    "linear": {
        "method": experiments.LinearTopTwo([[1, 0], [0, 1], [1, 1]]),
        "outcome_type": "gaussian",
        "sd": 1,
        "margin": 0.1,
    },
}
MAKERS = {
    **{f"bandit-{m}": partial(nb.Bandit, list("abc"), method=m, seed=0) for m in bandits.METHODS},
    **{
        f"experiment-{name}": partial(nb.Experiment, list("abc"), budget=500, seed=0, **settings)
        for name, settings in _EXPERIMENTS.items()
    },
    **{
        f"diagnosis-{name}": lambda m=make: nb.Diagnosis(m(), target_confidence=1)
        for name, make in _MODELS.items()
    },
    "clicks-only-bandit": _make_clicks_only_bandit,
    "csv-trained-bandit": _train_from_csv,
    "periods-experiment": _make_experiment_with_periods,
    "diagnosis-model": _MODELS["fitted"],
    "auction": partial(nb.Auction, {"a": 1, "b": 2}, exploration=4, seed=0),
    "auction-resampling": partial(nb.Auction, {"a": 1, "b": 2}, method="resampling", seed=0),
    "front-page": _front_page,
    "labelling": partial(nb.Labelling, POINTS, samples=50),
    "campaign": lambda: nb.Campaign(
        nb.Network([(at, (3 * at + 1) % 12) for at in range(12)], 0.3), learn=True, evidence=20
    ),
    "detection": _detection,
    "greedy": lambda: nb.Greedy(PARTS["objective"]),
}


def use(engine, steps):
    """Ask and tell for a while, leave an ask open, and return the result."""
    if isinstance(engine, nb.DiagnosisModel):
        engine = nb.Diagnosis(engine)
    if isinstance(engine, nb.FrontPage):
        engine.add([{"title": f"Cup final replay {steps}"}, {"title": f"Storm {steps}"}], at=1)
    for step in range(steps + 1):
        if getattr(engine, "done", False):
            break
        visitor = [{"age": 20 + step, "city": "ab"[step % 2]}]
        choice = engine.ask(*visitor if isinstance(engine, (nb.Bandit, nb.FrontPage)) else ())
        if step < steps:
            engine.tell(choice, _outcome(engine, choice, step))
    return engine.result()


def _outcome(engine, choice, step):
    if isinstance(engine, nb.Diagnosis):
        return choice.options[:1] if choice.multiple else choice.options[0]
    if isinstance(engine, (nb.FrontPage, nb.Campaign)):
        return list(choice.action[:1]) if isinstance(engine, nb.FrontPage) else [choice.action]
    return step % 2 == 0 if isinstance(engine, nb.Detection) else step % 2


def specimen(name):
    engine = MAKERS[name]()
    use(
        engine,
        30
        if name.startswith(("bandit", "experiment", "auction"))
        else 4 - 3 * name.startswith(("diagnosis", "greedy")),
    )
    return engine
