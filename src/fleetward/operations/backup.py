"""Reads a running server out as frames, all of them as of one moment."""

import hashlib
import logging
from collections.abc import Generator, Iterable, Iterator, Set

from sqlalchemy import select

from fleetward.access import Access
from fleetward.defaults import ADMIN_KEY_FILE, AUTHORITY_FILE
from fleetward.operations import inventory, rows
from fleetward.operations.frames import KEYS, LOG, OBJECTS, TABLES, End, Failure, Frame, Piece, Start
from fleetward.settings import Settings
from fleetward.storage import Reader, Storage, metadata, migrations
from fleetward.storage.schema import counters
from fleetward.storage.secrets import KEY_FILE

logger = logging.getLogger(__name__)

#: The counter that holds the moment of the last backup that was sent whole.
_LAST = "last_backup_at"


def last_taken_at(db: Reader) -> int | None:
    return db.execute(select(counters.c.value).where(counters.c.name == _LAST)).scalar()


def frames(
    storage: Storage, settings: Settings, access: Access, has: Set[str]
) -> Generator[Frame, None, None]:
    """`has` names the parts that the client holds. Objects never change, so those are not sent again."""
    try:
        yield from _frames(storage, settings, access, has)
    except Exception as error:
        logger.exception("a backup failed")
        yield Failure(str(getattr(error, "orig", error)))


def _frames(storage: Storage, settings: Settings, access: Access, has: Set[str]) -> Iterator[Frame]:
    unchanged, problems = [], []
    with storage.frozen() as (db, heads):
        tables = metadata.sorted_tables
        server = hashlib.sha256(access.authority.pem.encode()).hexdigest()
        columns = {str(table.name): [str(each.name) for each in table.c] for table in tables}
        yield Start(server, taken_at := storage.clock(), migrations.FORMAT, heads, columns)
        for table in tables:
            yield from _pieces(TABLES + table.name, rows.pack(rows.of_table(db, table)))
        objects = inventory.listed(db, storage.objects)
        if not storage.shared:
            db.connection.close()  # SQLite's write-ahead file grows for as long as a snapshot is open
        for partition, head in enumerate(heads):
            yield from _pieces(f"{LOG}{partition}", rows.pack(rows.of_log(storage.feed.log, partition, head)))
        for wanted in objects:
            if (part := OBJECTS + wanted.key) in has:
                unchanged.append(part)
            elif problem := inventory.problem_with(wanted, storage.objects):
                problems.append(problem)
            else:
                yield from _pieces(part, rows.of_object(storage.objects, wanted.key))
        if storage.shared:
            last_taken_at(db)  # fails if the connection, and with it the hold on the other nodes, was lost
    for name in (ADMIN_KEY_FILE, AUTHORITY_FILE):
        if (storage.folder / name).exists():
            yield from _pieces(KEYS + name, [(storage.folder / name).read_bytes()])
    if settings.secret_key is None:
        yield from _pieces(KEYS + KEY_FILE, [(storage.folder / KEY_FILE).read_bytes()])
    if not problems:
        # Not waited for: a server whose disk is full must still give a backup.
        storage.state.submit(lambda tx: tx.upsert(counters, {"name": _LAST, "value": taken_at}))
    yield End(unchanged, problems)


def _pieces(part: str, pieces: Iterable[bytes]) -> Iterator[Piece]:
    for data in pieces:
        yield Piece(part, data, hashlib.sha256(data).hexdigest())
