"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _create(table: str, primary: int, **columns: Any) -> None:
    nullable = {("events", "key"), ("keys", "project")}
    op.create_table(
        table,
        *(
            sa.Column(
                name,
                kind,
                primary_key=at < primary,
                nullable=(table, name) in nullable,
                autoincrement=(table, name) == ("projects", "id"),
                unique=(table, name) == ("projects", "name"),
            )
            for at, (name, kind) in enumerate(columns.items())
        ),
        sqlite_autoincrement=table == "projects",
    )


def upgrade() -> None:
    small, big, text, blob, time = sa.Integer, sa.BigInteger, sa.Text, sa.LargeBinary, sa.Double
    _create("projects", 1, id=small, name=text, spec=blob, seq=big)
    _create("events", 2, project=small, seq=big, kind=text, key=text, at=time, body=blob)
    _create("snapshots", 1, project=small, seq=big, figures=blob, engine=blob)
    _create("models", 2, project=small, version=small, at=time, origin=text, engine=blob)
    _create("keys", 1, id=text, project=small, digest=blob, terms=blob, at=time)
    op.create_index("events_by_key", "events", ["project", "key"])
