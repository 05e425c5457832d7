"""The tables as they are today. A change here needs a migration and a frozen database."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


# An id is never used again, so a server cannot take a new project for a deleted one of that name.
projects = Table(
    "projects",
    metadata,
    _required("id", Integer, primary_key=True),
    _required("name", Text, unique=True),
    _required("spec", LargeBinary),
    _required("seq", BigInteger),
    sqlite_autoincrement=True,
)

# `seq` has no gaps within a project: it is assigned under the lock on the project's row.
events = Table(
    "events",
    metadata,
    _required("project", Integer, primary_key=True),
    _required("seq", BigInteger, primary_key=True),
    _required("kind", Text),
    Column("key", Text),
    _required("at", Double),
    _required("body", LargeBinary),
    Index("events_by_key", "project", "key"),
)

# The engine is `engine` or, if there is a `draft`, the parts of that.
snapshots = Table(
    "snapshots",
    metadata,
    _required("project", Integer, primary_key=True, autoincrement=False),
    _required("seq", BigInteger),
    _required("figures", LargeBinary),
    _required("engine", LargeBinary),
    Column("draft", Text),
)

parts = Table(
    "parts",
    metadata,
    _required("project", Integer, primary_key=True),
    _required("draft", Text, primary_key=True),
    _required("number", Integer, primary_key=True),
    _required("seq", BigInteger),
    _required("data", LargeBinary),
)

models = Table(
    "models",
    metadata,
    _required("project", Integer, primary_key=True),
    _required("version", Integer, primary_key=True),
    _required("at", Double),
    _required("origin", Text),
    _required("engine", LargeBinary),
)

# The admin key has no project.
keys = Table(
    "keys",
    metadata,
    _required("id", Text, primary_key=True),
    Column("project", Integer),
    _required("digest", LargeBinary),
    _required("terms", LargeBinary),
    _required("at", Double),
)
