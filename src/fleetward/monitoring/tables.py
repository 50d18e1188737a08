from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from fleetward.storage import Name, metadata


def _key(name: str) -> Column[int]:
    return Column(name, BigInteger, primary_key=True, autoincrement=False)


# `run` is new whenever the mode changes. State, marks and late ranges belong to one run.
models = Table(
    "models",
    metadata,
    Column("name", Name, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("mode", Text, nullable=False),
    Column("run", BigInteger, nullable=False),
    Column("template", Text),
)

versions = Table(
    "model_versions",
    metadata,
    Column("name", Name, primary_key=True),
    _key("version"),
    Column("content", Text, nullable=False),
)

checkpoint = Table(
    "model_checkpoint",
    metadata,
    _key("piece"),
    Column("content", LargeBinary, nullable=False),
)

# The high-water time of each block's actions for each device, kept for as long as a replay could repeat them.
marks = Table(
    "model_marks",
    metadata,
    _key("run"),
    Column("block", Text, primary_key=True),
    _key("device"),
    Column("evaluated", BigInteger, nullable=False),
    Column("written_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Changes to alarms, commands, shadows, attributes and membership, kept until a checkpoint has them.
signals = Table(
    "model_signals",
    metadata,
    _key("id"),
    Column("time", BigInteger, nullable=False),
    Column("content", Text, nullable=False),
    Column("devices", LargeBinary),  # set for a change of membership, whose content names the models
    sqlite_with_rowid=False,
)

late_ranges = Table(
    "model_late_ranges",
    metadata,
    _key("run"),
    _key("device"),
    Column("oldest", BigInteger, nullable=False),
    Column("newest", BigInteger, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("last_seen", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

backtests = Table(
    "backtests",
    metadata,
    _key("id"),
    Column("model", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("plan", Text, nullable=False),
)

# `place` counts from 0 in the order in which a report lists them.
backtest_devices = Table(
    "backtest_devices",
    metadata,
    _key("backtest"),
    _key("place"),
    Column("content", Text, nullable=False),
    sqlite_with_rowid=False,
)

backtest_alarms = Table(
    "backtest_alarms",
    metadata,
    _key("backtest"),
    _key("place"),
    Column("device", Text, nullable=False),
    Column("content", Text, nullable=False),
    sqlite_with_rowid=False,
)
