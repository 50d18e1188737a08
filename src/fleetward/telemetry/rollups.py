"""Brings roll-ups up to date, a bounded step at a time.

A stale bucket is recomputed from the finer tier and written as a new row, which outranks the old one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fleetward.telemetry import folding
from fleetward.telemetry.cells import AGGREGATES, Cells, columns_for, new_carries
from fleetward.telemetry.manifest import EVERYONE, Manifest, Shelf
from fleetward.telemetry.periods import Period, Periods
from fleetward.telemetry.runs import Part, Run, sort_rows
from fleetward.telemetry.sources import WINDOW_ROWS, Wanted, windows
from fleetward.telemetry.tiers import BEGINNING, Tier
from fleetward.telemetry.view import View

#: A roll-up takes about as much room as eight readings, so it pays only where it stands for many.
READINGS_THAT_PAY = 20

DEVICES_AT_ONCE = 4096
_NO_EDGES = np.zeros(0, np.int64)

#: Writes a run as a segment of a tier, and returns the manifest that lists it.
Write = Callable[[Manifest, Tier, Run], Manifest]


def refresh(view: View, tier: Tier, now: int, needed_before: int, write: Write) -> Manifest | None:
    """None if nothing is due. Before `needed_before` the finer tier will expire, so it cannot stand in."""
    manifest, shelf = view.manifest, view.manifest[tier]
    # The current bucket is left stale, as it would be stale again at once.
    if not (pending := shelf.stale.remove(tier.floor(now), tier.floor(now) + tier.step)).items:
        return None
    start, end, devices = _first_stretch(pending)
    _, end, was_thin = next(shelf.thin.over(start, min(end, needed_before) if start < needed_before else end))
    needed = start < needed_before
    read = partial(view.cover, tier.finer, Wanted(devices), names=columns_for(AGGREGATES))
    budget = WINDOW_ROWS if tier is Tier.MINUTE and not needed else WINDOW_ROWS // 4
    _, end, parts = next(windows(read, start, end, budget, tier.step))
    done = manifest.with_shelf(tier, replace(shelf, stale=shelf.stale.remove(start, end, devices)))
    if not parts:
        return done
    buckets = _Buckets(parts, tier)
    sparse = sum(map(_readings, parts)) < READINGS_THAT_PAY * len(buckets.rows)
    if sparse and not needed and (was_thin or not shelf.within(start, end)):
        return manifest.with_shelf(tier, _thinned(shelf, start, end, needed_before))
    return unthin(manifest, tier, start, end) if was_thin else write(done, tier, buckets.rolled_up())


def unthin(manifest: Manifest, tier: Tier, start: int, end: int) -> Manifest:
    """Has every device rolled up over a range that was left to the finer tier."""
    shelf = manifest[tier]
    stale = shelf.stale.add(start, end, manifest.devices(start, end))
    return manifest.with_shelf(tier, replace(shelf, stale=stale, thin=shelf.thin.remove(start, end)))


def _first_stretch(due: Periods) -> Period:
    start, end, devices = due.items[0]
    for following in due.items[1:]:
        if following.start != end or devices.union_cardinality(following.devices) > max(
            len(devices), DEVICES_AT_ONCE
        ):
            break
        end, devices = following.end, devices | following.devices
    return Period(start, end, devices[:DEVICES_AT_ONCE])


def _thinned(shelf: Shelf, start: int, end: int, needed_before: int) -> Shelf:
    stale = shelf.stale.remove(start, end)
    # Joining it to the one before keeps the list short for devices that report now and then.
    before = max((period.end for period in shelf.thin.items if period.end <= start), default=BEGINNING)
    if before > needed_before and not shelf.within(before, start):
        start = before
    return replace(shelf, stale=stale, thin=shelf.thin.add(start, end, EVERYONE))


def _readings(part: Part) -> float:
    if "value" in part.columns:
        return len(part)
    total = np.zeros(1)
    for name in part.columns.keys() & {"numbers", "others"}:
        folding.add(part.columns[name], part.begin, part.end, np.zeros_like(part.keys), total)
    return float(total[0])


class _Buckets:
    """The rows that some parts make in a tier."""

    def __init__(self, parts: list[Part], tier: Tier) -> None:
        self._spans = [
            (part, *folding.cut(part.columns["time"], part.begin, part.end, _NO_EDGES, tier.step))
            for part in parts
        ]
        self._keys = np.concatenate([part.keys[ranges] for part, ranges, *_ in self._spans])
        self._starts = np.concatenate([buckets for *_, buckets in self._spans]) * tier.step
        self.rows = sort_rows(self._keys, {"time": self._starts})

    def rolled_up(self) -> Run:
        rows, time = self.rows, self.rows.columns["time"]
        cell_of = folding.locate(time, rows.offsets, rows.keys.searchsorted(self._keys), self._starts)
        cells, carries = Cells(len(rows), AGGREGATES), new_carries(len(rows))
        for part, _, begin, end, _ in self._spans:
            cell, cell_of = cell_of[: len(begin)], cell_of[len(begin) :]
            cells.add(part.columns, begin, end, cell)
            cells.add_increase(part.columns, begin, end, cell, cell, carries)
        return replace(rows, columns=cells.roll_ups(time, carries))
