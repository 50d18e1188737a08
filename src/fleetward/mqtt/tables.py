from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Table, Text

from fleetward.storage import Name, metadata


def _message_table(name: str, holder: str) -> Table:
    return Table(
        name,
        metadata,
        Column("key", Name, primary_key=True),
        Column(holder, Text),
        Column("topic", Text, nullable=False),
        Column("qos", Integer, nullable=False),
        Column("retain", Boolean, nullable=False),
        Column("expires", BigInteger),
        Column("properties", LargeBinary, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )


sessions = Table(
    "mqtt_sessions",
    metadata,
    Column("key", Name, primary_key=True),
    Column("realm", Text, nullable=False),
    Column("client_id", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("credential", Text, nullable=False),
    Column("device", Text),
    Column("lifetime", BigInteger, nullable=False),
    Column("left_at", BigInteger),
    Column("subscriptions", Text, nullable=False),
)
queued = _message_table("mqtt_queued", "session")
retained = _message_table("mqtt_retained", "device")
