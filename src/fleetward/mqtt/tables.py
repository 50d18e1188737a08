from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from fleetward.mqtt.packets import Message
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
Index("mqtt_queued_by_session", queued.c.session)
retained = _message_table("mqtt_retained", "device")

# Only a cluster has rows here.
holders = Table(
    "mqtt_holders",
    metadata,
    Column("key", Name, primary_key=True),
    Column("node", BigInteger, nullable=False),
    Column("will", LargeBinary),
)


def message_of(row: Any) -> Message:
    return Message(row.topic, row.payload, row.qos, row.retain, row.properties, row.expires)


def message_row(message: Message, **holder: str | None) -> dict[str, Any]:
    return {name: getattr(message, name) for name in Message.__slots__} | holder
