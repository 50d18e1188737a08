"""AWS's operations on jobs. A job is a rollout, whose labels keep what only AWS's API has a use for."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from fleetward.aws import job_documents, job_plans
from fleetward.aws.errors import AwsError
from fleetward.aws.job_plans import (
    AbortConfig,
    PresignedUrlConfig,
    RetryConfig,
    RolloutConfig,
    SchedulingConfig,
    TimeoutConfig,
)
from fleetward.aws.shapes import MAX_PAGE, Caller, Json, PageSize, Tag, arn, compact, parse_arn, seconds
from fleetward.aws.tags import Tags
from fleetward.errors import Conflict, Invalid
from fleetward.fleet import Fleet, Names, Selection
from fleetward.rollouts import Name, NewRollout, Note, PlanChange, Rollout, Rollouts, RolloutStatus
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction

Targets = Annotated[list[str], Field(min_length=1, max_length=500)]
Cursor = Annotated[int, Field(ge=0, lt=2**31)]
JobTags = Annotated[tuple[Tag, ...], Field(max_length=50)]
TargetSelection = Literal["SNAPSHOT", "CONTINUOUS"]

STATUSES = {
    RolloutStatus.SCHEDULED: "SCHEDULED",
    RolloutStatus.RUNNING: "IN_PROGRESS",
    RolloutStatus.PAUSED: "IN_PROGRESS",
    RolloutStatus.COMPLETED: "COMPLETED",
    RolloutStatus.CANCELED: "CANCELED",
    RolloutStatus.DELETING: "DELETION_IN_PROGRESS",
}


class Jobs:
    def __init__(
        self, storage: Storage, settings: Settings, fleet: Fleet, rollouts: Rollouts, tags: Tags
    ) -> None:
        self._state = storage.state
        self._settings = settings
        self._fleet = fleet
        self._rollouts = rollouts
        self._tags = tags
        tags.allow("job", rollouts.get)
        rollouts.on_delete(lambda tx, rollout: tags.forget(tx, "job", rollout.name))

    def create_job(
        self,
        caller: Caller,
        job_id: Name,
        targets: Targets,
        document: str | None = None,
        document_source: str | None = None,
        description: Note | None = None,
        target_selection: TargetSelection = "SNAPSHOT",
        presigned_url_config: PresignedUrlConfig | None = None,
        job_executions_rollout_config: RolloutConfig | None = None,
        abort_config: AbortConfig | None = None,
        timeout_config: TimeoutConfig | None = None,
        job_executions_retry_config: RetryConfig | None = None,
        scheduling_config: SchedulingConfig | None = None,
        job_template_arn: str | None = None,
        tags: JobTags = (),
    ) -> Json:
        template = (
            self._rollouts.templates.get(parse_arn(job_template_arn, "jobtemplate")[1])
            if job_template_arn
            else None
        )
        parsed, labels = job_documents.read(self._settings, document, document_source)
        if template and parsed is None:
            labels = template.labels
        if not (template and template.plan.rate.is_limited):
            job_executions_rollout_config = job_executions_rollout_config or RolloutConfig()
        configs = (
            presigned_url_config,
            job_executions_rollout_config,
            abort_config,
            timeout_config,
            job_executions_retry_config,
        )
        fields = job_plans.read(*configs, scheduling_config, document=parsed, description=description)
        if template and "schedule" in fields and not fields["schedule"].windows:
            fields["schedule"] = fields["schedule"].model_copy(
                update={"windows": template.plan.schedule.windows}
            )
        things, groups = self._targets(targets)
        role = presigned_url_config and presigned_url_config.role_arn
        new = NewRollout(
            name=job_id,
            selection=Selection(groups=tuple(groups), include=Names(names=tuple(things)) if things else None),
            template=template.name if template else None,
            continuous=target_selection == "CONTINUOUS",
            repeat=True,
            labels=labels
            | compact({"targets": targets, "jobTemplateArn": job_template_arn, "roleArn": role}),
            **fields,
        )
        rollout, _ = self._rollouts.create(new, caller.principal.name, allow_empty=True)
        if tags:
            self._state.run(lambda tx: self._tags.add(tx, "job", job_id, tags))
        return _identity(rollout)

    def describe_job(self, job_id: str, before_substitution: bool = False) -> Json:
        progress = self._rollouts.reports.progress(self._rollouts.get(job_id))
        counts, canceled = progress.counts, progress.status == RolloutStatus.CANCELED
        numbers = {
            "Canceled": counts.canceled,
            "Succeeded": counts.succeeded,
            "Failed": counts.failed,
            "Rejected": counts.rejected,
            "Queued": counts.queued,
            "InProgress": counts.in_progress,
            "Removed": counts.removed + counts.skipped,
            "TimedOut": counts.timed_out,
        }
        job = {
            **_summary(progress),
            **job_plans.write(progress.plan, progress.labels),
            "targets": targets_of(progress),
            "forceCanceled": progress.forced if canceled else None,
            "reasonCode": "ABORT_CANCEL" if progress.aborted else progress.labels.get("reasonCode"),
            "comment": progress.reason,
            "jobProcessDetails": {f"numberOf{kind}Things": number for kind, number in numbers.items()},
            "jobTemplateArn": progress.labels.get("jobTemplateArn"),
            "isConcurrent": progress.status == RolloutStatus.RUNNING and progress.waiting > 0,
            "schedulingConfig": job_plans.write_schedule(progress.plan.schedule) or None,
        }
        return {"documentSource": progress.labels.get("documentSource"), "job": compact(job)}

    def get_job_document(self, job_id: str, before_substitution: bool = False) -> Json:
        rollout = self._rollouts.get(job_id)
        return {"document": job_documents.write(rollout.plan, rollout.labels)}

    def list_jobs(
        self,
        status: Literal["IN_PROGRESS", "CANCELED", "COMPLETED", "DELETION_IN_PROGRESS", "SCHEDULED"]
        | None = None,
        target_selection: TargetSelection | None = None,
        thing_group_name: str | None = None,
        thing_group_id: str | None = None,
        max_results: PageSize = MAX_PAGE,
        next_token: Cursor | None = None,
    ) -> Json:
        found = self._rollouts.reports.all(
            [ours for ours in STATUSES if status in (None, STATUSES[ours])], next_token
        )
        found = [rollout for rollout in found if target_selection in (None, target_selection_of(rollout))]
        if thing_group_name or thing_group_id:
            named = {
                group.name
                for group in self._fleet.groups.all()
                if thing_group_name in (None, group.name) and thing_group_id in (None, str(group.id))
            }
            found = [
                rollout for rollout in found if rollout.selection and named & set(rollout.selection.groups)
            ]
        token = str(found[max_results - 1].id) if len(found) > max_results else None
        return {"jobs": [compact(_summary(rollout)) for rollout in found[:max_results]], "nextToken": token}

    def update_job(
        self,
        caller: Caller,
        job_id: str,
        description: Note | None = None,
        presigned_url_config: PresignedUrlConfig | None = None,
        job_executions_rollout_config: RolloutConfig | None = None,
        abort_config: AbortConfig | None = None,
        timeout_config: TimeoutConfig | None = None,
        job_executions_retry_config: RetryConfig | None = None,
    ) -> None:
        configs = (
            presigned_url_config,
            job_executions_rollout_config,
            abort_config,
            timeout_config,
            job_executions_retry_config,
        )
        change = PlanChange(**job_plans.read(*configs, description=description))

        def update(tx: Transaction) -> None:
            self._rollouts.control.change(tx, job_id, change, caller.principal.name)
            if presigned_url_config:
                self._rollouts.control.label(tx, job_id, roleArn=presigned_url_config.role_arn)

        self._state.run(update)

    def associate_targets_with_job(
        self, caller: Caller, job_id: str, targets: Targets, comment: Note | None = None
    ) -> Json:
        things, groups = self._targets(targets)
        if not self._rollouts.get(job_id).plan.continuous:
            raise Invalid(f"{job_id} is a snapshot job, and only a continuous one takes more targets")

        def associate(tx: Transaction) -> Rollout:
            control = self._rollouts.control
            job = control.extend(tx, job_id, include=things, groups=groups, actor=caller.principal.name)
            return control.label(tx, job_id, targets=list(dict.fromkeys([*targets_of(job), *targets])))

        return _identity(self._rollouts.nudge(self._state.run(associate)))

    def cancel_job(
        self,
        caller: Caller,
        job_id: str,
        reason_code: Annotated[str, Field(max_length=128)] | None = None,
        comment: Note | None = None,
        force: bool = False,
    ) -> Json:
        def cancel(tx: Transaction) -> Rollout:
            self._rollouts.control.label(tx, job_id, reasonCode=reason_code)
            return self._rollouts.control.cancel(tx, job_id, comment, force, caller.principal.name)

        return _identity(self._state.run(cancel))

    def delete_job(self, caller: Caller, job_id: str, force: bool = False) -> None:
        try:
            self._state.run(
                lambda tx: self._rollouts.control.delete(tx, job_id, force, caller.principal.name)
            )
        except Conflict as error:
            raise AwsError("InvalidStateTransitionException", 409, error.message) from None

    def _targets(self, arns: Sequence[str]) -> tuple[list[str], list[str]]:
        found: dict[str, list[str]] = {"thing": [], "thinggroup": []}
        for kind, name in (parse_arn(target, *found) for target in arns):
            self._fleet.names.require(name) if kind == "thing" else self._fleet.groups.get(name)
            found[kind].append(name)
        return found["thing"], found["thinggroup"]


def targets_of(rollout: Rollout) -> list[str]:
    """Of a selection that AWS's API did not make, only the groups have ARNs."""
    groups = rollout.selection.groups if rollout.selection else ()
    return rollout.labels.get("targets") or [arn("thinggroup", group) for group in groups]


def target_selection_of(rollout: Rollout) -> str:
    return "CONTINUOUS" if rollout.plan.continuous else "SNAPSHOT"


def _identity(rollout: Rollout) -> Json:
    return {
        "jobArn": arn("job", rollout.name),
        "jobId": rollout.name,
        "description": rollout.plan.description or None,
    }


def _summary(rollout: Rollout) -> Json:
    return {
        "jobArn": arn("job", rollout.name),
        "jobId": rollout.name,
        "targetSelection": target_selection_of(rollout),
        "status": STATUSES[rollout.status],
        "createdAt": seconds(rollout.created_at),
        "lastUpdatedAt": seconds(rollout.updated_at),
        "completedAt": seconds(rollout.finished_at),
    }
