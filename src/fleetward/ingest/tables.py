from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from fleetward.storage import Name, metadata

mappings = Table(
    "mappings",
    metadata,
    Column("name", Name, primary_key=True),
    Column("rule", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

refused_messages = Table(
    "refused_messages",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("device", Name, nullable=False),
    Column("unread", Boolean, nullable=False),
    Column("arrival", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("size", Integer, nullable=False),
    # What the sender could do, which is all that a replay may.
    Column("sender", Text, nullable=False),
    Column("only_device", Text),
    Column("may_create", Boolean, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Index("refused_messages_by_device", "device", "id"),
)
