"""A set of devices for each stretch of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from pyroaring import FrozenBitMap

NOBODY = FrozenBitMap()
_START, _END = attrgetter("start"), attrgetter("end")


class Period(NamedTuple):
    start: int
    end: int
    devices: FrozenBitMap


@dataclass(frozen=True, slots=True)
class Periods:
    """In order of time and disjoint. None is empty, and neighbours that touch have different devices."""

    items: tuple[Period, ...] = ()

    def over(self, start: int, end: int) -> Iterator[Period]:
        """Covers all of the range, the gaps as periods of nobody."""
        for index in range(bisect_right(self.items, start, key=_END), len(self.items)):
            item = self.items[index]
            if item.start >= end or start >= end:
                break
            if start < item.start:
                yield Period(start, item.start, NOBODY)
            yield Period(max(start, item.start), min(end, item.end), item.devices)
            start = item.end
        if start < end:
            yield Period(start, end, NOBODY)

    def add(self, start: int, end: int, devices: FrozenBitMap) -> "Periods":
        return self._change(start, end, lambda present: present | devices)

    def remove(self, start: int, end: int, devices: FrozenBitMap | None = None) -> "Periods":
        return self._change(start, end, lambda present: NOBODY if devices is None else present - devices)

    def _change(self, start: int, end: int, change: Callable[[FrozenBitMap], FrozenBitMap]) -> "Periods":
        if start >= end:
            return self
        # Those that overlap the range, or touch it.
        first, last = bisect_left(self.items, start, key=_END), bisect_right(self.items, end, key=_START)
        near = self.items[first:last]
        before = [(a, start, devices) for a, _, devices in near[:1] if a < start]
        within = [(a, b, change(devices)) for a, b, devices in self.over(start, end)]
        after = [(end, b, devices) for _, b, devices in near[-1:] if b > end]
        items: list[Period] = []
        for a, b, devices in (*before, *within, *after):
            if items and items[-1].end == a and items[-1].devices == devices:
                items[-1] = Period(items[-1].start, b, devices)
            elif devices:
                items.append(Period(a, b, devices))
        return Periods((*self.items[:first], *items, *self.items[last:]))
