"""Deletes the files that are no longer listed, once no node can still be writing or reading them."""

import threading
from collections.abc import Collection, Iterable
from weakref import WeakKeyDictionary

from sqlalchemy import select

from fleetward import times
from fleetward.storage import Storage
from fleetward.telemetry import tables
from fleetward.telemetry.segments import FOLDER

#: Enough for any query. Longer readers say what they need with `keep`.
GRACE = 2 * times.MINUTE

_BETWEEN_SEARCHES = 6 * times.HOUR


class Sweeper:
    """Each node has one, for the files that it has replaced and for those that any node left behind."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._retired: dict[str, int] = {}
        self._search_at = 0
        self._kept: WeakKeyDictionary[object, Collection[str]] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._kept_by = storage.remote("telemetry-files", self._kept_here)

    def keep(self, user: object, keys: Collection[str]) -> None:
        """No node deletes those files while `user` is alive, or until it asks to keep others."""
        with self._lock:
            self._kept[user] = keys

    def retire(self, keys: Iterable[str]) -> None:
        due = self._storage.clock() + GRACE
        self._retired.update(dict.fromkeys(keys, due))

    def search_soon(self) -> None:
        self._search_at = 0

    def sweep(self) -> None:
        now, objects = self._storage.clock(), self._storage.objects
        if now >= self._search_at:
            # A crash or a failed commit leaves files that were never listed, or never deleted.
            found = {stored.key for stored in objects.list(FOLDER)}.difference(self._retired)
            self.retire(self._unused(found))
            self._search_at = now + _BETWEEN_SEARCHES
        for key in self._unused({key for key, at in self._retired.copy().items() if at <= now}):
            objects.delete(key)
            self._retired.pop(key, None)

    def _kept_here(self) -> set[str]:
        with self._lock:
            return {key for keys in self._kept.values() for key in keys}

    def _unused(self, keys: set[str]) -> set[str]:
        if not keys:
            return keys
        # In this order, because a writer keeps its file until it is listed.
        keys = keys.difference(*self._kept_by.everywhere())
        with self._storage.state.read() as db:
            return keys.difference(db.execute(select(tables.segments.c.key)).scalars())
