"""Stored lists of device names, registered or not."""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any

from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import delete, select

from fleetward.errors import Invalid, NotFound
from fleetward.fleet import holds, tables
from fleetward.fleet.attributes import check_version
from fleetward.fleet.changes import ListChanged
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import Directory, check_device_names, pairs_by_id
from fleetward.fleet.rows import Lookup, reading
from fleetward.fleet.tables import lists
from fleetward.fleet.values import DeviceList
from fleetward.limits import Limit
from fleetward.storage import Reader, Storage, Transaction

LIST_SIZE = Limit("list_size", 2_000_000, "names in a list")

#: Lists that were used last stay in memory, up to this many names in all.
CACHED_NAMES = 3_000_000

# The lists of an owner have a colon in their names, so no user's list can take one's place.
_NAME = re.compile(r"\w(?:[\w .()-]{0,126}[\w)])?")
_SUMMARY = select(*(lists.c[field] for field in DeviceList.model_fields))
_summaries = Lookup(_SUMMARY, lists.c.name)
_digests = Lookup(select(lists.c.digest), lists.c.name)
_texts = Lookup(select(lists.c.names), lists.c.name)


@dataclass
class NameSet:
    names: Sequence[str]
    _resolved: tuple[AbstractBitMap, BitMap] | None = None

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.names)

    def registered(self, directory: Directory) -> BitMap:
        everyone, resolved = directory.all(), self._resolved
        if resolved is None or resolved[0] is not everyone:
            resolved = self._resolved = everyone, directory.set_of(self.names)
        return resolved[1]


class Lists:
    def __init__(self, storage: Storage, journal: Journal, directory: Directory) -> None:
        self._storage = storage
        self._journal = journal
        self._directory = directory
        self._cache: OrderedDict[str, NameSet] = OrderedDict()
        self._lock = threading.Lock()

    def all(self) -> list[DeviceList]:
        """Those that users made, by name."""
        with self._storage.state.read() as db:
            rows = db.execute(_SUMMARY.where(lists.c.owner.is_(None)))
            return sorted(map(_summary, rows), key=lambda found: found.name)

    def get(self, name: str, tx: Reader | None = None) -> DeviceList:
        with reading(self._storage, tx) as db:
            return _summary(_row(_summaries, db, name))

    def users(self, name: str) -> list[str]:
        with self._storage.state.read() as db:
            return holds.owners(db, "list", name)

    def names(self, name: str, tx: Reader | None = None) -> Sequence[str]:
        with reading(self._storage, tx) as db:
            return self.content(db, name).names

    def content(self, db: Reader, name: str) -> NameSet:
        (digest,) = _row(_digests, db, name)
        content = self._cache.get(digest)
        if content is None:
            (text,) = _row(_texts, db, name)
            content = NameSet(text.split("\n") if text else [])
        self._remember(digest, content)
        return content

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
        content = NameSet(list(dict.fromkeys(names)))
        LIST_SIZE.check(len(content.names))
        check_device_names(content.names)
        # No selection can refer to a list that did not exist.
        moved = self.content(tx, name).members ^ content.members if old else frozenset()
        return self._write(tx, name, old, content, moved, description, owner)

    def add(self, tx: Transaction, name: str, names: Iterable[str]) -> DeviceList:
        before, new = self.content(tx, name).names, dict.fromkeys(names)
        for listed in new.keys() & before:
            del new[listed]
        LIST_SIZE.check(len(before) + len(new))
        check_device_names(list(new))
        return self._write(tx, name, self.get(name, tx), NameSet([*before, *new]), frozenset(new))

    def remove(self, tx: Transaction, name: str, names: Iterable[str]) -> DeviceList:
        before = self.content(tx, name).names
        gone = frozenset(names).intersection(before)
        kept = NameSet(list(filterfalse(gone.__contains__, before)))
        return self._write(tx, name, self.get(name, tx), kept, gone)

    def _write(
        self,
        tx: Transaction,
        name: str,
        old: DeviceList | None,
        content: NameSet,
        moved: frozenset[str],
        description: str | None = None,
        owner: str | None = None,
    ) -> DeviceList:
        saved = DeviceList(
            name=name,
            description=description if description is not None else old.description if old else "",
            owner=old.owner if old else owner,
            count=len(content.names),
            version=old.version + 1 if old else 1,
            created_at=old.created_at if old else tx.now,
            updated_at=tx.now,
        )
        text = "\n".join(content.names)
        digest = hashlib.sha256(text.encode()).hexdigest()
        tx.execute(delete(lists).where(lists.c.name == name))
        tx.insert_rows(lists, [(*saved.model_dump().values(), digest, text)])
        self._remember(digest, content)
        self._journal.record(tx, ListChanged(self._ids(tx, moved) if moved else BitMap(), name))
        return saved

    def delete(self, tx: Transaction, name: str) -> None:
        self.get(name, tx)
        holds.refuse_if_used("list", name, holds.owners(tx, "list", name))
        tx.execute(delete(lists).where(lists.c.name == name))
        self._journal.record(tx, ListChanged(BitMap(), name))

    def drop_abandoned(self, tx: Transaction) -> None:
        """Deletes the lists of owners that no longer hold them."""
        held = select(tables.holds.c.name).filter_by(kind="list")
        tx.execute(delete(lists).where(lists.c.owner.is_not(None), lists.c.name.not_in(held)))

    def _ids(self, tx: Transaction, names: frozenset[str]) -> BitMap:
        fresh = pairs_by_id(tx, self._directory.unseen(tx))
        return self._directory.set_of(names) | BitMap(device for device, name in fresh if name in names)

    def _remember(self, digest: str, content: NameSet) -> None:
        with self._lock:
            known = digest in self._cache
            self._cache[digest] = content
            self._cache.move_to_end(digest)
            while not known and sum(len(kept.names) + 1_000 for kept in self._cache.values()) > CACHED_NAMES:
                self._cache.popitem(last=False)


def _row(lookup: Lookup, db: Reader, name: str) -> Any:
    for row in lookup.one(db, name) if "\0" not in name else ():
        return row
    raise NotFound(f"no list is named {name!r}; `fleetward lists list` shows the stored ones", list=name)


def _summary(row: Any) -> DeviceList:
    return DeviceList.model_validate(dict(zip(DeviceList.model_fields, row, strict=True)))
