"""Writes alarms: many requests at once, with their history and the facts that fleet queries see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any

from msgspec.structs import astuple
from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import bindparam, case, delete, or_, select, update

from fleetward.alarms.lifecycle import (
    TRANSITIONS,
    Change,
    Clear,
    Raise,
    Record,
    Request,
    Severity,
    Status,
    Step,
    advance,
    opened,
)
from fleetward.alarms.tables import alarms, history
from fleetward.fleet import Fleet, Keys, Lookup
from fleetward.storage import Prepared, Reader, Transaction

FACTS = "alarms"

_NEW = [f"new_{column}" for column in Record.__struct_fields__]
_BY_ID = Lookup(select(alarms).order_by(alarms.c.id), alarms.c.id)
_OPEN = Lookup(
    select(alarms).where(alarms.c.cleared_at.is_(None), alarms.c.name == bindparam("of")), alarms.c.device
)
_FORGET = Lookup(delete(alarms).returning(alarms.c.id), alarms.c.device)
_FORGET_HISTORY = Lookup(delete(history), history.c.alarm)
_UPDATE = Prepared(
    update(alarms)
    .where(alarms.c.id == bindparam("new_id"))
    .values({column: bindparam(f"new_{column}") for column in Record.__struct_fields__[3:]})
)


def _taking(step: Step, **values: Any) -> tuple[Status, Lookup]:
    """The status after a step, and the statement that takes it for those alarms that can."""
    allowed = {before: after for (before, each), after in TRANSITIONS.items() if each == step and before}
    (status,) = set(allowed.values())
    change = update(alarms).where(or_(*(alarms.c.status == each.value for each in allowed)))
    change = change.values(status=status.value, **values)
    return status, Lookup(change.returning(*alarms.c["id", "device", "name", "severity"]), alarms.c.id)


_NOW = bindparam("now", type_=alarms.c.raised_at.type)
_OPERATORS_STEPS = {
    Step.ACKNOWLEDGED: _taking(
        Step.ACKNOWLEDGED, acknowledged_at=_NOW, acknowledged_by=bindparam("by"), note=bindparam("words")
    ),
    Step.CLEARED: _taking(
        Step.CLEARED, cleared_at=case((alarms.c.raised_at > _NOW, alarms.c.raised_at), else_=_NOW)
    ),
}


def record_of(row: Sequence[Any]) -> Record:
    alarm = Record(*row)
    alarm.status, alarm.severity = Status(alarm.status), Severity(alarm.severity)
    alarm.delayed = bool(alarm.delayed)
    return alarm


def by_id(db: Reader, ids: Keys) -> Iterator[Record]:
    return map(record_of, _BY_ID(db, ids))


def open_alarms(db: Reader, name: str, devices: Keys) -> Iterator[Record]:
    return map(record_of, _OPEN(db, devices, of=name))


def apply(tx: Transaction, fleet: Fleet, requests: Sequence[Request]) -> list[Change]:
    """Requests that change nothing, such as a clear without an open alarm, are passed over."""
    named: dict[str, BitMap] = defaultdict(BitMap)
    for request in requests:
        named[request.name].add(request.device)
    current = {(alarm.device, name): alarm for name in named for alarm in open_alarms(tx, name, named[name])}
    stored = {alarm.id for alarm in current.values()}
    registered = fleet.devices.types_of(BitMap().union(*named.values()), tx)
    new = first = tx.next_id("alarms", 0)
    changes = []
    for request in requests:
        key = request.device, request.name
        alarm, step = current.get(key), None
        if alarm is not None and alarm.status != Status.CLEARED:
            step = advance(alarm, request)
        elif isinstance(request, Raise) and request.device in registered:
            alarm = current[key] = opened(new, request)
            step, new = Step.RAISED, new + 1
        if alarm and step:
            changes.append(_change(alarm, step, request))
    tx.next_id("alarms", new - first)
    _write(tx, changes, stored)
    last = {
        (each.alarm.device, each.alarm.name): each.alarm for each in changes if each.step != Step.REPEATED
    }
    _publish(tx, fleet, ((*key, alarm.severity, alarm.status) for key, alarm in last.items()))
    return changes


def attend(tx: Transaction, fleet: Fleet, ids: Keys, step: Step, by: str, note: str) -> list[int]:
    """An operator acknowledges or clears these alarms. Returns those that changed."""
    status, take = _OPERATORS_STEPS[step]
    rows = list(take(tx, ids, now=tx.now, by=by, words=note))
    # A line's id only orders the history of its alarm, so these can share one.
    line, word = tx.next_id("alarm_history"), step.value
    tx.insert_rows(
        history, [(alarm, line, tx.now, word, severity, by, note) for alarm, _, _, severity in rows]
    )
    _publish(tx, fleet, ((device, name, severity, status) for _, device, name, severity in rows))
    return [row[0] for row in rows]


def add_past(tx: Transaction, raised: Raise, cleared: Clear) -> list[Change]:
    """Records an alarm that is already over, whatever is open now."""
    alarm = opened(tx.next_id("alarms"), raised)
    changes = [_change(alarm, Step.RAISED, raised)]
    advance(alarm, cleared)
    changes.append(_change(alarm, Step.CLEARED, cleared))
    _write(tx, changes, set())
    return changes


def overlaps(db: Reader, device: int, name: str, start: int, end: int | None) -> bool:
    query = select(alarms.c.id).where(
        alarms.c.device == device,
        alarms.c.name == name,
        alarms.c.cleared_at.is_(None) | (alarms.c.cleared_at >= start),
    )
    return bool(list(db.execute((query if end is None else query.where(alarms.c.raised_at <= end)).limit(1))))


def forget(tx: Transaction, devices: AbstractBitMap) -> None:
    if ids := [alarm for (alarm,) in _FORGET(tx, devices)]:
        _FORGET_HISTORY.run(tx, ids)


def _change(alarm: Record, step: Step, request: Request) -> Change:
    said = (request.by, request.message) if isinstance(request, Raise) else ()
    return Change(copy(alarm), step, request.time, *said)


def _write(tx: Transaction, changes: Sequence[Change], stored: set[int]) -> None:
    last = {change.alarm.id: change.alarm for change in changes}
    # Updates go first: an alarm must be cleared before its successor takes the one open place.
    if changed := [alarm for alarm in last.values() if alarm.id in stored]:
        tx.execute(_UPDATE, [dict(zip(_NEW, astuple(alarm), strict=True)) for alarm in changed])
    tx.insert_rows(alarms, [astuple(alarm) for alarm in last.values() if alarm.id not in stored])
    # Repeats only count, so that an alarm raised every second has a short history.
    if lines := [change for change in changes if change.step != Step.REPEATED]:
        tx.insert_rows(
            history,
            [
                (each.alarm.id, number, each.time, each.step, each.alarm.severity, each.by, each.note)
                for number, each in enumerate(lines, tx.next_id("alarm_history", len(lines)))
            ],
        )


def _publish(tx: Transaction, fleet: Fleet, changed: Iterable[tuple[int, str, str, Status]]) -> None:
    """Takes the device, name, severity and status of alarms, at most one for each device and name."""
    alike: dict[tuple[str, str, Status], list[int]] = defaultdict(list)
    for device, name, severity, status in changed:
        alike[name, severity, status].append(device)
    for (name, severity, status), devices in alike.items():
        words = None if status == Status.CLEARED else ["active", status, severity]
        fleet.facts.set(tx, f"{FACTS}.{name}", BitMap(devices), words)
