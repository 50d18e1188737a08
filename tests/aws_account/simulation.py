"""A model of an AWS account under a simulated clock, for rollouts that would take hours."""

import asyncio
import bisect
import json
import random
import selectors
from collections import defaultdict

from fleetward.aws_account.account import Refused
from tests.aws_account.throttle import Throttle


class _SkipsWaits(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything is waiting, and nothing is due"
        self.now += timeout
        assert self.now < 30 * 86_400, "still running after a simulated month"
        return []


def simulate(work):
    """Runs a coroutine on a clock that starts at 0 and jumps to whatever is due next."""
    selector = _SkipsWaits()

    class Loop(asyncio.SelectorEventLoop):
        def time(self):
            return selector.now

    with asyncio.Runner(loop_factory=lambda: Loop(selector)) as runner:
        return runner.run(work)


class SimulatedAws:
    """One job's worth of AWS. Every query but a marker's matches every thing.

    A call takes 40 to 160 ms, and a marker reaches the index and its group after 1 to 3 s. `throttling` is
    the share of calls that are throttled although they are within the quota.
    """

    def __init__(self, count, throttling=0.0, seed=1):
        self.names = [f"thing-{number}" for number in range(count)]
        self.throttle, self.throttling = Throttle(), throttling
        self.groups, self.job, self.job_at = {}, None, None
        self.marked_at, self.joined_at = defaultdict(list), {}
        self._registered = set(self.names)
        self._random = random.Random(seed)

    async def send(self, operation, parameters):
        latency = self._random.uniform(0.04, 0.16)
        await asyncio.sleep(latency / 2)
        self.now = asyncio.get_running_loop().time()
        try:
            if self._random.random() < self.throttling or not self.throttle.allows(operation, self.now):
                raise Refused(operation, "ThrottlingException", 400, "Rate exceeded")
            if (answer := getattr(self, operation)(**parameters)) is None:
                raise Refused(operation, "ResourceNotFoundException", 404, "not found")
            return answer
        finally:
            await asyncio.sleep(latency / 2)

    def executions(self, paced=True):
        """When each execution is made. Unless `paced`, a thing that joins the running job gets it at once."""
        gap, times = 60 / self.job["jobExecutionsRolloutConfig"]["maximumPerMinute"], []
        for joined in sorted(self.joined_at.values()):
            ready = max(joined, self.job_at)
            waits = times and (paced or joined <= self.job_at)
            times.append(max(ready, times[-1] + gap) if waits else ready)
        return times

    def GetIndexingConfiguration(self):
        return {"thingIndexingConfiguration": {"thingIndexingMode": "REGISTRY_AND_SHADOW"}}

    def DescribeIndex(self, indexName):
        return {"indexStatus": "ACTIVE"}

    def DescribeThing(self, thingName):
        return {"thingName": thingName} if thingName in self._registered else None

    def ListThings(self, maxResults, nextToken=0, names=None):
        names, end = self.names if names is None else names, nextToken + maxResults
        things = [{"thingName": name} for name in names[nextToken:end]]
        return {"things": things, "nextToken": end if end < len(names) else None}

    def SearchIndex(self, queryString, **page):
        indexed = None
        if queryString.endswith(":marked"):
            indexed = [name for name, at in self.joined_at.items() if at <= self.now]
        return self.ListThings(names=indexed, **page)

    def CreateThingGroup(self, thingGroupName, **group):
        self.groups[thingGroupName] = group | {"thingGroupArn": f"thinggroup/{thingGroupName}"}
        return self.groups[thingGroupName]

    CreateDynamicThingGroup = CreateThingGroup

    def DescribeThingGroup(self, thingGroupName):
        return self.groups.get(thingGroupName)

    def AddThingToThingGroup(self, thingGroupName, thingName):
        self.joined_at.setdefault(thingName, self.now)
        return {}

    def UpdateThingShadow(self, thingName, payload):
        [(key, value)] = json.loads(payload)["state"]["reported"].items()
        self.marked_at[thingName].append(self.now)
        if any(group["queryString"] == f"shadow.reported.{key}:{value}" for group in self.groups.values()):
            self.joined_at.setdefault(thingName, self.now + self._random.uniform(1, 3))
        return {}

    def CreateJob(self, **job):
        self.job, self.job_at = job | {"status": "IN_PROGRESS"}, self.now
        return {}

    def DescribeJob(self, jobId):
        return self.job and {"job": self.job}

    def ListJobExecutionsForJob(self, jobId, maxResults):
        summary = {"jobExecutionSummary": {"status": "QUEUED"}}
        reached = [name for name, at in self.joined_at.items() if at <= self.now]
        return {"executionSummaries": [summary | {"thingArn": f"thing/{name}"} for name in reached]}


def per_minute(times):
    """The count in the minute from each whole second after the first time, as long as whole minutes last."""
    times = sorted(times)
    starts = (times[0] + second for second in range(int(times[-1] - times[0]) - 60))
    return [bisect.bisect_left(times, start + 60) - bisect.bisect_left(times, start) for start in starts]
