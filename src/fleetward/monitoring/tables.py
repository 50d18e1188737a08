from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text, bindparam, select

from fleetward.storage import Name, Prepared, Reader, metadata
from fleetward.storage.schema import counters

#: Counters: of edits to the library, of those that move a running model to another pipeline, and of signals.
EDITS, LAYOUTS, SIGNALS = "model_edits", "model_layouts", "model_signals"

_COUNT = Prepared(select(counters.c.value).where(counters.c.name == bindparam("counter")))


def count_of(db: Reader, counter: str) -> int:
    return sum(value for (value,) in db.execute(_COUNT, {"counter": counter}))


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

# One for each pipeline, in pieces. Each piece repeats what the content says of its layout and its place.
checkpoints = Table(
    "model_checkpoints",
    metadata,
    Column("scope", Text, primary_key=True),
    _key("piece"),
    Column("layout", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("signal", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# A checkpoint of the first data format. The first start empties it.
unscoped_checkpoint = Table(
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

# Changes to alarms, commands, shadows, attributes, membership and models, until all checkpoints have them.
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
