"""What is asked of a rollout on AWS, and the job that this makes."""

import hashlib
import json
import math
import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from fleetward.aws.s3 import parse_location
from fleetward.aws_account.account import Json
from fleetward.aws_account.quotas import JOB_EXECUTIONS_PER_MINUTE
from fleetward.errors import Invalid
from fleetward.fleet import Selection
from fleetward.limits import Limit

#: How a thing becomes a target: by a marker in its shadow or its attributes, or by joining a static group.
Way = Literal["shadow", "attribute", "snapshot"]

DOCUMENT_SIZE = Limit("aws_job_document_size", 32_768, "bytes in the document of a job on AWS")
_MOST_MINUTES = 10_080


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise Invalid(f"{name!r} cannot be an AWS job id, which is up to 64 letters, digits, - and _")
    return name


def artifact_link(location: str, region: str) -> str:
    """What AWS turns into a fresh download link each time that a device gets the document."""
    if "://" not in location:
        raise Invalid(
            f"no server would serve {location} to the things; copy it to S3, and pass --artifact s3://BUCKET/KEY"
        )
    bucket, key = parse_location(location)
    return f"${{aws:iot:s3-presigned-url:https://s3.{region}.amazonaws.com/{bucket}/{quote(key)}}}"


@dataclass(frozen=True)
class Plan:
    name: str
    selection: Selection
    document: Json
    way: Way = "shadow"
    continuous: bool = False
    per_minute: float = JOB_EXECUTIONS_PER_MINUTE
    accept_doubtful: bool = False
    description: str | None = None
    role_arn: str | None = None
    abort_at: float = 20
    abort_after: int = 50
    timeout_seconds: float = 24 * 3600
    retries: int = 1
    #: Seconds between looks for new things, when `continuous`.
    poll: float = 30

    def __post_init__(self) -> None:
        check_name(self.name)
        DOCUMENT_SIZE.check(len(self.document_text.encode()))
        for holds, rule in (
            (not self.selection.lists, f"there is no file {', '.join(self.selection.lists)}"),
            (1 <= self.per_minute <= 10**9, "--rate must be at least 1 a minute"),
            (0.01 <= self.abort_at <= 100, "--abort-at must be from 0.01 to 100 percent"),
            (self.abort_after >= 1, "--abort-after must be at least 1"),
            (60 <= self.timeout_seconds <= 60 * _MOST_MINUTES, "AWS takes a --timeout from 1m to 7d"),
            (0 <= self.retries <= 10, "AWS takes from 0 to 10 --retries"),
            (self.poll > 0, "--poll must be longer than 0"),
            (
                not (self.continuous and self.way == "snapshot"),
                "a snapshot admits no thing later; pass --snapshot or --continuous, not both",
            ),
            (
                self.role_arn or "${aws:iot:s3-presigned-url" not in self.document_text,
                "AWS signs the document's S3 links with a role; pass --role-arn",
            ),
        ):
            if not holds:
                raise Invalid(rule)

    @property
    def document_text(self) -> str:
        return json.dumps(self.document, ensure_ascii=False, separators=(",", ":"))

    @property
    def included(self) -> tuple[str, ...]:
        return self.selection.include.names if self.selection.include else ()

    @property
    def excluded(self) -> tuple[str, ...]:
        return self.selection.exclude.names if self.selection.exclude else ()

    @property
    def digests(self) -> dict[str, str]:
        """What must be the same for a run to resume another."""
        parts = {
            "--query": self.selection.query,
            "--group": sorted(set(self.selection.groups)),
            "--include": sorted(set(self.included)),
            "--exclude": sorted(set(self.excluded)),
            "--document": self.document,
            "--marker or --snapshot": self.way,
        }
        return {option: digest(value) for option, value in parts.items()}

    def job(self, group_arn: str) -> Json:
        """CreateJob's parameters."""
        abort = {
            "failureType": "ALL",
            "action": "CANCEL",
            "thresholdPercentage": round(self.abort_at, 2),
            "minNumberOfExecutedThings": self.abort_after,
        }
        retry = {"failureType": "ALL", "numberOfRetries": self.retries}
        job = {
            "jobId": self.name,
            "targets": [group_arn],
            "document": self.document_text,
            "description": self.description,
            "targetSelection": "SNAPSHOT" if self.way == "snapshot" else "CONTINUOUS",
            "jobExecutionsRolloutConfig": {"maximumPerMinute": int(self.per_minute)},
            "abortConfig": {"criteriaList": [abort]},
            "timeoutConfig": {"inProgressTimeoutInMinutes": math.ceil(self.timeout_seconds / 60)},
            "jobExecutionsRetryConfig": self.retries and {"criteriaList": [retry]},
            "presignedUrlConfig": self.role_arn and {"roleArn": self.role_arn},
        }
        return {name: value for name, value in job.items() if value}
