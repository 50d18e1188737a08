"""Stores shadows. The classic shadow of a device has the empty name."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, func, insert, select, update

from fleetward.errors import Invalid, NotFound
from fleetward.fleet.attributes import check_version
from fleetward.fleet.changes import ShadowDeleted, ShadowUpdated
from fleetward.fleet.journal import Journal
from fleetward.fleet.names import check_device_name, is_device_name, pairs_by_id, pairs_by_name
from fleetward.fleet.rows import Lookup, among, dump, load, reading
from fleetward.fleet.sets import id_set, union
from fleetward.fleet.shadow_rules import Json, Shadow, apply, check_patch, restamp
from fleetward.fleet.tables import devices, shadows
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction
from fleetward.times import SECOND

SHADOW_SIZE = Limit("shadow_size", 65_536, "characters of JSON in a shadow's state")
SHADOW_COUNT = Limit("shadows_per_device", 1_000, "shadows of one device, deleted ones included")

_NAME = re.compile(r"[A-Za-z0-9$:_-]{0,64}")
_KEY = (shadows.c.device == bindparam("of")) & (shadows.c.name == bindparam("named"))
_CONTENT = ("state", "stamps", "version", "updated_at")
_GET = Prepared(select(*(shadows.c[column] for column in _CONTENT)).where(_KEY))
_INSERT = Prepared(insert(shadows))
_UPDATE = Prepared(
    update(shadows).where(_KEY).values({column: bindparam(f"new_{column}") for column in _CONTENT})
)
_classic_owners = Lookup(select(shadows.c.device).where(shadows.c.name == ""), shadows.c.device)
_names = Lookup(select(shadows.c.name).where(shadows.c.state.is_not(None)), shadows.c.device)
_counts = Lookup(select(func.count()).select_from(shadows), shadows.c.device)

OF_REGISTERED = (
    select(devices.c.id, shadows.c.name, shadows.c.state)
    .join_from(devices, shadows, devices.c.name == shadows.c.device)
    .where(shadows.c.state.is_not(None))
)
_states = Lookup(OF_REGISTERED, devices.c.id)


def encode_state(state: Json) -> str:
    text = dump(state)
    SHADOW_SIZE.check(len(text))
    return text


class Shadows:
    def __init__(self, storage: Storage, journal: Journal) -> None:
        self._storage = storage
        self._journal = journal

    def get(self, device: str, name: str = "", tx: Reader | None = None) -> Shadow:
        with reading(self._storage, tx) as db:
            shadow, _ = _stored(db, device, name)
        if shadow is None:
            raise NotFound(f"{device!r} has no shadow" + (f" named {name!r}" if name else ""))
        return shadow

    def names(self, device: str) -> list[str]:
        """Those of the named shadows, in order."""
        with self._storage.state.read() as db:
            return (
                sorted(name for (name,) in _names.one(db, device) if name) if is_device_name(device) else []
            )

    def read(self, ids: Iterable[int], name: str = "", tx: Reader | None = None) -> dict[int, Json]:
        """The state of each device that has this shadow."""
        with reading(self._storage, tx) as db:
            return {device: load(state) for device, named, state in _states(db, id_set(ids)) if named == name}

    def update(
        self, tx: Transaction, device: str, state: Json | None, name: str = "", version: int | None = None
    ) -> ShadowUpdated:
        """A `state` of None empties the shadow."""
        previous, current = self._patch(tx, device, name, state, version)
        change = ShadowUpdated(_registered(tx, device), device, name, previous, current, state)
        self._journal.record(tx, change)
        return change

    def update_many(self, tx: Transaction, ids: BitMap, state: Json | None, name: str = "") -> int:
        """Returns how many of the devices still exist."""
        changes = [
            ShadowUpdated(BitMap([number]), device, name, *self._patch(tx, device, name, state, None), state)
            for number, device in list(pairs_by_id(tx, ids))
        ]
        self._journal.record_alike(tx, changes, union(change.devices for change in changes))
        return len(changes)

    def delete(self, tx: Transaction, device: str, name: str = "") -> ShadowDeleted:
        version = self.get(device, name, tx).version
        _overwrite(tx, device, name, (None, "0", version, tx.now))
        change = ShadowDeleted(_registered(tx, device), device, name, version)
        self._journal.record(tx, change)
        return change

    def put_classic(self, tx: Transaction, states: Sequence[tuple[str, str]]) -> None:
        """Merges an encoded state into each device's shadow. The caller records the change."""
        present = {device for (device,) in _classic_owners(tx, [device for device, _ in states])}
        stamps = str(tx.now // SECOND)
        tx.insert_rows(
            shadows,
            [(device, "", state, stamps, 1, tx.now) for device, state in states if device not in present],
        )
        for device, state in states:
            if device in present:
                self._patch(tx, device, "", load(state), None)

    def forget(self, tx: Transaction, names: Sequence[str]) -> None:
        tx.execute(delete(shadows).where(among(tx, shadows.c.device, names)))

    def _patch(
        self, tx: Transaction, device: str, name: str, patch: Json | None, expected: int | None
    ) -> tuple[Shadow | None, Shadow]:
        check_patch(patch)
        previous, version = _stored(tx, device, name)
        check_version("the shadow", version, expected)
        now = tx.now // SECOND
        state = apply(previous.state if previous else {}, patch)
        stamps = restamp(previous.stamps, state, patch or {}, now) if previous else now
        content = (encode_state(state), dump(stamps), version + 1, tx.now)
        if version:
            _overwrite(tx, device, name, content)
        else:
            SHADOW_COUNT.check(_counts.one(tx, device)[0][0] + 1)
            tx.execute(_INSERT, dict(zip(_CONTENT, content, strict=True), device=device, name=name))
        return previous, Shadow(state, stamps, version + 1, tx.now)


def _stored(db: Reader, device: str, name: str) -> tuple[Shadow | None, int]:
    """The shadow, and the last version that it had even if it was deleted."""
    check_device_name(device)
    if not _NAME.fullmatch(name):
        raise Invalid(f"{name[:80]!r} cannot name a shadow: use up to 64 letters, digits, :, _ and -")
    for state, stamps, version, updated_at in db.execute(_GET, {"of": device, "named": name}):
        return None if state is None else Shadow(load(state), load(stamps), version, updated_at), version
    return None, 0


def _overwrite(tx: Transaction, device: str, name: str, content: tuple[Any, ...]) -> None:
    values = {f"new_{column}": value for column, value in zip(_CONTENT, content, strict=True)}
    tx.execute(_UPDATE, values | {"of": device, "named": name})


def _registered(db: Reader, name: str) -> BitMap:
    return BitMap([device for device, _ in pairs_by_name.one(db, name)])
