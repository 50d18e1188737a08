"""Reads alarms: pages, counts and one alarm's history."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
import numpy as np
from pyroaring import BitMap
from sqlalchemy import ColumnElement, func, select

from fleetward.alarms.ledger import record_of
from fleetward.alarms.lifecycle import Record, Severity, Status
from fleetward.alarms.tables import alarms, history
from fleetward.alarms.values import (
    Alarm,
    AlarmCount,
    AlarmDetails,
    AlarmFilter,
    AlarmPage,
    HistoryLine,
    Raised,
)
from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.storage import Storage

#: A larger selection is applied to the rows as they come.
_DEVICES_IN_A_STATEMENT = 10_000
_NEWEST_FIRST = (alarms.c.raised_at.desc(), alarms.c.id.desc())

Conditions = list[ColumnElement[bool]]


class Search:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._fleet = fleet

    def get(self, alarm_id: int) -> AlarmDetails:
        lines = select(history).where(history.c.alarm == alarm_id).order_by(history.c.id)
        with self._state.read() as db:
            for row in list(db.execute(select(alarms).where(alarms.c.id == alarm_id))):
                rows: Iterable[Any] = db.execute(lines)
                steps = [
                    HistoryLine(time=time, step=step, severity=severity, by=by, note=note)
                    for _, _, time, step, severity, by, note in rows
                ]
                return AlarmDetails(**dict(self._shown(record_of(row))), history=steps)
        raise NotFound(f"there is no alarm {alarm_id}")

    def page(self, wanted: AlarmFilter, limit: int, offset: int = 0) -> AlarmPage:
        """The newest come first."""
        conditions, devices = self._conditions(wanted)
        query = select(alarms).where(*conditions).order_by(*_NEWEST_FIRST)
        with self._state.read() as db:
            if devices is None:
                rows = list(db.execute(query.limit(limit).offset(offset)))
                ((total,),) = db.execute(select(func.count()).select_from(alarms).where(*conditions))
            else:
                keys: Iterable[Any] = db.execute(query.with_only_columns(alarms.c.id, alarms.c.device))
                ids = [alarm for alarm, device in keys if device in devices]
                rows = list(db.execute(query.where(alarms.c.id.in_(ids[offset : offset + limit]))))
                total = len(ids)
        return AlarmPage(items=[self._shown(record_of(row)) for row in rows], total=total)

    def counts(self, wanted: AlarmFilter) -> list[AlarmCount]:
        """The worst come first."""
        conditions, devices = self._conditions(wanted)
        keys = [
            alarms.c.name,
            alarms.c.severity,
            alarms.c.status,
            *([] if devices is None else [alarms.c.device]),
        ]
        totals: Counter[tuple[str, Severity, Status]] = Counter()
        with self._state.read() as db:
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
        conditions, devices = self._conditions(wanted)
        with self._state.read() as db:
            rows = db.execute(select(alarms).where(*conditions).order_by(alarms.c.raised_at, alarms.c.id))
            return [record_of(row) for row in rows if devices is None or row.device in devices]

    def raised_since(self, since: int, names: Collection[str] | None, min_severity: Severity) -> Raised:
        query = select(alarms.c.device, alarms.c.raised_at, func.coalesce(alarms.c.cleared_at, 0)).where(
            alarms.c.raised_at >= since, alarms.c.severity.in_(min_severity.and_worse())
        )
        with self._state.read() as db:
            rows = db.execute(query if names is None else query.where(alarms.c.name.in_(names)))
            device, time, cleared = np.array(list(map(tuple, rows)), np.int64).reshape(-1, 3).T
        return Raised(device.astype(np.uint32), time.copy(), cleared.copy())

    def _conditions(self, wanted: AlarmFilter) -> tuple[Conditions, BitMap | None]:
        """What SQL can check, and the devices that are left to check."""
        conditions: Conditions = []
        if wanted.ids is not None:
            conditions.append(alarms.c.id.in_(wanted.ids))
        if wanted.statuses:
            conditions.append(alarms.c.status.in_(wanted.statuses))
            if Status.CLEARED not in wanted.statuses:
                conditions.append(alarms.c.cleared_at.is_(None))  # lets the index of open alarms serve
        if wanted.severity.rank:
            conditions.append(alarms.c.severity.in_(wanted.severity.and_worse()))
        if wanted.name is not None:
            conditions.append(alarms.c.name == wanted.name)
        if wanted.model is not None:
            conditions.append(alarms.c.model == wanted.model)
        if wanted.start is not None:
            conditions.append(alarms.c.cleared_at.is_(None) | (alarms.c.cleared_at >= wanted.start))
        if wanted.end is not None:
            conditions.append(alarms.c.raised_at < wanted.end)
        devices = None if wanted.devices is None else self._fleet.selections.resolve(wanted.devices)
        if devices is not None and len(devices) <= _DEVICES_IN_A_STATEMENT:
            return [*conditions, alarms.c.device.in_(list(devices))], None
        return conditions, devices

    def _shown(self, alarm: Record) -> Alarm:
        values: dict[str, Any] = {name: getattr(alarm, name) for name in Alarm.model_fields}
        values["device"] = self._fleet.names.name_of(alarm.device) or ""
        values["properties"] = msgspec.json.decode(alarm.properties)
        return Alarm(**values)
