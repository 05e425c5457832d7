"""Writes docs/reference.md from the signatures and docstrings of the public names."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import nextbest as nb
from nextbest.cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """# Reference

Every command, and every name in `nextbest`. `nextbest COMMAND --help` explains each option, and
`help(nb.NAME)` each argument. A running service describes itself at `/v1/openapi.json`.
`python -m tests.reference` writes this page from the source.
"""
MODULES = ("offline", "news")


def _summary(thing):
    return " ".join((inspect.getdoc(thing) or "").partition("\n\n")[0].split()).replace("|", r"\|")


def _call(name, function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`".replace("'", '"')


def _commands(group, path="nextbest"):
    for name in group:
        if name.startswith("-"):
            continue
        if command := group[name].default_command:
            arguments = group[name].assemble_argument_collection()
            words = [
                each.name
                if each.field_info.kind.name == "KEYWORD_ONLY" or len(each.keys)
                else each.field_info.name.upper()
                for each in arguments
                if each.show and not each.children
            ]
            yield f"| `{path} {name}` | {_summary(command)} | `{' '.join(words)}` |"
        yield from _commands(group[name], f"{path} {name}")


def _class(name, kind):
    yield from (f"### {name}", "", _summary(kind), "")
    if issubclass(kind, Exception):
        return
    if fields := getattr(kind, "__struct_fields__", None):
        yield from (f"Fields: {', '.join(f'`{field}`' for field in fields)}.", "")
        return
    yield from (_call(name, kind.__init__), "", "| member | does |", "|---|---|")
    for member, value in inspect.getmembers(kind):
        if not member.startswith("_") and (isinstance(value, property) or inspect.isroutine(value)):
            head = f"`{member}`" if isinstance(value, property) else _call(member, value)
            yield f"| {head} | {_summary(value)} |"
    yield ""


def _functions(prefix, module):
    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            yield f"| {_call(f'{prefix}.{name}', function)} | {_summary(function)} |"


def text():
    lines = [
        HEAD,
        "## Commands",
        "",
        "| command | does | takes |",
        "|---|---|---|",
        *_commands(app),
    ]
    lines += ["", "## Functions", "", "| function | does |", "|---|---|", *_functions("nb", nb)]
    for module in MODULES:
        lines += _functions(module, import_module(f"nextbest.{module}"))
    lines += ["", "## Classes", ""]
    client = import_module("nextbest.client")
    classes = {name: getattr(nb, name) for name in nb.__all__}
    classes |= {"client.Project": client.Project, "client.Case": client.Case}
    for name, kind in classes.items():
        lines += _class(name, kind) if inspect.isclass(kind) else ()
    return re.sub(r"\n+\Z", "\n", "\n".join(lines))


if __name__ == "__main__":
    PAGE.write_text(text())
