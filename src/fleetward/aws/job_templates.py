"""AWS's operations on job templates."""

from fleetward.aws import job_documents, job_plans
from fleetward.aws.errors import AwsError
from fleetward.aws.job_plans import (
    AbortConfig,
    MaintenanceWindow,
    PresignedUrlConfig,
    RetryConfig,
    RolloutConfig,
    SchedulingConfig,
    TimeoutConfig,
)
from fleetward.aws.jobs import JobTags
from fleetward.aws.shapes import MAX_PAGE, Json, PageSize, arn, compact, page_by_name, parse_arn, seconds
from fleetward.aws.tags import Tags
from fleetward.errors import AlreadyExists, Invalid
from fleetward.rollouts import Name, Note, Plan, Rollouts, Template
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction

_COPIED_FROM_A_JOB = ("document", "artifact", "rate", "abort", "timeout", "retries", "link_lifetime")


class JobTemplates:
    def __init__(self, storage: Storage, settings: Settings, rollouts: Rollouts, tags: Tags) -> None:
        self._state = storage.state
        self._settings = settings
        self._rollouts = rollouts
        self._templates = rollouts.templates
        self._tags = tags
        tags.allow("jobtemplate", rollouts.templates.get)

    def create_job_template(
        self,
        job_template_id: Name,
        description: Note,
        job_arn: str | None = None,
        document: str | None = None,
        document_source: str | None = None,
        presigned_url_config: PresignedUrlConfig | None = None,
        job_executions_rollout_config: RolloutConfig | None = None,
        abort_config: AbortConfig | None = None,
        timeout_config: TimeoutConfig | None = None,
        job_executions_retry_config: RetryConfig | None = None,
        maintenance_windows: tuple[MaintenanceWindow, ...] = (),
        tags: JobTags = (),
    ) -> Json:
        parsed, labels = job_documents.read(self._settings, document, document_source)
        job = self._rollouts.get(parse_arn(job_arn, "job")[1]) if job_arn else None
        if job is None and parsed is None:
            raise Invalid("a job template needs a document, a documentSource or a jobArn")
        fields = job_plans.read(
            presigned_url_config,
            job_executions_rollout_config,
            abort_config,
            timeout_config,
            job_executions_retry_config,
            SchedulingConfig(maintenanceWindows=maintenance_windows) if maintenance_windows else None,
            document=parsed,
            description=description,
        )
        copied = {name: getattr(job.plan, name) for name in _COPIED_FROM_A_JOB} if job else {}
        labels |= compact({"roleArn": presigned_url_config and presigned_url_config.role_arn})

        def create(tx: Transaction) -> None:
            self._templates.save(tx, job_template_id, Plan(**copied | fields), labels, replace=False)
            self._tags.forget(tx, "jobtemplate", job_template_id)
            self._tags.add(tx, "jobtemplate", job_template_id, tags)

        try:
            self._state.run(create)
        except AlreadyExists as error:
            raise AwsError("ConflictException", 409, error.message) from None
        return {"jobTemplateArn": arn("jobtemplate", job_template_id), "jobTemplateId": job_template_id}

    def describe_job_template(self, job_template_id: str) -> Json:
        template = self._templates.get(job_template_id)
        source = template.labels.get("documentSource")
        return {
            **_summary(template),
            **job_plans.write(template.plan, template.labels),
            "documentSource": source,
            "document": None if source else job_documents.write(template.plan, template.labels),
            "maintenanceWindows": job_plans.write_schedule(template.plan.schedule).get("maintenanceWindows"),
        }

    def list_job_templates(self, max_results: PageSize = MAX_PAGE, next_token: str | None = None) -> Json:
        listed, token = page_by_name(self._templates.all(), lambda each: each.name, next_token, max_results)
        return {"jobTemplates": [_summary(template) for template in listed], "nextToken": token}

    def delete_job_template(self, job_template_id: str) -> None:
        def delete(tx: Transaction) -> None:
            self._templates.delete(tx, job_template_id)
            self._tags.forget(tx, "jobtemplate", job_template_id)

        self._state.run(delete)


def _summary(template: Template) -> Json:
    return {
        "jobTemplateArn": arn("jobtemplate", template.name),
        "jobTemplateId": template.name,
        "description": template.plan.description,
        "createdAt": seconds(template.created_at),
    }
