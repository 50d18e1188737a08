from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query

from fleetward.alarms import (
    AlarmCount,
    AlarmDetails,
    AlarmFilter,
    AlarmName,
    AlarmPage,
    Alarms,
    Raise,
    Severity,
    Status,
    Step,
    Text,
)
from fleetward.api.auth import Operator, Viewer
from fleetward.errors import Conflict, NotFound
from fleetward.fleet import Fleet, Selection
from fleetward.storage import Storage, Transaction
from fleetward.values import Instant, Value

AlarmId = Annotated[int, Path(ge=0, lt=2**63)]


class NewAlarm(Value):
    device: str
    name: AlarmName
    severity: Severity = Severity.MAJOR
    message: Text = ""


class AlarmNote(Value):
    note: Text = ""


class BulkAlarmNote(AlarmNote):
    alarms: AlarmFilter


class AlarmsChanged(Value):
    changed: int


async def _filter(
    status: Annotated[list[Status] | None, Query()] = None,
    severity: Annotated[Severity, Query(description="This one or worse.")] = Severity.WARNING,
    name: Annotated[Text | None, Query()] = None,
    model: Annotated[Text | None, Query()] = None,
    device: Annotated[list[str] | None, Query()] = None,
    group: Annotated[list[str] | None, Query()] = None,
    query: Annotated[str | None, Query(pattern=r"\S")] = None,
    start: Annotated[Instant | None, Query(alias="from", description="Not cleared before this time.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Raised before this time.")] = None,
) -> AlarmFilter:
    devices: dict[str, Any] = {"query": query, "groups": group, "include": device}
    return AlarmFilter(
        statuses=tuple(status or ()),
        severity=severity,
        name=name,
        model=model,
        devices=Selection.model_validate(devices) if any(devices.values()) else None,
        start=start,
        end=end,
    )


Wanted = Annotated[AlarmFilter, Depends(_filter)]


def router(storage: Storage, fleet: Fleet, alarms: Alarms) -> APIRouter:
    api = APIRouter(prefix="/alarms", tags=["alarms"])

    @api.get("")
    def list_alarms(
        _: Viewer,
        wanted: Wanted,
        limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
        offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    ) -> AlarmPage:
        """The newest come first."""
        return alarms.search.page(wanted, limit, offset)

    @api.get("/counts")
    def count_alarms(_: Viewer, wanted: Wanted) -> list[AlarmCount]:
        """By name, severity and status, the worst first."""
        return alarms.search.counts(wanted)

    @api.post("", status_code=201)
    def raise_alarm(who: Operator, new: NewAlarm) -> AlarmDetails:
        """If the device has an open alarm of this name, that one counts up."""
        device = fleet.names.require(new.device)

        def record(tx: Transaction) -> int:
            request = Raise(device, new.name, tx.now, new.severity, new.message, by=who.name)
            for change in alarms.apply(tx, [request]):
                return change.alarm.id
            raise NotFound(f"there is no device {new.device!r}")

        return alarms.search.get(storage.state.run(record))

    @api.post("/acknowledge")
    def acknowledge_alarms(who: Operator, body: BulkAlarmNote) -> AlarmsChanged:
        return attend_all(Step.ACKNOWLEDGED, who.name, body)

    @api.post("/clear")
    def clear_alarms(who: Operator, body: BulkAlarmNote) -> AlarmsChanged:
        return attend_all(Step.CLEARED, who.name, body)

    @api.get("/{alarm}")
    def get_alarm(_: Viewer, alarm: AlarmId) -> AlarmDetails:
        return alarms.search.get(alarm)

    @api.post("/{alarm}/acknowledge")
    def acknowledge_alarm(who: Operator, alarm: AlarmId, body: AlarmNote) -> AlarmDetails:
        return attend(alarm, Step.ACKNOWLEDGED, who.name, body)

    @api.post("/{alarm}/clear")
    def clear_alarm(who: Operator, alarm: AlarmId, body: AlarmNote) -> AlarmDetails:
        return attend(alarm, Step.CLEARED, who.name, body)

    def attend_all(step: Step, by: str, body: BulkAlarmNote) -> AlarmsChanged:
        return AlarmsChanged(changed=alarms.attend(alarms.search.open_ids(body.alarms), step, by, body.note))

    def attend(alarm: int, step: Step, who: str, body: AlarmNote) -> AlarmDetails:
        changed = alarms.attend([alarm], step, who, body.note)
        found = alarms.search.get(alarm)
        if not changed:
            by = f" by {found.acknowledged_by}" if found.status == Status.ACKNOWLEDGED else ""
            raise Conflict(f"alarm {alarm} was already {found.status}{by}")
        return found

    return api
