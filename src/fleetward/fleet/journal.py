"""Records each change in its own transaction, so that caches can catch up and others can react."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import bindparam, delete, func, insert, select

from fleetward.fleet.changes import OF_DEVICES, Announced, Change, Part
from fleetward.fleet.rows import Lookup
from fleetward.fleet.sets import union
from fleetward.fleet.tables import changes
from fleetward.storage import Prepared, Reader, Storage, Transaction

#: A cache that falls further behind than this is built again.
KEPT_CHANGES = 200_000

_INSERT = Prepared(insert(changes))
_REVISION = Prepared(select(func.max(changes.c.revision)))
_marks = Lookup(select(changes.c.mark), changes.c.revision)
_SINCE = Prepared(
    select(*changes.c["revision", "parts", "devices"])
    .where(changes.c.revision.between(bindparam("first"), bindparam("last")))
    .order_by("revision")
)


class Journal:
    def __init__(self, storage: Storage) -> None:
        self.hooks: list[Callable[[Transaction, Change], None]] = []
        self.listeners: list[Callable[[Announced], None]] = []
        self.announce = storage.channel("fleet", self._tell).announce

    def record(self, tx: Transaction, change: Change) -> None:
        """Call this once the rows are written."""
        self.record_alike(tx, [change], change.devices)

    def record_alike(self, tx: Transaction, alike: Sequence[Change], devices: AbstractBitMap) -> None:
        """Changes of one kind, to these devices in all, take one revision."""
        if devices and alike[0].parts & OF_DEVICES:
            row = {"parts": int(alike[0].parts), "devices": devices.serialize(), "mark": secrets.randbits(63)}
            tx.execute(_INSERT, row | {"revision": tx.next_id("fleet_revision")})
        for change in alike:
            if isinstance(change, Announced):
                self.announce(tx, change)
            for hook in self.hooks:
                hook(tx, change)

    def _tell(self, change: Announced) -> None:
        for listener in self.listeners:
            listener(change)


def current_revision(db: Reader) -> int:
    return next(iter(db.execute(_REVISION)))[0] or 0


def mark_of(db: Reader, revision: int) -> int | None:
    return next((mark for (mark,) in _marks.one(db, revision)), None)


@dataclass(frozen=True)
class Changed:
    rows: list[tuple[int, int, bytes]]

    def devices(self, part: Part) -> BitMap:
        wanted = int(part)
        return union(BitMap.deserialize(devices) for _, parts, devices in self.rows if parts & wanted)


def changed_between(db: Reader, after: int, until: int) -> Changed | None:
    """None if the record no longer goes back that far."""
    rows = list(db.execute(_SINCE, {"first": after + 1, "last": until})) if until > after else []
    return Changed(rows) if len(rows) >= until - after else None


def trim(tx: Transaction) -> None:
    tx.execute(delete(changes).where(changes.c.revision <= current_revision(tx) - KEPT_CHANGES))
