"""Makes a server's or a cluster's storage from a backup."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from fleetward.errors import Conflict, Invalid
from fleetward.operations import rows
from fleetward.operations.archive import Archive, Backup
from fleetward.operations.frames import KEYS, LOG, OBJECTS, TABLES
from fleetward.operations.rekeying import rekeyed
from fleetward.operations.target import Rows, filling
from fleetward.storage import Layout, migrations
from fleetward.storage.secrets import KEY_FILE, Secrets, write_private


def restore(archive: Archive, backup: Backup, layout: Layout, secret_key: str | None = None) -> None:
    """Nothing is written until the whole backup has been read and found sound.

    Secrets that were under a key in the backup are put under `secret_key`, if that is given.
    """
    folder = layout.folder
    if backup.start.format > migrations.FORMAT:
        raise Conflict(f"the backup has format {backup.start.format}, of a newer release; upgrade Fleetward")
    if folder.resolve() in (archive.folder.resolve(), *archive.folder.resolve().parents):
        raise Conflict(f"{folder} holds the backup itself; restore into an empty folder")
    if damage := [*archive.damage([backup]).values(), *_strays(backup)]:
        raise Invalid("the backup is damaged, and nothing was restored:\n" + "\n".join(damage))

    def named(prefix: str) -> list[str]:
        return [part.removeprefix(prefix) for part in backup.parts if part.startswith(prefix)]

    def rows_of(part: str) -> Iterator[Any]:
        return chain.from_iterable(map(rows.unpack, archive.read(backup, part)))

    keys = {name: b"".join(archive.read(backup, KEYS + name)).decode() for name in named(KEYS)}
    tables: dict[str, tuple[list[str], Rows]] = {
        name: (columns, rows_of(TABLES + name)) for name, columns in backup.start.columns.items()
    }
    if secret_key and backup.has_secret_key:
        old, new = Secrets(folder, keys.pop(KEY_FILE).strip()), Secrets(folder, secret_key)
        tables = {name: (columns, rekeyed(found, old, new)) for name, (columns, found) in tables.items()}
    with filling(layout) as target:
        for name, content in keys.items():
            write_private(folder / name, content)
        for key in named(OBJECTS):
            target.objects.put(key, archive.read(backup, OBJECTS + key))
        target.keep_only(named(OBJECTS))
        target.write_state(backup.start.format, tables)
        target.write_log(backup.start.log_heads, lambda partition: rows_of(f"{LOG}{partition}"))


def _strays(backup: Backup) -> list[str]:
    """A part's name becomes a path, which must stay inside the data folder."""
    return [f"{part} is not a name of a part" for part in backup.parts if {"", ".."} & set(part.split("/"))]
