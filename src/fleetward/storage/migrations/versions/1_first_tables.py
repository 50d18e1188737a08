"""The first format."""

from alembic import op

from fleetward.storage.schema import metadata

revision = "1"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
