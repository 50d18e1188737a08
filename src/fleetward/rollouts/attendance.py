"""Which devices could take an update now. It only steers draws, so losing it in a restart does no harm."""

from collections import Counter
from collections.abc import Callable, Iterable

from pyroaring import BitMap

from fleetward.fleet import Change, Fleet, PresenceChanged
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
        fleet.listen(self._follow_presence)

    def check_in(self, device: int, now: int) -> None:
        self._age(now)
        self._recent.add(device)
        self._unresponsive.discard(device)
        for listener in self.listeners:
            listener(device, now)

    def start_listening(self, device: str) -> None:
        """A connection, under whatever client id, will hear of this device's executions."""
        self._listening[device] += 1

    def stop_listening(self, device: str) -> None:
        self._listening[device] -= 1
        if self._listening[device] <= 0:
            del self._listening[device]
            self._leave(filter(None, [self._fleet.names.id_of(device)]))

    def pass_over(self, devices: Iterable[int]) -> None:
        """These let an offer lapse, and get no other until they check in or connect again."""
        self._unresponsive.update(devices)

    def present(self, now: int) -> BitMap:
        self._age(now)
        listening = BitMap(filter(None, self._fleet.names.ids_of(list(self._listening))))
        connected = self._fleet.search.match("connectivity.connected:true")
        return (listening | connected | self._recent | self._earlier) - self._unresponsive

    def _age(self, now: int) -> None:
        if (periods := now // PATIENCE - self._period) > 0:
            self._period += periods
            self._recent, self._earlier = BitMap(), self._recent if periods == 1 else BitMap()

    def _follow_presence(self, change: Change) -> None:
        if isinstance(change, PresenceChanged):
            self._leave(event.device for event in change.events if not event.connected)

    def _leave(self, devices: Iterable[int]) -> None:
        gone = BitMap(devices)
        for known in (self._recent, self._earlier, self._unresponsive):
            known.difference_update(gone)
