"""Jobs, templates and executions through boto3."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.aws.clients import aws_client, fails_with
from tests.support import until

DOCUMENT = '{ "operation":"reboot" }'
CONFIG = {
    "description": "all of it",
    "presignedUrlConfig": {"roleArn": "arn:aws:iam::123456789012:role/download", "expiresInSec": 600},
    "jobExecutionsRolloutConfig": {
        "maximumPerMinute": 900,
        "exponentialRate": {
            "baseRatePerMinute": 600,
            "incrementFactor": 1.5,
            "rateIncreaseCriteria": {"numberOfNotifiedThings": 10},
        },
    },
    "abortConfig": {
        "criteriaList": [
            {
                "failureType": "ALL",
                "action": "CANCEL",
                "thresholdPercentage": 12.5,
                "minNumberOfExecutedThings": 5,
            }
        ]
    },
    "timeoutConfig": {"inProgressTimeoutInMinutes": 30},
    "jobExecutionsRetryConfig": {"criteriaList": [{"failureType": "FAILED", "numberOfRetries": 1}]},
}


@pytest.fixture
def things(iot):
    return [iot.create_thing(thingName=name)["thingArn"] for name in ("a", "b", "c")]


def statuses(iot, job="job"):
    pages = iot.get_paginator("list_job_executions_for_job").paginate(
        jobId=job, PaginationConfig={"PageSize": 2}
    )
    return {
        each["thingArn"].rpartition("/")[2]: each["jobExecutionSummary"]["status"]
        for each in pages.search("executionSummaries")
    }


def test_a_job_runs_from_creation_to_deletion(iot, jobs_data, things):
    made = iot.create_job(
        jobId="job", targets=things, document=DOCUMENT, tags=[{"Key": "team", "Value": "x"}], **CONFIG
    )
    job = iot.describe_job(jobId="job")["job"]
    assert {key: job[key] for key in CONFIG} == CONFIG
    assert (job["status"], job["targets"], job["jobProcessDetails"]["numberOfQueuedThings"]) == (
        "IN_PROGRESS",
        things,
        3,
    )
    assert iot.get_job_document(jobId="job")["document"] == DOCUMENT
    assert iot.list_tags_for_resource(resourceArn=made["jobArn"])["tags"] == [{"Key": "team", "Value": "x"}]

    assert jobs_data.get_pending_job_executions(thingName="a")["queuedJobs"][0]["jobId"] == "job"
    assert jobs_data.describe_job_execution(thingName="a", jobId="$next")["execution"]["status"] == "QUEUED"
    started = jobs_data.start_next_pending_job_execution(thingName="a", stepTimeoutInMinutes=5)["execution"]
    assert json.loads(started["jobDocument"]) == {"operation": "reboot"}
    assert 200 < started["approximateSecondsBeforeTimedOut"] <= 300
    jobs_data.update_job_execution(thingName="a", jobId="job", status="FAILED", statusDetails={"code": "7"})
    first = iot.describe_job_execution(thingName="a", jobId="job", executionNumber=1)["execution"]
    assert (first["status"], first["statusDetails"]) == ("FAILED", {"detailsMap": {"code": "7"}})
    attempts = iot.list_job_executions_for_thing(thingName="a")["executionSummaries"]
    assert [each["jobExecutionSummary"]["retryAttempt"] for each in attempts] == [1, 0]

    with fails_with("InvalidStateTransitionException"):
        iot.delete_job(jobId="job")
    for thing in "abc":
        jobs_data.update_job_execution(thingName=thing, jobId="job", status="SUCCEEDED", expectedVersion=1)
    assert statuses(iot) == dict.fromkeys("abc", "SUCCEEDED")
    assert [job["jobId"] for job in iot.list_jobs(status="COMPLETED")["jobs"]] == ["job"]
    iot.delete_job(jobId="job")
    with fails_with("ResourceNotFoundException"):
        iot.describe_job(jobId="job")
    iot.create_job(jobId="job", targets=things, document=DOCUMENT)
    assert iot.list_tags_for_resource(resourceArn=made["jobArn"])["tags"] == []
    assert iot.describe_job(jobId="job")["job"]["jobExecutionsRolloutConfig"] == {"maximumPerMinute": 1000}


def test_cancelling_needs_force_for_what_is_in_progress(iot, jobs_data, things):
    iot.create_job(jobId="job", targets=things, document=DOCUMENT)
    for thing in "ab":
        jobs_data.start_next_pending_job_execution(thingName=thing)
    with fails_with("InvalidStateTransitionException"):
        iot.cancel_job_execution(jobId="job", thingName="a")
    with fails_with("VersionConflictException"):
        iot.cancel_job_execution(jobId="job", thingName="a", force=True, expectedVersion=1)
    with fails_with("InvalidStateTransitionException"):
        iot.delete_job_execution(jobId="job", thingName="a", executionNumber=1)
    iot.cancel_job_execution(jobId="job", thingName="a", force=True)
    assert iot.describe_job_execution(jobId="job", thingName="a")["execution"]["forceCanceled"]
    with fails_with("TerminalStateException"):
        jobs_data.describe_job_execution(thingName="a", jobId="job")
    with fails_with("InvalidStateTransitionException"):
        jobs_data.update_job_execution(thingName="a", jobId="job", status="SUCCEEDED")
    iot.delete_job_execution(jobId="job", thingName="a", executionNumber=1)
    iot.cancel_job(jobId="job", reasonCode="OOPS", comment="wrong file")
    job = iot.describe_job(jobId="job")["job"]
    assert (job["status"], job["reasonCode"], job["comment"]) == ("CANCELED", "OOPS", "wrong file")
    assert statuses(iot) == {"b": "IN_PROGRESS", "c": "CANCELED"}


def test_an_update_can_add_an_abort_criterion(iot, jobs_data, things):
    iot.create_job(jobId="job", targets=things, document=DOCUMENT)
    criterion = {
        "failureType": "REJECTED",
        "action": "CANCEL",
        "thresholdPercentage": 50,
        "minNumberOfExecutedThings": 1,
    }
    iot.update_job(jobId="job", abortConfig={"criteriaList": [criterion]})
    jobs_data.update_job_execution(thingName="a", jobId="job", status="REJECTED")
    assert iot.describe_job(jobId="job")["job"]["reasonCode"] == "ABORT_CANCEL"
    assert statuses(iot) == {"a": "REJECTED", "b": "CANCELED", "c": "CANCELED"}


def test_a_template_and_a_schedule_come_back_as_given(iot, client, things):
    windows = [{"startTime": "cron(0 2 ? * 1,7 *)", "durationInMinutes": 90}]
    template = iot.create_job_template(
        jobTemplateId="t", document=DOCUMENT, maintenanceWindows=windows, **CONFIG
    )
    described = iot.describe_job_template(jobTemplateId="t")
    assert {key: described[key] for key in CONFIG} == CONFIG
    assert (described["document"], described["maintenanceWindows"]) == (DOCUMENT, windows)
    with fails_with("ConflictException"):
        iot.create_job_template(jobTemplateId="t", document=DOCUMENT, description="again")
    schedule = {"startTime": f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M}"}
    iot.create_job(
        jobId="job",
        targets=things,
        jobTemplateArn=template["jobTemplateArn"],
        schedulingConfig=schedule,
        description="mine",
    )
    job = iot.describe_job(jobId="job")["job"]
    assert {key: job[key] for key in CONFIG} == CONFIG | {"description": "mine"}
    assert (job["status"], job["schedulingConfig"]) == (
        "SCHEDULED",
        schedule | {"maintenanceWindows": windows},
    )
    assert f"{datetime.fromisoformat(client.rollouts.get('job')['opens_at']):%a}" in ("Sat", "Sun")
    iot.create_job_template(jobTemplateId="copy", jobArn=job["jobArn"], description="from the job")
    iot.delete_job_template(jobTemplateId="t")
    assert [each["jobTemplateId"] for each in iot.list_job_templates()["jobTemplates"]] == ["copy"]


def test_bad_jobs_get_aws_errors(iot, things):
    good = {"jobId": "job", "targets": things, "document": DOCUMENT}
    for code, change in [
        ("ResourceNotFoundException", {"targets": [things[0] + "x"]}),
        ("ResourceNotFoundException", {"targets": [things[0].replace("thing/", "thinggroup/")]}),
        ("InvalidRequestException", {"targets": ["a"]}),
        ("InvalidRequestException", {"jobId": "a.b"}),
        ("InvalidRequestException", {"document": "{"}),
        ("InvalidRequestException", {"document": '{"a": NaN}'}),
        ("InvalidRequestException", {"documentSource": "https://s3.amazonaws.com/b/k"}),
        ("InvalidRequestException", {"schedulingConfig": {"startTime": "soon"}}),
        (
            "InvalidRequestException",
            {
                "schedulingConfig": {
                    "maintenanceWindows": [{"startTime": "cron(99 2 ? * * *)", "durationInMinutes": 5}]
                }
            },
        ),
        (
            "InvalidRequestException",
            {
                "jobExecutionsRolloutConfig": {
                    "exponentialRate": {
                        "baseRatePerMinute": 1,
                        "incrementFactor": 2,
                        "rateIncreaseCriteria": {},
                    }
                }
            },
        ),
    ]:
        with fails_with(code):
            iot.create_job(**good | change)
    iot.create_job(**good)
    with fails_with("ResourceAlreadyExistsException"):
        iot.create_job(**good)
    with fails_with("InvalidRequestException", "snapshot"):
        iot.associate_targets_with_job(jobId="job", targets=things)


def test_a_device_token_reaches_only_its_own_jobs(server, client, iot, things):
    iot.create_job(jobId="job", targets=things, document=DOCUMENT)
    device = aws_client(server, "iot-jobs-data", client.devices.issue_token("a"))
    assert device.start_next_pending_job_execution(thingName="a")["execution"]["jobId"] == "job"
    with fails_with("UnauthorizedException"):
        device.start_next_pending_job_execution(thingName="b")


class TestPatterns:
    """The ways in which AWS's users get a job to many devices quickly."""

    @pytest.fixture(autouse=True)
    def clients(self, iot, iot_data, jobs_data):
        self.iot, self.iot_data, self.jobs_data = iot, iot_data, jobs_data
        iot.update_indexing_configuration(
            thingIndexingConfiguration={"thingIndexingMode": "REGISTRY_AND_SHADOW"}
        )

    def job(self, group, query=None):
        if query:
            made = self.iot.create_dynamic_thing_group(thingGroupName=group, queryString=query)
        else:
            made = self.iot.create_thing_group(thingGroupName=group)
        self.iot.create_job(
            jobId="job", targets=[made["thingGroupArn"]], document=DOCUMENT, targetSelection="CONTINUOUS"
        )

    def thing(self, name, group=None, **reported):
        self.iot.create_thing(thingName=name)
        if group:
            self.iot.add_thing_to_thing_group(thingName=name, thingGroupName=group)
        if reported:
            self.iot_data.update_thing_shadow(
                thingName=name, payload=json.dumps({"state": {"reported": reported}})
            )

    def test_a_job_made_before_its_things_exist(self):
        self.job("pumps", "thingName:pump*")
        for name in ("pump1", "valve1", "pump2"):
            self.thing(name)
        assert statuses(self.iot) == {"pump1": "QUEUED", "pump2": "QUEUED"}
        assert [job["jobId"] for job in self.iot.list_jobs(thingGroupName="pumps")["jobs"]] == ["job"]

    def test_a_primed_static_group_and_a_thing_that_leaves_and_rejoins(self):
        self.job("primed")
        self.thing("a", "primed")
        self.thing("b", "primed")
        self.jobs_data.update_job_execution(thingName="a", jobId="job", status="SUCCEEDED")
        for name in "ab":
            self.iot.remove_thing_from_thing_group(thingName=name, thingGroupName="primed")
        assert statuses(self.iot) == {"a": "SUCCEEDED", "b": "REMOVED"}
        assert self.iot.describe_job_execution(jobId="job", thingName="b")["execution"]["versionNumber"] == 1
        self.thing("a", "primed")
        assert (
            self.jobs_data.describe_job_execution(thingName="a", jobId="$next")["execution"][
                "executionNumber"
            ]
            == 2
        )
        details = self.iot.describe_job(jobId="job")["job"]["jobProcessDetails"]
        assert (details["numberOfSucceededThings"], details["numberOfQueuedThings"]) == (1, 1)

    def test_priming_by_a_shadow_marker(self):
        self.thing("a")
        self.thing("b", updateKey=1)
        self.job("marked", "shadow.reported.updateKey:1780000000000")
        self.thing("a", updateKey=1780000000000)
        assert statuses(self.iot) == {"a": "QUEUED"}

    def test_priming_by_an_attribute(self):
        self.thing("a")
        self.thing("b")
        self.job("marked", "attributes.wave:one")
        self.iot.update_thing(thingName="b", attributePayload={"attributes": {"wave": "one"}, "merge": True})
        assert statuses(self.iot) == {"b": "QUEUED"}

    def test_an_include_list_with_late_registrations(self):
        self.iot.create_thing_group(thingGroupName="includeList")
        self.thing("early", "includeList")
        self.job("included", "thingGroupNames:includeList")
        self.thing("unlisted")
        self.thing("late", "includeList")
        more = self.iot.create_thing(thingName="extra")["thingArn"]
        self.iot.associate_targets_with_job(jobId="job", targets=[more])
        assert until(lambda: statuses(self.iot).keys() == {"early", "late", "extra"})
        assert self.iot.describe_job(jobId="job")["job"]["targets"][1] == more

    def test_a_query_less_an_exclude_group(self):
        self.iot.create_thing_group(thingGroupName="excludeListA")
        self.thing("held", "excludeListA", newVersion="2.0")
        self.thing("old", newVersion="1.0")
        self.thing("due", newVersion="2.0")
        self.job("rollout", "shadow.reported.newVersion:2.0 && NOT thingGroupNames:excludeListA")
        self.thing("held-late", newVersion="2.0")
        self.thing("held-late", "excludeListA")
        started = [
            name
            for name in ("held", "old", "due", "held-late")
            if "execution" in self.jobs_data.start_next_pending_job_execution(thingName=name)
        ]
        assert started == ["due"]
