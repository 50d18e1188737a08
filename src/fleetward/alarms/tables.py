from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text, text

from fleetward.storage import metadata

_OPEN = text("cleared_at IS NULL")

# The columns are the fields of `lifecycle.Record`, in their order.
alarms = Table(
    "alarms",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("device", BigInteger, nullable=False),
    Column("name", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("model", Text),
    Column("properties", Text, nullable=False),
    Column("delayed", Boolean, nullable=False),
    Column("count", BigInteger, nullable=False),
    Column("raised_at", BigInteger, nullable=False),
    Column("last_raised_at", BigInteger, nullable=False),
    Column("acknowledged_at", BigInteger),
    Column("acknowledged_by", Text),
    Column("note", Text, nullable=False),
    Column("cleared_at", BigInteger),
    Index("alarms_open", "device", "name", unique=True, sqlite_where=_OPEN, postgresql_where=_OPEN),
    Index("alarms_by_device", "device", "raised_at"),
    Index("alarms_by_time", "raised_at", "id"),
)

history = Table(
    "alarm_history",
    metadata,
    Column("alarm", BigInteger, primary_key=True, autoincrement=False),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("time", BigInteger, nullable=False),
    Column("step", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("actor", Text),
    Column("note", Text, nullable=False),
    sqlite_with_rowid=False,
)

routes = Table(
    "notification_routes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("sent", BigInteger, nullable=False, default=0),
    Column("sent_at", BigInteger),
    Column("failures", Integer, nullable=False, default=0),
    Column("error", Text),
    Column("retry_at", BigInteger),
)

# A row is deleted only after its message was handed over, so each is sent at least once.
outbox = Table(
    "notification_outbox",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("route", Text, nullable=False),
    Column("due", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("muted", Boolean, nullable=False),
    Column("alarm", BigInteger),
    Column("device", BigInteger),
    Column("name", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Index("notification_outbox_due", "route", "due"),
    Index("notification_outbox_alarm", "alarm"),
)

mutes = Table(
    "notification_mutes",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("until", BigInteger, nullable=False),
    Column("definition", Text, nullable=False),
)
