"""Alarms, routes and mutes, as other packages and the API see them."""

import re
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from fleetward.alarms.lifecycle import Severity, Status, Step
from fleetward.fleet import Selection
from fleetward.limits import Limit
from fleetward.values import Instant, Seconds, Value

ALARM_TEXT = Limit(
    "alarm_text", 4_096, "characters in an alarm's message or note; a model's longer text is cut"
)


def check_alarm_name(name: str) -> str:
    if not re.fullmatch(r"[^\x00-\x1f\x7f]{1,128}", name) or name != name.strip():
        raise ValueError("use 1 to 128 characters, without control characters or a space at either end")
    return name


AlarmName = Annotated[str, AfterValidator(check_alarm_name)]
Text = Annotated[str, Field(max_length=ALARM_TEXT.value, pattern=r"^[^\x00]*$")]


class Alarm(Value):
    id: int
    device: str
    name: str
    status: Status
    severity: Severity
    message: str
    model: str | None = Field(description="The model that raised it, if one did.")
    properties: dict[str, Any]
    delayed: bool = Field(description="It was found over 5 minutes after it happened, or in late readings.")
    count: int = Field(description="How often it was raised before it was cleared.")
    raised_at: Instant
    last_raised_at: Instant
    acknowledged_at: Instant | None
    acknowledged_by: str | None
    note: str
    cleared_at: Instant | None


class HistoryLine(Value):
    time: Instant
    step: Step
    severity: Severity
    by: str | None
    note: str


class AlarmDetails(Alarm):
    history: list[HistoryLine]


class AlarmPage(Value):
    items: list[Alarm]
    total: int


class AlarmFilter(Value):
    """An alarm must meet every condition that is given."""

    ids: tuple[Annotated[int, Field(ge=0, lt=2**63)], ...] | None = Field(None, max_length=10_000)
    statuses: tuple[Status, ...] = ()
    severity: Severity = Field(Severity.WARNING, description="This one or worse.")
    name: Text | None = None
    model: Text | None = None
    devices: Selection | None = None
    start: Instant | None = Field(None, description="Not cleared before this time.")
    end: Instant | None = Field(None, description="Raised before this time.")


class AlarmCount(Value):
    name: str
    severity: Severity
    status: Status
    count: int


class Raised(NamedTuple):
    """One row for each alarm. `cleared` is 0 while it is open."""

    device: NDArray[np.uint32]
    time: NDArray[np.int64]
    cleared: NDArray[np.int64]


class Scope(Value):
    """Which alarms are meant. With `devices` or `alarms` it leaves out notices about the server itself."""

    devices: Selection | None = None
    alarms: tuple[AlarmName, ...] = Field((), description="Names of alarms; none means all.")


class RouteRules(Scope):
    severity: Severity = Field(Severity.WARNING, description="This one or worse.")
    cleared: bool = Field(True, description="Also say when an alarm clears.")
    repeat: Annotated[Seconds, Field(ge=1)] | None = Field(
        None, description="Remind at this interval until the alarm is acknowledged or cleared."
    )
    gather: Annotated[Seconds, Field(le=3_600)] = Field(
        5, description="Wait for this long a lull, 12 times as long at most, and send one digest."
    )
    enabled: bool = True


class RouteEdit(RouteRules):
    url: str | None = Field(
        None,
        max_length=8_192,
        description="An Apprise URL. It is never shown again; leave it out to keep it.",
    )
    version: int | None = Field(None, description="The version being replaced; 0 if the route must be new.")


class StoredRoute(RouteRules):
    name: str
    service: str
    version: int


class Route(StoredRoute):
    waiting: int
    sent: int
    sent_at: Instant | None
    error: str | None = Field(description="Why the last attempt failed.")
    retry_at: Instant | None


class MuteScope(Scope):
    routes: tuple[str, ...] = Field((), description="None means all.")
    note: Text = ""


class NewMute(MuteScope):
    duration: Annotated[Seconds, Field(gt=0)]


class Mute(MuteScope):
    id: int
    by: str
    since: Instant
    until: Instant
