"""Writes alarms: many requests at once, with their history and the facts that fleet queries see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import bindparam, delete, select, update

from fleetward.alarms.lifecycle import (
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
from fleetward.fleet import Fleet, among, slices
from fleetward.storage import Prepared, Reader, Transaction

FACTS = "alarms"

_DEVICES_IN_A_STATEMENT = 2_000
_COLUMNS = [field.name for field in fields(Record)]
_CHANGING = _COLUMNS[3:]
_NEW = [f"new_{column}" for column in _COLUMNS]
_row = attrgetter(*_COLUMNS)
_OPEN = select(alarms).where(
    alarms.c.cleared_at.is_(None), alarms.c.device.in_(bindparam("devices", expanding=True))
)
_UPDATE = Prepared(
    update(alarms)
    .where(alarms.c.id == bindparam("new_id"))
    .values({column: bindparam(f"new_{column}") for column in _CHANGING})
)


def record_of(row: Sequence[Any]) -> Record:
    alarm = Record(*row)
    alarm.status, alarm.severity = Status(alarm.status), Severity(alarm.severity)
    return alarm


def open_alarms(db: Reader, devices: AbstractBitMap) -> Iterator[Record]:
    for part in slices(devices, _DEVICES_IN_A_STATEMENT):
        yield from map(record_of, db.execute(_OPEN, {"devices": list(part)}))


def apply(tx: Transaction, fleet: Fleet, requests: Sequence[Request]) -> list[Change]:
    """Requests that change nothing, such as a clear without an open alarm, are passed over."""
    devices = BitMap(request.device for request in requests)
    current = {(alarm.device, alarm.name): alarm for alarm in open_alarms(tx, devices)}
    stored = {alarm.id for alarm in current.values()}
    registered = fleet.devices.types_of({each.device for each in requests if isinstance(each, Raise)}, tx)
    changes = []
    for request in requests:
        key = request.device, request.name
        alarm, step = current.get(key), None
        if alarm is not None and alarm.status != Status.CLEARED:
            step = advance(alarm, request)
        elif isinstance(request, Raise) and request.device in registered:
            alarm = current[key] = opened(tx.next_id("alarms"), request)
            step = Step.RAISED
        if alarm and step:
            changes.append(Change(step, request, Record(*_row(alarm))))
    _write(tx, changes, stored)
    _publish(tx, fleet, (change.alarm for change in changes if change.step != Step.REPEATED))
    return changes


def add_past(tx: Transaction, raised: Raise, cleared: Clear) -> list[Change]:
    """Records an alarm that is already over, whatever is open now."""
    alarm = opened(tx.next_id("alarms"), raised)
    changes = [Change(Step.RAISED, raised, Record(*_row(alarm))), Change(Step.CLEARED, cleared, alarm)]
    advance(alarm, cleared)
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
    for part in slices(devices, _DEVICES_IN_A_STATEMENT):
        theirs = among(tx, alarms.c.device, part)
        tx.execute(delete(history).where(history.c.alarm.in_(select(alarms.c.id).where(theirs))))
        tx.execute(delete(alarms).where(theirs))


def _write(tx: Transaction, changes: Sequence[Change], stored: set[int]) -> None:
    last = {change.alarm.id: change.alarm for change in changes}
    # Updates go first: an alarm must be cleared before its successor takes the one open place.
    if changed := [alarm for alarm in last.values() if alarm.id in stored]:
        tx.execute(_UPDATE, [dict(zip(_NEW, _row(alarm), strict=True)) for alarm in changed])
    tx.insert_rows(alarms, [_row(alarm) for alarm in last.values() if alarm.id not in stored])
    # Repeats only count, so that an alarm raised every second has a short history.
    if lines := [change for change in changes if change.step != Step.REPEATED]:
        first = tx.next_id("alarm_history", len(lines))
        tx.insert_rows(history, [_line(first + index, change) for index, change in enumerate(lines)])


def _line(line_id: int, change: Change) -> tuple[Any, ...]:
    request = change.request
    note = request.message if isinstance(request, Raise) else request.note
    return change.alarm.id, line_id, request.time, change.step, change.alarm.severity, request.by, note


def _publish(tx: Transaction, fleet: Fleet, changed: Iterable[Record]) -> None:
    facts: dict[str, dict[int, list[str] | None]] = defaultdict(dict)
    for alarm in changed:
        words = ["active", alarm.status.value, alarm.severity.value]
        facts[alarm.name][alarm.device] = None if alarm.status == Status.CLEARED else words
    for name, values in facts.items():
        fleet.facts.set(tx, f"{FACTS}.{name}", values)
