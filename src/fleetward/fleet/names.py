"""Checks of names, and the directory of device names and ids that is kept in memory."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap
from sqlalchemy import func, select

from fleetward.errors import Invalid, NotFound
from fleetward.files.spelling import MAX_NAME_LENGTH, NAME, NOT_IN_NAMES
from fleetward.fleet.changes import Announced, DevicesCreated, DevicesDeleted, Part
from fleetward.fleet.journal import changed_between, current_revision
from fleetward.fleet.rows import Lookup
from fleetward.fleet.tables import devices
from fleetward.storage import Prepared, Reader

_PAIRS = select(devices.c.id, devices.c.name)
_ALL = Prepared(_PAIRS)
_NEWEST = Prepared(select(func.max(devices.c.id)))
pairs_by_id = Lookup(_PAIRS, devices.c.id)
pairs_by_name = Lookup(_PAIRS, devices.c.name)


def is_device_name(name: str) -> bool:
    return NAME.fullmatch(name) is not None


def check_device_name(name: str, kind: str = "device") -> None:
    """Groups and types are named by the same rule."""
    if NAME.fullmatch(name):
        return
    if found := re.search(f"[{NOT_IN_NAMES}]", name):
        cause = f"it holds {found[0]!r}; a name has no /, +, # or control characters"
    elif name != name.strip():
        cause = "it starts or ends with a space"
    else:
        cause = f"a name has 1 to {MAX_NAME_LENGTH} characters"
    raise Invalid(f"{name[: MAX_NAME_LENGTH + 10]!r} cannot name a {kind}: {cause}")


def check_device_names(names: Sequence[str]) -> None:
    if not all(map(NAME.fullmatch, names)):
        for name in names:
            check_device_name(name)


def missing_device(name: str) -> NotFound:
    return NotFound(f"no device is named {name!r}", device=name)


class Directory:
    """Reading needs no lock. An id is in `all()` only while its name can be looked up."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._names: list[str | None] = [None]
        self._all = FrozenBitMap()
        self._deleted = BitMap()
        self._lock = threading.Lock()
        #: It knows of every change up to this revision, and of later ones that were announced.
        self.revision = -1

    def __len__(self) -> int:
        return len(self._ids)

    def all(self) -> FrozenBitMap:
        return self._all

    def id_of(self, name: str) -> int | None:
        return self._ids.get(name)

    def ids_of(self, names: Iterable[str]) -> list[int | None]:
        return list(map(self._ids.get, names))

    def set_of(self, names: Iterable[str]) -> BitMap:
        """Unknown names are left out."""
        return BitMap(filter(None, map(self._ids.get, names)))

    def unknown(self, names: Iterable[str]) -> Iterator[str]:
        return filterfalse(self._ids.__contains__, names)

    def require(self, name: str) -> int:
        if (device := self._ids.get(name)) is None:
            raise missing_device(name)
        return device

    def name_of(self, device: int) -> str | None:
        return self._names[device] if device < len(self._names) else None

    def names_of(self, ids: Iterable[int]) -> list[str | None]:
        names, size = self._names, len(self._names)
        return [names[device] if device < size else None for device in ids]

    def follow(self, change: Announced) -> None:
        """A snapshot may have told of this change already, and of later ones."""
        if isinstance(change, DevicesCreated):
            self._add(zip(change.devices, change.names, strict=True))
        elif isinstance(change, DevicesDeleted):
            self._remove(change.devices)

    def _add(self, pairs: Iterable[tuple[int, str]]) -> None:
        with self._lock:
            names, added = self._names, []
            for device, name in pairs:
                # A name that has passed to a newer id shows that this one was deleted.
                if device not in self._deleted and device >= self._ids.get(name, 0):
                    if device >= len(names):
                        names += [None] * (device + 1024 - len(names))
                    names[device] = name
                    self._ids[name] = device
                    added.append(device)
            self._all |= FrozenBitMap(added)

    def _remove(self, ids: AbstractBitMap) -> None:
        with self._lock:
            self._deleted |= ids
            self._all -= ids
            for device, name in zip(ids, self.names_of(ids), strict=True):
                if name is not None:
                    self._names[device] = None
                    if self._ids.get(name) == device:
                        del self._ids[name]

    def as_of(self, db: Reader) -> tuple[AbstractBitMap, int]:
        """All devices but those registered after the snapshot, and the highest id in it."""
        newest = next(iter(db.execute(_NEWEST)))[0] or 0
        everyone = self._all
        if everyone and everyone.max() > newest:
            everyone &= FrozenBitMap(range(newest + 1))
        return everyone, newest

    def unseen(self, tx: Reader) -> BitMap:
        """The devices that `tx` sees as registered or deleted, while this directory does not yet."""
        changed = changed_between(tx, self.revision, current_revision(tx))
        everyone = self._all  # read second, so that it is no older than the revision
        if changed is None:
            return BitMap(device for device, _ in tx.execute(_ALL)) ^ everyone
        deleted = changed.devices(Part.DELETED)
        return (changed.devices(Part.CREATED) - everyone - deleted) | (deleted & everyone)

    def catch_up(self, db: Reader, revision: int | None = None) -> None:
        """Learns what other processes committed. `db` must be a snapshot, not a transaction."""
        revision = current_revision(db) if revision is None else revision
        if revision <= (known := self.revision):
            return
        if known >= 0 and (changed := changed_between(db, known, revision)) is not None:
            if deleted := changed.devices(Part.DELETED) - self._deleted:
                self._remove(deleted)
            if created := changed.devices(Part.CREATED) - self._all - self._deleted:
                self._add(list(pairs_by_id(db, created)))
        else:
            self._load(db)
        self.revision = max(self.revision, revision)

    def _load(self, db: Reader) -> None:
        pairs = list(db.execute(_ALL))
        if self._all:
            self._remove(self.as_of(db)[0] - BitMap(device for device, _ in pairs))
        self._add(pairs)
