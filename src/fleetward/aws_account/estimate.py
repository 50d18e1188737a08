"""What a rollout would take: things, calls, time, money and permissions. It changes nothing."""

import math

from pydantic import Field

from fleetward.aws_account import indexing
from fleetward.aws_account.account import Account, Json, Tell
from fleetward.aws_account.finder import Finder
from fleetward.aws_account.plan import Plan
from fleetward.aws_account.rollout import WATCH_SECONDS, Rollout
from fleetward.aws_account.target import ADMITTING, GROUP_PREFIX
from fleetward.values import Value

# AWS's list prices in US dollars, which vary by region.
_EXECUTION, _EXECUTIONS_AT_FULL_PRICE, _LATER_EXECUTION = 0.003, 250_000, 0.0015
_WRITE, _INDEX_UPDATE, _SEARCH = 1.25 / 1e6, 2.25 / 1e6, 0.05 / 10_000


class Estimate(Value):
    count: int | None = Field(description="None if the query cannot be answered until indexing is on.")
    excluded: int = 0
    turns_on_indexing: bool
    calls: dict[str, int] = Field(default_factory=dict)
    seconds: float | None = Field(None, description="Until the last thing has the job.")
    dollars: float | None = None
    policy: Json


async def estimate(account: Account, plan: Plan, buckets: list[tuple[str, str]], tell: Tell) -> Estimate:
    """`buckets` holds the bucket and key of each list in S3."""
    await Rollout(account, plan, tell).check()
    turns_on, policy = not await indexing.is_enough(account, plan), _policy(plan, buckets)
    if indexing.searches(plan) and (turns_on or not await indexing.is_built(account)):
        return Estimate(count=None, turns_on_indexing=turns_on, policy=policy)
    finder = Finder(account, plan)
    await finder.scan()
    await finder.report_unknown(tell)
    finder.refuse_doubts()
    count, admitting, snapshot = finder.selected, ADMITTING[plan.way], plan.way == "snapshot"
    writing, releasing = count / account.quotas[admitting], 60 * count / plan.per_minute
    seconds = writing + releasing if snapshot else max(writing, releasing)
    found = count + finder.excluded
    calls = {
        "SearchIndex": math.ceil(found / 100) * indexing.searches(plan),
        "ListThings": math.ceil(found / 250)
        * (plan.selection.query is not None and not indexing.searches(plan)),
        "ListThingsInThingGroup": math.ceil(found / 250) * bool(plan.selection.groups),
        "DescribeThing": len(plan.included) + len(set(plan.excluded)) - finder.excluded,
        "CreateThingGroup" if snapshot else "CreateDynamicThingGroup": 1,
        "CreateJob": 1,
        admitting: count,
        "DescribeJob": 1 if snapshot else 1 + int(seconds / WATCH_SECONDS),
    }
    at_full_price = min(count, _EXECUTIONS_AT_FULL_PRICE)
    dollars = (
        at_full_price * _EXECUTION
        + (count - at_full_price) * _LATER_EXECUTION
        + count * (_WRITE + _INDEX_UPDATE)
        + calls["SearchIndex"] * _SEARCH
    )
    return Estimate(
        count=count,
        excluded=finder.excluded,
        turns_on_indexing=turns_on,
        calls={operation: number for operation, number in calls.items() if number},
        seconds=seconds,
        dollars=round(dollars, 2),
        policy=policy,
    )


def _policy(plan: Plan, buckets: list[tuple[str, str]]) -> Json:
    """Covers the rollout, its status and its cleanup."""

    def allow(actions: str, *resources: str) -> Json:
        return {
            "Effect": "Allow",
            "Action": [f"iot:{action}" for action in actions.split()],
            "Resource": list(resources),
        }

    def arn(resource: str) -> str:
        return f"arn:aws:iot:*:*:{resource}"

    group = arn(f"thinggroup/{GROUP_PREFIX}{plan.name}")
    own_groups = [group, arn(f"thinggroup/{indexing.RECORD_GROUP}")]
    statements = [
        allow(
            "DescribeEndpoint DescribeIndex DescribeThing DescribeThingGroup GetIndexingConfiguration "
            "ListFleetMetrics ListThingGroups ListThings ListThingsInThingGroup SearchIndex "
            "UpdateIndexingConfiguration",
            "*",
        ),
        allow("CreateThingGroup DeleteThingGroup", *own_groups),
        allow(
            "CancelJob CreateJob DeleteJob DescribeJob ListJobExecutionsForJob",
            arn(f"job/{plan.name}"),
            group,
        ),
    ]
    if plan.way == "snapshot":
        statements.append(allow(ADMITTING[plan.way], arn("thing/*"), group))
    else:
        dynamic = arn(f"dynamicthinggroup/{GROUP_PREFIX}{plan.name}")
        statements.append(allow("CreateDynamicThingGroup DeleteDynamicThingGroup", group, dynamic))
        statements.append(allow(ADMITTING[plan.way], arn("thing/*")))
    if buckets:
        objects = [f"arn:aws:s3:::{bucket}/{key}" for bucket, key in buckets]
        statements.append({"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": objects})
    if plan.role_arn:
        statements.append({"Effect": "Allow", "Action": ["iam:PassRole"], "Resource": [plan.role_arn]})
    return {"Version": "2012-10-17", "Statement": statements}
