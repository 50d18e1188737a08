"""The sets of devices that a rollout stores, and changes in the same commit as its executions."""

from collections.abc import Iterator

from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import bindparam, select, text

from fleetward.rollouts.tables import device_sets
from fleetward.storage import Prepared, Reader, Transaction

CHUNK = 65_536

_SET = (device_sets.c.rollout_id == bindparam("rollout_id")) & (device_sets.c.kind == bindparam("kind"))
_READ = Prepared(
    select(device_sets.c.devices).where(
        _SET, device_sets.c.chunk.between(bindparam("first"), bindparam("last"))
    )
)
_WRITE = Prepared(
    text(
        f"INSERT INTO {device_sets.name} VALUES (:rollout_id, :kind, :chunk, :devices) "
        "ON CONFLICT (rollout_id, kind, chunk) DO UPDATE SET devices = excluded.devices"
    )
)


class DeviceSet:
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def all(self, db: Reader, rollout: int) -> BitMap:
        return self._read(db, rollout, 0, 2**32 // CHUNK)

    def among(self, db: Reader, rollout: int, devices: AbstractBitMap) -> BitMap:
        if not devices:
            return BitMap()
        return self._read(db, rollout, devices.min() // CHUNK, devices.max() // CHUNK) & devices

    def add(self, tx: Transaction, rollout: int, devices: AbstractBitMap) -> None:
        for chunk, part in _chunks(devices):
            self._write(tx, rollout, chunk, self._read(tx, rollout, chunk, chunk) | part)

    def remove(self, tx: Transaction, rollout: int, devices: AbstractBitMap) -> None:
        for chunk, part in _chunks(devices):
            self._write(tx, rollout, chunk, self._read(tx, rollout, chunk, chunk) - part)

    def _read(self, db: Reader, rollout: int, first: int, last: int) -> BitMap:
        rows = db.execute(_READ, {"rollout_id": rollout, "kind": self._kind, "first": first, "last": last})
        return BitMap().union(*(BitMap.deserialize(bytes(stored)) for (stored,) in rows))

    def _write(self, tx: Transaction, rollout: int, chunk: int, devices: BitMap) -> None:
        key = {"rollout_id": rollout, "kind": self._kind, "chunk": chunk}
        devices.run_optimize()
        tx.execute(_WRITE, {**key, "devices": devices.serialize()})


def _chunks(devices: AbstractBitMap) -> Iterator[tuple[int, BitMap]]:
    for chunk in range(devices.min() // CHUNK, devices.max() // CHUNK + 1) if devices else ():
        if part := BitMap(range(chunk * CHUNK, (chunk + 1) * CHUNK)) & devices:
            yield chunk, part


#: The devices of a snapshot rollout.
CHOSEN = DeviceSet("chosen")
#: The devices that have had their turn, and are not released again.
REACHED = DeviceSet("reached")
