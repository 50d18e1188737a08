"""Device types. A type comes into being with its first device, and may be described or deprecated."""

from collections.abc import Collection
from typing import Any

from pyroaring import BitMap
from sqlalchemy import delete, select

from fleetward.errors import AlreadyExists, Conflict, NotFound
from fleetward.fleet.attributes import encode_attributes
from fleetward.fleet.changes import Operation, TypeChanged
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import check_device_name, is_device_name
from fleetward.fleet.rows import Lookup, load, reading
from fleetward.fleet.tables import device_types, devices
from fleetward.fleet.values import DeviceType, TypeDetails
from fleetward.storage import Reader, Storage, Transaction

_by_name = Lookup(select(device_types), device_types.c.name)
_delete = Lookup(delete(device_types), device_types.c.name)
_users = Lookup(select(devices.c.name).limit(1), devices.c.type)


class DeviceTypes:
    def __init__(self, storage: Storage, journal: Journal) -> None:
        self._storage = storage
        self._journal = journal

    def all(self) -> list[DeviceType]:
        with self._storage.state.read() as db:
            return sorted(map(_type, db.execute(select(device_types))), key=lambda found: found.name)

    def get(self, name: str, tx: Reader | None = None) -> DeviceType:
        with reading(self._storage, tx) as db:
            for row in _by_name.one(db, name) if is_device_name(name) else ():
                return _type(row)
        raise NotFound(f"no device type is named {name!r}")

    def create(self, tx: Transaction, name: str, details: TypeDetails | None = None) -> DeviceType:
        check_device_name(name, "type")
        if _by_name.one(tx, name):
            raise AlreadyExists(f"the device type {name!r} exists already")
        new = DeviceType(name=name, id=tx.next_id("device_types"), created_at=tx.now, deprecated_at=None)
        return self._save(tx, _described(new, details or TypeDetails()), "created")

    def update(self, tx: Transaction, name: str, details: TypeDetails) -> DeviceType:
        return self._save(tx, _described(self.get(name, tx), details), "updated")

    def deprecate(self, tx: Transaction, name: str, undo: bool = False) -> DeviceType:
        """No device can be given a deprecated type. Those that have it keep it."""
        changed = self.get(name, tx).model_copy(update={"deprecated_at": None if undo else tx.now})
        return self._save(tx, changed, "updated")

    def delete(self, tx: Transaction, name: str) -> None:
        deleted = self.get(name, tx)
        for (device,) in _users.one(tx, name):
            raise Conflict(f"the type {name!r} still has devices, such as {device!r}")
        _delete.run(tx, [name])
        self._journal.record(tx, TypeChanged(BitMap(), deleted, "deleted"))

    def admit(self, tx: Transaction, names: Collection[str]) -> None:
        """Makes sure that devices may be given these types."""
        for name in names:
            check_device_name(name, "type")
        known = {row[0]: _type(row) for row in _by_name(tx, list(names))}
        for name in sorted(names):
            if name not in known:
                self.create(tx, name)
            elif known[name].deprecated_at is not None:
                raise Conflict(f"the type {name!r} is deprecated, so it takes no more devices")

    def _save(self, tx: Transaction, saved: DeviceType, operation: Operation) -> DeviceType:
        tx.upsert(device_types, vars(saved) | {"properties": encode_attributes(saved.properties)})
        self._journal.record(tx, TypeChanged(BitMap(), saved, operation))
        return saved


def _described(old: DeviceType, details: TypeDetails) -> DeviceType:
    return old.model_copy(update={"description": details.description, "properties": details.properties})


def _type(row: Any) -> DeviceType:
    fields = dict(zip(device_types.c.keys(), row, strict=True))
    return DeviceType.model_validate(fields | {"properties": load(fields["properties"])})
