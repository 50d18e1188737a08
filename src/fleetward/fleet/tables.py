from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Table, Text

from fleetward.storage import Name, metadata

# SQLite stores a row under its key only if the key is declared INTEGER.
_Key = BigInteger().with_variant(Integer, "sqlite")

devices = Table(
    "devices",
    metadata,
    Column("id", _Key, primary_key=True, autoincrement=False),
    Column("name", Name, nullable=False, unique=True),
    Column("type", Text),
    Column("attributes", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

device_types = Table(
    "device_types",
    metadata,
    Column("name", Name, primary_key=True),
    Column("id", BigInteger, nullable=False),
    Column("description", Text, nullable=False),
    Column("properties", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("deprecated_at", BigInteger),
)

# Keyed by the device's name, since a shadow may come before its device and outlive it.
# A deleted shadow keeps its row without a state, so that its version goes on counting.
shadows = Table(
    "shadows",
    metadata,
    Column("device", Name, primary_key=True),
    Column("name", Name, primary_key=True),
    Column("state", Text),
    Column("stamps", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

presence = Table(
    "presence",
    metadata,
    Column("device", _Key, primary_key=True, autoincrement=False),
    Column("connected", Boolean, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("reason", Text),
)

# Only a cluster fills this. A single node knows its connections from memory.
holders = Table(
    "presence_holders",
    metadata,
    Column("name", Name, primary_key=True),
    Column("node", BigInteger, primary_key=True),
    Column("since", BigInteger, nullable=False),
)

facts = Table(
    "device_facts",
    metadata,
    Column("device", BigInteger, primary_key=True, autoincrement=False),
    Column("field", Text, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)

groups = Table(
    "device_groups",
    metadata,
    Column("name", Name, primary_key=True),
    Column("definition", Text, nullable=False),
)

# One row, given a new random value whenever a group is made, edited or deleted.
group_stamp = Table("device_group_stamp", metadata, Column("stamp", Text, primary_key=True))

# A serialised bitmap. It may hold the ids of deleted devices, which are never used again.
group_members = Table(
    "device_group_members",
    metadata,
    Column("name", Name, primary_key=True),
    Column("devices", LargeBinary, nullable=False),
)

# `removed` and `added` are the edits since the list was written whole, with one name a line. Each write makes
# a new `stamp`, and `whole_stamp` is that of the last whole one.
lists = Table(
    "device_lists",
    metadata,
    Column("name", Name, primary_key=True),
    Column("description", Text, nullable=False),
    Column("owner", Text),
    Column("count", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Column("whole_stamp", Text, nullable=False),
    Column("stamp", Text, nullable=False),
    Column("removed", Text, nullable=False),
    Column("added", Text, nullable=False),
)

list_names = Table(
    "device_list_names",
    metadata,
    Column("name", Name, primary_key=True),
    Column("names", Text, nullable=False),
)

holds = Table(
    "selection_holds",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Name, primary_key=True),
)

changes = Table(
    "fleet_changes",
    metadata,
    Column("revision", _Key, primary_key=True, autoincrement=False),
    Column("parts", Integer, nullable=False),
    # Random, to tell this change from one of the same number in a database that was restored or replaced.
    Column("mark", BigInteger, nullable=False),
    Column("devices", LargeBinary, nullable=False),
)
