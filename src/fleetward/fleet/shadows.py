"""Stores shadows. The classic shadow of a device has the empty name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, func, select, update

from fleetward.errors import Invalid, NotFound
from fleetward.fleet.attributes import check_version
from fleetward.fleet.changes import ShadowDeleted, ShadowUpdated
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import check_device_name, is_device_name, pairs_by_id, pairs_by_name
from fleetward.fleet.rows import Lookup, dump, load, reading
from fleetward.fleet.sets import id_set
from fleetward.fleet.shadow_rules import Json, Shadow, apply, check_patch, restamp
from fleetward.fleet.tables import devices, shadows
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction
from fleetward.times import SECOND

SHADOW_SIZE = Limit("shadow_size", 65_536, "characters of JSON in a shadow's state")
SHADOW_COUNT = Limit("shadows_per_device", 1_000, "shadows of one device, deleted ones included")

_NAME = re.compile(r"[A-Za-z0-9$:_-]{0,64}")
_NAMED = shadows.c.name == bindparam("named")
_CONTENT = ("state", "stamps", "version", "updated_at")
_PARAMETERS = ("of", "named", *(f"new_{column}" for column in _CONTENT))
_UPDATE = Prepared(
    update(shadows)
    .where(shadows.c.device == bindparam("of"), _NAMED)
    .values({column: bindparam(f"new_{column}") for column in _CONTENT})
)
_contents = Lookup(select(*shadows.c["device", *_CONTENT]).where(_NAMED), shadows.c.device)
_names = Lookup(select(shadows.c.name).where(shadows.c.state.is_not(None)), shadows.c.device)
_all = Lookup(select(shadows).where(shadows.c.state.is_not(None)).order_by(shadows.c.name), shadows.c.device)
_counts = Lookup(select(func.count()).group_by(shadows.c.device), shadows.c.device)
_delete = Lookup(delete(shadows), shadows.c.device)

OF_REGISTERED = (
    select(devices.c.id, shadows.c.name, shadows.c.state)
    .join_from(devices, shadows, devices.c.name == shadows.c.device)
    .where(shadows.c.state.is_not(None))
)
_states = Lookup(OF_REGISTERED.where(_NAMED), devices.c.id)

_Row = tuple[str, str, str | None, str, int, int]
_NONE = None, 0


def encode_state(state: Json) -> str:
    text = dump(state)
    SHADOW_SIZE.check(len(text))
    return text


class Shadows:
    def __init__(self, storage: Storage, journal: Journal) -> None:
        self._storage = storage
        self._journal = journal

    def get(self, device: str, name: str = "", tx: Reader | None = None) -> Shadow:
        check_device_name(device)
        with reading(self._storage, tx) as db:
            shadow, _ = _stored(db, [device], name).get(device, _NONE)
        if shadow is None:
            raise NotFound(f"{device!r} has no shadow" + (f" named {name!r}" if name else ""))
        return shadow

    def names(self, device: str, tx: Reader | None = None) -> list[str]:
        """Those of the named shadows, in order."""
        with reading(self._storage, tx) as db:
            return (
                sorted(name for (name,) in _names.one(db, device) if name) if is_device_name(device) else []
            )

    def of_devices(self, devices: Collection[str], tx: Reader) -> dict[str, dict[str, Shadow]]:
        """All the shadows of each of these registered devices, in the order of their names."""
        found: dict[str, dict[str, Shadow]] = {device: {} for device in devices}
        for device, name, state, stamps, version, updated_at in _all(tx, devices):
            found[device][name] = Shadow(load(state), load(stamps), version, updated_at)
        return found

    def read(self, ids: Iterable[int], name: str = "", tx: Reader | None = None) -> dict[int, Json]:
        """The state of each device that has this shadow."""
        with reading(self._storage, tx) as db:
            return {device: load(state) for device, _, state in _states(db, id_set(ids), named=name)}

    def update(
        self, tx: Transaction, device: str, state: Json | None, name: str = "", version: int | None = None
    ) -> ShadowUpdated:
        """A `state` of None empties the shadow."""
        check_device_name(device)
        check_patch(state)
        [(previous, current)] = _patch(tx, {device: state}, name, version)
        change = ShadowUpdated(_registered(tx, device), device, name, previous, current, state)
        self._journal.record(tx, change)
        return change

    def update_many(self, tx: Transaction, ids: BitMap, state: Json | None, name: str = "") -> int:
        """Returns how many of the devices still exist."""
        check_patch(state)
        found = dict(pairs_by_id(tx, ids))
        steps = _patch(tx, dict.fromkeys(found.values(), state), name)
        changes = [
            ShadowUpdated(BitMap([number]), device, name, previous, current, state)
            for (number, device), (previous, current) in zip(found.items(), steps, strict=True)
        ]
        self._journal.record_alike(tx, changes, BitMap(found))
        return len(changes)

    def delete(self, tx: Transaction, device: str, name: str = "") -> ShadowDeleted:
        version = self.get(device, name, tx).version
        _overwrite(tx, [(device, name, None, "0", version, tx.now)])
        change = ShadowDeleted(_registered(tx, device), device, name, version)
        self._journal.record(tx, change)
        return change

    def put_classic(self, tx: Transaction, states: Mapping[str, str]) -> None:
        """Merges an encoded state into each device's shadow. The caller records the change."""
        present, stamps = _stored(tx, states, ""), str(tx.now // SECOND)
        new = [
            (device, "", state, stamps, 1, tx.now)
            for device, state in states.items()
            if device not in present
        ]
        if new:
            tx.insert_rows(shadows, new)
        _patch(tx, {device: load(states[device]) for device in present}, "")

    def forget(self, tx: Transaction, names: Sequence[str]) -> None:
        _delete.run(tx, names)


def _patch(
    tx: Transaction, patches: Mapping[str, Json | None], name: str, expected: int | None = None
) -> list[tuple[Shadow | None, Shadow]]:
    """Applies a checked patch to each device's shadow, and returns the shadows before and after."""
    stored, now = _stored(tx, patches, name), tx.now // SECOND
    steps: list[tuple[Shadow | None, Shadow]] = []
    new: list[_Row] = []
    changed: list[_Row] = []
    for device, patch in patches.items():
        previous, version = stored.get(device, _NONE)
        check_version("the shadow", version, expected)
        state = apply(previous.state if previous else {}, patch)
        stamps = restamp(previous.stamps, state, patch or {}, now) if previous else now
        (changed if version else new).append(
            (device, name, encode_state(state), dump(stamps), version + 1, tx.now)
        )
        steps.append((previous, Shadow(state, stamps, version + 1, tx.now)))
    if new:
        for (count,) in list(_counts(tx, [row[0] for row in new])):
            SHADOW_COUNT.check(count + 1)
        tx.insert_rows(shadows, new)
    if changed:
        _overwrite(tx, changed)
    return steps


def _stored(db: Reader, devices: Collection[str], name: str) -> dict[str, tuple[Shadow | None, int]]:
    """Each device's shadow, and the last version that it had even if it was deleted."""
    if not _NAME.fullmatch(name):
        raise Invalid(f"{name[:80]!r} cannot name a shadow: use up to 64 letters, digits, :, _ and -")
    return {
        device: (None if state is None else Shadow(load(state), load(stamps), version, updated_at), version)
        for device, state, stamps, version, updated_at in _contents(db, devices, named=name)
    }


def _overwrite(tx: Transaction, rows: list[_Row]) -> None:
    tx.execute(_UPDATE, [dict(zip(_PARAMETERS, row, strict=True)) for row in rows])


def _registered(db: Reader, name: str) -> BitMap:
    return BitMap([device for device, _ in pairs_by_name.one(db, name)])
