import pytest

from tests.service.running import Server


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """A server on SQLite."""
    with Server(tmp_path_factory.mktemp("service") / "data") as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    """A server on each back end."""
    if request.param == "sqlite":
        yield request.getfixturevalue("plain")
        return
    database = request.getfixturevalue("postgres").new_database()
    with Server(tmp_path_factory.mktemp("service") / "data", database) as running:
        yield running
