"""One partition's input in order of arrival: its own log, the readings of named devices, and signals."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace
from operator import attrgetter

import numpy as np

from fleetward.monitoring.signals import SIGNALS_IN_A_READ, Recorded, Signals
from fleetward.storage import PARTITIONS, Entry, Feed

_ROWS_IN_A_READ = 250_000
_END_OF_TIME = 2**63


class Inbox:
    def __init__(
        self, partition: int, feed: Feed, signals: Signals, offsets: dict[int, int], signal: int
    ) -> None:
        self._partition = partition
        self._feed = feed
        self._signals = signals
        self._named = np.empty(0, np.uint32)
        self._queued: deque[Recorded] = deque()
        self._last_read = signal
        self._more_signals = True
        #: The last entry of each log, and the last signal, that `take` has given out.
        self.offsets = dict(offsets)
        self.signal = signal
        self.caught_up = False

    def follow(self, named: Collection[int], heads: list[int]) -> None:
        """From now on the readings of these devices come too, whichever partitions hold them."""
        self._named = np.array(sorted(named), np.uint32)
        wanted = {self._partition, *(device % PARTITIONS for device in named)}
        self.offsets = {partition: self.offsets.get(partition, heads[partition]) for partition in wanted}

    def is_empty(self) -> bool:
        heads = self._feed.heads()
        read = all(offset >= heads[partition] for partition, offset in self.offsets.items())
        return read and self.caught_up and not self._signals.unread[self._partition]

    def take(self, heads: list[int]) -> list[Entry | Recorded]:
        """What is new up to `heads`, or the first part of it."""
        horizon = self._read_signals()
        unread = {}
        for partition, offset in self.offsets.items():
            if offset < heads[partition]:
                entries = self._feed.read(partition, offset, _ROWS_IN_A_READ)
                unread[partition] = [entry for entry in entries if entry.offset <= heads[partition]]
                if entries and entries[-1].offset < heads[partition]:
                    horizon = min(horizon, entries[-1].arrival)
        self.caught_up = horizon == _END_OF_TIME
        taken: list[Entry | Recorded] = []
        while self._queued and self._queued[0].arrival <= horizon:
            self.signal = self._queued[0].id
            taken.append(self._queued.popleft())
        for partition, entries in sorted(unread.items()):
            if entries := [entry for entry in entries if entry.arrival <= horizon]:
                self.offsets[partition] = entries[-1].offset
                taken += entries if partition == self._partition else self._of_named(entries)
        return sorted(taken, key=attrgetter("arrival"))

    def _read_signals(self) -> int:
        """Returns the time up to which all signals are queued."""
        if len(self._queued) < SIGNALS_IN_A_READ:
            found = self._signals.read(self._partition, self._last_read, self._more_signals)
            self._queued += found
            self._last_read = found[-1].id if found else self._last_read
            self._more_signals = len(found) == SIGNALS_IN_A_READ
        else:
            self._more_signals = True
        return max(each.arrival for each in self._queued) if self._more_signals else _END_OF_TIME

    def _of_named(self, entries: list[Entry]) -> list[Entry]:
        masks = (
            (entry, np.isin(entry.readings.device, self._named)) for entry in entries if len(entry.readings)
        )
        return [replace(entry, readings=entry.readings[mask]) for entry, mask in masks if mask.any()]
