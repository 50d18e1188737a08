"""What a raise, an acknowledgement and a clear do to an alarm, free of I/O.

A device has at most one open alarm of a name. Raising it again counts up instead of adding a second.
An acknowledged alarm stays acknowledged unless it gets worse. A cleared alarm never changes again.
"""

from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    WARNING = "warning"
    MINOR = "minor"
    MAJOR = "major"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    def and_worse(self) -> list["Severity"]:
        return list(Severity)[self.rank :]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Status(StrEnum):
    RAISED = "raised"
    ACKNOWLEDGED = "acknowledged"
    CLEARED = "cleared"


class Step(StrEnum):
    """One line of an alarm's history."""

    RAISED = "raised"
    REPEATED = "repeated"
    EASED = "eased"
    ESCALATED = "escalated"
    REACTIVATED = "reactivated"
    ACKNOWLEDGED = "acknowledged"
    CLEARED = "cleared"


#: The status that follows each step from each status. None stands for "no open alarm".
TRANSITIONS: dict[tuple[Status | None, Step], Status] = {
    (None, Step.RAISED): Status.RAISED,
    (Status.RAISED, Step.REPEATED): Status.RAISED,
    (Status.RAISED, Step.EASED): Status.RAISED,
    (Status.RAISED, Step.ESCALATED): Status.RAISED,
    (Status.RAISED, Step.ACKNOWLEDGED): Status.ACKNOWLEDGED,
    (Status.RAISED, Step.CLEARED): Status.CLEARED,
    (Status.ACKNOWLEDGED, Step.REPEATED): Status.ACKNOWLEDGED,
    (Status.ACKNOWLEDGED, Step.EASED): Status.ACKNOWLEDGED,
    (Status.ACKNOWLEDGED, Step.ESCALATED): Status.RAISED,
    (Status.ACKNOWLEDGED, Step.REACTIVATED): Status.RAISED,
    (Status.ACKNOWLEDGED, Step.CLEARED): Status.CLEARED,
}


class Raise(Struct, frozen=True):
    device: int
    name: str
    time: int
    severity: Severity = Severity.MAJOR
    message: str = ""
    model: str | None = None
    properties: str = "{}"  # a JSON object
    delayed: bool = False
    reactivate: bool = False  # asks for attention again even if it was acknowledged
    by: str | None = None


class Clear(Struct, frozen=True):
    device: int
    name: str
    time: int


#: What a model or a sensor asks. Operators acknowledge and clear alarms by their ids, in `ledger.attend`.
Request = Raise | Clear


class Record(Struct):
    """A row of the table `alarms`, while a transaction works on it."""

    id: int
    device: int
    name: str
    status: Status
    severity: Severity
    message: str
    model: str | None
    properties: str
    delayed: bool
    count: int
    raised_at: int
    last_raised_at: int
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    note: str = ""
    cleared_at: int | None = None


class Change(Struct, frozen=True):
    """A line of an alarm's history, and how the alarm stood right after."""

    alarm: Record
    step: Step
    time: int
    by: str | None = None
    note: str = ""


def opened(alarm_id: int, request: Raise) -> Record:
    return Record(
        id=alarm_id,
        device=request.device,
        name=request.name,
        status=TRANSITIONS[None, Step.RAISED],
        severity=request.severity,
        message=request.message,
        model=request.model,
        properties=request.properties,
        delayed=request.delayed,
        count=1,
        raised_at=request.time,
        last_raised_at=request.time,
    )


def advance(alarm: Record, request: Request) -> Step | None:
    """Changes `alarm` in place. Returns None, and changes nothing, if the request does not apply."""
    step = Step.CLEARED if isinstance(request, Clear) else _step(alarm, request)
    if (alarm.status, step) not in TRANSITIONS:
        return None
    alarm.status = TRANSITIONS[alarm.status, step]
    if isinstance(request, Clear):
        alarm.cleared_at = max(request.time, alarm.raised_at)
    else:
        alarm.count += 1
        alarm.last_raised_at = max(alarm.last_raised_at, request.time)
        alarm.severity, alarm.message = request.severity, request.message or alarm.message
        alarm.properties = request.properties
    return step


def _step(alarm: Record, request: Raise) -> Step:
    if request.severity.rank > alarm.severity.rank:
        return Step.ESCALATED
    if request.reactivate and alarm.status == Status.ACKNOWLEDGED:
        return Step.REACTIVATED
    return Step.REPEATED if request.severity == alarm.severity else Step.EASED
