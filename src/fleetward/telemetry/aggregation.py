"""Aggregates of one partition's series over buckets."""

from collections.abc import Collection, Iterator

import numpy as np

from fleetward.telemetry import folding
from fleetward.telemetry.cells import Aggregate, Cells, columns_for, new_carries
from fleetward.telemetry.runs import Floats, Ints, Part, bitmap, devices_of
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import BEGINNING, HISTORY, Tier
from fleetward.telemetry.view import View
from fleetward.times import DAY, HOUR, MINUTE


def aggregate(view: View, share: Wanted, rows: Ints, edges: Ints, aggregates: Collection[Aggregate]) -> Cells:
    """Cells row by row, a column for each bucket. The readings of the i-th device go to row `rows[i]`."""
    buckets = len(edges) - 1
    cells = Cells((int(rows.max()) + 1) * buckets, aggregates)
    common = int(np.gcd.reduce(edges[1:-1], initial=DAY))
    coarsest = max(tier for tier in HISTORY if common % tier.step == 0)
    start, end, names = int(edges[0]), int(edges[-1]), columns_for(aggregates)
    for wanted in _each_metric(share) if "increase" in aggregates else (share,):
        carries = _carries_at(view, wanted, start) if "increase" in aggregates else None
        for part in view.cover(coarsest, wanted, start, end, names):
            ranges, begin, stop, bucket = folding.cut(part.columns["time"], part.begin, part.end, edges, 0)
            places = _places(share, part)
            cell = (rows[places] * buckets)[ranges] + bucket
            cells.add(part.columns, begin, stop, cell)
            if carries is not None:
                cells.add_increase(part.columns, begin, stop, cell, places[ranges], carries)
    return cells


def _each_metric(wanted: Wanted) -> Iterator[Wanted]:
    assert wanted.metrics is not None
    return (Wanted(wanted.devices, bitmap(np.array([metric]))) for metric in wanted.metrics)


def _places(wanted: Wanted, part: Part) -> Ints:
    return wanted.device_ids.searchsorted(devices_of(part.keys))


def _carries_at(view: View, wanted: Wanted, instant: int) -> Floats:
    """The numbers that came last before an instant, however long before, for each device of one metric."""
    carries = new_carries(len(wanted.devices))
    unused = Cells(1, ["increase"])
    unknown = np.ones(len(carries), np.bool_)
    for tier, back in (
        (Tier.MINUTE, MINUTE),
        (Tier.HOUR, HOUR),
        (Tier.DAY, DAY),
        (Tier.DAY, 32 * DAY),
        (Tier.DAY, 0),
    ):
        start = tier.floor(instant - back) if back else BEGINNING
        carries[unknown] = np.nan
        some = wanted.only(bitmap(wanted.device_ids[unknown]))
        for part in view.cover(Tier.DAY, some, start, instant, columns_for(["increase"])):
            nowhere = np.zeros_like(part.keys)
            unused.add_increase(part.columns, part.begin, part.end, nowhere, _places(wanted, part), carries)
        last, before_last = carries[:, folding.LAST], carries[:, folding.BEFORE_LAST]
        unknown = np.isnan(last) | ((last == 0) & np.isnan(before_last))
        if not unknown.any():
            break
    return carries
