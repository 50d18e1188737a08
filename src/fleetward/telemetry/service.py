"""Telemetry as other packages use it. Every read sees all that was acknowledged before it began."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyroaring import AbstractBitMap, FrozenBitMap
from sqlalchemy import delete, select

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.readings import Readings
from fleetward.storage import Service, Storage, Transaction
from fleetward.telemetry import tables
from fleetward.telemetry.aggregation import aggregate
from fleetward.telemetry.cells import Aggregate
from fleetward.telemetry.history import History
from fleetward.telemetry.live import Live
from fleetward.telemetry.loading import Loader
from fleetward.telemetry.metrics import Metrics
from fleetward.telemetry.retention import Retention
from fleetward.telemetry.runs import Floats, Ints, devices_of
from fleetward.telemetry.series import SeriesReader
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, Tier
from fleetward.telemetry.upkeep import Upkeep
from fleetward.values import Value

#: One metric's id, several that count as one, or None for every metric and type of event.
MetricIds = int | Iterable[int] | None


class TierUsage(Value):
    tier: str
    rows: int
    bytes: int
    segments: int


class Usage(Value):
    """What is in segments. `busy` says that roll-ups or deletions are still being worked on."""

    tiers: list[TierUsage]
    busy: bool


class Telemetry(Service):
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._history = History(storage)
        self.retention = Retention()
        self.metrics = Metrics(storage)
        self.series = SeriesReader(self._history, self.metrics, fleet, storage.clock)
        self.live = Live(self._history, self.series)
        self.upkeep = Upkeep(self._history, storage.clock, lambda: self.retention)
        write = partial(self._history.load, then=self.upkeep.keep_up)
        self._loader = Loader(storage, fleet, self.metrics, write, self.check_time)
        fleet.on_delete(self._history.listing.note_departed)

    def start(self) -> None:
        self.open()
        self._storage.feed.listen(self.live.wake)
        self._storage.worker("telemetry-flush", self.upkeep.follow, 0.25)
        self._storage.worker("telemetry-upkeep", self.upkeep.step, 0.25)
        self._storage.worker("telemetry-sweep", self._history.listing.sweeper.sweep, 5)
        self.live.start()
        self._history.start()

    def open(self) -> None:
        """Reads what is stored, without starting the background work."""
        self.metrics.open()
        with self._storage.state.read() as db:
            kept = db.execute(select(tables.retention)).all()
        self.retention = Retention(**{row.tier: row.microseconds / times.SECOND for row in kept})
        for partition in self._history.partitions:
            partition.open()

    def close(self) -> None:
        self.live.close()
        self._history.close()

    def oldest_writable(self) -> int:
        expired = max(partition.manifest[Tier.RAW].horizon for partition in self._history.partitions)
        return max(expired, self.retention.cutoff(Tier.RAW, self._storage.clock()))

    def check_time(self, oldest: int) -> None:
        if oldest < (limit := self.oldest_writable()):
            shown = times.format_instant(max(oldest, BEGINNING))
            raise Invalid(
                f"a reading from {shown} is older than raw retention, which reaches back to "
                f"{times.format_instant(limit)}"
            )

    def load(self, readings: Readings) -> None:
        """Stores history. It is durable on return, and never feeds live models."""
        self._loader.load(readings)

    def load_arrow(
        self,
        batches: Iterable[pa.RecordBatch],
        may_create: bool = True,
        timezone: str | None = None,
        live: bool = False,
    ) -> int:
        """The same for batches as `arrow_input` describes them. Returns the number of readings.

        With `live` they count as sent by the devices, and so feed models.
        """
        return self._loader.load_arrow(batches, may_create, timezone, live)

    def scan(self, devices: AbstractBitMap, metrics: MetricIds, start: int, end: int) -> Iterator[Readings]:
        """Each batch is a slice of time of one partition's devices, sorted by metric, device and time."""
        return (run.readings() for run in self._history.scan(_wanted(devices, metrics), start, end))

    def newest(
        self, devices: AbstractBitMap, metrics: MetricIds, start: int, end: int, count: int
    ) -> Readings:
        """So many of the newest readings, and any that tie with the oldest of them, newest first."""
        found = self._history.newest(_wanted(devices, metrics), start, end, count).readings()
        return found[np.argsort(-found.time, kind="stable")]

    def aggregate(
        self, devices: AbstractBitMap, metrics: MetricIds, edges: Any, aggregates: Collection[Aggregate]
    ) -> dict[str, Floats]:
        """A row for each device, in order of id, and a column for each bucket. NaN where there is none."""
        wanted, edges = _wanted(devices, metrics), np.array(edges, np.int64)
        if len(edges) < 2 or (np.diff(edges) < 0).any():
            raise ValueError("edges must be two or more instants, in order")
        if metrics is None and "increase" in aggregates:
            raise ValueError("increase needs its metrics named")
        cells = aggregate(
            self._history.shares(wanted), wanted.device_ids, np.arange(len(devices)), edges, aggregates
        )
        return {name: cells.result(name).reshape(len(devices), len(edges) - 1) for name in aggregates}

    def latest(self, devices: AbstractBitMap, metrics: MetricIds = None) -> Readings:
        """The reading with the greatest time of each series, sorted by metric and device."""
        return self._history.latest(_wanted(devices, metrics)).readings()

    def last_seen(self, devices: AbstractBitMap, metrics: MetricIds = None) -> Ints:
        """The time of each device's latest reading, in order of id. 0 for never."""
        wanted, seen = _wanted(devices, metrics), np.zeros(len(devices), np.int64)
        for view, share in self._history.shares(wanted):
            latest = view.latest(share)
            np.maximum.at(
                seen, wanted.device_ids.searchsorted(devices_of(latest.keys)), latest.columns["time"]
            )
        return seen

    def delete(
        self, devices: AbstractBitMap, metrics: MetricIds, start: int = BEGINNING, end: int = END
    ) -> None:
        """The readings are gone from every answer on return, and from the disk soon after."""
        if start < end:
            self._history.erase(Erasure(_wanted(devices, metrics), start, end))

    def set_retention(self, retention: Retention) -> None:
        rows = [(tier, round(kept * times.SECOND)) for tier, kept in retention if kept]

        def save(tx: Transaction) -> None:
            tx.execute(delete(tables.retention))
            tx.insert_rows(tables.retention, rows)
            tx.on_commit(lambda: setattr(self, "retention", retention))

        self._storage.state.run(save)

    def usage(self) -> Usage:
        return Usage(tiers=[self._usage(tier, END) for tier in HISTORY], busy=self.upkeep.is_busy())

    def expiring(self, retention: Retention) -> list[TierUsage]:
        """The segments that hold anything which it would delete now: an upper bound."""
        now = self._storage.clock()
        for partition in self._history.partitions:
            partition.flush_if_older(retention.cutoff(Tier.RAW, now))
        return [self._usage(tier, Tier.DAY.floor(retention.cutoff(tier, now))) for tier in HISTORY]

    def _usage(self, tier: Tier, before: int) -> TierUsage:
        shelves = [partition.manifest[tier] for partition in self._history.partitions]
        found = [segment for shelf in shelves for segment in shelf.within(BEGINNING, before)]
        rows, size = sum(segment.rows for segment in found), sum(segment.size for segment in found)
        return TierUsage(tier=tier.name.lower(), rows=rows, bytes=size, segments=len(found))

    def flush(self) -> None:
        """Moves all that is in the log into segments now."""
        for partition in self._history.partitions:
            partition.flush()

    def tidy(self) -> bool:
        """Does one step of the background work now. Returns whether there was any."""
        self._history.listing.sweeper.sweep()
        return self.upkeep.step(at_once=True)


def _wanted(devices: AbstractBitMap, metrics: MetricIds) -> Wanted:
    if metrics is None:
        return Wanted(FrozenBitMap(devices))
    return Wanted(
        FrozenBitMap(devices), FrozenBitMap(metrics if isinstance(metrics, Iterable) else [int(metrics)])
    )
