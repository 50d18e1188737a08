"""Which devices listen for updates, and which could take one now. Losing that in a restart does no harm.

The nodes of a cluster tell each other what they see, so any of them can draw.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from pyroaring import BitMap

from fleetward.fleet import Announced, DevicesCreated, Fleet, PresenceChanged
from fleetward.rollouts.waves import PATIENCE
from fleetward.storage import Storage, Transaction

#: Seconds after which a node repeats who listens there. Three repeats missed, and it is taken to be gone.
REPEAT = 5
#: No device has this name.
EVERYONE = "+"
_LISTENING = "rollout-listening"


class Attendance:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self.since = now = storage.clock()
        self._storage = storage
        self.listeners: list[Callable[[int, int], None]] = []
        self._fleet = fleet
        self._period = now // PATIENCE
        self._recent, self._earlier = BitMap(), BitMap()
        self._unresponsive = BitMap()
        self._listening: Counter[str] = Counter()
        self._listening_ids = BitMap()
        #: For each node, this one too: when it last said who listens there, and what it said.
        self._said: dict[int, tuple[float, BitMap]] = {}
        self._unshared: deque[tuple[int, int]] = deque()
        self._check_ins = storage.channel("rollout-check-ins", self._hear_check_ins)
        self._passed_over = storage.channel("rollout-passed-over", self._unresponsive.update)
        storage.bus.subscribe(_LISTENING, self._hear_listening)
        fleet.listen(self._follow_fleet)

    def check_in(self, device: int, now: int) -> None:
        self._note_check_in(device, now)
        if self._storage.shared:
            self._unshared.append((device, now))

    def start_listening(self, device: str) -> None:
        """A connection, under whatever client id, will hear of this device's executions, or EVERYONE's."""
        self._listening[device] += 1
        self._listening_ids.update(self._ids([device]))

    def stop_listening(self, device: str) -> None:
        self._listening[device] -= 1
        if self._listening[device] <= 0:
            del self._listening[device]
            self._listening_ids.difference_update(gone := self._ids([device]))
            self._leave(gone)

    def is_heard(self, device: str) -> bool:
        """On this node."""
        return device in self._listening or EVERYONE in self._listening

    def has_listeners(self) -> bool:
        return bool(self._listening)

    def pass_over(self, tx: Transaction, devices: BitMap) -> None:
        """These let an offer lapse, and get no other until they check in or connect again."""
        self._passed_over.announce(tx, devices)

    def present(self, now: int) -> BitMap:
        self._age(now)
        connected = self._fleet.search.match("connectivity.connected:true")
        lately = time.monotonic() - 3 * REPEAT
        elsewhere = [
            ids for node, (at, ids) in self._said.items() if node != self._storage.node and at > lately
        ]
        around = connected.union(self._listening_ids, self._recent, self._earlier, *elsewhere)
        return around - self._unresponsive

    def share(self) -> None:
        """Tells the other nodes. Check-ins are evidence for the gates too, so none may be lost."""
        storage, listening = self._storage, self._listening_ids.copy()
        at, said = self._said.get(storage.node, (0, None))
        if said != listening or time.monotonic() - at > REPEAT:
            storage.bus.publish(_LISTENING, (storage.node, listening))
        if batch := list(self._unshared.copy()):
            storage.state.run(lambda tx: self._check_ins.announce(tx, (storage.node, batch)))
            for _ in batch:
                self._unshared.popleft()

    def _hear_listening(self, message: tuple[int, BitMap]) -> None:
        node, listening = message
        if node in self._said and node != self._storage.node:
            self._leave(self._said[node][1] - listening)
        now = time.monotonic()
        kept = {other: said for other, said in self._said.items() if now - said[0] < 3 * REPEAT}
        self._said = kept | {node: (now, listening)}

    def _hear_check_ins(self, message: tuple[int, list[tuple[int, int]]]) -> None:
        node, batch = message
        for device, at in batch if node != self._storage.node else ():
            self._note_check_in(device, at)

    def _note_check_in(self, device: int, at: int) -> None:
        self._age(at)
        self._recent.add(device)
        self._unresponsive.discard(device)
        for listener in self.listeners:
            listener(device, at)

    def _age(self, now: int) -> None:
        if (periods := now // PATIENCE - self._period) > 0:
            self._period += periods
            self._recent, self._earlier = BitMap(), self._recent if periods == 1 else BitMap()

    def _follow_fleet(self, change: Announced) -> None:
        if isinstance(change, PresenceChanged):
            self._leave(event.device for event in change.events if not event.connected)
        elif isinstance(change, DevicesCreated) and self._listening:
            created = zip(change.devices, change.names, strict=True)
            self._listening_ids.update([device for device, name in created if name in self._listening])

    def _ids(self, devices: list[str]) -> BitMap:
        return BitMap(filter(None, self._fleet.names.ids_of(devices)))

    def _leave(self, devices: Iterable[int]) -> None:
        gone = BitMap(devices)
        for known in (self._recent, self._earlier, self._unresponsive):
            known.difference_update(gone)
