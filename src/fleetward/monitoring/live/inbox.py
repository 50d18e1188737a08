"""All input in order of arrival: the partitions of the log, and signals."""

from collections import deque
from itertools import groupby, takewhile
from operator import attrgetter, itemgetter
from typing import NamedTuple

from fleetward.monitoring.signals import SIGNALS_IN_A_READ, Recorded, Signals
from fleetward.readings import Readings
from fleetward.storage import Feed, Origin

_ROWS_IN_A_READ = 200_000
_END_OF_TIME = 2**63


class Delivery(NamedTuple):
    """What arrived at one instant: the readings of each partition that got any."""

    arrival: int
    origin: Origin
    parts: list[tuple[int, Readings]]

    @property
    def rows(self) -> int:
        return sum(len(readings) for _, readings in self.parts)


class Inbox:
    def __init__(self, feed: Feed, signals: Signals, offsets: list[int], signal: int) -> None:
        self._feed = feed
        self._signals = signals
        self._queued: deque[Recorded] = deque()
        self._last_read = signal
        self._more_signals = True
        #: The last entry of each partition, and the last signal, that `take` has given out.
        self.offsets = list(offsets)
        self.signal = signal
        self.caught_up = False

    def is_empty(self) -> bool:
        return self.caught_up and self.offsets == self._feed.heads() and not self._signals.unread

    def oldest_unread(self) -> int | None:
        unread = (self._feed.read(partition, offset, rows=1) for partition, offset in enumerate(self.offsets))
        return min((entries[0].arrival for entries in unread if entries), default=None)

    def ends_of_entries_after(self, time: int) -> list[int]:
        """For each partition, the offset up to which all that is unread arrived after `time`."""
        return [
            offset
            + len(list(takewhile(lambda entry: entry.arrival > time, self._feed.read(partition, offset))))
            for partition, offset in enumerate(self.offsets)
        ]

    def take(self, heads: list[int]) -> list[Delivery | Recorded]:
        """What is new up to `heads`, or the first part of it."""
        horizon, unread = self._read_signals(), []
        for partition, offset in enumerate(self.offsets):
            if offset < heads[partition]:
                entries = self._feed.read(partition, offset, _ROWS_IN_A_READ)
                unread += [(entry, partition) for entry in entries if entry.offset <= heads[partition]]
                if entries and entries[-1].offset < heads[partition]:
                    horizon = min(horizon, entries[-1].arrival)
        self.caught_up = horizon == _END_OF_TIME
        taken: list[Delivery | Recorded] = []
        while self._queued and self._queued[0].arrival <= horizon:
            self.signal = self._queued[0].id
            taken.append(self._queued.popleft())
        parts = []
        for entry, partition in unread:
            if entry.arrival <= horizon:
                self.offsets[partition] = entry.offset
                parts.append(((entry.arrival, entry.origin), (partition, entry.readings)))
        for (arrival, origin), same in groupby(sorted(parts, key=itemgetter(0)), itemgetter(0)):
            taken.append(Delivery(arrival, origin, [part for _, part in same if len(part[1])]))
        return sorted(taken, key=attrgetter("arrival"))

    def _read_signals(self) -> int:
        """Returns the time up to which all signals are queued."""
        if len(self._queued) >= SIGNALS_IN_A_READ:
            self._more_signals = True
        elif self._more_signals or self._signals.unread:
            found = self._signals.read(self._last_read)
            self._queued += found
            self._last_read = found[-1].id if found else self._last_read
            self._more_signals = len(found) == SIGNALS_IN_A_READ
        return max(each.arrival for each in self._queued) if self._more_signals else _END_OF_TIME
