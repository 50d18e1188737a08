"""Which devices are connected. Reports are gathered and written many at a time."""

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial

from pyroaring import BitMap
from sqlalchemy import delete, select

from fleetward.fleet.changes import Change, DevicesCreated, PresenceChanged, PresenceEvent
from fleetward.fleet.devices import DEVICES_IN_A_COMMIT, Devices
from fleetward.fleet.journal import Journal
from fleetward.fleet.rows import Lookup, reading
from fleetward.fleet.sets import id_set, slices
from fleetward.fleet.tables import presence
from fleetward.fleet.values import Connection
from fleetward.storage import Reader, Storage, Transaction

RESTARTED = "SERVER_INITIATED_DISCONNECT"

_by_device = Lookup(select(presence), presence.c.device)
_Report = tuple[str, bool, int, str | None]


class Presence:
    def __init__(self, storage: Storage, journal: Journal, devices: Devices) -> None:
        self._storage = storage
        self._journal = journal
        self._devices = devices
        self._lock = threading.Lock()
        # Reports leave only once they are committed. Past the bound, while writes fail, the oldest go.
        self._waiting: deque[_Report] = deque(maxlen=1_000_000)
        self._writing = False
        #: Since when each connected name has been so, registered or not.
        self._connected: dict[str, int] = {}
        journal.hooks.append(self._adopt)

    def get(self, ids: Iterable[int], tx: Reader | None = None) -> dict[int, Connection]:
        wanted = id_set(ids)
        with reading(self._storage, tx) as db:
            found = {
                device: Connection(connected=connected, at=at, reason=reason)
                for device, connected, at, reason in _by_device(db, wanted)
            }
        return dict.fromkeys(wanted, Connection(connected=False)) | found

    def is_connected(self, name: str) -> bool:
        """To this process, and at this instant."""
        return name in self._connected

    def report(self, name: str, connected: bool, reason: str | None = None) -> None:
        """Never blocks. The name need not be registered yet."""
        now = self._storage.clock()
        if connected:
            self._connected[name] = now
        else:
            self._connected.pop(name, None)
        self._waiting.append((name, connected, now, reason))
        self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._writing or not self._waiting:
                return
            self._writing = True
        taken: list[_Report] = []

        def write(tx: Transaction) -> None:
            taken.extend(self._waiting.popleft() for _ in range(min(len(self._waiting), DEVICES_IN_A_COMMIT)))
            ids = self._devices.find(tx, {report[0] for report in taken})
            self._write(
                tx, [PresenceEvent(ids[report[0]], *report[1:]) for report in taken if report[0] in ids]
            )

        def finish(outcome: "Future[None]") -> None:
            if failed := outcome.exception() is not None:
                self._waiting.extendleft(reversed(taken))
            self._writing = False
            if not failed:
                self.flush()

        self._storage.state.submit(write).add_done_callback(finish)

    def reset(self) -> None:
        """No connection outlives the server."""
        with self._storage.state.read() as db:
            stale = BitMap(
                device for (device,) in db.execute(select(presence.c.device).where(presence.c.connected))
            )
        now = self._storage.clock()
        for part in slices(stale, DEVICES_IN_A_COMMIT):
            events = [PresenceEvent(device, False, now, RESTARTED) for device in part]
            self._storage.state.run(partial(self._write, events=events))

    def _write(self, tx: Transaction, events: list[PresenceEvent]) -> None:
        if latest := {event.device: tuple(event) for event in events}:
            tx.execute(delete(presence).where(presence.c.device.in_(list(latest))))
            tx.insert_rows(presence, list(latest.values()))
            self._journal.record(tx, PresenceChanged(BitMap(latest), events))

    def _adopt(self, tx: Transaction, change: Change) -> None:
        """A device may be connected already when it is registered."""
        if isinstance(change, DevicesCreated) and self._connected:
            since = zip(change.devices, map(self._connected.get, change.names), strict=True)
            tx.insert_rows(presence, [(device, True, at, None) for device, at in since if at is not None])
