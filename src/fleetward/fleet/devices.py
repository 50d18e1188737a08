"""The registry of devices."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, select, update

from fleetward.errors import AlreadyExists
from fleetward.fleet.attributes import check_version, edit_attributes, encode_attributes
from fleetward.fleet.changes import DevicesCreated, DevicesDeleted, DevicesImported, DevicesUpdated
from fleetward.fleet.device_types import DeviceTypes
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import (
    Directory,
    check_device_name,
    check_device_names,
    is_device_name,
    missing_device,
    pairs_by_name,
)
from fleetward.fleet.rows import Lookup, among, dump, load, reading
from fleetward.fleet.sets import id_set, slices
from fleetward.fleet.shadow_rules import Json, apply, check_patch
from fleetward.fleet.shadows import Shadows, encode_state
from fleetward.fleet.tables import devices, facts, presence
from fleetward.fleet.values import Device, DeviceEdit, NewDevice
from fleetward.storage import Prepared, Reader, Storage, Transaction

#: Bulk work commits this many devices at a time, so that other writes do not wait long.
DEVICES_IN_A_COMMIT = 2_000

_by_id = Lookup(select(devices), devices.c.id)
_by_name = Lookup(select(devices), devices.c.name)
_types = Lookup(select(devices.c.id, devices.c.type), devices.c.id)
_attributes = Lookup(select(devices.c.id, devices.c.attributes), devices.c.id)
_UPDATE = Prepared(
    update(devices)
    .where(devices.c.id == bindparam("device"))
    .values(
        type=bindparam("new_type"),
        attributes=bindparam("new_attributes"),
        version=bindparam("new_version"),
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
    check_patch(shadow)
    state = None if shadow is None else encode_state(apply({}, shadow))
    return Entry(name, type, encode_attributes(attributes), state)


class Devices:
    def __init__(
        self, storage: Storage, journal: Journal, names: Directory, types: DeviceTypes, shadows: Shadows
    ) -> None:
        self._storage = storage
        self._journal = journal
        self._names = names
        self._types = types
        self._shadows = shadows

    def get(self, name: str, tx: Reader | None = None) -> Device:
        with reading(self._storage, tx) as db:
            for row in _by_name.one(db, name) if is_device_name(name) else ():
                return _device(row)
        raise missing_device(name)

    def read(self, ids: Iterable[int], tx: Reader | None = None) -> list[Device]:
        """In the order of their ids. Deleted devices are left out."""
        with reading(self._storage, tx) as db:
            return list(map(_device, sorted(map(tuple, _by_id(db, id_set(ids))))))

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
        entries = [
            new if isinstance(new, Entry) else entry(new.name, new.type, new.attributes, new.shadow)
            for new in given
        ]
        known = {row[1]: _device(row) for row in _by_name(tx, [new.name for new in entries])}
        created = self._insert(tx, [new for new in entries if new.name not in known])
        changed, states = BitMap(), []
        for name, type, attributes, shadow in entries if known else ():
            if old := known.get(name):
                merged = edit_attributes(
                    old.attributes, _without_echoes(load(attributes), old.attributes), True
                )
                if self._write(tx, old, type or old.type, merged, skip_same=True) or shadow:
                    changed.add(old.id)
                if shadow:
                    states.append((name, shadow))
        if changed:
            self._shadows.put_classic(tx, states)
            self._journal.record(tx, DevicesImported(changed))
        return len(created)

    def update(self, tx: Transaction, name: str, edit: DeviceEdit) -> Device:
        old = self.get(name, tx)
        check_version(f"the device {name!r}", old.version, edit.version)
        self._edit(tx, [old], edit)
        return self.get(name, tx)

    def update_many(self, tx: Transaction, ids: Iterable[int], edit: DeviceEdit) -> int:
        return self._edit(tx, self.read(ids, tx), edit)

    def delete(self, tx: Transaction, ids: Iterable[int], keep_shadows: bool = False) -> int:
        records = self.read(ids, tx)
        deleted = BitMap(record.id for record in records)
        for part in slices(deleted, DEVICES_IN_A_COMMIT):
            for key in (devices.c.id, presence.c.device, facts.c.device):
                tx.execute(delete(key.table).where(among(tx, key, part)))
        for start in () if keep_shadows else range(0, len(records), DEVICES_IN_A_COMMIT):
            self._shadows.forget(tx, [record.name for record in records[start : start + DEVICES_IN_A_COMMIT]])
        if deleted:
            self._journal.record(tx, DevicesDeleted(deleted, records))
        return len(deleted)

    def _insert(self, tx: Transaction, entries: Sequence[Entry]) -> range:
        if not entries:
            return range(0)
        self._types.admit(tx, {new.type for new in entries if new.type is not None})
        first, now = tx.next_id("devices", len(entries)), tx.now
        ids, names = range(first, first + len(entries)), [new.name for new in entries]
        rows = [
            (device, new.name, new.type, new.attributes, 1, now, now)
            for device, new in enumerate(entries, first)
        ]
        tx.insert_rows(devices, rows)
        self._shadows.put_classic(tx, [(new.name, new.shadow) for new in entries if new.shadow is not None])
        self._journal.record(tx, DevicesCreated(BitMap(ids), names))
        return ids

    def _edit(self, tx: Transaction, records: list[Device], edit: DeviceEdit) -> int:
        for old in records:
            type = edit.type if "type" in edit.model_fields_set else old.type
            self._write(tx, old, type, edit_attributes(old.attributes, edit.attributes, edit.merge))
        if records:
            self._journal.record(tx, DevicesUpdated(BitMap(old.id for old in records)))
        return len(records)

    def _write(
        self, tx: Transaction, old: Device, type: str | None, attributes: Json, skip_same: bool = False
    ) -> bool:
        text = encode_attributes(attributes)
        if skip_same and type == old.type and text == encode_attributes(old.attributes):
            return False
        if type is not None and type != old.type:
            check_device_name(type, "type")
            self._types.admit(tx, [type])
        row = {"new_type": type, "new_attributes": text, "new_version": old.version + 1}
        tx.execute(_UPDATE, row | {"device": old.id, "now": tx.now})
        return True


def _without_echoes(given: Json, old: Json) -> Json:
    """CSV knows only text. Importing an export must not turn the number 3 into the text "3"."""
    return {key: value for key, value in given.items() if key not in old or value != dump(old[key])}


def _device(row: Any) -> Device:
    device, name, type, attributes, version, created_at, updated_at = row
    return Device(
        id=device,
        name=name,
        type=type,
        attributes=load(attributes),
        version=version,
        created_at=created_at,
        updated_at=updated_at,
    )
