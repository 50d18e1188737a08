"""AWS's `$aws/events/job/…` and `$aws/events/jobExecution/…` topics."""

from collections.abc import Iterable

from fleetward.aws import job_shapes, jobs
from fleetward.aws.events import Events
from fleetward.aws.shapes import arn
from fleetward.rollouts import UNFINISHED, Execution, Rollout, Rollouts
from fleetward.storage import Storage


class JobEvents:
    def __init__(self, storage: Storage, rollouts: Rollouts, events: Events) -> None:
        self._clock = storage.clock
        self._events = events
        rollouts.on_status(self._status_changed)
        rollouts.on_delete(lambda tx, rollout: tx.on_commit(lambda: self._about_job(rollout, "DELETED")))
        rollouts.on_finished(self._finished)

    def _status_changed(self, rollout: Rollout) -> None:
        if rollout.status not in UNFINISHED:
            self._about_job(rollout, jobs.STATUSES[rollout.status])

    def _about_job(self, rollout: Rollout, status: str) -> None:
        if self._events.is_on("JOB"):
            members = {
                "jobId": rollout.name,
                "status": status,
                "targetSelection": jobs.target_selection_of(rollout),
                "targets": jobs.targets_of(rollout),
                "description": rollout.plan.description or None,
                "comment": rollout.reason,
            }
            self._events.send(
                f"job/{rollout.name}/{status.lower()}",
                "JOB",
                status.lower(),
                members,
                job_shapes.seconds(self._clock()),
            )

    def _finished(self, executions: Iterable[Execution]) -> None:
        for execution in executions if self._events.is_on("JOB_EXECUTION") else ():
            status = job_shapes.status(execution.status)
            members = {
                "jobId": execution.rollout,
                "thingArn": arn("thing", execution.device),
                "status": status,
                "statusDetails": execution.details,
            }
            topic, at = (
                f"jobExecution/{execution.rollout}/{status.lower()}",
                job_shapes.seconds(execution.updated_at),
            )
            self._events.send(topic, "JOB_EXECUTION", status.lower(), members, at)
