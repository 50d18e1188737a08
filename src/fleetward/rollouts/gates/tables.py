from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table, Text

from fleetward.storage import metadata

records = Table(
    "gate_records",
    metadata,
    Column("rollout_id", BigInteger, primary_key=True, autoincrement=False),
    Column("version", BigInteger, nullable=False),
    Column("report", Text, nullable=False),
    Column("ledger", LargeBinary, nullable=False),
    # The last wave whose long wait someone was told of.
    Column("announced_wave", Integer, nullable=False),
)

# `device_type` is empty for devices that have none.
watched = Table(
    "watched_metrics",
    metadata,
    Column("device_type", Text, primary_key=True),
    Column("metric", Text, primary_key=True),
    Column("worse", Text, nullable=False),
)
