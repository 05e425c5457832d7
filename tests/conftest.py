import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("NEXTBEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The path of a real data file. The test is skipped where the file is absent."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in the data folder (set NEXTBEST_DATA)")
        return DATA / name

    return find


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: cli("demo", "--json") -> (exit code, output, errors)."""
    from nextbest.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server of this test process's own, on loopback."""
    from tests.postgres import Postgres

    with Postgres.running() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    """Where an empty database is, on each back end."""
    if request.param == "sqlite":
        return tmp_path / "nextbest.db"
    return request.getfixturevalue("postgres").new_database()


def pytest_make_parametrize_id(val):
    """Workers must agree on each test's name, and packed bytes may hold the time."""
    return "bytes" if isinstance(val, bytes) else None
