"""A pipeline's input in order of arrival: its partitions of the log, and signals."""

from collections import deque
from itertools import groupby, takewhile
from operator import attrgetter, itemgetter
from typing import NamedTuple

from fleetward.monitoring.live.scopes import Scope
from fleetward.monitoring.signals import SIGNALS_IN_A_READ, Recorded, Signals
from fleetward.readings import Readings
from fleetward.storage import Feed, Origin

_ROWS_IN_A_READ = 200_000
END_OF_TIME = 2**63


class Delivery(NamedTuple):
    """What arrived at one instant: the readings of each partition that got any."""

    arrival: int
    origin: Origin
    parts: list[tuple[int, Readings]]

    @property
    def rows(self) -> int:
        return sum(len(readings) for _, readings in self.parts)


class Ends(NamedTuple):
    """The last entry of each partition and the last signal. They lack nothing that arrived before `until`."""

    heads: list[int]
    signal: int
    until: int = END_OF_TIME


class Inbox:
    def __init__(self, feed: Feed, signals: Signals, scope: Scope, offsets: list[int], signal: int) -> None:
        self._feed = feed
        self._signals = signals
        self._partitions = scope.partitions
        self._queued: deque[Recorded] = deque()
        self._last_read = signal
        self._arrivals = dict.fromkeys(scope.partitions, 0)
        #: The last entry of each partition, and the last signal, that `take` has given out.
        self.offsets = list(offsets)
        self.signal = signal
        #: False if the last `take` left some for the next, only because there was too much.
        self.caught_up = False

    def has_reached(self, ends: Ends) -> bool:
        return self.signal >= ends.signal and all(
            self.offsets[at] >= ends.heads[at] for at in self._partitions
        )

    def oldest_unread(self) -> int | None:
        unread = (self._feed.read(partition, self.offsets[partition], 1) for partition in self._partitions)
        return min((entries[0].arrival for entries in unread if entries), default=None)

    def ends_of_entries_after(self, time: int) -> list[int]:
        """For each partition, the offset up to which all that is unread arrived after `time`."""
        ends = list(self.offsets)
        for partition in self._partitions:
            unread = self._feed.read(partition, ends[partition])
            ends[partition] += len(list(takewhile(lambda entry: entry.arrival > time, unread)))
        return ends

    def skip(self, ends: Ends) -> None:
        self._queued.clear()
        self.offsets, self.caught_up = list(map(max, self.offsets, ends.heads)), True
        self.signal = self._last_read = max(self._last_read, ends.signal)

    def take(self, ends: Ends, in_step: bool = False) -> list[Delivery | Recorded]:
        """What is new up to `ends`, or the first part of it.

        With `in_step`, it goes no further than every partition has come, since each is appended to apart.
        """
        horizon, unread = self._read_signals(ends.signal), {}
        for partition in self._partitions:
            if (offset := self.offsets[partition]) < (head := ends.heads[partition]):
                read = self._feed.read(partition, offset, _ROWS_IN_A_READ)
                if entries := [entry for entry in read if entry.offset <= head]:
                    unread[partition] = entries
                    # Not the last one's, since a damaged entry has none.
                    self._arrivals[partition] = max(entry.arrival for entry in entries)
                    if entries[-1].offset < head:
                        horizon = min(horizon, self._arrivals[partition])
        complete = min(ends.until, *self._arrivals.values()) if in_step else ends.until
        self.caught_up = horizon == END_OF_TIME or horizon > complete
        horizon = min(horizon, complete)
        taken: list[Delivery | Recorded] = []
        while self._queued and self._queued[0].arrival <= horizon:
            taken.append(self._queued.popleft())
        self.signal = self._queued[0].id - 1 if self._queued else self._last_read
        parts = []
        for partition, entries in unread.items():
            for entry in takewhile(lambda entry: entry.arrival <= horizon, entries):
                self.offsets[partition] = entry.offset
                parts.append(((entry.arrival, entry.origin), (partition, entry.readings)))
        for (arrival, origin), same in groupby(sorted(parts, key=itemgetter(0)), itemgetter(0)):
            taken.append(Delivery(arrival, origin, [part for _, part in same if len(part[1])]))
        return sorted(taken, key=attrgetter("arrival"))

    def _read_signals(self, last: int) -> int:
        """Returns the time up to which all signals are queued."""
        if self._last_read < last and len(self._queued) < SIGNALS_IN_A_READ:
            found = self._signals.read(self._last_read, last)
            self._queued += found
            self._last_read = found[-1].id if len(found) == SIGNALS_IN_A_READ else last
        return max(each.arrival for each in self._queued) if self._last_read < last else END_OF_TIME
