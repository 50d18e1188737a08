"""All partitions together."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import numpy as np
from pyroaring import FrozenBitMap

from fleetward.storage import PARTITIONS, Storage
from fleetward.telemetry import erasing
from fleetward.telemetry.aggregation import aggregate
from fleetward.telemetry.cells import AGGREGATES, READING_COLUMNS
from fleetward.telemetry.listing import Listing
from fleetward.telemetry.partition import Partition
from fleetward.telemetry.runs import NO_ROWS, Part, Run, bitmap, devices_of, merge, metrics_of, sort_rows
from fleetward.telemetry.segments import SegmentStore
from fleetward.telemetry.sources import WINDOW_ROWS, Erasure, Wanted, windows
from fleetward.telemetry.tiers import BEGINNING, END, Tier
from fleetward.telemetry.view import View
from fleetward.times import HOUR, MINUTE

#: Hears that some series may have changed, from an instant on. It runs under a lock, so it must be quick.
Listener = Callable[[Wanted, int], None]

_WRITERS = 3


class History:
    def __init__(self, storage: Storage) -> None:
        self._feed = storage.feed
        self._listeners: list[Listener] = []
        self._writers = ThreadPoolExecutor(_WRITERS, "load")
        self.listing = Listing(storage)
        store = SegmentStore(storage.objects)
        self.partitions = [
            Partition(number, storage, self.listing, store, self._changed) for number in range(PARTITIONS)
        ]

    def listen(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def catch_up(self) -> None:
        for partition, head in zip(self.partitions, self._feed.heads(), strict=True):
            partition.catch_up(head)

    def shares(self, wanted: Wanted) -> Iterator[tuple[View, Wanted]]:
        """A current view of each partition that holds any of the devices, and its share of them."""
        for partition, share in self._split(wanted):
            yield partition.view(), share

    def extent(self, wanted: Wanted, start: int, end: int) -> tuple[int, int]:
        found = [(END, BEGINNING), *(view.extent(share, start, end) for view, share in self.shares(wanted))]
        return min(start for start, _ in found), max(end for _, end in found)

    def scan(self, wanted: Wanted, start: int, end: int) -> Iterator[Run]:
        """Raw readings. Each run is all of one partition's share in a slice of time."""
        for partition, share in self._split(wanted):
            read = partial(_read_now, partition, share)
            for _, _, parts in windows(read, *partition.view().extent(share, start, end), WINDOW_ROWS):
                if parts:
                    yield merge(parts)

    def newest(self, wanted: Wanted, start: int, end: int, count: int) -> Run:
        """So many of the newest readings, and any that share the instant of the oldest of them."""
        start, end = self.extent(wanted, start, end)
        found, span = NO_ROWS, MINUTE
        while start < end and len(found) < count:
            for run in self.scan(wanted, max(start, end - span), end):
                found = merge([run, found])
                if len(found) > count:
                    time = found.columns["time"]
                    rows = np.flatnonzero(time >= np.partition(time, -count)[-count])
                    keys = np.repeat(found.keys, found.end - found.begin)[rows]
                    found = sort_rows(
                        keys, {name: column.take(rows) for name, column in found.columns.items()}
                    )
            end, span = end - span, span * 4
        return found

    def latest(self, wanted: Wanted) -> Run:
        return merge([view.latest(share) for view, share in self.shares(wanted)])

    def load(self, parts: Sequence[Part], then: Callable[[Partition], None]) -> None:
        """Writes straight to segments. Later parts win over earlier ones, and all over what is there."""
        homes = [devices_of(part.keys) % PARTITIONS for part in parts]

        def load(partition: Partition) -> None:
            own = [part[home == partition.number] for part, home in zip(parts, homes, strict=True)]
            if any(len(part.keys) for part in own):
                partition.flush(own)
                then(partition)

        loads = [self._writers.submit(load, partition) for partition in self.partitions]
        for done in wait(loads).done:
            done.result()

    def start(self) -> None:
        self._writers.submit(self._warm_up)

    def _warm_up(self) -> None:
        """Asks a little of each tier, so that the first real query finds the compiled loops loaded."""
        for partition in self.partitions:
            if devices := partition.manifest.devices_with_latest:
                view = partition.view()
                latest = view.latest(Wanted(devices[:1]))
                wanted, end = (
                    Wanted(devices[:1], bitmap(metrics_of(latest.keys[:1]))),
                    int(latest.columns["time"][0]),
                )
                edges = np.array([Tier.HOUR.floor(end) - HOUR, end + 1])
                aggregate([(view, wanted)], wanted.device_ids, np.zeros(1, np.int64), edges, AGGREGATES)
                return

    def close(self) -> None:
        self._writers.shutdown()

    def erase(self, erasure: Erasure) -> None:
        shares = [
            (partition, erasure._replace(wanted=share)) for partition, share in self._split(erasure.wanted)
        ]
        for partition, share in shares:
            erasing.check(partition.manifest, share)
        for partition, share in shares:
            partition.erase(share)

    def _split(self, wanted: Wanted) -> list[tuple[Partition, Wanted]]:
        if len(wanted.devices) == 1:
            return [(self.partitions[wanted.devices[0] % PARTITIONS], wanted)]
        homes = wanted.device_ids % PARTITIONS
        shares: list[FrozenBitMap] = [
            bitmap(wanted.device_ids[homes == number]) for number in range(PARTITIONS)
        ]
        return [
            (partition, wanted.only(share))
            for partition, share in zip(self.partitions, shares, strict=True)
            if share
        ]

    def _changed(self, wanted: Wanted, start: int) -> None:
        for listener in self._listeners:
            listener(wanted, start)


def _read_now(partition: Partition, wanted: Wanted, start: int, end: int) -> Iterator[Part]:
    # A view is not held across windows, because its files may be gone by the end of a long scan.
    return partition.view().read(Tier.RAW, wanted, start, end, READING_COLUMNS)
