"""Raw readings of some series over a range, in a form that any process can read without the database."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from fleetward.readings import Readings
from fleetward.telemetry import sources
from fleetward.telemetry.cells import READING_COLUMNS
from fleetward.telemetry.manifest import Manifest, Segment, Shelf
from fleetward.telemetry.runs import Run, merge
from fleetward.telemetry.segments import SegmentReader
from fleetward.telemetry.sources import WINDOW_ROWS, RunSource, Wanted
from fleetward.telemetry.tail import Tail
from fleetward.telemetry.tiers import Tier
from fleetward.telemetry.view import View


def cut_out(view: View, wanted: Wanted, start: int, end: int) -> tuple[Shelf, Run]:
    """All that it takes to read those readings: some segments, and rows of the tail."""
    shelf = view.manifest[Tier.RAW]
    start = max(start, shelf.horizon)
    segments = tuple(shelf.within(start, end, wanted)) if start < end else ()
    tail = merge(list(sources.read(view.tail.runs, wanted, start, end, READING_COLUMNS)))
    return Shelf(segments, erasures=shelf.erasures, horizon=shelf.horizon), tail


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One partition's share, as it was at one moment. It can be pickled."""

    reader: SegmentReader
    wanted: Wanted
    start: int
    end: int
    shelf: Shelf
    tail: Run

    @property
    def rows(self) -> int:
        """An estimate."""
        return self.tail.weight + sum(map(self._share_of, self.shelf.segments))

    def scan(self) -> Iterator[Readings]:
        """Consecutive slices of time, each sorted by metric, device and time."""
        return (run.readings() for _, run in self.runs())

    def runs(self) -> Iterator[tuple[int, Run]]:
        """The same, each with the instant at which its slice ends."""
        view = self._view()
        read = partial(view.read, Tier.RAW, self.wanted, names=READING_COLUMNS)
        for _, end, parts in sources.windows(
            read, *view.extent(self.wanted, self.start, self.end), WINDOW_ROWS
        ):
            if parts:
                yield end, merge(parts)

    def within(self, start: int, end: int) -> "Excerpt":
        shelf, tail = cut_out(self._view(), self.wanted, start, end)
        return replace(self, start=start, end=end, shelf=shelf, tail=tail)

    def slices(self, rows: int) -> Iterator["Excerpt"]:
        """Consecutive ranges of about so many rows, if each segment's are spread evenly. It opens no file."""
        if self.rows <= rows:
            yield self
            return
        spans = [(each.start, each.end, self._share_of(each)) for each in self.shelf.segments]
        spans += [(source.start, source.end, self.tail.weight) for source in self._view().tail.runs]
        marks = []
        for start, end, weight in spans:
            count = 4 * weight // rows + 1
            marks += [(start + (end - start) * (at + 1) // count, weight // count) for at in range(count)]
        instants, weights = np.array(sorted(mark for mark in marks if self.start < mark[0])).T
        cuts = instants[np.diff(weights.cumsum() // rows, prepend=0) > 0]
        for start, end in pairwise([self.start, *np.unique(cuts[cuts < self.end]).tolist(), self.end]):
            yield self.within(start, end)

    def _view(self) -> View:
        tail = Tail((RunSource(self.tail),) if len(self.tail) else ())
        return View(self.reader, Manifest().with_shelf(Tier.RAW, self.shelf), tail)

    def _share_of(self, segment: Segment) -> int:
        share = segment.devices.intersection_cardinality(self.wanted.devices) / len(segment.devices)
        if self.wanted.metrics is not None:
            share *= segment.metrics.intersection_cardinality(self.wanted.metrics) / len(segment.metrics)
        return round(segment.weight * share)
