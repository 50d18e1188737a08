"""All partitions together. Each is read and written on its leader, and the results are put together here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from fleetward.storage import PARTITIONS, Storage, Term
from fleetward.telemetry import jobs
from fleetward.telemetry.aggregation import aggregate
from fleetward.telemetry.cells import Aggregate, Cells
from fleetward.telemetry.changes import Changes
from fleetward.telemetry.excerpts import Excerpt, cut_out
from fleetward.telemetry.expiry import Expiry
from fleetward.telemetry.leaders import Leaders, Led
from fleetward.telemetry.listing import Listing
from fleetward.telemetry.partition import Moved, Partition
from fleetward.telemetry.runs import NO_ROWS, Ints, Part, Run, bitmap, devices_of, merge, newest
from fleetward.telemetry.segments import SegmentStore
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END
from fleetward.telemetry.upkeep import Upkeep
from fleetward.telemetry.view import View
from fleetward.times import MINUTE

Result = TypeVar("Result")

_WRITERS = 4
# A search back in time goes by how much it has found so far, but widens no faster than this.
_WIDENING = 32


class History:
    def __init__(self, storage: Storage, expiry: Expiry) -> None:
        self._storage, self._expiry = storage, expiry
        self._writers = ThreadPoolExecutor(_WRITERS, "load")
        self._store = SegmentStore(storage)
        self._leaders = Leaders(storage, self._take_over)
        self.listing = Listing(storage)
        self.changes = Changes(storage, lambda: self._each_here(lambda led: led.partition.view()))

    def open(self) -> None:
        self._leaders.open()

    def warm_up(self) -> None:
        self._writers.submit(lambda: any(map(jobs.warm_up, self._leaders.here())))

    def close(self) -> None:
        self._writers.shutdown()
        self._leaders.close()

    def follow(self) -> None:
        self._each_here(lambda led: led.upkeep.follow())
        self._store.release_unused()

    def keep_up(self, at_once: bool = False) -> bool:
        """Does a step of upkeep in each of this node's partitions. Returns whether there was any."""
        return any(self._each_here(lambda led: led.upkeep.step(at_once)))

    def extent(self, wanted: Wanted, start: int, end: int) -> tuple[int, int]:
        found = [(END, BEGINNING), *self._look(View.extent, _split(wanted), start, end)]
        return min(start for start, _ in found), max(end for _, end in found)

    def aggregate(self, wanted: Wanted, rows: Ints, edges: Ints, aggregates: Collection[Aggregate]) -> Cells:
        """Cells row by row, a column for each bucket. The readings of the i-th device go to row `rows[i]`."""
        if len(shares := _split(wanted)) == 1:
            return next(self._look(aggregate, shares, rows, edges, aggregates))
        homes, buckets = wanted.device_ids % PARTITIONS, len(edges) - 1
        # Each leader fills only the rows that its devices go to.
        used = {number: np.unique(rows[homes == number], return_inverse=True) for number in shares}
        asked = {number: (aggregate, shares[number], used[number][1], edges, aggregates) for number in shares}
        cells = Cells((int(rows.max(initial=-1)) + 1) * buckets, aggregates)
        for (own, _), found in zip(used.values(), self._leaders.ask(jobs.look, asked), strict=True):
            cells.absorb(found, (own[:, None] * buckets + np.arange(buckets)).ravel())
        return cells

    def excerpts(self, wanted: Wanted, start: int, end: int) -> list[Excerpt]:
        shares, found = _split(wanted), []
        for share, (shelf, tail) in zip(
            shares.values(), self._look(cut_out, shares, start, end), strict=True
        ):
            found.append(Excerpt(self._store.for_queries, share, start, end, shelf, tail))
            self.listing.sweeper.keep(found[-1], [segment.key for segment in shelf.segments])
        return found

    def scan(self, wanted: Wanted, start: int, end: int) -> Iterator[Run]:
        """Raw readings. Each run is all of one partition's share in a slice of time."""
        for excerpt in self.excerpts(wanted, start, end):
            yield from (run for _, run in excerpt.runs())

    def newest(self, wanted: Wanted, start: int, end: int, count: int) -> Run:
        """So many of the newest readings, and any that share the instant of the oldest of them."""
        start, end = self.extent(wanted, start, end)
        shares, found, span = _split(wanted), NO_ROWS, MINUTE
        while start < end and len(found) < count:
            older = self._look(View.newest, shares, max(start, end - span), end, count)
            found = newest([*older, found], count)
            end, span = end - span, span * min(4 * count // (len(found) + 1) + 1, _WIDENING)
        return found

    def latest(self, wanted: Wanted) -> Run:
        return merge(list(self._look(View.latest, _split(wanted))))

    def last_seen(self, wanted: Wanted) -> Ints:
        shares, seen = _split(wanted), np.zeros(len(wanted.devices), np.int64)
        for number, found in zip(shares, self._look(View.last_seen, shares), strict=True):
            seen[wanted.device_ids % PARTITIONS == number] = found
        return seen

    def load(self, parts: Sequence[Part]) -> None:
        """Writes straight to segments. Later parts win over earlier ones, and all over what is there."""
        homes = [devices_of(part.keys) % PARTITIONS for part in parts]

        def load(number: int) -> None:
            if len(run := merge([part[home == number] for part, home in zip(parts, homes, strict=True)])):
                next(self._leaders.ask(jobs.load, {number: (run,)}))

        for done in wait([self._writers.submit(load, number) for number in range(PARTITIONS)]).done:
            done.result()

    def erase(self, erasure: Erasure) -> None:
        shares = {number: (erasure._replace(wanted=each),) for number, each in _split(erasure.wanted).items()}
        for job in jobs.check_erasure, jobs.erase:
            list(self._leaders.ask(job, shares))

    def flush(self) -> None:
        self._leaders.ask_all(jobs.flush)

    def flush_if_older(self, instant: int) -> None:
        self._leaders.ask_all(jobs.flush_if_older, instant)

    def is_busy(self) -> bool:
        return any(self._leaders.ask_all(jobs.is_busy))

    def is_erasing(self) -> bool:
        return any(self._leaders.ask_all(jobs.is_erasing))

    def _look(self, read: Callable[..., Result], shares: dict[int, Wanted], *given: Any) -> Iterator[Result]:
        return self._leaders.ask(jobs.look, {number: (read, each, *given) for number, each in shares.items()})

    def _each_here(self, step: Callable[[Led], Result]) -> list[Result]:
        results = []
        for led in self._leaders.here():
            with suppress(Moved):
                results.append(step(led))
        return results

    def _take_over(self, number: int, term: Term) -> Led:
        partition = Partition(number, term.lease, self._storage, self.listing, self._store, self.changes.note)
        return Led(partition, Upkeep(partition, self._storage.clock, self._expiry))


def _split(wanted: Wanted) -> dict[int, Wanted]:
    """The share of each partition that holds any of the devices."""
    if len(wanted.devices) == 1:
        return {wanted.devices[0] % PARTITIONS: wanted}
    homes = wanted.device_ids % PARTITIONS
    shares = {number: wanted.device_ids[homes == number] for number in range(PARTITIONS)}
    return {number: wanted.only(bitmap(ids)) for number, ids in shares.items() if len(ids)}
