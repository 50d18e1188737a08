"""Reads all of a server's or a cluster's storage, running or not, and says what is wrong with it."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sqlalchemy import Engine, inspect, select
from sqlalchemy.exc import DBAPIError

from fleetward.access.tables import authorities
from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.operations import inventory, rows
from fleetward.settings import Settings
from fleetward.storage import PARTITIONS, ObjectStore, Reader, entries, migrations
from fleetward.storage.bundle import RESTORING_FILE, RESTORING_TABLE
from fleetward.storage.layout import LOG_FILE, STATE_FILE
from fleetward.storage.objects import open_objects
from fleetward.storage.schema import offsets
from fleetward.storage.secrets import KEY_FILE, Secrets


def problems(settings: Settings) -> Iterator[str]:
    layout, folder = settings.layout, settings.data
    if not (layout.database or (folder / STATE_FILE).exists()):
        raise NotFound(f"{folder} is not a server's data folder; pass --data, and --database if it has one")
    if (folder / RESTORING_FILE).exists():
        yield "a restore into this folder did not finish"
        return
    files = [
        name
        for name, elsewhere in ((STATE_FILE, layout.database), (LOG_FILE, layout.log_urls))
        if not elsewhere
    ]
    yield from (damaged := [problem for name in files for problem in _in_file(folder / name)])
    engine = layout.open_state()
    try:
        with engine.connect() as connection:
            if inspect(connection).has_table(RESTORING_TABLE):
                yield "a restore or migration into this database did not finish"
                return
            if not (found := migrations.format_of(connection)):
                raise NotFound("the database holds no server's data")
            if found != migrations.FORMAT:
                raise Conflict(f"the data has format {found}, and this release checks {migrations.FORMAT}")
        yield from _in_keys(engine, settings)
        if not damaged:
            yield from _in_log(engine, settings)
        yield from _in_objects(engine, open_objects(layout.objects_url))  # not a node's copies of them
    except DBAPIError as error:
        yield f"cannot read the state: {error.orig}"
    finally:
        engine.dispose()


def _in_file(file: Path) -> Iterator[str]:
    if not file.exists():
        yield f"{file.name} is missing"
        return
    try:
        with closing(sqlite3.connect(file, timeout=60)) as db:
            findings = [finding for (finding,) in db.execute("PRAGMA integrity_check(5)") if finding != "ok"]
    except sqlite3.DatabaseError as error:
        findings = [str(error)]
    yield from (f"{file.name} is damaged: {' '.join(finding.split())}" for finding in findings)


def _in_keys(engine: Engine, settings: Settings) -> Iterator[str]:
    if settings.secret_key is None and not (settings.data / KEY_FILE).exists():
        yield f"{KEY_FILE} is missing, and FLEETWARD_SECRET_KEY is not set"
        return
    try:
        with engine.connect() as connection:
            for key in connection.execute(select(authorities.c.private_key)).scalars():
                Secrets(settings.data, settings.secret_text).decrypt(key)
    except Invalid as error:
        yield error.message


def _in_log(engine: Engine, settings: Settings) -> Iterator[str]:
    """A running server appends and trims meanwhile, so places are read before heads and after gaps."""
    before = _places(engine)
    with closing(settings.layout.open_log()) as log:
        for partition, head in enumerate(log.heads()):
            if max(before[partition], default=0) > head:
                yield f"the log is older than the state: partition {partition} ends at {head}"
            last_absent = previous = 0
            for offset, record in rows.of_log(log, partition, head):
                if offset != previous + 1:
                    last_absent = offset - 1
                previous = offset
                try:
                    entries.decode(offset, record)
                except (Invalid, ValueError, OSError, EOFError, struct.error):
                    yield f"record {offset} of the log's partition {partition} is damaged"
            if previous < head:
                last_absent = head
            if last_absent > min(_places(engine)[partition], default=0):
                yield f"record {last_absent} of the log's partition {partition} is missing"


def _places(engine: Engine) -> list[list[int]]:
    with engine.connect() as connection:
        found = connection.execute(select(offsets.c.partition, offsets.c.done)).all()
    return [[done for at, done in found if at == partition] for partition in range(PARTITIONS)]


def _in_objects(engine: Engine, objects: ObjectStore) -> Iterator[str]:
    def listed() -> list[inventory.Listed]:
        with engine.connect() as connection:
            return inventory.listed(Reader(connection), objects)

    found = {each: problem for each in listed() if (problem := inventory.problem_with(each, objects))}
    # A running server may have replaced some since.
    yield from (found[each] for each in listed() if each in found)
