"""What devices send and get about jobs, in AWS's words. MQTT and the `iot-jobs-data` API share them."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from pydantic import Field

from fleetward.aws.shapes import Json
from fleetward.errors import Conflict, Invalid
from fleetward.rollouts import PENDING, Execution, Report, Rollouts, Status
from fleetward.storage import Transaction
from fleetward.times import SECOND

# MQTT's messages are checked by msgspec, and HTTP's by pydantic.
Number = Annotated[int, msgspec.Meta(ge=0, lt=2**31), Field(ge=0, lt=2**31)]
StepMinutes = Annotated[int, msgspec.Meta(ge=-1, le=10_080), Field(ge=-1, le=10_080)]
Details = dict[str, str]

STATUSES = {status.upper(): status for status in Status if status != Status.SKIPPED}


class Ended(Conflict):
    """A device asked for an execution that is over."""


class Describe(msgspec.Struct):
    executionNumber: Number | None = None
    includeJobDocument: bool | None = None


class Start(msgspec.Struct):
    statusDetails: Details | None = None
    stepTimeoutInMinutes: StepMinutes | None = None


class Update(Start, kw_only=True):
    status: str
    expectedVersion: Number | None = None
    executionNumber: Number | None = None
    includeJobExecutionState: bool | None = None
    includeJobDocument: bool | None = None

    def report(self) -> Report:
        return Report(
            status=read_status(self.status),
            details=self.statusDetails,
            expected_version=self.expectedVersion or None,
            number=self.executionNumber or None,
            step_timeout=step_timeout(self.stepTimeoutInMinutes),
        )

    def answer(self, execution: Execution, document: Callable[[Execution], Any]) -> Json:
        answer = {"executionState": state(execution)} if self.includeJobExecutionState else {}
        return answer | ({"jobDocument": document(execution)} if self.includeJobDocument else {})


def fetch(rollouts: Rollouts, tx: Transaction, thing: str, job: str, number: int | None) -> Execution | None:
    if job == "$next":
        return rollouts.next(tx, thing)
    execution = rollouts.fetch(tx, thing, job, number or None)
    if execution.status not in PENDING:
        raise Ended(f"the execution of {job} on {thing} has ended as {status(execution.status)}")
    return execution


def step_timeout(minutes: int | None) -> float | None:
    return None if not minutes else -1 if minutes == -1 else minutes * 60


def read_status(text: str) -> Status:
    if text not in STATUSES:
        raise Invalid(f"{text!r} is not a status; use one of {', '.join(STATUSES)}")
    return STATUSES[text]


def status(status: Status) -> str:
    return "REMOVED" if status == Status.SKIPPED else status.upper()


def seconds(instant: int) -> int:
    return instant // SECOND


def summary(execution: Execution) -> Json:
    return {
        "jobId": execution.rollout,
        "queuedAt": seconds(execution.queued_at),
        **({} if execution.started_at is None else {"startedAt": seconds(execution.started_at)}),
        "lastUpdatedAt": seconds(execution.updated_at),
        "versionNumber": execution.version,
        "executionNumber": execution.number,
    }


def state(execution: Execution) -> Json:
    details = {"statusDetails": execution.details} if execution.details else {}
    return {"status": status(execution.status), **details, "versionNumber": execution.version}


def time_left(execution: Execution, now: int) -> Json:
    return (
        {"approximateSecondsBeforeTimedOut": max(0, seconds(execution.deadline - now))}
        if execution.deadline
        else {}
    )


def described(execution: Execution | None, now: int, document: Callable[[Execution], Any] | None) -> Json:
    if execution is None:
        return {}
    fields = {
        **summary(execution),
        **state(execution),
        "thingName": execution.device,
        **time_left(execution, now),
    }
    return {"execution": fields | ({"jobDocument": document(execution)} if document else {})}


def pending(executions: list[Execution]) -> Json:
    return {
        "inProgressJobs": [summary(each) for each in executions if each.status == Status.IN_PROGRESS],
        "queuedJobs": [summary(each) for each in executions if each.status == Status.QUEUED],
    }
