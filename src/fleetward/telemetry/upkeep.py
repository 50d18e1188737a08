"""The background work on one partition, in steps short enough that loads and flushes never wait long."""

import logging
import time
from collections.abc import Callable
from functools import partial

from fleetward import times
from fleetward.errors import Unavailable
from fleetward.telemetry import compaction, rollups, sources
from fleetward.telemetry.cells import AGGREGATES, READING_COLUMNS, columns_for
from fleetward.telemetry.expiry import Expiry
from fleetward.telemetry.manifest import Manifest, Segment
from fleetward.telemetry.partition import Moved, Partition
from fleetward.telemetry.retention import expire
from fleetward.telemetry.runs import merge
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import END, HISTORY, ROLL_UPS, Tier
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
_ALL_COLUMNS = tuple(dict.fromkeys((*READING_COLUMNS, *columns_for(AGGREGATES))))


class Upkeep:
    def __init__(self, partition: Partition, clock: times.Clock, expiry: Expiry) -> None:
        self._partition, self._clock, self._expiry = partition, clock, expiry
        self._flushed_at = clock()
        self._round_ended_at = time.monotonic()
        # The manifest in which nothing was left to do, and the minute and horizons for which that holds.
        self._settled: tuple[Manifest, int, list[int]] | None = None
        self._failed: dict[str, tuple[float, float]] = {}
        self._compact_already: dict[Tier, tuple[Segment, ...]] = {}

    def follow(self) -> None:
        """Reads the log, and flushes the tail if it is due."""
        tail, waited = self._partition.view().tail, abs(self._clock() - self._flushed_at)
        due = tail.weight >= TAIL_ROWS or len(tail.touched.items) >= TAIL_PERIODS or waited >= TAIL_AGE
        # Deleted readings leave the disk only with the log that holds them.
        if due or self._partition.manifest.log_erasures:
            self._attempt("flush", self._flush)

    def step(self, at_once: bool = False) -> bool:
        """Does a piece of each kind of work. Returns whether there was any."""
        manifest = self._partition.manifest
        state = manifest, Tier.MINUTE.floor(self._clock()), self._expiry.horizons(manifest)
        if self._settled and self._settled[0] is manifest and self._settled[1:] == state[1:]:
            return False
        busy = self._change(self._refresh, Tier.MINUTE)
        if at_once or self._round_is_due(busy):
            if self._round():
                return True
            self._round_ended_at = time.monotonic()
            if not busy and not self._failed:
                self._settled = state
                self._partition.rest(manifest)
        return busy

    def keep_up(self) -> None:
        """Has a load help with the minutes once they are far behind, so that it cannot outrun them."""
        manifest = self._partition.manifest
        stale = manifest[Tier.MINUTE].stale.items
        if sum(len(manifest[Tier.RAW].within(start, end)) for start, end, _ in stale) > SEGMENTS_BEHIND:
            for _ in range(_STEPS_TO_GAIN_ON_A_LOAD):
                self._change(self._refresh, Tier.MINUTE)

    def is_busy(self) -> bool:
        return not self._settled or self._settled[0] is not self._partition.manifest

    def _round_is_due(self, behind: bool) -> bool:
        now = time.monotonic()
        busy = behind or now - self._partition.loaded_at < _SECONDS_AFTER_A_LOAD
        return not busy or now - self._round_ended_at > _SECONDS_BETWEEN_ROUNDS

    def _round(self) -> bool:
        # Days are made from hours, so they wait until those have caught up.
        worked = any(self._change(self._refresh, tier) for tier in ROLL_UPS[1:])
        worked |= self._change(self._rewrite, Tier.LATEST)
        worked |= self._attempt("expire history", self._expire)
        for tier in HISTORY:
            worked |= self._change(self._compact, tier)
        return worked

    def _flush(self) -> bool:
        self._partition.flush()
        self._flushed_at = self._clock()
        return True

    def _expire(self) -> bool:
        horizons = self._expiry.horizons(self._partition.manifest)
        # Readings in the tail must reach the roll-ups before they expire.
        flushed = self._partition.flush_if_older(horizons[Tier.RAW])
        return self._partition.change(lambda view: expire(view.manifest, horizons)) or flushed

    def _change(self, job: Callable[[Tier, View], Manifest | None], tier: Tier) -> bool:
        name = f"{job.__name__.lstrip('_')} the {tier.name.lower()} tier"
        return self._attempt(name, lambda: self._partition.change(partial(job, tier)))

    def _attempt(self, name: str, job: Callable[[], bool]) -> bool:
        """A damaged file or a full disk holds up only the work that it is in the way of."""
        retry_at, pause = self._failed.get(name, (0.0, _SECONDS_TO_RETRY[0] / 2))
        if time.monotonic() < retry_at:
            return False
        try:
            worked = job()
        except Moved:
            raise
        except Unavailable as error:
            pause = min(2 * pause, _SECONDS_TO_RETRY[1])
            self._failed[name] = time.monotonic() + pause, pause
            _log.error("cannot %s, and will try again in %g s: %s", name, pause, error.message)
            return False
        self._failed.pop(name, None)
        return worked

    def _refresh(self, tier: Tier, view: View) -> Manifest | None:
        needed_before = self._expiry.horizons(view.manifest)[tier.finer]
        return rollups.refresh(view, tier, self._clock(), needed_before, self._partition.write)

    def _rewrite(self, tier: Tier, view: View) -> Manifest | None:
        """Stores the latest readings anew after a deletion, to spare queries the search for them."""
        if not (shelf := view.manifest[tier]).erasures:
            return None
        latest = view.latest(Wanted(view.manifest.devices_with_latest))
        return self._partition.write(view.manifest, tier, latest, shelf.segments)

    def _compact(self, tier: Tier, view: View) -> Manifest | None:
        shelf = view.manifest[tier]
        if void := compaction.void(shelf):
            return view.manifest.exchange(tier, void, [])
        if not (chosen := compaction.outdated(shelf)):
            if self._compact_already.get(tier) is shelf.segments:
                return None
            if not (chosen := compaction.mergeable(shelf, tier)):
                self._compact_already[tier] = shelf.segments
                return None
        parts = [
            part
            for segment, source in zip(chosen, view.sources(chosen), strict=True)
            for part in sources.read([source], Wanted(segment.devices), shelf.horizon, END, _ALL_COLUMNS)
        ]
        return self._partition.write(view.manifest, tier, merge(parts), chosen)
