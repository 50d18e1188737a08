from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Table, Text, UniqueConstraint

from fleetward.storage import metadata

metrics = Table(
    "metrics",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("is_event", Boolean, nullable=False),
    Column("unit", Text),
    Column("label", Text),
    UniqueConstraint("name", "is_event"),
)

segments = Table(
    "segments",
    metadata,
    Column("key", Text, primary_key=True),
    Column("partition", Integer, nullable=False, index=True),
    Column("tier", Integer, nullable=False),
    *(
        Column(name, BigInteger, nullable=False)
        for name in ("serial", "rank", "start", "end", "rows", "weight", "size")
    ),
    Column("devices", LargeBinary, nullable=False),
    Column("metrics", LargeBinary, nullable=False),
)

# All of a partition's manifest but its segments.
manifests = Table(
    "segment_manifests",
    metadata,
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("version", BigInteger, nullable=False),
    Column("serial", BigInteger, nullable=False),
    Column("shelves", LargeBinary, nullable=False),
)

# Devices that are gone, until their readings have been erased.
departed = Table(
    "departed_devices",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False),
    Column("devices", LargeBinary, nullable=False),
)

retention = Table(
    "retention",
    metadata,
    Column("tier", Text, primary_key=True),
    Column("microseconds", BigInteger, nullable=False),
)

# One row: the instant up to which expiry believes the clock.
expiry_clock = Table(
    "expiry_clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("believed", BigInteger, nullable=False),
)
