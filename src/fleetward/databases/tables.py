from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Table, Text

from fleetward.storage import Name, metadata

sources = Table(
    "sql_sources",
    metadata,
    Column("name", Name, primary_key=True),
    Column("url", Text, nullable=False),
    Column("layout", Text, nullable=False),
    Column("settled", Text),
    Column("backfilled", Boolean, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
)

sinks = Table(
    "sql_sinks",
    metadata,
    Column("name", Name, primary_key=True),
    Column("url", Text, nullable=False),
    Column("plan", Text, nullable=False),
)

sink_days = Table(
    "sql_sink_days",
    metadata,
    Column("sink", Name, primary_key=True),
    Column("metric", Name, primary_key=True),
    Column("day", BigInteger, primary_key=True),
    Column("whole", LargeBinary, nullable=False),
    Column("slots", LargeBinary, nullable=False),
)
