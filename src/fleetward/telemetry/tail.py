"""The readings that are in the log and not yet in a segment, sorted in memory."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pyroaring import FrozenBitMap

from fleetward.compiled import kernel
from fleetward.telemetry.periods import Period, Periods
from fleetward.telemetry.runs import Ints, Run, bitmap, devices_of, merge
from fleetward.telemetry.sources import Erasure, RunSource, without
from fleetward.telemetry.tiers import Tier
from fleetward.times import HOUR

# More would slow every query until they are rolled up; fewer make late data recompute more than it touched.
_MOST_PERIODS = 16


@dataclass(frozen=True)
class Tail:
    runs: tuple[RunSource, ...] = ()  # oldest first, each at least twice the next
    touched: Periods = field(default_factory=Periods)  # in whole minutes

    @cached_property
    def weight(self) -> int:
        return sum(source.run.weight for source in self.runs)

    def add(self, run: Run) -> "Tail":
        touched = self.touched
        for start, end, devices in touched_by(run):
            touched = touched.add(Tier.MINUTE.floor(start), Tier.MINUTE.ceil(end), devices)
        kept, rows = len(self.runs), len(run)
        while kept and len(self.runs[kept - 1].run) < 2 * rows:
            kept -= 1
            rows += len(self.runs[kept].run)
        merged = merge([*(source.run for source in self.runs[kept:]), run])
        return Tail((*self.runs[:kept], RunSource(merged)), touched)

    def without(self, erasure: Erasure) -> "Tail":
        rest = merge([without(source.run, erasure) for source in self.runs])
        return Tail((RunSource(rest),), self.touched) if len(rest) else Tail()


def touched_by(run: Run) -> list[Period]:
    """A few periods that cover all rows, in which one device's late readings do not involve the others."""
    time, gap = run.columns["time"], HOUR
    starts, ends = time[run.begin], time[run.end - 1] + 1
    if ends.max() - starts.min() <= gap:
        return [Period(int(starts.min()), int(ends.max()), _devices(run.keys))]
    while True:
        series, starts, ends = _stretches(time, run.begin, run.end, gap)
        if len(series) <= _MOST_PERIODS * len(run.keys):
            kinds, kind = np.unique(
                (starts // gap << 32) + (ends // gap - starts // gap), return_inverse=True
            )
            if len(kinds) <= _MOST_PERIODS:
                masks = (kind == each for each in range(len(kinds)))
                return [
                    Period(int(starts[mask].min()), int(ends[mask].max()), _devices(run.keys[series[mask]]))
                    for mask in masks
                ]
        gap *= 8


def _devices(keys: Ints) -> FrozenBitMap:
    return bitmap(devices_of(keys))


@kernel
def _stretches(time: Ints, begin: Ints, end: Ints, gap: int) -> tuple[Ints, Ints, Ints]:
    """Cuts each series where it is silent for longer than `gap`."""
    found = np.empty((3, len(time)), np.int64)
    size = 0
    for series in range(len(begin)):
        times, first = time[begin[series] : end[series]], 0
        for row in range(len(times)):
            if row + 1 == len(times) or times[row + 1] - times[row] > gap:
                found[0, size], found[1, size], found[2, size] = series, times[first], times[row] + 1
                size += 1
                first = row + 1
    return found[0][:size], found[1][:size], found[2][:size]
