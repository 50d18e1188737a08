"""Keeps a list's latest edits apart from its names."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "device_list_names",
        sa.Column("name", NAME, nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_device_list_names")),
    )
    op.execute("INSERT INTO device_list_names SELECT name, names FROM device_lists")
    op.execute("ALTER TABLE device_lists DROP COLUMN names")
    op.execute("ALTER TABLE device_lists RENAME COLUMN digest TO whole_stamp")
    for column in ("stamp", "removed", "added"):
        op.add_column("device_lists", sa.Column(column, sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE device_lists SET stamp = whole_stamp")
