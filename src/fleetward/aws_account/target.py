"""The group that a rollout's job runs on, and how things get into it and out again."""

import json
import re
import secrets
from dataclasses import dataclass
from typing import Self

from fleetward.aws_account import records
from fleetward.aws_account.account import Account, Json
from fleetward.aws_account.plan import Plan, Way, check_name
from fleetward.aws_account.quotas import Pace
from fleetward.errors import Conflict

GROUP_PREFIX = "fleetward-"
ADMITTING: dict[Way, str] = {
    "shadow": "UpdateThingShadow",
    "attribute": "UpdateThing",
    "snapshot": "AddThingToThingGroup",
}


def without_markers(values: Json) -> Json:
    return {key: value for key, value in values.items() if not re.fullmatch("fleetward_[0-9a-f]{12}", key)}


@dataclass(frozen=True)
class Target:
    account: Account
    rollout: str
    arn: str
    way: Way
    #: A key of the rollout's own, so that marking for one rollout never takes a thing out of another.
    marker: str
    digests: dict[str, str]

    @classmethod
    async def find(cls, account: Account, rollout: str) -> Self | None:
        name = GROUP_PREFIX + check_name(rollout)
        if (group := await account.find("DescribeThingGroup", thingGroupName=name)) is None:
            return None
        if (record := records.read(group)) is None:
            raise Conflict(f"the thing group {name} was not made by fleetward aws, and is left alone")
        return cls(account, rollout, group["thingGroupArn"], **record)

    @classmethod
    async def create(cls, account: Account, plan: Plan) -> Self:
        marker = f"fleetward_{secrets.token_hex(6)}"
        group = {
            "thingGroupName": GROUP_PREFIX + plan.name,
            "thingGroupProperties": records.properties(
                {"way": plan.way, "marker": marker, "digests": plan.digests}
            ),
        }
        if plan.way == "snapshot":
            made = await account.call("CreateThingGroup", None, **group)
        else:
            # Nothing has the marker yet, so the group's backfill, which can take hours, need not be awaited.
            query = _query(plan.way, marker)
            made = await account.call("CreateDynamicThingGroup", None, queryString=query, **group)
        return cls(account, plan.name, made["thingGroupArn"], plan.way, marker, plan.digests)

    @property
    def group(self) -> str:
        return GROUP_PREFIX + self.rollout

    @property
    def query(self) -> str:
        return _query(self.way, self.marker)

    def is_target_of(self, job: Json) -> bool:
        return self.arn in job["targets"]

    async def admit(self, thing: str, pace: Pace) -> None:
        if self.way == "snapshot":
            await self.account.call(ADMITTING[self.way], thingGroupName=self.group, thingName=thing)
        else:
            await self._write_marker(thing, "marked", pace)

    async def unmark(self, thing: str) -> None:
        await self._write_marker(thing, None, None)

    async def members(self) -> set[str]:
        """The index lags, so things that were marked in the last moments may be missing."""
        if self.way == "snapshot":
            return set(
                await self.account.items("ListThingsInThingGroup", "things", thingGroupName=self.group)
            )
        return {thing async for page in self.account.search(self.query) for thing in page}

    async def reached(self) -> set[str]:
        """The things that have the job, or have had it."""
        executions = await self.account.items(
            "ListJobExecutionsForJob", "executionSummaries", jobId=self.rollout
        )
        return {
            execution["thingArn"].rpartition("/")[2]
            for execution in executions
            if execution["jobExecutionSummary"]["status"] != "REMOVED"
        }

    async def delete(self) -> None:
        operation = "DeleteThingGroup" if self.way == "snapshot" else "DeleteDynamicThingGroup"
        await self.account.call(operation, thingGroupName=self.group)

    async def _write_marker(self, thing: str, value: str | None, pace: Pace | None) -> None:
        change: Json
        if self.way == "shadow":
            # Under `reported` it makes no delta, so the device is not told to act on it.
            change = {"payload": json.dumps({"state": {"reported": {self.marker: value}}})}
        else:
            change = {"attributePayload": {"attributes": {self.marker: value or ""}, "merge": True}}
        await self.account.call(ADMITTING[self.way], pace, thingName=thing, **change)


def _query(way: Way, marker: str) -> str:
    return f"{'shadow.reported' if way == 'shadow' else 'attributes'}.{marker}:marked"


async def find_job(account: Account, name: str) -> Json | None:
    found = await account.find("DescribeJob", jobId=name)
    return found["job"] if found else None
