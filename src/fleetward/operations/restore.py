"""Makes a data folder, and with PostgreSQL its database, from a backup."""

import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import Engine, MetaData, inspect
from sqlalchemy.exc import DBAPIError

from fleetward.errors import Conflict, Invalid, Unavailable
from fleetward.operations import rows
from fleetward.operations.archive import NOT_DATA, Archive, Backup
from fleetward.operations.frames import KEYS, LOG, OBJECTS, TABLES
from fleetward.storage import PARTITIONS, Transaction, migrations
from fleetward.storage.bundle import RESTORING_FILE, lock
from fleetward.storage.layout import OBJECTS_FOLDER, Layout
from fleetward.storage.log import Log
from fleetward.storage.objects import FolderStore, sync_folder
from fleetward.storage.secrets import write_private


def restore(archive: Archive, backup: Backup, folder: Path, database: str | None) -> None:
    """Nothing is written until the whole backup has been read and found sound."""
    if backup.start.format > migrations.FORMAT:
        raise Conflict(f"the backup has format {backup.start.format}, of a newer release; upgrade Fleetward")
    if folder.is_dir() and _data_in(folder) and not (folder / RESTORING_FILE).exists():
        raise Conflict(f"{folder} already holds data; restore into an empty folder")
    if folder.resolve() in (archive.folder.resolve(), *archive.folder.resolve().parents):
        raise Conflict(f"{folder} holds the backup itself; restore into an empty folder")
    if damage := [*archive.damage([backup]).values(), *_strays(backup)]:
        raise Invalid("the backup is damaged, and nothing was restored:\n" + "\n".join(damage))
    with ExitStack() as stack:
        stack.callback(lock(folder).release)
        engine = Layout(folder, database).open_state()
        stack.callback(engine.dispose)
        if database and inspect(engine).get_table_names():
            raise Conflict(f"{engine.url} already holds tables; restore into an empty database")
        try:
            _begin(folder)
            _write_files(archive, backup, folder)
            _write_state(archive, backup, engine, folder)
            _write_log(archive, backup, stack.enter_context(closing(Layout(folder, database).open_log())))
        except (OSError, DBAPIError) as error:
            raise Unavailable(f"cannot restore into {folder}: {getattr(error, 'orig', error)}") from None
        (folder / RESTORING_FILE).unlink()
        sync_folder(folder)


def _data_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) - NOT_DATA - {RESTORING_FILE}


def _strays(backup: Backup) -> list[str]:
    """A part's name becomes a path, which must stay inside the data folder."""
    return [f"{part} is not a name of a part" for part in backup.parts if {"", ".."} & set(part.split("/"))]


def _begin(folder: Path) -> None:
    """Marks the folder, so that no server starts on half of it, and clears what an earlier try left."""
    folder.chmod(0o700)
    write_private(folder / RESTORING_FILE, "")
    for left in (folder / name for name in _data_in(folder)):
        if left.is_dir():
            shutil.rmtree(left)
        else:
            left.unlink()


def _write_files(archive: Archive, backup: Backup, folder: Path) -> None:
    objects = FolderStore(folder / OBJECTS_FOLDER)
    for part in backup.parts:
        if part.startswith(OBJECTS):
            objects.put(part.removeprefix(OBJECTS), archive.read(backup, part))
        elif part.startswith(KEYS):
            write_private(folder / part.removeprefix(KEYS), b"".join(archive.read(backup, part)).decode())


def _write_state(archive: Archive, backup: Backup, engine: Engine, folder: Path) -> None:
    """In the backup's own format. The server upgrades it when it starts."""
    migrations.upgrade(engine, folder, backup.start.format)
    with engine.begin() as connection:
        schema, tx = MetaData(), Transaction(connection, backup.start.taken_at)
        schema.reflect(connection)
        for name, columns in backup.start.columns.items():
            for piece in archive.read(backup, TABLES + name):
                tx.insert_rows(schema.tables[name], rows.unpack(piece), columns)


def _write_log(archive: Archive, backup: Backup, log: Log) -> None:
    trimmed = list(backup.start.log_heads)
    for partition in range(PARTITIONS):
        if first := next(archive.read(backup, f"{LOG}{partition}"), None):
            trimmed[partition] = rows.unpack(first)[0][0] - 1
    log.start_after(trimmed)
    for partition in range(PARTITIONS):
        for piece in archive.read(backup, f"{LOG}{partition}"):
            log.append([(partition, record) for _, record in rows.unpack(piece)])
