"""One partition's history, on its leader: its tail, which follows the log, and its writes."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce

from fleetward.errors import Invalid, Unavailable
from fleetward.readings import Readings
from fleetward.storage import Lease, Storage
from fleetward.telemetry import compaction, erasing, sources
from fleetward.telemetry.changes import Listener
from fleetward.telemetry.listing import Listing, Outdated
from fleetward.telemetry.manifest import Manifest, Segment
from fleetward.telemetry.runs import NO_ROWS, Run, merge, sort
from fleetward.telemetry.segments import SegmentStore, new_key
from fleetward.telemetry.sources import Erasure, RunSource, Wanted
from fleetward.telemetry.tail import Tail, touched_by
from fleetward.telemetry.tiers import BEGINNING, ROLL_UPS, Tier
from fleetward.telemetry.view import View


class Moved(Unavailable):
    """This node does not lead the partition any more, or not yet."""


class Partition:
    """It lasts for one term of the partition's lease, and resumes from what the last leader committed."""

    # The view holds all of the log up to `_offset`, and its manifest all up to `_flushed`.
    _view: View
    _offset: int
    _flushed: int

    def __init__(
        self,
        number: int,
        lease: Lease,
        storage: Storage,
        listing: Listing,
        store: SegmentStore,
        changed: Listener,
    ) -> None:
        self.number, self._lease = number, lease
        self._feed, self._listing, self._store, self._changed = storage.feed, listing, store, changed
        self.loaded_at = -float("inf")
        self._closed = False
        self._since_cut: list[Run] | None = None
        self._unlisted: list[str] = []
        self._following = threading.Lock()
        self._writing, self._next_to_write = threading.Lock(), threading.Lock()
        listing.sweeper.keep(self, self._unlisted)
        self._resume()

    def close(self) -> None:
        """Waits for a write that is under way."""
        with self._turn():
            self._closed = True
        keys = {segment.key for shelf in self.manifest.shelves for segment in shelf.segments}
        self._store.release(keys, replaced=True)

    @property
    def manifest(self) -> Manifest:
        return self._view.manifest

    def view(self) -> View:
        """Holds everything up to the log's head."""
        head = self._feed.heads()[self.number]
        with self._following:
            while self._offset < head and (entries := self._feed.read(self.number, self._offset)):
                # A deletion that is not behind yet was made in an earlier term. It spares later entries.
                ahead = [each for each in self.manifest.log_erasures if each[0] > self._offset]
                entries = [entry for entry in entries if not ahead or entry.offset <= ahead[0][0]]
                if batches := [entry.readings for entry in entries if len(entry.readings)]:
                    self._extend_tail(sort(Readings.concat(batches)))
                self._offset = entries[-1].offset
                for erasure in (erasure for offset, erasure in ahead if offset == self._offset):
                    self._view = replace(self._view, tail=self._view.tail.without(erasure))
            self._require_open()
            return self._view

    def flush(self, loaded: Run = NO_ROWS) -> None:
        """Moves the tail, and rows that bypass the log, into segments."""
        with self._turn(), self._cut() as (tail, offset):
            oldest = self.manifest[Tier.RAW].horizon
            if (loaded.columns["time"][loaded.begin] < oldest).any():
                raise Invalid("some readings became older than raw retention while they were being loaded")
            run, manifest = merge([*(source.run for source in tail.runs), loaded]), self.manifest
            if len(run):
                manifest = self._with_readings(manifest, run)
            if len(run) or offset > self._flushed:
                self._commit(replace(manifest, log_erasures=()), Tail(), offset)
        if len(loaded):
            self.loaded_at = time.monotonic()
            self._announce(run)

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
        with self._turn(), self._cut() as (tail, offset):
            manifest, kept = erasing.erase(self.manifest, erasure), None
            if any(sources.read(tail.runs, *erasure, ["time"])):
                manifest = replace(manifest, log_erasures=(*manifest.log_erasures, (offset, erasure)))
                kept = tail.without(erasure)
            if manifest is self.manifest:
                return
            erasing.check(manifest, erasure)
            self._commit(manifest, kept)
        self._changed(erasure.wanted, erasure.start)

    def write(self, manifest: Manifest, tier: Tier, run: Run, replaces: Sequence[Segment] = ()) -> Manifest:
        """The manifest with a new segment, in place of some others. Only for use within `change`."""
        rank = max((segment.rank for segment in replaces), default=None)
        written, serial = [], manifest.serial + 1
        if len(run):
            self._unlisted.append(key := new_key(self.number, tier, serial))
            written.append(self._store.write(key, tier, run, serial, rank))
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
            self._require_open()
            yield
        except Outdated:
            self._resume()
            raise
        finally:
            self._unlisted.clear()
            self._writing.release()

    @contextmanager
    def _cut(self) -> Iterator[tuple[Tail, int]]:
        """The tail, and the offset that it reaches, for a commit to replace while more readings arrive."""
        self.view()
        with self._following:
            tail, offset, self._since_cut = self._view.tail, self._offset, []
        try:
            yield tail, offset
        finally:
            with self._following:
                self._since_cut = None

    def _require_open(self) -> None:
        if self._closed:
            raise Moved(f"partition {self.number} has passed to another node; try again")

    def _resume(self) -> None:
        manifest, flushed = self._listing.load(self.number)
        with self._following:
            self._offset = self._flushed = flushed
            self._view = View(self._store.for_queries, manifest)
        self._changed(None, BEGINNING)
        self._listing.sweeper.search_soon()

    def _extend_tail(self, run: Run) -> None:
        self._view = replace(self._view, tail=self._view.tail.add(run))
        if self._since_cut is not None:
            self._since_cut.append(run)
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
                alone = manifest.with_shelf(Tier.LATEST, replace(manifest[Tier.LATEST], segments=(segment,)))
                before.append(View(self._store.for_upkeep, alone).latest(Wanted(segment.devices)))
                readable.append(segment)
        return self.write(manifest, Tier.LATEST, merge([merge([*before, run.lasts()]).lasts()]), readable)

    def _commit(self, manifest: Manifest, kept: Tail | None = None, flushed: int | None = None) -> None:
        """`kept` is what is left of the tail that was cut."""
        manifest = manifest.without_spent_erasures()
        removed = self._listing.save(self.number, self._lease, self.manifest, manifest, flushed)
        with self._following:
            tail = self._view.tail if kept is None else reduce(Tail.add, self._since_cut or (), kept)
            self._view, self._flushed = (
                View(self._store.for_queries, manifest, tail),
                flushed or self._flushed,
            )
        self._store.release(removed, replaced=True)

    def _announce(self, run: Run) -> None:
        self._changed(Wanted.covering(run.keys), int(run.columns["time"][run.begin].min()))


def _segment_sized(run: Run) -> Iterator[Run]:
    if run.weight <= compaction.MOST_READINGS:
        yield run
        return
    source = RunSource(run)
    read = partial(sources.read, [source], Wanted.covering(run.keys), names=list(run.columns))
    for _, _, parts in sources.windows(read, source.start, source.end, compaction.MOST_READINGS // 2):
        yield merge(parts)
