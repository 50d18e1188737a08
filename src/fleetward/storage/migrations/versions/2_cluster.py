"""Adds what the nodes of a cluster share."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    from fleetward.storage import metadata

    op.execute("DELETE FROM leases")
    op.add_column("leases", sa.Column("holder", sa.BigInteger(), nullable=True))
    metadata.create_all(op.get_bind())
    for table in metadata.tables.values():
        for index in table.indexes:
            index.create(op.get_bind(), checkfirst=True)
