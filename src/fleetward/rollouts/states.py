"""The life cycles of executions, rollouts and waves, as tables free of I/O.

A table maps a state and an event to the next state. A pair that is not listed is illegal, and changes
nothing. Every protocol moves an execution through the same table.
"""

from enum import StrEnum


class Status(StrEnum):
    """Where one device stands in one rollout."""

    QUEUED = "queued"
    IN_PROGRESS = "in_progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    TIMED_OUT = "timed_out"
    CANCELED = "canceled"
    #: Taken back before the device started. It is queued again if it becomes a target again.
    REMOVED = "removed"
    #: Not needed: the device has this release or a newer one.
    SKIPPED = "skipped"


class Event(StrEnum):
    PROGRESS = "progress"
    SUCCEED = "succeed"
    FAIL = "fail"
    REJECT = "reject"
    TIME_OUT = "time out"
    CANCEL = "cancel"
    FORCE_CANCEL = "force cancel"
    REMOVE = "remove"
    SKIP = "skip"


_BY_DEVICE = {
    Event.PROGRESS: Status.IN_PROGRESS,
    Event.SUCCEED: Status.SUCCEEDED,
    Event.FAIL: Status.FAILED,
    Event.REJECT: Status.REJECTED,
}

EXECUTION: dict[Status, dict[Event, Status]] = {
    Status.QUEUED: {
        **_BY_DEVICE,
        Event.CANCEL: Status.CANCELED,
        Event.FORCE_CANCEL: Status.CANCELED,
        Event.REMOVE: Status.REMOVED,
        Event.SKIP: Status.SKIPPED,
    },
    Status.IN_PROGRESS: {
        **_BY_DEVICE,
        Event.FORCE_CANCEL: Status.CANCELED,
        Event.TIME_OUT: Status.TIMED_OUT,
    },
}

#: The event behind each status that a device may report.
REPORTS = {status: event for event, status in _BY_DEVICE.items()}
PENDING = (Status.IN_PROGRESS, Status.QUEUED)
FAILURES = (Status.FAILED, Status.REJECTED, Status.TIMED_OUT)


class RolloutStatus(StrEnum):
    #: Before its start time, or between maintenance windows.
    SCHEDULED = "scheduled"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    CANCELED = "canceled"
    DELETING = "deleting"


class Action(StrEnum):
    OPEN = "open"
    CLOSE = "close"
    PAUSE = "pause"
    RESUME = "resume"
    COMPLETE = "complete"
    REOPEN = "reopen"
    CANCEL = "cancel"
    #: Extends a cancellation to what is in progress.
    FORCE = "force"
    DELETE = "delete"


_UNFINISHED = {
    Action.PAUSE: RolloutStatus.PAUSED,
    Action.CANCEL: RolloutStatus.CANCELED,
    Action.DELETE: RolloutStatus.DELETING,
}
_COMPLETE = {Action.COMPLETE: RolloutStatus.COMPLETED}

ROLLOUT: dict[RolloutStatus, dict[Action, RolloutStatus]] = {
    RolloutStatus.SCHEDULED: {**_UNFINISHED, **_COMPLETE, Action.OPEN: RolloutStatus.RUNNING},
    RolloutStatus.RUNNING: {**_UNFINISHED, **_COMPLETE, Action.CLOSE: RolloutStatus.SCHEDULED},
    RolloutStatus.PAUSED: {**_UNFINISHED, Action.RESUME: RolloutStatus.RUNNING},
    RolloutStatus.COMPLETED: {Action.REOPEN: RolloutStatus.RUNNING, Action.DELETE: RolloutStatus.DELETING},
    RolloutStatus.CANCELED: {Action.FORCE: RolloutStatus.CANCELED, Action.DELETE: RolloutStatus.DELETING},
    RolloutStatus.DELETING: {Action.DELETE: RolloutStatus.DELETING},
}

UNFINISHED = (RolloutStatus.SCHEDULED, RolloutStatus.RUNNING, RolloutStatus.PAUSED)


class Phase(StrEnum):
    """A wave goes through these in order, leaving out those that it has no use for."""

    FILLING = "filling"
    SOAKING = "soaking"
    #: Only the rollout's gates end this phase.
    CHECKING = "checking"
    APPROVAL = "approval"
    PASSED = "passed"
