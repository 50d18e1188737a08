"""Chooses segments to rewrite: to drop what was deleted or has expired, and to keep them few and apart."""

from collections.abc import Iterator
from itertools import islice, pairwise

from fleetward.telemetry.manifest import Segment, Shelf
from fleetward.telemetry.tiers import BEGINNING, Tier

#: Rows in a merged segment. A merge happens in memory, and a roll-up has a dozen columns.
MOST_READINGS = 3_000_000
MOST_ROLL_UPS = 400_000

_FEWEST_TO_MERGE = 4
_MOST_TO_MERGE = 64


def void(shelf: Shelf) -> list[Segment]:
    """Those of which it is known, without reading them, that no row counts any more."""
    return [
        segment
        for segment in _affected(shelf)
        if segment.end <= shelf.horizon
        or any(
            start <= segment.start
            and segment.end <= end
            and segment.devices <= wanted.devices
            and (wanted.metrics is None or segment.metrics <= wanted.metrics)
            for wanted, start, end in shelf.erasures_of(segment)
        )
    ]


def outdated(shelf: Shelf) -> list[Segment]:
    """One that holds expired or deleted rows, if there is any."""
    return list(islice(_affected(shelf), 1))


def mergeable(shelf: Shelf, tier: Tier) -> list[Segment]:
    """Segments, by rank, that may be replaced by one at the highest of their ranks. Empty if all is well."""
    most = MOST_READINGS if tier is Tier.RAW else MOST_ROLL_UPS
    return _small(shelf.segments, most) or _repeated(shelf, 2 * most)


def _affected(shelf: Shelf) -> Iterator[Segment]:
    for segment in shelf.segments if shelf.erasures else shelf.within(BEGINNING - 1, shelf.horizon):
        if segment.start < shelf.horizon or shelf.erasures_of(segment):
            yield segment


def _small(segments: tuple[Segment, ...], most: int) -> list[Segment]:
    """Neighbours in rank of which none is most of the whole, so that a row is rewritten only a few times."""
    for first in range(len(segments)):
        total = largest = count = 0
        for taken, segment in enumerate(segments[first : first + _MOST_TO_MERGE], 1):
            total, largest = total + segment.weight, max(largest, segment.weight)
            if total > most:
                break
            if taken >= _FEWEST_TO_MERGE and (2 * largest <= total or total < most // 64):
                count = taken
        if count:
            return list(segments[first : first + count])
    return []


def _repeated(shelf: Shelf, most: int) -> list[Segment]:
    """Two that cover much the same series and time, as when a file was imported twice."""
    for one, other in pairwise(sorted(shelf.segments, key=lambda segment: segment.start)):
        shared = min(one.end, other.end) - other.start
        if 2 * shared < max(one.end - one.start, other.end - other.start) or not one.overlaps(other):
            continue
        older, newer = sorted((one, other), key=lambda segment: segment.rank)
        similar = older.weight <= 4 * newer.weight and older.weight + newer.weight <= most
        if similar and not any(
            older.rank < between.rank < newer.rank and between.overlaps(older)
            for between in shelf.within(older.start, older.end)
        ):
            return [older, newer]
    return []
