from sqlalchemy import BigInteger, Column, Index, Table, Text

from fleetward.storage import metadata

commands = Table(
    "commands",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("parameters", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
)

# `expired` is never stored: it follows from the time.
deliveries = Table(
    "command_deliveries",
    metadata,
    Column("command", BigInteger, primary_key=True, autoincrement=False),
    Column("device", BigInteger, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),
    Column("result", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Index("command_deliveries_by_device", "device", "command"),
    sqlite_with_rowid=False,
)
