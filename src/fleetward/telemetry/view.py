"""Reading one partition as it was at one moment, each part of a range at the best tier."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from fleetward.telemetry import sources
from fleetward.telemetry.cells import READING_COLUMNS
from fleetward.telemetry.manifest import Manifest, Segment
from fleetward.telemetry.periods import Periods
from fleetward.telemetry.runs import NO_ROWS, Ints, Part, Run, devices_of, merge, newest
from fleetward.telemetry.segments import SegmentReader, SegmentSource
from fleetward.telemetry.sources import Source, Wanted
from fleetward.telemetry.tail import Tail
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, ROLL_UPS, Tier

_START, _END = attrgetter("start"), attrgetter("end")


@dataclass(frozen=True)
class View:
    reader: SegmentReader
    manifest: Manifest
    tail: Tail = field(default_factory=Tail)

    @cached_property
    def stale(self) -> dict[Tier, Periods]:
        """Where roll-ups are out of date, counting the tail."""
        found = {tier: self.manifest[tier].stale for tier in ROLL_UPS}
        for start, end, devices in self.tail.touched.items:
            for tier in ROLL_UPS:
                found[tier] = found[tier].add(tier.floor(start), tier.ceil(end), devices)
        return found

    def read(self, tier: Tier, wanted: Wanted, start: int, end: int, names: Sequence[str]) -> Iterator[Part]:
        """The rows of one tier, each series in order of time."""
        start = max(start, self.manifest[tier].horizon)
        found = self.sources(self.manifest[tier].within(start, end, wanted))
        if tier is Tier.RAW:
            found += self.tail.runs
        return sources.read(found, wanted, start, end, names)

    def sources(self, segments: Sequence[Segment]) -> list[Source]:
        return [
            SegmentSource(self.reader, each, self.manifest[each.tier].erasures_of(each)) for each in segments
        ]

    def cover(
        self,
        coarsest: Tier,
        wanted: Wanted,
        start: int,
        end: int,
        names: Sequence[str],
        tier: Tier = Tier.DAY,
    ) -> Iterator[Part]:
        """Rows that count each reading in the range once, each series in order of time.

        They are no coarser than `coarsest`, except where all finer tiers have expired.
        """
        if start >= end:
            return
        if tier is Tier.RAW:
            yield from self.read(tier, wanted, start, end, names)
            return
        expired = self.manifest[tier.finer].horizon
        if start < expired:
            yield from self.read(tier, wanted, start, min(end, expired), names)
            start = expired

        def finer(wanted: Wanted, start: int, end: int) -> Iterator[Part]:
            return self.cover(coarsest, wanted, start, end, names, tier.finer)

        first, last = tier.ceil(start), tier.floor(end)
        if tier > coarsest or first >= last:
            yield from finer(wanted, start, end)
            return
        yield from finer(wanted, start, first)
        for stretch in self.manifest[tier].thin.over(first, last):
            if stretch.devices:
                yield from finer(wanted, stretch.start, stretch.end)
                continue
            for a, b, stale in self.stale[tier].over(stretch.start, stretch.end):
                if current := wanted.devices - stale:
                    yield from self.read(tier, wanted.only(current), a, b, names)
                if changed := wanted.devices & stale:
                    yield from finer(wanted.only(changed), a, b)
        yield from finer(wanted, last, end)

    def latest(self, wanted: Wanted) -> Run:
        """The reading with the greatest time of each series."""
        shelf, parts = self.manifest[Tier.LATEST], list[Part]()
        for _, erasure in shelf.erasures:
            if erased := list(sources.read(list(self._each(shelf.segments)), *erasure, ["time"])):
                keys = np.unique(np.concatenate([part.keys for part in erased]))
                parts += self._lasts_before(keys[wanted.among(keys)], erasure.start)
        parts += self.read(Tier.LATEST, wanted, BEGINNING, END, READING_COLUMNS)
        parts += [source.run[wanted.among(source.run.keys)].lasts() for source in self.tail.runs]
        return merge([merge(parts).lasts()])

    def newest(self, wanted: Wanted, start: int, end: int, count: int) -> Run:
        found = NO_ROWS
        for part in self.read(Tier.RAW, wanted, start, end, READING_COLUMNS):
            found = newest([found, part.lasts(count)], count)
        return found

    def last_seen(self, wanted: Wanted) -> Ints:
        """The time of each device's latest reading. 0 for never."""
        latest, seen = self.latest(wanted), np.zeros(len(wanted.devices), np.int64)
        np.maximum.at(seen, wanted.device_ids.searchsorted(devices_of(latest.keys)), latest.columns["time"])
        return seen

    def extent(self, wanted: Wanted, start: int, end: int) -> tuple[int, int]:
        """The part of a range from its first reading to its last, or a little more. Empty if it has none."""
        first, last, until = END, BEGINNING, end
        for tier in HISTORY:
            shelf = self.manifest[tier]
            since = max(start, shelf.horizon)
            segments = shelf.within(since, until, wanted) if since < until else []
            # With the outermost first, most of the others need not be opened.
            outermost = [min(segments, key=_START), max(segments, key=_END)] if segments else []
            for source in chain(
                self.tail.runs if tier is Tier.RAW else (), self._each((*outermost, *segments))
            ):
                if max(source.start, start) < first or min(source.end, end) > last:
                    pieces = source.pieces()
                    chosen = wanted.among(pieces.keys)
                    chosen = chosen[(pieces.first[chosen] < until) & (pieces.last[chosen] >= since)]
                    if len(chosen):
                        first = min(first, max(since, int(pieces.first[chosen].min())))
                        last = max(last, min(until, int(pieces.last[chosen].max()) + tier.step))
            until = min(end, shelf.horizon)
        return first, last

    def _lasts_before(self, keys: Ints, end: int) -> Iterator[Part]:
        """The last reading that each of those series has before an instant, however long before."""
        span = Tier.MINUTE.step
        while len(keys) and end > BEGINNING:
            start = max(BEGINNING, end - span)
            parts = self.read(Tier.RAW, Wanted.covering(keys), start, end, READING_COLUMNS)
            found = merge([merge([part.lasts()]) for part in parts])
            yield found[np.isin(found.keys, keys)].lasts()
            keys, end, span = np.setdiff1d(keys, found.keys), start, span * 8

    def _each(self, segments: Iterable[Segment]) -> Iterator[Source]:
        return (SegmentSource(self.reader, segment, ()) for segment in segments)
