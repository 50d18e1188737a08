"""The registry of devices."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, select, update

from fleetward.errors import AlreadyExists
from fleetward.fleet.attributes import check_version, edit_attributes, encode_attributes
from fleetward.fleet.changes import DevicesCreated, DevicesDeleted, DevicesImported, DevicesUpdated
from fleetward.fleet.device_types import DeviceTypes
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import (
    check_device_name,
    check_device_names,
    is_device_name,
    missing_device,
    pairs_by_name,
)
from fleetward.fleet.rows import Lookup, dump, load, reading
from fleetward.fleet.sets import id_set
from fleetward.fleet.shadow_rules import Json, apply, check_patch
from fleetward.fleet.shadows import Shadows, encode_state
from fleetward.fleet.tables import devices, facts, presence
from fleetward.fleet.values import Device, DeviceEdit, NewDevice, StoredDevice
from fleetward.storage import Prepared, Reader, Storage, Transaction

#: Bulk work commits this many devices at a time, so that other writes do not wait long.
DEVICES_IN_A_COMMIT = 2_000

_by_id = Lookup(select(devices), devices.c.id)
_by_name = Lookup(select(devices), devices.c.name)
_types = Lookup(select(devices.c.id, devices.c.type), devices.c.id)
_attributes = Lookup(select(devices.c.id, devices.c.attributes), devices.c.id)
_deletions = [Lookup(delete(key.table), key) for key in (devices.c.id, presence.c.device, facts.c.device)]
_UPDATE = Prepared(
    update(devices)
    .where(devices.c.id == bindparam("device"))
    .values(
        type=bindparam("new_type"),
        attributes=bindparam("new_attributes"),
        version=devices.c.version + 1,
        updated_at=bindparam("now"),
    )
)


class Entry(NamedTuple):
    """A device that has been checked and encoded, which is slow enough to do before a transaction."""

    name: str
    type: str | None
    attributes: str
    shadow: str | None


def entry(name: str, type: str | None, attributes: Json, shadow: Json | None) -> Entry:
    check_device_name(name)
    if type is not None:
        check_device_name(type, "type")
    if shadow is None:
        return Entry(name, type, encode_attributes(attributes), None)
    check_patch(shadow)
    return Entry(name, type, encode_attributes(attributes), encode_state(apply({}, shadow)))


#: A device, with its new type and attributes.
_Rewrite = tuple[StoredDevice, str | None, str]


class Devices:
    def __init__(self, storage: Storage, journal: Journal, types: DeviceTypes, shadows: Shadows) -> None:
        self._storage = storage
        self._journal = journal
        self._types = types
        self._shadows = shadows

    def get(self, name: str, tx: Reader | None = None) -> Device:
        with reading(self._storage, tx) as db:
            return _named(db, name).decode()

    def read(self, ids: Iterable[int], tx: Reader | None = None) -> list[Device]:
        return [row.decode() for row in self.rows(ids, tx)]

    def rows(self, ids: Iterable[int], tx: Reader | None = None) -> list[StoredDevice]:
        """In the order of their ids. Deleted devices are left out."""
        with reading(self._storage, tx) as db:
            return sorted(map(StoredDevice._make, _by_id(db, id_set(ids))))

    def types_of(self, ids: Iterable[int], tx: Reader | None = None) -> dict[int, str | None]:
        with reading(self._storage, tx) as db:
            return dict(_types(db, id_set(ids)))

    def attributes_of(self, ids: Iterable[int], tx: Reader | None = None) -> dict[int, Json]:
        with reading(self._storage, tx) as db:
            return {device: load(text) for device, text in _attributes(db, id_set(ids))}

    def find(self, tx: Reader, names: Iterable[str]) -> dict[str, int]:
        return {name: device for device, name in pairs_by_name(tx, list(filter(is_device_name, names)))}

    def ensure(self, tx: Transaction, names: Sequence[str]) -> list[int]:
        """The id of each name, registering those that are unknown."""
        check_device_names(names)
        known = self.find(tx, set(names))
        new = [name for name in dict.fromkeys(names) if name not in known]
        known.update(zip(new, self._insert(tx, [Entry(name, None, "{}", None) for name in new]), strict=True))
        return [known[name] for name in names]

    def create(self, tx: Transaction, new: NewDevice) -> Device:
        checked = entry(new.name, new.type, edit_attributes({}, new.attributes, False), new.shadow)
        if self.find(tx, [new.name]):
            raise AlreadyExists(f"the device {new.name!r} exists already")
        self._insert(tx, [checked])
        return self.get(new.name, tx)

    def put(self, tx: Transaction, given: Sequence[NewDevice | Entry]) -> int:
        """Registers the unknown devices, merges into the others, and returns how many were new.

        The names must be distinct.
        """
        entries = {
            new.name: new if isinstance(new, Entry) else entry(new.name, new.type, new.attributes, new.shadow)
            for new in given
        }
        changed, states = BitMap(), {}
        rewrites: list[_Rewrite] = []
        for old in map(StoredDevice._make, list(_by_name(tx, list(entries)))):
            _, type, attributes, shadow = entries.pop(old.name)
            type = type or old.type
            if attributes != old.attributes:
                attributes = encode_attributes(_merge_imported(load(old.attributes), load(attributes)))
            if type != old.type or attributes != old.attributes:
                rewrites.append((old, type, attributes))
                changed.add(old.id)
            if shadow:
                states[old.name] = shadow
                changed.add(old.id)
        self._insert(tx, list(entries.values()))
        if changed:
            self._rewrite(tx, rewrites)
            self._shadows.put_classic(tx, states)
            self._journal.record(tx, DevicesImported(changed))
        return len(entries)

    def update(self, tx: Transaction, name: str, edit: DeviceEdit) -> Device:
        old = _named(tx, name)
        check_version(f"the device {name!r}", old.version, edit.version)
        self._edit(tx, [old], edit)
        return self.get(name, tx)

    def update_many(self, tx: Transaction, ids: Iterable[int], edit: DeviceEdit) -> int:
        rows = self.rows(ids, tx)
        self._edit(tx, rows, edit)
        return len(rows)

    def delete(self, tx: Transaction, ids: Iterable[int], keep_shadows: bool = False) -> int:
        rows = self.rows(ids, tx)
        change = DevicesDeleted(BitMap([row.id for row in rows]), rows)
        if rows:
            for deletion in _deletions:
                deletion.run(tx, change.devices)
            if not keep_shadows:
                self._shadows.forget(tx, change.names)
            self._journal.record(tx, change)
        return len(rows)

    def _insert(self, tx: Transaction, entries: Sequence[Entry]) -> range:
        if not entries:
            return range(0)
        self._types.admit(tx, {new.type for new in entries if new.type is not None})
        first, now = tx.next_id("devices", len(entries)), tx.now
        ids, names = range(first, first + len(entries)), [new.name for new in entries]
        rows = [
            (device, name, type, attributes, 1, now, now)
            for device, (name, type, attributes, _) in enumerate(entries, first)
        ]
        tx.insert_rows(devices, rows)
        self._shadows.put_classic(tx, {new.name: new.shadow for new in entries if new.shadow is not None})
        self._journal.record(tx, DevicesCreated(BitMap(ids), names))
        return ids

    def _edit(self, tx: Transaction, rows: list[StoredDevice], edit: DeviceEdit) -> None:
        retyped = "type" in edit.model_fields_set
        rewrites = [
            (
                old,
                edit.type if retyped else old.type,
                encode_attributes(edit_attributes(load(old.attributes), edit.attributes, edit.merge)),
            )
            for old in rows
        ]
        if rewrites:
            self._rewrite(tx, rewrites)
            self._journal.record(tx, DevicesUpdated(BitMap([old.id for old in rows])))

    def _rewrite(self, tx: Transaction, rewrites: list[_Rewrite]) -> None:
        self._types.admit(tx, {type for old, type, _ in rewrites if type is not None and type != old.type})
        tx.execute(
            _UPDATE,
            [
                {"device": old.id, "new_type": type, "new_attributes": attributes, "now": tx.now}
                for old, type, attributes in rewrites
            ],
        )


def _merge_imported(old: Json, given: Json) -> Json:
    """CSV knows only text. Importing an export must not turn the number 3 into the text "3"."""
    news = {key: value for key, value in given.items() if key not in old or value != dump(old[key])}
    return edit_attributes(old, news, True)


def _named(db: Reader, name: str) -> StoredDevice:
    for row in _by_name.one(db, name) if is_device_name(name) else ():
        return StoredDevice._make(row)
    raise missing_device(name)
