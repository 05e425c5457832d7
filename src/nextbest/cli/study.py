"""`nextbest study`."""

from pathlib import Path

from cyclopts import App

from nextbest.cli.output import Json, progress, say, say_json, say_table
from nextbest.cli.runner_options import LOCAL, Sharing

app = App(name="study", help_format="markdown", help="Rerun the papers' experiments.")


@app.command(name="list")
def list_studies(*, json: Json = False) -> None:
    """Name the studies."""
    from nextbest.studies import STUDIES

    if json:
        say_json(list(STUDIES.values()))
    else:
        say_table(("name", "study"), [(each.name, each.title) for each in STUDIES.values()], left=2)


@app.command
def run(
    name: str,
    *,
    out: Path,
    quick: bool = False,
    seed: int = 0,
    data: str | None = None,
    titles: str | None = None,
    target: str | None = None,
    sharing: Sharing = LOCAL,
    json: Json = False,
) -> None:
    """Write a study's table, chart and report. After an interruption, the same command goes on.

    Args:
        name: One from `nextbest study list`.
        out: The folder for NAME.csv, NAME.svg and NAME.html.
        quick: Make fewer runs, to finish within a minute.
        seed: Fixes every draw.
        data: Your own ratings (films), edges (influence) or labelled table (labelling).
        titles: A table of the films' ids and titles.
        target: The column of labels.
    """
    from nextbest.studies import running

    runner = sharing.runner(resume=out / f".{running.find(name).name}-unfinished")
    try:
        with progress(name) as show:
            report = running.run(
                name,
                out,
                size="quick" if quick else "full",
                seed=seed,
                data=data,
                titles=titles,
                target=target,
                runner=runner,
                progress=show,
            )
    except KeyboardInterrupt:
        say("Interrupted. Run the same command to go on from here.", stderr=True)
        raise
    if sharing.resume is None:
        runner.discard()
    (say_json if json else say)(report)


@app.command
def ask(
    name: str,
    *,
    questions: int = 20,
    seed: int = 0,
    data: str | None = None,
    titles: str | None = None,
    json: Json = False,
) -> None:
    """Answer a study's questions yourself.

    Args:
        name: risky-choice or films.
        questions: The most to be asked.
        seed: Fixes the lotteries or the films.
        data: Real ratings, in place of simulated films.
        titles: A table of the films' ids and titles.
    """
    from nextbest.cli.diagnosis_prompts import interview
    from nextbest.core.values import whole
    from nextbest.diagnosis import Diagnosis
    from nextbest.runner import Runner
    from nextbest.studies.job import Job
    from nextbest.studies.running import find

    study, budget = find(name, ask=True, data=data, titles=titles), whole("questions", questions, 1)
    job = Job("full", whole("seed", seed), Runner(), data=data, titles=titles)
    model, note = study.module().for_a_person(job)
    say(note, stderr=True)
    interview(case := Diagnosis(model, budget=budget))
    (say_json if json else say)(case.result())
