"""The index of one source at one revision. It never changes, so any thread reads it without a lock."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.index.drafts import Draft, draft
from fleetward.fleet.index.segment import Segment
from fleetward.fleet.index.sorting import build_segment
from fleetward.fleet.journal import changed_between
from fleetward.fleet.query import Term
from fleetward.fleet.sets import id_set, slices, union
from fleetward.fleet.sources import Source, is_searched
from fleetward.storage import Reader

#: Documents are read this many at a time, which bounds memory and how long other threads wait.
DEVICES_IN_A_DRAFT = 1_024
#: A segment is merged with the newer ones once they hold this share of its devices.
MERGE_SHARE = 1 / 4
#: A query merges only this many devices on its way. Larger merges happen in the background.
QUICK_MERGE = 2_000

_VALUES = pa.schema({"value": pa.string(), "number": pa.float64(), "count": pa.int64()})


class Layer(NamedTuple):
    """`live` are the devices of the segment that have not changed since."""

    segment: Segment
    live: BitMap


@dataclass(frozen=True)
class Edition:
    source: Source
    revision: int
    layers: tuple[Layer, ...] = ()

    def missed(self, db: Reader, revision: int) -> BitMap | None:
        """The devices that have changed in `db`, which is at `revision`. None if that is not known."""
        changed = changed_between(db, self.revision, revision) if self.revision >= 0 else None
        return None if changed is None else changed.devices(self.source.part)

    def advanced(self, db: Reader, revision: int, last_id: int) -> "Edition":
        """This edition with the devices that it has missed read again."""
        if (stale := self.missed(db, revision)) is None:
            layers, stale = [], BitMap(range(1, last_id + 1))
        elif not stale:
            return Edition(self.source, revision, self.layers)
        else:
            layers = [Layer(segment, left) for segment, live in self.layers if (left := live - stale)]
        drafts = [draft(self.source.read(db, part)) for part in slices(stale, DEVICES_IN_A_DRAFT)]
        found = union(id_set(part.ids) for part in drafts)
        if found:
            start = merge_start([*(len(live) for _, live in layers), len(found)], QUICK_MERGE)
            layers[start:] = [merge(layers[start:], drafts, found)]
        return Edition(self.source, revision, tuple(layers))

    def replacing(self, old: tuple[Layer, ...], new: Layer) -> "Edition":
        """Puts in a merge that was made from an earlier edition, less what has changed since."""
        merged = {id(segment) for segment, _ in old}
        live = union(live for segment, live in self.layers if id(segment) in merged)
        if not live:
            return self
        kept = [layer for layer in self.layers if id(layer.segment) not in merged]
        layers = sorted([*kept, Layer(new.segment, live)], key=lambda layer: -len(layer.live))
        return Edition(self.source, self.revision, tuple(layers))

    def find(self, term: Term) -> BitMap:
        return union(
            segment.find(
                [term.field] if term.field else list(filter(is_searched, segment.spans)), term.condition
            )
            & live
            for segment, live in self.layers
        )

    def fields(self) -> set[str]:
        return {field for segment, _ in self.layers for field in segment.spans}

    def count_values(self, field: str, among: AbstractBitMap, prefix: str | None = None) -> pa.Table:
        """`value`, `number` (NaN for text) and `count`, a row for each value that `among` have."""
        tables = [
            segment.count_values(field, live & among, prefix)
            for segment, live in self.layers
            if field in segment.spans
        ]
        grouped = pa.concat_tables(tables or [_VALUES.empty_table()]).group_by("value", use_threads=False)
        totals = grouped.aggregate([("number", "max"), ("count", "sum")])
        return totals.select(["value", "number_max", "count_sum"]).rename_columns(_VALUES.names)

    def split(self, field: str, among: AbstractBitMap) -> dict[str, BitMap]:
        sets: dict[str, BitMap] = defaultdict(BitMap)
        for segment, live in self.layers:
            for value, devices in segment.split(field, live & among):
                sets[value] |= devices
        return dict(sets)


def merge_start(sizes: list[int], most: float) -> int:
    """The first of the newest layers that are worth merging, and hold at most `most` devices together."""
    start, total = len(sizes) - 1, sum(sizes[-1:])
    while start > 0 and max(total, 64) >= sizes[start - 1] * MERGE_SHARE and total + sizes[start - 1] <= most:
        start -= 1
        total += sizes[start]
    return start


def merge(layers: list[Layer] | tuple[Layer, ...], drafts: list[Draft], drafted: BitMap) -> Layer:
    segment = build_segment([*(segment.draft(live) for segment, live in layers), *drafts])
    return Layer(segment, union([*(live for _, live in layers), drafted]))
