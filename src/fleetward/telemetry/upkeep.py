"""The background work on history, in steps short enough that loads and flushes never wait long."""

import logging
import time
from collections.abc import Callable
from functools import partial

from fleetward import times
from fleetward.errors import Unavailable
from fleetward.telemetry import compaction, rollups, sources
from fleetward.telemetry.cells import AGGREGATES, READING_COLUMNS, columns_for
from fleetward.telemetry.history import History
from fleetward.telemetry.manifest import Manifest, Segment
from fleetward.telemetry.partition import Partition
from fleetward.telemetry.retention import Retention, expire
from fleetward.telemetry.runs import merge
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, ROLL_UPS, Tier
from fleetward.telemetry.view import View

_log = logging.getLogger(__name__)

# A partition's tail becomes a segment when it has this many rows, is this scattered, or has waited this long.
TAIL_ROWS = 400_000
TAIL_PERIODS = 64
TAIL_AGE = 5 * times.MINUTE

# While a load or its roll-ups go on, all but the minutes wait, to be done in large steps.
_SECONDS_BETWEEN_ROUNDS = 10.0
_SECONDS_AFTER_A_LOAD = 0.5

SEGMENTS_BEHIND = 8
_STEPS_TO_GAIN_ON_A_LOAD = 2

_SECONDS_TO_RETRY = 0.5, 15.0
_LAST_READINGS_ARRIVE_WITHIN = 10 * times.SECOND
_ALL_COLUMNS = tuple(dict.fromkeys((*READING_COLUMNS, *columns_for(AGGREGATES))))


class Upkeep:
    def __init__(self, history: History, clock: times.Clock, retention: Callable[[], Retention]) -> None:
        self._history, self._clock, self._retention = history, clock, retention
        self._flushed_at = {partition: clock() for partition in history.partitions}
        self._round_ended_at = dict.fromkeys(history.partitions, time.monotonic())
        # The manifest in which nothing was left to do, and the minute for which that holds.
        self._settled: dict[Partition, tuple[Manifest, int, Retention]] = {}
        self._failed: dict[tuple[Partition | None, str], tuple[float, float]] = {}
        self._compact_already: dict[tuple[Partition, Tier], tuple[Segment, ...]] = {}

    def follow(self) -> None:
        """Reads the log, and flushes the tails that are due."""
        for partition in self._history.partitions:
            tail, waited = partition.view().tail, abs(self._clock() - self._flushed_at[partition])
            if tail.weight >= TAIL_ROWS or len(tail.touched.items) >= TAIL_PERIODS or waited >= TAIL_AGE:
                self._attempt(partition, "flush", partial(self._flush, partition))

    def step(self, at_once: bool = False) -> bool:
        """Does a piece of each kind of work in each partition. Returns whether there was any."""
        worked = self._attempt(None, "erase deleted devices", self._forget_deleted_devices)
        for partition in self._history.partitions:
            state = partition.manifest, Tier.MINUTE.floor(self._clock()), self._retention()
            settled = self._settled.get(partition)
            if settled and settled[0] is state[0] and settled[1:] == state[1:]:
                continue
            busy = self._change(partition, self._refresh, Tier.MINUTE)
            if at_once or self._round_is_due(partition, busy):
                if self._round(partition):
                    busy = True
                else:
                    self._round_ended_at[partition] = time.monotonic()
                    if not busy and all(failed is not partition for failed, _ in list(self._failed)):
                        self._settled[partition] = state
                        partition.rest(state[0])
            worked |= busy
        return worked

    def keep_up(self, partition: Partition) -> None:
        """Has a load help with the minutes once they are far behind, so that it cannot outrun them."""
        manifest = partition.manifest
        stale = manifest[Tier.MINUTE].stale.items
        if sum(len(manifest[Tier.RAW].within(start, end)) for start, end, _ in stale) > SEGMENTS_BEHIND:
            for _ in range(_STEPS_TO_GAIN_ON_A_LOAD):
                self._change(partition, self._refresh, Tier.MINUTE)

    def is_busy(self) -> bool:
        return any(
            partition not in self._settled or self._settled[partition][0] is not partition.manifest
            for partition in self._history.partitions
        )

    def _round_is_due(self, partition: Partition, behind: bool) -> bool:
        now = time.monotonic()
        busy = behind or now - partition.loaded_at < _SECONDS_AFTER_A_LOAD
        return not busy or now - self._round_ended_at[partition] > _SECONDS_BETWEEN_ROUNDS

    def _round(self, partition: Partition) -> bool:
        # Days are made from hours, so they wait until those have caught up.
        worked = any(self._change(partition, self._refresh, tier) for tier in ROLL_UPS[1:])
        horizons = self._horizons(partition.manifest)
        # Readings in the tail must reach the roll-ups before they expire.
        worked |= partition.flush_if_older(horizons[Tier.RAW])
        worked |= partition.change(lambda view: expire(view.manifest, horizons))
        for tier in HISTORY:
            worked |= self._change(partition, self._compact, tier)
        return worked

    def _flush(self, partition: Partition) -> bool:
        partition.flush()
        self._flushed_at[partition] = self._clock()
        return True

    def _change(
        self, partition: Partition, job: Callable[[Partition, Tier, View], Manifest | None], tier: Tier
    ) -> bool:
        name = f"{job.__name__.lstrip('_')} the {tier.name.lower()} tier"
        return self._attempt(partition, name, lambda: partition.change(partial(job, partition, tier)))

    def _attempt(self, partition: Partition | None, name: str, job: Callable[[], bool]) -> bool:
        """A damaged file or a full disk holds up only the work that it is in the way of."""
        retry_at, pause = self._failed.get((partition, name), (0.0, _SECONDS_TO_RETRY[0] / 2))
        if time.monotonic() < retry_at:
            return False
        try:
            worked = job()
        except Unavailable as error:
            pause = min(2 * pause, _SECONDS_TO_RETRY[1])
            self._failed[partition, name] = time.monotonic() + pause, pause
            _log.error("cannot %s, and will try again in %g s: %s", name, pause, error.message)
            return False
        self._failed.pop((partition, name), None)
        return worked

    def _horizons(self, manifest: Manifest) -> list[int]:
        return self._retention().horizons(manifest, self._clock())

    def _refresh(self, partition: Partition, tier: Tier, view: View) -> Manifest | None:
        return rollups.refresh(
            view, tier, self._clock(), self._horizons(view.manifest)[tier.finer], partition.write
        )

    def _compact(self, partition: Partition, tier: Tier, view: View) -> Manifest | None:
        shelf = view.manifest[tier]
        if void := compaction.void(shelf):
            return view.manifest.exchange(tier, void, [])
        if not (chosen := compaction.outdated(shelf)):
            if self._compact_already.get((partition, tier)) is shelf.segments:
                return None
            if not (chosen := compaction.mergeable(shelf, tier)):
                self._compact_already[partition, tier] = shelf.segments
                return None
        parts = [
            part
            for segment, source in zip(chosen, view.sources(chosen), strict=True)
            for part in sources.read([source], Wanted(segment.devices), shelf.horizon, END, _ALL_COLUMNS)
        ]
        return partition.write(view.manifest, tier, merge(parts), chosen)

    def _forget_deleted_devices(self) -> bool:
        # Their ids are never used again, so no query sees their rows meanwhile. Waiting for the rewrites
        # under way lets one more rewrite serve many deletions.
        if any(partition.manifest[Tier.RAW].erasures for partition in self._history.partitions):
            return False
        notes, devices = self._history.listing.departed(before=self._clock() - _LAST_READINGS_ARRIVE_WITHIN)
        if notes:
            self._history.erase(Erasure(Wanted(devices), BEGINNING, END))
            self._history.listing.forget_departed(notes)
        return bool(notes)
