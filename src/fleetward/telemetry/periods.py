"""A set of devices for each stretch of time."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pyroaring import FrozenBitMap

NOBODY = FrozenBitMap()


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
        for index in range(bisect_right(self.items, start, key=lambda item: item.end), len(self.items)):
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
        before = [item._replace(end=min(item.end, start)) for item in self.items if item.start < start]
        within = [item._replace(devices=change(item.devices)) for item in self.over(start, end)]
        after = [item._replace(start=max(item.start, end)) for item in self.items if item.end > end]
        items: list[Period] = []
        for item in (*before, *within, *after):
            if items and items[-1].end == item.start and items[-1].devices == item.devices:
                items[-1] = items[-1]._replace(end=item.end)
            elif item.devices:
                items.append(item)
        return Periods(tuple(items))
