"""Local times as instants, across changes of the clocks."""

from datetime import timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fleetward import times
from fleetward.times import DAY, MINUTE

Times = NDArray[np.int64]


def both_readings(local: Times, zone: tzinfo) -> tuple[Times, Times]:
    """Each local time by the offset before the nearest change of the clocks, and by the one after.

    They differ only at the change: the first is earlier where a time repeats, later where it is skipped.
    """
    if isinstance(zone, timezone):
        instants = local - _offset(zone, 0, 0)
        return instants, instants
    first_day = local.min() // DAY
    days = local // DAY - first_day
    counts = np.bincount(days)
    at_start, at_end = np.zeros((2, len(counts)), np.int64)
    for day in np.flatnonzero(counts):
        start = int(first_day + day) * DAY
        at_start[day], at_end[day] = _offset(zone, start, 0), _offset(zone, start + DAY - MINUTE, 1)
    before = local - at_start[days]
    if (at_start == at_end).all():
        return before, before
    after = before.copy()
    changing = np.flatnonzero((at_start != at_end)[days])
    minutes, places = np.unique(local[changing] // MINUTE * MINUTE, return_inverse=True)
    for fold, instants in enumerate((before, after)):
        offsets = np.array([_offset(zone, int(minute), fold) for minute in minutes], np.int64)
        instants[changing] = local[changing] - offsets[places]
    return before, after


def second_pass(local: Times) -> NDArray[np.bool_]:
    """Of one series' times within a repeated hour, oldest first: which came after the clocks went back."""
    steps = np.diff(local)
    if (steps < 0).any():
        return np.arange(len(local)) > np.argmin(steps)
    # Hourly readings never step back, and nor do rows that were sorted by their local time.
    return np.concatenate([[False], steps == 0])


@lru_cache(maxsize=2**16)
def _offset(zone: tzinfo, local: int, fold: int) -> int:
    offset = times.to_datetime(local).replace(tzinfo=zone, fold=fold).utcoffset()
    return (offset or timedelta()) // timedelta(microseconds=1)
