from collections.abc import Iterable
from enum import StrEnum

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    literal_column,
)

from fleetward.storage import metadata

rollouts = Table(
    "rollouts",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
    # Drawn afresh whenever the body is written, so that a cached body is never taken for a newer one.
    Column("stamp", BigInteger, nullable=False),
    Column("spent_until", BigInteger, nullable=False),
    # While the last change of status has not reached every device: the last device that it has reached.
    Column("swept_to", BigInteger, index=True),
)

# Sets of devices, in chunks so that a change to one device rewrites little.
device_sets = Table(
    "rollout_device_sets",
    metadata,
    Column("rollout_id", Integer, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("chunk", Integer, primary_key=True),
    Column("devices", LargeBinary, nullable=False),
)

executions = Table(
    "executions",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("rollout_id", Integer, nullable=False),
    Column("device_id", BigInteger, nullable=False),
    Column("device", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("wave", Integer, nullable=False),
    Column("artifact", Text),
    Column("queued_at", BigInteger, nullable=False),
    Column("earlier_failures", Integer, nullable=False),
    Column("earlier_timeouts", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
    # Whether it is in the rollout's counts. It leaves them when another takes its place.
    Column("counted", Boolean, nullable=False),
    Column("reason", Text),
    Column("details", Text),
    Column("previous_artifact", Text),
    Column("started_at", BigInteger),
    Column("time_limit", BigInteger),
    Column("deadline", BigInteger),
    Index("executions_of_device", "device_id", "status"),
    Index("executions_of_rollout", "rollout_id", "device_id", "number", unique=True),
    Index("executions_by_status", "rollout_id", "status", "device_id", "number"),
)
_timed = executions.c.deadline.is_not(None)
Index("executions_by_deadline", executions.c.deadline, sqlite_where=_timed, postgresql_where=_timed)

counts = Table(
    "rollout_counts",
    metadata,
    Column("rollout_id", Integer, primary_key=True),
    Column("wave", Integer, primary_key=True),
    Column("status", Text, primary_key=True),
    Column("amount", BigInteger, nullable=False),
)

timeline = Table(
    "rollout_timeline",
    metadata,
    Column("rollout_id", Integer, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("status", Text, primary_key=True),
    Column("amount", BigInteger, nullable=False),
)

history = Table(
    "rollout_history",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("rollout_id", Integer, nullable=False, index=True),
    Column("time", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("text", Text, nullable=False),
)

templates = Table(
    "rollout_templates",
    metadata,
    Column("name", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

installed = Table(
    "installed_artifacts",
    metadata,
    Column("device_id", BigInteger, primary_key=True),
    Column("part", Text, primary_key=True),
    Column("sha256", Text, nullable=False, index=True),
)


def one_of(column: ColumnElement[str], statuses: Iterable[StrEnum]) -> ColumnElement[bool]:
    """`IN` with the statuses spelled out, which a prepared statement needs."""
    return column.in_([literal_column(f"'{status}'") for status in statuses])
