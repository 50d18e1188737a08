"""Stored lists of device names, registered or not."""

import re
import secrets
import threading
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

from pyroaring import BitMap
from sqlalchemy import delete, select

from fleetward.errors import Invalid, NotFound
from fleetward.fleet import holds
from fleetward.fleet.attributes import check_version
from fleetward.fleet.changes import ListChanged
from fleetward.fleet.journal import Journal
from fleetward.fleet.listings import Listing, NameSet
from fleetward.fleet.names import Directory, check_device_names, pairs_by_id
from fleetward.fleet.rows import Lookup, reading
from fleetward.fleet.tables import list_names, lists
from fleetward.fleet.values import DeviceList
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction

LIST_SIZE = Limit("list_size", 2_000_000, "names in a list")

#: Lists that were used last stay in memory, up to this many names in all.
CACHED_NAMES = 3_000_000
#: A list is written whole again once more names than this have been added and removed.
MOST_EDITS = 1_000

# The lists of an owner have a colon in their names, so no user's list can take one's place.
_NAME = re.compile(r"\w(?:[\w .()-]{0,126}[\w)])?")
_SUMMARY = select(*(lists.c[field] for field in DeviceList.model_fields))
_OF_USERS = Prepared(_SUMMARY.where(lists.c.owner.is_(None)))
_summaries = Lookup(_SUMMARY, lists.c.name)
_stamps = Lookup(select(lists.c.stamp), lists.c.name)
_edits = Lookup(select(*lists.c["whole_stamp", "removed", "added"]), lists.c.name)
_whole = Lookup(select(list_names.c.names), list_names.c.name)
_delete_summary = Lookup(delete(lists), lists.c.name)
_delete_whole = Lookup(delete(list_names), list_names.c.name)


class _Stored(NamedTuple):
    """Stamps are random, so one from a transaction that rolled back is never asked for again."""

    stamp: str
    whole_stamp: str
    listing: Listing


class Lists:
    def __init__(self, storage: Storage, journal: Journal, directory: Directory) -> None:
        self._storage = storage
        self._journal = journal
        self._directory = directory
        self._cache: dict[str, _Stored] = {}
        self._lock = threading.Lock()

    def all(self) -> list[DeviceList]:
        """Those that users made, by name."""
        with self._storage.state.read() as db:
            return sorted(map(_summary, db.execute(_OF_USERS)), key=lambda found: found.name)

    def get(self, name: str, tx: Reader | None = None) -> DeviceList:
        with reading(self._storage, tx) as db:
            return _summary(_row(_summaries, db, name))

    def users(self, name: str, tx: Reader | None = None) -> list[str]:
        with reading(self._storage, tx) as db:
            return holds.owners(db, "list", name)

    def content(self, name: str, tx: Reader | None = None) -> Listing:
        with reading(self._storage, tx) as db:
            return self._load(db, name).listing

    def names(self, name: str, tx: Reader | None = None) -> Sequence[str]:
        return self.content(name, tx).names

    def save(
        self,
        tx: Transaction,
        name: str,
        names: Iterable[str],
        description: str | None = None,
        version: int | None = None,
        owner: str | None = None,
    ) -> DeviceList:
        """Makes the list, or replaces all its names at once."""
        old = next(map(_summary, _summaries.one(tx, name)), None) if "\0" not in name else None
        if old is None and owner is None and not _NAME.fullmatch(name):
            raise Invalid(
                f"{name[:140]!r} cannot name a list: use up to 128 letters, digits, spaces, ., _ and -"
            )
        check_version(f"the list {name!r}", old.version if old else 0, version)
        listing = Listing.of(names)
        LIST_SIZE.check(len(listing))
        check_device_names(listing.names)
        # No selection can refer to a list that did not exist.
        moved = listing.whole.members.symmetric_difference(self.names(name, tx)) if old else frozenset()
        old = old or DeviceList(
            name=name, description="", owner=owner, count=0, version=0, created_at=tx.now, updated_at=tx.now
        )
        if description is not None:
            old = old.model_copy(update={"description": description})
        return self._write(tx, old, None, listing, moved)

    def add(self, tx: Transaction, name: str, names: Iterable[str]) -> DeviceList:
        _, whole_stamp, before = self._load(tx, name)
        new = list(filterfalse(before.__contains__, dict.fromkeys(names)))
        LIST_SIZE.check(len(before) + len(new))
        check_device_names(new)
        return self._write(tx, self.get(name, tx), whole_stamp, before.plus(new), frozenset(new))

    def remove(self, tx: Transaction, name: str, names: Iterable[str]) -> DeviceList:
        _, whole_stamp, before = self._load(tx, name)
        gone = frozenset(filter(before.__contains__, names))
        return self._write(tx, self.get(name, tx), whole_stamp, before.minus(gone), gone)

    def delete(self, tx: Transaction, name: str) -> None:
        self.get(name, tx)
        holds.refuse_if_used("list", name, self.users(name, tx))
        self._delete(tx, name)
        self._journal.record(tx, ListChanged(BitMap(), name))

    def drop_abandoned(self, tx: Transaction, released: Sequence[str]) -> None:
        """Deletes those of these lists that were an owner's own, and that nothing holds any more."""
        for stored in list(map(_summary, _summaries(tx, released))):
            if stored.owner is not None and not self.users(stored.name, tx):
                self._delete(tx, stored.name)

    def _load(self, db: Reader, name: str) -> _Stored:
        (stamp,), stored = _row(_stamps, db, name), self._cache.get(name)
        if stored is None or stored.stamp != stamp:
            whole_stamp, removed, added = _row(_edits, db, name)
            if stored and stored.whole_stamp == whole_stamp:
                whole = stored.listing.whole
            else:
                whole = NameSet(_lines(*_row(_whole, db, name)))
            stored = _Stored(
                stamp, whole_stamp, Listing(whole, frozenset(_lines(removed)), NameSet(_lines(added)))
            )
        self._remember(name, stored)
        return stored

    def _write(
        self,
        tx: Transaction,
        old: DeviceList,
        whole_stamp: str | None,
        listing: Listing,
        moved: frozenset[str],
    ) -> DeviceList:
        """Without `whole_stamp`, the listing's names are not stored yet."""
        name, stamp = old.name, secrets.token_hex(12)
        if whole_stamp is None or listing.edits > MOST_EDITS:
            whole_stamp, listing = stamp, Listing(NameSet(listing.names))
            tx.upsert(list_names, {"name": name, "names": "\n".join(listing.names)})
        saved = old.model_copy(
            update={"count": len(listing), "version": old.version + 1, "updated_at": tx.now}
        )
        edits = {"removed": "\n".join(listing.removed), "added": "\n".join(listing.added.names)}
        tx.upsert(lists, saved.model_dump() | {"whole_stamp": whole_stamp, "stamp": stamp} | edits)
        self._remember(name, _Stored(stamp, whole_stamp, listing))
        self._journal.record(tx, ListChanged(self._ids(tx, moved) if moved else BitMap(), name))
        return saved

    def _delete(self, tx: Transaction, name: str) -> None:
        _delete_summary.run(tx, [name])
        _delete_whole.run(tx, [name])

    def _ids(self, tx: Transaction, names: frozenset[str]) -> BitMap:
        fresh = pairs_by_id(tx, self._directory.unseen(tx))
        return self._directory.set_of(names) | BitMap(device for device, name in fresh if name in names)

    def _remember(self, name: str, stored: _Stored) -> None:
        with self._lock:
            known = self._cache.pop(name, None)
            self._cache[name] = stored
            while (known is None or known.whole_stamp != stored.whole_stamp) and (
                sum(len(kept.listing) + 1_000 for kept in self._cache.values()) > CACHED_NAMES
            ):
                del self._cache[next(iter(self._cache))]


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _row(lookup: Lookup, db: Reader, name: str) -> Any:
    for row in lookup.one(db, name) if "\0" not in name else ():
        return row
    raise NotFound(f"no list is named {name!r}; `fleetward lists list` shows the stored ones", list=name)


def _summary(row: Any) -> DeviceList:
    return DeviceList.model_validate(dict(zip(DeviceList.model_fields, row, strict=True)))
