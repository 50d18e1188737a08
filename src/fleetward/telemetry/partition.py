"""One partition's history: its tail, which follows the log, and the writes that change its manifest."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from fleetward.errors import Invalid, Unavailable
from fleetward.readings import Readings
from fleetward.storage import Storage
from fleetward.telemetry import compaction, erasing, sources
from fleetward.telemetry.listing import Listing
from fleetward.telemetry.manifest import Manifest, Segment
from fleetward.telemetry.runs import Part, Run, bitmap, devices_of, merge, metrics_of, sort
from fleetward.telemetry.segments import SegmentStore
from fleetward.telemetry.sources import Erasure, RunSource, Wanted
from fleetward.telemetry.tail import Tail, touched_by
from fleetward.telemetry.tiers import BEGINNING, ROLL_UPS, Tier
from fleetward.telemetry.view import View


class Partition:
    def __init__(
        self,
        number: int,
        storage: Storage,
        listing: Listing,
        store: SegmentStore,
        changed: Callable[[Wanted, int], None],
    ) -> None:
        self.number = number
        self._feed, self._listing, self._store, self._changed = storage.feed, listing, store, changed
        # The view holds all of the log up to `_offset`, and its manifest all up to `_flushed`.
        self._view = View(store.for_queries, Manifest())
        self._offset = self._flushed = 0
        self.loaded_at = -float("inf")
        self._since_flush_began: Tail | None = None
        self._following, self._writing, self._next_to_write = (
            threading.Lock(),
            threading.Lock(),
            threading.Lock(),
        )

    def open(self) -> None:
        manifest, self._flushed = self._listing.load(self.number)
        self._view, self._offset = View(self._store.for_queries, manifest), self._flushed

    @property
    def manifest(self) -> Manifest:
        return self._view.manifest

    @property
    def tail(self) -> Tail:
        return self._view.tail

    def view(self) -> View:
        """Holds everything that was acknowledged before the call."""
        self.catch_up(self._feed.heads()[self.number])
        return self._view

    def catch_up(self, head: int) -> None:
        while self._offset < head:
            with self._following:
                entries = self._feed.read(self.number, self._offset)
                if not entries:
                    return
                if len(
                    readings := Readings.concat([entry.readings for entry in entries if len(entry.readings)])
                ):
                    run = sort(readings)
                    self._view = replace(self._view, tail=self._view.tail.add(run))
                    if self._since_flush_began is not None:
                        self._since_flush_began = self._since_flush_began.add(run)
                    self._announce(run)
                self._offset = entries[-1].offset

    def flush(self, loaded: Sequence[Part] = ()) -> None:
        """Moves the tail, and rows that bypass the log, into segments."""
        with self._turn():
            oldest = self.manifest[Tier.RAW].horizon
            if oldest > BEGINNING and any(
                (part.columns["time"][part.begin] < oldest).any() for part in loaded
            ):
                raise Invalid("some readings became older than raw retention while they were being loaded")
            self._flush(loaded)

    def flush_if_older(self, instant: int) -> bool:
        """Flushes if the tail has readings from before an instant, and says so."""
        if older := any(run.start < instant for run in self.view().tail.runs):
            self.flush()
        return older

    def change(self, step: Callable[[View], Manifest | None]) -> bool:
        """Commits what `step` makes of the stored rows, if anything."""
        with self._turn():
            manifest = step(View(self._store.for_upkeep, self.manifest))
            if manifest is not None:
                self._commit(manifest)
            return manifest is not None

    def erase(self, erasure: Erasure) -> None:
        with self._turn():
            self._flush(())
            erasing.check(self.manifest, erasure)
            manifest = erasing.erase(self.manifest, erasure)
            if (latest := erasing.latest_after(View(self._store.for_upkeep, manifest), erasure)) is not None:
                manifest = self.write(manifest, Tier.LATEST, latest, manifest[Tier.LATEST].segments)
            self._commit(manifest)
        self._changed(erasure.wanted, erasure.start)

    def write(self, manifest: Manifest, tier: Tier, run: Run, replaces: Sequence[Segment] = ()) -> Manifest:
        """The manifest with a new segment, in place of some others. Only for use within `change`."""
        rank = max((segment.rank for segment in replaces), default=None)
        written = [self._store.write(self.number, tier, run, manifest.serial + 1, rank)] if len(run) else []
        return manifest.exchange(tier, replaces, written)

    def rest(self, settled: Manifest) -> None:
        """Hears that upkeep has nothing more to do with the readings in a manifest."""
        self._store.release({segment.key for segment in settled[Tier.RAW].segments}, replaced=False)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Whoever waits holds the outer lock, so a long series of steps cannot keep others out.
        with self._next_to_write:
            self._writing.acquire()
        try:
            yield
        finally:
            self._writing.release()

    def _flush(self, loaded: Sequence[Part]) -> None:
        self.view()
        with self._following:
            tail, offset, self._since_flush_began = self.tail, self._offset, Tail()
        try:
            run = merge([*(source.run for source in tail.runs), *loaded])
            if len(run) or offset > self._flushed:
                self._commit(self._with_readings(self.manifest, run) if len(run) else self.manifest, offset)
        finally:
            with self._following:
                self._since_flush_began = None
        if loaded:
            self.loaded_at = time.monotonic()
            self._announce(run)

    def _with_readings(self, manifest: Manifest, run: Run) -> Manifest:
        for piece in _segment_sized(run):
            manifest = self.write(manifest, Tier.RAW, piece)
        touched, oldest = touched_by(run), manifest[Tier.RAW].horizon
        for tier in ROLL_UPS:
            stale = manifest[tier].stale
            for start, end, devices in touched:
                stale = stale.add(max(tier.floor(start), oldest), tier.ceil(end), devices)
            manifest = manifest.with_shelf(tier, replace(manifest[tier], stale=stale))
        # One that cannot be read stays listed until it is restored, and must not stop the readings.
        readable, before = [], []
        for segment in manifest[Tier.LATEST].segments:
            with suppress(Unavailable):
                alone = Manifest().exchange(Tier.LATEST, [], [segment])
                before.append(View(self._store.for_upkeep, alone).latest(Wanted(segment.devices)))
                readable.append(segment)
        return self.write(manifest, Tier.LATEST, merge([merge([*before, run.lasts()]).lasts()]), readable)

    def _commit(self, manifest: Manifest, offset: int | None = None) -> None:
        manifest = manifest.without_spent_erasures()
        removed = self._listing.save(self.number, self.manifest, manifest, offset)
        with self._following:
            tail = self.tail
            if offset is not None:
                assert self._since_flush_began is not None
                tail, self._flushed = self._since_flush_began, offset
            self._view = View(self._store.for_queries, manifest, tail)
        self._store.release(removed, replaced=True)

    def _announce(self, run: Run) -> None:
        wanted = Wanted(bitmap(devices_of(run.keys)), bitmap(metrics_of(run.keys)))
        self._changed(wanted, int(run.columns["time"][run.begin].min()))


def _segment_sized(run: Run) -> Iterator[Run]:
    if run.weight <= compaction.MOST_READINGS:
        yield run
        return
    source = RunSource(run)
    read = partial(sources.read, [source], Wanted(bitmap(devices_of(run.keys))), names=list(run.columns))
    for _, _, parts in sources.windows(read, source.start, source.end, compaction.MOST_READINGS // 2):
        yield merge(parts)
