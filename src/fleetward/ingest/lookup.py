"""Remembers what recurring bytes (a topic, a key, a series) mean, so that Python sees each only once."""

import secrets
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.errors import FleetwardError
from fleetward.ingest.spans import Bytes, Indexes, Spans
from fleetward.limits import Limit

# More than a batch of MQTT messages can hold, so only a request of one sender ever meets it.
NEW_NAMES = Limit(
    "ingest_new_names", 200_000, "devices, series or fields in a request that the server has not met"
)

UNRESOLVED = -2
FAILED = -1

_HASH, _SCOPE, _START, _END = range(4)

# Past either of these a lookup's owner starts afresh.
_MANY_KEYS = 1_000_000
_MANY_BYTES = 64 << 20


class Lookup:
    """Gives each distinct (scope, bytes) a dense id, and each id a row of `width` numbers from `resolve`.

    A scope is a number of the caller's, or `~i` to nest an item under the call's earlier item `i`; then
    `resolve` is given `~id` of that item. If `resolve` raises, the row is FAILED and `errors` has the cause.
    """

    def __init__(
        self, width: int, resolve: Callable[[int, int, bytes], Sequence[int]], limit: Limit | None = None
    ) -> None:
        self.errors: dict[int, FleetwardError] = {}
        self.columns = np.full((width, 64), UNRESOLVED, np.int32)
        self._resolve, self._limit = resolve, limit
        self._seed = np.uint64(secrets.randbits(64))  # so that no sender can choose keys that collide
        self._entries = np.zeros((64, 4), np.int64)
        self._slots = np.full(128, -1, np.int32)
        self._keys = np.empty(4_096, np.uint8)
        self._count = 0

    @property
    def is_full(self) -> bool:
        return self._count > _MANY_KEYS or len(self._keys) > _MANY_BYTES

    def intern(self, spans: Spans, scopes: Indexes) -> Indexes:
        ids = np.empty(len(spans), np.int32)
        done = 0
        while True:
            table = (self._seed, self._slots, self._entries, self._keys, self._count)
            done, self._count = _intern(spans.buffer, spans.starts, spans.ends, scopes, ids, done, *table)
            if done == len(ids):
                return ids
            self._grow()

    def rows(self, ids: Indexes) -> Indexes:
        """One array for each column. New ids are resolved in rising order, so parents first."""
        rows = self.columns.take(ids, axis=1)
        if not np.count_nonzero(rows[0] == UNRESOLVED):
            return rows
        unresolved = np.zeros(self._count, np.bool_)
        unresolved[ids[rows[0] == UNRESOLVED]] = True
        new = np.flatnonzero(unresolved)
        if self._limit:
            self._limit.check(len(new))
        keys, found = self._keys.data, list[Sequence[int]]()
        for id, scope, start, end in zip(new.tolist(), *self._entries[new, _SCOPE:].T.tolist(), strict=True):
            try:
                found.append(self._resolve(id, scope, keys[start:end].tobytes()))
            except FleetwardError as error:
                found.append([FAILED] * len(rows))
                self.errors[id] = error.with_traceback(None)
        self.columns[:, new] = list(zip(*found, strict=True))
        return self.columns.take(ids, axis=1)

    def _grow(self) -> None:
        if self._count < len(self._entries):
            self._keys = np.concatenate([self._keys, self._keys])
            return
        self._entries = np.concatenate([self._entries, self._entries])
        self.columns = np.hstack([self.columns, np.full_like(self.columns, UNRESOLVED)])
        self._slots = np.full(2 * len(self._entries), -1, np.int32)
        _rehash(self._slots, self._entries, self._count)


@kernel
def _rehash(slots: Indexes, entries: NDArray[np.int64], count: int) -> None:
    for entry in range(count):
        slot = entries[entry, _HASH] & (len(slots) - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = entry


@kernel
def _intern(
    buffer: Bytes,
    starts: Indexes,
    ends: Indexes,
    scopes: Indexes,
    ids: Indexes,
    done: int,
    seed: np.uint64,
    slots: Indexes,
    entries: NDArray[np.int64],
    keys: Bytes,
    count: int,
) -> tuple[int, int]:
    """Fills `ids` from `done` on, until the table has no room. Returns how far it came, and the new count."""
    for item in range(done, len(ids)):
        start, size = np.uint64(starts[item]), np.uint64(ends[item] - starts[item])
        scope = scopes[item] if scopes[item] >= 0 else ~ids[~scopes[item]]
        mixed = (seed ^ np.uint64(scope)) * np.uint64(0x9E3779B97F4A7C15)
        for at in range(size):
            mixed = (mixed ^ buffer[start + np.uint64(at)]) * np.uint64(0x100000001B3)
        hashed = np.int64(
            ((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(24)
        )
        slot = hashed & (len(slots) - 1)
        while slots[slot] >= 0:
            entry = slots[slot]
            known = np.uint64(entries[entry, _START])
            if entries[entry, _HASH] == hashed and entries[entry, _END] == known + size:
                differs = np.uint64(entries[entry, _SCOPE] != scope)
                for at in range(size):
                    differs |= keys[known + np.uint64(at)] ^ buffer[start + np.uint64(at)]
                if not differs:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            used = entries[count - 1, _END] if count else 0
            if count == len(entries) or used + np.int64(size) > len(keys):
                return item, count
            for at in range(size):
                keys[np.uint64(used) + np.uint64(at)] = buffer[start + np.uint64(at)]
            entries[count, _HASH], entries[count, _SCOPE] = hashed, scope
            entries[count, _START], entries[count, _END] = used, used + np.int64(size)
            slots[slot] = count
            count += 1
        ids[item] = slots[slot]
    return len(ids), count
