"""A snapshot may be written in parts. Those already stored have none."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("draft", sa.Text))
    op.create_table(
        "parts",
        sa.Column("project", sa.Integer, primary_key=True),
        sa.Column("draft", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
