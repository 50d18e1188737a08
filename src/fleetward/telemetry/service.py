"""Telemetry as other packages use it. Every read sees all that was acknowledged before it began."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyroaring import AbstractBitMap, FrozenBitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.readings import Readings
from fleetward.storage import Service, Storage
from fleetward.telemetry.cells import Aggregate
from fleetward.telemetry.departures import Departures
from fleetward.telemetry.excerpts import Excerpt
from fleetward.telemetry.expiry import SECONDS_BETWEEN_LOOKS, Expiry
from fleetward.telemetry.export import Exports
from fleetward.telemetry.history import History
from fleetward.telemetry.listing import TierUsage
from fleetward.telemetry.live import Live
from fleetward.telemetry.loading import Loader
from fleetward.telemetry.metrics import Metrics
from fleetward.telemetry.retention import Retention
from fleetward.telemetry.runs import Floats, Ints
from fleetward.telemetry.series import SeriesReader
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, Tier
from fleetward.values import Value

#: One metric's id, several that count as one, or None for every metric and type of event.
MetricIds = int | Iterable[int] | None


class Usage(Value):
    """What is in segments. `busy` says that roll-ups or deletions are still being worked on."""

    tiers: list[TierUsage]
    busy: bool


class Telemetry(Service):
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self.expiry = Expiry(storage)
        self._history = History(storage, self.expiry)
        self.metrics = Metrics(storage)
        self.series = SeriesReader(self._history, self.metrics, fleet, storage.clock)
        self.exports = Exports(self._history, self.series, self.metrics, storage)
        self.live = Live(self._history.changes, self.series)
        self._loader = Loader(storage, fleet, self.metrics, self._history.load, self.check_time)
        self._departures = Departures(storage, fleet, self._history)

    def start(self) -> None:
        self.open()
        storage, history = self._storage, self._history
        storage.feed.listen(self.live.wake)
        storage.local_worker("telemetry-flush", history.follow, 0.25)
        storage.local_worker("telemetry-upkeep", history.keep_up, 0.25)
        storage.local_worker("telemetry-sweep", history.listing.sweeper.sweep, 5)
        storage.worker("telemetry-departures", self._departures.erase, 1)
        storage.worker("telemetry-expiry", self.expiry.follow_clock, SECONDS_BETWEEN_LOOKS)
        self.live.start()
        history.warm_up()

    def open(self) -> None:
        """Takes up this node's partitions, without starting the background work."""
        self._history.open()

    def close(self) -> None:
        self.live.close()
        self._history.close()

    @property
    def retention(self) -> Retention:
        return self.expiry.retention

    def oldest_writable(self) -> int:
        return self._kept_since(Tier.RAW)

    def oldest_minute(self) -> int:
        """From here on, aggregates by the minute are whole."""
        return self._kept_since(Tier.MINUTE)

    def _kept_since(self, tier: Tier) -> int:
        return max(self._history.listing.expired[tier], self.expiry.cutoff(tier))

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

    def excerpts(self, devices: AbstractBitMap, metrics: MetricIds, start: int, end: int) -> list[Excerpt]:
        """Raw readings by partition, for any process to read. Their files stay while they are alive."""
        return self._history.excerpts(_wanted(devices, metrics), start, end)

    def newest(
        self, devices: AbstractBitMap, metrics: MetricIds, start: int, end: int, count: int
    ) -> Readings:
        """So many of the newest readings, and any that tie with the oldest of them, newest first."""
        found = self._history.newest(_wanted(devices, metrics), start, end, count).readings()
        return found[np.argsort(-found.time, kind="stable")]

    def aggregate(
        self, devices: AbstractBitMap, metrics: MetricIds, edges: Any, aggregates: Collection[Aggregate]
    ) -> dict[str, Floats]:
        """A row for each device, in order of id, and a column for each bucket. NaN where there is none.

        Beside the aggregates it has `numbers`: how many of the readings `sum` and `avg` are made of.
        """
        wanted, edges = _wanted(devices, metrics), np.array(edges, np.int64)
        if len(edges) < 2 or (np.diff(edges) < 0).any():
            raise ValueError("edges must be two or more instants, in order")
        if metrics is None and "increase" in aggregates:
            raise ValueError("increase needs its metrics named")
        cells = self._history.aggregate(wanted, np.arange(len(devices)), edges, aggregates)
        found = {"numbers": cells.result("numbers")} | {name: cells.result(name) for name in aggregates}
        return {name: values.reshape(len(devices), len(edges) - 1) for name, values in found.items()}

    def latest(self, devices: AbstractBitMap, metrics: MetricIds = None) -> Readings:
        """The reading with the greatest time of each series, sorted by metric and device."""
        return self._history.latest(_wanted(devices, metrics)).readings()

    def last_seen(self, devices: AbstractBitMap, metrics: MetricIds = None) -> Ints:
        """The time of each device's latest reading, in order of id. 0 for never."""
        return self._history.last_seen(_wanted(devices, metrics))

    def delete(
        self, devices: AbstractBitMap, metrics: MetricIds, start: int = BEGINNING, end: int = END
    ) -> None:
        """The readings are gone from every answer on return, and from the disk soon after."""
        if start < end:
            self._history.erase(Erasure(_wanted(devices, metrics), start, end))

    def set_retention(self, retention: Retention, was: Retention | None = None) -> None:
        """With `was`, only if that is still the retention."""
        self.expiry.set(retention, was)

    def stored(self) -> list[TierUsage]:
        return self._history.listing.totals(dict.fromkeys(HISTORY, END))

    def usage(self) -> Usage:
        busy = self._history.is_busy()
        return Usage(tiers=self.stored(), busy=busy)

    def expiring(self, retention: Retention) -> list[TierUsage]:
        """The segments that hold anything which it would delete now: an upper bound."""
        now = self._storage.clock()
        self._history.flush_if_older(retention.cutoff(Tier.RAW, now))
        cutoffs = {tier: Tier.DAY.floor(retention.cutoff(tier, now)) for tier in HISTORY}
        return self._history.listing.totals(cutoffs)

    def flush(self) -> None:
        """Moves all that is in the log into segments now."""
        self._history.flush()

    def tidy(self) -> bool:
        """Does one step of this node's background work now. Returns whether there was any."""
        self._history.follow()
        self._history.listing.sweeper.sweep()
        erased = self._departures.erase()
        return self._history.keep_up(at_once=True) or erased


def _wanted(devices: AbstractBitMap, metrics: MetricIds) -> Wanted:
    if metrics is None:
        return Wanted(FrozenBitMap(devices))
    return Wanted(
        FrozenBitMap(devices), FrozenBitMap(metrics if isinstance(metrics, Iterable) else [int(metrics)])
    )
