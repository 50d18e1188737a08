"""Follows which devices each running model's selections hold."""

import threading
from collections import deque
from collections.abc import Mapping

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet import Change, Fleet, ListChanged, Selection, id_array, id_set
from fleetward.monitoring.lineup import Lineup
from fleetward.storage import PARTITIONS, Storage

#: By model and key. A set that has not changed stays the same object.
Membership = Mapping[tuple[str, str], BitMap]


def in_partition(devices: AbstractBitMap, partition: int) -> BitMap:
    ids = id_array(devices)
    return id_set(ids[ids % PARTITIONS == partition])


class Members:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._selections = fleet.selections
        self._changes: deque[Change] = deque()
        self._lock = threading.Lock()
        self._lineup: Lineup | None = None
        self._sets: dict[Selection, BitMap] = {}
        self._membership: Membership = {}
        fleet.listen(self._changes.append)

    def of(self, lineup: Lineup) -> Membership:
        """As of every change that was committed before the call."""
        with self._lock:
            changes = [self._changes.popleft() for _ in range(len(self._changes))]
            # Until this is through, a failure leaves nothing that could be taken for current.
            previous, self._lineup = self._lineup, None
            stale = self._stale(changes) if previous else set(self._sets)
            if stale or lineup is not previous:
                self._resolve(lineup, stale)
            self._lineup = lineup
            return self._membership

    def _stale(self, changes: list[Change]) -> set[Selection]:
        if not changes or not self._sets:
            return set()
        # One of each sort tells as much as all of them.
        sorts = {
            (each.parts, getattr(each, "affected", None), isinstance(each, ListChanged) and each.name): each
            for each in changes
            if each.devices
        }
        with self._state.read() as db:
            return {
                selection
                for selection in self._sets
                if any(self._selections.affects(db, selection, change) for change in sorts.values())
            }

    def _resolve(self, lineup: Lineup, stale: set[Selection]) -> None:
        wanted = {
            (name, key): selection
            for name, running in lineup.running.items()
            for key, selection in running.selections.items()
        }
        sets = {}
        for selection in set(wanted.values()):
            old = self._sets.get(selection)
            new = self._selections.resolve(selection) if old is None or selection in stale else old
            sets[selection] = old if new == old else new
        membership = {key: sets[selection] for key, selection in wanted.items()}
        self._sets = sets
        if membership != self._membership:
            self._membership = membership
