"""The manual's examples run, and its links lead somewhere."""

import io
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from nextbest.studies.running import run as run_study
from tests import manual_files, reference
from tests.service.running import KEY, Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [code for language, code in found if language in languages]


def commands(page):
    """Each `nextbest` command. One for a cluster is run here, and servers have their own tests."""
    text = "".join(blocks(page, "", "sh")).replace("\\\n", " ")
    lines = re.findall(
        r"^nextbest (?!serve)(.*)", re.sub(r" --cluster \S+", "", text), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in lines]


def each_page(has):
    return pytest.mark.parametrize("page", list(filter(has, PAGES)), ids=lambda page: page.name)


@each_page(lambda page: blocks(page, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, code in enumerate(blocks(page, "python"), start=1):
        if "nb.Client" in code:
            server = Server(tmp_path / "data").start()
            request.addfinalizer(server.kill)
            monkeypatch.setenv("NEXTBEST_ADMIN_KEY", KEY)
            code = code.replace("http://127.0.0.1:8000", server.url)
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)


@each_page(commands)
def test_commands_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    manual_files.write()
    for command in commands(page):
        monkeypatch.setattr("sys.stdin", io.StringIO("q\nquit\n"))
        monkeypatch.setattr("nextbest.studies.running.run", tiny_study)
        code, _, errors = cli(*command)
        assert code == 0, f"nextbest {shlex.join(command)}: {errors}"


def tiny_study(*arguments, size, **options):
    return run_study(*arguments, size="tiny", **options)


def test_the_curl_examples_run(tmp_path):
    (script,) = [each for each in blocks(ROOT / "docs/service.md", "sh") if "curl" in each]
    with Server(tmp_path / "data") as server:
        script = f"set -e; NEXTBEST_ADMIN_KEY={KEY}\n{script}".replace("localhost:8000", server.url)
        subprocess.run(["sh", "-c", script], check=True, capture_output=True)
        assert server.http.get("/v1/projects/offers").json()["told"] == 1


@each_page(bool)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.text(), "run: python -m tests.reference"
