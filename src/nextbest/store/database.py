"""Connecting, migrating, and transactions whose commit is on disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url

from nextbest.core.errors import InputError, require
from nextbest.store.log import Log

# The service waits for the database, so no wait may be long. A server that hangs while it holds a
# project's lock loses it.
_POSTGRES = {"connect_timeout": 2, "tcp_user_timeout": 5_000, "keepalives_idle": 5}
_POSTGRES_SETTINGS = (
    "SET lock_timeout = '10s'; SET statement_timeout = '120s'; "
    "SET idle_in_transaction_session_timeout = '120s'; "
    "SELECT set_config('synchronous_commit', 'on', false) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)
_MIGRATING = 0x6E657874  # The advisory lock that lets one server migrate at a time.


class UnavailableError(Exception):
    """The database is full, lost or busy. What was attempted may or may not be committed."""


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 10, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in (
            "page_size=16384",  # For a new file. At 4,096, an event of 2 kB takes a whole page.
            "journal_mode=WAL",
            "journal_size_limit=67108864",  # It grows during a long export, and shrinks after.
            "synchronous=FULL",
            "fullfsync=ON",
            "secure_delete=FAST",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: URL) -> Engine:
    require("psycopg", "postgres")
    options = {key: value for key, value in _POSTGRES.items() if key not in url.query}
    engine = create_engine(url.set(drivername="postgresql+psycopg"), connect_args=options)

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        connection.execute(_POSTGRES_SETTINGS)
        connection.commit()

    return engine


class Database:
    """A SQLite file or a PostgreSQL address, brought up to the present schema."""

    def __init__(self, place: Path | str, *, migrate: bool = True) -> None:
        if isinstance(place, Path):
            self.engine = _sqlite(URL.create("sqlite", database=str(place)))
        elif place.startswith(("postgresql://", "postgres://")):
            try:
                url = make_url(place)
            except (exc.ArgumentError, ValueError):
                raise InputError("the database address is not a valid URL") from None
            self.engine = _postgres(url)
        else:  # It is not echoed, since it may hold a password.
            raise InputError("the database address must start with postgresql://")
        self._place, self._sqlite = place, isinstance(place, Path)
        if migrate:
            self._migrate()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes its own connections."""
        return partial(Database, migrate=False), (self._place,)

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Log]:
        """One transaction, committed if the block ends normally. A reader sees one moment."""
        try:
            with self.engine.connect() as connection:
                if self._sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif not write:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield Log(connection)
                connection.commit()
        except (exc.DataError, exc.ProgrammingError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if str(getattr(getattr(error, "orig", None), "sqlstate", "")).startswith("54"):
                raise  # A row is past one of PostgreSQL's limits: the database itself is well.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UnavailableError(cause) from error

    def close(self) -> None:
        """Close every connection."""
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        folder = str(Path(__file__).with_name("migrations")).replace("%", "%%")
        config.set_main_option("script_location", folder)
        with self.open(write=True) as log:
            if not self._sqlite:
                log.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATING})")
            config.attributes["connection"] = log.connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise InputError(
                    f"the database is from a later release, or another program ({error})"
                ) from error
