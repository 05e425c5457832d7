"""`nextbest diagnosis`: run a case, or fit, teach, evaluate or export a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from nextbest.cli.locking import changing
from nextbest.cli.output import (
    PERCENT,
    WRITTEN,
    Json,
    printable,
    progress,
    say,
    say_json,
    say_table,
)
from nextbest.core.errors import InputError

if TYPE_CHECKING:
    from nextbest.diagnosis import DiagnosisModel

app = App(name="diagnosis", help_format="markdown", help="Find a cause in few questions.")

_DEMO_ANSWERS = {
    "trouble": "nothing comes out",
    "power-light": "steady",
    "connection": "Wi-Fi",
    "computer-says": "offline",
    "other-device": True,
    "wifi-light": True,
    "same-network": True,
    "vpn": True,
    "recent": ["computer update"],
}


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    """How a file becomes a model."""

    target: str | None = None
    """The column, or the network's node, that holds the cause."""
    costs: Path | None = None
    """A table of tests and their costs."""
    questions: Path | None = None
    """A YAML file or a table with the tests' wording, costs and dependencies."""
    ignore: tuple[str, ...] = ()
    """A column never to ask about. Repeat it for more."""
    keep: tuple[str, ...] = ()
    """A column to ask about even if it looks like an id, free text or the answer."""
    blanks: Literal["unknown", "answer"] = "unknown"
    """Whether a blank cell is no evidence, or the answer "not recorded"."""
    fault: tuple[str, ...] = ()
    """A node of the network that can be at fault. Repeat it for more."""
    test: tuple[str, ...] = ()
    """A node of the network that can be observed. Repeat it for more."""
    seed: int = 0
    """The same seed gives the same model."""

    def details(self) -> dict[str, Any]:
        return {"costs": self.costs, "questions": self.questions}

    def fitting(self) -> dict[str, Any]:
        columns = {"ignore": self.ignore, "keep": self.keep, "blanks": self.blanks}
        return {**self.details(), **columns, "seed": self.seed}

    def model(self, source: str | None) -> "DiagnosisModel":
        """The model in a file of any kind, or the example."""
        from nextbest import examples
        from nextbest.diagnosis import DiagnosisModel
        from nextbest.tables.text import extension

        path = source or str(examples.path("printer"))
        kind = extension(path)
        if kind == ".bif":
            nodes = {"faults": self.fault or None, "tests": self.test or None}
            return DiagnosisModel.from_bif(path, self.target, **nodes, **self.details())
        if kind in (".yaml", ".yml", ".nextbest"):
            if self != Reading(seed=self.seed):
                raise InputError(f"{path} is a whole model, so it takes no option but --seed")
            return (DiagnosisModel.load if kind == ".nextbest" else DiagnosisModel.from_yaml)(path)
        if self.questions and extension(self.questions) == ".json":
            return DiagnosisModel.from_ddxplus(self.questions, path, self.seed)
        if self.target is not None:
            model = DiagnosisModel.fit(path, self.target, **self.fitting())
            _say_left_out(model.left_out)
            return model
        try:
            return DiagnosisModel.from_symptoms(path, **self.details())
        except InputError as error:
            raise InputError(f"{error} (for a table of past cases, give --target)") from error


@Parameter(name="*")
@dataclass(frozen=True)
class Stopping:
    """When a case is over."""

    confidence: Annotated[float, PERCENT, Parameter(alias="--target-confidence")] = 0.95
    """How likely the answer must be for a case to end "sure"."""
    budget: float | None = None
    """The most that a case's tests may cost. A test costs 1 unless the model says."""


_READING, _STOPPING = Reading(), Stopping()


def _say_left_out(columns: dict[str, str]) -> None:
    for title, reason in columns.items():
        say(f"Left out {title!r}: {reason}.", "dim", stderr=True)
    if columns:
        say("--keep COLUMN asks one all the same, if it varies.", "dim", stderr=True)


@app.command
def run(
    model: str | None = None,
    *,
    reading: Reading = _READING,
    stopping: Stopping = _STOPPING,
    method: str = "auto",
    answer: tuple[str, ...] = (),
    batch: int = 1,
    min_gain: float | None = None,
    json: Json = False,
) -> None:
    """Ask a person at the terminal until the cause is found.

    Args:
        model: A saved .nextbest model, a YAML model, a BIF network, a cause-symptom list, or with
            --target a table of past cases. By default, the printer example.
        method: How questions are chosen.
        answer: Something already known, as TEST=ANSWER. Repeat it for more.
        batch: How many questions to choose at once, as for a form or a lab order.
        min_gain: The fewest nats worth a question. With 0, it asks while anything helps.
    """
    from nextbest.cli.diagnosis_prompts import interview, volunteer
    from nextbest.diagnosis import Diagnosis

    settings = (method, stopping.confidence, stopping.budget)
    case = Diagnosis(reading.model(model), *settings, min_gain=min_gain, seed=reading.seed)
    for each in answer:
        volunteer(case, each)
    interview(case, batch)
    if json:
        answers = [{"test": test, "answer": given} for test, given in case.answers.items()]
        say_json({**case.result().to_dict(), "answers": answers})
    else:
        say(f"\n{case.result()}\n", "bold")
        for each_leader in case.evidence(min(3, len(case.result().shortlist))):
            say(each_leader)


@app.command
def fit(
    source: str, *, out: Annotated[Path, WRITTEN], reading: Reading = _READING, json: Json = False
) -> None:
    """Make a model from a file, and save it so that it opens at once.

    Args:
        source: A table of past cases (with --target), a cause-symptom list, YAML or BIF.
        out: Where to save the model. Its name must end in .nextbest.
    """
    if out.suffix.lower() != ".nextbest":
        raise InputError(f"--out must end in .nextbest, not {out.name!r}")
    model = reading.model(source)
    model.save(out)
    causes, tests = len(model.causes), len(model.tests)
    if json:
        say_json({"out": str(out), "causes": causes, "tests": tests, "left_out": model.left_out})
    else:
        say(f"Saved a model of {causes:,} causes and {tests:,} tests to {out}.")


@app.command
@changing("model")
def resolve(model: Path, cause: str, *, answer: tuple[str, ...] = (), json: Json = False) -> None:
    """Teach a saved model a solved case.

    Args:
        model: A .nextbest model, which is replaced by the one that has learned.
        cause: What the cause turned out to be.
        answer: One of the case's answers, as TEST=ANSWER. Repeat it for more.
    """
    from nextbest.cli.diagnosis_prompts import volunteer
    from nextbest.diagnosis import Diagnosis, DiagnosisModel

    case = Diagnosis(DiagnosisModel.load(model))
    for each in answer:
        volunteer(case, each)
    case.resolve(cause)
    case.model.save(model)
    if json:
        say_json({"model": str(model), "solved": case.model.solved})
    else:
        say(f"Saved {model}. Solved cases learned from: {case.model.solved:,}.")


@app.command
def evaluate(
    cases: str,
    *,
    reading: Reading = _READING,
    stopping: Stopping = _STOPPING,
    method: tuple[str, ...] = ("auto",),
    folds: int = 5,
    repeats: int = 1,
    time: str | None = None,
    chart: Annotated[Path | None, WRITTEN] = None,
    reliability_chart: Annotated[Path | None, WRITTEN] = None,
    json: Json = False,
) -> None:
    """Compare methods, a decision tree and a forest on held-out cases.

    Args:
        cases: A table of past cases. The cause is in --target, by default "class".
        method: A method to compare. Repeat it for more.
        folds: How many parts to hold out in turn.
        repeats: How many times to do so, with other splits.
        time: A column of dates. Only the newest part is held out.
        chart: Where to draw accuracy against cost: .html, .svg or .png.
        reliability_chart: Where to draw accuracy against stated confidence.
    """
    from nextbest import charts
    from nextbest.simulation import diagnosis, diagnosis_charts

    wanted = (
        (chart, diagnosis_charts.cost_chart),
        (reliability_chart, diagnosis_charts.reliability_chart),
    )
    drawings = [(path, draw) for path, draw in wanted if path]
    for path, _ in drawings:
        charts.check_path(path)
    with progress("Questioning held-out cases") as advance:
        found = diagnosis.evaluate(
            cases,
            reading.target or "class",
            method,
            target_confidence=stopping.confidence,
            budget=stopping.budget,
            folds=folds,
            repeats=repeats,
            time=time,
            progress=advance,
            **reading.fitting(),
        )
    for path, draw in drawings:
        charts.save(draw(found), path)
    if json:
        return say_json(found)
    _say_left_out(found.left_out)
    say(f"{found.cases:,} held-out cases")
    say_table(
        ["method", "right", "questions", "mean cost", "worst cost", "sure", "right if sure"],
        [
            [
                each.name,
                f"{each.accuracy:.1%}",
                *(f"{x:,.1f}" for x in (each.mean_questions, each.mean_cost, each.worst_cost)),
                *("" if x is None else f"{x:.1%}" for x in (each.sure_share, each.sure_accuracy)),
            ]
            for each in found.methods
        ],
    )
    return None


@app.command
def tree(
    model: str | None = None,
    *,
    reading: Reading = _READING,
    stopping: Stopping = _STOPPING,
    method: str = "auto",
    depth: int = 12,
    least_chance: Annotated[float, PERCENT] = 0.01,
    optimal: bool = False,
    json: Json = False,
) -> None:
    """Print the questions as a Mermaid flowchart, or as JSON.

    Args:
        model: As for run.
        method: How questions are chosen.
        depth: The most questions on a path.
        least_chance: A branch that fewer cases reach is cut.
        optimal: Search out the whole tree of least mean cost instead. For small models only.
    """
    from nextbest.diagnosis import optimal_tree, policy_tree

    settings = (method, stopping.confidence, stopping.budget)
    if not optimal:
        found = policy_tree(reading.model(model), *settings, depth=depth, least_chance=least_chance)
    elif method != "auto" or stopping.budget is not None:
        raise InputError("--optimal takes no --method and no --budget")
    else:
        found = optimal_tree(reading.model(model), stopping.confidence)
    if json:
        say_json(found)
    else:
        print(printable(found.to_mermaid()))


@app.command
def bounds(model: str | None = None, *, reading: Reading = _READING, json: Json = False) -> None:
    """Print what is proved about the greedy methods on a model.

    Args:
        model: As for run, but not a network.
    """
    from nextbest import diagnosis

    (say_json if json else say)(diagnosis.bounds(reading.model(model)))


def demo(quiet: bool) -> dict[str, Any]:
    """Find out why a laptop cannot print, from scripted answers."""
    from nextbest.diagnosis import Diagnosis
    from nextbest.diagnosis.answers import spoken

    model = _READING.model(None)
    case = Diagnosis(model)
    lines = [f"A printer troubleshooter, with {len(model.causes)} causes to tell apart:"]
    while not case.done:
        question = case.ask()
        answer = _DEMO_ANSWERS.get(
            question.action, False if question.options == (False, True) else None
        )
        case.tell(question, answer)
        lines.append(f"  {question.text} {spoken(answer)}")
    if not quiet:
        say("\n".join([*lines, str(case.result()), "Try it yourself: nextbest diagnosis run"]))
    return case.result().to_dict()
