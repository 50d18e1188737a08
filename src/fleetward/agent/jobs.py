"""One execution as the agent sees it, and the job topics through which it is fetched and reported."""

import re
from dataclasses import dataclass
from typing import Any

from fleetward.agent.link import Link, Message
from fleetward.errors import Invalid


@dataclass(frozen=True)
class Offer:
    """The artifact in a job's document."""

    sha256: str
    size: int
    signature: str
    url: str
    filename: str
    part: str
    version: str

    @classmethod
    def read(cls, given: Any) -> "Offer":
        try:
            offer = cls(
                str(given["sha256"]),
                int(given["size"]),
                *(str(given[key]) for key in ("signature", "url", "filename")),
                *(str(given.get(key) or "") for key in ("part", "version")),
            )
        except (KeyError, TypeError, ValueError):
            raise Invalid("the artifact needs a sha256, size, signature, url and filename") from None
        # The hash and the name become a path on this device.
        if not re.fullmatch("[0-9a-f]{64}", offer.sha256) or not re.fullmatch(
            r"(?!\.\.?$)[^/\0]+", offer.filename
        ):
            raise Invalid("the artifact's hash or file name is malformed")
        if not re.fullmatch("[A-Za-z0-9+/=]{1,200}", offer.signature):
            raise Invalid("the artifact's signature is not base64")
        if not offer.url.startswith(("http://", "https://")):
            raise Invalid("the artifact's link is not HTTP or HTTPS")
        return offer


@dataclass(frozen=True)
class Job:
    name: str
    number: int
    #: With the name and number, tells this job from an earlier one of the same name.
    queued_at: int
    document: Message


class Jobs:
    def __init__(self, link: Link, device: str) -> None:
        self._link = link
        self.topic = f"$aws/things/{device}/jobs"

    def next(self) -> Job | None:
        """Also counts as the device's check-in."""
        execution = self._link.request(f"{self.topic}/$next/get", {}).get("execution")
        if not execution:
            return None
        return Job(
            execution["jobId"], execution["executionNumber"], execution["queuedAt"], execution["jobDocument"]
        )

    def progress(self, job: Job, step: str) -> Message:
        """Returns the document, with a new link. Raises `Rejected` if the job was cancelled or held back."""
        reply = self._update(job, "IN_PROGRESS", {"step": step}, includeJobDocument=True)
        return dict(reply["jobDocument"])

    def finish(self, job: Job, status: str, reason: str) -> None:
        self._update(job, status, {"reason": reason} if reason else {"step": "done"})

    def _update(self, job: Job, status: str, details: dict[str, str], **more: bool) -> Message:
        body = {"status": status, "statusDetails": details, "executionNumber": job.number, **more}
        return self._link.request(f"{self.topic}/{job.name}/update", body)
