"""Copies a stopped server into a cluster's storage, and reads all of it back."""

import hashlib
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import MetaData, select

from fleetward.access.tables import authorities
from fleetward.errors import Conflict, Invalid, NotFound, Unavailable
from fleetward.operations import inventory, rows
from fleetward.operations.rekeying import rekeyed
from fleetward.operations.target import NOT_STATE, PASSING, Rows, Target, filling
from fleetward.storage import PARTITIONS, Layout, ObjectStore, Reader, migrations
from fleetward.storage.bundle import RESTORING_FILE, lock
from fleetward.storage.layout import STATE_FILE
from fleetward.storage.log import Log
from fleetward.storage.secrets import KEY_FILE, Secrets


class Tally:
    """Counts rows, with a checksum that depends neither on their order nor on the database's types.

    Python's own hash is the same for 1, 1.0 and True.
    """

    def __init__(self, found: Rows = ()) -> None:
        self.count = self.checksum = 0
        deque(self.passing(found), maxlen=0)

    def passing(self, found: Rows) -> Iterator[Any]:
        for row in found:
            self.count, self.checksum = self.count + 1, self.checksum + hash(row)
            yield row

    def confirm(self, copy: Rows, what: str) -> int:
        if vars(Tally(copy)) != vars(self):
            raise Unavailable(f"the copy of {what} differs from the original; run the migration again")
        return self.count


def migrate(source: Layout, cluster: Layout, secret_key: str, say: Callable[[str], object]) -> None:
    """`source` is only read. `say` is told of each part once its copy has been verified."""
    folder = source.folder
    if (
        not (folder if source.database else folder / STATE_FILE).exists()
        or (folder / RESTORING_FILE).exists()
    ):
        raise NotFound(
            f"{folder} is not a server's data folder; pass --data, and --from-database if it has one"
        )
    with ExitStack() as stack:
        try:
            stack.callback(lock(folder).release)
        except Conflict:
            raise Conflict(
                f"a server is running on {folder}; stop it, since later data would be lost"
            ) from None
        engine = source.open_state()
        stack.callback(engine.dispose)
        db = Reader(stack.enter_context(engine.connect()))
        if not 0 < (format := migrations.format_of(db.connection)) <= migrations.FORMAT:
            raise Conflict(f"the data has format {format}, and this release reads 1 to {migrations.FORMAT}")
        old, new = _secrets_of(db, folder, secret_key), Secrets(folder, secret_key)
        log = stack.enter_context(closing(source.open_log()))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with filling(replace(cluster, folder=scratch)) as target:
            say(_copy_objects(db, source.open_objects(), target))
            say(_copy_state(db, format, partial(rekeyed, old=old, new=new), target))
            say(_copy_log(log, target))


def _secrets_of(db: Reader, folder: Path, secret_key: str) -> Secrets:
    """The server had a key in its folder, or already ran under the cluster's."""
    sample = db.execute(select(authorities.c.private_key)).scalar() or ""
    for key in [None, secret_key] if (folder / KEY_FILE).exists() else [secret_key]:
        with suppress(Invalid):
            (secrets := Secrets(folder, key)).decrypt(sample)
            return secrets
    raise Invalid(
        f"neither {folder / KEY_FILE} nor FLEETWARD_SECRET_KEY opens the server's secrets; if the server had "
        "that variable, the cluster needs the same text"
    )


def _copy_objects(db: Reader, objects: ObjectStore, target: Target) -> str:
    wanted = inventory.listed(db, objects)
    there = {stored.key for stored in target.objects.list("")}
    for each in wanted:
        if problem := inventory.problem_with(each, objects):
            raise Invalid(f"{problem}; put it back from a backup, and run the migration again")
        digest = _digest(objects, each.key)
        if each.key not in there or _digest(target.objects, each.key) != digest:
            target.objects.put(each.key, rows.of_object(objects, each.key))
            if _digest(target.objects, each.key) != digest:
                raise Unavailable(
                    f"the copy of {each.key} differs from the original; run the migration again"
                )
    target.keep_only(each.key for each in wanted)
    return f"{len(wanted):,} objects, {sum(each.size for each in wanted) / 1e6:,.1f} MB"


def _digest(objects: ObjectStore, key: str) -> bytes:
    digest = hashlib.sha256()
    for piece in rows.of_object(objects, key):
        digest.update(piece)
    return digest.digest()


def _copy_state(db: Reader, format: int, rekey: Callable[[Rows], Rows], target: Target) -> str:
    schema = MetaData()
    schema.reflect(db.connection)
    tables = [each for each in schema.sorted_tables if each.name not in PASSING | NOT_STATE]
    tallies = {table: Tally() for table in tables}
    contents: dict[str, tuple[list[str], Rows]] = {
        table.name: (table.c.keys(), tally.passing(rekey(rows.of_table(db, table))))
        for table, tally in tallies.items()
    }
    target.write_state(format, contents)
    with target.engine.connect() as connection:
        copy = Reader(connection)
        count = sum(tally.confirm(rows.of_table(copy, table), table.name) for table, tally in tallies.items())
    return f"{count:,} rows of state"


def _copy_log(log: Log, target: Target) -> str:
    heads, count = log.heads(), 0
    target.write_log(heads, lambda partition: rows.of_log(log, partition, heads[partition]))
    for partition in range(PARTITIONS):
        tally = Tally(rows.of_log(log, partition, heads[partition]))
        count += tally.confirm(rows.of_log(target.log, partition, heads[partition]), "the log")
    return f"{count:,} records of the log"
