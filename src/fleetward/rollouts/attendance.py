"""Which devices could take an update now. It only steers draws, so losing it in a restart does no harm."""

from collections import Counter
from collections.abc import Callable, Iterable

from pyroaring import BitMap

from fleetward.fleet import Change, DevicesCreated, Fleet, PresenceChanged
from fleetward.rollouts.waves import PATIENCE


class Attendance:
    def __init__(self, fleet: Fleet, now: int) -> None:
        self.since = now
        self.listeners: list[Callable[[int, int], None]] = []
        self._fleet = fleet
        self._period = now // PATIENCE
        self._recent, self._earlier = BitMap(), BitMap()
        self._unresponsive = BitMap()
        self._listening: Counter[str] = Counter()
        self._listening_ids = BitMap()
        fleet.listen(self._follow_fleet)

    def check_in(self, device: int, now: int) -> None:
        self._age(now)
        self._recent.add(device)
        self._unresponsive.discard(device)
        for listener in self.listeners:
            listener(device, now)

    def start_listening(self, device: str) -> None:
        """A connection, under whatever client id, will hear of this device's executions."""
        self._listening[device] += 1
        self._listening_ids.update(self._ids([device]))

    def stop_listening(self, device: str) -> None:
        self._listening[device] -= 1
        if self._listening[device] <= 0:
            del self._listening[device]
            self._listening_ids.difference_update(gone := self._ids([device]))
            self._leave(gone)

    def pass_over(self, devices: Iterable[int]) -> None:
        """These let an offer lapse, and get no other until they check in or connect again."""
        self._unresponsive.update(devices)

    def present(self, now: int) -> BitMap:
        self._age(now)
        connected = self._fleet.search.match("connectivity.connected:true")
        return (self._listening_ids | connected | self._recent | self._earlier) - self._unresponsive

    def _age(self, now: int) -> None:
        if (periods := now // PATIENCE - self._period) > 0:
            self._period += periods
            self._recent, self._earlier = BitMap(), self._recent if periods == 1 else BitMap()

    def _follow_fleet(self, change: Change) -> None:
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
