"""Turns fleet indexing on for a rollout, and back when nothing needs it."""

import asyncio

from fleetward.aws_account import records
from fleetward.aws_account.account import Account, Json, Refused, Tell, each, some
from fleetward.aws_account.plan import Plan, digest

#: An empty static group that remembers the earlier setting. No rollout's group can have this name.
RECORD_GROUP = "fleetward_index_settings"
POLL_SECONDS = 2.0

_THINGS, _MODE, _FULL = "thingIndexingConfiguration", "thingIndexingMode", "REGISTRY_AND_SHADOW"


def searches(plan: Plan) -> bool:
    """Whether finding the things takes the index. For `*` the registry is listed, which never lags."""
    return (plan.selection.query or "*").strip() != "*"


def needs_index(plan: Plan) -> bool:
    return plan.way != "snapshot" or searches(plan)


async def is_enough(account: Account, plan: Plan) -> bool:
    return not needs_index(plan) or _serves(await _settings(account), plan)


async def is_built(account: Account) -> bool:
    index = await account.find("DescribeIndex", indexName="AWS_Things")
    return index is not None and index["indexStatus"] == "ACTIVE"


async def turn_on(account: Account, plan: Plan, tell: Tell) -> None:
    if not needs_index(plan):
        return
    if not _serves(settings := await _settings(account), plan):
        # Written first, so that no crash can leave the index changed and the earlier setting forgotten.
        record = {"mode": settings[_THINGS][_MODE], "others": _others(settings)}
        await account.find("DeleteThingGroup", thingGroupName=RECORD_GROUP)
        await account.call(
            "CreateThingGroup", thingGroupName=RECORD_GROUP, thingGroupProperties=records.properties(record)
        )
        await _set_mode(account, settings, _FULL)
        tell("Turned on registry and shadow indexing")
        # The index may go on saying ACTIVE for a moment before it starts to rebuild.
        await asyncio.sleep(POLL_SECONDS)
    if not await is_built(account):
        tell("Waiting for AWS to build the index")
        while not await is_built(account):
            await asyncio.sleep(POLL_SECONDS)


async def restore(account: Account, tell: Tell) -> bool:
    """Undoes `turn_on`, unless something may depend on the index. Returns whether it did."""
    group = await account.find("DescribeThingGroup", thingGroupName=RECORD_GROUP)
    if not group or not (record := records.read(group)):
        return False
    settings = await _settings(account)
    untouched: bool = settings[_THINGS][_MODE] == _FULL and _others(settings) == record["others"]
    if not untouched:
        tell("Left the index settings as they are, since someone has changed them")
    elif users := await _users(account):
        tell(f"Left indexing on for {some(users)}; run `fleetward aws cleanup` when they are gone")
        return False
    else:
        await _set_mode(account, settings, record["mode"])
        tell(f"Set indexing back to {record['mode']}")
    await account.call("DeleteThingGroup", thingGroupName=RECORD_GROUP)
    return untouched


def _serves(settings: Json, plan: Plan) -> bool:
    reads_shadows = plan.way == "shadow" or "shadow." in (plan.selection.query or "")
    return settings[_THINGS][_MODE] in ((_FULL,) if reads_shadows else (_FULL, "REGISTRY"))


async def _settings(account: Account) -> Json:
    """Without the managed fields, which AWS works out from the modes."""
    found = await account.call("GetIndexingConfiguration")
    return {
        part: {name: value for name, value in found[part].items() if name != "managedFields"}
        for part in (_THINGS, "thingGroupIndexingConfiguration")
        if part in found
    }


async def _set_mode(account: Account, settings: Json, mode: str) -> None:
    await account.call(
        "UpdateIndexingConfiguration", **settings | {_THINGS: settings[_THINGS] | {_MODE: mode}}
    )


def _others(settings: Json) -> str:
    """A digest of what else is on. AWS may leave out what is off, or spell it out."""

    def is_on(value: object) -> bool:
        return any(value.values()) if isinstance(value, dict) else bool(value) and value != "OFF"

    return digest(
        {
            name: value
            for part in settings.values()
            for name, value in part.items()
            if name != _MODE and is_on(value)
        }
    )


async def _users(account: Account) -> list[str]:
    users: list[str] = []

    async def check(listed: Json) -> None:
        group = await account.find("DescribeThingGroup", thingGroupName=listed["groupName"])
        if group and group.get("queryString"):
            users.append(f"the dynamic group {listed['groupName']}")

    await each(await account.items("ListThingGroups", "thingGroups"), check)
    try:
        metrics = await account.items("ListFleetMetrics", "fleetMetrics")
    except Refused as error:
        # An endpoint that lacks the operation has no fleet metrics.
        if error.name != "UnknownOperationException" and error.http_status not in (404, 501):
            raise
        metrics = []
    return users + [f"the fleet metric {metric['metricName']}" for metric in metrics]
