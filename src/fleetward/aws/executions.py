"""AWS's operations on job executions: the operator's in `iot`, and the device's in `iot-jobs-data`."""

import json
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field

from fleetward.aws import job_shapes, routes
from fleetward.aws.errors import AwsError
from fleetward.aws.job_shapes import Details, Number, StepMinutes
from fleetward.aws.shapes import MAX_PAGE, Caller, Json, PageSize, arn, compact, seconds
from fleetward.fleet import Fleet
from fleetward.rollouts import Execution, Refused, Rollouts, Status
from fleetward.storage import Storage, Transaction

Result = TypeVar("Result")
Cursor = Annotated[int, Field(ge=0, lt=2**63)]


async def _write(storage: Storage, work: Callable[[Transaction], Result]) -> Result:
    try:
        return await storage.state.write(work)
    except Refused as error:
        raise AwsError("InvalidStateTransitionException", 409, error.message) from None


class JobExecutions:
    def __init__(self, storage: Storage, rollouts: Rollouts) -> None:
        self._storage = storage
        self._control = rollouts.control
        self._reports = rollouts.reports

    def describe_job_execution(
        self, job_id: str, thing_name: str, execution_number: Number | None = None
    ) -> Json:
        execution = self._reports.execution(job_id, thing_name, execution_number)
        described = {
            "jobId": job_id,
            "thingArn": arn("thing", thing_name),
            **_summary(execution),
            "forceCanceled": execution.forced,
            "statusDetails": {"detailsMap": execution.details} if execution.details else {},
            "versionNumber": execution.version,
            **job_shapes.time_left(execution, self._storage.clock()),
        }
        return {"execution": described}

    def list_job_executions_for_job(
        self,
        job_id: str,
        status: str | None = None,
        max_results: PageSize = MAX_PAGE,
        next_token: Cursor | None = None,
    ) -> Json:
        found = self._reports.executions(job_id, _statuses(status), next_token, max_results + 1)
        return _page(found, max_results, lambda each: {"thingArn": arn("thing", each.device)})

    def list_job_executions_for_thing(
        self,
        thing_name: str,
        status: str | None = None,
        job_id: str | None = None,
        max_results: PageSize = MAX_PAGE,
        next_token: Cursor | None = None,
    ) -> Json:
        found = self._reports.executions_of(
            thing_name, _statuses(status), next_token, max_results + 1, job_id
        )
        return _page(found, max_results, lambda each: {"jobId": each.rollout})

    async def cancel_job_execution(
        self,
        job_id: str,
        thing_name: str,
        force: bool = False,
        expected_version: Number | None = None,
        status_details: Details | None = None,
    ) -> None:
        cancel = self._control.cancel_execution
        await _write(
            self._storage, lambda tx: cancel(tx, job_id, thing_name, force, expected_version, status_details)
        )

    async def delete_job_execution(
        self, job_id: str, thing_name: str, execution_number: Number, force: bool = False
    ) -> None:
        delete = self._control.delete_execution
        await _write(self._storage, lambda tx: delete(tx, job_id, thing_name, execution_number, force))


class JobsData:
    service = routes.JOBS_DATA

    def __init__(self, storage: Storage, fleet: Fleet, rollouts: Rollouts) -> None:
        self._storage = storage
        self._names = fleet.names
        self._rollouts = rollouts

    async def get_pending_job_executions(self, thing_name: str) -> Json:
        self._names.require(thing_name)
        return job_shapes.pending(
            await _write(self._storage, lambda tx: self._rollouts.pending(tx, thing_name))
        )

    async def start_next_pending_job_execution(
        self,
        caller: Caller,
        thing_name: str,
        status_details: Details | None = None,
        step_timeout_in_minutes: StepMinutes | None = None,
    ) -> Json:
        self._names.require(thing_name)
        step = job_shapes.step_timeout(step_timeout_in_minutes)
        return await _write(
            self._storage,
            lambda tx: self._described(
                self._rollouts.start_next(tx, thing_name, status_details, step), caller
            ),
        )

    async def describe_job_execution(
        self,
        caller: Caller,
        job_id: str,
        thing_name: str,
        include_job_document: bool = True,
        execution_number: Number | None = None,
    ) -> Json:
        def describe(tx: Transaction) -> Json:
            execution = job_shapes.fetch(self._rollouts, tx, thing_name, job_id, execution_number)
            return self._described(execution, caller, include_job_document)

        self._names.require(thing_name)
        try:
            return await _write(self._storage, describe)
        except job_shapes.Ended as error:
            raise AwsError("TerminalStateException", 410, error.message) from None

    async def update_job_execution(
        self,
        caller: Caller,
        job_id: str,
        thing_name: str,
        status: str,
        status_details: Details | None = None,
        step_timeout_in_minutes: StepMinutes | None = None,
        expected_version: Number | None = None,
        include_job_execution_state: bool = False,
        include_job_document: bool = False,
        execution_number: Number | None = None,
    ) -> Json:
        update = job_shapes.Update(
            status=status,
            statusDetails=status_details,
            stepTimeoutInMinutes=step_timeout_in_minutes,
            expectedVersion=expected_version,
            executionNumber=execution_number,
            includeJobExecutionState=include_job_execution_state,
            includeJobDocument=include_job_document,
        )

        def report(tx: Transaction) -> Json:
            execution = self._rollouts.report(tx, thing_name, job_id, update.report())
            return update.answer(execution, partial(self._document, caller=caller))

        return await _write(self._storage, report)

    def _described(self, execution: Execution | None, caller: Caller, with_document: bool = True) -> Json:
        document = partial(self._document, caller=caller) if with_document else None
        return job_shapes.described(execution, self._storage.clock(), document)

    def _document(self, execution: Execution, caller: Caller) -> str:
        return json.dumps(self._rollouts.document(execution, caller.base_url))


def _statuses(word: str | None) -> list[Status]:
    if word is None:
        return []
    status = job_shapes.read_status(word)
    return [status, Status.SKIPPED] if status == Status.REMOVED else [status]


def _summary(execution: Execution) -> Json:
    return compact(
        {
            "status": job_shapes.status(execution.status),
            "queuedAt": seconds(execution.queued_at),
            "startedAt": seconds(execution.started_at),
            "lastUpdatedAt": seconds(execution.updated_at),
            "executionNumber": execution.number,
        }
    )


def _page(found: list[Execution], size: int, identity: Callable[[Execution], Json]) -> Json:
    summaries = [
        identity(each) | {"jobExecutionSummary": _summary(each) | {"retryAttempt": each.retry}}
        for each in found[:size]
    ]
    return {
        "executionSummaries": summaries,
        "nextToken": str(found[size - 1].id) if len(found) > size else None,
    }
