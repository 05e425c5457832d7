"""The service's limits, on a server of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import nextbest as nb
from bench.work import service, service_load
from nextbest import examples
from nextbest.client import Project


@contextmanager
def _project(kind: str, **settings: object) -> Iterator[Project]:
    with (
        service_load.serving(service.start) as (port, _),
        nb.Client(f"http://127.0.0.1:{port}", service_load.KEY, timeout=60) as client,
    ):
        yield client.create("trial", kind, **settings)


def candidates(count: int) -> None:
    with _project("bandit") as project:
        project.tell(project.ask({"age": 31}, list(range(count))), 1)


def steps(count: int) -> None:
    with _project("diagnosis", yaml=examples.path("printer").read_text()) as project:
        case = project.open_case()
        for at in range(count):
            case.ask(id=f"q{at}")


def clicks(count: int) -> None:
    with _project("front-page") as project:
        project.add([{"title": "Cup final"}, {"title": "Rates rise"}])
        page = project.ask()
        for at in range(count):
            project.click(page, [page.action[at % 2]])


def keys(count: int) -> None:
    with _project("bandit") as project:
        for _ in range(count):
            project.add_key()
