"""Late readings never touch a live instance. Their range is backtested, and new alarms in it are reported."""

import numpy as np
from sqlalchemy import bindparam, select

from fleetward.models import Late
from fleetward.monitoring.tables import late_ranges
from fleetward.storage import Prepared, Transaction

_KEY = (late_ranges.c.run == bindparam("run")) & (late_ranges.c.device == bindparam("device"))
_RANGE = Prepared(select(late_ranges.c.oldest, late_ranges.c.newest, late_ranges.c.first_seen).where(_KEY))


class LateRanges:
    """The oldest and newest late time of each run and device, gathered until they are saved."""

    def __init__(self) -> None:
        self._ranges: dict[tuple[int, int], tuple[int, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._ranges)

    def add(self, run: int, late: Late) -> None:
        order = np.argsort(late.device, kind="stable")
        devices, starts = np.unique(late.device[order], return_index=True)
        ends = (extreme.reduceat(late.time[order], starts).tolist() for extreme in (np.minimum, np.maximum))
        for device, oldest, newest in zip(devices.tolist(), *ends, strict=True):
            before = self._ranges.get((run, device), (oldest, newest))
            self._ranges[run, device] = min(oldest, before[0]), max(newest, before[1])

    def save(self, tx: Transaction) -> None:
        rows = []
        for (run, device), (oldest, newest) in self._ranges.items():
            key = {"run": run, "device": device}
            before = tx.execute(_RANGE, key).fetchone() or (oldest, newest, tx.now)
            span = {"oldest": min(oldest, before[0]), "newest": max(newest, before[1])}
            rows.append(key | span | {"first_seen": min(before[2], tx.now), "last_seen": tx.now})
        tx.upsert(late_ranges, rows)
