"""`nextbest demo`: one built-in example of each job."""

from nextbest.cli import bandit, diagnosis, experiment
from nextbest.cli.output import Json, say, say_json

_JOBS = {"diagnosis": diagnosis, "experiment": experiment, "bandit": bandit}


def demo(*, json: Json = False) -> None:
    """Run the three built-in examples. They ask nothing and write nothing."""
    if json:
        say_json({name: job.demo(quiet=True) for name, job in _JOBS.items()})
        return
    say("The first run compiles nextbest's kernels; later runs start at once.", "dim", stderr=True)
    for name, job in _JOBS.items():
        say(f"\n{name.title()}", "bold underline")
        job.demo(quiet=False)
