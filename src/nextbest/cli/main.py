"""The entry point: find the command, and turn bad input into exit code 2."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from nextbest import __version__
from nextbest.core.errors import InputError

app = App(
    name="nextbest",
    help="What to ask, try or show next, and when you can stop.",
    version=__version__,
    help_format="plaintext",  # Markdown would take a quarter of the time to start.
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
# Each group is imported only when it is called.
for _name, _target, _help in (
    ("demo", "demo:demo", "Run the three built-in examples."),
    ("diagnosis", "diagnosis:app", "Find a cause in few questions."),
    ("experiment", "experiment:app", "Find the best variant with few visitors."),
    ("bandit", "bandit:app", "Learn what to show to whom."),
    ("label", "label:label", "Write the next rows to label."),
    ("influence", "influence:influence", "Pick the nodes from which word spreads furthest."),
    ("detect", "detect:detect", "Confirm a detector's boxes in few questions."),
    ("news", "news:app", "Group articles into stories, and fill a front page."),
    ("study", "study:app", "Rerun the papers' experiments."),
    ("serve", "serve:serve", "Put the three jobs behind HTTP, with a web console."),
):
    _own: dict[str, Any] = {} if _target.endswith(":app") else {"help_format": "markdown"}
    app.command(f"nextbest.cli.{_target}", name=_name, help=_help, **_own)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    if arguments is None:  # The process ends next, and sweeping its libraries takes 0.4 s.
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:  # Cyclopts has printed the cause.
        return 2
    except InputError as error:
        from nextbest.cli.output import printable

        print(f"error: {printable(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader has gone, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
