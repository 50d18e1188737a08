"""Which devices are connected. Reports are gathered and written many at a time.

In a cluster a device is connected for as long as any live node holds a connection of it.
"""

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial

from pyroaring import BitMap
from sqlalchemy import delete, select

from fleetward.fleet import holders
from fleetward.fleet.changes import SERVER_GONE, Change, DevicesCreated, PresenceChanged, PresenceEvent
from fleetward.fleet.devices import DEVICES_IN_A_COMMIT, Devices
from fleetward.fleet.journal import Journal
from fleetward.fleet.rows import Lookup, reading
from fleetward.fleet.sets import id_set, slices
from fleetward.fleet.tables import devices, presence
from fleetward.fleet.values import Connection
from fleetward.storage import Reader, Storage, Term, Transaction

#: Seconds between checks for nodes that have gone.
SWEEP_INTERVAL = 0.5

_by_device = Lookup(select(presence), presence.c.device)
_delete = Lookup(delete(presence), presence.c.device)
_ABANDONED = (
    select(presence.c.device)
    .join_from(presence, devices, presence.c.device == devices.c.id)
    .where(presence.c.connected, ~holders.is_held(devices.c.name))
)
_abandoned = Lookup(_ABANDONED, presence.c.device)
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
        self._node_has_gone = False
        journal.hooks.append(self._adopt)
        storage.nodes.on_gone(storage.channel("presence-node-gone", self._note_gone).announce)

    def start(self) -> None:
        self._storage.lead(self._begin)

    def get(self, ids: Iterable[int], tx: Reader | None = None) -> dict[int, Connection]:
        wanted = id_set(ids)
        with reading(self._storage, tx) as db:
            found = {
                device: Connection(connected=connected, at=at, reason=reason)
                for device, connected, at, reason in _by_device(db, wanted)
            }
        return dict.fromkeys(wanted, Connection(connected=False)) | found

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
            news = self._merge(tx, taken) if self._storage.shared else taken
            ids = self._devices.find(tx, {report[0] for report in news})
            self._write(
                tx, [PresenceEvent(ids[report[0]], *report[1:]) for report in news if report[0] in ids]
            )

        def finish(outcome: "Future[None]") -> None:
            if failed := outcome.exception() is not None:
                self._waiting.extendleft(reversed(taken))
            self._writing = False
            if not failed:
                self.flush()

        self._storage.state.submit(write).add_done_callback(finish)

    def _merge(self, tx: Transaction, reports: list[_Report]) -> list[_Report]:
        """Leaves out the disconnections of devices that another node holds."""
        since = {name: at if connected else None for name, connected, at, _ in reports}
        holders.replace(tx, self._storage.node, since)
        elsewhere = holders.held(tx, [name for name, at in since.items() if at is None])
        return [report for report in reports if report[1] or report[0] not in elsewhere]

    def _begin(self, term: Term) -> None:
        if self._storage.shared:
            self._node_has_gone = True  # perhaps while there was no coordinator
            term.worker("presence", self._sweep_if_due, SWEEP_INTERVAL)
        else:
            self._sweep()  # before any device can connect

    def _note_gone(self, node: int) -> None:
        self._node_has_gone = True

    def _sweep_if_due(self) -> None:
        if self._node_has_gone:
            self._node_has_gone = False
            try:
                self._sweep()
            except Exception:
                self._node_has_gone = True
                raise

    def _sweep(self) -> None:
        """No connection outlives its server."""
        state = self._storage.state
        state.run(lambda tx: holders.forget_all_but(tx, self._storage.nodes.alive(tx)))
        with state.read() as db:
            stale = BitMap(device for (device,) in db.execute(_ABANDONED))
        for part in slices(stale, DEVICES_IN_A_COMMIT):
            state.run(partial(self._cut_off, part))

    def _cut_off(self, stale: BitMap, tx: Transaction) -> None:
        still = list(_abandoned(tx, stale))  # the others have reached another node meanwhile
        self._write(tx, [PresenceEvent(device, False, tx.now, SERVER_GONE) for (device,) in still])

    def _write(self, tx: Transaction, events: list[PresenceEvent]) -> None:
        if latest := {event.device: tuple(event) for event in events}:
            _delete.run(tx, latest)
            tx.insert_rows(presence, list(latest.values()))
            self._journal.record(tx, PresenceChanged(BitMap(latest), events))

    def _adopt(self, tx: Transaction, change: Change) -> None:
        """A device may be connected already when it is registered."""
        if not isinstance(change, DevicesCreated):
            return
        if connected := holders.held(tx, change.names) if self._storage.shared else self._connected:
            since = zip(change.devices, map(connected.get, change.names), strict=True)
            if events := [PresenceEvent(device, True, at, None) for device, at in since if at is not None]:
                tx.insert_rows(presence, events)
                self._journal.announce(tx, PresenceChanged(BitMap(event.device for event in events), events))
