"""Deletes the files that are no longer listed, once no query can still be reading them."""

from collections import deque
from collections.abc import Iterable

from sqlalchemy import select

from fleetward import times
from fleetward.storage import Storage
from fleetward.telemetry import tables
from fleetward.telemetry.segments import FOLDER

GRACE = 2 * times.MINUTE

_BETWEEN_SEARCHES = 6 * times.HOUR


class Sweeper:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._retired: deque[tuple[int, str]] = deque()
        self._search_at = 0

    def retire(self, keys: Iterable[str]) -> None:
        due = self._storage.clock() + GRACE
        self._retired.extend([(due, key) for key in keys])

    def sweep(self) -> None:
        now, objects = self._storage.clock(), self._storage.objects
        if now >= self._search_at:
            # A crash or a failed commit leaves files that were never listed, or never deleted.
            self.retire(self._unlisted({stored.key for stored in objects.list(FOLDER)}))
            self._search_at = now + _BETWEEN_SEARCHES
        due = set()
        while self._retired and self._retired[0][0] <= now:
            due.add(self._retired.popleft()[1])
        # One that was found while it was being written has been listed by now.
        for key in self._unlisted(due):
            objects.delete(key)

    def _unlisted(self, keys: set[str]) -> set[str]:
        if not keys:
            return keys
        with self._storage.state.read() as db:
            return keys.difference(db.execute(select(tables.segments.c.key)).scalars())
