"""What one partition has stored, at one moment: its segments, and where its roll-ups may be trusted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from pyroaring import FrozenBitMap

from fleetward.telemetry.periods import NOBODY, Periods
from fleetward.telemetry.runs import Ints
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import BEGINNING, END, HISTORY, Tier

#: Stands for every device in `Shelf.thin`.
EVERYONE = FrozenBitMap([0])


@dataclass(frozen=True, slots=True)
class Segment:
    """One immutable Parquet file. Where two have the same series and instant, the higher `rank` wins."""

    key: str
    tier: Tier
    serial: int  # counts the partition's segments as they are written
    rank: int  # its serial, or the highest rank among those that it was merged from
    start: int
    end: int
    rows: int
    weight: int
    size: int
    devices: FrozenBitMap
    metrics: FrozenBitMap

    def overlaps(self, other: "Segment") -> bool:
        return (
            self.start < other.end
            and other.start < self.end
            and self.devices.intersect(other.devices)
            and self.metrics.intersect(other.metrics)
        )


@dataclass(frozen=True)
class Shelf:
    """One tier of one partition."""

    segments: tuple[Segment, ...] = ()  # by rank
    #: Where the readings have changed since they were rolled up. Queries use the finer tier there.
    stale: Periods = field(default_factory=Periods)
    #: Where readings are too sparse for roll-ups to pay. Queries use the finer tier there too.
    thin: Periods = field(default_factory=Periods)
    #: Deletions that some segments have yet to be rewritten for, each with the last serial that it applies
    #: to.
    erasures: tuple[tuple[int, Erasure], ...] = ()
    #: Everything before it has expired. Always a whole day, and never later than the finer tier's.
    horizon: int = BEGINNING

    @cached_property
    def extents(self) -> tuple[Ints, Ints]:
        starts = np.array([segment.start for segment in self.segments], np.int64)
        return starts, np.array([segment.end for segment in self.segments], np.int64)

    def within(self, start: int, end: int, wanted: Wanted | None = None) -> list[Segment]:
        starts, ends = self.extents
        found = (self.segments[index] for index in ((starts < end) & (ends > start)).nonzero()[0].tolist())
        return [each for each in found if wanted is None or wanted.meets(each.devices, each.metrics)]

    def erasures_of(self, segment: Segment) -> list[Erasure]:
        return [
            erasure
            for serial, erasure in self.erasures
            if segment.serial <= serial
            and erasure.start < segment.end
            and segment.start < erasure.end
            and erasure.wanted.meets(segment.devices, segment.metrics)
        ]

    def exchange(self, old: Sequence[Segment], new: Iterable[Segment]) -> "Shelf":
        gone = {segment.serial for segment in old}
        kept = [segment for segment in self.segments if segment.serial not in gone]
        return replace(self, segments=tuple(sorted((*kept, *new), key=lambda segment: segment.rank)))


@dataclass(frozen=True)
class Manifest:
    shelves: tuple[Shelf, ...] = (Shelf(),) * len(Tier)  # indexed by tier, so `Tier.LATEST` is the last
    serial: int = 0
    #: Deletions of readings that are still in the log, each with the last offset that it applies to.
    log_erasures: tuple[tuple[int, Erasure], ...] = ()

    def __getitem__(self, tier: Tier) -> Shelf:
        return self.shelves[tier]

    def with_shelf(self, tier: Tier, shelf: Shelf) -> "Manifest":
        shelves = list(self.shelves)
        shelves[tier] = shelf
        return replace(self, shelves=tuple(shelves))

    def exchange(self, tier: Tier, old: Sequence[Segment], new: Sequence[Segment]) -> "Manifest":
        serial = max([self.serial, *(segment.serial for segment in new)])
        return replace(self.with_shelf(tier, self[tier].exchange(old, new)), serial=serial)

    def devices(self, start: int = BEGINNING, end: int = END) -> FrozenBitMap:
        """Those that may have rows in the range."""
        sets = {segment.devices for tier in HISTORY for segment in self[tier].within(start, end)}
        return FrozenBitMap.union(NOBODY, NOBODY, *sets)

    @property
    def devices_with_latest(self) -> FrozenBitMap:
        return NOBODY.union(NOBODY, *(segment.devices for segment in self[Tier.LATEST].segments))

    def without_spent_erasures(self) -> "Manifest":
        manifest = self
        for tier in Tier:
            shelf = self[tier]
            live = tuple(
                (serial, erasure)
                for serial, erasure in shelf.erasures
                if any(
                    each.serial <= serial for each in shelf.within(erasure.start, erasure.end, erasure.wanted)
                )
            )
            if len(live) < len(shelf.erasures):
                manifest = manifest.with_shelf(tier, replace(shelf, erasures=live))
        return manifest
