"""Questioning a person at the terminal. Prompts go to standard error, so results can be piped."""

import sys
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from nextbest.cli.output import say
from nextbest.core.errors import InputError, show
from nextbest.core.values import whole
from nextbest.diagnosis import Diagnosis, Question
from nextbest.diagnosis.answers import CHOICE_SEPARATOR, Names, key, spoken

_HELP = "Press Enter if you don't know. You can also type why, evidence, undo, quit or TEST=ANSWER."


def volunteer(case: Diagnosis, text: str) -> None:
    """Take an answer that is written as TEST=ANSWER."""
    signs = [at for at, letter in enumerate(text) if letter == "="]
    if not signs:
        raise InputError(f"write an answer as TEST=ANSWER, not {show(text)}")
    split = signs[0]
    for at in signs[1:]:  # A name such as age>=50 has a sign of its own.
        with suppress(InputError):
            case.model.problem.tests.place(text[:at].strip())
            split = at
    case.volunteer({text[:split].strip(): text[split + 1 :]})


def _shortcuts(question: Question) -> dict[str, Any]:
    """A key for each option, of a kind that cannot be mistaken for an answer."""
    options = question.options
    if question.numeric or set(options) == {False, True}:
        return {}
    for marks in (map(str, range(1, len(options) + 1)), ascii_lowercase):
        shortcuts = dict(zip(marks, options, strict=False))
        if len(shortcuts) == len(options) and set(map(key, shortcuts)).isdisjoint(
            map(key, options)
        ):
            return shortcuts
    return {}


def _show(question: Question, shortcuts: dict[str, Any]) -> None:
    say(f"\n{question.text}", "bold", stderr=True)
    lines = [f"  {mark}. {spoken(option)}" for mark, option in shortcuts.items()]
    if not shortcuts:
        lines = [
            "  a number" if question.numeric else f"  {' / '.join(map(spoken, question.options))}"
        ]
    if question.multiple:
        lines.append(f"  (any of them, with {CHOICE_SEPARATOR!r} between, or none)")
    say("\n".join(lines), stderr=True)


def _obey(case: Diagnosis, question: Question, shortcuts: dict[str, Any], text: str) -> bool:
    """Act on one line. False means stop."""
    command = text.lower() if Names("answer", question.options).find(text) is None else None
    if command == "quit":
        return False
    if command == "why":
        say(case.why(question), stderr=True)
    elif command == "evidence":
        say("\n".join(map(str, case.evidence())), stderr=True)
    elif command == "undo":
        case.undo()
    elif command and "=" in command:
        volunteer(case, text)
    elif question.multiple and command not in ("", "?", "none"):
        marks = text.replace(",", " ").split()
        typed = (
            marks if set(marks) <= set(shortcuts) else map(str.strip, text.split(CHOICE_SEPARATOR))
        )
        case.tell(question, [shortcuts.get(each, each) for each in typed])
    else:
        case.tell(question, shortcuts.get(text.lower(), text))
    return True


def _announce(case: Diagnosis, size: int) -> list[Question]:
    """The next questions, which are listed if there are several."""
    questions = case.ask_many(size)
    if len(questions) > 1:
        lines = [f"  - {each.text} (cost {each.cost:g})" for each in questions]
        say("\n".join(["\nTo answer together:", *lines]), stderr=True)
    return questions


def interview(case: Diagnosis, batch: int = 1) -> None:
    """Ask until the case is over, the person quits or the input ends."""
    batch, waiting = whole("--batch", batch, 1), list[Question]()
    say(_HELP, "dim", stderr=True)
    while waiting or not case.done:
        waiting = waiting or _announce(case, batch)
        question, before = waiting[0], case.answers
        shortcuts = _shortcuts(question)
        _show(question, shortcuts)
        print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        try:
            if not line or not _obey(case, question, shortcuts, line.strip()):
                return
        except InputError as error:
            say(error, "red", stderr=True)
        if question.action in case.answers:
            waiting = [each for each in waiting if each.action not in case.answers]
        elif case.answers != before:  # An undo, or an answer to another test: choose afresh.
            waiting = []
