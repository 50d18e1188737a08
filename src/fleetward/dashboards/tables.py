from sqlalchemy import BigInteger, Column, Table, Text

from fleetward.storage import Name, metadata

dashboards = Table(
    "dashboards",
    metadata,
    Column("name", Name, primary_key=True),
    Column("title", Text, nullable=False),
    Column("panel_count", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Column("updated_by", Text, nullable=False),
    Column("design", Text, nullable=False),
)
