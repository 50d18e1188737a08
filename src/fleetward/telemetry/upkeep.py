"""The background work on history, in steps short enough that loads and flushes never wait long."""

import time
from collections.abc import Callable
from functools import partial

from fleetward import times
from fleetward.telemetry import compaction, rollups, sources
from fleetward.telemetry.cells import AGGREGATES, READING_COLUMNS, columns_for
from fleetward.telemetry.history import History
from fleetward.telemetry.manifest import Manifest, Shelf
from fleetward.telemetry.partition import Partition
from fleetward.telemetry.retention import Retention, expire
from fleetward.telemetry.runs import merge
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, ROLL_UPS, Tier
from fleetward.telemetry.view import View

# A partition's tail becomes a segment when it has this many rows, is this scattered, or has waited this long.
TAIL_ROWS = 400_000
TAIL_PERIODS = 64
TAIL_AGE = 5 * times.MINUTE

# During a long load, hours and days are rolled up in a few large steps rather than after each request.
_BETWEEN_COARSE_ROUNDS = 10 * times.SECOND
_SECONDS_AFTER_A_LOAD = 0.5
_LAST_READINGS_ARRIVE_WITHIN = 10 * times.SECOND
_ALL_COLUMNS = tuple(dict.fromkeys((*READING_COLUMNS, *columns_for(AGGREGATES))))


class Upkeep:
    def __init__(self, history: History, clock: times.Clock, retention: Callable[[], Retention]) -> None:
        self._history, self._clock, self._retention = history, clock, retention
        self._flushed_at = {partition: clock() for partition in history.partitions}
        self._coarse_at = dict.fromkeys(history.partitions, 0)
        self._tidy: dict[tuple[int, Tier], Shelf] = {}

    def follow(self) -> None:
        """Reads the log, and flushes the tails that are due."""
        for partition in self._history.partitions:
            tail, waited = partition.view().tail, self._clock() - self._flushed_at[partition]
            if tail.weight >= TAIL_ROWS or len(tail.touched.items) >= TAIL_PERIODS or abs(waited) >= TAIL_AGE:
                partition.flush()
                self._flushed_at[partition] = self._clock()

    def step(self, at_once: bool = False) -> bool:
        """Does one piece of work in each partition that has any. Returns whether there was any."""
        worked = self._forget_deleted_devices()
        for partition in self._history.partitions:
            worked |= partition.change(partial(self._next, partition, at_once))
        return worked

    def is_busy(self) -> bool:
        return any(
            self._tidy.get((partition.number, tier)) is not (shelf := partition.manifest[tier])
            or rollups.due(shelf, tier, self._clock()).items
            for partition in self._history.partitions
            for tier in HISTORY
        )

    def _next(self, partition: Partition, at_once: bool, view: View) -> Manifest | None:
        now = self._clock()
        horizons = self._retention().horizons(view.manifest, now)
        resting = abs(now - self._coarse_at[partition]) < _BETWEEN_COARSE_ROUNDS
        coarse = at_once or not resting or time.monotonic() - partition.loaded_at > _SECONDS_AFTER_A_LOAD
        for tier in ROLL_UPS if coarse else (Tier.MINUTE,):
            if manifest := rollups.refresh(view, tier, now, horizons[tier.finer], partition.write):
                return manifest
        if coarse:
            self._coarse_at[partition] = now
        if manifest := expire(view.manifest, horizons):
            return manifest
        for tier in reversed(HISTORY):
            if manifest := self._compact(partition, view, tier):
                return manifest
        return None

    def _compact(self, partition: Partition, view: View, tier: Tier) -> Manifest | None:
        shelf = view.manifest[tier]
        if self._tidy.get((partition.number, tier)) is shelf:
            return None
        if void := [segment for segment in shelf.segments if compaction.is_void(shelf, segment)]:
            return view.manifest.exchange(tier, void, [])
        if not (chosen := compaction.choose(shelf, tier)):
            self._tidy[partition.number, tier] = shelf
            return None
        parts = [
            part
            for segment, source in zip(chosen, view.sources(chosen), strict=True)
            for part in sources.read([source], Wanted(segment.devices), shelf.horizon, END, _ALL_COLUMNS)
        ]
        return partition.write(view.manifest, tier, merge(parts), chosen)

    def _forget_deleted_devices(self) -> bool:
        # Their ids are never used again, so no query sees their rows meanwhile. Waiting for the rewrites under
        # way lets one more rewrite serve many deletions.
        if any(partition.manifest[Tier.RAW].erasures for partition in self._history.partitions):
            return False
        notes, devices = self._history.listing.departed(before=self._clock() - _LAST_READINGS_ARRIVE_WITHIN)
        if notes:
            self._history.erase(Erasure(Wanted(devices), BEGINNING, END))
            self._history.listing.forget_departed(notes)
        return bool(notes)
