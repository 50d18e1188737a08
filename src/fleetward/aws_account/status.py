"""How far a rollout has come, as the account tells it."""

from fleetward.aws_account import records
from fleetward.aws_account.account import Account, Json
from fleetward.aws_account.target import GROUP_PREFIX, Target, find_job
from fleetward.errors import NotFound
from fleetward.values import Value

_COUNTS = {
    "queued": "Queued",
    "in_progress": "InProgress",
    "succeeded": "Succeeded",
    "failed": "Failed",
    "rejected": "Rejected",
    "timed_out": "TimedOut",
    "canceled": "Canceled",
    "removed": "Removed",
}


class Status(Value):
    name: str
    status: str
    reason: str | None
    group: str
    marker: str | None
    counts: dict[str, int]

    @property
    def pending(self) -> int:
        return self.counts["queued"] + self.counts["in_progress"]


async def rollout_names(account: Account) -> list[str]:
    names = []
    for listed in await account.items("ListThingGroups", "thingGroups", namePrefixFilter=GROUP_PREFIX):
        group = await account.find("DescribeThingGroup", thingGroupName=listed["groupName"])
        if group and records.read(group) and listed["groupName"].startswith(GROUP_PREFIX):
            names.append(listed["groupName"].removeprefix(GROUP_PREFIX))
    return sorted(names)


async def locate(account: Account, name: str) -> tuple[Target, Json | None]:
    """A job of the same name that runs on something else is not ours, and is not returned."""
    if (target := await Target.find(account, name)) is None:
        raise NotFound(f"fleetward aws has made no rollout {name} in this account and region")
    job = await find_job(account, name)
    return target, job if job and target.is_target_of(job) else None


async def status(account: Account, name: str) -> Status:
    target, job = await locate(account, name)
    details = (job or {}).get("jobProcessDetails") or {}
    return Status(
        name=name,
        status=job["status"].lower() if job else "not_started",
        reason=job.get("comment") if job else None,
        group=target.group,
        marker=None if target.way == "snapshot" else target.query,
        counts={ours: details.get(f"numberOf{theirs}Things") or 0 for ours, theirs in _COUNTS.items()},
    )
