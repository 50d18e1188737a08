"""Reads alarms: pages, counts and one alarm's history."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict
from pyroaring import BitMap
from sqlalchemy import ColumnElement, bindparam, func, select

from fleetward.alarms.ledger import by_id, record_of
from fleetward.alarms.lifecycle import Record, Severity, Status
from fleetward.alarms.tables import alarms, history
from fleetward.alarms.values import (
    AlarmCount,
    AlarmDetails,
    AlarmFilter,
    AlarmPage,
    HistoryLine,
    Raised,
)
from fleetward.errors import NotFound
from fleetward.fleet import Fleet, among
from fleetward.storage import Prepared, Reader, Storage

#: A larger selection is applied to the rows as they come.
_DEVICES_IN_A_STATEMENT = 10_000
_OPEN = alarms.c.cleared_at.is_(None)
_NEWEST_FIRST = (alarms.c.raised_at.desc(), alarms.c.id.desc())
_RAISED = Prepared(
    select(alarms.c.device, alarms.c.raised_at, func.coalesce(alarms.c.cleared_at, 0)).where(
        alarms.c.raised_at >= bindparam("since")
    )
)
_HISTORY = Prepared(
    select(*history.c["time", "step", "severity", "actor", "note"])
    .where(history.c.alarm == bindparam("id"))
    .order_by(history.c.id)
)


class Search:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._fleet = fleet

    def get(self, alarm_id: int) -> AlarmDetails:
        with self._state.read() as db:
            for alarm in by_id(db, [alarm_id]):
                lines = db.execute(_HISTORY, {"id": alarm_id})
                steps = [dict(zip(HistoryLine.model_fields, line, strict=True)) for line in lines]
                return AlarmDetails(**self._shown(alarm), history=steps)
        raise NotFound(f"there is no alarm {alarm_id}")

    def page(self, wanted: AlarmFilter, limit: int, offset: int = 0) -> AlarmPage:
        """The newest come first."""
        devices = self._devices(wanted)
        with self._state.read() as db:
            conditions = _conditions(db, wanted, devices)
            query = select(alarms.c.id, alarms.c.device).where(*conditions).order_by(*_NEWEST_FIRST)
            if devices is None:
                ids = list(db.execute(query.limit(limit).offset(offset)).scalars())
                ((total,),) = db.execute(select(func.count()).select_from(alarms).where(*conditions))
            else:
                ids = [alarm for alarm, device in db.execute(query).all() if device in devices]
                ids, total = ids[offset : offset + limit], len(ids)
            found = {alarm.id: alarm for alarm in by_id(db, ids)}
        return AlarmPage(items=[self._shown(found[alarm]) for alarm in ids], total=total)

    def open_ids(self, wanted: AlarmFilter) -> list[int]:
        devices = self._devices(wanted)
        with self._state.read() as db:
            query = select(alarms.c.id, alarms.c.device).where(_OPEN, *_conditions(db, wanted, devices))
            rows = db.execute(query).all()
        return sorted(alarm for alarm, device in rows if devices is None or device in devices)

    def counts(self, wanted: AlarmFilter) -> list[AlarmCount]:
        """The worst come first."""
        devices = self._devices(wanted)
        keys = [
            alarms.c.name,
            alarms.c.severity,
            alarms.c.status,
            *([] if devices is None else [alarms.c.device]),
        ]
        totals: Counter[tuple[str, Severity, Status]] = Counter()
        with self._state.read() as db:
            conditions = _conditions(db, wanted, devices)
            rows: Iterable[Any] = db.execute(select(func.count(), *keys).where(*conditions).group_by(*keys))
            for count, name, severity, status, *device in rows:
                if devices is None or device[0] in devices:
                    totals[name, Severity(severity), Status(status)] += count
        found = [
            AlarmCount(name=name, severity=severity, status=status, count=count)
            for (name, severity, status), count in totals.items()
        ]
        return sorted(found, key=lambda each: (-each.severity.rank, -each.count, each.name))

    def records(self, wanted: AlarmFilter) -> list[Record]:
        """The oldest come first."""
        devices = self._devices(wanted)
        with self._state.read() as db:
            conditions = _conditions(db, wanted, devices)
            rows = db.execute(select(alarms).where(*conditions).order_by(alarms.c.raised_at, alarms.c.id))
            return [record_of(row) for row in rows if devices is None or row.device in devices]

    def raised_since(self, since: int) -> Raised:
        with self._state.read() as db:
            rows = db.execute(_RAISED, {"since": since}).fetchall()
        device, time, cleared = np.array(rows, np.int64).reshape(-1, 3).T
        return Raised(device.astype(np.uint32), time.copy(), cleared.copy())

    def _devices(self, wanted: AlarmFilter) -> BitMap | None:
        return None if wanted.devices is None else self._fleet.selections.resolve(wanted.devices)

    def _shown(self, alarm: Record) -> Any:
        """The fields of an `Alarm`."""
        device = self._fleet.names.name_of(alarm.device) or ""
        return asdict(alarm) | {"device": device, "properties": msgspec.json.decode(alarm.properties)}


def _conditions(db: Reader, wanted: AlarmFilter, devices: BitMap | None) -> list[ColumnElement[bool]]:
    """What SQL can check. The caller checks the devices too, since they may be too many for that."""
    conditions = []
    if wanted.ids is not None:
        conditions.append(among(db, alarms.c.id, wanted.ids))
    # The index of open alarms can serve the first, and answers alone if the second is not needed.
    if wanted.statuses and Status.CLEARED not in wanted.statuses:
        conditions.append(_OPEN)
    if wanted.statuses and not {Status.RAISED, Status.ACKNOWLEDGED} <= set(wanted.statuses):
        conditions.append(alarms.c.status.in_(wanted.statuses))
    if wanted.severity.rank:
        conditions.append(alarms.c.severity.in_(wanted.severity.and_worse()))
    if wanted.name is not None:
        conditions.append(alarms.c.name == wanted.name)
    if wanted.model is not None:
        conditions.append(alarms.c.model == wanted.model)
    if wanted.start is not None:
        conditions.append(_OPEN | (alarms.c.cleared_at >= wanted.start))
    if wanted.end is not None:
        conditions.append(alarms.c.raised_at < wanted.end)
    if devices is not None and len(devices) <= _DEVICES_IN_A_STATEMENT:
        conditions.append(among(db, alarms.c.device, devices))
    return conditions
