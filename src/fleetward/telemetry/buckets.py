"""Where buckets begin: on the clock and the calendar of a time zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from fleetward import times
from fleetward.errors import Invalid
from fleetward.limits import Limit
from fleetward.telemetry.runs import Ints
from fleetward.times import DAY, HOUR, SECOND

BUCKETS = Limit("query_buckets", 5_000_000, "buckets in a query; use a longer `every` or a shorter range")

_WEEK = 7 * DAY
_FIRST_MONDAY = 4 * DAY
_MONTH = 2_629_746 * SECOND
_CALENDAR = re.compile(r"([1-9]\d{0,2})(mo|M|y)")
_ROUND = "1ms 10ms 100ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 1mo 3mo 1y 10y"


@dataclass(frozen=True)
class Step:
    """A length on the local clock, or a number of calendar months."""

    name: str
    length: int
    months: int = 0
    #: Keeps to whole hours of UTC in zones such as India's, so that hourly roll-ups serve.
    whole_hours: bool = False

    @classmethod
    def parse(cls, text: str) -> "Step":
        if calendar := _CALENDAR.fullmatch(text):
            months = int(calendar[1]) * (12 if calendar[2] == "y" else 1)
            return cls(text, months * _MONTH, months)
        try:
            length = times.parse_duration(text)
        except Invalid:
            length = 0
        if length < times.MILLISECOND:
            raise Invalid(
                f"every={text} is not a step; use raw, auto, all, or one like 30s, 5m, 1h, 1d, 1w or 1mo"
            )
        return cls(text, length)

    @classmethod
    def fitting(cls, span: int, points: int) -> "Step":
        """The shortest round step that cuts `span` into at most that many buckets."""
        step = next((step for step in _ROUND_STEPS if step.length * points >= span), _ROUND_STEPS[-1])
        return replace(step, whole_hours=HOUR <= step.length < DAY)

    def edges(self, start: int, end: int, zone: tzinfo) -> Ints:
        """From the last edge at or before `start` to the first at or after `end`."""
        BUCKETS.check((end - start) // self.length)
        margin = self.length + (4 * DAY if self.months else min(self.length, DAY))
        found, reached = [], None
        for a, b, offset in _offsets(start - margin, end + margin, zone):
            if self.whole_hours:
                offset -= offset % HOUR
            first, last = self._number(a + offset), self._number(b - 1 + offset)
            edges = self._starts(first, last) - offset
            # An hour that the clock repeats is two buckets; a longer bucket just lasts longer.
            repeats = self.length <= HOUR
            if reached is None or (first == reached and not (repeats and edges[0] == a)):
                edges = edges[edges >= a] if reached is None else edges[1:]
            elif first < reached and not repeats:
                edges = edges[reached - first + 1 :]
            found.append(np.maximum(edges, a))
            reached = last if repeats or reached is None else max(last, reached)
        edges = np.concatenate(found)
        return edges[np.searchsorted(edges, start, "right") - 1 : np.searchsorted(edges, end) + 1]

    def floor(self, instant: int, zone: tzinfo) -> int:
        return int(self.edges(instant, instant + 1, zone)[0])

    def _number(self, local: int) -> int:
        if self.months:
            return int(np.datetime64(local, "us").astype("datetime64[M]").astype(np.int64)) // self.months
        return (local - self._origin) // self.length

    def _starts(self, first: int, last: int) -> Ints:
        numbers = np.arange(first, last + 1)
        if self.months:
            return (numbers * self.months).astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)
        return numbers * self.length + self._origin

    @property
    def _origin(self) -> int:
        return 0 if self.length % _WEEK else _FIRST_MONDAY


_ROUND_STEPS = [Step.parse(name) for name in _ROUND.split()]
_KNOWN_CLOCKS = times.parse_instant("1800-01-01"), times.parse_instant("2400-01-01")


def _offsets(start: int, end: int, zone: tzinfo) -> Iterator[tuple[int, int, int]]:
    """Cuts a range at the zone's changes of clock, and gives each stretch's offset from UTC."""

    def offset(second: int) -> int:
        instant = min(max(second * SECOND, _KNOWN_CLOCKS[0]), _KNOWN_CLOCKS[1])
        return int(times.to_datetime(instant).astimezone(zone).utcoffset().total_seconds()) * SECOND  # type: ignore[union-attr]

    low, last = max(start, _KNOWN_CLOCKS[0]) // SECOND, min(end, _KNOWN_CLOCKS[1]) // SECOND
    current = offset(low)
    while low < last and zone.utcoffset(None) is None:
        high = min(low + _WEEK // SECOND, last)
        if offset(high) != current:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == current else (low, middle)
            yield start, high * SECOND, current
            start, current = high * SECOND, offset(high)
        low = high
    if start < end:
        yield start, end, current
