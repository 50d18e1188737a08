"""Empty storage that a restore or a migration fills.

Each folder, database and bucket is marked first and unmarked last. So no server starts on half of the data,
and the next try knows that what it finds there may be replaced.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Engine, MetaData, Table, Text, inspect, text
from sqlalchemy.exc import DBAPIError

from fleetward.errors import Conflict, Unavailable
from fleetward.operations import rows
from fleetward.operations.archive import NOT_DATA
from fleetward.storage import PARTITIONS, Layout, Transaction, metadata, migrations
from fleetward.storage.bundle import RESTORING_FILE, RESTORING_TABLE, lock
from fleetward.storage.engines import open_engine
from fleetward.storage.log import Log
from fleetward.storage.objects import open_objects, sync_folder
from fleetward.storage.schema import announcements, beats, nodes
from fleetward.storage.secrets import write_private

Rows = Iterable[Sequence[Any]]

#: What only the nodes that were running had any use for.
PASSING = {beats.name, announcements.name}
#: Our tables that are in no backup as tables.
NOT_STATE = {"alembic_version", "log_records", "log_heads", "log_turn", "log_expelled"}
#: PostgreSQL's advisory lock that whoever fills a database holds.
_FILLING_LOCK = 0x466C6669
_mark = Table(RESTORING_TABLE, MetaData(), Column("unused", Text))


class Target:
    def __init__(self, layout: Layout, engine: Engine, log: Log) -> None:
        self.layout, self.engine, self.log = layout, engine, log
        self.objects = open_objects(layout.objects_url)

    def write_state(self, format: int, tables: Mapping[str, tuple[list[str], Rows]]) -> None:
        """Each table has its columns and rows. They stay in `format`, until a server starts."""
        migrations.upgrade(self.engine, self.layout.folder, format)
        with self.engine.begin() as connection:
            schema, tx = MetaData(), Transaction(connection, 0)
            schema.reflect(connection)
            if tx.dialect == "sqlite":  # a row may come before its parent
                connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
            for name, (columns, content) in tables.items():
                try:
                    tx.insert_rows(schema.tables[name], () if name in PASSING else content, columns)
                except self.engine.dialect.loaded_dbapi.Error as error:
                    raise Unavailable(f"cannot write the table {name}: {error}") from None

    def write_log(self, heads: list[int], records: Callable[[int], Iterator[tuple[int, bytes]]]) -> None:
        """`records(partition)` gives the offsets and records that have not been trimmed."""
        firsts = [next(records(partition), (heads[partition] + 1,))[0] for partition in range(PARTITIONS)]
        self.log.start_after([first - 1 for first in firsts])
        for partition in range(PARTITIONS):
            for batch in rows.in_batches(records(partition)):
                self.log.append([(partition, record) for _, record in batch])
        if self.log.heads() != heads:
            raise Unavailable("records are missing from the log that was being copied")

    def keep_only(self, keys: Iterable[str]) -> None:
        """Deletes the objects that only an earlier try wrote."""
        for key in {stored.key for stored in self.objects.list("")}.difference(keys, [RESTORING_FILE]):
            self.objects.delete(key)


@contextmanager
def filling(layout: Layout) -> Iterator[Target]:
    """Refuses storage that holds data. Servers can start on it once the block has ended without an error."""
    folder = layout.folder
    if folder.is_dir() and _data_in(folder) and not (folder / RESTORING_FILE).exists():
        raise Conflict(f"{folder} already holds data; name an empty folder")
    with _explained(), ExitStack() as stack:
        stack.callback(lock(folder).release)
        databases = {url: open_engine(url) for url in (*layout.logs, layout.database) if url}
        for url, each in databases.items():
            stack.callback(each.dispose)
            _claim(each, "--database" if url == layout.database else "--log", stack)
        bucket = open_objects(layout.objects) if layout.objects else None
        if bucket and any(bucket.list("")) and all(each.key != RESTORING_FILE for each in bucket.list("")):
            raise Conflict(
                "--objects already holds data; name an empty folder, or a prefix that is not in use"
            )
        write_private(folder / RESTORING_FILE, "")
        _clear(folder)
        for each in databases.values():
            _mark.create(each, checkfirst=True)
            _drop_our_tables(each)
        if bucket:
            bucket.put(RESTORING_FILE, [b"A restore or a migration has not finished.\n"])
        engine = layout.open_state()
        stack.callback(engine.dispose)
        yield Target(layout, engine, stack.enter_context(closing(layout.open_log())))
        with engine.begin() as connection:
            if inspect(connection).has_table(nodes.name):
                # The nodes that were copied may still be running, and must not be taken for these.
                connection.execute(nodes.update().values(session="copied"))
        if bucket:
            bucket.delete(RESTORING_FILE)
        (folder / RESTORING_FILE).unlink()
        sync_folder(folder)
        for each in databases.values():
            _mark.drop(each)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, DBAPIError, sqlite3.Error) as error:
        raise Unavailable(f"the copy broke off; run it again: {getattr(error, 'orig', error)}") from None


def _claim(database: Engine, option: str, stack: ExitStack) -> None:
    if database.dialect.name == "postgresql":
        held = stack.enter_context(database.connect())
        if not held.execute(text(f"SELECT pg_try_advisory_xact_lock({_FILLING_LOCK})")).scalar():
            raise Conflict(f"another restore or migration is writing to {option}")
    if _our_tables(database) and not inspect(database).has_table(_mark.name):
        raise Conflict(f"{option} already holds data; name an empty database")


def _our_tables(engine: Engine) -> list[str]:
    return [
        name for name in inspect(engine).get_table_names() if name in metadata.tables or name in NOT_STATE
    ]


def _drop_our_tables(engine: Engine) -> None:
    found = MetaData()
    found.reflect(engine, only=_our_tables(engine))
    found.drop_all(engine)


def _data_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) - NOT_DATA - {RESTORING_FILE}


def _clear(folder: Path) -> None:
    folder.chmod(0o700)
    for left in (folder / name for name in _data_in(folder)):
        if left.is_dir():
            shutil.rmtree(left)
        else:
            left.unlink()
